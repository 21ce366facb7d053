"""State machines, which are explored on demand."""

from __future__ import annotations

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .._graph import Graph
from .._waiting import Canceller, Heed, abandoning
from ._errors import translated
from ._names import TAU, EventNumbers

if TYPE_CHECKING:
    from .._native import Root


class Node(ABC):
    """A state of a machine."""

    __slots__ = ()

    @abstractmethod
    def hash_code(self) -> int:
        """No other node of the machine has the same, so programs may take it for a name."""

    @abstractmethod
    def _transitions(self, heed: Heed | None = None) -> tuple[Transition, ...]: ...

    @abstractmethod
    def _alphabet(self) -> tuple[int, ...]: ...

    @abstractmethod
    def _acceptances(self) -> tuple[tuple[int, ...], ...]: ...

    @abstractmethod
    def _diverges(self, heed: Heed) -> bool: ...

    def _name(self) -> str | None:
        return None

    def _initials(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(transition.event() for transition in self._transitions()))

    def _afters(self, event: int, heed: Heed | None = None) -> tuple[Node, ...]:
        return tuple(each.destination() for each in self._transitions(heed) if each.event() == event)

    def __repr__(self) -> str:
        return f"<Node {self.hash_code()}>"


@dataclass(frozen=True, slots=True)
class Transition:
    _event: int
    _destination: Node

    def event(self) -> int:
        return self._event

    def destination(self) -> Node:
        return self._destination


@dataclass(frozen=True, slots=True, repr=False)
class PlainNode(Node):
    """One that the native session knows."""

    _graph: Graph
    _events: EventNumbers
    _number: int

    def hash_code(self) -> int:
        return self._number

    def _transitions(self, heed: Heed | None = None) -> tuple[Transition, ...]:
        with translated():
            edges = self._graph.edges(self._number, heed)
        pairs = ((TAU if edge.hidden else self._events.number(edge.event), edge.target) for edge in edges)
        return tuple(
            Transition(event, PlainNode(self._graph, self._events, target))
            for event, target in dict.fromkeys(pairs)
        )

    def _alphabet(self) -> tuple[int, ...]:
        with translated():
            return self._events.numbers(self._graph.session.alphabet(self._number))

    def _acceptances(self) -> tuple[tuple[int, ...], ...]:
        initials = self._initials()
        return () if TAU in initials else (initials,)

    def _diverges(self, heed: Heed) -> bool:
        # A depth-first search for a hidden cycle. The path is kept by hand, as it may be long.
        path: dict[Node, Iterator[Node]] = {self: iter(self._afters(TAU, heed))}
        cleared: set[Node] = set()
        while path:
            heed(None)
            target = next(next(reversed(path.values())), None)
            if target is None:
                cleared.add(path.popitem()[0])
            elif target in path:
                return True
            elif target not in cleared:
                path[target] = iter(target._afters(TAU, heed))
        return False

    def _name(self) -> str | None:
        with translated():
            return self._graph.session.name(self._number)


class NormalForm:
    """Numbers the sets of states that a process may be in after each trace."""

    def __init__(self, model: str) -> None:
        self.has_acceptances = model != "T"
        self.has_divergence = model.endswith("D")
        self._numbers: dict[frozenset[Node], int] = {}
        self._next = itertools.count()

    def node(self, starts: Iterable[Node]) -> NormalNode:
        members = list(dict.fromkeys(starts))
        seen = set(members)
        for member in members:
            fresh = [target for target in member._afters(TAU) if target not in seen]
            seen.update(fresh)
            members.extend(fresh)
        key = frozenset(seen)
        if key not in self._numbers:
            self._numbers.setdefault(key, next(self._next))
        return NormalNode(self, self._numbers[key], tuple(members))


class NormalNode(Node):
    """It has no hidden step and one target for each event. Its acceptances and divergence are labels."""

    __slots__ = ("_form", "_members", "_number")

    def __init__(self, form: NormalForm, number: int, members: tuple[Node, ...]) -> None:
        self._form = form
        self._number = number
        self._members = members

    def hash_code(self) -> int:
        return self._number

    def _targets(self) -> dict[int, list[Node]]:
        targets: dict[int, list[Node]] = {}
        for member in self._members:
            for transition in member._transitions():
                targets.setdefault(transition.event(), []).append(transition.destination())
        targets.pop(TAU, None)
        return targets

    def _transitions(self, heed: Heed | None = None) -> tuple[Transition, ...]:
        return tuple(Transition(event, self._form.node(nodes)) for event, nodes in self._targets().items())

    def _initials(self) -> tuple[int, ...]:
        return tuple(self._targets())

    def _afters(self, event: int, heed: Heed | None = None) -> tuple[Node, ...]:
        targets = self._targets()
        return (self._form.node(targets[event]),) if event in targets else ()

    def _alphabet(self) -> tuple[int, ...]:
        return tuple(event for event in self._members[0]._alphabet() if event != TAU)

    def _acceptances(self) -> tuple[tuple[int, ...], ...]:
        if not self._form.has_acceptances:
            return (self._initials(),)
        found = {frozenset(each): each for member in self._members for each in member._acceptances()}
        return tuple(each for events, each in found.items() if not any(other < events for other in found))

    def _diverges(self, heed: Heed) -> bool:
        return self._form.has_divergence and any(member._diverges(heed) for member in self._members)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NormalNode) and self._form is other._form and self._number == other._number

    def __hash__(self) -> int:
        return self._number


class Machine:
    """The transition system of a process."""

    def __init__(self, root: Node, name: str | None, expression: str | None = None) -> None:
        self._root = root
        self._name = name
        # What it was evaluated from, so that an assertion can be made of it.
        self._expression = expression
        self._alphabet: tuple[int, ...] | None = None

    def root_node(self) -> Node:
        return self._root

    def transitions(self, node: Node) -> tuple[Transition, ...]:
        return node._transitions()

    def initials(self, node: Node) -> tuple[int, ...]:
        """The events that can happen at once, `TAU` included."""
        return node._initials()

    def afters(self, node: Node, event: int) -> tuple[Node, ...]:
        return node._afters(event)

    def alphabet(self, include_tau: bool) -> tuple[int, ...]:
        """All the events that can ever happen, and perhaps some more that the definition mentions."""
        if self._alphabet is None:
            self._alphabet = self._root._alphabet()
        return tuple(event for event in self._alphabet if include_tau or event != TAU)

    def minimal_acceptances(self, node: Node) -> tuple[tuple[int, ...], ...]:
        return node._acceptances()

    def is_divergent(self, node: Node, canceller: Canceller | None = None) -> bool:
        with translated():
            return node._diverges(abandoning(canceller))

    def is_explicitly_divergent(self, node: Node) -> bool:
        return isinstance(node, NormalNode) and self.is_divergent(node)

    def has_divergence_labellings(self) -> bool:
        return isinstance(self._root, NormalNode) and self._root._form.has_divergence

    def has_minimal_acceptance_labellings(self) -> bool:
        return isinstance(self._root, NormalNode) and self._root._form.has_acceptances

    def __repr__(self) -> str:
        return f"<Machine {self._name or self._expression or 'without a name'}>"


def machine_of(
    root: Root, graph: Graph, events: EventNumbers, model: str, text: str | None = None
) -> Machine:
    node = PlainNode(graph, events, root["node"])
    return Machine(NormalForm(model).node([node]) if root["is_normal"] else node, root["name"], text)
