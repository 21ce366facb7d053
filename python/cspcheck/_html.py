"""Markup for notebooks. Users' text enters it only through `text`, `code` and `block`."""

import html
from collections.abc import Iterable, Sequence

# They can be read on a light page and on a dark one.
COLOURS = {"pass": "#1a7f37", "fail": "#cf222e", "error": "#cf222e", "unknown": "#9a6700"}
MOST_ROWS = 40

LEFT = 'style="text-align: left; vertical-align: top"'


def text(words: object) -> str:
    return html.escape(str(words))


def code(words: object) -> str:
    """Notebooks look for mathematics everywhere but in `code` and `pre`."""
    return f"<code>{text(words)}</code>"


def block(words: str) -> str:
    return f'<pre style="margin: 0; white-space: pre-wrap">{text(words)}</pre>'


def badge(verdict: str) -> str:
    style = f"background: {COLOURS[verdict]}; color: white; padding: 0 0.5em; border-radius: 0.3em"
    return f'<b style="{style}">{verdict}</b>'


def folded(summary: str, body: str, *, is_open: bool) -> str:
    return f"<details{' open' if is_open else ''}><summary>{summary}</summary>{body}</details>"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, left_out: int = 0) -> str:
    """Its cells are markup."""
    head = "".join(f"<th {LEFT}>{heading}</th>" for heading in headings)
    body = "".join("<tr>" + "".join(f"<td {LEFT}>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    more = f"<p>and {left_out:,} more</p>" if left_out > 0 else ""
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{more}"
