"""The direct estimate of another policy: weighted per-decision importance sampling (Thomas and Brunskill, 2016).

A visit's weight k steps on is the product of the ratios, target to behaviour, of the actions so far. The rewards at
each lag are averaged under those weights, and a state's value is the sum over the lags. An episode that has ended
keeps its last weight and is paid nothing.
"""

from __future__ import annotations

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from .. import _checks as checks
from .._chain.chain import Doubts
from .._chain.occupancy import moves_of
from .._chain.off_policy import behaviour_chances
from .._errors import InputError
from .._kernels import building
from .._kernels.arrays import (
    Codes,
    Flags,
    Floats,
    Lags,
    Steps,
    Terms,
    offsets_of,
    owners,
    reciprocal,
    share_of,
    sums,
)
from .._log.data import Log, add_each
from .._log.groups import Dealing
from .._model.policy import Entries as PolicyEntries
from .adp import Adp
from .completion import Completion
from .direct import NO_STOPS, NO_TAILS
from .influence import AdpInfluence, through_completions
from .influence_sums import OfVisits
from .starts import start_shares

FEWEST_EFFECTIVE_EPISODES = 30
# Rewards are left out once their discount is below the first, and a weight stops counting at the second.
NEGLIGIBLE, SLIGHT = 1e-12, 0.01
MOST_TERMS = 10**11


class Piece(NamedTuple):
    """With each cut-off return's tail paid on its last known step."""

    steps: Steps
    ratio: Floats
    cohort: Codes
    is_counted: Flags
    completion: Completion | None


def _lags_until(discount: float, gamma: float) -> int:
    return 2**31 if gamma == 1 else 1 + int(math.log(discount) / math.log(gamma or 1e-300))


