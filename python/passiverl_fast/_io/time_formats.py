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
            texts, pattern = texts + f" {filler}", f"{pattern} {field}"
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
    """Dates if all read as YYYYMMDD, and otherwise the integers. Later batches must read the same way."""
    if integers.is_empty():
        return integers
    years = integers.head(1) // 100, integers.head(1) // 10_000
    may_be_months, may_be_dates = (year.is_between(1800, 2199).all() for year in years)
    if (
        may_be_months
        and notation.compact_dates is None
        and ((integers // 100).is_between(1800, 2199) & (integers % 100).is_between(1, 12)).all()
    ):
        raise CellError(0, "could be a number, or a year and month (%Y%m)" + SAY_WHICH)
    dates = by_pattern(as_text(integers), "%Y%m%d") if may_be_dates else None
    are_dates = dates is not None and not dates.has_nulls() and (integers // 10_000).is_between(1800, 2199).all()
    if notation.compact_dates not in (None, are_dates):
        raise CellError(0, "is among numbers of which only some read as dates (%Y%m%d)" + SAY_WHICH)
    notation.compact_dates = are_dates
    return dates if dates is not None and are_dates else integers
