"""A model made of a log's counts."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from .._foundations.encoding import union
from .._foundations.labels import Label, Labels
from .._kernels import Backend, _native, cores
from .._kernels.arrays import Array, Codes, Counts, Floats, Steps, Table, next_states, owners, retarget
from .cutoffs import Solvable, final_states, resolve
from .handover import Handover
from .mdp import MDP
from .outcomes import tabulate

if TYPE_CHECKING:
    import polars as pl


class EstimatedMDP(MDP):
    """Relative counts and mean rewards, with only the actions that were tried. `a + b` pools two."""

    def __init__(self, states: Labels, actions: Labels, counts: Table, has_waits: bool) -> None:
        # With waits, each step stays an outcome of its own: Kaplan and Meier need every wait, not their mean.
        self._states, self._actions, self._start = states, actions, None
        self._counts, self._has_waits = counts, has_waits

    @classmethod
    def _of_steps(cls, steps: Steps, states: Labels, actions: Labels, has_waits: bool, backend: Backend) -> Self:
        if not has_waits:
            return cls(states, actions, Table(*backend.kernels.count(steps, backend.threads)), False)
        ones = np.ones(len(steps.state))
        return cls(
            states,
            actions,
            tabulate(steps.state, steps.actions(), steps.targets(), ones, steps.reward, len(states), len(actions)),
            True,
        )

    def count(self, state: Label, action: Label, next_state: Label) -> int:
        """How often the step was recorded. A `next_state` of None counts the steps that have none."""
        code = len(self._states) if next_state is None else self._states.code(next_state)
        outcomes = self._outcomes(state, action)
        return int(self._counts.weight[outcomes][next_states(self._counts.target[outcomes]) == code].sum())

    def to_frame(self) -> pl.DataFrame:
        """A row for each outcome, with its `count`. Steps whose next state is missing have a row with a null."""
        return self._frame(count=self._counts.weight.astype(np.int64))

    def __add__(self, other: EstimatedMDP) -> Self:
        if not isinstance(other, EstimatedMDP):
            return NotImplemented
        return self._pooled([self, other])

    def __radd__(self, other: int) -> Self:
        """Lets `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    @classmethod
    def _pooled(cls, models: list[EstimatedMDP]) -> Self:
        if len({model._has_waits for model in models}) > 1:
            raise ValueError("a model of elapsed times cannot be added to a model of other rewards")
        states, new_states = union([model._states for model in models])
        actions, new_actions = union([model._actions for model in models])
        return cls._relabelled(models, states, new_states, actions, new_actions)

    @classmethod
    def _relabelled(
        cls,
        models: list[EstimatedMDP],
        states: Labels,
        new_states: list[Codes],
        actions: Labels,
        new_actions: list[Codes],
    ) -> Self:
        def outcomes(table: Table, new_state: Codes, new_action: Codes) -> tuple[Array, ...]:
            action = new_action[table.action][owners(table.first_outcome)]
            target = retarget(table.target, new_state, len(states))
            return new_state[table.outcome_states()], action, target, table.weight, table.reward

        pieces = map(outcomes, (model._counts for model in models), new_states, new_actions)
        state, action, target, weight, reward = map(np.concatenate, zip(*pieces, strict=True))
        given = (state, action, target, weight, reward, len(states), len(actions))
        has_waits = models[0]._has_waits
        return cls(
            states, actions, tabulate(*given) if has_waits else Table(*_native.merge_counts(*given, cores())), has_waits
        )

    @cached_property
    def _handover(self) -> Handover | None:
        has_missing = self._counts.target.max(initial=-1) == len(self._states)
        return Handover(self._counts, self._has_waits) if has_missing else None

    @cached_property
    def _table(self) -> Table:  # type: ignore[override]
        return self._counts if self._handover is None else self._handover.spread()

    def _per_state(self, of_outcome: Floats) -> Counts:
        """Sums of counts."""
        first = self._counts.first_outcome[self._counts.first_pair]
        acting = np.flatnonzero(np.diff(first))
        sums = np.zeros(len(self._states), np.int64)
        sums[acting] = np.add.reduceat(of_outcome, first[acting])
        return sums

    def _visits(self) -> Counts:
        return self._per_state(self._counts.weight)

    def _untried(self, state: Label, action: Label) -> slice:
        return slice(0)

    def _solvable(
        self, gamma: float, backend: Backend, *, optimising: bool = False, all_finished: bool = False
    ) -> Solvable:
        """A log whose episodes all finished needs no analysis: every state it leaves has a way to an end."""
        counts = self._counts
        if gamma == 1 and counts.target.min(initial=0) >= 0:
            raise ValueError(
                "no episode finishes, so at gamma=1 no state has a value; use a gamma below 1,"
                " or say which episodes finished"
            )
        if not all_finished:
            return resolve(self._table, gamma, backend, optimising=optimising)
        never_left = np.flatnonzero(np.diff(counts.first_pair) == 0)
        return Solvable(
            counts, np.setdiff1d(never_left, final_states(never_left, counts.target, counts.n_states), True)
        )