class WeightedMeans:
    """For each state, or with `of_starts` for the first rows of all episodes together."""

    def __init__(self, log: Log, adp: Adp, ratio: Floats, first_visit: bool, of_starts: bool) -> None:
        self._adp, self._ratio, self._first_visit, self._of_starts = adp, ratio, first_visit, of_starts
        self._backend = adp.chain.backend
        self.n_cohorts = 1 if of_starts else len(adp.counts.states)
        duration = (
            1 if adp.counts.duration is None else np.average(adp.counts.duration, weights=adp.counts.table.weight)
        )
        self._most_lags = _lags_until(NEGLIGIBLE, adp.chain.step_gamma)
        self._reach = min(_lags_until(SLIGHT, adp.chain.gamma**duration), self._most_lags)
        longest: Codes = log.fold(self._backend, self._longest, lambda a, b: np.maximum(a, b))
        checks.room_for(100 * int(longest.sum()), "importance sampling")
        self.first = offsets_of(longest // 8 * 8 + 8)  # whole cache lines, with a lag that only ended episodes reach
        summed = log.fold(self._backend, self._sums, add_each)
        with np.errstate(all="ignore"):
            self._per_weight = reciprocal(summed["alive"] + self._running(summed["ended"], backward=False))
            self._mean = summed["paid"] * self._per_weight
            self.to_come = self._running(self._mean, backward=True)
            episodes, expected, total, squares = summed["whole"].reshape(-1, 4).T
            self.effective_episodes = np.nan_to_num(share_of(total**2, squares), posinf=0)
            self.values = np.where(
                (total > 0) & np.isfinite(self.to_come[self.first[:-1]]), self.to_come[self.first[:-1]], np.nan
            )
            # The weights have a mean of 1, unless the episodes that the policy would have are missing.
            variance = np.maximum(squares - total**2 / np.maximum(episodes, 1), 0)
            self.is_representative = expected - total <= 3 * np.sqrt(variance) + SLIGHT * expected

    def _running(self, of_lag: Floats, *, backward: bool) -> Floats:
        return self._backend.kernels.running_sums(self.first, of_lag, backward, self._backend.threads)

    def _cohorts(self, steps: Steps) -> Codes:
        return 0 * steps.state if self._of_starts else steps.state

    def _longest(self, steps: Steps) -> Codes:
        """A limit on each cohort's lags. Where room is plentiful, all get that of the longest episode."""
        lengths = np.diff(steps.offsets)
        lags = np.minimum(lengths, self._most_lags)
        if (lags * (lengths - lags / 2)).sum() > MOST_TERMS:
            raise InputError(
                "the episodes are too long to be weighted toward a {policy}; use adp, or a smaller {gamma}"
            )
        least = min(int(lags.max(initial=0)), len(steps.state) // (10 * self.n_cohorts))
        longest = np.full(self.n_cohorts, least, np.int32)
        long, _ = steps.take(np.flatnonzero(lags > least))
        left = long.for_each_step(long.offsets[1:]) - np.arange(len(long.state))
        np.maximum.at(longest, self._cohorts(long), np.minimum(left, self._most_lags).astype(np.int32))
        return longest

    def piece(self, steps: Steps) -> Piece:
        adp, backend = self._adp, self._backend
        steps = adp.chain.conventions.discounted(steps, adp.chain.gamma)
        pair = building.find_pairs(adp.counts.table, steps.state, steps.actions())
        ratio = building.gather(self._ratio, pair)
        completion = None
        is_counted = np.full(len(pair), not self._of_starts)
        if not adp.counts.by_state.all_finished:
            completion = Completion(adp, steps)
            is_known = ~adp.chain.is_unknown[steps.state]
            reward = steps.reward * is_known
            ratio = np.where(is_known, ratio, 1.0)
            reward[completion.rows] += completion.reward_to_come()[completion.episodes]
            steps = steps._replace(reward=reward)
        if self._of_starts:
            is_counted[steps.offsets[:-1]] = ~np.isnan(adp.reported.values[steps.state[steps.offsets[:-1]]])
        elif self._first_visit:
            is_counted = backend.kernels.first_visits(steps, backend.threads)
        return Piece(steps, ratio, self._cohorts(steps), is_counted, completion)

    def _lags(self, piece: Piece, weight: Floats | None) -> Lags:
        share = piece.is_counted.astype(np.float64) if weight is None else piece.is_counted * weight
        return Lags(piece.ratio, piece.cohort, share, self.first, self._most_lags)

    def _sums(self, steps: Steps) -> dict[str, Floats]:
        piece = self.piece(steps)
        backend = self._backend
        is_first = piece.is_counted
        if not (self._of_starts or self._first_visit):
            is_first = backend.kernels.first_visits(steps, backend.threads)
        lags = self._lags(piece, steps.step_weights())
        gamma = self._adp.chain.step_gamma
        summed = backend.kernels.sum_by_lag(
            piece.steps, lags, gamma, is_first, steps.copies, self._reach, backend.threads
        )
        return dict(zip(("alive", "paid", "ended", "whole"), summed, strict=True))

    def influence(self, piece: Piece, on_adp: AdpInfluence) -> tuple[Floats, Floats | None]:
        """Of each visit on its cohort's value; and of each group, through the completions."""
        backend, steps, gamma = self._backend, piece.steps, self._adp.chain.step_gamma
        is_known = np.repeat(~np.isnan(self.values), np.diff(self.first))
        per_reward, per_weight = (np.where(is_known, x, 0) for x in (self._per_weight, -self._mean * self._per_weight))
        factors = per_reward, per_weight, self._running(per_weight, backward=True)
        number = backend.kernels.weigh_by_lag(steps, self._lags(piece, None), gamma, *factors, backend.threads)
        number[~np.isfinite(number)] = 0
        if piece.completion is None:
            return number, None
        completion = piece.completion
        zeros = np.zeros(len(per_reward))
        tails = steps._replace(reward=sums(completion.rows, None, len(number)))
        lags = self._lags(piece, steps.step_weights())
        reliance = backend.kernels.weigh_by_lag(tails, lags, gamma, per_reward, zeros, zeros, backend.threads)
        rows = steps.take(completion.episodes, completion.rows + 1)[1]
        reliance = np.nan_to_num(reliance[rows], posinf=0)
        return number, through_completions(on_adp, completion, steps, reliance, piece.cohort[rows], self.n_cohorts)


class ImportanceSampled:
    def __init__(self, log: Log, adp: Adp, behaviour: PolicyEntries | None, first_visit: bool) -> None:
        assert adp.target is not None
        if adp.counts.duration is not None and adp.counts.by_state.has_open_steps:
            raise InputError(
                "with a {policy}, only adp can allow for open waits in a column of {time}, and without intervals"
            )
        self._log = log
        self.adp = adp
        self.is_behaviour_counted = behaviour is None
        self.ratio = (
            adp.counted_ratio if behaviour is None else share_of(adp.target, behaviour_chances(adp.counts, behaviour))
        )
        self.by_state = WeightedMeans(log, adp, self.ratio, first_visit, of_starts=False)
        values = self.by_state.values.copy()
        values[adp.counts.by_state.terminal] = 0
        values[np.isinf(adp.values[: len(values)])] = np.nan
        self.reported = adp.chain.report(values, Doubts(adp.doubts.extrapolated))

    @cached_property
    def from_starts(self) -> WeightedMeans:
        return WeightedMeans(self._log, self.adp, self.ratio, False, of_starts=True)

    @property
    def start_value(self) -> float:
        return float(self.from_starts.values[0]) if np.isfinite(self.adp.start_value) else np.nan

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_log": None}  # workers need no way back to the rows


def _action_terms(direct: ImportanceSampled, dealing: Dealing, steps: Steps) -> dict[str, Floats]:
    adp = direct.adp
    backend = direct.adp.chain.backend
    groups = dealing.groups(steps)
    pair = building.find_pairs(adp.counts.table, steps.state, steps.actions())
    per_visit = reciprocal(adp.counts.by_state.weight)
    owner = owners(adp.counts.table.first_pair)
    counted = behaviour_chances(adp.counts, None)
    mean_ratio = sums(owner, direct.ratio * counted, len(per_visit))
    worth = direct.ratio * (adp.finite_values[owner] + adp.advantages)
    mean_worth = sums(owner, worth * counted, len(per_visit))
    return {
        name: backend.kernels.sum_by_group(
            Terms(steps.offsets, steps.state, building.gather(of_pair, pair), mean, per_visit), groups, backend.threads
        )
        for name, of_pair, mean in (("ratio", direct.ratio, mean_ratio), ("worth", worth, mean_worth))
    }


class ImportanceInfluence:
    is_by_visit = False

    def __init__(self, direct: ImportanceSampled, on_adp: AdpInfluence, log: Log, dealing: Dealing) -> None:
        self._direct, self._on_adp, self._chain = direct, on_adp, direct.adp.chain
        self._of_actions = None
        if direct.is_behaviour_counted:
            self._of_actions = log.fold(self._chain.backend, partial(_action_terms, direct, dealing), add_each)

    def _of(self, means: WeightedMeans, steps: Steps) -> OfVisits:
        piece = means.piece(steps)
        backend = self._chain.backend
        number, moved = means.influence(piece, self._on_adp)
        returns, lowest, highest = backend.kernels.returns(
            piece.steps, NO_STOPS, NO_TAILS, self._chain.step_gamma, backend.threads
        )
        terms = Terms(steps.offsets, piece.cohort, number, np.zeros(means.n_cohorts), np.ones(means.n_cohorts))
        return OfVisits(terms, returns, lowest, highest, moved)

    def of_visits(self, steps: Steps) -> OfVisits:
        return self._of(self._direct.by_state, steps)

    def of_starts(self, steps: Steps) -> OfVisits:
        return self._of(self._direct.from_starts, steps)

    def through_behaviour(self, of_starts: bool) -> Floats | float:
        """A group that takes an action more often lowers everyone's ratio for it, which removes much of the noise.

        The fitted chain says how much that matters from each state. Were it wrong, the intervals would only be wider.
        """
        if self._of_actions is None:
            return 0.0
        chain = self._chain
        adp = self._direct.adp
        means = self._direct.from_starts if of_starts else self._direct.by_state
        shares = start_shares(adp.reported.values, adp.counts.by_state.starts) if of_starts else None

        def by_cohort(of_states: Floats) -> Floats:
            return of_states if shares is None else (of_states * shares).sum(axis=-1, keepdims=True)

        moved = -by_cohort(self._on_adp.carried(self._of_actions["worth"]))
        # The weights also divide: a change k steps on scales all that is to come from there.
        moves = moves_of(chain.solvable(None, None), 1.0)
        to_come = np.nan_to_num(means.to_come)
        ratios = np.ascontiguousarray(self._of_actions["ratio"].T)
        largest = abs(to_come).max() * abs(ratios).max()
        for lag in range(int(np.diff(means.first).max())):
            ahead = to_come[np.minimum(means.first[:-1] + lag, means.first[1:] - 1)]
            if abs(ahead).max() * abs(ratios).max() <= 1e-3 * largest:
                break
            moved += ahead * by_cohort(ratios.T)
            ratios = moves @ ratios
        return moved
