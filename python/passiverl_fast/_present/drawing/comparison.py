"""Each state's direct estimate beside ADP's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._kernels.arrays import Array, Flags
from ..._labels.labels import Labels
from .canvas import BLUE, ORANGE, Marks
from .dots import MOST_NAMED, Series, plot_along, plot_ranking, positions


def plot_comparison(
    states: Labels, columns: Mapping[str, Array], is_ending: Flags | None = None, *, ax: Any = None
) -> Any:
    """`columns` are those of `compare`; the intervals and `disagree` may be absent."""
    nothing = np.full(len(states), np.nan)
    series = [
        Series(title, colour, columns[name], np.array([columns.get(f"{name}_{s}", nothing) for s in ("low", "high")]))
        for name, title, colour in (("direct", "direct", BLUE), ("adp", "ADP", ORANGE))
    ]
    marks = Marks.of(len(states), columns["visits"], is_ending)._replace(disagree=columns.get("disagree"))
    title = "Direct and ADP values" + ", with 95% intervals" * ("adp_low" in columns)
    if (at := positions(states)) is not None:
        ax = plot_along(at, series, marks, ax)
    else:
        codes = np.sort(np.argsort(-columns["visits"], kind="stable")[:MOST_NAMED])
        title += f"\nin the {MOST_NAMED} most visited of {len(states):,} states" * (len(states) > MOST_NAMED)
        ax = plot_ranking(states, series, marks, ax, codes)
    ax.set_title(title, fontsize="medium")
    return ax
