"""Finding a table's header among its first rows, and with it a text file's separator."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl

from .columns import as_text

Row = list[str]

SAMPLE_ROWS = 200
_SEPARATORS = ",\t;|"


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()


class Sought(NamedTuple):
    """The columns that the user named, and those that roles have by default."""

    named: Collection[str] = ()
    usual: Collection[str] = ()

    def score(self, row: Row) -> tuple[int, int, int]:
        """One that holds none is judged by its cells without digits, so that an error lists the likeliest columns."""
        cells = set(map(fold, row))
        named, usual = (len(cells & set(map(fold, names))) for names in self)
        return named, usual, 0 if named or usual else sum(bool(re.fullmatch(r"\D+", cell)) for cell in row)

    def header_among(self, rows: Sequence[Row]) -> int:
        """The first row that holds the most of them."""
        return max(range(len(rows)), key=lambda at: self.score(rows[at]))


def without_repeated_headers(frame: pl.DataFrame, names: Row) -> pl.DataFrame:
    """Blanks the rows that repeat the header, as in files that were joined."""
    columns = [(column, name) for column, name in zip(frame, names, strict=False) if name]
    if not columns or any(column.dtype != pl.String for column, _ in columns):
        return frame
    is_header = columns[-1][0].str.contains(columns[-1][1], literal=True)
    if not is_header.any():
        return frame
    for column, name in columns:
        is_header &= as_text(column.str.strip_chars_start("\ufeff#").str.strip_chars(' "')).eq_missing(name)
    return frame.select(pl.when(~is_header.fill_null(False)).then(pl.all()))


class Dialect(NamedTuple):
    separator: str
    names: Row
    width: int  # Cells in a regular row, counting the empty ones after trailing separators.
    header_row: int  # From 1.
    header_bytes: int  # Up to the first row of data.
    bare_returns: bool  # Lines end in CR alone.
    spaced: bool  # Separators may be followed by spaces.
    sample: list[Row]  # The first rows of data.


@contextmanager
def csv_rows(text: str | Sequence[str], separator: str, *, strict: bool = False) -> Iterator[Any]:
    """The csv module's reader, without its limit on the size of a cell."""
    limit = csv.field_size_limit(2**31 - 1)
    try:
        lines = io.StringIO(text, newline="") if isinstance(text, str) else text
        yield csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    finally:
        csv.field_size_limit(limit)


def extent(row: Row) -> int:
    """The number of cells up to the last one that is not blank."""
    count = len(row)
    while count and not row[count - 1].strip():
        count -= 1
    return count


def find_dialect(head: str, sought: Sought) -> Dialect:
    lines = io.StringIO(head, newline="").readlines()[:SAMPLE_ROWS]
    declared = re.match(r'"?sep=([\t -~])"?[\t;|, ]*\r?$', lines[0], re.IGNORECASE)
    dialects = [_dialect(lines, separator, sought) for separator in (declared[1] if declared else _SEPARATORS)]
    return max(dialects, key=lambda dialect: (sought.score(dialect.names), len(dialect.names)))


def _dialect(lines: list[str], separator: str, sought: Sought) -> Dialect:
    rows, line_counts = [], []
    with csv_rows(lines, separator) as reader:
        for row in reader:
            # numpy.savetxt marks the header as a comment.
            rows.append([cell.strip() for cell in [row[0].removeprefix("# "), *row[1:]]] if row else [])
            line_counts.append(reader.line_num)
    at = sought.header_among(rows)
    sample = [row for row in rows[at + 1 :] if any(row)]
    names = rows[at][: max(map(extent, [rows[at], *sample]))]
    usual_width = Counter(map(len, sample)).most_common(1)[0][0] if sample else 0
    return Dialect(
        separator,
        names,
        width=max(len(names), usual_width),
        header_row=at + 1,
        header_bytes=len("".join(lines[: line_counts[at]]).encode()),
        bare_returns=not any(line.endswith("\n") for line in lines),
        spaced=any(separator + " " in line for line in lines),
        sample=sample,
    )
