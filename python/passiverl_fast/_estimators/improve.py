"""A better policy, where the log can show one.

A candidate moves only the chance of actions that were tried at least k times, to the best of them (Laroche et al.,
2019). Each is built on four fifths of the episodes and scored on the rest, and the best k is fitted again on all.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._chain.cutoffs import fit
from .._chain.occupancy import expected_visits, moves_of
from .._chain.off_policy import behaviour_chances, has_action
from .._kernels import Backend, building
from .._kernels.arrays import Array, Choices, Codes, Floats, Steps, Table, at_targets, owners, reciprocal, sums
from .._log.counts import Counts, StateCounts
from .._log.data import LogData
from .._model.bellman import advantages, attempt
from .._model.policy import choices_with
from .._model.tables import mixed
from .adp import Adp
from .influence import TdErrors

FOLDS, FEWEST_TRIES = 5, 5
MOST_UNKNOWN = 0.1  # of an action's outcomes, for it to gain any chance


class Improved(NamedTuple):
    table: Table
    choices: Choices
    gain: float = 0.0
    gain_low: float = 0.0
    gain_high: float = 0.0


class Candidates:
    """A policy is a chance for each pair of the fitted chain's table."""

    def __init__(self, counts: Counts, worst: Floats, gamma: float, backend: Backend) -> None:
        self.chain = chain = fit(counts, gamma, backend, tails=False)
        self.table = table = chain.table
        self._owner = owners(table.first_pair)
        self.counted = building.find_pairs(counts.table, self._owner, table.action)  # each pair among the counts'
        self.weight = table.pair_sums(table.weight)
        self.behaviour = self.weight * reciprocal(table.state_sums(table.weight))[self._owner]
        self.start = counts.by_state.starts / counts.by_state.starts.sum()
        lost = 0 if chain.lost is None else chain.outcomes.pair_sums(chain.outcomes.weight * chain.lost)[self.counted]
        may_gain = has_action(counts)[self.counted] & (lost <= MOST_UNKNOWN * self.weight)
        self._sizes = counts.table.pair_sums(counts.sizes)[self.counted]
        self.tries = self._sizes * may_gain
        self.values = chain.values(chain.behaviour).values
        # Luck flatters a seldom tried action, so each is charged one more try with its state's worst TD error.
        self._caution = worst[self._owner] / (self.tries + 1)

    def _errors(self, values: Floats) -> Floats:
        """The TD error of each outcome."""
        table = self.table
        ahead = at_targets(values, table.target)
        return table.reward + self.chain.step_gamma * ahead - values[table.outcome_states()]

    def _greedy(self, values: Floats, is_free: Array, before: Floats) -> Floats:
        """A state keeps its chances unless others are clearly better, so that a tie never starts an endless loop."""
        backend, n = self.chain.backend, self.table.n_states
        gain, error = advantages(self.table, values, self.chain.step_gamma)
        cautious = np.where(is_free, gain + self._caution, np.nan)
        best = backend.kernels.best_pairs(self.table.first_pair, cautious, backend.threads)
        chance = self.behaviour * ~is_free
        chance[best[best >= 0]] = sums(self._owner, self.behaviour * is_free, n)[best >= 0]
        rise = np.minimum(*(sums(self._owner, (chance - before) * each, n) for each in (gain, gain + self._caution)))
        margin = 1e-7 * abs(values).max() + sums(self._owner, error, n)
        return np.where((rise > margin)[self._owner], chance, before)

    def each(self, thresholds: list[int]) -> Iterator[tuple[Floats, Floats]]:
        """With its values. Policy iteration starts each from the one before, so the thresholds must fall."""
        chance, values, chain = self.behaviour, self.values, self.chain
        for threshold in thresholds:
            while not np.array_equal(better := self._greedy(values, self.tries >= threshold, chance), chance):
                solved = attempt(self.table, choices_with(self.table, better), chain.step_gamma, None, chain.backend)
                if solved is None or not solved.error_bound + abs(solved.values).max() < np.inf:
                    break
                chance, values = better, solved.values
            yield chance, values

    def visits(self, chance: Floats) -> Floats:
        """Of each pair's state in an episode, discounted."""
        moves = moves_of(mixed(self.table, choices_with(self.table, chance)), self.chain.step_gamma)
        return expected_visits(moves, self.start)[self._owner]

    @cached_property
    def _usual_terms(self) -> Floats:
        return (self.visits(self.behaviour) * self.behaviour)[owners(self.table.first_outcome)] * self._errors(
            self.values
        )

    def variance_of_gain(self, chance: Floats, values: Floats, visits: Floats) -> float:
        """By the chain itself. Unlike the scores' variance, it allows for the noise in the visits and the chances."""
        pair = owners(self.table.first_outcome)
        errors = self._errors(values)
        probability = self.table.weight / self.weight[pair]
        errors -= sums(pair, probability * errors, len(chance))[pair]
        return float(
            (probability * ((visits * chance)[pair] * errors - self._usual_terms) ** 2 / self._sizes[pair]).sum()
        )


