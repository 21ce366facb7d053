"""FDR's sessions, assertions and machines."""

from pathlib import Path

import pytest

from cspcheck import fdr


def session_of(text: str) -> fdr.Session:
    session = fdr.Session()
    session.load_strings_as_file("main.csp", {"main.csp": text})
    return session


def machine_of(session: fdr.Session, process: str, model: int = fdr.SemanticModel_Traces) -> fdr.Machine:
    return session.evaluate_process(process, model, None).result()


def names(session: fdr.Session, events: tuple[int, ...]) -> list[str]:
    return [event.to_string() for event in session.uncompile_events(events)]


def nodes_of(machine: fdr.Machine) -> list[fdr.Node]:
    nodes = [machine.root_node()]
    for node in nodes:
        nodes.extend({each.destination() for each in machine.transitions(node)}.difference(nodes))
    return nodes


def test_a_program_checks_a_file(link: Path) -> None:
    fdr.library_init()
    assert fdr.has_valid_license()
    assert "cspcheck" in fdr.version()
    session = fdr.Session()
    assert session.load_file(str(link)) == ()
    for assertion in session.assertions():
        assertion.execute(None)
    verdicts = [(str(each), each.passed(), len(each.counterexamples())) for each in session.assertions()]
    assert verdicts == [("LINK :[deadlock free]", True, 0), ("SPEC [T= LINK", False, 1)]
    with pytest.raises(fdr.Error, match="already"):
        session.load_file(link)
    fdr.library_exit()


def test_a_failed_load_can_be_tried_again(link: Path) -> None:
    session = fdr.Session()
    with pytest.raises(fdr.FileLoadError, match=r"bad\.csp:2") as caught:
        session.load_strings_as_file("bad.csp", {"bad.csp": "channel a\nP = a -> 1"})
    assert caught.value.file_name() == "bad.csp"
    assert session.assertions() == ()
    session.load_file(link)
    assert len(session.assertions()) == 2


def test_strings_stand_in_for_includes() -> None:
    session = fdr.Session()
    assert session.evaluate_expression("card({1, 2})", None).result() == "2"
    session.load_strings_as_file(
        "a/m.csp", {"a/m.csp": 'include "../n.csp"\nprint N + 1', "./n.csp": "N = 4"}
    )
    (statement,) = session.print_statements()
    assert statement.source_location() == "a/m.csp:2"
    evaluated = session.evaluate_expression(statement.expression(), None)
    assert (evaluated.result(), evaluated.warnings()) == ("5", ())


def test_faulty_input_raises_and_leaves_no_verdict() -> None:
    session = session_of("channel c : {0}\nP = c!(1 / 0) -> STOP\nassert P :[deadlock free]")
    (assertion,) = session.assertions()
    with pytest.raises(fdr.Error, match="no verdict"):
        assertion.passed()
    with pytest.raises(fdr.InputFileError, match="zero"):
        assertion.execute(None)
    with pytest.raises(fdr.Error, match="no verdict"):
        assertion.passed()
    with pytest.raises(fdr.Error, match="no verdict"):
        assertion.counterexamples()
    with pytest.raises(fdr.InputFileError):
        session.parse_assertion("P [T=")
    with pytest.raises(fdr.InputFileError):
        machine_of(session, "1")
    with pytest.raises(fdr.InputFileError, match="zero"):
        machine_of(session, "P")
    with pytest.raises(fdr.Error, match="semantic model"):
        machine_of(session, "STOP", 8)
    late = machine_of(session, "c.0 -> P")
    with pytest.raises(fdr.InputFileError, match="zero"):
        late.initials(late.transitions(late.root_node())[0].destination())


def test_assertions_have_fdrs_classes() -> None:
    session = session_of("channel a\nP = a -> P\nassert not P :[livelock-free]")
    (negated,) = session.assertions()
    assert isinstance(negated, fdr.NegatedAssertion)
    inner = negated.inner_assertion()
    assert isinstance(inner, fdr.DivergenceFreeAssertion)
    negated.execute(None)
    assert (str(negated), negated.passed()) == ("not P :[divergence free]", False)
    assert (str(inner), inner.passed()) == ("P :[divergence free]", True)
    refinement = session.parse_assertion("P [F= STOP").result()
    assert isinstance(refinement, fdr.RefinementAssertion)
    assert refinement.model() == fdr.SemanticModel_Failures
    sides = [
        session.machine_name(refinement.specification()),
        session.machine_name(refinement.implementation()),
    ]
    assert [str(name) for name in sides] == ["P", "STOP"]


