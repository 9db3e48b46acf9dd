"""Choosing among policies that earn the same values."""

from __future__ import annotations

import numpy as np

from .._kernels import Backend
from .._kernels.arrays import Codes, Flags, Floats, Table, at_targets, owners
from .average import best_average
from .bellman import ULP, Solved, advantages, attempt
from .policy import choices_of_pairs


def _among(table: Table, keep: Flags) -> tuple[Table, Codes]:
    """Only those pairs, and each one's number before, with a last -1 for no pair."""
    return table.keeping(keep[owners(table.first_outcome)]), np.append(np.flatnonzero(keep), -1).astype(np.int32)


def _ending_soonest(table: Table, gamma: float, solved: Solved, backend: Backend) -> Codes:
    values, pairs, bound = solved
    owner = owners(table.first_pair)
    is_finite = np.isfinite(values)
    gain, error = advantages(table, values, gamma)
    shortfall = gain[pairs[owner]] - gain
    rounding = error + error[pairs[owner]] + 2 * ULP * abs(values[owner])
    # Values that are not exact blur ties. Wider ones are taken only if the policy is then shown to lose nothing.
    tried = np.count_nonzero(is_finite & (pairs >= 0))
    for margin in (2 * bound, 0.0):
        is_tied = is_finite[owner] & np.isfinite(gain) & (shortfall <= rounding + margin)
        if np.count_nonzero(is_tied) in (tried, np.count_nonzero(is_finite & (pairs >= 0))):
            continue
        tried = np.count_nonzero(is_tied)
        tied, source = _among(table, is_tied)
        steps = attempt(tied._replace(reward=np.full(len(tied.reward), -1.0)), None, gamma, 1e-6, backend)
        if steps is None:
            continue
        sooner = np.where(is_finite & np.isfinite(steps.values), source[steps.pairs], pairs)
        if np.array_equal(sooner, pairs):
            break
        earned = attempt(table, choices_of_pairs(sooner), gamma, bound / 4 or None, backend)
        if earned is not None and earned.error_bound <= max(4 * bound, 1e-12 * _largest(values)):
            loss = (values - earned.values)[is_finite]
            if (loss <= bound + earned.error_bound).all():
                return sooner
    return pairs


def _largest(values: Floats) -> float:
    return float(abs(values).max(initial=0, where=np.isfinite(values)))


def _best_per_step(table: Table, values: Floats, pairs: Codes, backend: Backend) -> Codes:
    """Where values are infinite. A state with a finite one earns nothing per step in the long run."""
    after = at_targets(values, table.target)
    own = values[owners(table.first_pair)]
    risks_the_gain = (own == np.inf) & (table.pair_sums(after == -np.inf) > 0)
    ending = table._replace(target=np.where(np.isfinite(after), -1, table.target).astype(np.int32))
    endless, source = _among(ending, np.isinf(own) & ~risks_the_gain)
    best = best_average(endless, 1e-8 * float(abs(endless.reward).max()), backend)
    is_better = (values == -np.inf) | ((values == np.inf) & (best.values[values == np.inf] > best.error_bound).all())
    return np.where(is_better & (best.error_bound < np.inf), source[best.pairs], pairs)


@np.errstate(invalid="ignore", over="ignore")
def preferred_pairs(table: Table, gamma: float, solved: Solved, backend: Backend) -> Codes:
    """Among equally good actions, those that end soonest; and where values are infinite, the best reward per step."""
    if not table.has_choice():
        return solved.pairs
    pairs = _ending_soonest(table, gamma, solved, backend) if table.target.min() < 0 else solved.pairs
    return _best_per_step(table, solved.values, pairs, backend) if np.isinf(solved.values).any() else pairs
