"""Values as dots with their intervals: by name, along a numeric axis, or by rank."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Array, Flags, Floats
from ..._labels.labels import Labels
from .canvas import GREY, RARE, Marks, axes, legend, lighten, literal, number

MOST_NAMED = 40
MOST_INTERVALS = 1000


class Series(NamedTuple):
    name: str
    colour: str
    values: Floats
    limits: Floats  # low and high

    def take(self, codes: Array) -> Series:
        return self._replace(values=self.values[codes], limits=self.limits[:, codes])


def positions(states: Labels) -> Floats | None:
    """None unless the states are numbers, in their own order, and close enough to be told apart."""
    if len(states) < 3 or states.categories:
        return None
    if not (states.are_integers or all(type(s) in (int, float) and abs(s) < 1e300 for s in states)):
        return None
    at = np.asarray(states, np.float64)
    return at if np.median(np.diff(at)) * max(len(at), 50) * 10 >= at[-1] - at[0] > 0 else None


def _scale(series: Sequence[Series], marks: Marks) -> tuple[float, float] | None:
    """The range of the states in which episodes go on, if an ending would squash it."""

    def finite(arrays: list[Floats]) -> Floats:
        joined = np.concatenate(arrays, axis=None)
        return np.asarray(joined[np.isfinite(joined)])

    every = finite([each.values for each in series])
    rest = finite([each.values[~marks.is_ending] for each in series])
    if not len(rest) or not np.ptp(rest) < np.ptp(every) / 2:
        return None
    rest = finite([rest, *(each.limits[:, ~marks.is_ending] for each in series)])
    margin = 0.1 * np.ptp(rest)
    return (rest.min() - margin, rest.max() + margin) if margin else None


def _draw(ax: Any, series: Sequence[Series], marks: Marks, at: Floats, gap: float, *, upright: bool) -> dict[str, Any]:
    """Values run up if `upright`, and otherwise across. Returns the legend's entries."""
    keys: dict[str, Any] = {}
    scale = _scale(series, marks)
    is_few = len(at) <= MOST_NAMED
    low, high = scale or (-np.inf, np.inf)
    draw_lines = ax.vlines if upright else ax.hlines

    def dots(place: Floats, values: Floats, marked: Flags, **style: Any) -> Any:
        points = (place[marked], values[marked])[:: 1 if upright else -1]
        return ax.plot(*points, linestyle="", markersize=5 if is_few else 2.5, rasterized=len(at) > 5000, **style)[0]

    for order, (name, colour, values, limits) in enumerate(series):
        place = at + gap * (order - (len(series) - 1) / 2)
        is_shown = np.isfinite(values) & (values >= low) & (values <= high)
        if len(bounded := np.flatnonzero(np.isfinite(limits).all(axis=0) & is_shown)):
            bounded = bounded[:: -(-len(bounded) // MOST_INTERVALS)]
            style = {"color": colour, "alpha": 0.35, "linewidth": 3 if is_few else 1, "zorder": 1}
            keys.setdefault("interval", draw_lines(place[bounded], *limits[:, bounded], **style))
        if (greyed := is_shown & marks.is_rare).any():
            keys[RARE] = dots(place, values, greyed, marker="o", color=GREY)
        keys[name] = dots(place, values, is_shown & ~marks.is_rare, marker="o", color=colour)
        for marker, is_beyond in zip("v^" if upright else "<>", (values < low, values > high), strict=True):
            if is_beyond.any():
                edge = values.clip(low, high)
                keys["ending, off the scale"] = dots(place, edge, is_beyond, marker=marker, color="0.4", clip_on=False)
    if scale is not None:
        (ax.set_ylim if upright else ax.set_xlim)(scale)
    names = [each.name for each in series]
    return {name: keys[name] for name in dict.fromkeys([*names, *keys]) if name}


def _finish(ax: Any, keys: dict[str, Any], grid: str) -> Any:
    from matplotlib.transforms import offset_copy

    lighten(ax, grid)
    below = offset_copy(ax.transAxes, ax.figure, y=-32, units="points")
    legend(
        ax, list(keys.values()), list(keys), loc="upper center", bbox_to_anchor=(0.5, 0), bbox_transform=below, ncols=4
    )
    return ax


def _value_label(values: Floats) -> str:
    left_out = {"unknown": np.isnan(values).sum(), "infinite": np.isinf(values).sum()}
    note = ", ".join(f"{count:,} {kind}" for kind, count in left_out.items() if count)
    return f"value (not drawn: {note})" if note else "value"


def plot_along(at: Floats, series: Sequence[Series], marks: Marks, ax: Any) -> Any:
    ax = axes(ax)
    keys = _draw(ax, series, marks, at, 0.25 * float(np.median(np.diff(at))), upright=True)
    if marks.disagree is not None and marks.disagree.any():
        flagged = at[marks.disagree]
        top = ax.get_xaxis_transform()
        (keys["differ by more than chance"],) = ax.plot(flagged, np.full(len(flagged), 0.98), "k*", transform=top)
    ax.set(xlabel="state", ylabel=_value_label(series[0].values))
    ax.locator_params(axis="x", integer=bool((at == at.round()).all()))
    return _finish(ax, keys, "y")


def plot_ranking(states: Labels, series: Sequence[Series], marks: Marks, ax: Any, codes: Array | None = None) -> Any:
    """Of all the states, or of some. They are sorted by value, unless they have an order of their own."""
    codes = np.arange(len(states)) if codes is None else codes
    ranks = np.arange(1.0, len(codes) + 1)
    is_named = len(codes) <= MOST_NAMED
    if not (states.categories and is_named):
        codes = codes[np.argsort(-series[0].values[codes], kind="stable")]  # unknown values come last
    series = [each.take(codes) for each in series]
    marks = marks.take(codes)
    ax = axes(ax, 6.4, 1.6 + (0.16 + 0.1 * len(series)) * max(len(codes), 3) if is_named else 4.2)
    keys = _draw(ax, series, marks, ranks, 0.32, upright=False)
    if is_named:
        ax.set_yticks(ranks, [literal(states[code]) for code in codes.tolist()])
        ax.tick_params(axis="y", length=0)
        for row, rank in enumerate(ranks):
            text = " / ".join("unknown" if np.isnan(each.values[row]) else number(each.values[row]) for each in series)
            text += " *" * bool(marks.disagree is not None and marks.disagree[row])
            ax.text(1.03, rank, text, transform=ax.get_yaxis_transform(), va="center", fontsize="small")
        is_starred = marks.disagree is not None and marks.disagree.any()
        ax.set_xlabel("value (* the two differ by more than chance)" if is_starred else "value")
    else:
        ax.set(xlabel=_value_label(series[0].values), ylabel=f"rank among {len(codes):,} states")
    margin = max(0.6, 0.02 * len(codes))
    ax.set_ylim(len(codes) + margin, 1 - margin)
    return _finish(ax, keys, "both" if is_named else "x")
