"""Models, known or estimated."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks as checks
from .._chain.cutoffs import fit, shared_out
from .._kernels import Backend, select
from .._kernels.arrays import Floats, Table, next_states, owners
from .._labels.columns import frame_of, label_columns
from .._labels.labels import Label, Labels, UnknownLabel
from .._labels.roles import listing_roles
from .._log.counts import Counts, pool
from .._model.assembly import Model, build_model
from .._model.gymnasium import gymnasium_model
from .._model.sources import ModelRoles, array_outcomes, table_model

if TYPE_CHECKING:
    import polars as pl

Column = ArrayLike | Sequence[Any]


class MDP:
    """A tabular Markov decision process. Build one with a `from_` method, or take one from `worlds`."""

    def __init__(self, model: Model) -> None:
        self._model = checks.instance("MDP()", model, Model, "called through one of its from_ methods")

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

        A step ends the episode if it is `terminated` or enters a `terminal` state. `start` is a state,
        `{state: probability}` or an array, by default uniform over the states that have an action.
        """
        return MDP(build_model(state, action, next_state, probability, reward, terminated, terminal).starting(start))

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
    @listing_roles(ModelRoles)
    def from_table(source: Any, *, start: Any = None, **roles: Unpack[ModelRoles]) -> MDP:
        """`from_transitions` on a file or frame. Each role names a column, by default the one of its own name."""
        return MDP(table_model(source, roles).starting(start))

    @staticmethod
    def from_gymnasium(env: Any) -> MDP:
        """The table and start distribution of a Gymnasium environment. Its time limit is no part of the model."""
        return MDP(gymnasium_model(env))

    @property
    def states(self) -> Labels:
        return self._model.states

    def actions(self, state: Label) -> list[Label]:
        code = self._model.states.code(state)
        table = self._model.table
        return [
            self._model.actions[a] for a in table.action[table.first_pair[code] : table.first_pair[code + 1]].tolist()
        ]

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
        states, actions, table, _ = self._model
        sizes = f"{len(states):,} states, {len(actions):,} actions, {len(table.target):,} outcomes"
        return f"<{type(self).__name__}: {sizes}>"

    def _frame(self, **more: Any) -> pl.DataFrame:
        table, taken = self._model.table, ("action", "probability", "reward", "terminated", *more)
        pair = owners(table.first_outcome)
        totals = table.pair_sums(table.weight)[pair]
        return frame_of(
            label_columns("state", self._model.states, table.outcome_states(), taken=taken),
            label_columns("action", self._model.actions, table.action[pair]),
            label_columns("next_state", self._model.states, next_states(table.target), taken=taken),
            {
                "probability": table.weight / np.where(totals > 0, totals, np.nan),
                "reward": table.reward,
                "terminated": table.target < 0,
                **more,
            },
        )

    def _outcomes(self, state: Label, action: Label) -> slice:
        pair = self._model.table.find_pair(self._model.states.code(state), self._model.actions.code(action, "action"))
        return self._model.table.outcomes(pair) if pair >= 0 else self._untried(state, action)

    def _untried(self, state: Label, action: Label) -> slice:
        raise UnknownLabel(f"state {checks.show(state)} has no action {checks.show(action)}")

    def _leading_to(self, state: Label, action: Label, next_state: Label) -> tuple[Floats, Floats, float]:
        """The weights and rewards of a step's outcomes, and the weight of all its pair's outcomes."""
        table = self._model.table
        outcomes = self._outcomes(state, action)
        matches = next_states(table.target[outcomes]) == self._model.states.code(next_state)
        return table.weight[outcomes][matches], table.reward[outcomes][matches], float(table.weight[outcomes].sum())


class EstimatedMDP(MDP):
    """Relative counts and mean rewards, with only the actions that were tried. `a + b` pools two."""

    def __init__(self, counts: Counts, backend: Backend) -> None:
        self._counts, self._backend = counts, backend

    @cached_property
    def _model(self) -> Model:  # type: ignore[override]
        with select(*self._backend) as backend:
            return Model(self.states, self._counts.actions, shared_out(self._counts, backend)[0])

    @property
    def states(self) -> Labels:
        return self._counts.states

    def count(self, state: Label, action: Label, next_state: Label) -> int:
        """How often the step was recorded. A `next_state` of None counts the steps that have none."""
        code = len(self.states) if next_state is None else self.states.code(next_state)
        table = self._counts.table
        outcomes = self._outcomes(state, action)
        return int(self._counts.sizes[outcomes][next_states(table.target[outcomes]) == code].sum())

    def to_frame(self) -> pl.DataFrame:
        """A row for each outcome, with its `count`. Steps whose next state is missing have a row with a null."""
        return self._frame(count=self._counts.sizes.astype(np.int64))

    def __add__(self, other: EstimatedMDP) -> Self:
        if not isinstance(other, EstimatedMDP):
            return NotImplemented
        with select(*self._backend) as backend:
            return type(self)(pool([self._counts, other._counts], backend), backend)

    def __radd__(self, other: int) -> Self:
        """Lets `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def _untried(self, state: Label, action: Label) -> slice:
        return slice(0)


def counts_of(mdp: EstimatedMDP) -> Counts:
    return mdp._counts


def playable(mdp: MDP, backend: Backend) -> Model:
    """In an estimated model a step into the unknown stays put, and episodes start as its log's."""
    if isinstance(mdp, EstimatedMDP):
        table = fit(mdp._counts, 1.0, backend, has_horizon=True, tails=False).table
        starts = mdp._counts.by_state.starts * (np.diff(table.first_pair) > 0)
        codes = np.flatnonzero(starts).astype(np.int32)
        start = Table.lottery(codes, starts[codes].astype(np.float64)) if len(codes) else None
        return Model(mdp.states, mdp._counts.actions, table, start)
    return model_of(mdp)


def model_of(mdp: MDP) -> Model:
    return checks.instance("mdp", mdp, MDP, "an MDP; estimate_model makes one from a log")._model
