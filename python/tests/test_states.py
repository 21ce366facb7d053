"""Stepping through a process."""

from pathlib import Path

import pytest

import cspcheck


def test_steps_leave_earlier_states_as_they_were(link: Path) -> None:
    start = cspcheck.load(link).explore("LINK")
    sent = start.step("left.1")
    assert start.offers == ("left.0", "left.1")
    assert sent.offers == ()
    assert [(each.event, each.hidden) for each in sent.transitions] == [("wire.1", True)]
    assert sent.step("wire.1") == sent.step("tau") == sent.step(0) == sent.transitions[0].target
    assert sent.previous is start
    end = sent.step("tau", "ack", "right.1")
    assert end.trace == ("left.1", "right.1")
    assert len({start, sent, end}) == 2
    assert [(each.name, each.offers) for each in sent.components] == [
        ("SENDER", ("wire.1",)),
        ("RECEIVER", ("wire.0", "wire.1")),
    ]


def test_a_step_must_be_offered_and_clear() -> None:
    start = cspcheck.loads("channel a, b").explore("a -> STOP [] a -> SKIP")
    with pytest.raises(ValueError, match="b is not on offer"):
        start.step("b")
    with pytest.raises(ValueError, match="several states"):
        start.step("a")
    with pytest.raises(IndexError):
        start.step(2)
    assert "deadlock" in repr(start.step(0))
    assert "terminated" in repr(start.step(1, "✓"))


def test_an_infinite_process_is_explored_on_demand(endless: Path) -> None:
    state = cspcheck.load(endless).explore("COUNT(0)").step(*["up"] * 2000, "down")
    assert len(state.trace) == 2001
    assert state.components[0].place == "COUNT(1999)"


def test_an_error_is_not_a_deadlock() -> None:
    script = cspcheck.loads("channel c : {0..999}\nP(n) = c.(1 / n) -> P(n - 1)")
    start = script.explore("P(1)")
    with pytest.raises(cspcheck.EvaluationError, match="zero"):
        _ = start.step("c.1").offers
    assert start.offers == ("c.1",)
    with pytest.raises(cspcheck.EvaluationError):
        _ = script.explore("c?x:{0..1000} -> STOP").offers


def test_a_counterexample_can_be_explored(link: Path) -> None:
    script = cspcheck.load(link)
    end = script.explore_counterexample(2)
    assert end.trace == ("left.0",)
    assert end.offers == ("left.0", "left.1", "right.0")
    with pytest.raises(ValueError, match="no counterexample"):
        script.explore_counterexample("deadlock")
