"""Putting outcomes in the order of a `Table`, and merging those that are alike."""

from __future__ import annotations

import numpy as np

from .._kernels import building
from .._kernels.arrays import MAX_CODES, Array, Codes, Floats, Integers, Table, offsets_of, owners, sums


def group_by_pair(
    state: Codes, action: Codes, n_states: int, n_actions: int
) -> tuple[Codes, Codes, Codes, Integers | slice]:
    """A table's `first_pair`, `action` and `first_outcome`, and the rows in its order."""
    if len(state) > MAX_CODES:
        raise ValueError(f"a model can have at most {MAX_CODES:,} outcomes, not {len(state):,}")
    keys: Array = state.astype(np.int32 if n_states * n_actions < 2**31 else np.int64)
    keys *= n_actions
    keys += action
    rows: Integers | slice
    if (keys[1:] >= keys[:-1]).all():
        first, rows = building.run_offsets(keys), slice(None)
        pair_keys = keys[first[:-1]]
    else:
        pair_keys, pair, _ = building.encode_integers(keys)
        first, rows = building.group_rows(pair, len(pair_keys))
    owner, pair_action = (part.astype(np.int32) for part in np.divmod(pair_keys, n_actions))
    return offsets_of(building.histogram(owner, n_states)), pair_action, first.astype(np.int32), rows


def tabulate(
    state: Codes, action: Codes, target: Codes, weight: Floats, reward: Floats, n_states: int, n_actions: int
) -> Table:
    """Groups outcomes by state and action, keeping their order otherwise."""
    first_pair, pair_action, first_outcome, rows = group_by_pair(state, action, n_states, n_actions)
    return Table(first_pair, pair_action, first_outcome, target[rows], weight[rows], reward[rows])


def merge_outcomes(table: Table, kind: Integers | None = None, n_states: int | None = None) -> tuple[Table, Codes]:
    """One outcome for each pair, target and, if given, `kind`. Also returns where each outcome went.

    `n_states` is that of the targets, if they are the states of another table.
    """
    pair, span = owners(table.first_outcome), 2 * (n_states or table.n_states) + 2
    distinct, merged, _ = building.encode_integers(pair * np.int64(span) + table.target + span // 2)
    if kind is not None:
        kinds, code, _ = building.encode_integers(kind)
        distinct, merged, _ = building.encode_integers(merged * np.int64(len(kinds)) + code)
    example = building.first_rows(merged, len(distinct))
    first_outcome = offsets_of(building.histogram(pair[example], len(table.action)))
    weight, reward = sums(merged, table.weight), weighted_means(merged, table.weight, table.reward)
    return Table(table.first_pair, table.action, first_outcome, table.target[example], weight, reward), merged


def weighted_means(bins: Codes, weight: Floats, numbers: Floats) -> Floats:
    """Each bin must have a number. Equal ones are their own mean exactly, so ties stay ties."""
    total = sums(bins, weight)
    example = numbers[building.first_rows(bins, len(total))]
    return np.asarray(example + sums(bins, weight * (numbers - example[bins])) / total)
