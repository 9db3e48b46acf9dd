"""The long-run reward per step, in models with any number of recurrent classes (Puterman, chapter 9).

Each loop has one best average. What is left is to choose which loop to end up in, which is a problem of total reward.
"""

from __future__ import annotations

import numpy as np

from .._kernels import Backend
from .._kernels.arrays import Codes, Flags, Floats, Table, owners
from .bellman import ULP, Solved, advantages, attempt
from .tables import tabulate_pairs

DECAYS = (1e-3, 1e-6, 1e-9, 1e-12, 1e-14)


def _within_loops(
    table: Table, inside: Flags, loop: Codes, tol: float, backend: Backend
) -> tuple[Floats, Floats, Codes]:
    """Limits for each loop's best average, and pairs that earn the lower one.

    For any values, a policy's average lies above its least advantage, and no average lies above the greatest of all.
    Discounted values bring the two together as the discount fades. Rewards are taken less the average so far, so that
    the values stay small.
    """
    n = table.n_states
    source = np.flatnonzero(inside).astype(np.int32)
    low = np.full(n, -np.inf)
    high = np.full(n, np.inf)
    pairs = np.full(n, -1, np.int32)
    inner = table.keeping(inside[owners(table.first_outcome)])
    members = np.flatnonzero(np.diff(inner.first_pair))
    of_pair = loop[owners(inner.first_pair)]
    average = np.zeros(n)
    for decay in DECAYS if len(source) else ():
        shifted = inner._replace(reward=inner.reward - average[loop[inner.outcome_states()]])
        solved = attempt(shifted, None, 1 - decay, tol / 8 / decay, backend)
        assert solved is not None
        gain, error = advantages(inner, solved.values, 1.0)
        least = np.full(n, np.inf)
        greatest = np.full(n, -np.inf)
        np.minimum.at(least, loop[members], (gain - error)[solved.pairs[members]])
        np.maximum.at(greatest, of_pair, gain + error)
        improved = members[(least > low)[loop[members]]]
        pairs[improved] = source[solved.pairs[improved]]
        low = np.fmax(low, least)
        high = np.fmin(high, greatest)
        # The discounted values' own mean is far nearer the average than the middle of its limits.
        leaders = np.unique(of_pair)
        average[leaders] = np.clip(average[leaders] + decay * solved.values[leaders], low[leaders], high[leaders])
        if (high - low)[leaders].max() <= tol:
            break
    return low, high, pairs


@np.errstate(over="ignore", invalid="ignore")
def best_average(table: Table, tol: float, backend: Backend) -> Solved:
    """Once an episode ends it earns 0."""
    owner = owners(table.first_pair)
    every = np.ones(len(table.action), bool)
    inside, loop = backend.kernels.end_components(table, every, backend.threads)
    low, high, circling = _within_loops(table, inside, loop, tol, backend)
    leaders = np.unique(loop[owner[inside]])
    average = (low + high)[leaders] / 2
    error = float((high - low)[leaders].max(initial=0))
    if not np.isfinite(average).all():
        return Solved(np.zeros(table.n_states), circling, np.inf)

    # Staying in a loop becomes a step that ends. All endings pay above 0, or never ending would be worth as much.
    shift = 2 * float(abs(average).max(initial=0)) or 1.0
    ending = table._replace(reward=np.where(table.target < 0, shift, 0.0))
    choosing, source = tabulate_pairs(ending, owner, every, leaders, average + shift)
    chosen = attempt(choosing, None, 1.0, tol / 4, backend)
    assert chosen is not None
    pairs = np.append(source, -1)[chosen.pairs].astype(np.int32)
    stays = np.isin(loop, leaders[pairs[leaders] < 0])
    pairs[stays] = circling[stays]
    values = np.where(pairs < 0, 0.0, chosen.values - shift)
    values[abs(values) <= min(chosen.error_bound, 64 * ULP * shift)] = 0
    return Solved(values, pairs, error + 2 * chosen.error_bound + 72 * ULP * shift * bool(len(leaders)))
