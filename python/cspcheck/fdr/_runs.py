"""The behaviours of a process in a counterexample, and of the operands within it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .. import _native
from .._graph import Graph
from .._waiting import Heed
from ._behaviours import (
    Behaviour,
    IrrelevantBehaviour,
    LoopBehaviour,
    MinAcceptanceBehaviour,
    Route,
    TraceBehaviour,
)
from ._errors import translated
from ._machines import Machine, PlainNode
from ._names import INVALID_EVENT, TAU, EventNumbers

if TYPE_CHECKING:
    from .._native import Operand


@dataclass(frozen=True)
class Run:
    graph: Graph
    events: EventNumbers
    native: _native.Run
    steps: Sequence[Mapping[str, Any]]
    """As in the JSON report."""
    is_accepting: bool = False
    """Whether it is the one that can do the event in a counterexample to determinism."""

    def trace(self) -> tuple[int, ...]:
        return tuple(TAU if step["hidden"] else self.events.number(step["event"]) for step in self.steps)

    def revealed(self) -> tuple[int, ...]:
        """With the events that were hidden."""
        return self.events.numbers(step["event"] for step in self.steps)

    def route(self) -> Route:
        with translated():
            return self._route(self.graph.session.follow(self.native, self.is_accepting, False, None)[0])

    def operands(self, whole: Behaviour, heed: Heed) -> tuple[int, list[tuple[Behaviour, int]]]:
        """How many the whole has, and then each with that count of its own, followed by those."""
        with translated():
            first, *rest = self.graph.session.follow(self.native, self.is_accepting, True, heed)
        return first["operands"], [(self._share(each, whole), each["operands"]) for each in rest]

    def _route(self, operand: Operand) -> Route:
        start = PlainNode(self.graph, self.events, operand["nodes"][0])
        steps = zip(operand["trace"][: len(self.steps)], operand["nodes"][1:], strict=False)
        rest = (None if event is None else PlainNode(self.graph, self.events, node) for event, node in steps)
        return Route(Machine(start, operand["name"]), (start, *rest))

    def _share(self, operand: Operand, whole: Behaviour) -> Behaviour:
        """What an operand adds to the behaviour of the whole."""
        events = [INVALID_EVENT if name is None else self.events.number(name) for name in operand["trace"]]
        trace, beyond = events[: len(self.steps)], events[len(self.steps) :]

        def route() -> Route:
            return self._route(operand)

        if isinstance(whole, TraceBehaviour) and any(beyond):
            return TraceBehaviour(trace, route, beyond[0])
        if isinstance(whole, MinAcceptanceBehaviour) and operand["acceptance"] is not None:
            return MinAcceptanceBehaviour(trace, route, self.events.numbers(operand["acceptance"]))
        if isinstance(whole, LoopBehaviour) and any(trace[whole.loop_index() :]):
            return LoopBehaviour(trace, route, whole.loop_index())
        return IrrelevantBehaviour(trace, route)
