"""A batch of whole episodes, as a small log of its own."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..assembly import NoRows, assemble
from ..data import LogData
from ..naming import Naming
from ..ordering import Direction
from ..rows import Points, Rows


class Totals(NamedTuple):
    """The same on every pass, however the log is split."""

    steps: int = 0
    episodes: int = 0
    finished: int = 0
    reward_checksum: int = 0

    @classmethod
    def sum(cls, parts: Iterable[Totals]) -> Self:
        steps, episodes, finished, checksum = map(sum, zip(cls(), *parts, strict=True))
        return cls(steps, episodes, finished, checksum % 2**64)


@dataclass(frozen=True)
class Piece:
    log: LogData
    naming: Naming
    direction: Direction

    @classmethod
    def of(cls, rows: Rows, n_rows: int) -> Self | None:
        """None if no episode counts."""
        if isinstance(rows.state, Points):
            raise ValueError(
                "the states are float vectors, which a scan cannot count; use Episodes.from_table and linear_td"
            )
        rows.ids_at = None
        try:
            return cls(replace(assemble(rows, n_rows), rows=None), rows.naming, rows.direction)
        except NoRows:
            return None

    @property
    def n_counted(self) -> int:
        """Its episodes, each as often as its count says."""
        steps = self.log.steps
        return len(steps.last) if steps.copies is None else int(steps.copies.sum())

    def __sizeof__(self) -> int:
        """By which a Dask worker judges what to move to its disk."""
        return sum(column.nbytes for column in self.log.steps if isinstance(column, np.ndarray))

    def totals(self) -> Totals:
        steps = self.log.steps
        return Totals(len(steps.state), len(steps.last), self.log.n_finished, int(steps.reward.view(np.uint64).sum()))
