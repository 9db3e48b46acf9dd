"""Turning low-level failures into messages."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile

import polars as pl

from .._errors import InputError

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


class CellError(Exception):
    """A cell that cannot be used. `problem` is a template for `InputError`; the batch adds the cell and its value."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(row, problem)
        self.row = row
        self.problem = problem


class UnclearError(CellError):
    """A cell can be read in two ways, and no other shows which is meant."""


def refuse(bad: pl.Series, problem: str, error: type[CellError] = CellError) -> None:
    """Raise for the first row that is marked."""
    if bad.any():
        raise error(bad.arg_true()[0], problem)


@contextmanager
def explained(subject: str) -> Iterator[None]:
    """Report whatever Polars, gzip or the decoder cannot handle as a ValueError that starts with `subject`."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            '{}: the text is not UTF-8; say what it is with {encoding}, such as {encoding:"cp1252"} or utf-16', subject
        ) from None
    except (EOFError, zlib.error, BadGzipFile) as error:
        raise ValueError(f"{subject}: the gzip data is cut short or damaged ({error})") from None
    except (*POLARS_ERRORS, OSError) as error:
        if isinstance(error, FileNotFoundError | PermissionError) or getattr(error, "errno", None):
            raise
        reason = str(error).partition("\n")[0]
        raise ValueError(f"{subject}: {reason!r}") from None
