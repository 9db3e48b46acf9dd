"""A model that is ready to be solved, and that knows which of its values a log cannot tell."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels import Backend
from .._kernels.arrays import Choices, Codes, Flags, Floats, Integers, Table
from .._labels.labels import Labels
from .._model.policy import every_pair
from .._model.solving import Solved, solve
from .open_steps import OpenSteps

# A value is NaN if it rests on steps into the unknown by more than this. The margin keeps exactly a tenth in.
MAX_EXTRAPOLATED = 0.1 + 1e-9


class Reported(NamedTuple):
    """Values with NaN for what the log cannot tell, and each one's chance of a step into the unknown."""

    values: Floats
    extrapolated: Floats


@dataclass(frozen=True)
class Chain:
    """Every step of `table` ends or leads to a state that has an action. A known model is a chain as it stands."""

    states: Labels
    table: Table
    gamma: float
    backend: Backend
    unknown: Integers  # states that have no value, and no pairs in the table
    lost: Flags | None = None  # the outcomes that really lead to the unknown, and stay in their state instead
    open_steps: OpenSteps | None = None

    @cached_property
    def behaviour(self) -> Choices | None:
        """The recorded mix of actions, if any state has a choice."""
        return every_pair(self.table, self.table.pair_sums(self.table.weight)) if self.table.has_choice() else None

    def values(self, choices: Choices | None, tol: float | None = None) -> Solved:
        """Those of the choices or, without any, the best. Unknown states hold 0."""
        return solve(self.table, choices, self.states, self.gamma, tol, self.backend)

    def extrapolated(self, choices: Choices | None) -> Floats | None:
        """Each state's discounted chance of a step into the unknown, or None if no step leads there."""
        if self.lost is None:
            return None
        table = self.table._replace(
            target=np.where(self.lost, np.int32(-1), self.table.target), reward=np.where(self.lost, self.gamma, 0.0)
        )
        return solve(table, choices, self.states, self.gamma, None, self.backend).values.clip(0, 1)

    def report(self, values: Floats, extrapolated: Floats | None) -> Reported:
        """An infinity that only comes from staying put for ever is unknown too."""
        shares = np.zeros(len(values)) if extrapolated is None else extrapolated.copy()
        shares[self.unknown] = 1.0
        if extrapolated is None and not len(self.unknown):
            return Reported(values, shares)
        return Reported(
            np.where((shares > MAX_EXTRAPOLATED) | ((shares > 0) & np.isinf(values)), np.nan, values), shares
        )

    @cached_property
    def is_unknown(self) -> Flags:
        """With one more entry, for a missing next state."""
        marks = np.zeros(len(self.states) + 1, bool)
        marks[self.unknown] = True
        marks[-1] = True
        return marks

    def is_lost(self, target: Codes) -> Flags:
        return np.asarray((target >= 0) & self.is_unknown[np.maximum(target, 0)])

    def destinations(self, state: Codes, target: Codes) -> Codes:
        """The state whose value follows each step, or a negative number. A step into the unknown stays put."""
        return np.where(self.is_lost(target), state, target)
