"""A scan on one machine."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from ..._io import Batch, open_table
from ..._io.paths import expand
from ..._kernels import Backend
from ..._kernels.arrays import Steps
from ..roles import LogRoles, LogSchema
from .base import Progress, ScannedLog
from .batches import whole_episodes
from .interleaving import never_interleaved
from .piece import Piece, Totals
from .summary import changed
from .tally import Tally, pool_as_they_come


class LocalScan(ScannedLog):
    def __init__(self, source: Any, roles: LogRoles, progress: Progress | None) -> None:
        self._table = open_table(source)
        patterns = source if isinstance(source, list | tuple) else [source]
        paths = [path for each in patterns if isinstance(each, str | os.PathLike) for path in expand(each)]
        self._stamps = {path: _stamp(path) for path in paths}
        title = f"{len(paths):,} files" if len(paths) > 1 else str(paths[0]) if paths else "a table"
        super().__init__(LogSchema.find(self._table, roles), title, progress)

    def _refuse_changed_files(self) -> None:
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise changed(str(path))

    def _read(self) -> Iterator[Batch]:
        self._refuse_changed_files()
        yield from whole_episodes(self._table, self.schema)
        self._refuse_changed_files()

    def _reported(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            yield batch
            if self.progress:
                self.progress(len(batch))

    def _first_pieces(self) -> Iterator[Piece]:
        schema = self.schema
        batches = self._reported(
            never_interleaved(self._read, schema.columns["episode"]) if schema.columns["episode"] else self._read()
        )
        for batch in batches:
            rows = schema.rows(batch)
            try:
                yield Piece.of(schema, batch, rows)
            except ValueError:
                # A fault in the roles shows in any one row. Others may only mean that an episode's rows lie elsewhere.
                Piece.of(schema.without_time(), batch.slice(0, 1))
                for _ in batches if schema.columns["episode"] else ():
                    pass
                raise

    def tally(self, backend: Backend) -> Tally | None:
        return pool_as_they_come(backend, map(partial(Tally.of, backend), self._first_pieces()))

    def pieces(self, backend: Backend) -> Iterator[Steps]:
        summary, totals = self.summary(backend), Totals()
        for batch in self._reported(self._read()):
            piece = Piece.of(self.schema, batch)
            totals = Totals.sum([totals, piece.totals()])
            yield summary.coding.steps(piece)
        summary.confirm(totals)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
