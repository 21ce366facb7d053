"""The `cspcheck` command."""

import signal
import sys
from pathlib import Path

from . import _native


def main() -> int:
    # Python's handler only sets a flag, which nothing would read until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    name = "refines" if Path(sys.argv[0]).stem == "refines" else "cspcheck"
    return _native.main([name, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
