"""Sources whose columns already have types: Parquet, Arrow and XES files, and Polars, Arrow and pandas tables."""

import base64
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from .._checks import optional
from .batch import Batch
from .columns import Column, from_objects, object_array
from .files import HEAD_BYTES, File
from .origin import Origin, Places
from .source import Request


def _allow_offsets(schema: bytes) -> None:
    """Polars panics on a zone such as +05:30, unless this switch of its own is set."""
    if re.search(rb"[-+]\d\d:\d\d", schema):
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def read_arrow(file: File) -> pl.DataFrame | pl.LazyFrame:
    with file.path.open("rb") as stream:
        head = stream.read(HEAD_BYTES)
    _allow_offsets(head)
    if head.startswith(b"ARROW1"):
        return pl.scan_ipc(file.path.absolute(), glob=False, hive_partitioning=False)
    return pl.read_ipc_stream(file.path.read_bytes())


def read_stream(source: Any) -> pl.DataFrame:
    _allow_offsets(str(getattr(source, "schema", "")).encode())
    return pl.DataFrame(source)


def read_xes(file: File) -> pl.DataFrame:
    rustxes = optional("rustxes")
    # It goes by the ending, and only in lower case.
    with file.opened() as stream, tempfile.TemporaryDirectory(prefix="passiverl-") as folder:
        plain = Path(folder, "log.xes")
        plain.write_bytes(stream.read())
        try:
            frame: pl.DataFrame = rustxes.import_xes(str(plain))[0]
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot read {file.name} as XES: {error}") from None
    return frame


class PolarsFrame:
    def __init__(self, frame: pl.DataFrame | pl.LazyFrame, name: str = "") -> None:
        self._frame = frame
        self._schema = frame.collect_schema()
        self.names = self._schema.names()
        self.origin = Origin(name)

    def pieces(self, requests: Mapping[str, Request], rows: int | None) -> Iterator[Batch]:
        selection = []
        for position, (name, each) in enumerate(requests.items()):
            dtype = self._schema[self.names[each.index]]
            if isinstance(dtype, pl.Enum):
                self.origin.notation(name).categories = tuple(dtype.categories)
            is_label_text = each.kind == "label" and dtype == pl.String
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
    def __init__(self, file: File) -> None:
        self._path = file.path
        _allow_offsets(base64.b64decode(pl.read_parquet_metadata(file.path).get("ARROW:schema", "")))
        super().__init__(self._scan(), file.name)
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
            array = self._frame.column(index)
            _allow_offsets(str(array.type).encode())
            if getattr(array.type, "ordered", False):
                dictionaries = (chunk.dictionary.to_pylist() for chunk in getattr(array, "chunks", [array]))
                self.origin.notation(name).categories = tuple(dict.fromkeys(chain.from_iterable(dictionaries)))
            return pl.Series(array)
        series = self._frame.iloc[:, index]
        if getattr(series.dtype, "ordered", False):
            self.origin.notation(name).categories = tuple(series.dtype.categories.tolist())
        column = _from_pandas(series)
        zone = getattr(series.dtype, "tz", None)
        if zone is None or isinstance(column, np.ndarray):
            return column
        self.origin.notation(name).offset = zone.utcoffset(None)  # None unless it is fixed
        named = getattr(zone, "key", None) or getattr(zone, "zone", None)
        return column.dt.replace_time_zone("UTC").dt.convert_time_zone(named or "UTC")


def _from_pandas(series: Any) -> Column:
    """Polars' own conversion needs pyarrow for all but NumPy types, and refuses mixed objects."""
    dtype = series.dtype
    if dtype.name == "category":
        labels = _from_pandas(dtype.categories.to_series())
        codes = series.cat.codes.to_numpy().astype(np.int64)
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
