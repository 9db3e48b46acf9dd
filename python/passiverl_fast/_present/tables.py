"""A few rows of a result, as text or HTML."""

from __future__ import annotations

import html
from collections.abc import Callable

import numpy as np

from .._kernels.arrays import Integers
from .._labels.labels import Labels

SHOWN_ROWS = 12

Rows = list[list[str]]


def number(value: np.number) -> str:
    return format(value, "," if value.dtype.kind == "i" else ".6g")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some_states(states: Labels, codes: Integers) -> str:
    return f"{counted(len(codes), 'state')} ({states.listing(codes[:3])}{', ...' if len(codes) > 3 else ''})"


def abridged(header: list[str], n_rows: int, cells: Callable[[int], list[str]]) -> Rows:
    """The header, and the first and last few rows."""
    if n_rows <= SHOWN_ROWS:
        return [header, *map(cells, range(n_rows))]
    half = SHOWN_ROWS // 2
    return [header, *map(cells, range(half)), ["..."] * len(header), *map(cells, range(n_rows - half, n_rows))]


def as_text(caption: str, rows: Rows, notes: list[str]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join([caption, *("  ".join(map(str.rjust, row, widths)) for row in rows), *notes])


def _escaped(text: str) -> str:
    """A dollar sign in an element of its own cannot start a formula in a notebook."""
    return html.escape(text).replace("$", "<span>$</span>")


def as_html(caption: str, rows: Rows, notes: list[str]) -> str:
    def line(tag: str, row: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in row) + "</tr>"

    body = line("th", rows[0]) + "".join(line("td", row) for row in rows[1:])
    return f"<table><caption>{_escaped(caption)}</caption>{body}</table>" + "".join(
        f"<p>{_escaped(note)}</p>" for note in notes
    )
