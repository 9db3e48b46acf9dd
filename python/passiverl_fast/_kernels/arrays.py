"""The plain arrays that kernels work on. States and actions are codes from 0; labels never get this far.

A step's *target* is its next state, or `~next_state` (a negative number) if the step ends the episode.
Where no next state was recorded, the number of states stands in for it.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Codes = NDArray[np.int32]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
Array = NDArray[Any]

Inverse = Callable[[Floats], Floats]
Factorise = Callable[[Codes, Codes, Floats], Inverse | None]

MAX_CODES = 2**31 - 2
NO_LIMIT = 2**62


def offsets_of(sizes: Array, dtype: type[np.integer[Any]] = np.int32) -> Array:
    offsets = np.zeros(len(sizes) + 1, dtype)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def owners(offsets: Array) -> Codes:
    """For each item, the run between two offsets that it belongs to."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def items_of_runs(starts: Integers, offsets: Integers) -> Integers:
    """The items of runs that begin at `starts` and are to lie between `offsets`."""
    return np.asarray(np.repeat(starts - offsets[:-1], np.diff(offsets)) + np.arange(offsets[-1]))


def sums(bins: Array, amounts: Array | None, size: int = 0) -> Floats:
    return np.bincount(bins, amounts, size).astype(np.float64, copy=False)


def scattered(values: Array, places: Array, size: int, fill: float = 0) -> Array:
    """An array with the values at those places, and `fill` elsewhere."""
    array = np.full(size, fill, values.dtype)
    array[places] = values
    return array


def at_targets(of_state: Floats, target: Codes) -> Floats:
    """0 after an ending."""
    return np.where(target < 0, 0.0, of_state[np.maximum(target, 0)])


def next_states(target: Codes) -> Codes:
    return np.asarray(target ^ (target >> 31))


def ending_where(ends: Flags, next_state: Codes) -> Codes:
    """The targets of steps with these next states."""
    return np.asarray(next_state ^ -ends.view(np.int8))


def retarget(target: Codes, new_code: Codes, n_states: int) -> Codes:
    """The targets once state s is numbered `new_code[s]` among `n_states`."""
    return np.asarray(np.append(new_code, np.int32(n_states))[next_states(target)] ^ (target >> 31))


class Steps(NamedTuple):
    """A log, episode after episode. A step leads to the next step's state, except the last of each episode."""

    offsets: Integers
    state: Codes
    action: Array | None  # uint8 or int32
    reward: Floats
    last: Codes  # each episode's last target
    n_states: int
    n_actions: int
    duration: Floats | None = None  # of each step, if the log has a time; an open step's is its wait so far
    discount: Floats | None = None  # of what follows each step, in place of a kernel's gamma
    # Kernels take no notice of these.
    copies: Integers | None = None  # how many identical episodes each stands for
    weight: Floats | None = None  # each episode's survey weight
    episodes_before: int = 0  # in the whole log

    def episode_weights(self) -> Floats | None:
        """Of all an episode's copies together, or None if each counts once."""
        if self.copies is None:
            return self.weight
        return self.copies.astype(np.float64) * (1 if self.weight is None else self.weight)

    def for_each_step(self, of_episode: Array) -> Array:
        return np.repeat(of_episode, np.diff(self.offsets))

    def step_weights(self) -> Floats | None:
        return None if (weights := self.episode_weights()) is None else self.for_each_step(weights)

    def take(self, episodes: Integers, stop: Integers | None = None) -> tuple[Self, Integers | slice]:
        """Some episodes, each up to its `stop`, and the places of their steps."""
        starts = self.offsets[episodes]
        offsets = offsets_of((self.offsets[episodes + 1] if stop is None else stop) - starts, np.int64)
        is_one_run = len(starts) and (np.diff(starts) == np.diff(offsets[:-1])).all()
        kept = slice(starts[0], starts[0] + offsets[-1]) if is_one_run else items_of_runs(starts, offsets)
        columns = {name: getattr(self, name) for name in ("state", "action", "reward", "duration", "discount")}
        taken = {name: column[kept] for name, column in columns.items() if column is not None}
        of_episodes = {name: getattr(self, name) for name in ("last", "copies", "weight")}
        taken |= {name: column[episodes] for name, column in of_episodes.items() if column is not None}
        return self._replace(offsets=offsets, **taken), kept

    def targets(self) -> Codes:
        target = np.roll(self.state, -1)
        target[self.offsets[1:] - 1] = self.last
        return target

    def actions(self, rows: Array | slice = slice(None)) -> Codes:
        return np.zeros_like(self.state[rows]) if self.action is None else self.action[rows].astype(np.int32)


