"""A proof for undiscounted models in which nearly best policies can take too long for their steps to be counted.

The best values lie above those of any one policy, and below those of the model in which neighbours of nearly equal
value are merged, since that only adds freedom.
"""

from __future__ import annotations

from itertools import zip_longest

import numpy as np

from .._kernels import Backend
from .._kernels.arrays import Codes, Flags, Floats, Table, owners
from .bellman import Solved, attempt
from .policy import choices_of_pairs
from .tables import tabulate_pairs

# How far below 1 the discount is that finds the policy, and how near, as a share of the scale, merged values are.
DECAYS = (1e-12, 1e-14, 1e-10, 1e-8)
NEAR = (1e-9, 1e-10, 1e-8, 1e-11, 1e-12, 1e-7, 1e-6)


def _merged(table: Table, leader: Codes, is_unpaid: Flags, may_stop: Codes) -> Table:
    """Each state hands its pairs, and the moves into it, to its leader. The leaders in `may_stop` may stop with 0."""
    owner = leader[owners(table.first_pair)]
    target = np.where(table.target < 0, table.target, leader[np.maximum(table.target, 0)])
    goes_nowhere = is_unpaid & (table.pair_sums(target != owner[owners(table.first_outcome)]) == 0)
    return tabulate_pairs(table._replace(target=target), owner, ~goes_nowhere, may_stop, np.zeros(len(may_stop)))[0]


def _upper_limit(table: Table, values: Floats, near: float, tol: float, backend: Backend) -> Floats:
    is_unpaid = table.pair_sums(table.reward != 0) == 0
    state = table.outcome_states()
    pair = owners(table.first_outcome)
    is_link = is_unpaid[pair] & (table.target >= 0) & (abs(values[np.maximum(table.target, 0)] - values[state]) <= near)
    leader = _leaders(state[is_link], table.target[is_link], table.n_states, backend)
    circles, _ = backend.kernels.end_components(table, is_unpaid, backend.threads)
    merged = _merged(table, leader, is_unpaid, np.unique(leader[owners(table.first_pair)[circles]]))
    solved = attempt(merged, None, 1.0, tol, backend)
    return np.full(len(values), np.inf) if solved is None else solved.values[leader] + solved.error_bound


def _leaders(one: Codes, other: Codes, n_states: int, backend: Backend) -> Codes:
    """The sets of linked states are the loops of a model that may follow each link either way."""
    ones = np.ones(2 * len(one))
    links = np.arange(2 * len(one) + 1, dtype=np.int32)
    pairs = Table(np.zeros(n_states + 1, np.int32), links[1:], links, np.append(other, one), ones, ones)
    none = np.zeros(0, np.int32)
    table, _ = tabulate_pairs(pairs, np.append(one, other), ones > 0, none, np.zeros(0))
    return backend.kernels.end_components(table, ones > 0, backend.threads)[1]


def _lower_limit(table: Table, decay: float, tol: float, backend: Backend) -> Solved | None:
    """The undiscounted values of the best policy under a slight discount, which keeps it from dawdling."""
    discounted = attempt(table, None, 1 - decay, tol, backend)
    earned = discounted and attempt(table, choices_of_pairs(discounted.pairs), 1.0, tol / 8, backend)
    if discounted is None or earned is None or not np.isfinite(earned.values.sum() + earned.error_bound):
        return None
    return earned._replace(pairs=discounted.pairs)


def solve_between(table: Table, tol: float, backend: Backend) -> Solved | None:
    """Tightens each limit in turn, until they are within `tol` of each other or nothing is left to try."""
    lowers: list[Solved] = []
    upper = np.full(table.n_states, np.inf)

    def best() -> Solved:
        gaps = [
            max(float((upper - each.values).max()) * (1 + 1e-9), each.error_bound) + each.error_bound for each in lowers
        ]
        return lowers[int(np.argmin(gaps))]._replace(error_bound=min(gaps))

    for decay, near in zip_longest(DECAYS, NEAR):
        if decay is not None and (lower := _lower_limit(table, decay, tol, backend)):
            lowers.append(lower)
        if lowers and best().error_bound > tol:
            values = np.max([each.values for each in lowers], axis=0)
            upper = np.fmin(upper, _upper_limit(table, values, near * float(abs(values).max()), tol / 8, backend))
        if lowers and best().error_bound <= tol:
            break
    return best() if lowers else None
