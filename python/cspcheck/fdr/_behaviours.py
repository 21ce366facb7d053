"""Paths through machines, each ending in something of interest."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ._machines import Machine, Node
from ._names import INVALID_EVENT


class Route(NamedTuple):
    machine: Machine
    nodes: tuple[Node | None, ...]


class Behaviour:
    """Its trace is known at once. Its states are found when they are first asked for."""

    def __init__(self, trace: Sequence[int], find_route: Callable[[], Route]) -> None:
        self._trace = tuple(trace)
        self._find_route = find_route
        self._route: Route | None = None

    def trace(self) -> tuple[int, ...]:
        """With `TAU` for a hidden step, and `INVALID_EVENT` for one that it takes no part in."""
        return self._trace

    def machine(self) -> Machine:
        return self._found().machine

    def node_path(self) -> tuple[Node | None, ...]:
        """The first node, and the one after each step; `None` where it takes no part."""
        return self._found().nodes

    def _found(self) -> Route:
        if self._route is None:
            self._route = self._find_route()
        return self._route

    def _spread(self, columns: Sequence[int], width: int) -> Behaviour:
        """A copy with each step in its column, which takes no part in the other columns."""
        if len(columns) == width:
            return copy.copy(self)
        trace = [INVALID_EVENT] * width
        for column, event in zip(columns, self._trace, strict=True):
            trace[column] = event

        def find_route() -> Route:
            machine, (first, *rest) = self._found()
            after = dict(zip(columns, rest, strict=True))
            return Route(machine, (first, *map(after.get, range(width))))

        spread = copy.copy(self)
        Behaviour.__init__(spread, trace, find_route)
        return spread

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._trace}>"


class IrrelevantBehaviour(Behaviour):
    """It only follows the trace."""


class TraceBehaviour(Behaviour):
    """After its trace it can do an event."""

    def __init__(self, trace: Sequence[int], find_route: Callable[[], Route], event: int) -> None:
        super().__init__(trace, find_route)
        self._event = event

    def error_event(self) -> int:
        return self._event


class MinAcceptanceBehaviour(Behaviour):
    """After its trace it is stable, and offers only some events."""

    def __init__(self, trace: Sequence[int], find_route: Callable[[], Route], offers: Sequence[int]) -> None:
        super().__init__(trace, find_route)
        self._offers = tuple(offers)

    def min_acceptance(self) -> tuple[int, ...]:
        return self._offers


class LoopBehaviour(Behaviour):
    """The end of its trace can repeat for ever."""

    def __init__(self, trace: Sequence[int], find_route: Callable[[], Route], start: int) -> None:
        super().__init__(trace, find_route)
        self._start = start

    def loop_index(self) -> int:
        """The position in the trace from which it repeats."""
        return self._start


class ExplicitDivergenceBehaviour(Behaviour):
    """For programs that test for it. cspcheck always shows a divergence as a `LoopBehaviour`."""


class SegmentedBehaviour(Behaviour):
    """For programs that test for it. cspcheck never cuts a behaviour into sections."""
