"""The reader that suits a source."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl

from .._checks import instance, show
from .._errors import InputError
from .delimited import DelimitedFile
from .errors import explained
from .file_names import expand_all
from .files import File
from .frames import ForeignFrame, ParquetFile, PolarsFrame, read_arrow, read_stream, read_xes
from .header import Sought
from .reader import TableReader
from .records import JsonFile
from .source import Source
from .workbooks import Sheet


def open_table(
    source: object,
    sought: Sought = Sought(),  # noqa: B008
    *,
    encoding: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> TableReader:
    """A table from a path, a folder, a glob, a list of those, or a pandas, Polars or Arrow table."""
    if isinstance(source, TableReader):
        return source
    for name, text in (("encoding", encoding), ("sheet", sheet)):
        instance(name, "" if text is None else text, str, "a name")
    if decimal not in (None, ".", ","):
        raise InputError("{decimal} must be '.' or ',', not {}", show(decimal))
    patterns: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if not patterns:
        raise ValueError("the list of files is empty")
    sources, files = [], []
    if all(isinstance(pattern, str | os.PathLike) for pattern in patterns):
        for path in expand_all(patterns):
            with explained(f"cannot read {path}"):
                files.append(File(path, encoding))
                sources.append(_open_file(files[-1], sought, sheet))
    elif encoding is not None:
        raise InputError("{encoding} is for text files, not for a table in memory")
    else:
        with explained("cannot read the table"):
            sources.append(_open_frame(source))
    if sheet is not None and not any(isinstance(each, Sheet) for each in sources):
        raise InputError("{sheet} is for workbooks, and the source is not one")
    for each in sources:
        each.origin.decimal_mark = decimal
    return TableReader(sources, files)


def _open_frame(source: Any) -> Source:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return PolarsFrame(source)
    libraries = {base.__module__.partition(".")[0] for base in type(source).__mro__}
    if libraries & {"pandas", "pyarrow"} and hasattr(source, "columns"):
        return ForeignFrame(source)
    if hasattr(source, "__arrow_c_stream__"):
        return PolarsFrame(read_stream(source))
    raise TypeError(f"expected a path, a glob, or a pandas, Polars or Arrow table, not {type(source).__name__}")


def _open_file(file: File, sought: Sought, sheet: str | None) -> Source:
    match file.format:
        case "parquet":
            return ParquetFile(file)
        case "arrow":
            return PolarsFrame(read_arrow(file), file.name)
        case "xes":
            return PolarsFrame(read_xes(file), file.name)
        case "xlsx":
            return Sheet(file, sheet, sought)
        case "json" | "jsonl":
            return JsonFile(file)
    return DelimitedFile(file, sought)
