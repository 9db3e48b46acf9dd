"""Open steps, whose outcome is missing, hand their weight to the steps that they could have turned into.

Where only the next state is missing, those heirs are the steps of the same state and action that did not end. For an
open wait they are the steps of the same state that waited longer, which is Kaplan and Meier's estimate (Efron's
redistribution to the right). An open step without heirs is stranded, and keeps its weight.

A *cell* holds open steps that are alike, and those of their heirs that come before the next open steps. So the heirs
lie in that cell and the later cells of its group. Cell 0 holds the steps that are neither open nor heirs.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._kernels import _native, cores
from .._kernels.arrays import Array, Codes, Counts, Flags, Floats, Table


class Handover:
    def __init__(self, counts: Table, has_waits: bool) -> None:
        self.counts, self.has_waits = counts, has_waits
        self._open = np.flatnonzero(counts.target == counts.n_states)
        if has_waits:
            state = counts.outcome_states()
            self._keys = np.append(-1, np.unique(_by_state_then_wait(state[self._open], counts.reward[self._open])))
            group, self.cell = self._keys.real, self._wait_cells(state, counts.target, counts.reward)
        else:
            group = np.arange(len(self._open) + 1)
            self._cell_of_pair = np.zeros(len(counts.action), np.int64)
            self._cell_of_pair[np.searchsorted(counts.first_outcome, self._open, "right") - 1] = group[1:]
            self.cell = np.repeat(self._cell_of_pair, np.diff(counts.first_outcome)) * (counts.target >= 0)
        self._continues: Floats = np.append(0.0, group[1:] == group[:-1])
        self.open_weight = self._over_open_steps(counts.weight)
        self.heir_weight = self.sum_onward(self.per_cell(counts.weight)) - self.open_weight
        self.hands_over: Flags = (self.open_weight > 0) & (self.heir_weight > 0)
        growth = 1 + self.open_weight * self.per_heir
        # What a step's weight is multiplied by, once its own cell and the earlier ones have handed over.
        self.boost = _native.recurrence(growth * (1 - self._continues), growth * self._continues)

    def _wait_cells(self, state: Codes, target: Codes, wait: Floats) -> Counts:
        """A wait that is over comes before the open ones that it ties with."""
        cell = np.searchsorted(self._keys, _by_state_then_wait(state, wait)) - (target != self.counts.n_states)
        return np.asarray(cell * (self._keys.real[cell] == state))

    def cells_of(self, state: Codes, action: Codes, target: Codes, reward: Floats) -> Counts:
        """The cells of some of the steps that were counted."""
        if self.has_waits:
            return self._wait_cells(state, target, reward)
        return np.asarray(self._cell_of_pair[_native.find_pairs(self.counts, state, action, cores())] * (target >= 0))

    def per_cell(self, of_outcome: Floats) -> Floats:
        return np.bincount(self.cell, of_outcome, len(self._continues)).astype(np.float64, copy=False)

    def _over_open_steps(self, of_outcome: Floats) -> Floats:
        return np.bincount(self.cell[self._open], of_outcome[self._open]).astype(np.float64, copy=False)

    def sum_so_far(self, of_cell: Floats) -> Floats:
        """For each cell, the sum over it and the earlier cells of its group."""
        return _native.recurrence(of_cell, self._continues)

    def sum_onward(self, of_cell: Floats) -> Floats:
        """For each cell, the sum of the entries or rows of it and the later cells of its group."""
        if not self.has_waits:
            return of_cell
        return _native.recurrence(of_cell[::-1].copy(), np.append(0.0, self._continues[:0:-1]))[::-1]

    @cached_property
    def per_heir(self) -> Floats:
        """For each cell, one over the number of its heirs, or 0 if it hands nothing over."""
        return np.asarray(self.hands_over / np.maximum(self.heir_weight, 1))

    @cached_property
    def final_weight(self) -> Floats:
        """Each outcome's weight once all has been handed over."""
        weight: Floats = self.counts.weight * self.boost[self.cell]
        weight[self._open] *= ~self.hands_over[self.cell[self._open]]
        return weight

    def expected(self, of_outcome: Floats) -> Floats:
        """For each cell that hands over, the mean of a quantity over its heirs."""
        return self.sum_onward(self.per_cell(self.final_weight * of_outcome)) * self.per_heir / self.boost

    def spread(self) -> Table:
        """The counts after the handover. Outcomes that were handed over stay in place, with no weight."""
        counts, reward = self.counts, self.counts.reward
        if not self.has_waits:  # the step was paid in full, and only where it led is missing
            inherited = self._over_open_steps(reward) * self.open_weight * self.per_heir
            reward = (reward + inherited[self.cell]) / self.boost[self.cell]
        return counts._replace(weight=self.final_weight, reward=reward)


def _by_state_then_wait(state: Codes, wait: Floats) -> Array:
    """NumPy sorts complex numbers by their real part, and then by the imaginary."""
    keys = np.empty(len(state), complex)
    keys.real, keys.imag = state, wait
    return keys
