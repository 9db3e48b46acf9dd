"""A frame as a table that fits the terminal without cutting a number short."""

from __future__ import annotations

import math
import shutil
from itertools import groupby
from typing import Any

import polars as pl
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .text import harmless

MOST_ROWS, ROWS_AT_EACH_END = 100, 15
NARROWEST_LABEL = 12
HEADINGS = {
    "direct_low": "95%\nlow",
    "direct_high": "95%\nhigh",
    "adp_low": "95%\nlow",
    "adp_high": "95%\nhigh",
    "extrapolated": "extra-\npolated",
    "disagree": "",
    "difference_low": "95%\nlow",
    "difference_high": "95%\nhigh",
    "effective_episodes": "effective\nepisodes",
    "expected_visits": "expected\nvisits",
}


def terminal_width() -> int:
    return max(shutil.get_terminal_size().columns, 20)


def print_table(frame: pl.DataFrame, n_labels: int, digits: int) -> None:
    n_hidden = len(frame) - 2 * ROWS_AT_EACH_END if len(frame) > MOST_ROWS else 0
    if n_hidden:
        frame = frame[[*range(ROWS_AT_EACH_END), *range(len(frame) - ROWS_AT_EACH_END, len(frame))]]
    numbers = [column for column in frame.get_columns()[n_labels:] if _says_something(column)]
    decimals = _decimals([column for column in numbers if column.dtype.is_float()], digits)
    labels = frame.get_columns()[:n_labels]
    console = Console(width=terminal_width())

    def least_width(columns: list[pl.Series]) -> int:
        measured = Console(width=10_000).measure(_table(columns, 0, decimals, False)).maximum
        return measured + sum(1 + min(NARROWEST_LABEL, max(len(_label(cell)) for cell in [c.name, *c])) for c in labels)

    # Rich would cut numbers short, so what does not fit goes in a further table. An estimate stays by its interval.
    parts: list[list[pl.Series]] = [[]]
    for _, related in groupby(numbers, lambda column: column.name.partition("_")[0]):
        group = list(related)
        if parts[-1] and least_width(parts[-1] + group) > console.width:
            parts.append([])
        parts[-1] += group
    for part in parts:
        console = Console(width=max(terminal_width(), least_width(part)))
        console.print()
        console.print(_table(labels + part, n_labels, decimals, n_hidden > 0))
    if n_hidden:
        console.print(Text(f"{n_hidden:,} rows are not shown; --output or a pipe gets them all."))


def _says_something(column: pl.Series) -> bool:
    if column.name == "extrapolated":
        return bool((column >= 0.005).any())
    return column.any() if column.name == "disagree" else column.null_count() < len(column)


def _decimals(columns: list[pl.Series], digits: int) -> int:
    """One number of decimals for all the values, so that they can be compared at a glance."""
    sizes = [
        abs(value)
        for column in columns
        if column.name not in ("extrapolated", "effective_episodes")
        for value in column
        if value
    ]
    largest = max(filter(math.isfinite, sizes), default=1.0)
    return max(0, digits - 1 - math.floor(math.log10(largest)))


def _label(value: Any) -> str:
    return "" if value is None else harmless(str(value))


def _cell(name: str, value: Any, decimals: int) -> str:
    if name == "disagree":
        return "*" if value else ""
    if not isinstance(value, float):
        return f"{value:,}" if name in ("visits", "episodes") else _label(value)
    if math.isnan(value):
        return "-" if name.endswith(("_low", "_high")) else "?"
    if name in ("extrapolated", "effective_episodes"):
        return format(value, ".0%" if name == "extrapolated" else ",.0f")
    if decimals > 9 or abs(value) >= 1e12:
        return f"{value:.4g}"
    return f"{value:.1g}" if value and not round(value, decimals) else f"{value:z,.{decimals}f}"


def _table(columns: list[pl.Series], n_labels: int, decimals: int, has_break: bool) -> Table:
    table = Table(box=None, padding=(0, 1, 0, 0), pad_edge=False)
    cells = []
    for place, column in enumerate(columns):
        name = column.name
        is_label = place < n_labels
        is_number = column.dtype.is_numeric()
        table.add_column(
            Text(harmless(name) if is_label else HEADINGS.get(name, name)),
            justify="right" if is_number else "left",
            overflow="fold",
            no_wrap=is_number,
            style="dim" if name.endswith(("_low", "_high")) else "bold red" if name == "disagree" else "",
        )
        cells.append([_label(value) if is_label else _cell(name, value, decimals) for value in column])
    for number, row in enumerate(zip(*cells, strict=True)):
        if has_break and number == ROWS_AT_EACH_END:
            table.add_row(*":" * len(columns))
        table.add_row(*map(Text, row))
    return table
