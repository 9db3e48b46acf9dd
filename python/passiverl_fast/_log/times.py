"""Rewards that are the time between a log's rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import Where, instance, show
from .._errors import InputError
from .._kernels.arrays import Array, Flags, Floats
from .ordering import Layout

SECONDS = {"milliseconds": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


@dataclass(frozen=True)
class Elapsed:
    column: str
    unit: str
    until: Any

    def waits(self, times: Array, layout: Layout, finished: Flags, where: Where) -> Floats:
        """The time from each step to the next, and from the last of a cut-off episode to the export."""
        times, last = layout.arrange(times), layout.last_steps()
        gaps = np.roll(times, -1) - times
        gaps[last] = 0
        waits = self._in_units(gaps)
        step = waits.argmin()
        if waits[step] < 0:
            raise InputError(
                "{} goes back in time at {}, from {} to {}; if the rows are not in order, give {order}",
                repr(self.column),
                where(layout.row(step + 1)),
                str(times[step]),
                str(times[step + 1]),
            )
        if not finished.all():
            still_open = last[~finished]
            waits[still_open] = self._in_units(self._export_time(times, len(still_open)) - times[still_open])
            step = waits.argmin()
            if waits[step] < 0:
                raise InputError(
                    "{until} is {}, before the {} at {}", show(self.until), str(times[step]), where(layout.row(step))
                )
        return waits

    def _in_units(self, gaps: Array) -> Floats:
        if gaps.dtype.kind != "m":
            return gaps.astype(np.float64)
        return np.asarray(gaps / np.timedelta64(round(1000 * SECONDS[self.unit]), "ms"))

    def _export_time(self, times: Array, n_open: int) -> Any:
        from .._io import parse_time

        if self.until is None:
            subject = "1 episode is" if n_open == 1 else f"{n_open:,} episodes are"
            raise InputError(
                "{} cut off, so {elapsed} needs {until}, the time of the export, to measure open waits", subject
            )
        until = parse_time(self.until)
        if isinstance(until, np.datetime64) != (times.dtype.kind == "M"):
            raise InputError(
                "{until} is {}, but {} holds values such as {}", show(self.until), repr(self.column), str(times[0])
            )
        return until


def elapsed(column: str, unit: str = "days", until: Any = None) -> Elapsed:
    """A reward for `Episodes.from_table`: the time to the episode's next row, and 0 on the last row of a finished one.

    `unit` applies to dates and times; numbers are taken as they are. `until` is the time of the export,
    which cut-off episodes have waited at least until.
    """
    instance("the column of elapsed", column, str, "a column's name")
    if not isinstance(unit, str) or unit not in SECONDS:
        raise ValueError(f"unit must be one of {', '.join(SECONDS)}, not {show(unit)}")
    return Elapsed(column, unit, until)
