"""Dates and times. The format is worked out from one cell at a time, and Polars applies it to the whole column."""

import re
from datetime import datetime

import polars as pl

from .errors import CellError, UnclearError, refuse
from .numerals import is_number, parse_numbers
from .origin import DecimalHint, Notation
from .time_formats import SAY_WHICH

_CLOCK = re.compile(
    r"(?:(?<![\d:])\d\d?:\d\d(?P<seconds>:\d\d)?|(?<=\dT)(?P<compact>\d{4}(?:\d\d)?))(?P<fraction>[.,]\d+)?"
    r"(?P<half>\s*[ap]m)?(?:(?P<gap>\s*(?:UTC|GMT)?)(?P<offset>[-+]\d\d(?::?\d\d)?)|(?P<utc>\s*(?:Z|UTC|GMT)))?",
    re.IGNORECASE,
)
_MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_WEEKDAY = re.compile("mon|tue|wed|thu|fri|sat|sun", re.IGNORECASE)
_FILLERS = ("t", "w", "at", "of", "st", "nd", "rd", "th")
_NOT_A_TIME = "is not a number, date or time"
# Stand-ins for the first two fields of a date such as 03/04/2024.
_FIRST, _SECOND = "\x01", "\x02"


def _clock_format(clock: re.Match[str]) -> str:
    if clock["compact"]:
        form = "%H%M%S"[: len(clock["compact"])]
    else:
        form = ("%I:%M" if clock["half"] else "%H:%M") + (":%S" if clock["seconds"] else "")
    if fraction := clock["fraction"]:
        form += "%.f" if fraction[0] == "." else f",%{6 if len(fraction) > 4 else 3}f"
    if clock["half"]:
        form += clock["half"][:-2] + "%p"
    return form + (clock["gap"] + "%#z" if clock["offset"] else clock["utc"] or "")


def _has_year(form: str) -> bool:
    return bool(re.search("%[YyG]", form))


def _format_of(example: str) -> str | None:
    """The strptime format of a text, or None if it has no known shape."""
    clock = _CLOCK.search(example)
    calendar = example.replace(clock[0], "\0") if clock else example
    digits = re.findall(r"\d+", calendar)
    widths = [len(number) for number in digits]
    year = "%Y" if 4 in widths else "%y"
    if _MONTH.search(calendar) and len(digits) in (1, 2):
        fields = ["%Y", "%d"] if widths[0] == 4 else ["%d", year]
    elif re.match(r"\d{4}-?W", calendar):
        fields = ["%G", "%V%u"] if len(digits) == 2 else ["%G", "%V", "%u"]
    elif widths in ([7], [4, 3]):
        fields = ["%Y%j"] if len(digits) == 1 else ["%Y", "%j"]
    elif widths == [8]:
        fields = ["%Y%m%d"]
    elif len(digits) in (2, 3) and widths[0] == 4:
        fields = ["%Y", "%m", "%d"]
    elif len(digits) == 3:
        fields = ["%d", "%m", year] if re.search(r"\d\. ?\d+\.", calendar) else [_FIRST, _SECOND, year]
    elif calendar == "\0":
        fields = []
    else:
        return None

    form = ""
    for token in re.findall(r"\d+|[^\W\d]+|.", calendar, re.DOTALL):
        if token.isdecimal():
            form += fields.pop(0)
        elif token == "\0" and clock:
            form += _clock_format(clock)
        elif _MONTH.match(token):
            form += "%B" if len(token) > 3 else "%b"
        elif _WEEKDAY.match(token):
            form += "%A" if len(token) > 3 else "%a"
        elif token.lower() in _FILLERS or token in "-/.," or token.isspace():
            form += token
        else:
            return None
    return form if _has_year(form) or not digits else None


def _apply(texts: pl.Series, form: str, *, day_first: bool) -> pl.Series:
    """The texts that have this format as UTC times, and null for the rest."""
    first, second = ("%d", "%m") if day_first else ("%m", "%d")
    form = form.replace(_FIRST, first).replace(_SECOND, second)
    if not _has_year(form):
        texts = "1970-01-01 " + texts
        form = "%Y-%m-%d " + form
    elif not re.search("%[dju]", form):
        texts = texts + " 01"
        form = form + " %d"
    times = texts.str.to_datetime(form, time_unit="us", strict=False, cache=False).dt.replace_time_zone(None)
    # %Y would also take the 24 of 3/4/24.
    return times.set(times < datetime(1000, 1, 1), None)


def _read_both_ways(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The times if days come first, and if months do. They differ only for dates such as 03/04/2024."""
    by_day = by_month = pl.repeat(None, len(texts), dtype=pl.Datetime("us"), eager=True)
    pending = pl.int_range(len(texts), eager=True)
    kinds: set[str] = set()
    while len(pending):
        row = pending[0]
        rest = texts if len(pending) == len(texts) else texts.gather(pending)
        if (form := _format_of(rest[0])) is None:
            raise CellError(row, _NOT_A_TIME)
        if f"{_FIRST}-{_SECOND}-%y" in form:
            raise CellError(row, "could have the year first or last" + SAY_WHICH)
        days = _apply(rest, form, day_first=True)
        months = _apply(rest, form, day_first=False) if _FIRST in form else days
        failed = days.is_null() & months.is_null()
        if failed[0]:
            raise CellError(row, _NOT_A_TIME)
        kinds.add("dated" if _has_year(form) else "undated")
        kinds.add("offset" if "%#z" in form else "utc" if re.search("Z|UTC|GMT", form.upper()) else "local")
        if kinds >= {"dated", "undated"} or kinds >= {"offset", "local"}:
            raise CellError(row, "cannot be compared with the times before it: only some have a date or a time zone")
        if rest is texts:
            by_day, by_month = days, months
        else:
            by_day = by_day.clone().scatter(pending, days)
            by_month = by_month.clone().scatter(pending, months)
        pending = pending.filter(failed)
    return by_day, by_month


def parse_times(texts: pl.Series, notation: Notation, hint: DecimalHint) -> pl.Series:
    """Trimmed texts without nulls as numbers or as UTC times, whichever the first one is."""
    if is_number(texts.head(1)).all():
        return parse_numbers(texts, notation, hint)
    if re.search(r"\dT\d\d([-+Z]|$)", texts[0]):  # Polars takes no hour without its minutes.
        texts = texts.str.replace(r"(\dT\d\d)([-+Z]|$)", "${1}:00${2}")
    by_day, by_month = _read_both_ways(texts)
    if notation.day_first is None:
        telling = (by_day.is_null() | by_month.is_null()).arg_true()
        if len(telling):
            notation.day_first = by_month[telling[0]] is None
        elif len(unclear := (by_day != by_month).arg_true()):
            raise UnclearError(unclear[0], "could have the day or the month first" + SAY_WHICH)
    times = by_day if notation.day_first else by_month
    refuse(times.is_null(), f"does not have the {'day' if notation.day_first else 'month'} first, as other dates do")
    return times


def typed_times(column: pl.Series) -> pl.Series:
    """A temporal column as UTC times. Durations and times of day count from 1970-01-01."""
    if isinstance(column.dtype, pl.Datetime):
        unit = column.dtype.time_unit
        return column.to_physical().cast(pl.Datetime(unit)).dt.cast_time_unit("ns" if unit == "ns" else "us")
    if column.dtype in (pl.Time, pl.Duration):
        column = column.cast(pl.Duration("us")).to_physical()
    return column.cast(pl.Datetime("us"))
