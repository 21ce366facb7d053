"""A controller for csp_models/case_studies/battery_charge.csp.

With `--faulty`, a right current stops the timer but does not wind it back.
"""

import sys

from cspcheck_adapter import serve

LIMIT = 3
SIGNS = ("recharged", "pressure")


class Controller:
    def __init__(self) -> None:
        self.is_faulty = "--faulty" in sys.argv
        self.is_sunny = False
        self.is_charging = False
        self.signs: set[str] = set()
        self.is_wrong = False
        self.ticks = 0

    def due(self) -> str | None:
        """The command that must go out before anything else happens."""
        wants_charge = self.is_sunny and len(self.signs) < len(SIGNS)
        if wants_charge == self.is_charging:
            return None
        return "start" if wants_charge else "stop"

    def perform(self, event: str) -> bool:
        if due := self.due():
            if event == due:
                self.is_charging = not self.is_charging
                self.is_wrong, self.ticks = False, 0
            return event == due
        match event:
            case "sunrise" if not self.is_sunny:
                self.is_sunny = True
                self.signs.clear()
            case "sunset" if self.is_sunny:
                self.is_sunny = False
            case sign if sign in SIGNS and self.is_charging:
                self.signs.add(sign)
            case "wrong" if self.is_charging:
                self.is_wrong = True
            case "right" if self.is_charging:
                self.is_wrong = False
                self.ticks = self.ticks if self.is_faulty else 0
            case "tock" if not (self.is_wrong and self.ticks == LIMIT):
                self.ticks += self.is_wrong
            case "error" if self.is_wrong and self.ticks == LIMIT:
                self.is_wrong, self.ticks = False, 0
            case _:
                return False
        return True


if __name__ == "__main__":
    serve(Controller)
