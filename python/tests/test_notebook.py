"""What a notebook shows."""

from pathlib import Path
from xml.etree import ElementTree

import cspcheck

MARKUP = "<script>&"


def shown(markup: str) -> str:
    """Its text, if it is well formed and has no element of the user's."""
    root = ElementTree.fromstring(f"<div>{markup.replace('<details open>', '<details>')}</div>")
    assert root.find(".//script") is None
    return "".join(root.itertext())


def test_results_show_each_verdict(link: Path, endless: Path) -> None:
    text = shown(cspcheck.load(link).check()._repr_html_())
    assert "failSPEC [T= LINK" in text
    assert "The specification allows only {right.0}." in text
    assert "No verdict" in shown(cspcheck.load(endless).check(max_states=10)[1]._repr_html_())


def test_users_text_is_escaped(tmp_path: Path) -> None:
    path = tmp_path / "a&b.csp"
    path.write_text(
        f"""
channel say : {{"{MARKUP}"}}
P(x) = say.x -> say.x -> STOP
print "{MARKUP}"
assert say?x -> STOP [T= P("{MARKUP}")
assert error("{MARKUP}") :[deadlock free]
"""
    )
    script = cspcheck.load(path)
    results = script.check()
    found = results[0].counterexample
    assert found is not None
    state = script.explore(f'P("{MARKUP}")').step(0)
    for each in (script, results, results[0], results[1], found, state):
        assert MARKUP in shown(each._repr_html_())


def test_long_lists_are_cut() -> None:
    state = cspcheck.loads("channel c : {1..1000}").explore("c?x -> STOP")
    assert "and 960 more" in shown(state._repr_html_())
    assert repr(state).endswith("and 960 more")
