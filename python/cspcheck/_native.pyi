"""The types of src/python, where each item is described."""

from collections.abc import Callable, Sequence
from typing import TypeAlias, TypedDict, final, type_check_only

from ._options import Settings

__all__ = ["FDR_NOTICE", "VERSION", "Run", "Script", "Session", "main"]

VERSION: str
FDR_NOTICE: str

_Heed: TypeAlias = Callable[[tuple[str, str, int, int, float] | None], bool] | None

@type_check_only
class Listed(TypedDict):
    text: str
    path: str
    line: int
    claim: str
    model: str
    is_negated: bool
    is_pragma: bool

@type_check_only
class Report(TypedDict):
    json: str
    assertions: list[str]
    prints: list[str]

@type_check_only
class Root(TypedDict):
    node: int
    name: str | None
    is_normal: bool

@type_check_only
class Operand(TypedDict):
    name: str | None
    trace: list[str | None]
    nodes: list[int]
    acceptance: list[str] | None
    operands: int

@final
class Run: ...

@final
class Script:
    def __new__(
        cls, path: str, texts: Sequence[tuple[str, str]], defines: Sequence[tuple[str, str]]
    ) -> Script: ...
    def with_assertions(self, assertions: Sequence[str]) -> Script: ...
    def with_query(self, text: str, is_process: bool, heed: _Heed) -> Script: ...
    def notes(self) -> list[str]: ...
    def assertions(self) -> list[Listed]: ...
    def prints(self) -> list[tuple[str, str]]: ...
    def count(self, process: str, options: Settings, heed: _Heed) -> Report: ...

@final
class Session:
    def __new__(cls, script: Script, options: Settings) -> Session: ...
    def check(self, only: Sequence[str], heed: _Heed) -> tuple[Report, list[list[Run]]]: ...
    def value(self, heed: _Heed) -> str: ...
    def root(self, model: str | None, heed: _Heed) -> Root: ...
    def side(self, assertion: int, is_specification: bool, model: str | None) -> Root: ...
    def transitions(self, node: int, heed: _Heed) -> list[tuple[str, bool, int]]: ...
    def name(self, node: int) -> str | None: ...
    def alphabet(self, node: int) -> list[str]: ...
    def components(self, start: int, path: Sequence[int]) -> list[tuple[str, str, list[str]]]: ...
    def follow(self, run: Run, is_accepting: bool, divides: bool, heed: _Heed) -> list[Operand]: ...

def main(arguments: Sequence[str]) -> int: ...
