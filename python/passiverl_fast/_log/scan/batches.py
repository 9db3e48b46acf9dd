"""Reading a table in batches that end where an episode ends."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from typing import TypeVar

import numpy as np

from ..._errors import InputError
from ..._io import Batch, TableReader
from ..._kernels import thread_count
from ..._kernels.arrays import Flags
from ..roles import LogSchema

T = TypeVar("T")

BATCH_ROWS = 750_000
MAX_EPISODE_ROWS = 4_000_000
_USUAL_EPISODE_ROWS = 4096


def flagged(schema: LogSchema, batch: Batch) -> Flags:
    return np.asarray(np.logical_or.reduce([batch.flags(name) for name in schema.flag_columns]))


def read_ahead(items: Iterator[T]) -> Generator[T]:
    """Each is made while the caller works on the one before."""
    if thread_count() == 1:
        yield from items
        return
    following = partial(copy_context().run, next, items, None)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(following)
        while (item := coming.result()) is not None:
            coming = reader.submit(following)
            yield item


def too_long(where: str) -> InputError:
    return InputError(
        "the episode at {} has more than {:,} rows, too many for a scan to hold;"
        " check the episode column or the flags, or {from_table}",
        where,
        MAX_EPISODE_ROWS,
    )


def whole_episodes(table: TableReader, schema: LogSchema) -> Iterator[Batch]:
    """Each batch takes the rest of its last episode from those that follow."""
    held: list[Batch] = []
    taken = 0
    for batch in table.batches(schema.wanted(), BATCH_ROWS):
        rest = _rest_of_episode(held[-1], batch, schema) if held else 0
        taken += rest
        if taken > MAX_EPISODE_ROWS:
            raise too_long(batch.where(0))
        if held:
            held.append(batch.slice(0, rest))
        if rest < len(batch):
            if held:
                yield Batch.concat(held)
            held = [batch.slice(rest, len(batch))]
            taken = 0
    if held:
        yield Batch.concat(held)


def _rest_of_episode(before: Batch, batch: Batch, schema: LogSchema) -> int:
    """How many of the batch's first rows go on with the last episode of `before`."""
    for size in (_USUAL_EPISODE_ROWS, len(batch)):
        seam = Batch.concat([before.slice(-1, len(before)), batch.slice(0, size)])
        ends = (
            np.diff(seam.keys(schema.columns["episode"])) != 0 if schema.columns["episode"] else flagged(schema, seam)
        )
        if ends.any():
            return int(ends.argmax())
    return len(batch)
