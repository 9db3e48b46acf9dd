"""Intervals for the direct estimate and ADP's, and the test of their difference.

Influences are taken in multiples of `unit`, the largest return, so that their powers stay in range.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from .. import _checks as checks
from .._chain.chain import Reported
from .._estimators.direct import Direct
from .._estimators.direct_horizon import DirectWithinHorizon
from .._estimators.horizon_influence import AdpInfluenceWithinHorizon, coarse_renewal
from .._estimators.importance import FEWEST_EFFECTIVE_EPISODES, ImportanceInfluence, ImportanceSampled, WeightedMeans
from .._estimators.influence import AdpInfluence, DirectInfluence
from .._estimators.influence_sums import FEWEST_DIFFERING, InfluenceSums, OfVisits, sum_influences
from .._estimators.question import Question
from .._estimators.starts import start_shares
from .._kernels import Backend
from .._kernels.arrays import Codes, Flags, Floats, Integers, Steps
from .._log.data import Log
from .._log.groups import Dealing
from .moments import Moments, student_quantile

FEWEST_EPISODES = 10
RARE_SHARE = 0.1
MAX_EXTRAPOLATED_FOR_INTERVAL = 0.01
FALSE_ALARM_RATE = 0.005
ROUNDING = 2e-16
GRID_ERROR = 0.005

Limits = tuple[Floats, Floats]


def _varies_enough(sums: InfluenceSums) -> Flags:
    episodes, differing = sums.episodes, sums.differing
    is_rare = (differing < 2) | ((differing < FEWEST_DIFFERING) & (differing < RARE_SHARE * episodes))
    return np.asarray((episodes >= FEWEST_EPISODES) & ~is_rare)


def _has_enough_weight(means: WeightedMeans) -> Flags:
    return np.asarray((means.effective_episodes >= FEWEST_EFFECTIVE_EPISODES) & means.is_representative)


def _of_start_states(
    of_starts: Callable[[Steps], OfVisits], values: Floats, mean: float, total: float, steps: Steps
) -> OfVisits:
    """What each episode's own first state does to a start value."""
    first = steps.offsets[:-1]
    returns = of_starts(steps).returns
    returns = returns if len(returns) == len(first) else returns[first]
    return OfVisits.of_starts(values[steps.state[first]], returns, mean, total, None)


