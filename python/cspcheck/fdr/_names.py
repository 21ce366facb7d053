"""Events and processes by name, and the numbers of events."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass

from ._errors import Error

INVALID_EVENT = 0
TAU = 1
TICK = 2


@dataclass(frozen=True, repr=False)
class _Name:
    _text: str

    def to_string(self) -> str:
        return self._text

    def hash_code(self) -> int:
        return hash(self._text) % 2**64

    def __repr__(self) -> str:
        return self._text


class Event(_Name):
    """An event, as CSPm prints it."""


class ProcessName(_Name):
    """A definition's name with its arguments."""


class EventNumbers:
    """Those of one session. An event gets its number when it is first met, as there may be no end of them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._names = ["", "τ", "✓"]
        self._numbers = {"τ": TAU, "✓": TICK}

    def __contains__(self, name: str) -> bool:
        return name in self._numbers

    def number(self, name: str) -> int:
        if name not in self._numbers:
            with self._lock:
                if name not in self._numbers:
                    self._names.append(name)
                    self._numbers[name] = len(self._names) - 1
        return self._numbers[name]

    def numbers(self, names: Iterable[str]) -> tuple[int, ...]:
        return tuple(map(self.number, names))

    def event(self, number: int) -> Event:
        if not INVALID_EVENT < number < len(self._names):
            raise Error(f"{number} is not the number of an event in this session")
        return Event(self._names[number])
