"""Open steps, which have neither an ending nor a next state, are shared among the steps that they could become.

With a time, those are the steps of the same state that waited longer. Without one, they are the steps of the same
state and action that did not end, as if endings were quicker than open steps and all others slower.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._kernels import Backend, building
from .._kernels.arrays import Codes, Floats, Integers, Steps, Table, owners, sums
from .._log.counts import EXACT_BITS, Counts
from .censoring import Censoring


class OpenSteps:
    def __init__(self, counts: Counts, backend: Backend) -> None:
        self._counts, table = counts, counts.table
        if counts.duration is None:
            cohort = owners(table.first_outcome)
            n_cohorts = len(table.action)
            wait = self._rank(table.target)
        else:
            cohort = table.outcome_states()
            n_cohorts = table.n_states
            wait = counts.duration
        self.censoring = Censoring(cohort, wait, table.target == table.n_states, table.weight, n_cohorts, backend)

    def _rank(self, target: Codes) -> Floats:
        return np.where(target < 0, 0.0, np.where(target == self._counts.table.n_states, 1.0, 2.0))

    def _cohorts(self, steps: Steps, rows: Integers | slice) -> Codes:
        if self._counts.duration is not None:
            return steps.state[rows]
        return building.find_pairs(self._counts.table, steps.state[rows], steps.actions(rows))

    def strata_of_open(self, steps: Steps, rows: Integers) -> Codes:
        wait = np.ones(len(rows)) if steps.duration is None else steps.duration[rows]
        return self.censoring.strata(self._cohorts(steps, rows), self._as_counted(wait), np.ones(len(rows), bool))

    def _as_counted(self, wait: Floats) -> Floats:
        """Where waits were merged, the shortest of those that each was merged with, as their mean is no shorter."""
        dropped = EXACT_BITS - self._counts.wait_bits
        return (
            (wait.view(np.int64) >> dropped << dropped).view(np.float64)
            if dropped and self._counts.duration is not None
            else wait
        )

    def strata(self, steps: Steps) -> Codes:
        """Of all the steps of the log that was counted."""
        cohort = self._cohorts(steps, slice(None))
        last = steps.offsets[1:] - 1
        if steps.duration is not None:
            is_open = np.zeros(len(cohort), bool)
            is_open[last] = steps.last == steps.n_states
            return self.censoring.strata(cohort, self._as_counted(steps.duration), is_open)
        strata = building.look_up(self.censoring.first[1:] - 1, cohort)
        endings = last[steps.last < 0]
        strata[endings] = self.censoring.first[cohort[endings]]
        return strata

    @cached_property
    def state_of_stratum(self) -> Codes:
        cohort = owners(self.censoring.first)
        return cohort if self._counts.duration is not None else owners(self._counts.table.first_pair)[cohort]

    @cached_property
    def share_unseen(self) -> Floats:
        """Of each outcome's weight, the share that comes from open steps."""
        table = self._counts.table
        return np.where(
            table.target == table.n_states, 1.0, 1 - 1 / self.censoring.censoring_weight[self.censoring.stratum]
        )

    @cached_property
    def table(self) -> Table:
        """The counts once open steps are shared out. Those stay in place, with no weight."""
        censoring, table = self.censoring, self._counts.table
        if self._counts.conventions.pays_time:
            return table._replace(weight=censoring.weight)
        # An open step was paid in full, so its reward goes where its weight does.
        rows = censoring.shared_rows
        paid = sums(censoring.stratum[rows], table.weight[rows] * table.reward[rows], censoring.n_strata)
        shared = censoring.sum_so_far(paid * censoring.per_outlasting)
        reward = table.reward / censoring.censoring_weight[censoring.stratum] + shared[censoring.stratum]
        return table._replace(weight=censoring.weight, reward=reward)
