"""How long each row of a log lasts."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from .. import _checks as checks
from .._checks import Where, instance, show
from .._errors import InputError
from .._kernels import building
from .._kernels.arrays import Array, Flags, Floats, Integers
from .ordering import Layout

if TYPE_CHECKING:
    from .._io import Batch, Times

SECONDS = {"milliseconds": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}
MONTHS = {"months": 1, "years": 12}
LAST_ROW = "last"


def check_unit(unit: object) -> None:
    if unit is not None and (not isinstance(unit, str) or unit not in SECONDS | MONTHS):
        raise InputError("{unit} must be one of {}, not {}", ", ".join(SECONDS | MONTHS), show(unit))


@dataclass(frozen=True)
class Elapsed:
    column: str
    unit: str | None
    until: Any


def elapsed(column: str, unit: str | None = None, until: Any = None) -> Elapsed:
    """A reward: the time to the episode's next row, and 0 on the last row of a finished one.

    It also sets the roles `time`, `unit` and `until`.
    """
    check_unit(unit)
    return Elapsed(instance("the column of elapsed", column, str, "a column's name"), unit, until)


class TimeRoles(NamedTuple):
    time: Any
    until: Any
    unit: str | None
    time_format: str | None

    @classmethod
    def checked(
        cls, reward: object, time: Any, until: Any, unit: Any, time_format: Any, has_order: bool = False
    ) -> Self:
        """With what `elapsed` sets. A time that is a number becomes a float."""
        if isinstance(reward, Elapsed):
            for name, role, implied in (
                ("time", time, reward.column),
                ("unit", unit, reward.unit),
                ("until", until, reward.until),
            ):
                if isinstance(role, str | Real | date) and implied is not None and role != implied:
                    raise InputError(
                        f"{{{name}}} is {{}}, but {{elapsed}} sets it to {{}}", checks.show(role), checks.show(implied)
                    )
            time = reward.column if time is None else time
            unit = reward.unit or unit
            until = until if reward.until is None else reward.until
        check_unit(unit)
        if time is None or time is False or isinstance(time, Real):
            for name, role in (("until", until), ("unit", unit), ("time_format", None if has_order else time_format)):
                if role is not None:
                    raise InputError(f"{{{name}}} goes with {{elapsed}}, or with a column in {{time}}")
            time = None if time is None or time is False else checks.positive("time", time)
        if time_format is not None:
            from .._io import COUNTS, NUMBER, is_pattern

            if not is_pattern(checks.instance("time_format", time_format, str, "text")) and time_format not in (
                *COUNTS,
                NUMBER,
            ):
                listed = ", ".join([*COUNTS, NUMBER])
                raise InputError(
                    "{time_format} must be a strftime pattern or one of {}, not {}", listed, checks.show(time_format)
                )
        return cls(time, until, unit, time_format)


def _months_between(start: Array, end: Array) -> Floats:
    """Dates lie whole months apart if they share a day of the month, where a month's last day matches any later one."""

    def place(times: Array) -> tuple[Integers, Floats, Array, Flags]:
        days, code, _ = building.encode_integers(times.astype("datetime64[D]").view(np.int64))
        day = days.view("datetime64[D]")  # the calendar is slow, so each day is looked up once
        month = day.astype("datetime64[M]")
        first_day = month.astype(day.dtype)
        is_last_day = (day + 1).astype(month.dtype) > month
        fraction = (times - first_day.astype(times.dtype)[code]) / np.timedelta64(31, "D")
        return month.view(np.int64)[code], fraction, (day - first_day).view(np.int64)[code], is_last_day[code]

    start_month, start_fraction, start_day, start_is_last = place(start)
    end_month, end_fraction, end_day, end_is_last = place(end)
    matches = (start_day == end_day) | (start_is_last & (end_day > start_day)) | (end_is_last & (start_day > end_day))
    months = end_month - start_month
    return np.where(matches & (months != 0), months, months + (end_fraction - start_fraction))


