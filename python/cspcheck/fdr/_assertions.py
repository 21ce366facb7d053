"""FDR's kinds of assertion. A session gives them, or they can be made from its machines."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from .._waiting import Canceller
from . import _models
from ._checks import Check
from ._counterexamples import Counterexample
from ._errors import Error
from ._machines import Machine

if TYPE_CHECKING:
    from ._session import Session

_SPELLINGS = {
    "deadlock-free": "deadlock free",
    "divergence-free": "divergence free",
    "livelock-free": "divergence free",
    "livelock free": "divergence free",
}


def _operand(machine: Machine) -> str:
    if machine._expression is None:
        raise Error("an assertion can only be made of a machine from `evaluate_process`")
    return machine._expression if machine._expression.isidentifier() else f"({machine._expression})"


class Assertion:
    _check: Check

    def execute(self, canceller: Canceller | None = None) -> None:
        """Checks it, unless that has been done. Without a verdict it raises, and may be called again."""
        self._check.execute(canceller)

    def passed(self) -> bool:
        """Raises `Error` unless `execute` has returned."""
        return self._check.answer()[0] != self._is_within_negation()

    def counterexamples(self) -> tuple[Counterexample, ...]:
        """To the claim itself, so a passing `assert not` has one and a failing one has none."""
        return self._check.answer()[1]

    def to_string(self) -> str:
        text = self._check.listed["text"]
        for written, usual in _SPELLINGS.items():
            text = text.replace(written, usual)
        return text.removeprefix("not").lstrip() if self._is_within_negation() else text

    def _is_within_negation(self) -> bool:
        return self._check.listed["is_negated"] and not isinstance(self, NegatedAssertion)

    def _parse(self, session: Session, text: str) -> None:
        self._check = session.parse_assertion(text).result()._check

    def __str__(self) -> str:
        return self.to_string()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self}>"


class NegatedAssertion(Assertion):
    def inner_assertion(self) -> Assertion:
        """Executing either of the two executes both."""
        return _of_kind(_KINDS[self._check.listed["claim"]], self._check)


class RefinementAssertion(Assertion):
    def __init__(self, session: Session, specification: Machine, model: int, implementation: Machine) -> None:
        self._parse(
            session, f"{_operand(specification)} [{_models.letters(model)}= {_operand(implementation)}"
        )

    def specification(self) -> Machine:
        return self._check.machine(is_specification=True)

    def implementation(self) -> Machine:
        return self._check.machine(is_specification=False)

    def model(self) -> int:
        return _models.number(self._check.listed["model"])


class PropertyAssertion(Assertion):
    """A claim about one process. By itself, a temporal property."""

    def machine(self) -> Machine:
        return self._check.machine(is_specification=False)

    def semantic_model(self) -> int:
        return _models.number(self._check.listed["model"])


class DeadlockFreeAssertion(PropertyAssertion):
    def __init__(self, session: Session, machine: Machine, model: int) -> None:
        self._parse(session, f"{_operand(machine)} :[deadlock free [{_models.letters(model)}]]")


class DivergenceFreeAssertion(PropertyAssertion):
    def __init__(self, session: Session, machine: Machine, model: int) -> None:
        self._parse(session, f"{_operand(machine)} :[divergence free [{_models.letters(model)}]]")


class DeterministicAssertion(PropertyAssertion):
    def __init__(self, session: Session, machine: Machine, model: int) -> None:
        self._parse(session, f"{_operand(machine)} :[deterministic [{_models.letters(model)}]]")


class HasTraceAssertion(PropertyAssertion):
    def __init__(self, session: Session, machine: Machine, model: int, trace: Iterable[int]) -> None:
        events = ", ".join(map(str, session.uncompile_events(trace)))
        self._parse(session, f"{_operand(machine)} :[has trace [{_models.letters(model)}]]: <{events}>")


_KINDS: dict[str, type[Assertion]] = {
    "refines": RefinementAssertion,
    "deadlock free": DeadlockFreeAssertion,
    "divergence free": DivergenceFreeAssertion,
    "deterministic": DeterministicAssertion,
    "has trace": HasTraceAssertion,
    "satisfies": PropertyAssertion,
}


def _of_kind(kind: type[Assertion], check: Check) -> Assertion:
    # The constructors are FDR's, which take machines.
    assertion = object.__new__(kind)
    assertion._check = check
    return assertion


def assertion_of(check: Check) -> Assertion:
    return _of_kind(NegatedAssertion if check.listed["is_negated"] else _KINDS[check.listed["claim"]], check)
