"""A batch of whole episodes, as a small log of its own."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ..._foundations.labels import Label
from ..episodes import Episodes
from ..log_table import Roles
from ..recording import assemble
from ..rewards import Elapsed
from ..rows import Points, Rows
from .waits import ClosedWaits

if TYPE_CHECKING:
    from ..._foundations.tables import Batch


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
    log: Episodes
    unmatched: list[tuple[str, Label]]
    from_text: bool

    @classmethod
    def of(cls, roles: Roles, batch: Batch, rows: Rows | None = None) -> Self:
        """`rows` are the batch's, if they have been read already."""
        rows = rows or roles.rows(batch)
        if isinstance(rows.state, Points):
            raise ValueError(
                "the states are float vectors, which a scan cannot count; use Episodes.from_table and linear_td"
            )
        if isinstance(rows.reward, Elapsed):
            rows = replace(rows, reward=ClosedWaits(**vars(rows.reward)))
        log = Episodes(assemble(rows, len(batch))._replace(has_waits=False))
        return cls(log, rows.unmatched, batch.from_text(roles.state[0]))

    def totals(self) -> Totals:
        log = self.log
        return Totals(log.n_steps, len(log), log.n_finished, int(log._steps.reward.view(np.uint64).sum()))
