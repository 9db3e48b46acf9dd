"""A frame as a table that fits the terminal without cutting a number short."""

from __future__ import annotations

import math
import shutil
from itertools import groupby
from typing import Any, NamedTuple

import polars as pl
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .text import harmless

MOST_ROWS, ROWS_AT_EACH_END = 100, 15
NARROWEST_LABEL = 12
GAP = 2
HEADINGS = {
    "direct_low": "95%\nlow",
    "direct_high": "95%\nhigh",
    "adp_low": "95%\nlow",
    "adp_high": "95%\nhigh",
    "extrapolated": "extra-\npolated",
    "disagree": "",
}


class Column(NamedTuple):
    name: str
    heading: str
    cells: list[str]
    width: int
    is_text: bool
    style: str


def terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, 20)


def print_table(frame: pl.DataFrame, n_labels: int, digits: int) -> None:
    n_hidden = len(frame) - 2 * ROWS_AT_EACH_END if len(frame) > MOST_ROWS else 0
    if n_hidden:
        frame = frame[[*range(ROWS_AT_EACH_END), *range(len(frame) - ROWS_AT_EACH_END, len(frame))]]
    numbers = [column for column in frame.get_columns()[n_labels:] if _says_something(column)]
    decimals = _decimals([column for column in numbers if column.dtype.is_float()], digits)
    labels = [_label_column(column) for column in frame.get_columns()[:n_labels]]
    others = [_column(column, decimals) for column in numbers]

    width = terminal_width()
    # Tight gaps, then folded labels, and as a last resort several tables.
    gap = GAP if _width(labels + others, GAP) <= width else 1
    labels = _narrowed(labels, width - _width(others, gap) - gap)
    for part in _parts(others, width - _width(labels, gap) - gap, gap):
        console = Console(width=max(width, _width(labels + part, gap) + gap))
        console.print()
        console.print(_table(labels + part, gap, has_break=n_hidden > 0))
    if n_hidden:
        console.print(Text(f"{n_hidden:,} rows are not shown; --output or a pipe gets them all."))


def _says_something(column: pl.Series) -> bool:
    if column.name == "extrapolated":
        return bool((column >= 0.005).any())
    return column.any() if column.name == "disagree" else column.null_count() < len(column)


def _decimals(columns: list[pl.Series], digits: int) -> int:
    """One number of decimals for all the values, so that they can be compared at a glance."""
    sizes = [abs(value) for column in columns if column.name != "extrapolated" for value in column if value]
    largest = max(filter(math.isfinite, sizes), default=1.0)
    return max(0, digits - 1 - math.floor(math.log10(largest)))


def _cell(name: str, value: Any, decimals: int) -> str:
    if name == "disagree":
        return "*" if value else ""
    if not isinstance(value, float):
        return "" if value is None else f"{value:,}" if name in ("visits", "episodes") else harmless(str(value))
    if math.isnan(value):
        return "-" if name.endswith(("_low", "_high")) else "?"
    if name == "extrapolated":
        return f"{value:.0%}"
    if decimals > 9 or abs(value) >= 1e12:
        return f"{value:.4g}"
    return f"{value:.1g}" if value and not round(value, decimals) else f"{value:z,.{decimals}f}"


def _measured(column: pl.Series, heading: str, cells: list[str], style: str = "") -> Column:
    width = max(1, *map(cell_len, [*heading.split("\n"), *cells]))
    return Column(column.name, heading, cells, width, not column.dtype.is_numeric(), style)


def _folded(name: str) -> str:
    return harmless(name).replace("_", "_\n", 1 if len(name) > 8 else 0)


def _label_column(column: pl.Series) -> Column:
    return _measured(column, _folded(column.name), ["" if label is None else harmless(str(label)) for label in column])


def _column(column: pl.Series, decimals: int) -> Column:
    name = column.name
    style = "dim" if name.endswith(("_low", "_high")) else "bold red" if name == "disagree" else ""
    return _measured(column, HEADINGS.get(name, _folded(name)), [_cell(name, v, decimals) for v in column], style)


def _width(columns: list[Column], gap: int) -> int:
    return sum(column.width + gap for column in columns) - gap


def _narrowed(labels: list[Column], room: int) -> list[Column]:
    cap = min(max(column.width for column in labels), terminal_width())
    while cap > NARROWEST_LABEL and sum(min(column.width, cap) + 1 for column in labels) - 1 > room:
        cap -= 1
    return [column._replace(width=min(column.width, cap)) if column.is_text else column for column in labels]


def _parts(columns: list[Column], room: int, gap: int) -> list[list[Column]]:
    """Runs of columns that fit. An estimate stays beside its interval."""
    parts: list[list[Column]] = [[]]
    for _, related in groupby(columns, lambda column: column.name.partition("_")[0]):
        group = list(related)
        if parts[-1] and _width(parts[-1] + group, gap) > room:
            parts.append([])
        parts[-1] += group
    return parts


def _table(columns: list[Column], gap: int, has_break: bool) -> Table:
    table = Table(box=None, padding=(0, gap, 0, 0), pad_edge=False)
    for column in columns:
        table.add_column(
            Text(column.heading),
            justify="left" if column.is_text else "right",
            width=column.width,
            overflow="fold",
            style=column.style,
        )
    for row, cells in enumerate(zip(*(column.cells for column in columns), strict=True)):
        if has_break and row == ROWS_AT_EACH_END:
            table.add_row(*":" * len(columns))
        table.add_row(*map(Text, cells))
    return table
