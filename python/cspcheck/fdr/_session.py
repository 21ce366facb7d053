"""One loaded file, and what can be asked of it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from .. import _errors, _native
from .._graph import Graph
from .._waiting import Canceller, abandoning
from . import _models
from ._assertions import Assertion, assertion_of
from ._checks import UNREDUCED, Check, Checkers
from ._errors import Error, FileLoadError, InputFileError, translated
from ._machines import Machine, Node, machine_of
from ._names import Event, EventNumbers, ProcessName

_T = TypeVar("_T")


@dataclass(frozen=True)
class EvaluatorResult(Generic[_T]):
    _result: _T
    _warnings: tuple[str, ...] = ()

    def result(self) -> _T:
        return self._result

    def warnings(self) -> tuple[str, ...]:
        return self._warnings


@dataclass(frozen=True)
class PrintStatement:
    _expression: str
    _location: str

    def expression(self) -> str:
        return self._expression

    def source_location(self) -> str:
        return self._location


class Session:
    """Several threads may use it at once, and all that it gives outlives it."""

    def __init__(self) -> None:
        self._events = EventNumbers()
        self._loaded: _native.Script | None = None
        self._assertions: tuple[Assertion, ...] = ()

    def load_file(self, file_path: str | os.PathLike[str]) -> tuple[str, ...]:
        """Gives the warnings. A session can load only one file."""
        return self.load_strings_as_file(file_path, {})

    def load_strings_as_file(
        self, root_file_path: str | os.PathLike[str], file_contents: Mapping[str, str]
    ) -> tuple[str, ...]:
        """The same, with texts that stand in for the files with their paths."""
        if self._loaded is not None:
            raise Error("this session has loaded a file already")
        path = os.fsdecode(root_file_path)
        try:
            script = _native.Script(path, list(file_contents.items()), [])
        except _errors.Error as cause:
            error = FileLoadError(str(cause), cause.problems)
            error._file_name = path
            raise error from None
        self._loaded = script
        self._assertions = self._assertions_of(script)
        return tuple(script.notes())

    def assertions(self) -> tuple[Assertion, ...]:
        return self._assertions

    def print_statements(self) -> tuple[PrintStatement, ...]:
        return tuple(PrintStatement(text, place) for text, place in self._script().prints())

    def parse_assertion(self, assertion: str) -> EvaluatorResult[Assertion]:
        """It is the text after `assert`."""
        with translated():
            script = self._script().with_assertions([assertion])
        return self._with_warnings(self._assertions_of(script)[0], script)

    def evaluate_expression(
        self, expression: str, canceller: Canceller | None = None
    ) -> EvaluatorResult[str]:
        heed = abandoning(canceller)
        with translated():
            script = self._script().with_query(expression, False, heed)
            return self._with_warnings(_native.Session(script, UNREDUCED).value(heed), script)

    def evaluate_process(
        self, expression: str, semantic_model: int, canceller: Canceller | None = None
    ) -> EvaluatorResult[Machine]:
        model = _models.letters(semantic_model)
        heed = abandoning(canceller)
        with translated():
            script = self._script().with_query(expression, True, heed)
            session = _native.Session(script, UNREDUCED)
            root = session.root(model, heed)
        return self._with_warnings(machine_of(root, Graph(session), self._events, model, expression), script)

    def compile_event(self, event: Event | str) -> int:
        """Beside FDR's `Event`, it takes an expression for one."""
        name = str(event)
        if name not in self._events:
            if self.evaluate_expression(f"member({name}, Events)").result() != "true":
                raise InputFileError(f"{name} is not an event")
            name = self.evaluate_expression(name).result()
        return self._events.number(name)

    def uncompile_event(self, event: int) -> Event:
        return self._events.event(event)

    def uncompile_events(self, events: Iterable[int]) -> tuple[Event, ...]:
        return tuple(map(self._events.event, events))

    def machine_name(self, machine: Machine) -> ProcessName | None:
        return None if machine._name is None else ProcessName(machine._name)

    def machine_node_name(self, machine: Machine, node: Node) -> ProcessName | None:
        name = node._name()
        return None if name is None else ProcessName(name)

    def _script(self) -> _native.Script:
        """Without a file, there are still the built-in names."""
        return self._loaded or _native.Script("<empty>", [("<empty>", "")], [])

    def _assertions_of(self, script: _native.Script) -> tuple[Assertion, ...]:
        # To FDR, ProB's pragmas are comments.
        listed = [entry for entry in enumerate(script.assertions()) if not entry[1]["is_pragma"]]
        checkers = Checkers(script, reuses=len(listed) > 1)
        return tuple(assertion_of(Check(checkers, self._events, *entry)) for entry in listed)

    def _with_warnings(self, result: _T, script: _native.Script) -> EvaluatorResult[_T]:
        """Those that the file alone does not give."""
        known = self._loaded.notes() if self._loaded else []
        return EvaluatorResult(result, tuple(note for note in script.notes() if note not in known))
