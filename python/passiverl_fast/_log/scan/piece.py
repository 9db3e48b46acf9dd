"""A batch of whole episodes, as a small log of its own."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ..assembly import NoRows, assemble
from ..data import LogData
from ..naming import Naming
from ..ordering import Direction
from ..roles import LogSchema
from ..rows import Points, Rows

if TYPE_CHECKING:
    from ..._io import Batch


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


class Piece(NamedTuple):
    log: LogData
    naming: Naming
    direction: Direction

    @classmethod
    def of(cls, schema: LogSchema, batch: Batch, rows: Rows | None = None) -> Self | None:
        """`rows` are the batch's, if they have been read already. None if no episode counts."""
        rows = rows or schema.rows(batch)
        if isinstance(rows.state, Points):
            raise ValueError(
                "the states are float vectors, which a scan cannot count; use Episodes.from_table and linear_td"
            )
        rows.ids_at = None
        try:
            return cls(assemble(rows, len(batch)), rows.naming, rows.direction)
        except NoRows:
            return None

    def totals(self) -> Totals:
        steps = self.log.steps
        return Totals(len(steps.state), len(steps.last), self.log.n_finished, int(steps.reward.view(np.uint64).sum()))
