"""JSON Lines, block by block, and JSON arrays of records."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from . import files
from .batch import Batch
from .columns import Array, Column, from_objects
from .errors import POLARS_ERRORS
from .files import File, count_byte
from .origin import Origin, Places
from .source import Request

Record = dict[str, Any]


class JsonFile:
    """The columns of JSON Lines are the keys in its first lines. An array is read whole."""

    def __init__(self, file: File) -> None:
        self._file = file
        self.origin = Origin(file.name)
        head = file.head()
        self._array: dict[str, Column] | None = None
        if head.lstrip().startswith("["):
            self._array = self._parse_array(b"".join(file.blocks(files.BLOCK_BYTES)))
        columns = self._parse_lines(head.encode(), 1) if self._array is None else self._array
        self.names = list(columns)
        if not self.names:
            raise ValueError(f"{file.name}: the file has no records")
        # Types that either fit a later block or make Polars fail; nested ones could lose fields silently.
        self._plain_types = {
            name: column.dtype
            for name, column in columns.items()
            if isinstance(column, pl.Series) and column.dtype in (pl.Int64, pl.Float64, pl.Boolean, pl.String)
        }

    def pieces(self, requests: Mapping[str, Request], rows: int | None) -> Iterator[Batch]:
        keys = {name: self.names[each.index] for name, each in requests.items()}
        if self._array is not None:
            places = Places.of(self.origin, range(len(self._array[self.names[0]])))
            yield Batch({name: self._array[key] for name, key in keys.items()}, places)
            return
        schema = {key: self._plain_types.get(key) for key in keys.values()}
        first_line = 1
        for block in self._file.blocks(files.BLOCK_BYTES):
            columns = _parse_typed(block, schema) or self._parse_lines(block, first_line)
            count = max(map(len, columns.values()), default=0)
            line_count = count_byte(block, "\n") + (not block.endswith(b"\n"))
            numbers: range | Array = range(first_line, first_line + count)
            if count != line_count:
                numbers = first_line + np.flatnonzero([bool(line.strip()) for line in block.split(b"\n")])
            first_line += line_count
            absent = pl.repeat(None, len(numbers), eager=True)
            yield Batch({name: columns.get(key, absent) for name, key in keys.items()}, Places.of(self.origin, numbers))

    def _parse_lines(self, block: bytes, first_line: int) -> dict[str, Column]:
        try:
            if block.lstrip().startswith(b"{"):
                return dict(pl.read_ndjson(block, infer_schema_length=None).to_dict())
        except POLARS_ERRORS:
            pass  # Python's parser also takes NaN and mixed types, and can name the line at fault.
        lines = enumerate(block.decode().split("\n"), first_line)
        return _columns([self._record(self._load(line, row), row) for row, line in lines if line.strip()])

    def _parse_array(self, text: bytes) -> dict[str, Column]:
        return _columns([self._record(item, row) for row, item in enumerate(self._load(text.decode(), 1))])

    def _load(self, text: str, first_line: int) -> Any:
        try:
            return json.loads(text)
        except json.JSONDecodeError as error:
            where = self.origin.where(first_line + error.lineno - 1)
            excerpt = text[max(error.pos - 40, 0) : error.pos + 40]
            raise ValueError(f"{where}: {excerpt!r} is not a whole JSON record ({error.msg})") from None

    def _record(self, item: Any, row: int) -> Record:
        if isinstance(item, dict):
            return item
        raise ValueError(f"{self.origin.where(row)}: {item!r} is not a record with named fields")


def _parse_typed(block: bytes, schema: Mapping[str, pl.DataType | None]) -> dict[str, Column] | None:
    known = {key: dtype for key, dtype in schema.items() if dtype is not None}
    try:
        if len(known) == len(schema):
            return dict(pl.read_ndjson(block, schema=known).to_dict())
    except (*POLARS_ERRORS, OSError):
        pass
    return None


def _columns(records: list[Record]) -> dict[str, Column]:
    keys = dict.fromkeys(key for record in records for key in record)
    return {key: from_objects([record.get(key) for record in records]) for key in keys}
