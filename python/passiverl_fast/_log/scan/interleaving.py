"""Making sure that no episode has rows in two batches."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..._checks import show
from ..._errors import InputError
from ..._io import Batch
from ..._kernels import building
from ..._kernels.arrays import Array
from ..ordering import integer_keys
from .repeats import find_repeat, spill

Read = Callable[[], Iterator[Batch]]


def never_interleaved(read: Read, names: list[str]) -> Iterator[Batch]:
    """The batches, and at the latest after the last one, an error if two of them share an episode.

    Integer ids that rise from batch to batch prove that they do not. Any others are compared on disk.
    """
    highest, n_rising, first_row = -math.inf, 0, 0
    with TemporaryDirectory(prefix="passiverl-") as name:
        folder = Path(name)
        for number, batch in enumerate(read()):
            keys = batch.keys(names)
            if number == n_rising and _are_ids(keys, batch, names) and int(keys.min()) > highest:
                highest, n_rising = int(keys.max()), n_rising + 1
            else:
                if number == n_rising > 0:
                    _spill_earlier(islice(read(), n_rising), names, folder)
                _spill_ids(batch, keys, first_row, names, folder)
                if number == 1:  # a log in order of time shows it at once
                    _refuse_repeat(read, names, folder)
            first_row += len(batch)
            yield batch
        _refuse_repeat(read, names, folder)


def _are_ids(keys: Array, batch: Batch, names: list[str]) -> bool:
    """Keys that only stand for ids mean nothing outside their batch."""
    return len(names) == 1 and all(batch.value(names[0], row) == int(keys[row]) for row in (0, len(batch) - 1))


def _spill_earlier(batches: Iterator[Batch], names: list[str], folder: Path) -> None:
    first_row = 0
    for batch in batches:
        _spill_ids(batch, batch.keys(names), first_row, names, folder)
        first_row += len(batch)


def _spill_ids(batch: Batch, keys: Array, first_row: int, names: list[str], folder: Path) -> None:
    starts = building.run_offsets(integer_keys("episode", keys))[:-1]
    rows = starts[np.unique(keys[starts], return_index=True)[1]]
    spill(np.column_stack([batch.fingerprints(names, rows), (first_row + rows).astype(np.uint64)]), folder)


def _refuse_repeat(read: Read, names: list[str], folder: Path) -> None:
    if (rows := find_repeat(folder)) is None:
        return
    earlier, later = _look_up(read(), rows)
    episode = "/".join(show(earlier.value(name, 0)) for name in names)
    raise InputError(
        "the episodes interleave: episode {} ({}) comes back after others ({}). A scan of files needs each episode's"
        " rows together; sort them by episode, or {dask}. If ids start anew in each file, add a column that tells them"
        " apart to {episode}",
        episode,
        earlier.where(0),
        later.where(0),
    ) from None


def _look_up(batches: Iterator[Batch], rows: tuple[int, int]) -> list[Batch]:
    found: list[Batch] = []
    start = 0
    for batch in batches:
        found += [batch.take([row - start]) for row in rows if start <= row < start + len(batch)]
        start += len(batch)
        if len(found) == len(rows):
            break
    return found
