"""Finding the episodes that have rows in several batches, among more ids than memory holds."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from ..._io import Batch
from ..._kernels import building
from ..._kernels.arrays import Array, Codes, Integers
from ..ordering import integer_keys
from .spill import Spill, add_by_key

MOST_RECORD_BYTES = 32_000_000
_PARTITIONS = 512
# A log in order of time shows it at once, and any other should not be counted to its end first.
_CHECKED_BATCHES = (1, 8, 64)


class Interleaved(Exception):
    """Some episode has rows in two batches."""


class BatchEpisodes(NamedTuple):
    of_row: Codes
    first_rows: Integers
    sizes: Integers
    fingerprints: Integers  # two words each

    @classmethod
    def of(cls, batch: Batch, names: list[str], keys: Array | None = None) -> Self:
        keys = batch.keys(names) if keys is None else keys
        distinct, codes, sizes = building.encode_integers(integer_keys("episode", keys))
        first_rows = building.first_rows(codes, len(distinct))
        return cls(codes, first_rows, sizes, batch.fingerprints(names, first_rows).view(np.int64))

    def checksum(self) -> int:
        return int((self.fingerprints[:, 0] * (2 * self.first_rows + 1) + self.fingerprints[:, 1] * self.sizes).sum())


class EpisodeIndex:
    """A record of each episode in each batch: two words of fingerprint, its first row there, and its number of rows."""

    def __init__(self) -> None:
        self.n_rows = 0
        self._records: Spill[Array] = Spill(np.concatenate, MOST_RECORD_BYTES)

    def add(self, episodes: BatchEpisodes) -> None:
        records = np.column_stack([episodes.fingerprints, self.n_rows + episodes.first_rows, episodes.sizes])
        add_by_key(self._records, records[:, 1] % _PARTITIONS, records)
        self.n_rows += len(episodes.of_row)

    def _whole_partitions(self) -> Iterator[Array]:
        held: list[Array] = []
        n_bytes = 0
        for key in self._records.used_keys():
            records = self._records.get(key)
            assert records is not None
            held.append(records)
            n_bytes += records.nbytes
            if n_bytes > MOST_RECORD_BYTES // 32:  # sorts are quickest within the cache
                yield np.concatenate(held)
                held, n_bytes = [], 0
        if held:
            yield np.concatenate(held)

    def spanning(self) -> Iterator[Array]:
        """For each record of an episode that has several: its own first row, and the episode's first row and size."""
        for records in self._whole_partitions():
            records = _sharing_a_word(records)
            if not len(records):
                continue
            is_new = np.append(True, (records[1:, :2] != records[:-1, :2]).any(axis=1))
            starts = np.flatnonzero(is_new)
            repeats = np.diff(starts, append=len(records))
            first_row = np.minimum.reduceat(records[:, 2], starts)
            size = np.add.reduceat(records[:, 3], starts)
            spans = np.column_stack([records[:, 2], np.repeat(first_row, repeats), np.repeat(size, repeats)])
            if len(spans := spans[np.repeat(repeats > 1, repeats)]):
                yield spans

    def close(self) -> None:
        self._records.close()


def _sharing_a_word(records: Integers) -> Integers:
    """Those whose first word is not unique, in order of their fingerprints."""
    order = np.argsort(records[:, 0])
    words = records[:, 0][order]
    is_repeat = words[1:] == words[:-1]
    records = np.take(records, order[np.append(is_repeat, False) | np.append(False, is_repeat)], axis=0)
    is_same = records[1:, :2] == records[:-1, :2]
    if (is_same[:, 0] & ~is_same[:, 1]).any():
        records = records[np.lexsort(records.T[1::-1])]
    return np.asarray(records)


def unless_interleaved(read: Callable[[], Iterator[Batch]], names: list[str]) -> Generator[Batch]:
    """The batches, and at the latest after the last one, `Interleaved` if two of them share an episode.

    Integer ids that rise from batch to batch prove that they do not. Any others are indexed.
    """
    highest, n_rising = -math.inf, 0
    with closing(EpisodeIndex()) as index:
        for number, batch in enumerate(read()):
            keys = batch.keys(names)
            if number == n_rising and _are_ids(keys, batch, names) and int(keys.min()) > highest:
                highest = int(keys.max())
                n_rising += 1
            else:
                is_first_to_fall = number == n_rising > 0
                for earlier in islice(read(), n_rising) if is_first_to_fall else ():
                    index.add(BatchEpisodes.of(earlier, names))
                index.add(BatchEpisodes.of(batch, names, keys))
                if is_first_to_fall or number in _CHECKED_BATCHES:
                    _raise_if_spanning(index)
            yield batch
        _raise_if_spanning(index)


def _raise_if_spanning(index: EpisodeIndex) -> None:
    if next(index.spanning(), None) is not None:
        raise Interleaved


def _are_ids(keys: Array, batch: Batch, names: list[str]) -> bool:
    """Keys that only stand for ids mean nothing outside their batch."""
    return len(names) == 1 and all(batch.value(names[0], row) == int(keys[row]) for row in (0, len(batch) - 1))
