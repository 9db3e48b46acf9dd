"""Adaptive dynamic programming: count the outcomes, then solve the chain that the counts make."""

from __future__ import annotations

from functools import cached_property
from typing import Self

import numpy as np

from .._chain.cutoffs import fit
from .._chain.horizon import Horizon, Renewal, affordable_grid
from .._errors import Unproven
from .._kernels import Backend
from .._kernels.arrays import Codes, Floats
from .._log.counts import Counts
from .._log.data import Log


class Adp:
    """The recorded behaviour's values. `values` and `doubts` are the chain's own, before any is masked."""

    def __init__(
        self, counts: Counts, gamma: float, horizon: float | None, tol: float | None, backend: Backend
    ) -> None:
        self.counts, self.chain = counts, fit(counts, gamma, backend, has_horizon=horizon is not None)
        self.horizon = None if horizon is None else Horizon.of(horizon, counts.conventions)
        self.error_bound: float | None = None
        self.is_on_grid = False  # whether waits had to be interpolated
        if self.horizon is None:
            self.values, _, self.error_bound = self.chain.values(self.chain.behaviour, tol)
            self.doubts = self.chain.doubts(self.chain.behaviour, self.values)
        else:
            renewal = Renewal(self.chain, self.horizon, affordable_grid(self.chain, self.horizon, counts.n_outcomes))
            (self.values,) = renewal.values(renewal.summed, *renewal.by_state(self.chain.outcomes.reward))
            if not np.isfinite(self.values).all():
                raise Unproven("the values overflow float64; scale the rewards down")
            self.doubts, self.is_on_grid = renewal.doubts(counts, self.values), not renewal.is_exact
        self.reported = self.chain.report(self.values, self.doubts)

    @classmethod
    def of(cls, log: Log, gamma: float, horizon: float | None, tol: float | None, backend: Backend) -> Self:
        # Actions bear on a state's value only through open steps without a time.
        has_open_steps = log.count_states(backend).has_open_steps
        actions = has_open_steps and not log.conventions_of(backend).has_durations
        waits = has_open_steps or gamma < 1 or horizon is not None
        return cls(log.count(backend, actions=actions, waits=waits), gamma, horizon, tol, backend)

    def after_outcomes(self, of_state: Floats) -> Floats:
        """For each counted outcome, the discounted quantity of the state that it leads to."""
        chain = self.chain
        after = chain.step_gamma * at(of_state, chain.outcomes.target)
        return (after if chain.discount is None else after * chain.discount)[: len(self.counts.table.target)]

    @cached_property
    def value_of_open(self) -> Floats:
        """For each stratum of open steps, what is expected to follow them, with the whole of a wait."""
        assert self.chain.open_steps is not None
        after = self.after_outcomes(self.values)
        if self.chain.conventions.pays_time:
            after += self.chain.reward[: len(after)]
        return self.chain.open_steps.censoring.conditional_means(after)

    @cached_property
    def extrapolated_of_open(self) -> Floats:
        chain, extrapolated = self.chain, self.doubts.extrapolated
        assert chain.open_steps is not None and chain.lost is not None and extrapolated is not None
        lost = chain.lost[: len(self.counts.table.target)]
        after = lost * self.after_outcomes(np.ones(len(extrapolated))) + (1 - lost) * self.after_outcomes(extrapolated)
        return chain.open_steps.censoring.conditional_means(after)


def at(of_state: Floats, target: Codes) -> Floats:
    """0 after an ending."""
    return np.where(target < 0, 0.0, of_state[np.maximum(target, 0)])
