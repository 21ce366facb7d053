"""FDR's kinds of counterexample, made from cspcheck's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .. import _results
from ._behaviours import (
    Behaviour,
    IrrelevantBehaviour,
    LoopBehaviour,
    MinAcceptanceBehaviour,
    Route,
    TraceBehaviour,
)
from ._errors import InputFileError
from ._machines import Machine, Node
from ._names import TAU
from ._runs import Run


class Side(NamedTuple):
    behaviour: Behaviour
    run: Run | None
    """A specification has none, as it is a normal form and has no operands."""


class Counterexample:
    """A reason for which a claim does not hold."""

    def __init__(self, *sides: Side) -> None:
        self._sides = sides

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._sides[-1].behaviour.trace()}>"


class PropertyCounterexample(Counterexample):
    """One behaviour of one process. By itself, a run that breaks a temporal property."""

    def behaviour(self) -> Behaviour:
        return self._sides[0].behaviour


class DeadlockCounterexample(PropertyCounterexample):
    """Its behaviour accepts nothing or, in a model with divergence, may be a loop."""


class DivergenceCounterexample(PropertyCounterexample):
    """Its behaviour is a loop."""


class RefinementCounterexample(Counterexample):
    """A behaviour of the implementation, beside the same trace of the specification."""

    def specification_behaviour(self) -> Behaviour:
        return self._sides[0].behaviour

    def implementation_behaviour(self) -> Behaviour:
        return self._sides[1].behaviour


class TraceCounterexample(RefinementCounterexample):
    """The implementation can do an event that the specification cannot."""

    def __init__(self, specification: Side, implementation: Side, event: int) -> None:
        super().__init__(specification, implementation)
        self._event = event

    def error_event(self) -> int:
        return self._event


class MinAcceptanceCounterexample(RefinementCounterexample):
    """The implementation offers too little."""

    def __init__(self, specification: Side, implementation: Side, offers: tuple[int, ...]) -> None:
        super().__init__(specification, implementation)
        self._offers = offers

    def min_acceptance(self) -> tuple[int, ...]:
        return self._offers


class RefinementDivergenceCounterexample(RefinementCounterexample):
    """The implementation diverges where the specification does not."""


class DeterminismCounterexample(RefinementCounterexample):
    """The implementation's side diverges, or refuses an event that the specification's side can do."""


def _following(trace: tuple[int, ...], normal_form: Callable[[], Machine]) -> Side:
    visible = [event for event in trace if event != TAU]

    def find_route() -> Route:
        machine = normal_form()
        node = machine.root_node()
        nodes: list[Node | None] = [node]
        try:
            for event in visible:
                (node,) = machine.afters(node, event)
                nodes.append(node)
        except InputFileError:
            # Its inputs are too wide to list, or it has an error on another branch.
            nodes += [None] * (len(visible) + 1 - len(nodes))
        return Route(machine, tuple(nodes))

    return Side(IrrelevantBehaviour(visible, find_route), None)


def counterexample(
    found: _results.Counterexample, run: Run, claim: str, normal_form: Callable[[], Machine]
) -> Counterexample:
    """The kinds are those that `cspcheck refines` gives."""
    trace = run.trace()
    specification = _following(trace, normal_form)
    offers = run.events.numbers(found.offers)
    accepting = Side(MinAcceptanceBehaviour(trace, run.route, offers), run)
    if found.loop_start is not None and found.loop_start < len(trace):
        looping = Side(LoopBehaviour(trace, run.route, found.loop_start), run)
        match claim:
            case "refines":
                return RefinementDivergenceCounterexample(specification, looping)
            case "deterministic":
                return DeterminismCounterexample(specification, looping)
            case "deadlock free":
                return DeadlockCounterexample(looping)
            case "satisfies":
                return PropertyCounterexample(looping)
            case _:
                return DivergenceCounterexample(looping)
    match found.kind, found.event:
        case "trace", str(name):
            event = run.events.number(name)
            return TraceCounterexample(
                specification, Side(TraceBehaviour(trace, run.route, event), run), event
            )
        case "nondeterminism", str(name):
            other = replace(run, steps=found.data["accepting_steps"][:-1], is_accepting=True)
            doing = TraceBehaviour(other.trace(), other.route, run.events.number(name))
            return DeterminismCounterexample(Side(doing, other), accepting)
        case "refusal", _:
            return MinAcceptanceCounterexample(specification, accepting, offers)
        case "deadlock", _:
            return DeadlockCounterexample(accepting)
        case _:
            return PropertyCounterexample(Side(IrrelevantBehaviour(trace, run.route), run))
