"""Where a start value comes from."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..._checks import optional
from ..._kernels.arrays import Floats
from ..._labels.labels import Labels
from .canvas import BLUE, ORANGE, lighten, literal, number
from .dots import MOST_NAMED


def plot_explanation(states: Labels, columns: Mapping[str, Floats]) -> Any:
    """`columns` are those of `explain`. Returns the first of two axes."""
    collected, removal = columns["contribution"], columns["removal"]
    shares = np.nan_to_num([abs(collected) / (abs(collected).sum() or 1), abs(removal)])
    shown = np.argsort(-shares.max(axis=0), kind="stable")[:MOST_NAMED]
    size = (8, 1.4 + 0.26 * max(len(shown), 3))
    ranks = np.arange(len(shown))
    figure, panels = optional("matplotlib.pyplot").subplots(1, 2, figsize=size, sharey=True, layout="constrained")
    for ax, values, colour, label in (
        (panels[0], collected[shown], BLUE, "reward collected there"),
        (panels[1], removal[shown], ORANGE, "share lost without it"),
    ):
        bars = ax.barh(ranks, np.nan_to_num(values), color=colour)
        ax.bar_label(bars, list(map(number, values)), padding=3, fontsize="small")
        ax.set_xlabel(label)
        ax.margins(x=0.18)
        ax.tick_params(axis="y", length=0)
        lighten(ax, "x")
    panels[0].set_yticks(ranks, [literal(states[code]) for code in shown.tolist()])
    panels[0].set_ylim(len(shown) - 0.4, -0.6)
    some = f", in {len(shown)} of {len(states):,} states" * (len(shown) < len(states))
    figure.suptitle(f"Where the start value of {number(collected.sum())} comes from{some}", fontsize="medium")
    return panels[0]
