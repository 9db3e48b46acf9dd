"""Columns: Polars series, or arrays of Python objects where no one type fits."""

import math
import unicodedata
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any, TypeAlias, cast

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from .._kernels import building
from .errors import POLARS_ERRORS

Array: TypeAlias = NDArray[Any]
Column: TypeAlias = pl.Series | Array

_PLAIN_TYPES = [{str}, {int}, {float}, {bool}, {date}, {datetime}, {time}, {timedelta}, set()]


def object_array(values: Collection[Any]) -> Array:
    """One entry per value; `np.array` would make a matrix of tuples."""
    return np.fromiter(values, dtype=object, count=len(values))


def from_objects(values: list[Any]) -> Column:
    """A series if the values, None aside, are of one plain type."""
    if set(map(type, values)) - {type(None)} in _PLAIN_TYPES:
        try:
            return pl.Series(values)
        except (*POLARS_ERRORS, OverflowError, TypeError):
            pass  # Huge integers, or a mix of time zones.
    return object_array(values)


def as_label(value: Any) -> Any:
    """The hashable Python form of a cell; None if it is missing."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip()
    if isinstance(value, list | tuple):
        return tuple(map(as_label, value))
    if isinstance(value, float | Decimal):
        if math.isnan(value):
            return None
        if math.isfinite(value) and value == int(value):
            return int(value)
    return value


def is_text(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)


def as_text(column: Column) -> pl.Series:
    """Cells as trimmed text, null where missing. Equal numbers read alike, whatever their type."""
    if isinstance(column, np.ndarray) or column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        labels = map(as_label, as_objects(column))
        column = pl.Series([None if label is None else str(label) for label in labels], dtype=pl.String)
    elif column.dtype.is_float():
        column = column.fill_nan(None)
        whole = column.cast(pl.Int128, strict=False).cast(pl.String)
        column = whole.zip_with((column == column.floor()) & whole.is_not_null(), column.cast(pl.String))
    texts = column.cast(pl.String).str.strip_chars()
    return texts.replace("", None) if texts.str.len_bytes().min() == 0 else texts


def composed(texts: pl.Series) -> pl.Series:
    """In Unicode's NFC, which plain ASCII is already."""
    return texts if texts.str.len_chars().equals(texts.str.len_bytes()) else texts.str.normalize("NFC")


def as_objects(column: Column) -> Array:
    return column if isinstance(column, np.ndarray) else object_array(column.to_list())


def join_columns(parts: Sequence[Column]) -> Column:
    """Stack the parts, which may differ in type from one file or block to the next."""
    series = [part for part in parts if isinstance(part, pl.Series)]
    if len(series) < len(parts):
        return np.concatenate([as_objects(part) for part in parts])
    types = [part.dtype for part in series if part.null_count() < len(part)] or [series[0].dtype]
    if all(dtype == types[0] for dtype in types):
        same = (part if part.dtype == types[0] else pl.repeat(None, len(part), eager=True) for part in series)
        return pl.concat([part.cast(types[0]) for part in same], rechunk=False)
    if all(dtype.is_numeric() for dtype in types) or all(dtype.is_nested() for dtype in types):
        return pl.concat([part.to_frame("cells") for part in series], how="vertical_relaxed").to_series()
    return pl.concat([part.cast(pl.String) if is_text(part) else as_text(part) for part in series])


def _fits_32_bits(integers: pl.Series) -> bool:
    return len(integers) > 0 and cast(int, integers.min()) >= -(2**31) and cast(int, integers.max()) < 2**31


def take_rows(column: Column, rows: Array) -> Column:
    """No row may be negative. Integers may come back in fewer bits."""
    if isinstance(column, np.ndarray) or len(rows) < len(column) // 8:
        return column[rows]
    if column.dtype in (pl.Int32, pl.Int64, pl.Float32, pl.Float64) and not column.has_nulls():
        narrower = np.int32 if column.dtype == pl.Int64 and _fits_32_bits(column) else None
        return pl.Series(building.gather(to_array(column, narrower), rows))
    return column.rechunk()[rows]  # Polars looks for each row's chunk anew


def new_categorical() -> pl.Categorical:
    """A categorical type with codes of its own, so that labels do not pile up in Polars' global pool."""
    return pl.Categorical(pl.Categories.random())


def chunks_of(numbers: pl.Series) -> list[Array]:
    """At least one. Polars is slow to join large chunks, and Python is slow to visit many small ones."""
    if len(numbers) < numbers.n_chunks() << 12:
        return [numbers.to_numpy()]
    return [chunk.to_numpy() for chunk in numbers.get_chunks()]


def to_array(numbers: pl.Series, dtype: DTypeLike | None = None) -> Array:
    """A column of numbers with no nulls."""
    chunks = chunks_of(numbers)
    return np.asarray(chunks[0], dtype) if len(chunks) == 1 else np.concatenate(chunks, dtype=dtype, casting="unsafe")
