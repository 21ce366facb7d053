"""The transitions that a native session has given, so that each state is asked about once."""

from typing import NamedTuple

from . import _native
from ._waiting import Heed


class Edge(NamedTuple):
    event: str
    """As it was before any hiding."""
    hidden: bool
    target: int


class Graph:
    def __init__(self, session: _native.Session) -> None:
        self.session = session
        self._edges: dict[int, tuple[Edge, ...]] = {}

    def edges(self, node: int, heed: Heed | None = None) -> tuple[Edge, ...]:
        """The visible ones first, in the language's order."""
        if node not in self._edges:
            self._edges[node] = tuple(map(Edge._make, self.session.transitions(node, heed)))
        return self._edges[node]
