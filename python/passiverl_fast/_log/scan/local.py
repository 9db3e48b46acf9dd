"""A scan on one machine."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path

from ..._io import Batch, TableReader
from ..._kernels import Backend
from ..._kernels.arrays import Steps
from ..roles import LogSchema
from .base import Progress, ScannedLog
from .batches import read_ahead, whole_episodes
from .interleaving import Interleaved, unless_interleaved
from .piece import Piece, Totals
from .regrouping import Regrouping
from .summary import changed
from .tally import Tally, pool_as_they_come


class LocalScan(ScannedLog):
    def __init__(self, table: TableReader, schema: LogSchema, progress: Progress | None) -> None:
        self._table, files = table, table.files
        self._stamps = {file.path: _stamp(file.path) for file in files}
        title = f"{len(files):,} files" if len(files) > 1 else files[0].name if files else "a table"
        super().__init__(schema, title, progress)
        self._is_interleaved = False

    @cached_property
    def _regrouping(self) -> Regrouping:
        return Regrouping(self._table, self.schema)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_regrouping"}  # it may hold a file

    def _refuse_changed_files(self) -> None:
        for path, stamp in self._stamps.items():
            if _stamp(path) != stamp:
                raise changed(str(path))

    def _read(self) -> Generator[Batch]:
        self._refuse_changed_files()
        if self._is_interleaved:
            with closing(read_ahead(self._regrouping.whole_episodes())) as batches:
                yield from filter(len, batches)
        else:
            yield from read_ahead(whole_episodes(self._table, self.schema))
        self._refuse_changed_files()

    def _reported(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        for batch in batches:
            yield batch
            if self.progress:
                self.progress(len(batch))

    def _pieces(self, batches: Iterator[Batch]) -> Iterator[Piece]:
        for batch in self._reported(batches):
            rows = self._regrouping.rows(batch) if self._is_interleaved else self.schema.rows(batch)
            if piece := Piece.of(rows, len(batch)):
                yield piece

    def _pieces_if_grouped(self, batches: Iterator[Batch]) -> Iterator[Piece]:
        """An error may only mean that an episode's rows lie elsewhere, which the remaining batches then report."""
        for batch in self._reported(batches):
            rows = self.schema.rows(batch)
            try:
                if piece := Piece.of(rows, len(batch)):
                    yield piece
            except ValueError:
                Piece.of(self.schema.without_time().rows(batch.slice(0, 1)), 1)  # a fault in the roles shows at once
                for _ in self._reported(batches):
                    pass
                raise

    def tally(self, backend: Backend) -> Tally | None:
        def counted(pieces: Iterator[Piece]) -> Tally | None:
            return pool_as_they_come(backend, map(partial(Tally.of, backend), pieces))

        if self.schema.columns["episode"] and not self._is_interleaved:
            try:
                with closing(unless_interleaved(self._read, self.schema.columns["episode"])) as batches:
                    return counted(self._pieces_if_grouped(batches))
            except Interleaved:
                self._is_interleaved = True
        with closing(self._read()) as batches:
            return counted(self._pieces(batches))

    def pieces(self, backend: Backend) -> Iterator[Steps]:
        summary = self.summary(backend)
        totals = Totals()
        before = 0
        with closing(self._read()) as batches:
            for piece in self._pieces(batches):
                totals = Totals.sum([totals, piece.totals()])
                yield summary.coding.steps(piece)._replace(episodes_before=before)
                before += piece.n_counted
        summary.confirm(totals)


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns
