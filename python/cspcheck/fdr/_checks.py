"""The work behind an assertion."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from .. import _native
from .._graph import Graph
from .._options import Settings
from .._results import read
from .._waiting import Canceller, abandoning
from ._counterexamples import Counterexample, counterexample
from ._errors import Error, translated
from ._machines import Machine, NormalForm, PlainNode, machine_of
from ._names import EventNumbers
from ._runs import Run

if TYPE_CHECKING:
    from .._native import Listed

# A machine is what the script says, with no compression that it did not ask for.
UNREDUCED = Settings(reduce=False)


class Checkers:
    """Native sessions on one script. Assertions in turn share one, and so what it has compiled."""

    def __init__(self, script: _native.Script, *, reuses: bool) -> None:
        self.script = script
        self._reuses = reuses
        self._idle: list[Graph] = []

    def take(self) -> Graph:
        try:
            return self._idle.pop()
        except IndexError:
            return Graph(_native.Session(self.script, Settings()))

    def give_back(self, graph: Graph) -> None:
        if self._reuses:
            self._idle.append(graph)


def _normal_form(graph: Graph, events: EventNumbers, position: int, model: str) -> Machine:
    """Of the specification, or else of the only process."""
    with translated():
        root = graph.session.side(position, True, None)
    node = NormalForm(model).node([PlainNode(graph, events, root["node"])])
    return Machine(node, root["name"] and f"normal({root['name']})")


class Check:
    def __init__(self, checkers: Checkers, events: EventNumbers, position: int, listed: Listed) -> None:
        self.listed = listed
        self._checkers = checkers
        self._events = events
        self._position = position
        self._answer: tuple[bool, tuple[Counterexample, ...]] | None = None
        self._machines: dict[bool, Machine] = {}

    def execute(self, canceller: Canceller | None) -> None:
        if self._answer is not None:
            return
        with translated():
            graph = self._checkers.take()
            report, (runs,) = graph.session.check([str(self._position + 1)], abandoning(canceller))
            (outcome,) = read(report)
            has_passed = outcome.passed
        self._checkers.give_back(graph)
        normal_form = partial(_normal_form, graph, self._events, self._position, self.listed["model"])
        found = []
        for each, native in zip(outcome.counterexamples, runs, strict=True):
            run = Run(graph, self._events, native, each.data["steps"])
            found.append(counterexample(each, run, self.listed["claim"], normal_form))
        self._answer = has_passed, tuple(found)

    def answer(self) -> tuple[bool, tuple[Counterexample, ...]]:
        """Whether it passed, after any `not`, and the counterexamples to its claim."""
        if self._answer is None:
            raise Error(f"{self.listed['text']} has no verdict, as `execute` has not returned")
        return self._answer

    def machine(self, *, is_specification: bool) -> Machine:
        if is_specification not in self._machines:
            model = self.listed["model"]
            with translated():
                session = _native.Session(self._checkers.script, UNREDUCED)
                root = session.side(self._position, is_specification, model)
            self._machines.setdefault(is_specification, machine_of(root, Graph(session), self._events, model))
        return self._machines[is_specification]
