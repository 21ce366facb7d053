"""Loading a script, and all that can be asked of it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from . import _html, _native
from ._graph import Graph
from ._options import Options, Settings, expression
from ._results import Results, read
from ._states import State
from ._waiting import Canceller, Progress, abandoning, finishing

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Assertion:
    index: int
    """From 1."""
    text: str
    """The source after `assert`."""
    path: str
    line: int


def _listed(script: _native.Script) -> tuple[Assertion, ...]:
    listed = enumerate(script.assertions(), 1)
    return tuple(Assertion(index, each["text"], each["path"], each["line"]) for index, each in listed)


def _selected(script: _native.Script, only: int | str | Iterable[int | str]) -> list[int]:
    """A mistyped selection must not look like a pass."""
    assertions = _listed(script)
    indexes: set[int] = set()
    for wanted in [only] if isinstance(only, int | str) else only:
        if isinstance(wanted, str):
            found = [each.index for each in assertions if wanted in each.text]
        else:
            found = [wanted] if 1 <= wanted <= len(assertions) else []
        if not found:
            raise ValueError(f"{wanted!r} selects no assertion; they are numbered from 1")
        indexes.update(found)
    if not indexes:
        raise ValueError("no assertion is selected")
    return sorted(indexes)


class Script:
    """A CSPm script as it was when `load` or `loads` read it. Several threads may use it at once."""

    def __init__(self, native: _native.Script, path: str, settings: Settings) -> None:
        self._native = native
        self._settings = settings
        self.path = path
        self.assertions = _listed(native)
        self.notes = tuple(native.notes())

    def check(
        self,
        *assertions: str,
        only: int | str | Iterable[int | str] | None = None,
        canceller: Canceller | None = None,
        progress: Callable[[Progress], object] | None = None,
        **options: Unpack[Options],
    ) -> Results:
        """Checks the given assertions, or else the script's own.

        `only` selects some by index or by a piece of their text. After `canceller` is cancelled, the rest are
        unknown. `progress` is called on this thread while an assertion takes long.
        """
        script = self._native.with_assertions(assertions) if assertions else self._native
        indexes = [] if only is None else _selected(script, only)
        session = _native.Session(script, replace(self._settings, **options))
        results = read(session.check([f"{index:d}" for index in indexes], finishing(canceller, progress))[0])
        return replace(results, prints=()) if assertions else results

    def evaluate(self, text: str, *, canceller: Canceller | None = None, **options: Unpack[Options]) -> str:
        """The value of an expression, as FDR prints it."""
        heed = abandoning(canceller)
        script = self._native.with_query(text, False, heed)
        return _native.Session(script, replace(self._settings, **options)).value(heed)

    def count(
        self,
        process: str,
        *,
        canceller: Canceller | None = None,
        progress: Callable[[Progress], object] | None = None,
        **options: Unpack[Options],
    ) -> int:
        """The exact number of states of a process, however large."""
        settings = replace(self._settings, **options)
        (outcome,) = read(self._native.count(process, settings, abandoning(canceller, progress)))
        outcome.raise_if_undecided()
        return outcome.states

    def explore(self, process: str, **options: Unpack[Options]) -> State:
        """The first state of a process, to step on from."""
        script = self._native.with_query(process, True, None)
        session = _native.Session(script, replace(self._settings, **options))
        return State(Graph(session), session.root(None, None)["node"])

    def explore_counterexample(self, assertion: int | str, **options: Unpack[Options]) -> State:
        """Checks the first assertion that is selected, and gives the last state of its counterexample."""
        index = _selected(self._native, assertion)[0]
        session = _native.Session(self._native, replace(self._settings, **options))
        report, (runs,) = session.check([f"{index:d}"], None)
        (outcome,) = read(report)
        outcome.raise_if_undecided()
        if outcome.counterexample is None:
            raise ValueError(f"there is no counterexample to {outcome.text}")
        nodes = session.follow(runs[0], False, False, None)[0]["nodes"]
        graph = Graph(session)
        state = State(graph, nodes[0])
        for step, source, target in zip(outcome.counterexample.steps, nodes, nodes[1:], strict=False):
            state = state.step(graph.edges(source).index((step.event, step.hidden, target)))
        return state

    def __repr__(self) -> str:
        count = len(self.assertions)
        return f"<Script {self.path}, with {count} assertion{'' if count == 1 else 's'}>"

    def _repr_html_(self) -> str:
        shown = self.assertions[: _html.MOST_ROWS]
        rows = [(str(each.index), _html.code(each.text), str(each.line)) for each in shown]
        table = _html.table(("", "Assertion", "Line"), rows, left_out=len(self.assertions) - len(rows))
        return f"<p>{_html.code(self.path)}</p>{table}" + "".join(map(_html.block, self.notes))


def _load(
    path: str, texts: list[tuple[str, str]], defines: Mapping[str, object] | None, settings: Settings
) -> Script:
    values = [(name, expression(value)) for name, value in (defines or {}).items()]
    return Script(_native.Script(path, texts, values), path, settings)


def load(
    path: str | os.PathLike[str], *, defines: Mapping[str, object] | None = None, **options: Unpack[Options]
) -> Script:
    """Reads a script and its includes, or raises `LoadError`.

    `defines` has new values for top-level constants: CSPm in a string, or an int, bool, range, set, list,
    tuple or dict.
    """
    return _load(os.fsdecode(path), [], defines, Settings(**options))


def loads(text: str, *, defines: Mapping[str, object] | None = None, **options: Unpack[Options]) -> Script:
    """The same for a script in a string. Its includes are sought from the working directory."""
    return _load("<text>", [("<text>", text)], defines, Settings(**options))
