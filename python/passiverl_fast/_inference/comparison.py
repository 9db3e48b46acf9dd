"""Intervals for the direct estimate and ADP's, and the test of their difference.

Influences are taken in multiples of `unit`, the largest return, so that their powers stay in range.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .. import _checks as checks
from .._chain.chain import Reported
from .._estimators.adp import Adp
from .._estimators.direct import Direct
from .._estimators.direct_horizon import DirectWithinHorizon
from .._estimators.horizon_influence import AdpInfluenceWithinHorizon, DirectInfluenceWithinHorizon, coarse_renewal
from .._estimators.influence import AdpInfluence, DirectInfluence, StartInfluence
from .._estimators.starts import start_shares, start_value
from .._kernels import Backend
from .._kernels.arrays import Flags, Floats, Integers, Terms
from .._log.data import LogData
from .groups import deal
from .moments import Moments, student_quantile

FEWEST_EPISODES = 10
FEWEST_DIFFERING, RARE_SHARE = 5, 0.1
MAX_EXTRAPOLATED_FOR_INTERVAL = 0.01
FALSE_ALARM_RATE = 0.005
ROUNDING = 2e-16
GRID_ERROR = 0.005

Limits = tuple[Floats, Floats]


def _varies_enough(episodes: Integers, differing: Integers) -> Flags:
    is_rare = (differing < 2) | ((differing < FEWEST_DIFFERING) & (differing < RARE_SHARE * episodes))
    return np.asarray((episodes >= FEWEST_EPISODES) & ~is_rare)


class Comparison:
    direct: Direct | DirectWithinHorizon
    _on_direct: DirectInfluence | DirectInfluenceWithinHorizon
    _on_adp: AdpInfluence | AdpInfluenceWithinHorizon

    def __init__(self, log: LogData, gamma: float, horizon: float | None, first_visit: bool, backend: Backend) -> None:
        steps = log.steps
        self._steps, self._backend = steps, backend
        self._n_episodes = len(steps.last) if steps.copies is None else int(steps.copies.sum())
        self._first_visit = first_visit
        self.adp = Adp.of(log, gamma, horizon, None, backend)
        renewal, cost = (
            (None, AdpInfluence.cost_of_a_group(self.adp, len(steps.state)))
            if horizon is None
            else coarse_renewal(self.adp)
        )
        self._groups = deal(steps, cost, log.by_state.all_finished)
        checks.room_for(16 * len(steps.state) + 50 * self._groups.size * len(log.labels), "the intervals")
        if horizon is None or renewal is None:
            self.direct = Direct(log, gamma, first_visit, backend, self.adp)
            self._on_adp = AdpInfluence(self.adp, steps, self._groups)
            self._on_direct = DirectInfluence(self.direct, self._on_adp)
        else:
            self.direct = DirectWithinHorizon(log, gamma, horizon, first_visit, backend)
            self._on_adp = AdpInfluenceWithinHorizon(self.adp, renewal, steps, self._groups)
            self._on_direct = DirectInfluenceWithinHorizon(self.direct, self._groups, backend)

        self._unit = max(max(self._on_direct.highest, -self._on_direct.lowest) or 1.0, 1e-300)
        self._solver_error = self.adp.error_bound or 0.0
        self._episode_powers, self.episodes, self._varies = self._by_episode(
            self._on_direct.of_visits, self._on_direct.returns
        )

    def _by_episode(self, terms: Terms, returns: Floats) -> tuple[Floats, Integers, Flags]:
        """The powers of the episodes' influences, their number, and whether their returns differ enough to tell."""
        same_return = 1e-13 * self._unit + (0 if self._on_direct.is_by_visit else 2 * self._solver_error)

        def moments(of: Terms) -> tuple[Floats, Integers, Integers]:
            scaled = of._replace(scale=of.scale / self._unit)
            return self._backend.kernels.episode_moments(
                scaled, self._steps.copies, self._steps.weight, same_return, FEWEST_DIFFERING, self._backend.threads
            )

        powers, episodes, differing = moments(terms)
        if terms.number is not returns:
            differing = moments(terms._replace(number=returns))[2]
        return powers, episodes, _varies_enough(episodes, differing)

    def agree(self, values: Floats, others: Floats, error_bound: float) -> bool:
        """Whether two sets of values are the same but for rounding and the solver's error."""
        slack = 1e-9 * self._unit + error_bound + 100 * self._solver_error
        return bool(np.allclose(values, others, rtol=GRID_ERROR * self.adp.is_on_grid, atol=slack, equal_nan=True))

    def _moments(self, of_groups: Floats, episodes: Integers) -> Moments:
        second, third, fourth = self._backend.kernels.power_sums(of_groups, 1 / self._unit, self._backend.threads)
        total, n_groups = max(self._n_episodes, 1), max(self._groups.size, 1)
        visiting = n_groups * (1 - (1 - episodes / total) ** (total / n_groups))
        return Moments(second, third, fourth, np.maximum(visiting, 2.0))

    @cached_property
    def _adp_moments(self) -> Moments:
        return self._moments(self._on_adp.of_groups, self.episodes)

    @cached_property
    def _direct_moments(self) -> Moments:
        if not self._on_direct.is_by_visit:
            return self._moments(self._on_direct.of_groups, self.episodes)
        second, third, fourth = self._episode_powers
        return Moments(second, third, fourth, np.maximum(self.episodes, 2.0))

    @cached_property
    def _model_variance(self) -> Floats:
        """Of a mean of one return from each episode, if the state holds all that matters."""
        episodes, variance = np.maximum(self.episodes, 1), self._on_adp.return_variance(self._unit)
        if variance is not None:
            return np.asarray(variance / episodes)

        # Otherwise the returns' own variance is scaled as a chance's would be, had their mean been ADP's.
        def room(values: Floats) -> Floats:
            below, above = (
                (values - self._on_direct.lowest) / self._unit,
                (self._on_direct.highest - values) / self._unit,
            )
            return np.maximum(np.nan_to_num(below * above), 0)

        at_adp, at_direct = room(self.adp.reported.values), room(self.direct.reported.values)
        return np.divide(
            at_adp * self._direct_moments.variance, at_direct, out=at_adp / episodes, where=at_direct > 1e-12
        )

    def _limits(self, estimate: Reported, can_tell: Flags, moments: Moments, variance: Floats, level: float) -> Limits:
        values, error = estimate.values, self._unit * np.sqrt(variance)
        can_tell = can_tell & (estimate.extrapolated <= MAX_EXTRAPOLATED_FOR_INTERVAL) & (moments.second > ROUNDING**2)
        if estimate.past_window is not None:  # what lies past a window may be off by its own size
            can_tell &= (estimate.past_window <= MAX_EXTRAPOLATED_FOR_INTERVAL) | (
                estimate.past_window * abs(values) <= error / 2
            )
        rows, (low, high) = np.flatnonzero(can_tell), np.full((2, len(values)), np.nan)
        lowest, highest = (
            np.minimum(self._on_direct.lowest, values[rows]),
            np.maximum(self._on_direct.highest, values[rows]),
        )
        for limit, margin in zip((low, high), moments.take(rows).margins(level), strict=True):
            limit[rows] = np.clip(values[rows] + margin * error[rows], lowest, highest)
        return low, high

    def adp_limits(self, level: float) -> Limits:
        moments = self._adp_moments
        return self._limits(self.adp.reported, self._varies & ~self.disagree, moments, moments.variance, level)

    def direct_limits(self, level: float) -> Limits:
        on_direct, values, moments = self._on_direct, self.direct.reported.values, self._direct_moments
        # A state's own returns may lack a rare outcome that others led to, and then vary less than the model's. The
        # model may be wrong, so it adds at most half of what an episode with the log's most extreme return would.
        furthest = np.maximum(on_direct.highest - values, values - on_direct.lowest) / self._unit
        unseen = np.clip(self._model_variance - moments.variance, 0, (furthest / np.maximum(self.episodes, 1)) ** 2 / 2)
        return self._limits(self.direct.reported, self._varies, moments, moments.variance + unseen, level)

    def start_limits(self, of_adp: bool, level: float) -> tuple[float, float]:
        steps, reported, starts = (
            self._steps,
            self.adp.reported if of_adp else self.direct.reported,
            self.adp.counts.by_state.starts,
        )
        value, shares = (
            start_value(reported.values, starts) if of_adp else self.direct.start_value,
            start_shares(reported.values, starts),
        )
        if np.isnan(value) or (of_adp and self.disagree[starts > 0].any()):
            return np.nan, np.nan
        if of_adp and shares is not None:
            moved = (self._on_adp.of_groups * shares).sum(axis=1, keepdims=True)
            extrapolated = float(np.average(reported.extrapolated, weights=starts))
            total, of_starts = float(starts[shares > 0].sum()), reported.values[steps.state[steps.offsets[:-1]]]
            influence = StartInfluence.of(of_starts, value, total, moved, extrapolated)
        else:
            influence = self._on_direct.on_start()
        (second, third, fourth), episodes, varies = self._by_episode(
            influence.of_episodes, self._on_direct.returns[steps.offsets[:-1]]
        )
        moments = Moments(second, third, fourth, np.maximum(episodes, 2.0))
        if influence.of_groups is not None:
            own = self._backend.kernels.sum_by_group(influence.of_episodes, self._groups, self._backend.threads)
            moments = self._moments(own + influence.of_groups, episodes)
        past_window = (
            None if reported.past_window is None else np.array([np.average(reported.past_window, weights=starts)])
        )
        estimate = Reported(np.array([value]), np.array([influence.extrapolated]), np.zeros(0, np.int64), past_window)
        low, high = self._limits(estimate, varies, moments, moments.variance, level)
        return float(low[0]), float(high[0])

    @cached_property
    def _has_both(self) -> Flags:
        return np.asarray(
            (self.episodes >= FEWEST_EPISODES) & ~np.isnan(self.direct.reported.values - self.adp.reported.values)
        )

    @property
    def is_tested(self) -> Flags:
        """Where the test of the difference could have told something."""
        return np.asarray((self._has_both & self._varies) | self.disagree)

    @cached_property
    def disagree(self) -> Flags:
        """Student's test of the difference, with Bonferroni's allowance for the number of states."""
        values = self.adp.reported.values
        gap = (abs(self.direct.reported.values - values) - GRID_ERROR * self.adp.is_on_grid * abs(values)) / self._unit
        of_gap = self._moments(self._on_direct.of_groups - self._on_adp.of_groups, self.episodes)
        # A state's own episodes may have missed a rare outcome that the model knows of, so take the model's word too.
        # Repeat visits share the end of their return, which counts for up to twice the variance of one.
        visits = np.maximum(self.adp.counts.by_state.visits, 1)
        repeats = 2 - self.episodes / visits if self.adp.horizon is None and not self._first_visit else 1
        by_model = self._model_variance * repeats - self._adp_moments.variance
        rounding = ROUNDING * (100 + len(self._steps.state)) + self._solver_error / self._unit
        error = np.sqrt(np.maximum(of_gap.variance, by_model)) + rounding
        chance = 1 - FALSE_ALARM_RATE / 2 / max(int(self._has_both.sum()), 1)
        return np.asarray(self._has_both & (gap > error * student_quantile(of_gap.independent - 1, chance)))
