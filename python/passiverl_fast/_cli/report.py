"""What a command prints: text to read on a terminal, and CSV anywhere else."""

from __future__ import annotations

import select
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from .text import UNSAFE, harmless

if TYPE_CHECKING:
    import polars as pl

    from .files import Files

ROWS_AT_ONCE = 100_000


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yields a function that says what is being done, on a terminal only."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as display:
        task = display.add_task("", total=None)
        yield lambda doing: display.update(task, description=doing)


def report(
    summary: Sequence[str], frame: pl.DataFrame, n_labels: int, files: Files | None = None, *, digits: int = 4
) -> None:
    """The first `n_labels` columns say which row is which. A terminal shows that many `digits` of the largest value."""
    wrote = [f"Wrote {' and '.join(files.names)}."] if files and files.names else []
    lines = [harmless(line) for line in (*summary, *wrote)]
    if sys.stdout.isatty():
        from .terminal_table import print_table, terminal_width

        for line in lines:
            click.echo(textwrap.fill(line, terminal_width(), subsequent_indent="  ", break_on_hyphens=False))
        print_table(frame, n_labels, digits)
    else:
        click.echo("\n".join(lines), err=True)
        if files is None or files.output is None:
            _print_csv(frame)


def _print_csv(frame: pl.DataFrame) -> None:
    import polars as pl

    from .._io.writing import as_plain_text, for_spreadsheets

    def safe(column: pl.Series) -> pl.Series:
        """A pipe often ends at a terminal after all."""
        column = as_plain_text(column) if column.dtype == pl.Object else column
        if column.dtype == pl.String and len(unsafe := column.filter(column.str.contains(UNSAFE)).unique()):
            column = column.replace(unsafe, [harmless(text) for text in unsafe])
        return column.alias(harmless(column.name))

    frame = for_spreadsheets(pl.DataFrame([safe(column) for column in frame]))
    for start in range(0, max(len(frame), 1), ROWS_AT_ONCE):
        _write_all(frame.slice(start, ROWS_AT_ONCE).write_csv(include_header=start == 0).encode())


def _write_all(text: bytes) -> None:
    """An unbuffered standard output may take only part of a write, or none."""
    rest = memoryview(text)
    while rest:
        written = sys.stdout.buffer.write(rest)
        if written is None:
            select.select([], [sys.stdout], [])
        rest = rest[written or 0 :]
    sys.stdout.buffer.flush()
