"""The exceptions."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Problem:
    """One error in a script, with its place if it has one. Lines and columns count from 1."""

    message: str
    path: str | None = None
    line: int | None = None
    column: int | None = None


class Error(Exception):
    """The base of cspcheck's exceptions. It displays each of its `problems` with the source."""

    def __init__(self, text: str, problems: Sequence[Problem] = ()) -> None:
        super().__init__(text)
        self.problems = tuple(problems)


class LoadError(Error):
    """A script, assertion or expression cannot be read, parsed or type checked."""


class EvaluationError(Error):
    """The script ran into an error."""


class UnknownError(Error):
    """There is no answer, as a rule because a limit was reached."""


class CancelledError(UnknownError):
    """A `Canceller` stopped the work."""


def from_native(name: str, text: str, problems: list[tuple[str, tuple[str, int, int] | None]]) -> Error:
    """Makes the exception that the native module raises."""
    kinds = {kind.__name__: kind for kind in (Error, LoadError, EvaluationError, UnknownError)}
    found = [Problem(message, *place) if place else Problem(message) for message, place in problems]
    return kinds[name](text, found)
