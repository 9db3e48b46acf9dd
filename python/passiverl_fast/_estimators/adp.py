"""Adaptive dynamic programming: count the outcomes, then solve the chain that the counts make."""

from __future__ import annotations

from functools import cached_property
from typing import Self

import numpy as np

from .._chain.cutoffs import fit
from .._kernels import Backend
from .._kernels.arrays import Codes, Floats
from .._log.counts import Counts
from .._log.data import Log


class Adp:
    """The recorded behaviour's values. `values` and `extrapolated` are before any is masked; unknown states hold 0."""

    def __init__(self, counts: Counts, gamma: float, tol: float | None, backend: Backend) -> None:
        self.counts, self.chain = counts, fit(counts, gamma, backend)
        self.values, _, self.error_bound = self.chain.values(self.chain.behaviour, tol)
        self.extrapolated = self.chain.extrapolated(self.chain.behaviour)
        self.reported = self.chain.report(self.values, self.extrapolated)

    @classmethod
    def of(cls, log: Log, gamma: float, tol: float | None, backend: Backend) -> Self:
        # Actions and single waits bear on a state's value only through open steps.
        has_open_steps = log.count_states(backend).has_open_steps
        return cls(log.count(backend, actions=has_open_steps, waits=has_open_steps), gamma, tol, backend)

    def _after(self, state: Codes, target: Codes, of_state: Floats) -> Floats:
        destination = self.chain.destinations(state, target)
        return self.chain.gamma * np.where(destination < 0, 0.0, of_state[np.maximum(destination, 0)])

    def value_after(self, state: Codes, target: Codes) -> Floats:
        return self._after(state, target, self.values)

    def extrapolated_after(self, state: Codes, target: Codes) -> Floats:
        assert self.extrapolated is not None
        return np.where(self.chain.is_lost(target), self.chain.gamma, self._after(state, target, self.extrapolated))

    @cached_property
    def value_of_open(self) -> Floats:
        """For each stratum of open steps, what is expected to follow them, with the whole of a wait."""
        assert self.chain.open_steps is not None
        table, duration = self.counts.table, self.counts.duration
        after = self.value_after(table.outcome_states(), table.target)
        return self.chain.open_steps.censoring.conditional_means(after if duration is None else after + duration)

    @cached_property
    def extrapolated_of_open(self) -> Floats:
        assert self.chain.open_steps is not None
        table = self.counts.table
        return self.chain.open_steps.censoring.conditional_means(
            self.extrapolated_after(table.outcome_states(), table.target)
        )
