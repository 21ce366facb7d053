"""FDR's numbers for the semantic models."""

from ._errors import Error

SemanticModel_Default = 0
SemanticModel_Traces = 1
SemanticModel_Failures = 2
SemanticModel_FailuresDivergences = 3
SemanticModel_Refusals = 4
SemanticModel_RefusalsDivergences = 5
SemanticModel_Revivals = 6
SemanticModel_RevivalsDivergences = 7

_LETTERS = ("FD", "T", "F", "FD", "R", "RD", "V", "VD")


def letters(model: int) -> str:
    """Those between `[` and `=`."""
    if model not in range(len(_LETTERS)):
        raise Error(f"{model!r} is not a semantic model")
    return _LETTERS[model]


def number(model: str) -> int:
    return _LETTERS.index(model, SemanticModel_Traces)
