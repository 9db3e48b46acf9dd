"""What a log comes down to. A loaded log, a scan and a cluster all produce these counts, and they add up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._kernels import Backend, building
from .._kernels.arrays import Array, Codes, Floats, Integers, Steps, Table, owners, retarget
from .._labels.encoding import union
from .._labels.labels import Labels, frozen
from .._model.tables import group_by_pair, merge_outcomes, weighted_means
from .conventions import Conventions

# Pooled waits keep all their bits until there are this many outcomes. They are then merged to within 0.1%, and more
# coarsely only as far as memory needs. Merged waits keep their mean.
EXACT_BITS, ROUNDED_BITS = 52, 10
MOST_EXACT_OUTCOMES, MOST_ROUNDED_OUTCOMES = 2**18, 2**22


@dataclass(frozen=True)
class StateCounts:
    """Counts by state. They cost far less than the outcomes', and are all that `td` needs."""

    states: Labels
    visits: Integers
    open_steps: Integers  # the visits whose step has neither an ending nor a next state
    starts: Integers
    endings: Integers  # the finished episodes whose last step led here
    cut_offs: Integers  # and the cut-off ones

    @classmethod
    def of(cls, steps: Steps, states: Labels, visits: Integers | None) -> Self:
        n = len(states)
        visits = building.histogram(steps.state, n) if visits is None else visits
        by_target = building.histogram(steps.last + np.int32(n + 1), 2 * n + 2)
        open_steps = np.zeros(n, np.int64)
        if by_target[-1]:
            open_steps = building.histogram(steps.state[steps.offsets[1:][steps.last == n] - 1], n)
        return cls(
            states,
            frozen(visits),
            open_steps,
            building.histogram(steps.state[steps.offsets[:-1]], n),
            by_target[n:0:-1],
            by_target[n + 1 : -1],
        )

    @classmethod
    def pooled(cls, parts: Sequence[StateCounts], states: Labels, new_codes: Sequence[Codes]) -> Self:
        def total(name: str) -> Integers:
            summed = np.zeros(len(states), np.int64)
            for part, new_code in zip(parts, new_codes, strict=True):
                summed[new_code] += getattr(part, name)
            return summed

        return cls(states, *map(total, ("visits", "open_steps", "starts", "endings", "cut_offs")))

    @cached_property
    def n_episodes(self) -> int:
        return int(self.starts.sum())

    @cached_property
    def has_open_steps(self) -> bool:
        return bool(self.open_steps.any())

    @cached_property
    def all_finished(self) -> bool:
        return not (self.has_open_steps or self.cut_offs.any())

    @cached_property
    def closed_steps(self) -> Integers:
        return self.visits - self.open_steps if self.has_open_steps else self.visits

    @cached_property
    def unobserved(self) -> Integers:
        """The states from which no step has an ending or a next state."""
        return np.flatnonzero(self.closed_steps == 0)

    @cached_property
    def terminal(self) -> Integers:
        """Those of them that are never left, and entered only by ending steps. They are worth 0."""
        states = self.unobserved
        return np.asarray(
            states[(self.visits[states] == 0) & (self.endings[states] > 0) & (self.cut_offs[states] == 0)]
        )


@dataclass(frozen=True)
class Counts:
    by_state: StateCounts
    actions: Labels
    conventions: Conventions
    table: Table  # how often each outcome occurred, and its mean reward; an open step's target is the missing state
    duration: Floats | None = None  # of each outcome, if they are told apart by it
    wait_bits: int = EXACT_BITS

    @classmethod
    def of(
        cls, steps: Steps, by_state: StateCounts, actions: Labels, conventions: Conventions, backend: Backend
    ) -> Self:
        if steps.duration is None:
            return cls(by_state, actions, conventions, Table(*backend.kernels.count(steps, backend.threads)))
        outcomes = steps.state, steps.actions(), steps.targets(), np.ones(len(steps.state)), steps.reward
        return cls(by_state, actions, conventions, *_timed_table(by_state.states, actions, *outcomes, steps.duration))

    @property
    def states(self) -> Labels:
        return self.by_state.states

    def columns(self, states: Labels, new_state: Codes, new_action: Codes) -> list[Array]:
        """Each outcome's state, action, target, weight, reward and any duration, under new codes."""
        table = self.table
        action = new_action[table.action][owners(table.first_outcome)]
        target = retarget(table.target, new_state, len(states))
        timed = [] if self.duration is None else [self.duration]
        return [new_state[table.outcome_states()], action, target, table.weight, table.reward, *timed]


def _timed_table(states: Labels, actions: Labels, state: Codes, action: Codes, *columns: Array) -> tuple[Table, Floats]:
    first_pair, pair_action, first_outcome, rows = group_by_pair(state, action, len(states), len(actions))
    target, weight, reward, duration = (building.gather(column, rows) for column in columns)
    return Table(first_pair, pair_action, first_outcome, target, weight, reward), duration


def _merge_waits(counts: Counts, bits: int) -> Counts:
    assert counts.duration is not None
    table, merged = merge_outcomes(counts.table, counts.duration.view(np.int64) >> (EXACT_BITS - bits))
    counts = replace(
        counts, table=table, duration=weighted_means(merged, counts.table.weight, counts.duration), wait_bits=bits
    )
    if bits == EXACT_BITS and len(table.target) > MOST_EXACT_OUTCOMES:
        return _merge_waits(counts, ROUNDED_BITS)
    return _merge_waits(counts, bits - 2) if bits > 2 and len(table.target) > MOST_ROUNDED_OUTCOMES else counts


def pool(parts: Sequence[Counts], backend: Backend) -> Counts:
    return pool_as(parts, union([part.states for part in parts]), union([part.actions for part in parts]), backend)


def pool_as(
    parts: Sequence[Counts],
    new_states: tuple[Labels, list[Codes]],
    new_actions: tuple[Labels, list[Codes]],
    backend: Backend,
) -> Counts:
    """The sum over new labels, which come with each part's new codes."""
    (states, state_codes), (actions, action_codes) = new_states, new_actions
    conventions = Conventions.shared_by([part.conventions for part in parts])
    by_state = StateCounts.pooled([part.by_state for part in parts], states, state_codes)
    recoded = (part.columns(states, *codes) for part, *codes in zip(parts, state_codes, action_codes, strict=True))
    columns = [np.concatenate(pieces) for pieces in zip(*recoded, strict=True)]
    if parts[0].duration is not None:
        counts = Counts(by_state, actions, conventions, *_timed_table(states, actions, *columns))
        return _merge_waits(counts, min(part.wait_bits for part in parts))
    state, action, target, weight, reward = columns
    merged = backend.kernels.merge_counts(
        state, action, target, weight, reward, len(states), len(actions), backend.threads
    )
    return Counts(by_state, actions, conventions, Table(*merged))
