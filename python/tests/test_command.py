"""The installed command."""

import json
import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import cspcheck

COMMAND = str(Path(sysconfig.get_path("scripts")) / "cspcheck")


def run(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(arguments, capture_output=True, encoding="utf-8", check=False)


@pytest.mark.parametrize("command", [[COMMAND], [sys.executable, "-m", "cspcheck"]])
def test_it_runs_the_tutorial_check(command: list[str], link: Path) -> None:
    checked = run(*command, "check", link)
    assert "After <left.0> the implementation can do left.0." in checked.stdout
    assert checked.stdout.endswith("1 passed, 1 failed\n")
    assert checked.returncode == 1
    assert run(*command, "--version").stdout == f"cspcheck {cspcheck.__version__}\n"
    misused = run(*command, "check")
    assert "Usage: cspcheck check" in misused.stderr
    assert misused.returncode == 2


@pytest.mark.skipif(os.name != "posix", reason="it makes a link")
def test_a_link_named_refines_stands_in_for_fdr(link: Path) -> None:
    refines = link.with_name("refines")
    refines.symlink_to(COMMAND)
    results = json.loads(run(refines, "--format", "json", link).stdout)["results"]
    assert [each["result"] for each in results] == [1, 0]


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
@pytest.mark.parametrize(("name", "sign", "status"), [("check", "pass", 3), ("refines", "Passed", -2)])
def test_ctrl_c_acts_as_in_the_binary(endless: Path, name: str, sign: str, status: int) -> None:
    with subprocess.Popen(
        [COMMAND, name, endless],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        # A job in the background starts with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as child:
        assert child.stdout is not None
        assert any(sign in line for line in child.stdout)
        child.send_signal(signal.SIGINT)
        rest, errors = child.communicate()
    assert child.returncode == status
    assert "Traceback" not in errors
    assert ("1 passed, 2 unknown" in rest) == (name == "check")
