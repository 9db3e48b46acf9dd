"""Direct estimates against ADP's."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._kernels.arrays import Array
from ..._labels.labels import Labels
from .canvas import BLUE, FEW_VISITS, GREY, RARE, RED, axes, legend, lighten, literal

MOST_NAMED = 12
MOST_INTERVALS = 100


def plot_comparison(states: Labels, columns: Mapping[str, Array], *, ax: Any = None) -> Any:
    """`columns` are those of `compare`; the intervals and `disagree` may be absent."""
    ax = axes(ax, 5.6, 5.2)
    adp, direct, visits = columns["adp"], columns["direct"], columns["visits"]
    is_drawn = np.isfinite(adp) & np.isfinite(direct)
    disagree = is_drawn & columns.get("disagree", False)
    is_rare = is_drawn & (visits > 0) & (visits < FEW_VISITS)
    is_few = is_drawn.sum() <= MOST_INTERVALS

    keys = {}
    for text, colour, group in (
        (RARE, GREY, is_rare),
        ("state", BLUE, is_drawn & ~is_rare & ~disagree),
        ("differ by more than chance", RED, disagree),
    ):
        if not group.any():
            continue
        size = 5 if is_few else 2.5
        (keys[text],) = ax.plot(adp[group], direct[group], "o", color=colour, ms=size, rasterized=len(adp) > 5000)
        if is_few and "adp_low" in columns:
            style = {"color": colour, "alpha": 0.45}
            ax.hlines(direct[group], columns["adp_low"][group], columns["adp_high"][group], **style)
            bars = ax.vlines(adp[group], columns["direct_low"][group], columns["direct_high"][group], **style)
            keys.setdefault("95% interval", bars)

    low, high = min(ax.get_xlim()[0], ax.get_ylim()[0]), max(ax.get_xlim()[1], ax.get_ylim()[1])
    (keys["equal"],) = ax.plot([low, high], [low, high], "--", color="0.55", linewidth=0.8, zorder=1)
    ax.set(xlim=(low, high), ylim=(low, high), aspect="equal", xlabel="ADP value", ylabel="direct value")

    named = np.flatnonzero(is_drawn if is_drawn.sum() <= MOST_NAMED else disagree)
    named = named[np.argsort(-abs(adp[named] - direct[named]))][:MOST_NAMED]
    _name_points(ax, states, named, np.column_stack([adp, direct]), low, high)
    left_out = f" ({(~is_drawn).sum():,} unknown or infinite, not drawn)" if not is_drawn.all() else ""
    ax.set_title(f"Direct against ADP{left_out}", fontsize="medium")
    lighten(ax)
    legend(ax, list(keys.values()), list(keys), loc="upper left")
    return ax


def _name_points(ax: Any, states: Labels, codes: Array, points: Array, low: float, high: float) -> None:
    """Each name goes below right or above left of its point, or is left out if it would overlap another."""
    taken: list[Array] = []
    for code in codes.tolist():
        text = literal(states[code], 24)
        half_size = np.array([0.008 * len(text), 0.016])  # as shares of the axes
        for side in (1, -1):
            centre = (points[code] - low) / (high - low) + side * (half_size + 0.01) * (1, -1)
            box = np.array([centre - half_size, centre + half_size])
            is_free = not any(((box[0] < other[1]) & (other[0] < box[1])).all() for other in taken)
            if is_free and box.min() >= 0 and box.max() <= 1:
                taken.append(box)
                ax.text(*centre, text, transform=ax.transAxes, ha="center", va="center", fontsize="small")
                break
