"""Finding the separator and the header in the first lines of a delimited file."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

_SEPARATORS = "\t;|,"
_SAMPLE_LINES = 200
_STARTS_AS_NUMBER = re.compile(r"[-+]?[.,]?\d")

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    separator: str
    names: Row
    width: int  # Cells in a regular row, counting the empty ones after trailing separators.
    header_row: int  # From 1.
    header_bytes: int  # Up to the first row of data.
    bare_returns: bool  # Lines end in CR alone.
    spaced: bool  # Separators may be followed by spaces.


def extent(row: Row) -> int:
    """The number of cells up to the last one that is not blank."""
    count = len(row)
    while count and not row[count - 1].strip():
        count -= 1
    return count


def find_dialect(head: str) -> tuple[Dialect, list[Row]]:
    """The dialect, and the first rows of data."""
    lines = list(islice(io.StringIO(head, newline=""), _SAMPLE_LINES))
    declared = re.match(r'"?sep=([\t -~])"?[\t;|, ]*\r?$', lines[0], re.IGNORECASE)
    options = [_try_separator(lines, each, int(bool(declared))) for each in (declared[1] if declared else _SEPARATORS)]
    return max(options, key=lambda option: _plausibility(*option))


def _plausibility(dialect: Dialect, rows: list[Row]) -> tuple[bool, bool, float, int]:
    regular = sum(len(row) == dialect.width for row in rows) / len(rows) if rows else 0.5
    return len(dialect.names) > 1 and regular > 0, _is_wordy(dialect.names), round(regular, 1), len(dialect.names)


def _try_separator(lines: list[str], separator: str, skip: int) -> tuple[Dialect, list[Row]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line_counts = [], []
    for row in reader:
        rows.append([cell.strip() for cell in row] if reader.line_num > skip else [])
        line_counts.append(reader.line_num)
    usual_extent = _commonest([extent(row) for row in rows if any(row)])
    at = _header_index(rows, usual_extent)
    header, data = rows[at], [row for row in rows[at + 1 :] if any(row)]
    names = header[: max(extent(header), usual_extent)]
    if names:
        names[0] = names[0].removeprefix("# ")  # As numpy.savetxt writes it.
    dialect = Dialect(
        separator,
        names,
        width=max(len(names), _commonest([len(row) for row in data])),
        header_row=at + 1,
        header_bytes=len("".join(lines[: line_counts[at]]).encode()),
        bare_returns=not any(line.endswith("\n") for line in lines),
        spaced=any(separator + " " in line for line in lines),
    )
    return dialect, data


def _commonest(counts: list[int]) -> int:
    """Of equally common counts, the latest: titles come first."""
    return Counter(reversed(counts)).most_common(1)[0][0] if counts else 0


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_wordy(row: Row) -> bool:
    return not any(_STARTS_AS_NUMBER.match(cell) for cell in row)


def _header_index(rows: list[Row], width: int) -> int:
    """The first row about as wide as the data, unless it looks like a title and a better header follows."""
    wide = [at for at, row in enumerate(rows) if len(row) >= width and _filled(row) + (row[:1] == [""]) > width / 2]
    wide = [at for at in wide if any(rows[at])] or [0]
    data_has_numbers = not _is_wordy(rows[wide[-1]])
    wordy = [at for at in wide if at < wide[0] + 20 and _is_wordy(rows[at])] if data_has_numbers else []
    for at in wide:
        row = rows[at]
        rival = next((later for later in wordy if later > at), None)
        if rival is None:
            break
        is_set_apart = row[0].startswith("#") or not any(rows[at + 1])
        if _is_wordy(row) and not is_set_apart and not (row[0] and _filled(row) < _filled(rows[rival])):
            break
    # A header that is too short for its rows is still the header; those rows are then refused.
    if at and not _is_wordy(rows[at]) and _is_wordy(rows[at - 1]) and _filled(rows[at - 1]) > max(1, width / 2):
        return at - 1
    return at
