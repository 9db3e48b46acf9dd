"""Putting outcomes in the order of a `Table`, and making one table from another."""

from __future__ import annotations

import numpy as np

from .._kernels import building
from .._kernels.arrays import (
    MAX_CODES,
    Array,
    Choices,
    Codes,
    Flags,
    Floats,
    Integers,
    Table,
    items_of_runs,
    offsets_of,
    owners,
    scattered,
    sums,
)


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
        first, pair_keys = building.find_runs(keys)
        rows = slice(None)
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


def _split_by(group: Codes, n_groups: int, kind: Integers) -> Codes:
    """A code for each group and kind, in order. Most kinds may be distinct, so sorting is quicker than hashing."""
    offsets, rows = building.group_rows(group, n_groups)
    rows = building.sort_groups(offsets, rows, kind)
    ordered = building.gather(kind, rows)
    is_new = np.ones(len(rows), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    is_new[offsets[:-1]] = True
    return scattered(np.cumsum(is_new, dtype=np.int32) - np.int32(1), rows, len(rows))


def merge_outcomes(table: Table, kind: Integers | None = None, n_states: int | None = None) -> tuple[Table, Codes]:
    """One outcome for each pair, target and, if given, `kind`. Also returns where each outcome went.

    `n_states` is that of the targets, if they are the states of another table.
    """
    pair = owners(table.first_outcome)
    span = 2 * (n_states or table.n_states) + 2
    distinct, merged, _ = building.encode_integers(pair * np.int64(span) + table.target + span // 2)
    if kind is not None:
        merged = _split_by(merged, len(distinct), kind)
    example = building.first_rows(merged, int(merged.max(initial=-1)) + 1)
    first_outcome = offsets_of(building.histogram(pair[example], len(table.action)))
    weight = sums(merged, table.weight)
    reward = weighted_means(merged, table.weight, table.reward)
    return Table(table.first_pair, table.action, first_outcome, table.target[example], weight, reward), merged


def weighted_means(bins: Codes, weight: Floats, numbers: Floats) -> Floats:
    """Each bin must have a number. Equal ones are their own mean exactly, so ties stay ties."""
    total = sums(bins, weight)
    example = numbers[building.first_rows(bins, len(total))]
    return np.asarray(example + sums(bins, weight * (numbers - example[bins])) / total)


def _outcomes_of(table: Table, pairs: Array) -> tuple[Codes, Integers]:
    """Where each of those pairs' outcomes would begin, were they laid end to end, and which they are."""
    offsets = offsets_of(np.diff(table.first_outcome)[pairs])
    return offsets, items_of_runs(table.first_outcome[pairs].astype(np.int64), offsets)


def tabulate_pairs(table: Table, owner: Codes, keep: Flags, stopping: Codes, pay: Floats) -> tuple[Table, Integers]:
    """The marked pairs under new owners, and for each `stopping` state one more that ends and is paid.

    Also returns each pair's number before, or -1.
    """
    n_pairs = len(table.action)
    extra = np.arange(1, len(stopping) + 1, dtype=np.int32)
    longer = table._replace(first_outcome=np.append(table.first_outcome, table.first_outcome[-1] + extra))
    listed = np.append(np.flatnonzero(keep), n_pairs - 1 + extra)
    first_pair, order = building.group_rows(np.append(owner[keep], stopping).astype(np.int32), table.n_states)
    pairs: Array = listed[order]
    first_outcome, rows = _outcomes_of(longer, pairs)
    columns = (table.target, -extra.clip(max=1)), (table.weight, np.ones(len(extra))), (table.reward, pay)
    joined: list[Array] = [np.append(*parts)[rows] for parts in columns]
    tabulated = Table(first_pair.astype(np.int32), pairs.astype(np.int32), first_outcome, *joined)
    return tabulated, np.where(pairs < n_pairs, pairs, -1)


def mixed(table: Table, choices: Choices) -> Table:
    """A policy's chain, with one pair for each state that has a choice."""
    first_outcome, rows = _outcomes_of(table, choices.pair)
    share = np.repeat(choices.chance / table.pair_sums(table.weight)[choices.pair], np.diff(first_outcome))
    acts = np.diff(choices.first) > 0
    first_outcome = first_outcome[choices.first[np.append(acts, True)]]
    action = np.zeros(len(first_outcome) - 1, np.int32)
    return Table(
        offsets_of(acts), action, first_outcome, table.target[rows], share * table.weight[rows], table.reward[rows]
    )
