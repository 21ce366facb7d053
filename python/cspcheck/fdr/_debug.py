"""A counterexample, divided among the operands of its parallel, hiding and renaming operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._waiting import Canceller, abandoning
from ._behaviours import Behaviour
from ._counterexamples import Counterexample
from ._errors import Error, translated
from ._names import INVALID_EVENT, TAU


@dataclass
class _Entry:
    behaviour: Behaviour
    revealed: dict[int, int]
    """For each column in which its root takes a step, the event before it was hidden."""
    children: list[Behaviour] = field(default_factory=list)


def _align(traces: Sequence[Sequence[int]]) -> tuple[list[list[int]], int]:
    """The column of each step, and how many there are. The traces share only their visible events."""
    columns: list[list[int]] = [[] for _ in traces]
    width = 0
    while True:
        for trace, placed in zip(traces, columns, strict=True):
            while len(placed) < len(trace) and trace[len(placed)] == TAU:
                placed.append(width)
                width += 1
        unfinished = [
            placed for trace, placed in zip(traces, columns, strict=True) if len(placed) < len(trace)
        ]
        if not unfinished:
            return columns, width
        for placed in unfinished:
            placed.append(width)
        width += 1


class DebugContext:
    """All its behaviours have traces of one length, and those with an event in one position take one step.

    No behaviour is ever elided, whatever the second argument says.
    """

    def __init__(self, counterexample: Counterexample, elide_uninteresting_behaviours: bool = False) -> None:
        self._sides = counterexample._sides
        self._roots: tuple[Behaviour, ...] = ()
        self._entries: dict[Behaviour, _Entry] = {}

    def initialise(self, canceller: Canceller | None = None) -> None:
        if self._roots:
            return
        heed = abandoning(canceller)
        with translated():
            heed(None)
        all_columns, width = _align([side.behaviour.trace() for side in self._sides])
        roots = []
        entries = {}
        for (whole, run), columns in zip(self._sides, all_columns, strict=True):
            count, operands = run.operands(whole, heed) if run else (0, [])
            revealed = dict(zip(columns, run.revealed() if run else whole.trace(), strict=True))
            root = _Entry(whole._spread(columns, width), revealed)
            roots.append(root.behaviour)
            entries[root.behaviour] = entries[whole] = root
            # An entry is here once for each child that it has yet to get.
            parents = [root] * count
            for operand, count in operands:
                entry = _Entry(operand._spread(columns, width), revealed)
                entries[entry.behaviour] = entry
                parents.pop().children.append(entry.behaviour)
                parents += [entry] * count
        self._entries = entries
        self._roots = tuple(roots)

    def root_behaviours(self) -> tuple[Behaviour, ...]:
        """The specification's and the implementation's, or for a property just one."""
        if not self._roots:
            raise Error("the debug context has not been initialised")
        return self._roots

    def behaviour_children(self, behaviour: Behaviour) -> tuple[Behaviour, ...]:
        return tuple(self._entry(behaviour).children)

    def full_alphabet(self) -> tuple[int, ...]:
        """The events of all the machines of its behaviours."""
        self.root_behaviours()
        machines = [entry.behaviour.machine() for entry in self._entries.values()]
        return tuple(sorted({event for machine in machines for event in machine.alphabet(False)}))

    def reveal_tau(self, behaviour: Behaviour, index: int) -> Behaviour | None:
        """The behaviour within this one for which a hidden step is visible, if there is one."""
        pending = list(reversed(self._entry(behaviour).children))
        while pending:
            child = pending.pop()
            if child.trace()[index] == TAU:
                pending.extend(reversed(self._entry(child).children))
            elif child.trace()[index] != INVALID_EVENT:
                return child
        return None

    def reveal_taus_in_trace(self, behaviour: Behaviour) -> tuple[int, ...]:
        """Its trace, with the event that was hidden in place of each `TAU` that has one."""
        entry = self._entry(behaviour)
        steps = enumerate(entry.behaviour.trace())
        return tuple(entry.revealed[column] if event == TAU else event for column, event in steps)

    def _entry(self, behaviour: Behaviour) -> _Entry:
        self.root_behaviours()
        if behaviour not in self._entries:
            raise Error("the behaviour is not one of this debug context's")
        return self._entries[behaviour]
