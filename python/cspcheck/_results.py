"""What checking gives. It is read from the JSON report, and holds no native object."""

from __future__ import annotations

import json
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum
from typing import TYPE_CHECKING, Any, overload

from . import _html
from ._errors import Error, EvaluationError, Problem, UnknownError

if TYPE_CHECKING:
    from ._native import Report


class Verdict(str, Enum):
    """The answer to an assertion, after any `not`."""

    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"
    """A limit or a canceller stopped the work."""
    ERROR = "error"
    """The script ran into an error."""

    def __str__(self) -> str:
        return self.value

    def __bool__(self) -> bool:
        """As a string, every one of them would be true."""
        if self.value == "unknown":
            raise UnknownError("an unknown verdict is neither true nor false")
        if self.value == "error":
            raise EvaluationError("the verdict `error` is neither true nor false")
        return self.value == "pass"


def label(event: str, hidden: bool) -> str:
    return f"τ ({event})" if hidden and event != "τ" else event


def sequence(events: Sequence[str]) -> str:
    """With only the end of a long one."""
    start = "…, " if len(events) > _html.MOST_ROWS else ""
    return f"<{start}{', '.join(events[-_html.MOST_ROWS :])}>"


@dataclass(frozen=True)
class Step:
    """One step of a counterexample."""

    event: str
    """As it was before any hiding; `τ` if it never had a name."""
    hidden: bool
    parties: tuple[str, ...]
    """The components that took part."""

    def __str__(self) -> str:
        return label(self.event, self.hidden)


@dataclass(frozen=True)
class Counterexample:
    """A behaviour that breaks a claim."""

    kind: str
    """`trace`, `refusal`, `divergence`, `deadlock`, `nondeterminism`, `lasso` or `path`."""
    trace: tuple[str, ...]
    """The visible events, as CSPm prints them."""
    event: str | None
    """The event after the trace that is forbidden, refused or in doubt."""
    offers: tuple[str, ...]
    """What the process offers at the end."""
    steps: tuple[Step, ...] = field(repr=False)
    loop_start: int | None
    """The position in `steps` from which they repeat."""
    data: Mapping[str, Any] = field(repr=False, compare=False)
    """All that the JSON report says of it."""

    def _repr_html_(self) -> str:
        skipped = max(len(self.steps) - _html.MOST_ROWS, 0)
        rows = [
            (str(number), _html.code(step), _html.code(", ".join(step.parties)))
            for number, step in enumerate(self.steps[skipped:], skipped + 1)
        ]
        facts = [f"<b>{_html.text(self.kind)}</b> after {_html.code(sequence(self.trace))}"]
        if self.event is not None:
            facts.append(f"on {_html.code(self.event)}")
        if self.loop_start is not None:
            facts.append(f"repeating from step {self.loop_start + 1}")
        return f"<p>{', '.join(facts)}</p>" + _html.table(("Step", "Event", "Components"), rows)


@dataclass(frozen=True, repr=False)
class Outcome:
    """What became of one assertion. Its truth value is `passed`, and it displays as on the command line."""

    index: int
    """From 1."""
    text: str
    """The source after `assert`."""
    path: str
    line: int
    verdict: Verdict
    reason: str | None
    """Why the verdict is unknown or an error, or why warnings made it a failure."""
    counterexamples: tuple[Counterexample, ...]
    """To the claim itself, so a passing `assert not` has one."""
    warnings: tuple[str, ...]
    """Why a pass may mean little."""
    states: int
    """Those that a search visited, or a decision diagram held."""
    transitions: int
    seconds: float = field(compare=False)
    data: Mapping[str, Any] = field(compare=False)
    """All that the JSON report says of it."""
    _shown: str = field(compare=False)

    @property
    def counterexample(self) -> Counterexample | None:
        return self.counterexamples[0] if self.counterexamples else None

    @property
    def passed(self) -> bool:
        """Raises `UnknownError` or `EvaluationError` if it has neither passed nor failed."""
        self.raise_if_undecided()
        return self.verdict is Verdict.PASS

    def raise_if_undecided(self) -> None:
        if self.verdict is Verdict.UNKNOWN:
            raise UnknownError(f"{self.text}: {self.reason}", _problems(self.data.get("cause")))
        if self.verdict is Verdict.ERROR:
            raise EvaluationError(f"{self.text}:\n{self._details()}", _problems(self.data.get("cause")))

    def _details(self) -> str:
        return textwrap.dedent(self._shown.partition("\n")[2])

    def _row(self) -> tuple[str, ...]:
        title = _html.code(self.text)
        if details := self._details():
            is_open = self.verdict is not Verdict.PASS or bool(self.warnings)
            title = _html.folded(title, _html.block(details), is_open=is_open)
        states = f"{self.states:,}" if self.states < 10**15 else f"{Decimal(self.states):.2e}"
        return str(self.index), _html.badge(self.verdict.value), title, states, f"{self.seconds:.2f}"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self._shown

    def _repr_html_(self) -> str:
        return _html.table(_HEADINGS, [self._row()])


