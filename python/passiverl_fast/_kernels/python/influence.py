"""Censoring weights, and the sums and solves that intervals need."""

from __future__ import annotations

from collections import defaultdict
from itertools import chain, pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..arrays import (
    Codes,
    Entries,
    Floats,
    Groups,
    Integers,
    Reweighting,
    Steps,
    Table,
    Terms,
    items_of_runs,
    offsets_of,
    owners,
    sums,
)
from .steps import discounts_of, episodes_of


def censoring_weights(first: Codes, open_weight: Floats, later: Floats, threads: int) -> Floats:
    """One over Kaplan and Meier's product for the chance of not being censored."""
    weights = np.ones(len(later))
    for begin, end in pairwise(first.tolist()):
        weight = 1.0
        for stratum in range(begin, end):
            if later[stratum] > 0:
                weight *= 1 + open_weight[stratum] / later[stratum]
            weights[stratum] = weight
    return weights


def running_sums(first: Codes, rows: Floats, backward: bool, threads: int) -> Floats:
    order = slice(None, None, -1 if backward else 1)
    running = np.empty_like(rows)
    for begin, end in pairwise(first.tolist()):
        running[..., begin:end] = np.cumsum(rows[..., begin:end][..., order], axis=-1)[..., order]
    return running


def td_errors(steps: Steps, values: Floats, gamma: float, reweighting: Reweighting | None, threads: int) -> Floats:
    value = values.tolist()
    discounts = discounts_of(steps, gamma)
    errors = []
    for t, (state, _, reward, target) in enumerate(chain.from_iterable(episodes_of(steps))):
        ahead = discounts[t] * value[target] if target >= 0 else 0.0
        if reweighting is not None:
            stratum = reweighting.stratum[t]
            ahead = reweighting.scale[stratum] * ahead + reweighting.shift[stratum]
            reward *= reweighting.scale[stratum] if reweighting.scales_reward else 1
        errors.append(reward + ahead - value[state])
    return np.array(errors, np.float64)


def _scaled(terms: Terms) -> Floats:
    return np.asarray(terms.scale[terms.bin] * (terms.number - terms.centre[terms.bin]))


def sum_by_group(terms: Terms, groups: Groups, threads: int) -> Floats:
    totals = np.zeros((groups.size, len(terms.scale)))
    episode = np.arange(len(groups.of_member)) if groups.first is None else owners(groups.first)
    lengths = np.diff(terms.offsets)[episode]
    rows = items_of_runs(terms.offsets[episode], offsets_of(lengths, np.int64))
    share = 1 if groups.share is None else np.repeat(groups.share, lengths)
    np.add.at(totals, (np.repeat(groups.of_member, lengths), terms.bin[rows]), share * _scaled(terms)[rows])
    return totals


def sum_squares(terms: Terms, threads: int) -> Floats:
    return sums(terms.bin, _scaled(terms) ** 2, len(terms.scale))


def episode_moments(
    terms: Terms, copies: Integers | None, weight: Floats | None, tolerance: float, enough: int, threads: int
) -> tuple[Floats, Integers, Integers, Floats]:
    n = len(terms.scale)
    scaled = _scaled(terms).tolist()
    bins = terms.bin.tolist()
    powers = np.zeros((3, n))
    episodes = np.zeros(n, np.int64)
    lead = np.zeros(n, np.int64)
    leader = np.zeros(n)
    for e, (begin, end) in enumerate(pairwise(terms.offsets.tolist())):
        times = 1 if copies is None else copies[e]
        factor = 1 if weight is None else weight[e]
        steps_in = defaultdict(list)
        for t in range(begin, end):
            steps_in[bins[t]].append(t)
        for b, steps in steps_in.items():
            powers[:, b] += times * np.power(factor * sum(scaled[t] for t in steps), [2, 3, 4])
            episodes[b] += times
            # Boyer and Moore's majority vote
            lead[b] += times if abs(terms.number[steps[0]] - leader[b]) <= tolerance else -times
            if lead[b] < 0:
                leader[b], lead[b] = terms.number[steps[0]], -lead[b]
    return powers, episodes, np.minimum((episodes - lead) // 2, enough), leader


def power_sums(rows: Floats, scale: float, threads: int) -> Floats:
    return np.array([((scale * rows) ** power).sum(axis=0) for power in (2, 3, 4)])


def sparse_product(rows: Floats, entries: Entries, threads: int) -> Floats:
    matrix = sparse.csr_array((entries.entry, (entries.row, entries.column)), shape=(rows.shape[1], entries.n_columns))
    return np.asarray(rows @ matrix)


def solve_many(table: Table, gamma: float, rewards: Floats, threads: int) -> Floats:
    n = table.n_states
    state = table.outcome_states()
    goes_on = table.target >= 0
    chance = table.weight / sums(state, table.weight, n)[state]
    moves = sparse.csc_array((gamma * chance[goes_on], (state[goes_on], table.target[goes_on])), shape=(n, n))
    return np.asarray(splu((sparse.eye_array(n) - moves).tocsc()).solve(rewards.T).T)
