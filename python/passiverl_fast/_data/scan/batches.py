"""Reading a table in batches that end where an episode ends."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ..._foundations.tables import Batch, Table
from ..._kernels.arrays import Flags
from ..log_table import Roles

BATCH_ROWS = 750_000
MAX_EPISODE_ROWS = 4_000_000
_USUAL_EPISODE_ROWS = 4096


def flagged(roles: Roles, batch: Batch) -> Flags:
    return np.asarray(np.logical_or.reduce([batch.flags(name) for name in roles.terminated + roles.truncated]))


def whole_episodes(table: Table, roles: Roles) -> Generator[Batch]:
    """Each batch is read while the caller works on the one before."""
    batches = _extended(table.batches(roles.wanted(), BATCH_ROWS), roles)
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while (batch := coming.result()) is not None:
            coming = reader.submit(next, batches, None)
            yield batch


def _extended(batches: Iterator[Batch], roles: Roles) -> Iterator[Batch]:
    """Each batch takes the rest of its last episode from those that follow."""
    held: list[Batch] = []
    taken = 0
    for batch in batches:
        rest = _rest_of_episode(held[-1], batch, roles) if held else 0
        if (taken := taken + rest) > MAX_EPISODE_ROWS:
            raise ValueError(
                f"the episode at {batch.where(0)} has more than {MAX_EPISODE_ROWS:,} rows, too many for a scan to hold;"
                " check the episode column or the flags, or load the log with Episodes.from_table"
            )
        if held:
            held.append(batch.slice(0, rest))
        if rest < len(batch):
            if held:
                yield Batch.concat(held)
            held, taken = [batch.slice(rest, len(batch))], 0
    if held:
        yield Batch.concat(held)


def _rest_of_episode(before: Batch, batch: Batch, roles: Roles) -> int:
    """How many of the batch's first rows go on with the last episode of `before`."""
    for size in (_USUAL_EPISODE_ROWS, len(batch)):
        seam = Batch.concat([before.slice(-1, len(before)), batch.slice(0, size)])
        ends = np.diff(seam.keys(roles.episode)) != 0 if roles.episode else flagged(roles, seam)
        if ends.any():
            return int(ends.argmax())
    return len(batch)
