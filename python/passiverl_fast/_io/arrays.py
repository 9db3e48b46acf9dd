"""Times that come as an array or as one value, read by the same rules as a table's."""

from datetime import date
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from .._errors import InputError
from .batch import Batch
from .columns import Column, from_objects, object_array
from .frames import ForeignFrame
from .origin import Origin, Places
from .reader import TableReader
from .time_formats import is_pattern
from .zones import Times


def _column(values: Any) -> Column:
    if isinstance(values, list | tuple):
        # As text, a time keeps its offset whatever its zone.
        is_zoned = any(getattr(value, "tzinfo", None) for value in values[:1])
        return object_array(values) if is_zoned else from_objects(list(values))
    if not isinstance(values, np.ndarray):
        return pl.Series(values)
    if values.dtype.kind in "Mm" and np.datetime_data(values.dtype)[0] != "ns":
        values = values.astype(f"{values.dtype.kind}8[us]")
    return _column(values.tolist()) if values.dtype == object else pl.Series(values)


def batch_of(**columns: Any) -> Batch:
    """Lists, arrays or series of one length."""
    origin = Origin()
    read = {}
    for name, values in columns.items():
        if hasattr(values, "iloc"):
            frame = ForeignFrame(values.to_frame(name))
            frame.origin = origin
            read[name] = TableReader([frame]).read({name: "time"}).column(name)
        else:
            read[name] = _column(values)
    return Batch(read, Places.of(origin, range(len(next(iter(read.values()))))))


def parse_time(keyword: str, value: object, time_format: str | None = None) -> Times:
    """One number, date or time. It need not follow a pattern, if it is clear without."""
    if isinstance(value, bool) or not isinstance(value, str | Real | date | np.datetime64):
        raise TypeError(f"{keyword} is {value!r}, which is not a number, date or time")
    batch = batch_of(time=np.array([value]) if isinstance(value, np.generic) else [value])
    for each in (time_format, None) if is_pattern(time_format) else (time_format,):
        try:
            return batch.times("time", each)
        except InputError as error:
            problem = error.args[0].removeprefix("{}, column {}: {} ")
    raise InputError(f"{{{keyword}}} is {{}}, which {problem}", repr(value))
