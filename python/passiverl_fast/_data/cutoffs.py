"""What a cut-off log can tell: which states are unknown, and what becomes of steps into them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._kernels import Backend, _native, cores
from .._kernels.arrays import Codes, Counts, Flags, Floats, Table, next_states, offsets_of, owners

# A value is NaN if it rests on steps into the unknown by more than this. The margin keeps exactly a tenth in.
MAX_EXTRAPOLATED = 0.1 + 1e-9


class Solvable(NamedTuple):
    """A model in which every step ends or leads to a state that has an action."""

    table: Table
    unknown: Counts = np.zeros(0, np.int64)  # states that have no value, and no pairs in the table
    lost: Flags | None = None  # the outcomes that really lead to the unknown, and stay in their state instead


def final_states(never_left: Counts, target: Codes, n_states: int) -> Counts:
    """Those of the states that are entered, and only by ending steps. They are worth 0."""
    if not len(never_left):
        return never_left
    entries = _native.histogram(target + np.int32(n_states + 1), 2 * n_states + 2, cores())
    return np.asarray(never_left[(entries[n_states - never_left] > 0) & (entries[n_states + 1 + never_left] == 0)])


def _without_repeats(table: Table) -> Table:
    """A model of waits has an outcome for every step, but solving needs only one for each target of a pair."""
    if np.count_nonzero(table.target[1:] == table.target[:-1]) < max(len(table.action), 1):
        return table  # as many may be equal just because one pair ends where the next begins
    span = 2 * table.n_states + 2
    keys = owners(table.first_outcome) * np.int64(span) + table.target + span // 2
    distinct, merged, _ = _native.encode_integers(keys, False, cores())
    pair, target = (part.astype(np.int32) for part in np.divmod(distinct, span))
    weight, paid = (np.asarray(np.bincount(merged, x), np.float64) for x in (table.weight, table.weight * table.reward))
    first_outcome = offsets_of(_native.histogram(pair, len(table.action), cores()))
    return Table(table.first_pair, table.action, first_outcome, target - np.int32(span // 2), weight, paid / weight)


def resolve(spread: Table, gamma: float, backend: Backend, *, optimising: bool = False) -> Solvable:
    """`spread` are the counts after open steps have been handed over."""
    n = spread.n_states
    table = _without_repeats(spread.keeping(spread.weight > 0))
    source, is_missing = table.outcome_states(), table.target == n
    known = _native.histogram(source[~is_missing], n, cores()) > 0
    if gamma == 1:
        known &= backend.kernels.can_end(
            table._replace(target=np.where(is_missing, source, table.target)), None, backend.threads
        )
    unknown = np.setdiff1d(
        np.flatnonzero(~known), final_states(np.flatnonzero(np.diff(spread.first_pair) == 0), spread.target, n), True
    )

    lost = (table.target >= 0) & ~np.append(known, False)[next_states(table.target)]
    keep = known[source]
    if optimising and lost.any():
        keep &= (table.pair_sums(~lost) > 0)[owners(table.first_outcome)]
    table = table._replace(target=np.where(lost, source, table.target)).keeping(keep)
    return Solvable(table, unknown, lost[keep] if lost[keep].any() else None)


def extrapolation_table(solvable: Solvable, gamma: float) -> Table:
    """A model whose values are each state's discounted chance of a step into the unknown."""
    table, lost = solvable.table, solvable.lost
    assert lost is not None
    return table._replace(target=np.where(lost, np.int32(-1), table.target), reward=np.where(lost, gamma, 0.0))


def masked(values: Floats, unknown: Counts, extrapolated: Floats | None) -> Floats:
    """NaN for what the log cannot tell. That includes an infinity that only comes from staying put for ever."""
    if not len(unknown) and extrapolated is None:
        return values
    values = values.copy()
    values[unknown] = np.nan
    if extrapolated is not None:
        values[(extrapolated > MAX_EXTRAPOLATED) | ((extrapolated > 0) & np.isinf(values))] = np.nan
    return values
