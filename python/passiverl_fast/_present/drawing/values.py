"""Chooses the picture that suits a set of states."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._kernels.arrays import Floats, Integers
from ..._labels.labels import Labels
from .canvas import FEW_VISITS, literal
from .heat_map import plot_heat_map
from .lattice import Lattice
from .ranking import plot_ranking


def plot_values(
    states: Labels,
    values: Floats,
    *,
    visits: Integers | None = None,
    actions: Sequence[Any] | None = None,
    interval: tuple[Floats, Floats] | None = None,
    title: str = "",
    ax: Any = None,
) -> Any:
    """A heat map or grid world for two-part states that fill enough of one, and otherwise the sorted values."""
    limits = np.full((2, len(values)), np.nan) if interval is None else np.asarray(interval, np.float64)
    if limits.shape != (2, len(values)):
        raise ValueError(f"interval must be (low, high) for {len(values):,} states, not of the shape {limits.shape}")
    # A value with no visits is that of an ending, which is exact.
    is_rare = np.zeros(len(values), bool) if visits is None else (visits > 0) & (visits < FEW_VISITS)
    if (lattice := Lattice.of(states)) is None:
        ax = plot_ranking(states, values, is_rare, limits, ax)
    else:
        ax = plot_heat_map(lattice, values, is_rare, limits, actions, ax)
    ax.set_title(literal(title, 80), fontsize="medium")
    return ax