class Table(NamedTuple):
    """A model: each state has pairs, sorted by action, and each pair has outcomes.

    An outcome's probability is its share of its pair's weights, which are all positive.
    """

    first_pair: Codes
    action: Codes
    first_outcome: Codes
    target: Codes
    weight: Floats
    reward: Floats

    @property
    def n_states(self) -> int:
        return len(self.first_pair) - 1

    def outcomes(self, pair: int) -> slice:
        return slice(self.first_outcome[pair], self.first_outcome[pair + 1])

    def outcome_states(self) -> Codes:
        return owners(self.first_outcome[self.first_pair])

    def pair_sums(self, of_outcome: Array) -> Floats:
        return np.add.reduceat(of_outcome, self.first_outcome[:-1], dtype=np.float64)

    def state_sums(self, of_outcome: Array) -> Floats:
        return sums(owners(self.first_pair), self.pair_sums(of_outcome), self.n_states)

    def find_pair(self, state: int, action: int) -> int:
        """-1 if the state lacks the action."""
        first, end = self.first_pair[state : state + 2].tolist()
        pair = first + int(np.searchsorted(self.action[first:end], action))
        return pair if pair < end and self.action[pair] == action else -1

    def has_choice(self) -> bool:
        return len(self.action) > int(np.count_nonzero(np.diff(self.first_pair)))

    def keeping(self, keep: Flags) -> Self:
        """Only the marked outcomes, and the pairs that still have one."""
        if keep.all():
            return self
        first_outcome = offsets_of(keep)[self.first_outcome]
        alive = np.diff(first_outcome) > 0
        return type(self)(
            offsets_of(alive)[self.first_pair],
            self.action[alive],
            first_outcome[np.append(alive, True)],
            self.target[keep],
            self.weight[keep],
            self.reward[keep],
        )

    @classmethod
    def lottery(cls, states: Codes, chances: Floats) -> Self:
        """A distribution over states, as a table of one pair."""
        one = np.array([0, 1], np.int32)
        size = np.array([0, len(states)], np.int32)
        return cls(one, one[:1], size, states, chances, np.zeros(len(states)))


class Choices(NamedTuple):
    """A policy: the pairs that each state takes, and their chances."""

    first: Codes
    pair: Codes
    chance: Floats


class Simulation(NamedTuple):
    table: Table
    choices: Choices
    start: Table
    seed: int
    max_steps: int


class ShortSchedule(Exception):
    """A kernel ran past the end of a table of step sizes."""


class StepSize(NamedTuple):
    """c / (c - 1 + n) if `harmonic` is set, else `table[n - 1]` if there is one, else the constant."""

    constant: float = 0.0
    harmonic: float = 0.0
    table: Floats = np.zeros(0)


class TraceKind(IntEnum):
    dutch, accumulating, replacing = range(3)


class TdRule(NamedTuple):
    alpha: StepSize
    gamma: float
    lam: float = 0.0
    traces: TraceKind = TraceKind.dutch


class Method(IntEnum):
    td, direct, adp = range(3)


class LearnerOptions(NamedTuple):
    method: Method
    initial: Floats
    first_reward: bool = False
    alpha: StepSize = StepSize()
    lam: float = 0.0
    traces: TraceKind = TraceKind.dutch


class Reweighting(NamedTuple):
    """What follows step t counts `scale[stratum[t]]` times, and gains `shift[stratum[t]]`."""

    stratum: Codes
    scale: Floats
    shift: Floats
    scales_reward: bool  # whether the step's own reward is scaled too


class Terms(NamedTuple):
    """A number for each step, which counts toward its bin as `scale[bin] * (number - centre[bin])`."""

    offsets: Integers  # of the episodes
    bin: Codes
    number: Floats
    centre: Floats
    scale: Floats


class Groups(NamedTuple):
    """The episodes, dealt into `size` groups."""

    of_member: Codes
    size: int
    first: Integers | None = None  # each episode's members, unless it is one itself
    share: Floats | None = None  # how much of its episode each member is, unless that is 1


class Lags(NamedTuple):
    """A visit's weight at a lag is its `share` times the ratios of its steps up to there, for at most `most` lags."""

    ratio: Floats
    cohort: Codes
    share: Floats
    first: Codes  # each cohort's cells: one for each lag, and one more
    most: int


class Entries(NamedTuple):
    """A sparse matrix. Entries in the same place add up."""

    row: Codes
    column: Codes
    entry: Floats
    n_columns: int


class RenewalEquations(NamedTuple):
    """Some versions of a semi-Markov chain on a grid of times. `cpp/kernels/horizon.hpp` has the details."""

    first: Codes  # each state's moves
    target: Codes
    lag: Codes
    near: Floats  # by version and move
    far: Floats
    source: Floats  # by version, time left and state
    total: Floats  # by version and state
    grid_steps: int


class Features(NamedTuple):
    """A row of feature values for each state. `column` says which features they are, unless the row has them all."""

    value: Floats
    column: Codes | None
    total: int


def reciprocal(weight: Array) -> Floats:
    """0 for 0."""
    return np.divide(1, weight, out=np.zeros(len(weight)), where=weight > 0)


def share_of(part: Floats, whole: Array) -> Floats:
    """0 unless both are above 0."""
    return np.divide(part, whole, out=np.zeros(len(whole)), where=(part > 0) & (whole > 0))
