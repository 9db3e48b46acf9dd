"""The counts of some of a log's episodes, and how they merge."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple, Self

from ..._foundations.labels import Label
from ..._kernels import Backend
from ..estimated import EstimatedMDP
from .piece import Piece, Totals


class Tally(NamedTuple):
    model: EstimatedMDP  # over the labels as they are written
    totals: Totals
    unmatched: list[tuple[str, Label]]
    from_text: bool

    @classmethod
    def of(cls, backend: Backend, piece: Piece) -> Self:
        return cls(piece.log._count(backend), piece.totals(), piece.unmatched, piece.from_text)

    @property
    def size(self) -> int:
        return len(self.model._counts.target) + len(self.model._states)


def pool(tallies: list[Tally]) -> Tally:
    if len(tallies) == 1:
        return tallies[0]
    everywhere = set.intersection(*(set(tally.unmatched) for tally in tallies))
    return Tally(
        EstimatedMDP._pooled([tally.model for tally in tallies]),
        Totals.sum(tally.totals for tally in tallies),
        [named for named in tallies[0].unmatched if named in everywhere],
        any(tally.from_text for tally in tallies),
    )


def pool_as_they_come(tallies: Iterable[Tally]) -> Tally | None:
    """Merges once the new tallies outweigh the merged one, so time is linear and memory follows the model."""
    held: list[Tally] = []
    size = 0
    for tally in tallies:
        held.append(tally)
        size += tally.size
        if size > 2 * held[0].size:
            held = [pool(held)]
            size = held[0].size
    return pool(held) if held else None
