"""Axes, colours and text that all the pictures share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..._checks import optional
from ..._kernels.arrays import Array, Flags, Integers

BLUE, ORANGE, GREY = "#2166ac", "#e08214", "#b8b8b8"
FEW_VISITS = 10
RARE = f"fewer than {FEW_VISITS} visits"
LONGEST_TEXT = 32


class Marks(NamedTuple):
    """What sets some states apart."""

    is_rare: Flags
    is_ending: Flags
    disagree: Flags | None = None

    @classmethod
    def of(cls, n_states: int, visits: Integers | None, is_ending: Flags | None) -> Self:
        none = np.zeros(n_states, bool)
        is_ending = none if is_ending is None else is_ending
        # A value with no visits is that of an ending, which is exact.
        return cls(none if visits is None else (visits > 0) & (visits < FEW_VISITS), is_ending)

    def take(self, codes: Array) -> Self:
        return type(self)(
            self.is_rare[codes], self.is_ending[codes], None if self.disagree is None else self.disagree[codes]
        )


def axes(ax: Any, width: float = 6.4, height: float = 4.2) -> Any:
    """The caller's axes, or new ones of this size in inches."""
    if ax is None:
        return optional("matplotlib.pyplot").subplots(figsize=(width, height), layout="constrained")[1]
    return ax


def lighten(ax: Any, grid: str = "both") -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color="0.92")
    ax.set_axisbelow(True)


def literal(label: object, longest: int = LONGEST_TEXT) -> str:
    """A user's label as one short line that Matplotlib will not take for a formula."""
    text = ", ".join(map(str, label)) if isinstance(label, tuple) else str(label)
    text = text if text.isprintable() else repr(text)[1:-1]
    if len(text) > longest:  # long labels often differ only at one end
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def number(value: float) -> str:
    if not np.isfinite(value):
        return "?" if np.isnan(value) else "∞" if value > 0 else "-∞"
    is_whole = abs(value) < 1e6 and (abs(value) >= 99.95 or value == round(value))
    return f"{value:z,.0f}" if is_whole else f"{value:#.3g}"


def legend(ax: Any, handles: Sequence[Any], texts: Sequence[str], **options: Any) -> None:
    """The texts are set afterwards, because Matplotlib may leave out one that starts with an underscore."""
    if handles:
        box = ax.legend(handles, ["-"] * len(handles), frameon=False, fontsize="small", **options)
        for entry, text in zip(box.get_texts(), texts, strict=True):
            entry.set_text(text)
