"""Sources whose columns already have types: Parquet files, and Polars, Arrow and pandas tables."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .batch import Batch
from .columns import Column, from_objects, object_array
from .origin import Origin, Places
from .source import Request


class PolarsFrame:
    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, name: str = "") -> None:
        self._frame = frame
        self._schema = frame.collect_schema()
        self.names = self._schema.names()
        self.origin = Origin(name)

    def pieces(self, requests: Mapping[str, Request], rows: int | None) -> Iterator[Batch]:
        selection = []
        for position, each in enumerate(requests.values()):
            is_label_text = each.kind == "label" and self._schema[self.names[each.index]] == pl.String
            column = pl.nth(each.index)  # By name, "*" and "^a$" would be patterns.
            selection.append((column.cast(each.categorical) if is_label_text else column).alias(str(position)))
        query = self._frame.lazy().select(selection)
        start = 0
        for frame in [query.collect()] if rows is None else self._frames(query, rows):
            columns = [object_array(each.to_list()) if each.dtype == pl.Object else each for each in frame]
            places = Places.of(self.origin, range(start, start + len(frame)))
            yield Batch(dict(zip(requests, columns, strict=True)), places)
            start += len(frame)

    def _frames(self, query: pl.LazyFrame, rows: int) -> Iterable[pl.DataFrame]:
        yield query.clear().collect()
        yield from query.collect_batches(chunk_size=rows)


class ParquetFile(PolarsFrame):
    def __init__(self, path: Path) -> None:
        self._path = path
        super().__init__(self._scan(), str(path))
        self._frame = self._scan()  # A scan that has been looked at holds on to the file's metadata.

    def _scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self._path.absolute(), glob=False, hive_partitioning=False)

    def _frames(self, query: pl.LazyFrame, rows: int) -> Iterable[pl.DataFrame]:
        # Slices, unlike Polars' own batches, never read ahead of a slow consumer.
        count = self._scan().select(pl.len()).collect().item()
        return (query.slice(start, rows).collect() for start in range(0, max(count, 1), rows))


class ForeignFrame:
    """A pandas or Arrow table. Only the wanted columns are converted."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame
        self._is_pandas = hasattr(frame, "iloc")
        if self._is_pandas and any(name is not None and name not in frame.columns for name in frame.index.names):
            self._frame = frame.reset_index(allow_duplicates=True)
        self.names = [str(name) for name in (self._frame.columns if self._is_pandas else frame.column_names)]
        self.origin = Origin()

    def pieces(self, requests: Mapping[str, Request], rows: int | None) -> Iterator[Batch]:
        columns = {name: self._column(name, each.index) for name, each in requests.items()}
        yield Batch(columns, Places.of(self.origin, range(len(self._frame))))

    def _column(self, name: str, index: int) -> Column:
        if not self._is_pandas:
            return pl.Series(self._frame.column(index))
        series = self._frame.iloc[:, index]
        column, zone = _from_pandas(series), getattr(series.dtype, "tz", None)
        if zone is None or isinstance(column, np.ndarray):
            return column
        self.origin.notation(name).offset = zone.utcoffset(None)  # None unless it is fixed
        named = getattr(zone, "key", None) or getattr(zone, "zone", None)
        return column.dt.replace_time_zone("UTC").dt.convert_time_zone(named or "UTC")


def _from_pandas(series: Any) -> Column:
    """Polars' own conversion needs pyarrow for all but NumPy types, and refuses mixed objects."""
    dtype = series.dtype
    if dtype.name == "category":
        labels, codes = _from_pandas(dtype.categories.to_series()), series.cat.codes.to_numpy().astype(np.int64)
        if isinstance(labels, pl.Series):
            labels = labels.cast(pl.Enum(labels)) if labels.dtype == pl.String else labels
            return labels.gather(pl.Series(codes).replace(-1, None))
    elif getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(series.array.__arrow_array__())
    elif dtype.kind in "Mm":
        if getattr(dtype, "tz", None):
            series = series.dt.tz_convert(None)
        return pl.Series((series.dt.as_unit("us") if series.dt.unit == "s" else series).to_numpy())
    elif dtype.kind in "biuf" and isinstance(dtype, np.dtype):
        return pl.Series(series.to_numpy())
    elif dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values = pl.Series(series.to_numpy(dtype=dtype.numpy_dtype, na_value=0))
        return values.set(pl.Series(series.isna().to_numpy()), None)
    cells = series.to_numpy(dtype=object, copy=True)
    cells[series.isna().to_numpy()] = None
    return from_objects(cells.tolist())
