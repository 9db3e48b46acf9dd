"""Values in order, with their intervals."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._kernels.arrays import Flags, Floats
from ..._labels.labels import Labels
from .canvas import BLUE, GREY, PALE_BLUE, RARE, axes, legend, lighten, literal, number

MOST_NAMED = 40
MOST_INTERVALS = 1000


def plot_ranking(states: Labels, values: Floats, is_rare: Flags, limits: Floats, ax: Any) -> Any:
    order = np.argsort(-values, kind="stable")  # unknown values come last
    values, is_rare, limits = values[order], is_rare[order], limits[:, order]
    ranks, is_finite, is_named = np.arange(1, len(order) + 1), np.isfinite(values), len(order) <= MOST_NAMED
    ax = axes(ax, 6.4, 1.4 + 0.26 * max(len(order), 3) if is_named else 4.2)

    keys = {}
    if len(bounded := np.flatnonzero(np.isfinite(limits).all(axis=0))):
        bounded = bounded[:: -(-len(bounded) // MOST_INTERVALS)]
        width = 3 if is_named else 1
        keys["interval"] = ax.hlines(ranks[bounded], *limits[:, bounded], color=PALE_BLUE, linewidth=width, zorder=1)
    dots = {"linestyle": "", "marker": "o", "markersize": 5 if is_named else 2, "rasterized": len(order) > 5000}
    if (greyed := is_finite & is_rare).any():
        (keys[RARE],) = ax.plot(values[greyed], ranks[greyed], color=GREY, **dots)
    ax.plot(values[is_finite & ~is_rare], ranks[is_finite & ~is_rare], color=BLUE, **dots)

    note = ""
    if is_named:
        ax.set_yticks(ranks, [literal(states[code]) for code in order.tolist()])
        ax.tick_params(axis="y", length=0)
        for rank, value in zip(ranks, values, strict=True):
            text = "unknown" if np.isnan(value) else number(value)
            ax.text(1.02, rank, text, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
    else:
        ax.set_ylabel(f"rank among {len(order):,} states")
        left_out = {"unknown": np.isnan(values).sum(), "infinite": np.isinf(values).sum()}
        note = ", ".join(f"{count:,} {kind}" for kind, count in left_out.items() if count)
    margin = max(0.6, 0.02 * len(order))
    ax.set_ylim(len(order) + margin, 1 - margin)
    ax.set_xlabel(f"value (not drawn: {note})" if note else "value")
    lighten(ax, "both" if is_named else "x")
    legend(ax, list(keys.values()), list(keys), loc="lower right")
    return ax
