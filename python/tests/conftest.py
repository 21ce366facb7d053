import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def link(tmp_path: Path) -> Path:
    """The tutorial's first script, whose second assertion fails."""
    text = re.findall(r"```csp\n(.*?)```", (DOCS / "tutorial.md").read_text("utf-8"), re.DOTALL)[0]
    path = tmp_path / "link.csp"
    path.write_text(text)
    return path


@pytest.fixture
def endless(tmp_path: Path) -> Path:
    """The first assertion passes, the second never ends, and the third fails."""
    path = tmp_path / "endless.csp"
    path.write_text(
        """
channel up, down
COUNT(n) = up -> COUNT(n + 1) [] n > 0 & down -> COUNT(n - 1)
SILENT(n) = SILENT(n + 1) |~| SILENT(n + 2)
fib(n) = if n < 2 then n else fib(n - 1) + fib(n - 2)
assert up -> STOP [T= STOP
assert RUN({up, down}) [T= COUNT(0)
assert STOP [T= up -> STOP
"""
    )
    return path
