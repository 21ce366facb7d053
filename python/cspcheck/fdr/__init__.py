"""The interface of FDR's Python module: write `from cspcheck import fdr` in place of `import fdr`."""

from .. import _native
from .._waiting import Canceller
from ._assertions import (
    Assertion,
    DeadlockFreeAssertion,
    DeterministicAssertion,
    DivergenceFreeAssertion,
    HasTraceAssertion,
    NegatedAssertion,
    PropertyAssertion,
    RefinementAssertion,
)
from ._behaviours import (
    Behaviour,
    ExplicitDivergenceBehaviour,
    IrrelevantBehaviour,
    LoopBehaviour,
    MinAcceptanceBehaviour,
    SegmentedBehaviour,
    TraceBehaviour,
)
from ._counterexamples import (
    Counterexample,
    DeadlockCounterexample,
    DeterminismCounterexample,
    DivergenceCounterexample,
    MinAcceptanceCounterexample,
    PropertyCounterexample,
    RefinementCounterexample,
    RefinementDivergenceCounterexample,
    TraceCounterexample,
)
from ._debug import DebugContext
from ._errors import CancelledError, Error, FileLoadError, InputFileError
from ._machines import Machine, Node, Transition
from ._models import (
    SemanticModel_Default,
    SemanticModel_Failures,
    SemanticModel_FailuresDivergences,
    SemanticModel_Refusals,
    SemanticModel_RefusalsDivergences,
    SemanticModel_Revivals,
    SemanticModel_RevivalsDivergences,
    SemanticModel_Traces,
)
from ._names import INVALID_EVENT, TAU, TICK, Event, ProcessName
from ._session import EvaluatorResult, PrintStatement, Session

__all__ = [
    "INVALID_EVENT",
    "TAU",
    "TICK",
    "Assertion",
    "Behaviour",
    "CancelledError",
    "Canceller",
    "Counterexample",
    "DeadlockCounterexample",
    "DeadlockFreeAssertion",
    "DebugContext",
    "DeterminismCounterexample",
    "DeterministicAssertion",
    "DivergenceCounterexample",
    "DivergenceFreeAssertion",
    "Error",
    "EvaluatorResult",
    "Event",
    "ExplicitDivergenceBehaviour",
    "FileLoadError",
    "HasTraceAssertion",
    "InputFileError",
    "IrrelevantBehaviour",
    "LoopBehaviour",
    "Machine",
    "MinAcceptanceBehaviour",
    "MinAcceptanceCounterexample",
    "NegatedAssertion",
    "Node",
    "PrintStatement",
    "ProcessName",
    "PropertyAssertion",
    "PropertyCounterexample",
    "RefinementAssertion",
    "RefinementCounterexample",
    "RefinementDivergenceCounterexample",
    "SegmentedBehaviour",
    "SemanticModel_Default",
    "SemanticModel_Failures",
    "SemanticModel_FailuresDivergences",
    "SemanticModel_Refusals",
    "SemanticModel_RefusalsDivergences",
    "SemanticModel_Revivals",
    "SemanticModel_RevivalsDivergences",
    "SemanticModel_Traces",
    "Session",
    "TraceBehaviour",
    "TraceCounterexample",
    "Transition",
    "has_valid_license",
    "library_exit",
    "library_init",
    "version",
]


def library_init() -> None:
    """cspcheck needs no setting up."""


def library_exit() -> None:
    """Each object frees what it holds when it is dropped, so all of them go on working."""


def has_valid_license() -> bool:
    """cspcheck needs none."""
    return True


def version() -> str:
    """cspcheck's version, and the version of FDR that it stands in for."""
    return _native.FDR_NOTICE