def test_assertions_can_be_made_of_machines() -> None:
    session = session_of("channel a\nP = a -> P")
    loop, choice = machine_of(session, "P"), machine_of(session, "P |~| STOP")
    a = session.compile_event("a")
    model = fdr.SemanticModel_FailuresDivergences
    verdicts = {
        fdr.RefinementAssertion(session, loop, fdr.SemanticModel_Traces, choice): True,
        fdr.RefinementAssertion(session, loop, model, choice): False,
        fdr.DeadlockFreeAssertion(session, choice, model): False,
        fdr.DivergenceFreeAssertion(session, choice, model): True,
        fdr.DeterministicAssertion(session, choice, model): False,
        fdr.HasTraceAssertion(session, loop, model, [a, a]): True,
    }
    for assertion, verdict in verdicts.items():
        assertion.execute(None)
        assert assertion.passed() == verdict, assertion


def test_events_are_numbered_for_the_whole_session() -> None:
    session = session_of("channel c : {0..3}")
    assert (fdr.INVALID_EVENT, fdr.TAU, fdr.TICK) == (0, 1, 2)
    assert names(session, (1, 2)) == ["τ", "✓"]
    (event,) = machine_of(session, "c.2 -> STOP").alphabet(False)
    assert event in machine_of(session, "c?x -> STOP").alphabet(False)
    assert (
        session.compile_event(session.uncompile_event(event)) == session.compile_event("c.(1 + 1)") == event
    )
    for number in (0, -1, 1000):
        with pytest.raises(fdr.Error):
            session.uncompile_event(number)
    with pytest.raises(fdr.InputFileError):
        session.compile_event("c")


def test_a_machine_has_transitions_and_names() -> None:
    session = session_of("channel a, b, c\nP = a -> Q [] a -> SKIP [] b -> P\nQ = c -> P")
    machine = machine_of(session, "P")
    root = machine.root_node()
    a, b = machine.initials(root)
    assert names(session, (a, b)) == ["a", "b"]
    assert {str(session.machine_node_name(machine, node)) for node in machine.afters(root, a)} == {
        "Q",
        "SKIP",
    }
    assert machine.afters(root, b) == (root,)
    assert machine.afters(root, fdr.TAU) == ()
    assert machine.minimal_acceptances(root) == ((a, b),)
    assert len({node.hash_code() for node in nodes_of(machine)}) == 4
    assert sorted(names(session, machine.alphabet(True))) == ["a", "b", "c", "✓"]
    assert not machine.is_divergent(root, None)
    hidden = machine_of(session, "P \\ {b}")
    assert hidden.is_divergent(hidden.root_node(), None)
    assert hidden.minimal_acceptances(hidden.root_node()) == ()
    assert set(hidden.alphabet(True)) - set(hidden.alphabet(False)) == {fdr.TAU}
    assert b not in hidden.alphabet(True)


def test_huge_and_infinite_machines_are_explored_on_demand() -> None:
    session = session_of(
        """
channel a, b : {1..100}
channel wide : Int
C(i) = a.i -> b.i -> C(i)
COUNT(n) = a!(n % 3 + 1) -> COUNT(n + 1)
TELL(n) = wide!n -> TELL(n + 1)
"""
    )
    huge = machine_of(session, "||| i : {1..100} @ C(i)")
    assert len(huge.transitions(huge.root_node())) == 100
    assert len(huge.alphabet(False)) == 200
    counter = machine_of(session, "COUNT(0) \\ {a.2}")
    assert {"a.1", "a.2", "a.3"}.intersection(names(session, counter.alphabet(False))) == {"a.1", "a.3"}
    teller = machine_of(session, "TELL(0)")
    with pytest.raises(fdr.Error, match="alphabet"):
        teller.alphabet(False)
    node = teller.root_node()
    for _ in range(100):
        node = teller.transitions(node)[0].destination()
    assert str(session.machine_node_name(teller, node)) == "TELL(100)"


@pytest.mark.parametrize("compression", ["normal", "lazynorm"])
def test_a_normal_form_has_labels_in_place_of_hidden_steps(compression: str) -> None:
    session = session_of(f"transparent {compression}\nchannel a, b\nP = a -> P |~| b -> DIV")
    a, b = session.compile_event("a"), session.compile_event("b")
    traces = machine_of(session, f"{compression}(P)")
    assert [traces.initials(node) for node in nodes_of(traces)] == [(a, b), ()]
    machine = machine_of(session, f"{compression}(P)", fdr.SemanticModel_FailuresDivergences)
    root = machine.root_node()
    assert machine.has_minimal_acceptance_labellings()
    assert set(machine.initials(root)) == {a, b}
    assert set(machine.minimal_acceptances(root)) == {(a,), (b,)}
    assert machine.afters(root, a) == (root,)
    assert [machine.is_explicitly_divergent(node) for node in nodes_of(machine)] == [False, True]


def test_compressions_are_applied() -> None:
    session = session_of("transparent sbisim\nchannel a, b\nP(n) = a -> P((n + 1) % 10)")
    sizes = {"P(0)": 10, "sbisim(P(0))": 1, "sbisim(P(0)) ||| b -> STOP": 2}
    assert {process: len(nodes_of(machine_of(session, process))) for process in sizes} == sizes
