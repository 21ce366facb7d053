"""What a caller can do while work is under way: hear of it, and stop it."""

from collections.abc import Callable
from dataclasses import dataclass

from ._errors import CancelledError

Heed = Callable[[tuple[str, str, int, int, float] | None], bool]


class Canceller:
    """Stops work from another thread."""

    def __init__(self) -> None:
        self._is_cancelled = False

    def cancel(self) -> None:
        """All work that has this canceller, now or later, soon ends."""
        self._is_cancelled = True

    def cancelled(self) -> bool:
        return self._is_cancelled


@dataclass(frozen=True)
class Progress:
    """How far the work on one assertion has come."""

    text: str
    phase: str
    """As in the JSON report, such as `compiling` or `searching`."""
    states: int
    resident_bytes: int
    seconds: float


def finishing(canceller: Canceller | None, progress: Callable[[Progress], object] | None = None) -> Heed:
    """For work that still has a result if it is cancelled."""

    def heed(report: tuple[str, str, int, int, float] | None) -> bool:
        if progress is not None and report is not None:
            progress(Progress(*report))
        return canceller is not None and canceller.cancelled()

    return heed


def abandoning(canceller: Canceller | None, progress: Callable[[Progress], object] | None = None) -> Heed:
    """For work that has none."""
    is_cancelled = finishing(canceller, progress)

    def heed(report: tuple[str, str, int, int, float] | None) -> bool:
        if is_cancelled(report):
            raise CancelledError("the work was cancelled")
        return False

    return heed
