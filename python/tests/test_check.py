"""Loading, checking, evaluating and counting."""

import pickle
from pathlib import Path

import pytest

import cspcheck
from cspcheck import Verdict


def test_the_tutorial_check(link: Path) -> None:
    results = cspcheck.load(link).check()
    assert [outcome.verdict for outcome in results] == [Verdict.PASS, Verdict.FAIL]
    assert [bool(outcome) for outcome in results] == [True, False]
    assert not results
    assert not results[1:]
    assert results[:1]
    failure = results[1]
    assert (failure.index, failure.text, failure.path, failure.line) == (2, "SPEC [T= LINK", str(link), 14)
    found = failure.counterexample
    assert found is not None
    assert (found.kind, found.trace, found.event) == ("trace", ("left.0",), "left.0")
    assert [str(step) for step in found.steps] == ["left.0", "τ (wire.0)", "τ (ack)"]
    assert found.steps[1].parties == ("SENDER", "RECEIVER")
    assert found.data["allowed"] == ["right.0"]
    assert "After <left.0> the implementation can do left.0." in str(results)
    assert str(results).endswith("1 passed, 1 failed")
    assert pickle.loads(pickle.dumps(results)) == results


def test_assertions_can_be_given_and_selected(link: Path) -> None:
    script = cspcheck.load(link)
    assert [each.text for each in script.assertions] == ["LINK :[deadlock free]", "SPEC [T= LINK"]
    assert [each.passed for each in script.check("LINK [T= SPEC", "not SPEC [T= LINK")] == [True, True]
    assert [each.index for each in script.check(only=2)] == [2]
    assert [each.index for each in script.check(only=["SPEC", 1])] == [1, 2]
    assert not script.check("Template::Buffer({|left|}, {|right|}, 1) [FD= LINK")
    assert len(script.check(only=2, counterexamples=2)[0].counterexamples) == 2


@pytest.mark.parametrize("only", [0, 3, "absent", []])
def test_a_selection_of_nothing_is_refused(link: Path, only: int | str | list[int]) -> None:
    with pytest.raises(ValueError, match="no assertion"):
        cspcheck.load(link).check(only=only)


def test_an_unknown_verdict_has_no_truth_value(endless: Path) -> None:
    results = cspcheck.load(endless, max_states=100).check()
    assert [outcome.verdict.value for outcome in results] == ["pass", "unknown", "fail"]
    for undecided in (results, results[1]):
        with pytest.raises(cspcheck.UnknownError, match="state limit"):
            bool(undecided)
        with pytest.raises(cspcheck.UnknownError, match="state limit"):
            _ = undecided.passed
    with pytest.raises(cspcheck.UnknownError):
        bool(results[1].verdict)


def test_an_error_has_no_truth_value() -> None:
    results = cspcheck.loads("channel c : {0}\nP = c!(1 / 0) -> STOP\nassert not P :[deadlock free]").check()
    assert results[0].verdict is Verdict.ERROR
    with pytest.raises(cspcheck.EvaluationError) as caught:
        bool(results)
    assert caught.value.problems[0].line == 2


def test_checking_nothing_is_not_a_pass() -> None:
    with pytest.raises(cspcheck.Error, match="no assertion"):
        bool(cspcheck.loads("P = STOP").check())


def test_warnings_can_be_denied() -> None:
    script = cspcheck.loads("channel a\nassert a -> STOP [T= STOP")
    assert script.check()[0].warnings
    denied = script.check(deny_warnings=True)[0]
    assert not denied
    assert denied.reason == "It holds, but warnings are denied."


def test_prints_have_values_or_errors() -> None:
    good, bad = cspcheck.loads("print 1 + 1\nprint head(<>)").check().prints
    assert (good.text, good.value, good.error) == ("1 + 1", "2", None)
    assert bad.value is None
    assert bad.error is not None


