"""Steps whose outcome is missing hand their weight to the recorded steps that they could have turned into.

Steps fall into cells, which are ranked within groups. An open cell hands its weight, in proportion, to the later
cells of its group. For a missing next state the groups are state-action pairs, and the later steps are those that
did not end. For an open wait the groups are states and the later steps waited longer, which is Kaplan and Meier's
estimate (Efron's redistribution to the right). An open cell with nothing after it is stranded.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._kernels import _native, cores
from .._kernels.arrays import Array, Codes, Flags, Floats, Table, owners


class Handover:
    def __init__(self, counts: Table, has_waits: bool) -> None:
        self.counts, self.has_waits = counts, has_waits
        is_missing = counts.target == counts.n_states
        if has_waits:
            self._waits, rank = np.unique(counts.reward, return_inverse=True)
            self._keys, self.cell = np.unique(
                self._wait_keys(counts.outcome_states(), rank, is_missing), return_inverse=True
            )
            group, self.is_open = self._keys // (2 * len(self._waits)), self._keys % 2 == 1
        else:
            self.cell = self._outcome_cells(owners(counts.first_outcome), counts.target)
            group, rank = np.divmod(np.arange(3 * len(counts.action)), 3)
            self.is_open = rank == 1
        self._continues: Flags = np.diff(group, prepend=-1) == 0
        self.weight = self.per_cell(self.cell, counts.weight)
        self.after = self.sum_after(self.weight)
        self.hands_over: Flags = self.is_open & (self.after > 0)
        growth = 1 + np.divide(self.weight, self.after, out=np.zeros_like(self.after), where=self.hands_over)
        self.boost = _native.recurrence(growth * ~self._continues, growth * self._continues)

    def _wait_keys(self, state: Codes, rank: Array, is_missing: Flags) -> Array:
        return np.asarray((state.astype(np.int64) * len(self._waits) + rank) * 2 + is_missing)

    def _outcome_cells(self, pair: Codes, target: Codes) -> Array:
        return np.asarray(3 * pair.astype(np.int64) + (target >= 0) * (2 - (target == self.counts.n_states)))

    def cells_of(self, state: Codes, action: Codes, target: Codes, reward: Floats) -> Array:
        """The cells of some of the steps that were counted."""
        if not self.has_waits:
            return self._outcome_cells(_native.find_pairs(self.counts, state, action, cores()), target)
        keys = self._wait_keys(state, _locate(self._waits, reward), target == self.counts.n_states)
        return _locate(self._keys, keys)

    def per_cell(self, cells: Array, amounts: Array | None = None) -> Floats:
        return np.bincount(cells, amounts, len(self.is_open)).astype(np.float64, copy=False)

    def sum_so_far(self, of_cell: Floats) -> Floats:
        """For each cell, the sum over it and the earlier cells of its group."""
        return _native.recurrence(of_cell, self._continues * 1.0)

    def sum_after(self, of_cell: Floats) -> Floats:
        """For each cell, the sum over the later cells of its group."""
        has_next = np.append(self._continues[1:], False)[::-1] * 1.0
        return _native.recurrence(np.append(of_cell[1:], 0.0)[::-1] * has_next, has_next)[::-1]

    @cached_property
    def final_weight(self) -> Floats:
        """Each outcome's weight once all has been handed over."""
        return np.asarray(self.counts.weight * (self.boost * ~self.hands_over)[self.cell])

    def expected(self, of_outcome: Floats) -> Floats:
        """For each cell that hands over, the mean of a quantity over its heirs."""
        total = self.sum_after(self.per_cell(self.cell, self.final_weight * of_outcome))
        return np.divide(total, self.after * self.boost, out=np.zeros_like(total), where=self.hands_over)

    def spread(self) -> Table:
        """The counts after the handover. Outcomes that were handed over stay in place, with no weight."""
        counts, reward = self.counts, self.counts.reward
        if not self.has_waits:  # the step was paid in full, and only where it led is missing
            paid = self.per_cell(self.cell, counts.weight * reward) * self.hands_over
            paid_each = np.divide(paid, self.after, out=paid, where=self.hands_over)
            reward = (reward + np.append(0.0, paid_each[:-1])[self.cell]) / self.boost[self.cell]
        return counts._replace(weight=self.final_weight, reward=reward)


def _locate(ascending: Array, wanted: Array) -> Array:
    """Searching in order is several times faster than at random."""
    order, places = np.argsort(wanted), np.empty(len(wanted), np.int64)
    places[order] = np.searchsorted(ascending, wanted[order])
    return places
