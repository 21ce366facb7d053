"""Limits and choices for a piece of work, and new values for a script's constants."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

Engine = Literal["auto", "explicit", "symbolic"]


class Options(TypedDict, total=False):
    """The keyword arguments of `load`, which each method of a script can override."""

    timeout: float | None
    """In seconds. Like the other limits, it is for each assertion, value or step."""
    max_states: int | None
    max_memory: int | None
    """In bytes, for the whole process. By default, it may grow by four fifths of what is free."""
    threads: int | None
    """By default, one for each core."""
    counterexamples: int
    """The most to find for one assertion."""
    engine: Engine
    reduce: bool
    """Whether to apply reductions and proofs that the script did not ask for."""
    deny_warnings: bool
    """Whether a pass with a warning is a failure."""


@dataclass(frozen=True)
class Settings:
    """`Options` with their defaults."""

    timeout: float | None = None
    max_states: int | None = None
    max_memory: int | None = None
    threads: int | None = None
    counterexamples: int = 1
    engine: Engine = "auto"
    reduce: bool = True
    deny_warnings: bool = False

    def __post_init__(self) -> None:
        if self.timeout is not None and not self.timeout >= 0:
            raise ValueError(f"timeout must be 0 or more, not {self.timeout!r}")
        for name in ("max_states", "max_memory", "threads", "counterexamples"):
            value = getattr(self, name)
            if value is None and name != "counterexamples":
                continue
            if not isinstance(value, int):
                raise TypeError(f"{name} must be an int, not {value!r}")
            if not 0 < value < 2**64:
                raise ValueError(f"{name} must be from 1 to 2**64 - 1, not {value}")
        if self.engine not in get_args(Engine):
            raise ValueError(f"engine must be one of {get_args(Engine)}, not {self.engine!r}")


def expression(value: object) -> str:
    """A Python value in CSPm. A string is CSPm already."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if hasattr(value, "__index__"):
        return str(value.__index__())
    if isinstance(value, range) and value.step == 1:
        return f"{{ {value.start}..{value.stop - 1} }}"
    # The space keeps `{-1}` from starting a comment, and the brackets `>` from ending a sequence.
    if isinstance(value, set | frozenset | range):
        return "{ " + ", ".join(sorted(map(expression, value))) + " }"
    if isinstance(value, list):
        return "< " + ", ".join(f"({expression(item)})" for item in value) + " >"
    if isinstance(value, tuple) and len(value) > 1:
        return "(" + ", ".join(map(expression, value)) + ")"
    if isinstance(value, Mapping):
        pairs = (f"({expression(key)}) => ({expression(item)})" for key, item in value.items())
        return "(| " + ", ".join(pairs) + " |)"
    raise TypeError(f"{value!r} has no counterpart in CSPm")
