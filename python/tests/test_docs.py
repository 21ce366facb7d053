"""The examples in the docs work word for word."""

import doctest
from pathlib import Path

import pytest

import cspcheck


def test_the_page(link: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    page = Path(__file__).parents[2] / "docs" / "python.md"
    monkeypatch.chdir(link.parent)
    failed, attempted = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert (failed, attempted > 0) == (0, True)


def test_the_package() -> None:
    failed, attempted = doctest.testmod(cspcheck)
    assert (failed, attempted > 0) == (0, True)
