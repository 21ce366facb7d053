"""Lets `cspcheck test` drive a system written in Python. Copy this file beside the system."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Protocol


class System(Protocol):
    def perform(self, event: str) -> bool:
        """Performs the event, such as `coin.5`, if that is possible now. Says whether it has."""


def events(offer: str) -> Iterator[str]:
    """Parts an offer at the spaces that are outside brackets and quotes."""
    start = depth = 0
    quote = ""
    is_escaped = False
    for position, letter in enumerate(offer):
        previous = offer[position - 1 : position]
        if quote:
            quote = "" if letter == quote and not is_escaped else quote
            is_escaped = letter == "\\" and not is_escaped
        elif letter == '"' or (letter == "'" and previous in ".({<, "):
            quote = letter
        elif letter in "({<":
            depth += 1
        elif letter in ")}" or (letter == ">" and previous != "="):
            depth -= 1
        elif letter == " " and depth == 0:
            yield offer[start:position]
            start = position + 1
    yield offer[start:]


def serve(new_system: Callable[[], System]) -> None:
    """Answers until the input ends. What the system prints goes to standard error."""
    replies = sys.stdout.buffer
    with contextlib.redirect_stdout(sys.stderr):
        system = new_system()
        for line in sys.stdin.buffer:
            command, _, offer = line.decode().strip().partition(" ")
            if command == "reset":
                system = new_system()
                reply = "ok"
            else:
                reply = next(filter(system.perform, events(offer)), "refuse")
            replies.write(f"{reply}\n".encode())
            replies.flush()
