"""Adaptive dynamic programming: count the outcomes, then solve the chain that the counts make."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np

from .._chain.cutoffs import fit
from .._chain.horizon import Horizon, Renewal, affordable_grid
from .._chain.off_policy import behaviour_chances, read_entries, with_untried
from .._errors import Unproven
from .._kernels import Backend
from .._kernels.arrays import Floats, at_targets, owners, reciprocal, share_of
from .._log.counts import Counts
from .._log.data import Log
from .starts import start_value


class Adp:
    """The values of the recorded behaviour or of a policy. `values` and `doubts` are the chain's own, unmasked."""

    def __init__(
        self,
        counts: Counts,
        gamma: float,
        horizon: float | None,
        tol: float | None,
        backend: Backend,
        policy: Any = None,
        *,
        tails: bool = True,
    ) -> None:
        self.entries = None if policy is None else read_entries("policy", policy, counts)
        self.target: Floats | None = None  # the policy's chance of each counted pair
        if self.entries is not None:
            counts, self.target = with_untried(counts, self.entries)
        self.counts = counts
        self._counted_chain = fit(counts, gamma, backend, has_horizon=horizon is not None, tails=tails)
        self.chain = self._counted_chain if self.target is None else self._counted_chain.following(self.target)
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
            self.doubts = renewal.doubts(counts, self.values)
            self.is_on_grid = not renewal.is_exact
        self.reported = self.chain.report(self.values, self.doubts)

    @classmethod
    def of(
        cls, log: Log, gamma: float, horizon: float | None, tol: float | None, backend: Backend, policy: Any = None
    ) -> Self:
        # Without a policy, actions bear on a state's value only through open steps without a time.
        has_open_steps = log.count_states(backend).has_open_steps
        actions = policy is not None or (has_open_steps and not log.conventions_of(backend).has_durations)
        waits = has_open_steps or gamma < 1 or horizon is not None
        return cls(log.count(backend, actions=actions, waits=waits), gamma, horizon, tol, backend, policy)

    def with_values(self, values: Floats) -> Self:
        """For the TD errors of other values than its own. What was cached is left behind."""
        other = object.__new__(type(self))
        vars(other).update({name: value for name, value in vars(self).items() if not hasattr(type(self), name)})
        other.values = values
        return other

    @property
    def start_value(self) -> float:
        return start_value(self.reported.values, self.counts.by_state.starts)

    @cached_property
    def finite_values(self) -> Floats:
        """Only another policy's can be infinite, and no finite value depends on those."""
        return self.values if self.target is None else np.where(np.isfinite(self.values), self.values, 0.0)

    @cached_property
    def counted_ratio(self) -> Floats:
        """For each counted pair, the policy's chance of it over how often it was taken."""
        assert self.target is not None
        return share_of(self.target, behaviour_chances(self.counts, None))

    @cached_property
    def _outcome_errors(self) -> Floats:
        outcomes = self._counted_chain.outcomes
        ahead = self.after_outcomes(self.finite_values) - self.finite_values[self.counts.table.outcome_states()]
        return np.asarray((self.chain.reward[: len(ahead)] + ahead) * (outcomes.weight[: len(ahead)] > 0))

    @cached_property
    def advantages(self) -> Floats:
        """Q(s, a) - V(s) for each counted pair."""
        table = self.counts.table
        weight = self._counted_chain.outcomes.weight[: len(self.counts.table.target)]
        return table.pair_sums(weight * self._outcome_errors) * reciprocal(table.pair_sums(weight))

    @cached_property
    def centre_of_errors(self) -> Floats:
        """For each pair. About their own mean, a few errors look too alike, so the log's usual spread is added."""
        from scipy.linalg import norm

        table = self.counts.table
        tries = self.counts.table.pair_sums(self.counts.sizes)
        deviation = (self._outcome_errors - self.advantages[owners(table.first_outcome)]) * (
            table.target != table.n_states
        )
        spread = norm(deviation * np.sqrt(self.counts.sizes / max((tries - 1).clip(0).sum(), 1)))
        sign = np.random.default_rng(0).choice([-1, 1], len(tries))
        return np.asarray(self.advantages + sign * spread * np.sqrt(reciprocal(tries)))

    def after_outcomes(self, of_state: Floats) -> Floats:
        """For each counted outcome, the discounted quantity of the state that it leads to."""
        chain = self.chain
        after = chain.step_gamma * at_targets(of_state, chain.outcomes.target)
        return (after if chain.discount is None else after * chain.discount)[: len(self.counts.table.target)]

    @cached_property
    def value_of_open(self) -> Floats:
        """For each stratum of open steps, what is expected to follow them, with the whole of a wait."""
        assert self.chain.open_steps is not None
        after = self.after_outcomes(self.finite_values)
        if self.chain.conventions.pays_time:
            after += self.chain.reward[: len(after)]
        return self.chain.open_steps.censoring.conditional_means(after)

    @cached_property
    def influence_of_strata(self) -> tuple[Floats, Floats]:
        assert self.chain.open_steps is not None
        return self.chain.open_steps.censoring.influence(self.value_of_open)

    @cached_property
    def extrapolated_of_open(self) -> Floats:
        chain, extrapolated = self.chain, self.doubts.extrapolated
        assert chain.open_steps is not None and chain.lost is not None and extrapolated is not None
        lost = chain.lost[: len(self.counts.table.target)]
        after = lost * self.after_outcomes(np.ones(len(extrapolated))) + (1 - lost) * self.after_outcomes(extrapolated)
        return chain.open_steps.censoring.conditional_means(after)
