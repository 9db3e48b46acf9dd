"""Times in UTC, with what their column says of its time zone."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from .columns import Array

_OFFSET = r"(?i)(?:\d:\d\d|T\d\d)[\d:.,]*\s*(?:[ap]m)?\s*(?:UTC|GMT)?([-+])(\d\d):?(\d\d)?"


def written_offsets(texts: pl.Series) -> Array | None:
    """Each text's offset from UTC, or None if the first names no zone."""
    if not texts.head(1).str.contains(_OFFSET + r"|\d\s*(?:Z|UTC|GMT)$").any():
        return None
    sign, hours, minutes = texts.str.extract_groups(_OFFSET).struct.unnest()
    total = 60 * hours.cast(pl.Int64).fill_null(0) + minutes.cast(pl.Int64).fill_null(0)
    return total.zip_with(sign.ne_missing("-"), -total).to_numpy().astype("timedelta64[m]")


def fixed_offset(zone: str | None) -> timedelta | None:
    """Of a zone such as +05:30."""
    return datetime.strptime(zone, "%z").utcoffset() if zone and zone[0] in "+-" else None


class Times(NamedTuple):
    values: Array  # int64 or float64 for plain numbers; datetime64 for dates, in UTC if there is a zone
    zone: str | Array | None = None  # a name, or each row's offset

    @property
    def are_dates(self) -> bool:
        return self.values.dtype.kind == "M"

    def take(self, rows: Array) -> "Times":
        return Times(self.values[rows], self.zone[rows] if isinstance(self.zone, np.ndarray) else self.zone)

    def local(self) -> Array:
        """What the clocks there showed."""
        if not isinstance(self.zone, str):
            return self.values if self.zone is None else self.values + self.zone
        zoned = pl.Series(self.values).dt.replace_time_zone("UTC").dt.convert_time_zone(self.zone)
        return zoned.dt.replace_time_zone(None).to_numpy()

    def in_zone_of(self, other: "Times") -> "Times":
        """Times without a zone are taken to be in the other's or, if it only has offsets, at its latest."""
        if self.zone is not None or other.zone is None:
            return self
        if not isinstance(other.zone, str):
            offset = other.zone[other.values.argmax()]
            return Times(self.values - offset, np.full(len(self.values), offset))
        zoned = pl.Series(self.values).dt.replace_time_zone(other.zone, ambiguous="latest", non_existent="null")
        # A time that the clocks skipped is read as an hour later.
        later = pl.Series(self.values + np.timedelta64(1, "h"))
        zoned = zoned.fill_null(later.dt.replace_time_zone(other.zone, ambiguous="latest", non_existent="null"))
        return Times(zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy(), other.zone)
