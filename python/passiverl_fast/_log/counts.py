"""What a log comes down to. A loaded log, a scan and a cluster all produce these counts, and they add up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._kernels import Backend, building
from .._kernels.arrays import Array, Codes, Flags, Floats, Integers, Steps, Table, owners, retarget, sums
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
    endings: Integers  # the finished episodes whose last step led here
    cut_offs: Integers  # and the cut-off ones
    last_steps: Integers  # the visits whose step finished an episode
    weight: Array  # of the visits
    starts: Array  # the weight of the episodes that start here

    @classmethod
    def of(cls, steps: Steps, states: Labels, visits: Integers | None) -> Self:
        def histogram(codes: Codes, size: int, copies: Integers | None) -> Integers:
            return building.histogram(codes, size) if copies is None else sums(codes, copies, size).astype(np.int64)

        n = len(states)
        copies = steps.copies
        first = building.gather(steps.state, steps.offsets[:-1])
        if visits is None or copies is not None:
            visits = histogram(steps.state, n, None if copies is None else steps.for_each_step(copies))
        by_target = histogram(steps.last + np.int32(n + 1), 2 * n + 2, copies)
        kind = 2 * (steps.last == n).view(np.int8) + (steps.last < 0)
        last_states = building.gather(steps.state, steps.offsets[1:] - 1)
        _, last_steps, open_steps = histogram(last_states + np.int32(n) * kind, 3 * n, copies).reshape(3, n)
        weight: Array = frozen(visits)
        starts: Array = histogram(first, n, copies)
        if steps.weight is not None:
            weight = sums(steps.state, steps.step_weights(), n)
            starts = sums(first, steps.episode_weights(), n)
        return cls(states, visits, open_steps, by_target[n:0:-1], by_target[n + 1 : -1], last_steps, weight, starts)

    @classmethod
    def pooled(cls, parts: Sequence[StateCounts], states: Labels, new_codes: Sequence[Codes]) -> Self:
        def total(name: str) -> Array:
            summed = np.zeros(len(states), np.result_type(*{getattr(part, name).dtype for part in parts}))
            for part, new_code in zip(parts, new_codes, strict=True):
                np.add.at(summed, new_code, getattr(part, name))
            return summed

        return cls(states, *(total(field.name) for field in fields(cls)[1:]))

    @property
    def is_ending(self) -> Flags:
        """The states from which no step goes on."""
        return np.asarray(self.last_steps == self.visits)

    @cached_property
    def n_episodes(self) -> int:
        return int(self.last_steps.sum() + self.open_steps.sum() + self.cut_offs.sum())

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


def as_if_repeated(n_steps: int, by_state: StateCounts) -> int:
    """Some choices go by the size of a log. A small one with counts must get those of its repeated episodes."""
    return min(int(by_state.visits.sum()), max(n_steps, 2**17))


@dataclass(frozen=True)
class Counts:
    by_state: StateCounts
    actions: Labels
    conventions: Conventions
    table: Table  # each outcome's weight and mean reward; an open step's target is the missing state
    duration: Floats | None = None  # of each outcome, if they are told apart by it
    size: Floats | None = None  # how often each outcome occurred, if survey weights make its weight another number
    wait_bits: int = EXACT_BITS
    is_untried: Flags | None = None  # the outcomes that only stand in for actions that another policy takes

    @classmethod
    def of(
        cls, steps: Steps, by_state: StateCounts, actions: Labels, conventions: Conventions, backend: Backend
    ) -> Self:
        weight = steps.step_weights()
        if steps.duration is None and weight is None:
            return cls(by_state, actions, conventions, Table(*backend.kernels.count(steps, backend.threads)))
        size = None
        if steps.weight is not None:
            size = np.ones(len(steps.state)) if steps.copies is None else steps.for_each_step(1.0 * steps.copies)
        weight = np.ones(len(steps.state)) if weight is None else weight
        outcomes = Outcomes(steps.state, steps.actions(), steps.targets(), weight, steps.reward, steps.duration, size)
        return cls(by_state, actions, conventions, *outcomes.tabulated(steps.n_states, len(actions), backend))

    @property
    def states(self) -> Labels:
        return self.by_state.states

    @property
    def sizes(self) -> Floats:
        return self.table.weight if self.size is None else self.size

    @property
    def n_outcomes(self) -> int:
        """To judge the work by."""
        listed = len(self.table.target)
        return listed if self.duration is None else as_if_repeated(listed, self.by_state)

    def outcomes(self, states: Labels, new_state: Codes, new_action: Codes, with_sizes: bool) -> Outcomes:
        """Under new codes."""
        table = self.table
        state = new_state[table.outcome_states()]
        action = new_action[table.action][owners(table.first_outcome)]
        target = retarget(table.target, new_state, len(states))
        size = self.sizes if with_sizes else None
        return Outcomes(state, action, target, table.weight, table.reward, self.duration, size)


class Outcomes(NamedTuple):
    """In any order, and with repeats."""

    state: Codes
    action: Codes
    target: Codes
    weight: Floats
    reward: Floats
    duration: Floats | None
    size: Floats | None

    def tabulated(self, n_states: int, n_actions: int, backend: Backend) -> tuple[Table, Floats | None, Floats | None]:
        """With the durations and sizes in its order. Outcomes that have durations are not merged."""

        def merged(weight: Floats) -> Table:
            columns = self.state, self.action, self.target, weight, self.reward
            return Table(*backend.kernels.merge_counts(*columns, n_states, n_actions, backend.threads))

        if self.duration is None:
            return merged(self.weight), None, None if self.size is None else merged(self.size).weight
        first_pair, action, first_outcome, rows = group_by_pair(self.state, self.action, n_states, n_actions)
        columns = (self.target, self.weight, self.reward, self.duration)
        target, weight, reward, duration = (building.gather(column, rows) for column in columns)
        table = Table(first_pair, action, first_outcome, target, weight, reward)
        return table, duration, None if self.size is None else self.size[rows]


def _merge_waits(counts: Counts, bits: int) -> Counts:
    assert counts.duration is not None
    table, merged = merge_outcomes(counts.table, counts.duration.view(np.int64) >> (EXACT_BITS - bits))
    duration = weighted_means(merged, counts.table.weight, counts.duration)
    size = None if counts.size is None else sums(merged, counts.size)
    counts = replace(counts, table=table, duration=duration, size=size, wait_bits=bits)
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
    with_sizes = any(part.size is not None for part in parts)
    recoded = [
        part.outcomes(states, state_code, action_code, with_sizes)
        for part, state_code, action_code in zip(parts, state_codes, action_codes, strict=True)
    ]
    columns: list[Any] = [None if each[0] is None else np.concatenate(each) for each in zip(*recoded, strict=True)]
    counts = Counts(by_state, actions, conventions, *Outcomes(*columns).tabulated(len(states), len(actions), backend))
    return counts if counts.duration is None else _merge_waits(counts, min(part.wait_bits for part in parts))
