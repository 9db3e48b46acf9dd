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
from .._estimators.influence import AdpInfluence, DirectInfluence, cost_of_a_group
from .._kernels import Backend
from .._kernels.arrays import Flags, Floats
from .._log.data import LogData
from .groups import deal
from .moments import Moments, student_quantile

FEWEST_EPISODES = 10
FEWEST_DIFFERING, RARE_SHARE = 5, 0.1
MAX_EXTRAPOLATED_FOR_INTERVAL = 0.01
FALSE_ALARM_RATE = 0.005
ROUNDING = 2e-16

Limits = tuple[Floats, Floats]


class Comparison:
    def __init__(self, log: LogData, gamma: float, first_visit: bool, backend: Backend) -> None:
        self._steps, self._backend = log.steps, backend
        self.adp = Adp.of(log, gamma, None, backend)
        self.direct = Direct(log, gamma, first_visit, backend, self.adp)
        groups = deal(len(log.steps.last), len(log.steps.state), cost_of_a_group(self.adp))
        self._n_groups = groups.size
        checks.room_for(16 * len(log.steps.state) + 50 * self._n_groups * len(log.labels), "the intervals")
        self._on_adp = AdpInfluence(self.adp, log.steps, groups)
        self._on_direct = DirectInfluence(self.direct, self._on_adp)

        self._unit = max(max(self._on_direct.highest, -self._on_direct.lowest) or 1.0, 1e-300)
        visits = self._on_direct.of_visits
        same_return = 1e-13 * self._unit + (0 if self._on_direct.is_by_visit else 2 * self.adp.error_bound)
        self._episode_powers, self.episodes, differing = backend.kernels.episode_moments(
            visits._replace(scale=visits.scale / self._unit), same_return, FEWEST_DIFFERING, backend.threads
        )
        is_rare = (differing < 2) | ((differing < FEWEST_DIFFERING) & (differing < RARE_SHARE * self.episodes))
        self._varies_enough = (self.episodes >= FEWEST_EPISODES) & ~is_rare

    def agree(self, values: Floats, others: Floats, error_bound: float) -> bool:
        """Whether two sets of values are the same but for rounding and the solver's error."""
        slack = 1e-9 * self._unit + error_bound + 100 * self.adp.error_bound
        return bool(np.allclose(values, others, rtol=0, atol=slack, equal_nan=True))

    @cached_property
    def _groups_visiting(self) -> Floats:
        total, n_groups = max(len(self._steps.last), 1), max(self._n_groups, 1)
        return np.asarray(np.maximum(n_groups * (1 - (1 - self.episodes / total) ** (total / n_groups)), 2.0))

    def _moments(self, of_groups: Floats) -> Moments:
        second, third, fourth = self._backend.kernels.power_sums(of_groups, 1 / self._unit, self._backend.threads)
        return Moments(second, third, fourth, self._groups_visiting)

    @cached_property
    def _adp_moments(self) -> Moments:
        return self._moments(self._on_adp.of_groups)

    @cached_property
    def _model_variance(self) -> Floats:
        """Of a mean of one return from each episode, if the state holds all that matters."""
        return np.asarray(self._on_adp.return_variance(self._unit) / np.maximum(self.episodes, 1))

    def _limits(self, estimate: Reported, moments: Moments, variance: Floats, level: float) -> Limits:
        is_grounded = estimate.extrapolated <= MAX_EXTRAPOLATED_FOR_INTERVAL
        rows = np.flatnonzero(self._varies_enough & is_grounded & (moments.second > ROUNDING**2))
        error, (low, high) = self._unit * np.sqrt(variance[rows]), np.full((2, len(variance)), np.nan)
        for limit, margin in zip((low, high), moments.take(rows).margins(level), strict=True):
            limit[rows] = estimate.values[rows] + margin * error
        return low, high

    def adp_limits(self, level: float) -> Limits:
        return self._limits(self.adp.reported, self._adp_moments, self._adp_moments.variance, level)

    def direct_limits(self, level: float) -> Limits:
        on_direct, values = self._on_direct, self.direct.reported.values
        if on_direct.is_by_visit:
            second, third, fourth = self._episode_powers
            moments = Moments(second, third, fourth, np.maximum(self.episodes, 2.0))
        else:
            moments = self._moments(on_direct.of_groups)
        # A state's own returns may lack a rare outcome that others led to, and then vary less than the model's. The
        # model may be wrong, so it adds at most half of what an episode with the log's most extreme return would.
        furthest = np.maximum(on_direct.highest - values, values - on_direct.lowest) / self._unit
        unseen = np.clip(self._model_variance - moments.variance, 0, (furthest / np.maximum(self.episodes, 1)) ** 2 / 2)
        return self._limits(self.direct.reported, moments, moments.variance + unseen, level)

    def disagree(self) -> Flags:
        """Student's test of the difference, with Bonferroni's allowance for the number of states."""
        gap = abs(self.direct.reported.values - self.adp.reported.values) / self._unit
        is_tested = (self.episodes >= FEWEST_EPISODES) & ~np.isnan(gap)
        of_gap = self._moments(self._on_direct.of_groups - self._on_adp.of_groups)
        # A state's own episodes may have missed a rare outcome that the model knows of, so take the model's word too.
        # Repeat visits share the end of their return, which counts for up to twice the variance of one.
        repeats = 2 - self.episodes / np.maximum(self.direct.counted, 1)
        by_model = self._model_variance * repeats - self._adp_moments.variance
        rounding = ROUNDING * (100 + len(self._steps.state)) + self.adp.error_bound / self._unit
        error = np.sqrt(np.maximum(of_gap.variance, by_model)) + rounding
        chance = 1 - FALSE_ALARM_RATE / 2 / max(int(is_tested.sum()), 1)
        return np.asarray(is_tested & (gap > error * student_quantile(of_gap.independent - 1, chance)))
