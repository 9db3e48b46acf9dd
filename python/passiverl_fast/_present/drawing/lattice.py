"""Where two-part states lie on a picture: the first part runs across, and the second up."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.arrays import Array
from ..._labels.labels import GridCells, Label, Labels
from .canvas import literal

MOST_TICKS = 16


class Side(NamedTuple):
    name: str
    marks: Sequence[Label]
    place: Array  # of each state

    @classmethod
    def of(cls, name: str, part: Array, categories: tuple[Label, ...]) -> Side:
        """Integers keep their gaps, so that a wall shows, unless that would leave mostly gaps."""
        marks = Labels.arrange(list(dict.fromkeys(part.tolist())), categories=(categories,))[0]
        if marks.are_integers and marks[-1] - marks[0] < 2 * len(marks):
            return cls(name, range(marks[0], marks[-1] + 1), part.astype(np.int64) - marks[0])
        return cls(name, marks, marks.find_all(part))

    def write_on(self, axis: Any, default_name: str, **style: Any) -> None:
        from matplotlib.ticker import MaxNLocator

        places: Sequence[int] = range(0, len(self.marks), -(-len(self.marks) // (2 * MOST_TICKS)))
        if isinstance(self.marks, range) and len(self.marks) > MOST_TICKS and abs(self.marks[0]) < 2**40:
            round_marks = MaxNLocator(8, integer=True, steps=[1, 2, 5, 10]).tick_values(self.marks[0], self.marks[-1])
            places = [self.marks.index(mark) for mark in map(int, round_marks) if mark in self.marks]
        texts = [literal(self.marks[place], 20) for place in places]
        is_crowded = len(texts) * max(map(len, texts)) > 50
        axis.set_ticks(places, texts, **(style if is_crowded else {}))
        axis.set_label_text(literal(self.name or default_name))


class Lattice(NamedTuple):
    across: Side
    up: Side

    @classmethod
    def of(cls, states: Labels) -> Lattice | None:
        """None unless the states have two parts and fill enough of the cells to be seen."""
        if isinstance(states, GridCells):
            row, column = np.divmod(np.asarray(states), states.n_columns)
            top = int(row.max())
            return cls(Side("column", range(states.n_columns), column), Side("row", range(top, -1, -1), top - row))
        parts = states.parts()
        if parts is None or len(parts) != 2:
            return None
        across, up = map(Side.of, states.names or ("", ""), parts, states.categories or ((), ()))
        return cls(across, up) if len(across.marks) * len(up.marks) <= max(400, 10 * len(states)) else None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.up.marks), len(self.across.marks)

    @property
    def is_spatial(self) -> bool:
        return all(isinstance(side.marks, range) for side in self)

    def centres(self) -> Array:
        return np.column_stack([self.across.place, self.up.place])
