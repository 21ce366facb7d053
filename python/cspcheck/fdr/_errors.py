"""FDR's exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager

from .. import _errors


class Error(_errors.Error):
    """The base of the others. By itself, a misuse or a limit."""

    def what(self) -> str:
        return str(self)


class FileLoadError(Error):
    """A file cannot be read, parsed or type checked."""

    _file_name = ""

    def file_name(self) -> str:
        return self._file_name


class InputFileError(Error):
    """An expression or assertion is faulty, or runs into an error in the script."""


class CancelledError(Error):
    """A `Canceller` stopped the work."""


@contextmanager
def translated() -> Iterator[None]:
    """Raises FDR's exceptions in place of cspcheck's."""
    try:
        yield
    except Error:
        raise
    except _errors.CancelledError as error:
        raise CancelledError(str(error)) from None
    except (_errors.LoadError, _errors.EvaluationError) as error:
        raise InputFileError(str(error), error.problems) from None
    except _errors.Error as error:
        raise Error(str(error), error.problems) from None
