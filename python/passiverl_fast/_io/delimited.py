"""CSV and its relatives, block by block: Polars parses a regular block, and the csv module sorts out the rest."""

import csv
import re
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from .._checks import show
from . import files
from .batch import Batch
from .columns import Array, as_text, is_text
from .errors import POLARS_ERRORS
from .files import File, count_byte
from .header import Row, Sought, csv_rows, extent, find_dialect, without_repeated_headers
from .numerals import decimal_marks_shown
from .origin import DecimalHint, Origin, Places
from .source import Request

Schema = dict[str, pl.DataType]


class DelimitedFile:
    def __init__(self, file: File, sought: Sought) -> None:
        self._file = file
        self._dialect = find_dialect(file.head(), sought)
        self.names, sample = self._dialect.names, self._dialect.sample
        if not self.names:
            raise ValueError(f"{file.name}: the file is empty")
        self._first_row = dict(enumerate(sample[0])) if sample else {}
        hint = _decimal_hint(sample, self._dialect.separator)
        self._expects_points = hint.shown == "." or hint.point_is_usual
        self.origin = Origin(file.name, is_text=True, decimal_hint=hint)

    def pieces(self, requests: Mapping[str, Request], rows: int | None) -> Iterator[Batch]:
        dialect = self._dialect
        # Unwanted columns are parsed too: Polars does not notice a row that is too long unless it reads them all.
        careful: Schema = {str(index): pl.String() for index in range(dialect.width)}
        typed = careful | {str(each.index): dtype for each in requests.values() if (dtype := self._fast_type(each))}
        schemas = [typed] if typed == careful else [typed, careful]
        # A header of our own keeps Polars from taking the width, or a compression, from a block's first row.
        header = (dialect.separator.join(careful) + "\n").encode()
        first_row = dialect.header_row + 1
        for block in self._file.blocks(files.BLOCK_BYTES, skip=dialect.header_bytes, prefix=header, quoted=True):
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
            # Polars pads a short row with nulls, so only a count of the separators tells it from empty cells.
            if frame.to_series(-1).has_nulls():
                absent = (len(frame) + 1) * (dialect.width - 1) - _count_unquoted(block, dialect.separator)
                if absent not in (0, len(_blank_rows(frame)) * (dialect.width - 1)):
                    return None
            frame = without_repeated_headers(frame, self.names)
            return frame, _blank_rows(frame)
        return None

    def _parse_irregular(self, block: bytes, first_row: int) -> tuple[pl.DataFrame, Array]:
        """The same for a block with loose quoting or rows of other lengths, or an error that names the row."""
        separator = self._dialect.separator
        width = len(self.names)
        text = block.decode().partition("\n")[2].replace("\r\r\n", "\r\n")
        if '" ' in text:  # The csv module allows no spaces after a closing quote.
            text = re.sub(f'((?:^|[{re.escape(separator)}\r\n]) *"(?:[^"]++|"")*+") *', r"\1", text)
        cells: list[str] = []
        try:
            with csv_rows(text, separator, strict=True) as reader:
                for row in reader:
                    used = width if len(row) == width else extent(row)
                    if used > width or (used and len(row) < width):
                        where = self.origin.where(first_row + len(cells) // width)
                        raise ValueError(
                            f"{where}: the header has {width} columns, but the row has {len(row)}: {show(row)}"
                        )
                    cells += row[:width] if used else [""] * width
        except csv.Error as error:
            where = self.origin.where(first_row + len(cells) // width)
            raise ValueError(f"{where}: a quote is out of place or never closed ({error})") from None
        frame = pl.DataFrame(pl.Series(str(index), cells[index::width], dtype=pl.String) for index in range(width))
        frame = without_repeated_headers(frame, self.names)
        return frame, _blank_rows(frame)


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
