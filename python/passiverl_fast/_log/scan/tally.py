"""The counts of some of a log's episodes, and how they merge."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, Self

from ..._kernels import Backend
from ..counts import Counts
from ..counts import pool as pool_counts
from ..naming import Naming
from ..ordering import Direction
from .piece import Piece, Totals


class Tally(NamedTuple):
    counts: Counts  # over the labels as they are written
    totals: Totals
    naming: Naming
    directions: frozenset[Direction]

    @classmethod
    def of(cls, backend: Backend, piece: Piece) -> Self:
        return cls(piece.log.count(backend), piece.totals(), piece.naming, frozenset([piece.direction]))

    @property
    def size(self) -> int:
        return len(self.counts.table.target) + len(self.counts.states)


def pool(backend: Backend, tallies: list[Tally]) -> Tally:
    if len(tallies) == 1:
        return tallies[0]
    return Tally(
        pool_counts([tally.counts for tally in tallies], backend),
        Totals.sum(tally.totals for tally in tallies),
        Naming.pooled([tally.naming for tally in tallies]),
        frozenset().union(*(tally.directions for tally in tallies)),
    )


def pool_as_they_come(backend: Backend, tallies: Iterable[Tally]) -> Tally | None:
    """Merges once the new tallies outweigh the merged one, so time is linear and memory follows the model."""
    held: list[Tally] = []
    size = 0
    for tally in tallies:
        held.append(tally)
        size += tally.size
        if size > 2 * held[0].size:
            held = [pool(backend, held)]
            size = held[0].size
    return pool(backend, held) if held else None
