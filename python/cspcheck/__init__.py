"""A fast CSP refinement checker for CSPm scripts written for FDR4.

>>> import cspcheck
>>> script = cspcheck.loads("channel a, b\\nassert a -> STOP [T= a -> b -> STOP")
>>> script.check()[0].counterexample.trace
('a',)

`cspcheck.fdr` has the interface of FDR's own Python module.
"""

from ._errors import CancelledError, Error, EvaluationError, LoadError, Problem, UnknownError
from ._native import VERSION as __version__  # noqa: N811
from ._options import Options
from ._results import Counterexample, Outcome, Printed, Results, Step, Verdict
from ._script import Assertion, Script, load, loads
from ._states import Component, State, Transition
from ._waiting import Canceller, Progress

__all__ = [
    "Assertion",
    "CancelledError",
    "Canceller",
    "Component",
    "Counterexample",
    "Error",
    "EvaluationError",
    "LoadError",
    "Options",
    "Outcome",
    "Printed",
    "Problem",
    "Progress",
    "Results",
    "Script",
    "State",
    "Step",
    "Transition",
    "UnknownError",
    "Verdict",
    "__version__",
    "load",
    "loads",
]
