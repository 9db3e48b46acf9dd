"""Putting a log's rows in order, episode by episode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._foundations.encoding import as_integers, encode
from .._kernels import _native, cores
from .._kernels.arrays import Array, Counts, Flags, offsets_of


class Layout(NamedTuple):
    offsets: Counts
    rows: Counts | None  # each step's row in the source, unless they are the same

    def arrange(self, column: Array) -> Array:
        return column if self.rows is None else column[self.rows]

    def row(self, step: int | np.integer) -> int:
        return int(step if self.rows is None else self.rows[step])

    def last_steps(self) -> Counts:
        return self.offsets[1:] - 1

    def split_after(self, flagged: Flags) -> Self:
        ends = np.flatnonzero(flagged[:-1]) + 1
        return self._replace(offsets=np.concatenate([[0], ends, [len(flagged)]]))

    def stopping_at(self, stops: Flags) -> tuple[Self, Flags]:
        """Ends each episode with its first marked step. Also returns which episodes have one."""
        marked = np.append(np.flatnonzero(stops), len(stops))
        first = marked[np.searchsorted(marked, self.offsets[:-1])]
        stopped = first < self.offsets[1:]
        sizes = np.where(stopped, first + 1, self.offsets[1:]) - self.offsets[:-1]
        if sizes.sum() == len(stops):
            return self, stopped
        offsets = offsets_of(sizes, np.int64)
        return type(self)(offsets, self.arrange(np.arange(len(stops)))[steps_of(self.offsets[:-1], offsets)]), stopped


def steps_of(starts: Counts, offsets: Counts) -> Counts:
    """The steps of runs that begin at `starts` and are to lie between `offsets`."""
    return np.asarray(np.repeat(starts - offsets[:-1], np.diff(offsets)) + np.arange(offsets[-1]))


def run_offsets(keys: Array) -> Counts:
    """Where each run of equal integers begins, and where the last one ends."""
    changes = _native.differences(keys[1:], keys[:-1], cores())
    offsets = np.empty(len(changes) + 2, np.int64)
    offsets[0], offsets[-1] = 0, len(keys)
    np.add(changes, 1, out=offsets[1:-1])
    return offsets


def integer_keys(name: str, ids: object) -> Array:
    keys = as_integers(ids)
    return encode(name, ids).complete(name).codes if keys is None else keys


def _group(keys: Array) -> Layout:
    """Episodes in order of first appearance."""
    offsets = run_offsets(keys)
    ids = keys[offsets[:-1]]
    if (ids[1:] > ids[:-1]).all() or len((runs := encode("episode", ids)).labels) == len(ids):
        return Layout(offsets, None)
    rank = np.empty(len(runs.labels), np.int32)
    rank[np.argsort(_native.first_rows(runs.codes, len(rank)))] = np.arange(len(rank))
    episode = np.repeat(_native.look_up(rank, runs.codes, cores()), np.diff(offsets))
    offsets = offsets_of(_native.histogram(episode, len(rank), cores()), np.int64)
    return Layout(offsets, _native.group_rows(episode, offsets))


def _sortable(times: Array) -> Counts:
    """Integers in the same order."""
    if times.dtype.kind != "f":
        return np.ascontiguousarray(times.view(np.int64))
    bits = (times + 0.0).view(np.int64)
    return np.asarray(bits ^ ((bits >> 63) & (2**63 - 1)))


def lay_out(n_rows: int, episode: Array | None, order: Sequence[Array]) -> Layout:
    offsets, rows = Layout(np.array([0, n_rows]), None) if episode is None else _group(episode)
    if not order:
        return Layout(offsets, rows)
    ordered = np.arange(n_rows) if rows is None else rows
    for times in reversed(order):
        ordered = _native.sort_groups(ordered, offsets, _sortable(times), cores())
    return Layout(offsets, None if (ordered[1:] > ordered[:-1]).all() else ordered)
