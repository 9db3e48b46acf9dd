"""A scan on one machine."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ..._io import Batch, TableReader
from ..._kernels import Backend
from ..._kernels.arrays import Steps
from ..roles import LogSchema
from .base import Progress, ScannedLog
from .batches import whole_episodes
from .interleaving import never_interleaved
from .piece import Piece, Totals
from .summary import changed
from .tally import Tally, pool_as_they_come


class LocalScan(ScannedLog):
    def __init__(self, table: TableReader, schema: LogSchema, progress: Progress | None) -> None:
        self._table, files = table, table.files
        self._stamps = {file.path: _stamp(file.path) for file in files}
        title = f"{len(files):,} files" if len(files) > 1 else files[0].name if files else "a table"
        super().__init__(schema, title, progress)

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
                if piece := Piece.of(schema, batch, rows):
                    yield piece
            except ValueError:
                # A fault in the roles shows in any one row. Others may only mean that an episode's rows lie elsewhere.
                Piece.of(schema.without_time(), batch.slice(0, 1))
                for _ in batches if schema.columns["episode"] else ():
                    pass
                raise

    def tally(self, backend: Backend) -> Tally | None:
        return pool_as_they_come(backend, map(partial(Tally.of, backend), self._first_pieces()))

    def pieces(self, backend: Backend) -> Iterator[Steps]:
        summary, totals, before = self.summary(backend), Totals(), 0
        for batch in self._reported(self._read()):
            if piece := Piece.of(self.schema, batch):
                totals = Totals.sum([totals, piece.totals()])
                steps = summary.coding.steps(piece)
                yield steps._replace(episodes_before=before)
                before += len(steps.last) if steps.copies is None else int(steps.copies.sum())
        summary.confirm(totals)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