@dataclass(frozen=True)
class Clock:
    """A column of times, and when watching stopped."""

    name: str
    times: Times
    unit: str
    until: Any  # as it was given
    until_times: Times | None  # one time, or those of the rows in `until_rows`
    until_rows: Integers | None
    is_elapsed: bool

    @classmethod
    def read(cls, batch: Batch, name: str, until_column: str | None, roles: TimeRoles, is_elapsed: bool) -> Self:
        from .._io import parse_time

        _, until, unit, time_format = roles
        times = batch.times(name, time_format)
        until_times = None
        until_rows = None
        if unit is not None and time_format is None and not times.are_dates:
            raise InputError(
                "{} holds plain numbers, to which {unit} cannot apply; leave it out, or say what they are with"
                ' {time_format}, such as {time_format:"unix"}',
                repr(name),
            )
        until_format = time_format if times.are_dates else "number"
        if until_column is not None:
            until_rows = batch.filled_rows(until_column)
            until_times = (
                batch.take(until_rows).times(until_column, until_format, like=name)
                if len(until_rows)
                else times.take(until_rows)
            )
        elif until is not None and not (isinstance(until, str) and until == LAST_ROW):
            until_times = parse_time("until", until, until_format)
        if until_times is not None:
            if until_times.are_dates != times.are_dates:
                raise InputError(
                    "{until} is {}, but {} holds values such as {}", show(until), repr(name), str(times.values[0])
                )
            until_times = until_times.in_zone_of(times)
        return cls(name, times, unit or "days", until, until_times, until_rows, is_elapsed)

    def durations(self, layout: Layout, finished: Flags, where: Where) -> Floats:
        """The time from each step to the next, and from the last of a cut-off episode to when watching stopped."""
        times = self.times if layout.rows is None else self.times.take(layout.rows)
        last = layout.last_steps()
        goes_back = times.values[1:] < times.values[:-1]
        goes_back[last[:-1]] = False
        if goes_back.any():
            step = int(goes_back.argmax())
            raise InputError(
                "{} goes back in time at {}, from {} to {}, in the order that {order} gives",
                repr(self.name),
                where(layout.row(step + 1)),
                str(times.values[step]),
                str(times.values[step + 1]),
            )
        readings = self._readings(times)
        durations = np.zeros(len(times.values))
        durations[:-1] = self._between(readings[:-1], readings[1:])
        durations[last] = 0
        episodes = np.flatnonzero(~finished)
        if len(episodes) and (self.until is None or self.until_times is not None):
            since = times.take(last[episodes])
            until = self._stopped_watching(layout, episodes, where)
            if (is_early := until.values < since.values).any():
                row = int(is_early.argmax())
                given = show(self.until) if self.until_rows is None else str(until.values[row])
                raise InputError(
                    "{until} is {}, before the {} at {}",
                    given,
                    str(since.values[row]),
                    where(layout.row(last[episodes[row]])),
                )
            durations[last[episodes]] = self._between(self._readings(since), self._readings(until))
        return durations

    def _readings(self, times: Times) -> Array:
        return times.local() if self.unit in MONTHS and times.are_dates else times.values

    def _between(self, start: Array, end: Array) -> Floats:
        if not self.times.are_dates:
            return np.asarray(end - start, np.float64)
        if self.unit in MONTHS:  # clocks that are put back can make it a little negative
            return np.maximum(_months_between(start, end), 0) / MONTHS[self.unit]
        return np.asarray((end - start) / np.timedelta64(round(1000 * SECONDS[self.unit]), "ms"))

    def _stopped_watching(self, layout: Layout, episodes: Integers, where: Where) -> Times:
        if self.until_times is None:
            raise InputError(
                "{} cut off, so " + ("{elapsed}" if self.is_elapsed else "{time}") + " needs {until}, when watching"
                ' stopped: the time of the export, a column, or {until:"last"} for each episode\'s last row',
                "1 episode is" if len(episodes) == 1 else f"{len(episodes):,} episodes are",
            )
        if self.until_rows is None:
            return self.until_times.take(np.zeros(len(episodes), np.int64))
        place = np.full(len(self.times.values), -1)
        place[self.until_rows] = np.arange(len(self.until_rows))
        place = layout.arrange(place)
        filled = np.append(-1, np.flatnonzero(place >= 0))
        latest = filled[np.searchsorted(filled, layout.offsets[episodes + 1]) - 1]
        if (is_missing := latest < layout.offsets[episodes]).any():
            row = layout.row(layout.offsets[episodes[is_missing.argmax()]])
            raise InputError("{until} has no value in the cut-off episode that starts at {}", where(row))
        return self.until_times.take(place[latest])
