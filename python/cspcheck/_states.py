"""A walk through a process, a chosen step at a time."""

from __future__ import annotations

from dataclasses import dataclass

from . import _html
from ._graph import Edge, Graph
from ._results import label, sequence


@dataclass(frozen=True)
class Component:
    """One sequential process in a state."""

    name: str
    """The call that started it."""
    place: str
    """The call that it is in, with its live variables."""
    offers: tuple[str, ...]
    """What it is ready for, under its own names for the events."""


@dataclass(frozen=True, repr=False)
class Transition:
    event: str
    """As it was before any hiding; `τ` if it never had a name."""
    hidden: bool
    target: State

    def __repr__(self) -> str:
        return f"<Transition {label(self.event, self.hidden)}>"


def _first_few(events: tuple[str, ...]) -> str:
    return ", ".join(events[:8]) + (", …" if len(events) > 8 else "")


class State:
    """A state of a process, with the way to it. It never changes, and is explored only as far as it is asked.

    The states of one walk are equal if they are the same state, whatever the way.
    """

    __slots__ = ("_graph", "_node", "_position", "_previous")

    def __init__(self, graph: Graph, node: int, previous: State | None = None, position: int = 0) -> None:
        self._graph = graph
        self._node = node
        self._previous = previous
        # Of the transition that led here, among those of the previous state.
        self._position = position

    @property
    def previous(self) -> State | None:
        """The state before the last step."""
        return self._previous

    @property
    def transitions(self) -> tuple[Transition, ...]:
        """The visible ones first, in the language's order."""
        edges = enumerate(self._edges())
        return tuple(Transition(edge.event, edge.hidden, self._take(position)) for position, edge in edges)

    @property
    def offers(self) -> tuple[str, ...]:
        """The visible events that can happen at once."""
        return tuple(dict.fromkeys(edge.event for edge in self._edges() if not edge.hidden))

    @property
    def trace(self) -> tuple[str, ...]:
        """The visible events so far."""
        edges = (before._edges()[position] for before, position in self._way())
        return tuple(edge.event for edge in edges if not edge.hidden)

    @property
    def components(self) -> tuple[Component, ...]:
        way = self._way()
        start = way[0][0] if way else self
        found = self._graph.session.components(start._node, [position for _, position in way])
        return tuple(Component(name, place, tuple(offers)) for name, place, offers in found)

    def step(self, *choices: str | int) -> State:
        """The state after some steps, each given by its event or its position in `transitions`.

        A hidden step is taken by the name that was hidden, or by `tau`. It is a `ValueError` if an event is
        not on offer, or may lead to several states.
        """
        state = self
        for choice in choices:
            state = state._take(state._find(choice) if isinstance(choice, str) else choice)
        return state

    def _edges(self) -> tuple[Edge, ...]:
        return self._graph.edges(self._node)

    def _take(self, position: int) -> State:
        edges = self._edges()
        return State(self._graph, edges[position].target, self, position % len(edges))

    def _find(self, event: str) -> int:
        edges = list(enumerate(self._edges()))
        found = [(at, edge) for at, edge in edges if edge.event == event and not edge.hidden] or [
            (at, edge) for at, edge in edges if edge.hidden and event in (edge.event, "tau", "τ")
        ]
        if not found:
            raise ValueError(f"{event} is not on offer\n{self!r}")
        if len({edge.target for _, edge in found}) > 1:
            raise ValueError(f"{event} may lead to several states, so give a position\n{self!r}")
        return found[0][0]

    def _way(self) -> list[tuple[State, int]]:
        way = []
        state = self
        while state._previous is not None:
            way.append((state._previous, state._position))
            state = state._previous
        return way[::-1]

    def _ending(self) -> str:
        if self._edges():
            return ""
        has_ended = self.trace[-1:] == ("✓",)
        return " the process has terminated." if has_ended else " nothing is offered: this is a deadlock."

    def _labels(self) -> list[str]:
        return [label(edge.event, edge.hidden) for edge in self._edges()[: _html.MOST_ROWS]]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, State) and self._graph is other._graph and self._node == other._node

    def __hash__(self) -> int:
        return self._node

    def __repr__(self) -> str:
        lines = [f"After {sequence(self.trace)}{self._ending() or ':'}"]
        lines += [f"  {position}. {text}" for position, text in enumerate(self._labels())]
        if (left_out := len(self._edges()) - _html.MOST_ROWS) > 0:
            lines.append(f"  and {left_out:,} more")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        parts = [f"<p>After {_html.code(sequence(self.trace))}{self._ending() or ':'}</p>"]
        if steps := [(str(position), _html.code(text)) for position, text in enumerate(self._labels())]:
            parts.append(_html.table(("", "Step"), steps, left_out=len(self._edges()) - len(steps)))
        components = self.components
        rows = [
            (_html.code(each.name), _html.code(each.place), _html.code(_first_few(each.offers)))
            for each in components[: _html.MOST_ROWS]
        ]
        parts.append(_html.table(("Component", "In", "Offers"), rows, left_out=len(components) - len(rows)))
        return "".join(parts)
