"""Policies with a rule for each step, as a finite horizon needs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from .. import _checks as checks
from .._errors import InputError
from .._kernels import Backend
from .._kernels.arrays import Choices, Codes, Table, items_of_runs, next_states, offsets_of
from .._labels.labels import Labels
from .assembly import Model
from .policy import Policy, read_policy


class Schedule(Sequence[Policy]):
    """A policy for each step, from step 0. The rules are worked out when first read."""

    def __init__(self, length: int, work_out: Callable[[], list[Policy]]) -> None:
        self._length, self._work_out = length, work_out

    @cached_property
    def _rules(self) -> list[Policy]:
        return self._work_out()

    @overload
    def __getitem__(self, step: int) -> Policy: ...
    @overload
    def __getitem__(self, step: slice) -> list[Policy]: ...
    def __getitem__(self, step: Any) -> Any:
        if not isinstance(step, int | np.integer | slice):
            raise TypeError(f"this policy has a rule for each step, so read it as policy[step][state], not [{step!r}]")
        return self._rules[step]

    def __len__(self) -> int:
        return self._length

    def __repr__(self) -> str:
        return f"<a rule for each of {len(self):,} steps>"


def best_rules(model: Model, gamma: float, horizon: int, backend: Backend) -> list[Policy]:
    """By backward induction. Steps that have the same rule share it."""
    checks.room_for(8 * horizon, f"a rule for each of {horizon:,} steps")
    rules: list[Policy] = []
    values, before, n_distinct = None, None, 0
    while len(rules) < horizon:
        values, earlier, pairs = backend.kernels.sweep(model.table, None, gamma, values, 1, backend.threads)
        if before is None or not np.array_equal(pairs, before):
            n_distinct += 1
            checks.room_for(pairs.nbytes * n_distinct, f"a rule for each of {horizon:,} steps")
            rule = Policy(model.states, model.actions, model.table.action, pairs[: len(model.states)])
            before = pairs
        rules += [rule] * (horizon - len(rules) if np.array_equal(values, earlier) else 1)
    return rules[::-1]


def read_schedule(schedule: Schedule, model: Model, steps: int) -> list[Choices]:
    """The choices for its first steps."""
    if steps > len(schedule):
        raise InputError("the policy has rules for {:,} steps, fewer than the {horizon} of {:,}", len(schedule), steps)
    rules = {id(rule): rule for rule in schedule[:steps]}
    read = {key: read_policy(rule, model.states, model.actions, model.table) for key, rule in rules.items()}
    return [read[id(rule)] for rule in schedule[:steps]]


def unrolled(model: Model, rules: list[Choices]) -> tuple[Model, Codes]:
    """A chain over the (step, state) that can be reached, and the state of each. Its last ones stay put."""
    table = model.table
    start = model.start_lottery()
    pieces = []
    layers, n_before, n_outcomes = [start.target], 0, 0
    for first, pair, _ in rules:
        pairs = pair[first[layers[-1]]]
        offsets = offsets_of(np.diff(table.first_outcome)[pairs], np.int64)
        outcomes = items_of_runs(table.first_outcome[pairs].astype(np.int64), offsets)
        n_outcomes += len(outcomes)
        checks.room_for(80 * n_outcomes, f"following a rule for each of {len(rules):,} steps")
        target = table.target[outcomes]
        n_before += len(pairs)
        following = np.unique(target[target >= 0])
        pieces.append((pairs, np.diff(offsets), outcomes, n_before + np.searchsorted(following, target)))
        layers.append(following)
    pairs, sizes, outcomes, place = map(np.concatenate, zip(*pieces, strict=True))
    # After the layers come the model's own states, for endings to name.
    n_layered = n_before + len(layers[-1])
    original = table.target[outcomes]
    state = np.concatenate([*layers, np.arange(table.n_states + 1)]).astype(np.int32)
    last = np.arange(n_before, n_layered)
    chain = Table(
        np.minimum(np.arange(len(state) + 1), n_layered).astype(np.int32),
        np.append(table.action[pairs], 0 * last).astype(np.int32),
        offsets_of(np.append(sizes, np.ones(len(last), np.int64))),
        np.append(np.where(original < 0, ~(n_layered + next_states(original)), place), last).astype(np.int32),
        np.append(table.weight[outcomes], np.ones(len(last))),
        np.append(table.reward[outcomes], np.zeros(len(last))),
    )
    first_layer = Table.lottery(np.arange(len(start.target), dtype=np.int32), start.weight)
    return Model(Labels(np.arange(len(state))), model.actions, chain, first_layer), state
