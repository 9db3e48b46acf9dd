"""A known model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._foundations import checks
from .._foundations.columns import Role, frame_of, label_columns
from .._foundations.labels import Label, Labels, UnknownLabel
from .._kernels import Backend
from .._kernels.arrays import Counts, Floats, Table, next_states, owners
from .cutoffs import Solvable
from .model_sources import array_outcomes, gymnasium_outcomes, table_model
from .outcomes import Model, build_model, start_lottery

if TYPE_CHECKING:
    import polars as pl

Column = ArrayLike | Sequence[Any]


def find_pair(table: Table, state: int, action: int) -> int:
    """The pair of a state and an action, or -1."""
    first, end = table.first_pair[state : state + 2].tolist()
    pair = first + int(np.searchsorted(table.action[first:end], action))
    return pair if pair < end and table.action[pair] == action else -1


class MDP:
    """A tabular Markov decision process. Build one with a `from_` method, or take one from `worlds`."""

    def __init__(self, model: Model, start: Any = None) -> None:
        self._states, self._actions, self._table = checks.instance(
            "MDP()", model, Model, "called through one of its from_ methods"
        )
        self._start = None if start is None else start_lottery(start, self._states, self._table)

    @staticmethod
    def from_transitions(
        state: Column,
        action: Column | None,
        next_state: Column,
        probability: Column,
        reward: Column,
        terminated: Column | None = None,
        *,
        terminal: Iterable[Label] | None = None,
        start: Any = None,
    ) -> MDP:
        """A model with one entry for each outcome, in any order. Repeated outcomes add up.

        A step ends the episode if it is `terminated` or enters a `terminal` state. `start` is a state or
        `{state: probability}`, by default uniform over the states that have an action.
        """
        return MDP(build_model(state, action, next_state, probability, reward, terminated, terminal), start)

    @staticmethod
    def from_arrays(
        P: Any, R: Any, *, actions_first: bool | None = None, terminal: Iterable[int] | None = None, start: Any = None
    ) -> MDP:
        """A model from `P`, shaped (A, S, S), (S, A, S) or (S, S) or a list of A sparse matrices.

        `R` is (S,), (S, A) or shaped like `P`; -inf marks an action as unavailable. With an (S,) `R`, a `terminal`
        state is worth its reward. A dense `P` with S == A needs `actions_first`.
        """
        return MDP.from_transitions(**array_outcomes(P, R, actions_first, terminal), start=start)

    @staticmethod
    def from_table(
        source: Any,
        *,
        state: Role = None,
        action: Role = None,
        next_state: Role = None,
        probability: Role = None,
        reward: Role = None,
        terminated: Role = None,
        terminal: Iterable[Label] | None = None,
        start: Any = None,
    ) -> MDP:
        """`from_transitions` on a file or frame. Each role names a column, by default the one of its own name."""
        return MDP(table_model(source, state, action, next_state, probability, reward, terminated, terminal), start)

    @staticmethod
    def from_gymnasium(env: Any) -> MDP:
        """The table and start distribution of a Gymnasium environment. Its time limit is no part of the model."""
        return MDP.from_transitions(**gymnasium_outcomes(env))

    @property
    def states(self) -> Labels:
        return self._states

    def actions(self, state: Label) -> list[Label]:
        code, table = self._states.code(state), self._table
        return [self._actions[a] for a in table.action[table.first_pair[code] : table.first_pair[code + 1]].tolist()]

    def probability(self, state: Label, action: Label, next_state: Label) -> float:
        weight, _, total = self._leading_to(state, action, next_state)
        return float(weight.sum() / total) if total else np.nan

    def reward(self, state: Label, action: Label, next_state: Label) -> float:
        """The step's mean reward, or NaN if it cannot happen."""
        weight, reward, _ = self._leading_to(state, action, next_state)
        return float(reward[0] + weight @ (reward - reward[0]) / weight.sum()) if weight.any() else np.nan

    def to_frame(self) -> pl.DataFrame:
        """A row for each outcome, which `from_table` reads back."""
        return self._frame()

    def __repr__(self) -> str:
        sizes = f"{len(self._states):,} states, {len(self._actions):,} actions, {len(self._table.target):,} outcomes"
        return f"<{type(self).__name__}: {sizes}>"

    def _frame(self, **more: Any) -> pl.DataFrame:
        table, taken = self._table, ("action", "probability", "reward", "terminated", *more)
        pair = owners(table.first_outcome)
        totals = table.pair_sums(table.weight)[pair]
        return frame_of(
            label_columns("state", self._states, table.outcome_states(), taken=taken),
            label_columns("action", self._actions, table.action[pair]),
            label_columns("next_state", self._states, next_states(table.target), taken=taken),
            {
                "probability": table.weight / np.where(totals > 0, totals, np.nan),
                "reward": table.reward,
                "terminated": table.target < 0,
                **more,
            },
        )

    def _outcomes(self, state: Label, action: Label) -> slice:
        pair = find_pair(self._table, self._states.code(state), self._actions.code(action, "action"))
        return self._table.outcomes(pair) if pair >= 0 else self._untried(state, action)

    def _untried(self, state: Label, action: Label) -> slice:
        raise UnknownLabel(f"state {checks.show(state)} has no action {checks.show(action)}")

    def _leading_to(self, state: Label, action: Label, next_state: Label) -> tuple[Floats, Floats, float]:
        """The weights and rewards of a step's outcomes, and the weight of all its pair's outcomes."""
        table, outcomes = self._table, self._outcomes(state, action)
        matches = next_states(table.target[outcomes]) == self._states.code(next_state)
        return table.weight[outcomes][matches], table.reward[outcomes][matches], float(table.weight[outcomes].sum())

    def _visits(self) -> Counts | None:
        return None

    def _solvable(self, gamma: float, backend: Backend, *, optimising: bool = False) -> Solvable:
        return Solvable(self._table)

    def _start_lottery(self, start: Any, table: Table) -> Table:
        return self._start if start is None and self._start is not None else start_lottery(start, self._states, table)
