"""A grid world's policy."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..._kernels.arrays import Array, Floats

# Points are complex numbers here, so that multiplying by a heading turns a shape.
HEADINGS = {"right": 1, "up": 1j, "left": -1, "down": -1j}
MOVES = [*HEADINGS, "exit"]
ARROWHEAD = np.array([0.17, -0.02 + 0.1j, 0.03, -0.02 - 0.1j])
FRAME = 0.42 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
MOST_CELLS = 2500


def move_chances(actions: Sequence[Any]) -> Floats | None:
    """Each state's chance of each of `MOVES`, or None if these are not a grid world's actions."""
    chances = np.zeros((len(actions), len(MOVES)))
    for state, entry in enumerate(actions):
        for action, chance in entry.items() if isinstance(entry, Mapping) else [(entry, 1.0)]:
            if action in MOVES:
                chances[state, MOVES.index(action)] = chance
            elif action is not None:
                return None
    return chances if chances.any() else None


def draw_moves(ax: Any, centres: Array, chances: Floats, inks: Array, *, around_text: bool) -> None:
    """An arrowhead for each move, with an area in proportion to its chance, and a frame for an exit."""
    from matplotlib.collections import PolyCollection

    def add(cells: Array, shapes: Array, **style: Any) -> None:
        corners = np.stack([shapes.real, shapes.imag], axis=-1) + centres[cells, None]
        ax.add_collection(PolyCollection(list(corners), **style), autolim=False)

    if len(centres) > MOST_CELLS:
        return
    cells, moves = np.nonzero(chances[:, : len(HEADINGS)])
    chance = chances[cells, moves, None]
    size, offset = (1.0, 0.3) if around_text else (3.0, 0.15 - 0.38 * chance**2)
    heading = np.array(list(HEADINGS.values()))[moves, None]
    add(cells, heading * (offset + size * np.sqrt(chance) * ARROWHEAD), facecolors=inks[cells], linewidths=0)
    exits = np.flatnonzero(chances[:, -1])
    add(exits, np.tile(FRAME, (len(exits), 1)), facecolors="none", edgecolors=inks[exits], linewidths=0.8)