_HEADINGS = ("", "Verdict", "Assertion", "States", "Seconds")


@dataclass(frozen=True, repr=False)
class Printed:
    """What a `print` statement gave: a value, or else an error."""

    text: str
    line: int
    value: str | None
    error: Problem | None
    _shown: str = field(compare=False)

    def __repr__(self) -> str:
        return self._shown


@dataclass(frozen=True, repr=False)
class Results(Sequence[Outcome]):
    """The outcomes of one check, in order. Its truth value is `passed`, not whether it has any."""

    outcomes: tuple[Outcome, ...]
    prints: tuple[Printed, ...]

    @property
    def passed(self) -> bool:
        """Whether all have passed. It raises if any has no verdict, or if nothing was checked."""
        if not self.outcomes:
            raise Error("no assertion was checked")
        for outcome in self.outcomes:
            outcome.raise_if_undecided()
        return all(self.outcomes)

    def _summary(self) -> str:
        counts = Counter(outcome.verdict.value for outcome in self.outcomes)
        words = {"pass": "passed", "fail": "failed", "unknown": "unknown", "error": "in error"}
        parts = [f"{counts[verdict]} {word}" for verdict, word in words.items() if counts[verdict]]
        return ", ".join(parts) or "no assertions"

    @overload
    def __getitem__(self, position: int) -> Outcome: ...
    @overload
    def __getitem__(self, position: slice) -> Results: ...
    def __getitem__(self, position: int | slice) -> Outcome | Results:
        # A tuple of failures would be true.
        if isinstance(position, slice):
            return Results(self.outcomes[position], ())
        return self.outcomes[position]

    def __iter__(self) -> Iterator[Outcome]:
        return iter(self.outcomes)

    def __len__(self) -> int:
        return len(self.outcomes)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join([*map(repr, self.prints), *map(repr, self.outcomes), self._summary()])

    def _repr_html_(self) -> str:
        prints = "".join(_html.block(repr(printed)) for printed in self.prints)
        table = _html.table(_HEADINGS, [outcome._row() for outcome in self.outcomes]) if self.outcomes else ""
        return f"{prints}{table}<p>{self._summary()}</p>"


def _problems(found: Mapping[str, Any] | None) -> list[Problem]:
    if found is None:
        return []
    place = (found["path"], found["line"], found["column"]) if found["line"] else ()
    return [Problem(found["message"], *place)]


def _steps(steps: Sequence[Mapping[str, Any]], names: Sequence[str]) -> Iterator[Step]:
    for step in steps:
        yield Step(step["event"], step["hidden"], tuple(names[each["component"]] for each in step["parties"]))


def _counterexample(data: Mapping[str, Any]) -> Counterexample:
    return Counterexample(
        kind=data["kind"],
        trace=tuple(data["trace"]),
        event=data.get("event"),
        offers=tuple(data["offers"]),
        steps=tuple(_steps(data["steps"], [component["name"] for component in data["components"]])),
        loop_start=data.get("loop_start"),
        data=data,
    )


def _outcome(data: Mapping[str, Any], path: str, shown: str) -> Outcome:
    found = (
        [data["counterexample"], *data.get("more_counterexamples", ())] if "counterexample" in data else []
    )
    return Outcome(
        index=data["index"],
        text=data["text"],
        path=data.get("path", path),
        line=data["line"],
        verdict=Verdict(data["verdict"]),
        reason=data.get("reason") or data.get("surprise"),
        counterexamples=tuple(map(_counterexample, found)),
        warnings=tuple(data["warnings"]),
        # `int` refuses a string of more than some thousands of digits.
        states=int(Decimal(data["diagram"]["states"])) if "diagram" in data else data["states"],
        transitions=data["transitions"],
        seconds=data["seconds"],
        data=data,
        _shown=shown.rstrip(),
    )


def _printed(data: Mapping[str, Any], shown: str) -> Printed:
    error = next(iter(_problems(data.get("error"))), None)
    return Printed(data["text"], data["line"], data.get("value"), error, shown.rstrip())


def read(report: Report) -> Results:
    (file,) = json.loads(report["json"])["files"]
    assertions = zip(file["assertions"], report["assertions"], strict=True)
    return Results(
        tuple(_outcome(data, file["path"], shown) for data, shown in assertions),
        tuple(map(_printed, file["prints"], report["prints"])),
    )
