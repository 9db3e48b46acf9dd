"""Elapsed times in bounded memory: their means, which are enough only while no wait is open."""

from __future__ import annotations

from typing import Self

from ..._foundations.checks import Where
from ..._kernels.arrays import Array, Flags, Floats
from ..estimated import EstimatedMDP
from ..layout import Layout
from ..rewards import Elapsed


class ClosedWaits(Elapsed):
    def waits(self, times: Array, layout: Layout, finished: Flags, where: Where) -> Floats:
        if not finished.all():
            raise ValueError(
                f"the episode that stops at {where(layout.row(layout.last_steps()[finished.argmin()]))} is cut off."
                " With elapsed, an open wait is estimated from every single wait, which a scan does not keep;"
                " load the log with Episodes.from_table"
            )
        return super().waits(times, layout, finished, where)


class MeanWaits(EstimatedMDP):
    """Pools only with its own kind: open waits would need single waits, and other rewards are not times."""

    def __add__(self, other: EstimatedMDP) -> Self:
        if isinstance(other, EstimatedMDP) and not isinstance(other, MeanWaits):
            raise ValueError("a scan's model of elapsed times keeps only mean waits, and can only be added to another")
        return super().__add__(other)

    def __radd__(self, other: int | EstimatedMDP) -> Self:
        return self + other if isinstance(other, EstimatedMDP) else super().__radd__(other)
