"""Chooses the picture that suits a set of states."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._kernels.arrays import Flags, Floats, Integers
from ..._labels.labels import GridCells, Labels
from .canvas import BLUE, Marks, literal
from .dots import Series, plot_along, plot_ranking, positions
from .heat_map import plot_heat_map
from .lattice import Lattice


def _as_moves(entry: Any, cells: GridCells) -> Any:
    if isinstance(entry, Mapping):
        return {cells.moves[action]: chance for action, chance in entry.items()}
    return None if entry is None else cells.moves[entry]


def plot_values(
    states: Labels,
    values: Floats,
    *,
    visits: Integers | None = None,
    is_ending: Flags | None = None,
    actions: Sequence[Any] | None = None,
    interval: tuple[Floats, Floats] | None = None,
    title: str = "",
    ax: Any = None,
) -> Any:
    """A heat map or grid world for two-part states that fill enough of one, and otherwise dots."""
    limits = np.full((2, len(values)), np.nan) if interval is None else np.asarray(interval, np.float64)
    if limits.shape != (2, len(values)):
        raise ValueError(f"interval must be (low, high) for {len(values):,} states, not of the shape {limits.shape}")
    marks = Marks.of(len(states), visits, is_ending)
    series = [Series("", BLUE, values, limits)]
    if isinstance(states, GridCells) and actions is not None:
        actions = [
            "exit" if ends else _as_moves(each, states) for each, ends in zip(actions, marks.is_ending, strict=True)
        ]
    if (lattice := Lattice.of(states)) is not None:
        ax = plot_heat_map(lattice, values, marks, limits, actions, ax)
    elif (at := positions(states)) is not None:
        ax = plot_along(at, series, marks, ax)
    else:
        ax = plot_ranking(states, series, marks, ax)
    ax.set_title(literal(title, 80), fontsize="medium")
    return ax
