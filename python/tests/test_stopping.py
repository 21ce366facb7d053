"""Threads, cancellers, Ctrl-C, forks and panics. They wait for signs of work, and never for a time."""

import gc
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import cspcheck
from cspcheck import _native, fdr
from cspcheck._options import Settings


class Watched(cspcheck.Canceller):
    """It knows that work is under way by being asked again and again."""

    def __init__(self) -> None:
        super().__init__()
        self.is_busy = threading.Event()
        self._asked = 0

    def cancelled(self) -> bool:
        self._asked += 1
        if self._asked > 3:
            self.is_busy.set()
        return super().cancelled()


def loaded(path: Path) -> fdr.Session:
    session = fdr.Session()
    session.load_file(path)
    return session


def test_another_thread_can_work_and_cancel(endless: Path) -> None:
    script = cspcheck.load(endless)
    canceller = cspcheck.Canceller()
    is_searching = threading.Event()

    def hear(progress: cspcheck.Progress) -> None:
        if "COUNT" in progress.text:
            is_searching.set()

    with ThreadPoolExecutor() as pool:
        future = pool.submit(script.check, canceller=canceller, progress=hear)
        is_searching.wait()
        try:
            assert script.check(only=1)
        finally:
            canceller.cancel()
    assert [outcome.verdict.value for outcome in future.result()] == ["pass", "unknown", "unknown"]


def test_a_cancelled_canceller_stops_later_work(endless: Path) -> None:
    script = cspcheck.load(endless)
    canceller = cspcheck.Canceller()
    canceller.cancel()
    assert script.check(only=2, canceller=canceller)[0].verdict is cspcheck.Verdict.UNKNOWN
    with pytest.raises(cspcheck.CancelledError):
        script.count("COUNT(0)", canceller=canceller)
    with pytest.raises(cspcheck.CancelledError):
        script.evaluate("fib(100)", canceller=canceller)


def test_a_cancelled_fdr_assertion_has_no_verdict(endless: Path) -> None:
    first, never, last = loaded(endless).assertions()
    canceller = Watched()
    with ThreadPoolExecutor() as pool:
        future = pool.submit(never.execute, canceller)
        canceller.is_busy.wait()
        try:
            first.execute(None)
        finally:
            canceller.cancel()
    assert isinstance(future.exception(), fdr.CancelledError)
    with pytest.raises(fdr.Error, match="no verdict"):
        never.passed()
    with pytest.raises(fdr.CancelledError):
        last.execute(canceller)
    last.execute(None)
    assert (first.passed(), last.passed()) == (True, False)


def test_a_machine_outlives_a_cancelled_question(endless: Path) -> None:
    machine = loaded(endless).evaluate_process("SILENT(0)", fdr.SemanticModel_Failures, None).result()
    canceller = Watched()
    with ThreadPoolExecutor() as pool:
        future = pool.submit(machine.is_divergent, machine.root_node(), canceller)
        canceller.is_busy.wait()
        canceller.cancel()
    assert isinstance(future.exception(), fdr.CancelledError)
    assert machine.alphabet(True) == (fdr.TAU,)


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_raises_and_the_next_check_works(endless: Path) -> None:
    script = cspcheck.load(endless)
    assertions = loaded(endless).assertions()

    def interrupt(canceller: Watched) -> None:
        canceller.is_busy.wait()
        os.kill(os.getpid(), signal.SIGINT)

    works = [
        lambda canceller: script.check(canceller=canceller),
        lambda canceller: script.count("COUNT(0)", canceller=canceller),
        lambda canceller: script.evaluate("fib(100)", canceller=canceller),
        assertions[1].execute,
    ]
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        for work in works:
            canceller = Watched()
            threading.Thread(target=interrupt, args=[canceller], daemon=True).start()
            with pytest.raises(KeyboardInterrupt):
                work(canceller)
            assert script.check(only=1)
    finally:
        signal.signal(signal.SIGINT, usual)
    assertions[0].execute(None)
    assert assertions[0].passed()


def test_an_exception_in_progress_ends_the_check(endless: Path) -> None:
    with pytest.raises(ZeroDivisionError):
        cspcheck.load(endless).check(progress=lambda _: 1 / 0)


def test_threads_share_a_machine_whose_session_is_gone(link: Path) -> None:
    session = loaded(link)
    machine = session.evaluate_process("LINK", fdr.SemanticModel_Traces, None).result()
    assertion = session.assertions()[1]
    del session
    gc.collect()
    fdr.library_exit()

    def walk(_: int) -> set[tuple[int, int, int]]:
        nodes = [machine.root_node()]
        for node in nodes:
            nodes.extend({each.destination() for each in machine.transitions(node)}.difference(nodes))
        assertion.execute(None)
        steps = ((node, each) for node in nodes for each in machine.transitions(node))
        return {(node.hash_code(), each.event(), each.destination().hash_code()) for node, each in steps}

    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(walk, range(8))
    assert len({edge[0] for edge in first}) == cspcheck.load(link).count("LINK")
    assert all(other == first for other in others)
    assert not assertion.passed()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_fork_is_refused_since_its_limits_would_go_unheeded(endless: Path) -> None:
    script = cspcheck.load(endless)
    state = script.explore("COUNT(0)")
    assertion = loaded(endless).assertions()[0]

    def work() -> None:
        with pytest.raises(cspcheck.Error, match="fork"):
            script.check(only=1)
        with pytest.raises(cspcheck.Error, match="fork"):
            state.step("up")
        with pytest.raises(fdr.Error, match="fork"):
            assertion.execute(None)

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    assert child.exitcode == 0


def test_a_panic_is_an_exception_and_ends_trust_in_the_states() -> None:
    script = _native.Script("p.csp", [("p.csp", "")], []).with_query("STOP", True, None)
    session = _native.Session(script, Settings())
    root = session.root(None, None)["node"]
    with pytest.raises(cspcheck.UnknownError, match="internal error"):
        session.transitions(root + 1, None)
    with pytest.raises(cspcheck.Error, match="dropped"):
        session.transitions(root, None)
