"""Times whose format the user names, and whole numbers that are really dates."""

import re

import polars as pl

from .columns import as_text
from .errors import CellError, refuse
from .origin import Notation

# For each way of counting: the microseconds in 1, and the count at 1970-01-01.
COUNTS = {"unix": (10**6, 0), "unix_ms": (10**3, 0), "unix_ns": (1e-3, 0), "excel": (86_400 * 10**6, 25_569)}
NUMBER = "number"
SAY_WHICH = "; say which with {time_format}"


def is_pattern(time_format: str | None) -> bool:
    return time_format is not None and "%" in time_format


def by_pattern(texts: pl.Series, pattern: str) -> pl.Series:
    """In UTC, and null where a text does not fit. What the pattern lacks is that of 1 January 1970."""
    for field, filler, stands_for in (
        ("%Y", "1970", "YyGgFDxcs+"),
        ("%m", "01", "mbBhjFDxcs+UWV"),
        ("%d", "01", "dejFDxcs+UWV"),
    ):
        if not re.search(f"%[-_0]?[{re.escape(stands_for)}]", pattern):
            texts = texts + f" {filler}"
            pattern = f"{pattern} {field}"
    # Python's %f is the digits after the point, which Polars spells with the point.
    pattern = pattern.replace(".%f", "%.f").replace("%z", "%#z")
    return texts.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).dt.replace_time_zone(None)


def counted_from_epoch(numbers: pl.Series, time_format: str) -> pl.Series:
    microseconds, at_epoch = COUNTS[time_format]
    scaled = (numbers.cast(pl.Float64) - at_epoch) * microseconds
    refuse(~(scaled.abs() < 2.5e17), f"is not a time in the format {time_format}")
    if time_format == "unix_ns" and numbers.dtype.is_integer():
        return numbers.cast(pl.Int64).cast(pl.Datetime("ns"))
    # A spreadsheet's days are only good to about a microsecond, which would break ties.
    return (
        (scaled.round() if time_format != "excel" else (scaled / 1000).round() * 1000)
        .cast(pl.Int64)
        .cast(pl.Datetime("us"))
    )


def as_compact_dates(integers: pl.Series, notation: Notation) -> pl.Series:
    """Dates if all read as YYYYMMDD, with or without a time, and otherwise the integers. Batches must agree."""
    if integers.is_empty():
        return integers
    digits = len(str(integers[0]))
    dates = None
    has_year = (integers // 10 ** (digits - 4)).is_between(1800, 2199) if digits in (6, 8, 12, 14) else None
    if has_year is not None and has_year[0]:
        dates = by_pattern(as_text(integers), "%Y%m%d%H%M%S"[: digits - 2])
        is_date = has_year & dates.is_not_null()
        if digits == 6 and notation.compact_dates is None and is_date.all():
            raise CellError(0, "could be a number, or a year and month (%Y%m)" + SAY_WHICH)
        if digits > 6 and is_date.sum() >= 0.9 * len(dates):  # a misprint must not turn dates into numbers
            refuse(~is_date, "is not a date, as most of the column is, unless all are numbers" + SAY_WHICH)
        dates = dates if digits > 6 and is_date.all() else None
    if notation.compact_dates not in (None, dates is not None):
        raise CellError(0, "is among numbers of which only some read as dates (%Y%m%d)" + SAY_WHICH)
    notation.compact_dates = dates is not None
    return integers if dates is None else dates
