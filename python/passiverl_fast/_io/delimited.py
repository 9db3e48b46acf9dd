"""CSV and its relatives, block by block: Polars parses a regular block, and the csv module sorts out the rest."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from . import source
from .batch import Batch
from .columns import Array, as_text, is_text
from .dialect import Row, extent, find_dialect
from .errors import POLARS_ERRORS
from .numerals import decimal_marks_shown
from .origin import DecimalHint, Origin, Places
from .source import Request, count_byte, read_blocks, read_head

_TOTALS = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt):?", re.IGNORECASE)

Schema = dict[str, pl.DataType]


class DelimitedFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._dialect, sample = find_dialect(read_head(path))
        except csv.Error as error:
            raise ValueError(f"{path}: cannot find the header ({error})") from None
        self.names = self._dialect.names
        if not self.names:
            raise ValueError(f"{path}: the file is empty")
        self._first_row = dict(enumerate(sample[0])) if sample else {}
        hint = _decimal_hint(sample, self._dialect.separator)
        self._expects_points = hint.shown == "." or hint.point_is_usual
        self.origin = Origin(str(path), is_text=True, decimal_hint=hint)

    def pieces(self, requests: Mapping[str, Request], rows: int | None) -> Iterator[Batch]:
        dialect = self._dialect
        # Unwanted columns are parsed too: Polars does not notice a row that is too long unless it reads them all.
        careful: Schema = {str(index): pl.String() for index in range(dialect.width)}
        typed = careful | {str(each.index): dtype for each in requests.values() if (dtype := self._fast_type(each))}
        schemas = [typed] if typed == careful else [typed, careful]
        # A header of our own keeps Polars from taking the width, or a compression, from a block's first row.
        header = (dialect.separator.join(careful) + "\n").encode()
        first_row = dialect.header_row + 1
        blocks = read_blocks(self._path, source.BLOCK_BYTES, skip=dialect.header_bytes, prefix=header, quoted=True)
        for block, is_last in blocks:
            if dialect.bare_returns:
                block = block.replace(b"\r", b"\n")
            if any(self.origin.notation(name).decimal_mark == "," for name in requests):
                schemas = [careful]
            frame, blank = self._parse_regular(block, schemas) or self._parse_irregular(block, first_row)
            numbers: range | Array = range(first_row, first_row + len(frame))
            first_row += len(frame)
            if len(blank):
                numbers = np.delete(np.arange(first_row - len(frame), first_row), blank)
                frame = frame.filter(~pl.int_range(pl.len()).is_in(pl.Series(blank, dtype=pl.Int64).implode()))
            if is_last and len(frame):
                self._refuse_totals(frame, int(numbers[-1]))
            frame = frame.cast(
                {str(each.index): each.categorical for each in requests.values() if each.kind == "label"}
            )
            columns = {name: frame[str(each.index)] for name, each in requests.items()}
            for name, column in columns.items():
                if column.dtype == pl.Float64:
                    self._settle_points(name, column, block)
            yield Batch(columns, Places.of(self.origin, numbers))

    def _fast_type(self, request: Request) -> pl.DataType | None:
        example = self._first_row.get(request.index, "")
        if request.kind == "number" and self._expects_points:
            return pl.Float64()
        if request.kind == "flag" and example.lower() in ("true", "false"):
            return pl.Boolean()
        return pl.Int64() if request.kind == "time" and example.isdecimal() else None

    def _settle_points(self, name: str, column: pl.Series, block: bytes) -> None:
        """Record that a point was read as the decimal mark, so that no other block can read it otherwise."""
        notation = self.origin.notation(name)
        if notation.decimal_mark is None and ((column != column.floor()).any() or b".000" in block):
            notation.decimal_mark = "."

    def _parse_regular(self, block: bytes, schemas: list[Schema]) -> tuple[pl.DataFrame, Array] | None:
        """The rows, and which are blank; None unless Polars can be trusted with the block."""
        dialect = self._dialect
        if dialect.spaced and b'"' in block and b' "' in block:
            return None
        for schema in schemas:
            try:
                frame = pl.read_csv(block, separator=dialect.separator, schema=schema)
            except POLARS_ERRORS:
                continue
            if any(as_text(column).count() for column in frame.get_columns()[len(self.names) :]):
                return None
            blank = _blank_rows(frame)
            # Polars pads a short row with nulls, so only a count of the separators tells it from empty cells.
            if frame.to_series(-1).has_nulls():
                absent = (len(frame) + 1) * (dialect.width - 1) - _count_unquoted(block, dialect.separator)
                if absent not in (0, len(blank) * (dialect.width - 1)):
                    return None
            return frame, blank
        return None

    def _parse_irregular(self, block: bytes, first_row: int) -> tuple[pl.DataFrame, Array]:
        """The same for a block with loose quoting or rows of other lengths, or an error that names the row."""
        separator, width = self._dialect.separator, len(self.names)
        text = re.sub(f'" +(?=[{re.escape(separator)}\r\n]|$)', '"', block.decode().partition("\n")[2])
        text = text.replace("\r\r\n", "\r\n")
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
        cells: list[str] = []
        try:
            for row in reader:
                if len(row) != width:
                    used = extent(row)
                    if used > width or (used and len(row) < width):
                        where = self.origin.where(first_row + len(cells) // width)
                        raise ValueError(
                            f"{where}: the header has {width} columns, but the row has {len(row)}: {row!r}"
                        )
                    row = row[:width] if used else [""] * width
                cells += row
        except csv.Error as error:
            where = self.origin.where(first_row + len(cells) // width)
            raise ValueError(f"{where}: a quote is out of place or never closed ({error})") from None
        frame = pl.DataFrame(pl.Series(str(index), cells[index::width], dtype=pl.String) for index in range(width))
        return frame, _blank_rows(frame)

    def _refuse_totals(self, frame: pl.DataFrame, row: int) -> None:
        cells = [as_text(column.tail(1))[0] for column in frame.get_columns()[: len(self.names)]]
        index = next(index for index, cell in enumerate(cells) if cell)
        column = frame.to_series(index)
        if None in cells and _TOTALS.fullmatch(cells[index]) and (column == column[-1]).sum() == 1:
            raise ValueError(
                f"{self.origin.where(row)}, column {self.names[index]!r}: "
                f"{cells[index]!r} starts what looks like a totals row; remove it"
            )


def _decimal_hint(sample: list[Row], separator: str) -> DecimalHint:
    marks = decimal_marks_shown(pl.Series([cell for row in sample for cell in row], dtype=pl.String))
    shown = marks[0] if len(marks) == 1 else None
    if separator == ";":  # The custom of countries that write 1.234 for a thousand and more.
        return DecimalHint(shown, point_is_usual=False)
    # Elsewhere 1,2 may well be a label, so it only casts doubt.
    return DecimalHint(None, point_is_usual=False) if shown == "," else DecimalHint(shown)


def _blank_rows(frame: pl.DataFrame) -> Array:
    rows = None
    for column in sorted(frame.get_columns(), key=is_text):  # Typed columns are the quickest to rule rows out.
        cells = column if rows is None else column[rows]
        found = (as_text(cells) if is_text(cells) else cells).is_null().arg_true()
        rows = found if rows is None else rows[found]
        if rows.is_empty():
            break
    return np.asarray(rows)


def _count_unquoted(block: bytes, separator: str) -> int:
    if b'"' not in block:
        return count_byte(block, separator)
    data = np.frombuffer(block, dtype=np.uint8)
    quoted = np.logical_xor.accumulate(data == ord('"'))
    return int(np.count_nonzero((data == ord(separator)) & ~quoted))
