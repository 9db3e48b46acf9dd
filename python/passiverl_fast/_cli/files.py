"""The files that a command writes."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .._checks import optional

if TYPE_CHECKING:
    import polars as pl

PICTURE_ENDINGS = (".png", ".svg", ".pdf")


class Files:
    """Refuses, before any work is done, a file that could not or should not be written."""

    def __init__(self, inputs: Sequence[str], output: str | None, plot: str | None = None) -> None:
        from .._io import check_ending
        from .._io.file_names import expand_all

        self.output, self.plot = output, plot
        self.names = [name for name in (output, plot) if name is not None]
        if output is not None:
            check_ending(output)
        if plot is not None:
            if Path(plot).suffix.lower() not in PICTURE_ENDINGS:
                raise click.UsageError(f"cannot draw {plot!r}: the name must end in {', '.join(PICTURE_ENDINGS)}")
            optional("matplotlib").use("agg")  # no window, so no display is needed
        for name in self.names:
            target = Path(name).expanduser()
            if target.is_dir() or not target.parent.is_dir() or not os.access(target.parent, os.W_OK):
                raise click.UsageError(f"cannot write {name!r}: it must be a file in a folder that you can write to")
            if target.exists() and any(path.exists() and target.samefile(path) for path in expand_all(inputs)):
                raise click.UsageError(f"cannot write {name!r}: it is also an input")

    def write(self, frame: pl.DataFrame, draw: Callable[[], Any] | None = None) -> None:
        """`draw` returns Matplotlib axes. If it or the table fails, neither file is touched."""
        from .._io import whole_file, write_table

        with ExitStack() as pending:
            if self.plot is not None and draw is not None:
                figure = draw().figure
                pending.callback(optional("matplotlib.pyplot").close, figure)
                figure.savefig(pending.enter_context(whole_file(self.plot)), dpi=150, bbox_inches="tight")
            if self.output is not None:
                write_table(frame, self.output)
