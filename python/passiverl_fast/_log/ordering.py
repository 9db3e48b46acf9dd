"""Putting a log's rows in order, episode by episode."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .._kernels import building
from .._kernels.arrays import Array, Flags, Integers, items_of_runs, offsets_of
from .._kernels.building import Runs
from .._labels.encoding import as_integers, encode


class Layout(NamedTuple):
    offsets: Integers
    rows: Integers | None  # each step's row in the source, unless they are the same

    def arrange(self, column: Array) -> Array:
        return column if self.rows is None else building.gather(column, self.rows)

    def row(self, step: int | np.integer) -> int:
        return int(step if self.rows is None else self.rows[step])

    def last_steps(self) -> Integers:
        return self.offsets[1:] - 1

    def first_rows(self) -> Integers:
        return self.offsets[:-1] if self.rows is None else self.rows[self.offsets[:-1]]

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
        return self.shortened(sizes), stopped

    def shortened(self, sizes: Integers) -> Self:
        """With that many steps of each episode, and without those that have none."""
        offsets = offsets_of(sizes[sizes > 0], np.int64)
        steps = items_of_runs(self.offsets[:-1][sizes > 0], offsets)
        return type(self)(offsets, steps if self.rows is None else self.rows[steps])


def integer_keys(name: str, ids: object) -> Array:
    keys = as_integers(ids)
    return encode(name, ids).complete(name).codes if keys is None else keys


def _group(episodes: Runs) -> Layout:
    """Episodes in order of first appearance."""
    offsets, ids = episodes
    if (ids[1:] > ids[:-1]).all():
        return Layout(offsets, None)
    runs = encode("episode", ids)
    if len(runs.labels) == len(ids):
        return Layout(offsets, None)
    rank = np.empty(len(runs.labels), np.int32)
    rank[np.argsort(building.first_rows(runs.codes, len(rank)))] = np.arange(len(rank))
    episode = np.repeat(building.look_up(rank, runs.codes), np.diff(offsets))
    return Layout(*building.group_rows(episode, len(rank)))


class Direction(NamedTuple):
    """What the order does from one row of an episode to its next, in the source."""

    falls: bool = False
    rises: bool = False
    ties: bool = False

    @property
    def is_newest_first(self) -> bool:
        return self.falls and not self.rises


def by_episode(n_rows: int, episode: Runs | None) -> Layout:
    return Layout(np.array([0, n_rows]), None) if episode is None else _group(episode)


def _direction(layout: Layout, order: Sequence[Array]) -> Direction:
    is_tied = np.ones(layout.offsets[-1] - 1, bool)
    is_tied[layout.last_steps()[:-1]] = False
    falls, rises = False, False
    for key in map(layout.arrange, order):
        falls |= bool((is_tied & (key[1:] < key[:-1])).any())
        rises |= bool((is_tied & (key[1:] > key[:-1])).any())
        is_tied &= key[1:] == key[:-1]
    return Direction(falls, rises, bool(is_tied.any()))


def in_order(layout: Layout, order: Sequence[Array]) -> tuple[Layout, Direction]:
    """Sorts each episode. Ties keep their order, unless the source lists the newest rows first."""
    direction = _direction(layout, order) if order else Direction()
    offsets = layout.offsets
    if not direction.falls:
        return layout, direction
    steps = np.arange(offsets[-1])
    if direction.is_newest_first:
        mirrored = np.repeat(offsets[:-1] + offsets[1:] - 1, np.diff(offsets)) - steps
        return Layout(offsets, layout.arrange(steps)[mirrored]), direction
    rows = layout.arrange(steps)
    for key in reversed(order):
        rows = building.sort_groups(offsets, rows, key)
    return Layout(offsets, rows), direction