class Comparison:
    _on_direct: DirectInfluence | DirectWithinHorizon | ImportanceInfluence
    _on_adp: AdpInfluence | AdpInfluenceWithinHorizon

    def __init__(self, log: Log, question: Question, backend: Backend) -> None:
        self._log, self._backend, self.question = log, backend, question
        self.adp = adp = question.adp(log, backend)
        self.direct = direct = question.direct(log, backend, adp)
        by_state = adp.counts.by_state
        n_steps = log.n_steps(backend)
        renewal, cost = coarse_renewal(adp) if question.horizon else (None, AdpInfluence.cost_of_a_group(adp, n_steps))
        self._dealing = dealing = Dealing.of(by_state, n_steps, cost)
        checks.room_for(
            16 * log.most_steps_at_once(backend) + 50 * dealing.size * len(by_state.states), "the intervals"
        )
        if isinstance(direct, DirectWithinHorizon):
            assert renewal is not None
            self._on_adp = AdpInfluenceWithinHorizon(adp, renewal, log, dealing)
            self._on_direct = direct
        else:
            self._on_adp = on_adp = AdpInfluence(adp, log, dealing)
            self._on_direct = (
                DirectInfluence(direct, on_adp)
                if isinstance(direct, Direct)
                else ImportanceInfluence(direct, on_adp, log, dealing)
            )

        self._solver_error = adp.error_bound or 0.0
        self._sums = self._summed(self._on_direct.of_visits)
        self._unit = self._sums.unit
        self.episodes = self._sums.episodes
        self._varies = _varies_enough(self._sums)
        self._direct_groups = self._sums.of_groups + self._on_direct.through_behaviour(of_starts=False)
        self._effective = self.episodes.astype(np.float64)
        self._is_direct_sound = self.episodes >= FEWEST_EPISODES
        if isinstance(direct, ImportanceSampled):
            self._effective = direct.by_state.effective_episodes
            self._is_direct_sound = _has_enough_weight(direct.by_state)

    def _summed(self, of_steps: Callable[[Steps], OfVisits]) -> InfluenceSums:
        slack = 0 if self._on_direct.is_by_visit else 2 * self._solver_error
        return sum_influences(self._log, of_steps, self._dealing, slack, self._backend)

    def agree(self, values: Floats, others: Floats, error_bound: float) -> bool:
        """Whether two sets of values are the same but for rounding and the solver's error."""
        slack = 1e-9 * self._unit + error_bound + 100 * self._solver_error
        return bool(np.allclose(values, others, rtol=GRID_ERROR * self.adp.is_on_grid, atol=slack, equal_nan=True))

    def _of_groups(self, of_groups: Floats, episodes: Integers) -> Moments:
        second, third, fourth = self._backend.kernels.power_sums(of_groups, 1 / self._unit, self._backend.threads)
        total = max(self._dealing.n_episodes, 1)
        n_groups = max(self._dealing.size, 1)
        visiting = n_groups * (1 - (1 - episodes / total) ** (total / n_groups))
        return Moments(second, third, fourth, np.maximum(visiting, 2.0))

    def _of_episodes(self, sums: InfluenceSums) -> Moments:
        second, third, fourth = sums.powers * (sums.unit / self._unit) ** np.array([[2], [3], [4]])
        return Moments(second, third, fourth, np.maximum(sums.episodes, 2.0))

    @cached_property
    def _adp_moments(self) -> Moments:
        return self._of_groups(self._on_adp.of_groups, self.episodes)

    @cached_property
    def _direct_moments(self) -> Moments:
        if self._on_direct.is_by_visit:
            return self._of_episodes(self._sums)
        return self._of_groups(self._direct_groups, self.episodes)

    @cached_property
    def _model_variance(self) -> Floats:
        """Of a mean of one return from each episode, if the state holds all that matters."""
        episodes = np.maximum(self._effective, 1)
        variance = self._on_adp.return_variance(self._unit)
        if variance is not None:
            return np.asarray(variance / episodes)

        # Otherwise the returns' own variance is scaled as a chance's would be, had their mean been ADP's.
        def room(values: Floats) -> Floats:
            below = (values - self._sums.lowest) / self._unit
            above = (self._sums.highest - values) / self._unit
            return np.maximum(np.nan_to_num(below * above), 0)

        at_adp = room(self.adp.reported.values)
        at_direct = room(self.direct.reported.values)
        return np.divide(
            at_adp * self._direct_moments.variance, at_direct, out=at_adp / episodes, where=at_direct > 1e-12
        )

    @property
    def _possible(self) -> tuple[float, float]:
        """The range of a return. Another policy's may be wider than the log's, unless it is a chance."""
        lowest, highest = self._sums.lowest, self._sums.highest
        return (lowest, highest) if self.adp.target is None or (lowest, highest) == (0, 1) else (-np.inf, np.inf)

    def _limits(self, estimate: Reported, can_tell: Flags, moments: Moments, variance: Floats, level: float) -> Limits:
        values = estimate.values
        error = self._unit * np.sqrt(variance)
        can_tell = can_tell & (estimate.extrapolated <= MAX_EXTRAPOLATED_FOR_INTERVAL) & (moments.second > ROUNDING**2)
        if estimate.past_window is not None:  # what lies past a window may be off by its own size
            is_slight = estimate.past_window <= MAX_EXTRAPOLATED_FOR_INTERVAL
            can_tell &= is_slight | (estimate.past_window * abs(values) <= error / 2)
        rows = np.flatnonzero(can_tell & np.isfinite(values))
        low, high = np.full((2, len(values)), np.nan)
        lowest = np.minimum(self._possible[0], values[rows])
        highest = np.maximum(self._possible[1], values[rows])
        for limit, margin in zip((low, high), moments.take(rows).margins(level), strict=True):
            limit[rows] = np.clip(values[rows] + margin * error[rows], lowest, highest)
        return low, high

    def adp_limits(self, level: float) -> Limits:
        moments = self._adp_moments
        return self._limits(self.adp.reported, self._varies & ~self.disagree, moments, moments.variance, level)

    def direct_limits(self, level: float) -> Limits:
        values, moments = self.direct.reported.values, self._direct_moments
        # A state's own returns may lack a rare outcome that others led to, and then vary less than the model's. The
        # model may be wrong, so it adds at most half of what an episode with the log's most extreme return would.
        furthest = np.maximum(self._sums.highest - values, values - self._sums.lowest) / self._unit
        unseen = np.clip(
            self._model_variance - moments.variance, 0, (furthest / np.maximum(self._effective, 1)) ** 2 / 2
        )
        return self._limits(
            self.direct.reported, self._varies & self._is_direct_sound, moments, moments.variance + unseen, level
        )

    def start_limits(self, of_adp: bool, level: float) -> tuple[float, float]:
        estimator = self.adp if of_adp else self.direct
        starts = self.adp.counts.by_state.starts
        value, reported = estimator.start_value, estimator.reported
        if not np.isfinite(value) or (of_adp and self.disagree[starts > 0].any()):
            return np.nan, np.nan
        extrapolated = float(np.average(reported.extrapolated, weights=starts))
        of_starts = self._on_direct.of_starts
        if of_adp and (shares := start_shares(reported.values, starts)) is not None:
            sums = self._summed(
                partial(_of_start_states, of_starts, reported.values, value, float(starts[shares > 0].sum()))
            )
            moved = (self._on_adp.of_groups * shares).sum(axis=1, keepdims=True)
        else:
            sums = self._summed(of_starts)
            moved = np.asarray(self._on_direct.through_behaviour(of_starts=True))
        is_by_episode = self._on_direct.is_by_visit and not of_adp
        can_tell = _varies_enough(sums)
        moments = self._of_episodes(sums) if is_by_episode else self._of_groups(sums.of_groups + moved, sums.episodes)
        if isinstance(estimator, ImportanceSampled):
            can_tell &= _has_enough_weight(estimator.from_starts)
        if isinstance(estimator, DirectWithinHorizon):
            extrapolated = float(estimator.from_starts.extrapolated[0])
        past_window = (
            None if reported.past_window is None else np.array([np.average(reported.past_window, weights=starts)])
        )
        estimate = Reported(np.array([value]), np.array([extrapolated]), np.zeros(0, np.int64), past_window)
        low, high = self._limits(estimate, can_tell, moments, moments.variance, level)
        return float(low[0]), float(high[0])

    @cached_property
    def _has_both(self) -> Flags:
        return np.asarray(self._is_direct_sound & np.isfinite(self.direct.reported.values - self.adp.reported.values))

    @property
    def is_tested(self) -> Flags:
        """Where the test of the difference could have told something."""
        return np.asarray((self._has_both & self._varies) | self.disagree)

    @cached_property
    def disagree(self) -> Flags:
        """Student's test of the difference, with Bonferroni's allowance for the number of states."""
        values = np.where(self._has_both, self.adp.reported.values, 0)
        visits = np.maximum(self.adp.counts.by_state.visits, 1)
        gap = (abs(self.direct.reported.values - values) - GRID_ERROR * self.adp.is_on_grid * abs(values)) / self._unit
        of_gap = self._of_groups(self._direct_groups - self._on_adp.of_groups, self.episodes)
        # A state's own episodes may have missed a rare outcome that the model knows of, so take the model's word too.
        # Repeat visits share the end of their return, which counts for up to twice the variance of one.
        repeats = 1 if self.question.horizon or self.question.first_visit else 2 - self.episodes / visits
        # ADP's variance is itself noisy where episodes share groups, and too much of it would leave nothing.
        at_least = max(1 - 2 * self._dealing.noise_of_a_variance, 0)
        by_model = self._model_variance * repeats - at_least * self._adp_moments.variance
        rounding = ROUNDING * (100 + self._log.n_steps(self._backend)) + self._solver_error / self._unit
        error = np.sqrt(np.maximum(of_gap.variance, by_model)) + rounding
        chance = 1 - FALSE_ALARM_RATE / 2 / max(int(self._has_both.sum()), 1)
        return np.asarray(self._has_both & (gap > error * student_quantile(of_gap.independent - 1, chance)))


def differences(values: Floats, limits: Limits, baseline: Codes) -> tuple[Floats, Floats, Floats]:
    """Each value less an independent one, with limits made from theirs (Zou and Donner's MOVER, 2008).

    A `baseline` of -1 means that there is none.
    """
    below, above, others = (np.append(x, np.nan) for x in (values - limits[0], limits[1] - values, values))
    difference = values - others[baseline]
    apart = np.where(baseline == np.arange(len(values)), np.nan, difference)
    return difference, apart - np.hypot(below[:-1], above[baseline]), apart + np.hypot(above[:-1], below[baseline])
