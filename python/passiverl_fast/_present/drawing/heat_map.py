"""Two-part states as coloured cells."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._kernels.arrays import Array, Flags, Floats
from .arrows import draw_moves, move_chances
from .canvas import GREY, RARE, Marks, axes, legend, number
from .lattice import Lattice

UNKNOWN, WALL, OFF_THE_SCALE = "#e9e2ee", "#4a4a4a", "#f4f4f4"
SMALLEST_FONT = 5.5


def plot_heat_map(
    lattice: Lattice, values: Floats, marks: Marks, limits: Floats, actions: Sequence[Any] | None, ax: Any
) -> Any:
    rows, columns = lattice.shape
    moves = move_chances(actions) if actions is not None and lattice.is_spatial else None
    is_own_figure = ax is None
    ax = axes(ax, 7.0 if columns > 4 else 5.6, float(np.clip(1.3 + 5.4 * rows / max(columns, 5), 3.2, 4.6)))
    from matplotlib.colors import to_rgba
    from matplotlib.patches import Patch

    is_unknown = np.isnan(values)
    is_rare = marks.is_rare & ~is_unknown
    goes_on = ~is_rare & ~marks.is_ending & np.isfinite(values)
    colours = _colours(ax, values, goes_on if goes_on.any() else ~is_rare, "value")
    if goes_on.any():
        is_beyond = (values < values[goes_on].min()) | (values > values[goes_on].max())
        colours[marks.is_ending & is_beyond] = to_rgba(OFF_THE_SCALE)
    colours[is_rare] = to_rgba(GREY)
    colours[is_unknown] = to_rgba(UNKNOWN)
    image = np.full((rows, columns, 4), to_rgba("white" if moves is None else WALL))
    image[lattice.up.place, lattice.across.place] = colours
    is_square = moves is not None and max(rows, columns) <= 10 * min(rows, columns)
    ax.imshow(image, origin="lower", interpolation="nearest", aspect="equal" if is_square else "auto")
    if max(rows, columns) <= 30:
        ax.vlines(np.arange(1, columns) - 0.5, -0.5, rows - 0.5, color="white", linewidth=1)
        ax.hlines(np.arange(1, rows) - 0.5, -0.5, columns - 0.5, color="white", linewidth=1)

    names = ("first part", "second part") if moves is None else ("column", "row")
    lattice.across.write_on(ax.xaxis, names[0], rotation=45, ha="right", rotation_mode="anchor")
    lattice.up.write_on(ax.yaxis, names[1])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    keys = {
        text: Patch(color=colour)
        for text, colour, cells in ((RARE, GREY, is_rare), ("unknown", UNKNOWN, is_unknown))
        if cells.any()
    }
    legend(ax, list(keys.values()), list(keys), loc="lower left", bbox_to_anchor=(0.78, 1), borderaxespad=0)

    inks = np.where(colours[:, :3] @ [0.3, 0.59, 0.11] < 0.5, "white", "black")
    has_text, has_limits = _write_values(ax, lattice, values, limits, inks, share=0.85 if moves is None else 0.52)
    if not has_limits and np.isfinite(limits).any():
        _add_widths(ax, lattice, limits[1] - limits[0], is_own_figure)
    if moves is not None:
        draw_moves(ax, lattice.centres(), moves, inks, around_text=has_text)
    return ax


def _colours(ax: Any, values: Floats, is_trusted: Flags, label: str, palette: str = "YlGnBu") -> Floats:
    """Adds the colour bar. Values that are not trusted, or infinite, take the colours of its ends at most."""
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize, TwoSlopeNorm

    scaled = values[is_trusted & np.isfinite(values)]
    low, high = (scaled.min(), scaled.max()) if len(scaled) else (0.0, 0.0)
    if low < 0 < high and min(-low, high) > 1e-3 * (high - low):
        scale = ScalarMappable(TwoSlopeNorm(0, low, high), "RdYlBu")
    else:
        margin = 0.0 if low < high else abs(low) or 1.0
        low = low - margin
        high = high + margin
        scale = ScalarMappable(Normalize(low, high), palette)
    if len(scaled):
        bar = ax.figure.colorbar(scale, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label=label)
        bar.outline.set_visible(False)
        if isinstance(scale.norm, TwoSlopeNorm):  # its halves differ in scale, so even ticks could miss one
            ticks = [low, low / 2, 0, high / 2, high]
            bar.set_ticks(ticks, labels=[f"{tick:.3g}" for tick in ticks])
    return np.asarray(scale.to_rgba(np.nan_to_num(values).clip(low, high)))


def _add_widths(ax: Any, lattice: Lattice, widths: Floats, is_own_figure: bool) -> None:
    """A second map below the first, where the intervals are too many to write out."""
    from matplotlib.colors import to_rgba

    if is_own_figure:
        ax.figure.set_figheight(1.8 * ax.figure.get_figheight())
    if (place := ax.get_subplotspec()) is None:
        below = ax.inset_axes((0, -1.25, 1, 1), sharex=ax, sharey=ax)
    else:
        halves = place.subgridspec(2, 1)
        ax.set_subplotspec(halves[0])
        below = ax.figure.add_subplot(halves[1], sharex=ax, sharey=ax)
    colours = _colours(below, widths, np.isfinite(widths), "width of the interval", "Oranges")
    colours[np.isnan(widths)] = to_rgba(UNKNOWN)
    image = np.ones((*lattice.shape, 4))
    image[lattice.up.place, lattice.across.place] = colours
    below.imshow(image, origin="lower", interpolation="nearest", aspect=ax.get_aspect())
    below.set_ylabel(ax.get_ylabel())
    below.tick_params(length=0, labelbottom=False)
    below.spines[:].set_visible(False)


def _write_values(
    ax: Any, lattice: Lattice, values: Floats, limits: Floats, inks: Array, share: float
) -> tuple[bool, bool]:
    """Writes the values, and their intervals below, in that share of a cell's width. Says which of them fit."""
    rows, columns = lattice.shape
    box = ax.get_position()
    width, height = 72 * ax.figure.get_size_inches() * (box.width / columns, box.height / rows)

    def font_for(texts: list[str], lines: int) -> float:
        return float(min(11, share * width / (0.62 * max(1, *map(len, texts))), height / (1.5 * lines)))

    if min(width, height) < SMALLEST_FONT or (font := font_for(texts := list(map(number, values)), 1)) < SMALLEST_FONT:
        return False, False
    dash = " to " if (limits < 0).any() else "\N{EN DASH}"
    ranges = ["" if np.isnan(low) else f"{number(low)}{dash}{number(high)}" for low, high in limits.T]
    small_font = min(font_for(ranges, 3), 0.75 * font)
    for centre, text, limit, ink in zip(lattice.centres(), texts, ranges, inks, strict=True):
        style = {"color": ink, "ha": "center", "va": "center", "in_layout": False}
        ax.text(*centre, text, fontsize=font, **style)
        if limit and small_font >= SMALLEST_FONT:
            ax.annotate(limit, centre, (0, -1.1 * font), textcoords="offset points", fontsize=small_font, **style)
    return True, small_font >= SMALLEST_FONT
