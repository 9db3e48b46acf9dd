"""Kaplan and Meier's estimate, as a weight for each observation (Efron's redistribution to the right).

An *open* observation is known only to outlast its wait. Its weight is shared among the observations of its *cohort*
that waited longer, and at a tie what closed comes first. If none waited longer, it keeps its weight.

A cohort's distinct open waits split it into *strata*. The first holds what closed by the shortest open wait. Each of
the others holds the open observations of one wait, and what closed after them but by the next.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._kernels import Backend, building
from .._kernels.arrays import Codes, Flags, Floats, Integers, offsets_of, sums


class Censoring:
    def __init__(
        self, cohort: Codes, wait: Floats, is_open: Flags, weight: Floats, n_cohorts: int, backend: Backend
    ) -> None:
        self._backend = backend
        open_rows = np.flatnonzero(is_open)
        self._first_wait, self._open_waits = _distinct(cohort[open_rows], wait[open_rows], n_cohorts)
        self.first: Codes = offsets_of(np.diff(self._first_wait) + 1)
        self.stratum = self.strata(cohort, wait, is_open)
        self.open_weight = sums(self.stratum[open_rows], weight[open_rows], self.n_strata)
        # Without a subtraction, whose rounding could leave a weight where nothing outlasts. No open observation
        # lies in a first stratum, so nothing rolls from one cohort into another.
        self.outlasting = self.sum_onward(self.by_stratum(weight * ~is_open) + np.roll(self.open_weight, -1))
        self.is_shared: Flags = (self.open_weight > 0) & (self.outlasting > 0)
        self.censoring_weight = backend.kernels.censoring_weights(
            self.first, self.open_weight, self.outlasting, backend.threads
        )
        self.shared_rows = open_rows[self.is_shared[self.stratum[open_rows]]]
        self.weight: Floats = weight * self.censoring_weight[self.stratum]
        self.weight[self.shared_rows] = 0

    @property
    def n_strata(self) -> int:
        return int(self.first[-1])

    def strata(self, cohort: Codes, wait: Floats, is_open: Flags) -> Codes:
        """Of observations like those that were counted."""
        strata = building.search_groups(self._first_wait, self._open_waits, cohort, wait)
        strata += cohort
        strata += is_open
        return strata

    def by_stratum(self, of_observation: Floats) -> Floats:
        return sums(self.stratum, of_observation, self.n_strata)

    def sum_so_far(self, of_stratum: Floats) -> Floats:
        return self._backend.kernels.running_sums(self.first, of_stratum, False, self._backend.threads)

    def sum_onward(self, of_stratum: Floats) -> Floats:
        return self._backend.kernels.running_sums(self.first, of_stratum, True, self._backend.threads)

    @cached_property
    def per_outlasting(self) -> Floats:
        """One over the final weight of what outlasts each stratum's open observations, or 0 if those are not shared."""
        total = self.outlasting * self.censoring_weight
        return np.divide(1, total, out=np.zeros(self.n_strata), where=self.is_shared)

    def conditional_means(self, of_observation: Floats) -> Floats:
        """For each stratum that is shared, the mean of a quantity given that the wait outlasts its open ones."""
        return self.sum_onward(self.by_stratum(self.weight * of_observation)) * self.per_outlasting

    def influence(self, conditional_means: Floats) -> tuple[Floats, Floats]:
        """One more observation adds `scale * quantity + shift` to its cohort's weighted sum of the quantity.

        Both are indexed by `influence_index`. An observation counts for all that is shared with it, less what that
        takes from the others at risk.
        """
        as_open = self.censoring_weight * conditional_means
        at_risk = self.open_weight + self.outlasting
        taken = self.sum_so_far(
            np.divide(as_open * self.open_weight, at_risk, out=np.zeros(self.n_strata), where=self.is_shared)
        )
        return np.append(self.censoring_weight, np.zeros(self.n_strata)), np.append(-taken, as_open - taken)

    def on_weights(self, closed: Floats, opened: Floats) -> Floats:
        """The relative change of the censoring weights, for rows of small changes to each stratum's observations."""
        outlasting = self.sum_onward(closed + opened) - opened
        at_risk = np.where(self.is_shared, self.open_weight + self.outlasting, np.inf)
        odds = self.open_weight / np.where(self.is_shared, self.outlasting, np.inf)
        return self.sum_so_far((opened - outlasting * odds) / at_risk)

    def influence_index(self, strata: Codes, open_rows: Integers) -> Codes:
        index = strata.copy()
        index[open_rows] += np.int32(self.n_strata) * self.is_shared[strata[open_rows]]
        return index


def _distinct(cohort: Codes, wait: Floats, n_cohorts: int) -> tuple[Codes, Floats]:
    """Where each cohort's waits begin, and those waits in order without repeats."""
    rows = building.sort_groups(*building.group_rows(cohort, n_cohorts), wait)
    cohort, wait = cohort[rows], wait[rows]
    is_new = np.ones(len(rows), bool)
    is_new[1:] = (cohort[1:] != cohort[:-1]) | (wait[1:] != wait[:-1])
    return offsets_of(building.histogram(cohort[is_new], n_cohorts)), wait[is_new]
