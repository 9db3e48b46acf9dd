"""Learning curves."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._kernels.arrays import Floats
from .canvas import axes, legend, lighten, literal

MOST_POINTS = 2000
LINE_STYLES = ("-", "--", ":", "-.")


def plot_curves(names: Sequence[Any], error: Floats, standard_error: Floats, *, ax: Any = None) -> Any:
    """A line for each learner, in a band of one standard error each way."""
    ax = axes(ax)
    episodes = error.shape[1]
    shown = np.linspace(0, episodes - 1, min(episodes, MOST_POINTS)).round().astype(int)
    # A learner that diverges would flatten the others, so the scale follows the first errors and the calmest curve.
    finite = np.where(error < 1e100, error, 0.0)
    ceiling = 3 * max(finite[:, 0].max(), finite.max(axis=1).min()) or 1e100
    lines, texts = [], []
    for place, (name, mean, band) in enumerate(zip(names, error[:, shown], standard_error[:, shown], strict=True)):
        texts.append(literal(name) + ("" if (mean <= ceiling).all() else " (leaves the scale)"))
        mean = np.where(np.isfinite(mean), np.minimum(mean, 2 * ceiling), np.nan)
        band = np.where(mean <= ceiling, np.minimum(band, mean), np.nan)
        style = LINE_STYLES[place // 10 % len(LINE_STYLES)]  # the colours repeat after ten
        lines += ax.plot(shown + 1, mean, linestyle=style, marker="o" if episodes == 1 else "")
        ax.fill_between(shown + 1, mean - band, mean + band, color=lines[-1].get_color(), alpha=0.2, linewidth=0)
    ax.set(xlabel="episodes", ylabel="RMS error", ylim=(0, min(ax.get_ylim()[1], ceiling)))
    ax.locator_params(axis="x", integer=True)
    lighten(ax)
    legend(ax, lines, texts, loc="upper right")
    return ax
