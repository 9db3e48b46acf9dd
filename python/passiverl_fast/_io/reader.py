"""One table, from one or more files or from a frame."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from .batch import Batch
from .columns import new_categorical
from .delimited import DelimitedFile
from .errors import explained
from .frames import ForeignFrame, ParquetFile, PolarsFrame
from .paths import expand, format_to_read
from .records import JsonFile
from .source import Kind, Request, Source


class TableReader:
    """The names of the columns; rows are read on demand."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self.names = list(sources[0].names)
        # A column that only later files have is listed too, so that its absence elsewhere is never passed over.
        for source in sources[1:]:
            known = set(map(_fold, self.names))
            self.names += [name for name in source.names if _fold(name) not in known]

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case or outer spaces."""
        index = _find(name, self.names, self._sources[0])
        return None if index is None else self.names[index]

    def require(self, name: str) -> str:
        return self.names[_require(name, self.names, self._sources[0])]

    def read(self, wanted: Mapping[str, Kind]) -> Batch:
        """All rows of these columns. A text column that is also needed as labels must be wanted as "label"."""
        return Batch.concat(list(self._pieces(wanted, None)))

    def batches(self, wanted: Mapping[str, Kind], rows: int = 2_000_000) -> Iterator[Batch]:
        """The same rows, in bounded memory, in batches of at most `rows`. None is empty."""
        if rows < 1:
            raise ValueError(f"rows must be at least 1, not {rows!r}")
        waiting: list[Batch] = []
        count = 0
        for piece in self._pieces(wanted, rows):
            if count and count + len(piece) > rows:
                yield Batch.concat(waiting)
                waiting, count = [], 0
            if len(piece) >= rows:
                yield from (piece.slice(start, start + rows) for start in range(0, len(piece), rows))
            elif len(piece):
                waiting.append(piece)
                count += len(piece)
        if count:
            yield Batch.concat(waiting)

    def _pieces(self, wanted: Mapping[str, Kind], rows: int | None) -> Iterator[Batch]:
        categoricals = {name: new_categorical() for name in wanted}
        # Every file's columns are checked before any is read.
        plans = [
            {name: Request(_require(name, source.names, source), wanted[name], categoricals[name]) for name in wanted}
            for source in self._sources
        ]
        for source, requests in zip(self._sources, plans, strict=True):
            with explained(f"cannot read {_title(source)}"):
                yield from source.pieces(requests, rows)


def open_table(source: object) -> TableReader:
    """A table from a path, a glob, a list of those, or a pandas, Polars or Arrow table."""
    patterns: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not patterns:
        raise ValueError("the list of files is empty")
    if all(isinstance(pattern, str | os.PathLike) for pattern in patterns):
        return TableReader([_open_file(path) for pattern in patterns for path in expand(pattern)])
    with explained("cannot read the table"):
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return TableReader([PolarsFrame(source)])
        libraries = {base.__module__.partition(".")[0] for base in type(source).__mro__}
        if libraries & {"pandas", "pyarrow"} and hasattr(source, "columns"):
            return TableReader([ForeignFrame(source)])
    raise TypeError(f"expected a path, a glob, or a pandas, Polars or Arrow table, not {type(source).__name__}")


def _open_file(path: Path) -> Source:
    file_format = format_to_read(path)
    with explained(f"cannot read {path}"):
        if file_format == "parquet":
            return ParquetFile(path)
        return DelimitedFile(path) if file_format in ("csv", "tsv") else JsonFile(path)


def _title(source: Source) -> str:
    return source.origin.name or "the table"


def _fold(name: str) -> str:
    return name.strip().casefold()


def _find(name: str, names: list[str], source: Source) -> int | None:
    matches = [index for index, each in enumerate(names) if each == name]
    matches = matches or [index for index, each in enumerate(names) if _fold(each) == _fold(name)]
    if len(matches) > 1:
        raise ValueError(f"{_title(source)} has more than one column {name!r}: {[names[index] for index in matches]!r}")
    return matches[0] if matches else None


def _require(name: str, names: list[str], source: Source) -> int:
    index = _find(name, names, source)
    if index is None:
        raise ValueError(f"{_title(source)} has no column {name!r}; its columns are {', '.join(map(repr, names))}")
    return index