def test_a_load_error_has_its_file_and_line(tmp_path: Path) -> None:
    (tmp_path / "main.csp").write_text('include "part.csp"')
    (tmp_path / "part.csp").write_text("channel a\nP = a -> Q")
    with pytest.raises(cspcheck.LoadError, match=r"part\.csp:2:10") as caught:
        cspcheck.load(tmp_path / "main.csp")
    (problem,) = caught.value.problems
    assert (problem.path, problem.line, problem.column) == (str(tmp_path / "part.csp"), 2, 10)
    assert pickle.loads(pickle.dumps(caught.value)).problems == (problem,)
    with pytest.raises(cspcheck.LoadError, match="cannot read") as caught:
        cspcheck.load(tmp_path / "absent.csp")
    assert caught.value.problems[0].line is None


def test_a_script_stays_as_it_was_loaded(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    (tmp_path / "main.csp").write_text('include "part.csp"')
    (tmp_path / "part.csp").write_text("N = 1")
    monkeypatch.chdir(tmp_path)
    script = cspcheck.load("main.csp")
    (tmp_path / "main.csp").write_text("N = 2")
    (tmp_path / "part.csp").unlink()
    monkeypatch.chdir(tmp_path.parent)
    assert script.evaluate("N") == "1"


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        (-3, "-3"),
        (True, "true"),
        ("1 + 1", "2"),
        (range(-1, 2), "{-1, 0, 1}"),
        (range(0, 5, 2), "{0, 2, 4}"),
        ({-1}, "{-1}"),
        ([[1], [], [-2]], "<<1>, <>, <-2>>"),
        ([], "<>"),
        ((1, False), "(1, false)"),
        ({1: [2]}, "(| 1 => <2> |)"),
    ],
)
def test_defines_take_python_values(value: object, printed: str) -> None:
    assert cspcheck.loads("X = 0", defines={"X": value}).evaluate("X") == printed


def test_bad_arguments_are_refused() -> None:
    script = cspcheck.loads("X = 0")
    with pytest.raises(TypeError, match="no counterpart"):
        cspcheck.loads("X = 0", defines={"X": 1.5})
    with pytest.raises(cspcheck.LoadError, match="Y"):
        cspcheck.loads("X = 0", defines={"Y": 1})
    with pytest.raises(ValueError, match="timeout"):
        script.check(timeout=float("nan"))
    with pytest.raises(ValueError, match="threads"):
        script.check(threads=0)
    with pytest.raises(TypeError, match="time_out"):
        script.check(time_out=1)  # type: ignore[call-arg]


def test_evaluation_raises_what_stops_it(endless: Path) -> None:
    script = cspcheck.load(endless)
    assert script.evaluate("<fib(n) | n <- <5..7>>") == "<5, 8, 13>"
    with pytest.raises(cspcheck.LoadError):
        script.evaluate("1 + true")
    with pytest.raises(cspcheck.EvaluationError):
        script.evaluate("head(<>)")
    with pytest.raises(cspcheck.UnknownError, match="time limit"):
        script.evaluate("fib(100)", timeout=0.05)


def test_deep_input_does_not_overflow_the_stack() -> None:
    depth = 900
    text = f"X = {'(' * depth}1{')' * depth}\nsum(n) = if n == 0 then 0 else n + sum(n - 1)"
    script = cspcheck.loads(text)
    assert script.evaluate("X + sum(50000)") == str(1 + 50000 * 50001 // 2)
    with pytest.raises(cspcheck.EvaluationError, match="calls deep"):
        script.evaluate("sum(-1)")


def test_counts_are_exact_ints(link: Path, endless: Path) -> None:
    assert cspcheck.load(link).count("SPEC") == 3
    script = cspcheck.loads("channel a, b : {1..100}\nC(i) = a.i -> b.i -> C(i)")
    assert script.count("||| i : {1..100} @ C(i)") == 2**100
    with pytest.raises(cspcheck.LoadError):
        script.count("ABSENT")
    with pytest.raises(cspcheck.UnknownError):
        cspcheck.load(endless).count("COUNT(0)", max_states=100)
