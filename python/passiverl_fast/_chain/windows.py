"""Waits that outlast what a log shows of them.

A state's *window* is how long its waits were watched. Where some of the longest are still open, those that pass the
window move to a *tail*: a further state of the chain, which is left at the hazard of the window's second half.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._kernels import Backend, building
from .._kernels.arrays import Codes, Flags, Floats, Integers, Table, offsets_of, owners, scattered, share_of, sums
from .._log.counts import Counts
from .._model.tables import merge_outcomes
from .censoring import Censoring

# Kaplan and Meier's curve ends in a few large jumps, so a window ends at the tenth longest wait if there are enough.
MOST_PAST_WINDOW, STEPS_FOR_EACH = 10, 400
FEWEST_CLOSED = 10
# A hazard that has fallen within the window goes on falling: by this power of its fall so far, and at most by half.
FURTHER_FALL, MOST_FURTHER_FALL = 0.25, 2

# An exponential wait with a mean of 1, as the means of equally likely slices.
_SURVIVING = np.linspace(1, 0, 33)
_SLICES = -32 * np.diff(_SURVIVING * (1 - np.log(np.maximum(_SURVIVING, 1e-300))))


class Windows(NamedTuple):
    length: Floats  # for each state; infinite if it has no tail
    tail: Codes  # the number of its tail in the chain
    owner: Codes  # for each tail, its state
    outcomes: Table  # the tails' own, which lead where steps of their state did
    duration: Floats

    def is_past(self, state: Codes, is_open: Flags, duration: Floats) -> Flags:
        length = self.length[state]
        return np.asarray((duration > length) | (is_open & (duration == length)))


def _last_with(marked: Flags, first: Integers, duration: Floats) -> Floats:
    """In each sorted run, the duration of the last marked row, or 0."""
    return np.maximum.reduceat(duration * marked, first[:-1])


def find_windows(counts: Counts, censoring: Censoring, known: Flags, backend: Backend) -> Windows | None:
    assert counts.duration is not None
    table = counts.table
    last = censoring.first[1:] - 1
    rank = np.clip(counts.by_state.visits // STEPS_FOR_EACH, 1, MOST_PAST_WINDOW)
    outlasting = censoring.by_stratum(counts.sizes * (table.target != table.n_states))[last]
    has_tail = known & (censoring.open_weight[last] > 0) & (outlasting < rank)
    owner = np.flatnonzero(has_tail).astype(np.int32)
    if not len(owner):
        return None
    rows = np.flatnonzero(has_tail[table.outcome_states()])
    first = offsets_of(np.diff(table.first_outcome[table.first_pair])[owner], np.int64)
    rows = building.sort_groups(first, rows, counts.duration)
    tail = owners(first)
    duration, weight, target = counts.duration[rows], table.weight[rows], table.target[rows]
    is_closed = target != table.n_states

    def this_long(of_row: Floats) -> Floats:
        return backend.kernels.running_sums(first.astype(np.int32), of_row, True, backend.threads)

    size = counts.sizes[rows]
    length = _last_with(this_long(size) >= rank[owner][tail], first, duration)
    is_within = is_closed & (duration <= length[tail])
    closed_within = weight * is_within
    tenth_longest = _last_with(this_long(size * is_within) >= FEWEST_CLOSED, first, duration)
    start = np.minimum(length / 2, _last_with(is_closed & (duration < tenth_longest[tail]), first, duration))[tail]
    is_late = is_closed & ((duration > start) | (start == 0))
    exposure = sums(tail, weight * np.maximum(np.minimum(duration, length[tail]) - start, 0))
    mean_wait = exposure / np.maximum(
        sums(tail, closed_within * is_late), np.minimum.reduceat(weight / size, first[:-1])
    )
    early_hazard = share_of(sums(tail, closed_within * ~is_late), sums(tail, weight * np.minimum(duration, start)))
    mean_wait *= np.clip((early_hazard * mean_wait) ** FURTHER_FALL, 1, MOST_FURTHER_FALL)

    # Closed waits past the window count among the destinations, so that no way to an end is lost.
    late = Table(
        offsets_of(np.ones(len(owner), np.int32)),
        np.zeros(len(owner), np.int32),
        first.astype(np.int32),
        target,
        weight,
        0 * weight,
    )
    ways, _ = merge_outcomes(late.keeping(is_late), n_states=table.n_states)
    outcomes = ways._replace(
        first_outcome=ways.first_outcome * np.int32(len(_SLICES)),
        target=np.repeat(ways.target, len(_SLICES)),
        weight=np.repeat(ways.weight, len(_SLICES)),
        reward=np.zeros(len(ways.target) * len(_SLICES)),
    )
    n = table.n_states
    return Windows(
        scattered(length, owner, n, np.inf),
        scattered(np.arange(n, n + len(owner), dtype=np.int32), owner, n),
        owner,
        outcomes,
        np.outer(mean_wait[ways.outcome_states()], _SLICES).ravel(),
    )
