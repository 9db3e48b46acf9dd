"""Bringing the rows of interleaved episodes together, in the order that the episodes start.

One reading of the ids tells where each episode starts and how many rows it has. On every later pass, rows wait until
their share of the episodes is whole: in memory or, if too many wait, in the temporary folder.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from ..._io import Batch, Origin, TableReader
from ..._kernels import building
from ..._kernels.arrays import Array, Integers, offsets_of, scattered
from ..roles import LogSchema
from ..rows import Rows
from . import batches
from .interleaving import MOST_RECORD_BYTES, BatchEpisodes, EpisodeIndex
from .spill import Spill, add_by_key
from .summary import changed

MOST_WAITING_BYTES = 160_000_000
_FIRST_ROW = "passiverl first row"


class Regrouping:
    def __init__(self, table: TableReader, schema: LogSchema) -> None:
        self._table = table
        self._wanted = schema.wanted()
        self._names = schema.columns["episode"]
        self._as_given = schema
        # An episode is then known by its first row, which takes less room and time than most ids.
        self._schema = replace(schema, columns=schema.columns | {"episode": [_FIRST_ROW]})
        self._kept = [name for name in self._schema.wanted() if name != _FIRST_ROW]
        self._batch_rows = batches.BATCH_ROWS
        self._spans: Spill[Array] = Spill(np.concatenate, MOST_RECORD_BYTES)  # by the number of the batch
        self._checksums: dict[int, int] = {}  # a lazy frame may give its rows in another order each time
        with closing(EpisodeIndex()) as index:
            for number, batch in enumerate(batches.read_ahead(self._ids())):
                episodes = BatchEpisodes.of(batch, self._names)
                index.add(episodes)
                self._checksums[number] = episodes.checksum()
            for spans in index.spanning():
                add_by_key(self._spans, spans[:, 0] // self._batch_rows, spans)
        self._n_rows = index.n_rows

    def _ids(self) -> Iterator[Batch]:
        return self._table.batches({name: self._wanted[name] for name in self._names}, self._batch_rows)

    def rows(self, batch: Batch) -> Rows:
        """Of one of `whole_episodes`."""

        def episode_at(row: int) -> str:
            number, row = divmod(batch.value(_FIRST_ROW, row), self._batch_rows)
            return self._as_given.episode_at(next(islice(self._ids(), number, None)), row)

        return replace(self._schema.rows(batch), episode_at=episode_at)

    def _by_episode(self, number: int, batch: Batch) -> tuple[Batch, Integers, Integers, Integers]:
        """The batch in that order, where its episodes begin in it, and their first rows and sizes in the whole log."""
        episodes = BatchEpisodes.of(batch, self._names)
        start = number * self._batch_rows
        if episodes.checksum() != self._checksums.get(number):
            raise changed()
        first_rows = start + episodes.first_rows
        sizes = episodes.sizes.copy()
        if (spans := self._spans.get(number)) is not None:
            spanning = episodes.of_row[spans[:, 0] - start]
            first_rows[spanning] = spans[:, 1]
            sizes[spanning] = spans[:, 2]
        if sizes.max() > batches.MAX_EPISODE_ROWS:
            raise batches.too_long(batch.where(int(episodes.first_rows[sizes.argmax()])))
        order = np.argsort(first_rows)
        offsets = offsets_of(episodes.sizes[order], np.int64)
        rows = building.rows_by_group(episodes.of_row, scattered(offsets[:-1], order, len(order)))
        first_rows = first_rows[order]
        ids = np.repeat(first_rows.astype(np.int32 if self._n_rows < 2**31 else np.int64), episodes.sizes[order])
        batch = batch.select(self._kept).take(rows).with_integers(_FIRST_ROW, ids)
        return batch, offsets, first_rows, sizes[order]

    def _new_shares(self, first_rows: Integers, sizes: Integers) -> dict[int, int]:
        """Splits episodes into shares of about a batch. Each is known by its first row, and comes with its size."""
        before = offsets_of(sizes, np.int64)[:-1]
        total = int(sizes.sum())
        share = before * max(round(total / self._batch_rows), 1) // total
        starts = building.find_runs(share).offsets[:-1]
        return dict(zip(first_rows[starts].tolist(), np.add.reduceat(sizes, starts).tolist(), strict=True))

    def whole_episodes(self) -> Iterator[Batch]:
        """With an empty batch for each that completes nothing, so that the caller can stop."""
        awaited: dict[int, int] = {}  # the rows that each share still lacks, in order
        with closing(Spill(Batch.concat, MOST_WAITING_BYTES, Origin)) as waiting:
            for number, as_read in enumerate(self._table.batches(self._wanted, self._batch_rows)):
                batch, offsets, first_rows, sizes = self._by_episode(number, as_read)
                if (is_new := first_rows >= number * self._batch_rows).any():
                    awaited |= self._new_shares(first_rows[is_new], sizes[is_new])
                shares = list(awaited)
                row_bytes = batch.n_bytes // len(batch)
                bounds = np.append(offsets[np.searchsorted(first_rows, shares)], len(batch)).tolist()
                for share, start, stop in zip(shares, bounds, bounds[1:], strict=False):
                    if stop > start:
                        waiting.add(share, batch.slice(start, stop), (stop - start) * row_bytes)
                        awaited[share] -= stop - start
                complete = [share for share, _ in takewhile(lambda item: item[1] == 0, awaited.items())]
                if not complete:
                    yield batch.slice(0, 0)
                for share in complete:
                    whole = waiting.get(share)
                    assert whole is not None
                    waiting.drop(share)
                    del awaited[share]
                    yield whole
        if awaited:
            raise changed()
