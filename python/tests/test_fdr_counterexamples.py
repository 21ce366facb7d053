"""FDR's counterexamples, behaviours and debug contexts."""

import random
from pathlib import Path

import pytest

from cspcheck import fdr

SCRIPT = """
transparent normal, sbisim
external chase, prioritise
channel a, b, c
channel take, drop : {0..39}.{0..39}
channel wide : {0..1000000}
channel flip : {0..19}.Bool
N = 40
LOOP = b -> c -> LOOP
PHIL(i) = take.i.i -> take.i.((i + 1) % N) -> drop.i.i -> drop.i.((i + 1) % N) -> PHIL(i)
FORK(i) = [] p : {i, (i + N - 1) % N} @ take.p.i -> drop.p.i -> FORK(i)
TABLE = (||| i : {0..N-1} @ PHIL(i)) [| {| take, drop |} |] (||| i : {0..N-1} @ FORK(i))
COIN = a -> STOP |~| b -> STOP
COINS = ||| i : {0..5} @ COIN [[ a <- flip.i.true, b <- flip.i.false ]]
"""


@pytest.fixture(scope="module")
def session() -> fdr.Session:
    loaded = fdr.Session()
    loaded.load_strings_as_file("main.csp", {"main.csp": SCRIPT})
    return loaded


def refute(session: fdr.Session, claim: str) -> fdr.Counterexample:
    assertion = session.parse_assertion(claim).result()
    assertion.execute(None)
    assert not assertion.passed()
    (found,) = assertion.counterexamples()
    return found


def debug(found: fdr.Counterexample) -> fdr.DebugContext:
    context = fdr.DebugContext(found, False)
    context.initialise(None)
    return context


def told(session: fdr.Session, events: tuple[int, ...]) -> str:
    return " ".join(str(session.uncompile_event(event)) if event else "-" for event in events)


def replay(behaviour: fdr.Behaviour) -> None:
    """Its machine must bear out all that it says."""
    machine = behaviour.machine()
    node, *rest = behaviour.node_path()
    assert node is not None
    assert node == machine.root_node()
    visited = [node]
    for event, target in zip(behaviour.trace(), rest, strict=True):
        assert (target is None) == (event == fdr.INVALID_EVENT)
        if target is not None:
            assert target in machine.afters(node, event)
            node = target
        visited.append(node)
    if isinstance(behaviour, fdr.TraceBehaviour):
        assert behaviour.error_event() in machine.initials(node)
    if isinstance(behaviour, fdr.MinAcceptanceBehaviour):
        assert set(behaviour.min_acceptance()) == set(machine.initials(node))
    if isinstance(behaviour, fdr.LoopBehaviour):
        assert visited[behaviour.loop_index()] == node


def replay_all(context: fdr.DebugContext) -> None:
    behaviours = list(context.root_behaviours())
    for behaviour in behaviours:
        assert len(behaviour.trace()) == len(behaviours[0].trace())
        replay(behaviour)
        behaviours.extend(context.behaviour_children(behaviour))


@pytest.mark.parametrize(
    ("claim", "kind", "last"),
    [
        ("a -> STOP [T= a -> (COIN ||| c -> STOP)", fdr.TraceCounterexample, fdr.TraceBehaviour),
        ("a -> STOP [] b -> STOP [F= COIN", fdr.MinAcceptanceCounterexample, fdr.MinAcceptanceBehaviour),
        ("a -> STOP [FD= (a -> LOOP) \\ {b, c}", fdr.RefinementDivergenceCounterexample, fdr.LoopBehaviour),
        (
            "(LOOP ||| a -> STOP) \\ {b, c} :[divergence free]",
            fdr.DivergenceCounterexample,
            fdr.LoopBehaviour,
        ),
        ("COIN ; SKIP :[deadlock free]", fdr.DeadlockCounterexample, fdr.MinAcceptanceBehaviour),
        ("SKIP ||| a -> SKIP :[deadlock free]", fdr.DeadlockCounterexample, fdr.MinAcceptanceBehaviour),
        ("(DIV |~| (STOP ||| COIN)) [> DIV :[deadlock free [F]]", fdr.DeadlockCounterexample, fdr.Behaviour),
        ("DIV :[deadlock free]", fdr.DeadlockCounterexample, fdr.LoopBehaviour),
        ("TABLE :[deadlock free [F]]", fdr.DeadlockCounterexample, fdr.MinAcceptanceBehaviour),
        ("COINS :[deadlock free [F]]", fdr.DeadlockCounterexample, fdr.MinAcceptanceBehaviour),
        ("normal(COIN) ||| sbisim(COIN) :[deadlock free]", fdr.DeadlockCounterexample, fdr.Behaviour),
        ("chase((a -> b -> c -> STOP) \\ {b}) :[deadlock free]", fdr.DeadlockCounterexample, fdr.Behaviour),
        ("c -> COIN :[deterministic]", fdr.DeterminismCounterexample, fdr.MinAcceptanceBehaviour),
        ("c -> DIV :[deterministic]", fdr.DeterminismCounterexample, fdr.LoopBehaviour),
        ("COIN :[has trace [F]]: <a>", fdr.MinAcceptanceCounterexample, fdr.MinAcceptanceBehaviour),
        ("STOP |~| (a -> STOP [] b -> STOP) [V= a -> STOP", fdr.MinAcceptanceCounterexample, fdr.Behaviour),
        ("STOP |~| (a -> STOP [] b -> STOP) [R= a -> STOP", fdr.RefinementCounterexample, fdr.Behaviour),
        ('LOOP |= LTL: "F [a]"', fdr.PropertyCounterexample, fdr.LoopBehaviour),
    ],
)
def test_every_behaviour_is_a_path_of_its_machine(
    session: fdr.Session, claim: str, kind: type[fdr.Counterexample], last: type[fdr.Behaviour]
) -> None:
    found = refute(session, claim)
    assert isinstance(found, kind)
    context = debug(found)
    roots = context.root_behaviours()
    assert len(roots) == (2 if isinstance(found, fdr.RefinementCounterexample) else 1)
    assert isinstance(roots[-1], last)
    replay_all(context)


LEAVES = ["STOP", "SKIP", "COIN", "a -> STOP", "b -> SKIP", "CHAOS({a})", "RUN({c})"]
OPERATORS = ["[]", "|~|", "|||", "[| {a} |]", ";", "/\\", "[>", "[a <-> b]", "[{a, b} || {b, c}]"]
WRAPPERS = ["a -> P", "P \\ {a}", "P [[a <- b, b <- c]]", "normal(P)", "prioritise(P, <{}, {a}>)"]


def random_process(chance: random.Random, depth: int) -> str:
    if depth == 0:
        return f"({chance.choice(LEAVES)})"
    first = random_process(chance, depth - 1)
    if chance.random() < 0.3:
        return f"({chance.choice(WRAPPERS).replace('P', first)})"
    return f"({first} {chance.choice(OPERATORS)} {random_process(chance, depth - 1)})"


def test_so_is_every_behaviour_of_random_processes(session: fdr.Session) -> None:
    chance = random.Random(1)
    replayed = 0
    for _ in range(200):
        specification, process = random_process(chance, 2), random_process(chance, 3)
        claims = [f"{specification} [{model}= {process}" for model in ("T", "F", "FD", "V", "R")]
        claims += [f"{process} :[{name}]" for name in ("deadlock free", "divergence free", "deterministic")]
        assertion = session.parse_assertion(chance.choice(claims)).result()
        assertion.execute(None)
        for found in assertion.counterexamples():
            replay_all(debug(found))
            replayed += 1
    assert replayed > 100


def test_the_tutorial_counterexample_is_divided(link: Path) -> None:
    session = fdr.Session()
    session.load_file(link)
    found = refute(session, "SPEC [T= LINK")
    assert isinstance(found, fdr.TraceCounterexample)
    assert told(session, (found.error_event(),)) == "left.0"
    assert told(session, found.specification_behaviour().trace()) == "left.0"
    assert told(session, found.implementation_behaviour().trace()) == "left.0 τ τ"
    context = debug(found)
    specification, whole = context.root_behaviours()
    assert isinstance(specification, fdr.IrrelevantBehaviour)
    assert told(session, specification.trace()) == "left.0 - -"
    assert told(session, context.reveal_taus_in_trace(whole)) == "left.0 wire.0 ack"
    (parallel,) = context.behaviour_children(whole)
    assert context.reveal_tau(whole, 1) is parallel
    sender, receiver = context.behaviour_children(parallel)
    machines = [each.machine() for each in (specification, whole, sender, receiver)]
    assert [str(session.machine_name(each)) for each in machines] == [
        "normal(SPEC)",
        "LINK",
        "SENDER",
        "RECEIVER",
    ]
    assert isinstance(sender, fdr.TraceBehaviour)
    assert isinstance(receiver, fdr.IrrelevantBehaviour)
    assert told(session, receiver.trace()) == "- wire.0 ack"
    states = [node and session.machine_node_name(sender.machine(), node) for node in sender.node_path()]
    assert [str(name) for name in states] == ["SENDER", "None", "None", "SENDER"]
    assert len(context.full_alphabet()) == 7


def test_both_sides_of_nondeterminism_are_aligned(session: fdr.Session) -> None:
    doing, refusing = debug(refute(session, "c -> COIN :[deterministic]")).root_behaviours()
    assert (told(session, doing.trace()), told(session, refusing.trace())) == ("c τ -", "c - τ")
    assert isinstance(doing, fdr.TraceBehaviour)
    assert isinstance(refusing, fdr.MinAcceptanceBehaviour)
    assert doing.error_event() not in refusing.min_acceptance()


def test_a_missing_trace_names_the_event(session: fdr.Session) -> None:
    found = refute(session, "LOOP :[has trace [T]]: <b, c, a>")
    assert isinstance(found, fdr.TraceCounterexample)
    assert told(session, (found.error_event(),)) == "a"
    assert told(session, found.implementation_behaviour().trace()) == "b c"


def test_a_wide_input_is_not_listed(session: fdr.Session) -> None:
    found = refute(session, "wide?x -> STOP [| {| wide |} |] wide!7 -> STOP :[deadlock free]")
    context = debug(found)
    reader, _ = context.behaviour_children(context.root_behaviours()[0])
    assert told(session, reader.trace()) == "wide.7"


def test_a_debug_context_must_be_initialised(session: fdr.Session) -> None:
    found = refute(session, "STOP :[deadlock free]")
    with pytest.raises(fdr.Error, match="initialised"):
        fdr.DebugContext(found, False).root_behaviours()
    with pytest.raises(fdr.Error, match="not one of"):
        debug(found).behaviour_children(debug(found).root_behaviours()[0])