def _some_copies(steps: Steps, copies: Array) -> tuple[Steps, Array | slice]:
    some, rows = steps.take(np.flatnonzero(copies))
    return some._replace(copies=None if steps.copies is None else copies[copies > 0]), rows


def _scores(
    log: LogData, adp: Adp, worst: Floats, pair: Codes, held_out: Array, thresholds: list[int]
) -> tuple[Floats, Floats]:
    """For each candidate: each held-out episode's estimate of the gain, and the gain's variance by the chain."""
    steps, counts, backend = log.steps, adp.counts, adp.chain.backend
    rest, _ = _some_copies(steps, (1 if steps.copies is None else steps.copies) - held_out)
    scored, rows = _some_copies(steps, held_out)
    by_state = StateCounts.of(rest, log.labels, None)
    scores = np.zeros((len(thresholds), len(scored.last)))
    variances = np.zeros(len(thresholds))
    if adp.chain.gamma == 1 and not by_state.last_steps.any():
        return scores, variances
    candidates = Candidates(
        Counts.of(rest, by_state, log.actions, log.conventions, backend), worst, adp.chain.gamma, backend
    )
    table = candidates.table
    known = np.where(np.diff(table.first_pair) > 0, candidates.values, adp.values)
    errors = TdErrors(adp.with_values(known), steps).errors[rows]
    own_pair = np.full(len(counts.table.action), len(table.action), np.int32)
    own_pair[building.find_pairs(counts.table, owners(table.first_pair), table.action)] = np.arange(len(table.action))
    own_pair = own_pair[pair[rows]]
    per_count = by_state.starts.sum() / candidates.weight
    for k, (chance, values) in enumerate(candidates.each(thresholds)):
        if chance is not candidates.behaviour:
            visits = candidates.visits(chance)
            change = np.append(visits * (chance - candidates.behaviour) * per_count, 0)
            scores[k] = np.add.reduceat(change[own_pair] * errors, scored.offsets[:-1])
            variances[k] = candidates.variance_of_gain(chance, values, visits)
    return scores, variances


def improve(log: LogData, gamma: float, seed: int, backend: Backend) -> Improved:
    from scipy.special import stdtrit

    steps = log.steps
    counts = log.count(backend)
    adp = Adp(counts, gamma, None, None, backend, tails=False)
    table = counts.table
    n = counts.by_state.n_episodes
    chance = behaviour_chances(counts, None)
    is_real = has_action(counts)
    acts = np.isin(owners(table.first_pair), owners(table.first_pair)[is_real])
    unchanged = Improved(table, choices_with(table, chance * acts))
    most_tries = int(table.pair_sums(counts.sizes).max())
    thresholds = [FEWEST_TRIES << doublings for doublings in reversed(range((most_tries // FEWEST_TRIES).bit_length()))]
    if n < 2 * FOLDS or not thresholds or np.isnan(adp.start_value):
        return unchanged

    copies = np.ones(len(steps.last), np.int64) if steps.copies is None else steps.copies
    folds = np.random.default_rng(seed).multinomial(copies, np.full(FOLDS, 1 / FOLDS)).T
    if len(folds := folds[folds.any(axis=1)]) < 2:
        return unchanged
    pair = building.find_pairs(table, steps.state, steps.actions())
    worst = np.zeros(table.n_states)
    np.minimum.at(worst, steps.state, TdErrors(adp, steps).errors)
    by_fold, variances = zip(*(_scores(log, adp, worst, pair, held_out, thresholds) for held_out in folds), strict=True)
    scores = np.hstack(by_fold)
    if not (distinct := np.flatnonzero(scores.any(axis=1) & np.diff(scores, axis=0, prepend=0).any(axis=1))).size:
        return unchanged
    copies = folds[folds > 0]
    weight = np.ones(len(copies)) if steps.weight is None else np.broadcast_to(steps.weight, folds.shape)[folds > 0]
    gain = np.average(scores, axis=1, weights=copies * weight)
    squares = ((scores - gain[:, None]) * weight) ** 2
    error = np.sqrt(np.maximum(squares @ copies / (copies @ weight) ** 2, np.mean(variances, axis=0)))
    # A few episodes may carry nearly all of the variance, as when an action is rare.
    freedom = np.clip((squares @ copies) ** 2 * reciprocal(squares**2 @ copies), 1, n - 1)
    margin = error * stdtrit(freedom, 1 - 0.025 / len(distinct))
    best = int(distinct[(gain - margin)[distinct].argmax()])
    if not gain[best] > margin[best]:
        return unchanged

    candidates = Candidates(counts, worst, gamma, backend)
    *_, (better, _) = candidates.each(thresholds[: best + 1])
    is_changed = np.isin(owners(table.first_pair), owners(candidates.table.first_pair)[better != candidates.behaviour])
    chance[is_changed] = sums(candidates.counted, better, len(chance))[is_changed]
    limits = gain[best], gain[best] - margin[best], gain[best] + margin[best]
    return Improved(table, choices_with(table, chance * acts), *map(float, limits))
