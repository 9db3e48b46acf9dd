"""What the algorithms return."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from .._chain.reasons import Reason
from .._checks import show
from .._estimators.question import Question
from .._estimators.starts import start_value
from .._estimators.td import Learned
from .._kernels.arrays import Array, Floats, Integers, Table, at_targets
from .._labels.columns import frame_of, label_columns
from .._labels.labels import Label, Labels, UnknownLabel
from .._log.counts import StateCounts
from .._model.assembly import Model
from .._model.policy import Policy
from .._model.schedules import Schedule
from .._present import tables

if TYPE_CHECKING:
    import polars as pl


class ReadOnly:
    """Keeps a frozen dataclass's arrays read-only, also once it has been unpickled."""

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()


@dataclass(frozen=True, eq=False, repr=False)
class Result(ReadOnly):
    """A value for each state, in the order of `states`. NaN is unknown."""

    method: str
    gamma: float
    states: Labels
    values: Floats
    _source: StateCounts | Model = field(kw_only=True)  # says where episodes start and end
    _reasons: Sequence[Reason] = field(kw_only=True, default=())

    @property
    def start_value(self) -> float:
        """The mean value of where episodes start. It is NaN if over a tenth of them start in unknown states."""
        return start_value(self.values, self._source.starts)

    def __getitem__(self, state: Label) -> float:
        return float(self.values[self.states.code(state)])

    def __contains__(self, state: Label) -> bool:
        return state in self.states

    def __iter__(self) -> Any:
        return iter(self.states)

    def __len__(self) -> int:
        return len(self.states)

    def to_dict(self) -> dict[Label, float]:
        return dict(zip(self.states, self.values.tolist(), strict=True))

    def to_frame(self) -> pl.DataFrame:
        """A row for each state."""
        numbers = self._numbers()
        return frame_of(
            label_columns("state", self.states, taken=[*numbers, "action"]), numbers, self._action_columns()
        )

    def plot(self, ax: Any = None, interval: tuple[Floats, Floats] | None = None) -> Any:
        """Draws the values on Matplotlib axes, which it returns. `interval` is what `interval` returned."""
        from .._present.drawing import plot_values

        policy = self._first_rule()
        return plot_values(
            self.states,
            self.values,
            visits=getattr(self, "visits", None),
            is_ending=self._source.is_ending,
            actions=None if policy is None else [policy.get(state) for state in self.states],
            interval=interval,
            title=self._title(),
            ax=ax,
        )

    def _numbers(self) -> dict[str, Array]:
        return {"value": self.values}

    def _first_rule(self) -> Policy | None:
        return None

    def _action_columns(self) -> list[pl.Series]:
        return []

    def _title(self) -> str:
        return f"{self.method}, gamma {self.gamma:.12g}"

    def _rows(self) -> list[list[str]]:
        numbers = self._numbers()
        policy = self._first_rule()

        def cells(code: int) -> list[str]:
            state = self.states[code]
            action = [] if policy is None else [show(policy[state]) if state in policy else ""]
            return [show(state), *(tables.number(column[code]) for column in numbers.values()), *action]

        return tables.abridged(["state", *numbers, *([] if policy is None else ["action"])], len(self), cells)

    def _caption(self) -> str:
        bound = getattr(self, "error_bound", None)
        return f"{self._title()}, {len(self):,} states" + ("" if bound is None else f", solved to within {bound:.2g}")

    def _notes(self) -> list[str]:
        return [
            f"Unknown: {tables.some_states(self.states, each.states)}, as {each.spelled()}" for each in self._reasons
        ]

    def __repr__(self) -> str:
        return tables.as_text(self._caption(), self._rows(), self._notes())

    def _repr_html_(self) -> str:
        return tables.as_html(self._caption(), self._rows(), self._notes())


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Result):
    """Values estimated from a log.

    `visits` counts each state's steps. `extrapolated` is how much of its value rests on steps into the unknown.
    `error_bound`, for `adp`, limits the distance from the estimated model's exact values; see `interval` for
    the distance from the truth.
    """

    visits: Integers
    extrapolated: Floats
    error_bound: float | None = None
    first_visit: bool = False
    horizon: float | None = None
    effective_episodes: Floats | None = None  # for the direct estimate of another policy
    history: pl.DataFrame | None = None
    _question: Question | None = None
    _learned: Learned | None = None
    _start_value: float | None = None

    @property
    def start_value(self) -> float:
        """The mean value of where episodes start; for `direct_utility`, the mean return from their first rows."""
        return super().start_value if self._start_value is None else self._start_value

    def _title(self) -> str:
        of_policy = " of another policy" * (self._question is not None and self._question.policy is not None)
        horizon = "" if self.horizon is None else f", horizon {self.horizon:.12g}"
        return f"{self.method}{of_policy}, gamma {self.gamma:.12g}{horizon}"

    def _numbers(self) -> dict[str, Array]:
        numbers: dict[str, Array] = {"value": self.values, "visits": self.visits, "extrapolated": self.extrapolated}
        return numbers if self.effective_episodes is None else numbers | {"effective_episodes": self.effective_episodes}


def learned_by(result: Result) -> Learned:
    if not isinstance(result, Estimate) or result._learned is None:
        raise TypeError(f"initial can go on from a result of td, but not of {result.method}; pass its to_dict()")
    return result._learned


def question_of(estimate: Estimate) -> Question:
    assert estimate._question is not None
    return estimate._question


def reasons_of(result: Result) -> Sequence[Reason]:
    return result._reasons


@dataclass(frozen=True, eq=False, repr=False)
class Control(Result):
    """Values with a policy, and values for actions."""

    policy: Any  # a mapping or, with a horizon, one for each step

    def _first_rule(self) -> Policy:
        rule: Policy = self.policy[0] if isinstance(self.policy, Schedule) else self.policy
        return rule

    def _action_columns(self) -> list[pl.Series]:
        return label_columns("action", self._first_rule().actions, self._first_rule().single_actions())

    def _pair(self, table: Table, state: Label, action: Label) -> int:
        return table.find_pair(self.states.code(state), self._first_rule().actions.code(action, "action"))


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Control):
    """A model's values, each within `error_bound` of the truth. With `sweeps` or `horizon` it is None.

    `visits` and `extrapolated` are as for an `Estimate` if the model was estimated, and None otherwise.
    """

    error_bound: float | None
    visits: Integers | None
    extrapolated: Floats | None
    _table: Table
    _ahead: Floats | None  # the values that the last backup looked ahead to
    _step_gamma: float  # the discount that goes with the table
    horizon: int | None = None
    sweeps: int | None = None
    history: pl.DataFrame | None = None

    def _title(self) -> str:
        if self.method == "average_reward":
            return "average_reward per step"
        steps = f", horizon {self.horizon:,}" if self.horizon else ""
        return super()._title() + (steps if self.sweeps is None else f", after {tables.counted(self.sweeps, 'sweep')}")

    def _notes(self) -> list[str]:
        notes = ["The actions are those of the first step; policy[t] has step t's."] * bool(self.horizon)
        if self.sweeps is not None and self.method == "value_iteration":
            notes.append(
                "This is an iterate, which the policy need not earn; horizon= gives a policy for that many steps."
            )
        if self.visits is not None and self.method != "evaluate":
            notes.append("This is the optimum of the counts, which favours actions that were lucky; use improve(log).")
        return notes + super()._notes()

    def q(self, state: Label, action: Label) -> float:
        """The value of taking the action once and then following the policy."""
        if self._ahead is None:
            raise TypeError("one action does not change a long-run average, so average_reward has no q")
        pair = self._pair(self._table, state, action)
        if pair < 0 and self.visits is None:
            raise UnknownLabel(f"state {show(state)} has no action {show(action)}")
        if pair < 0 or np.isnan(self[state]):
            return np.nan
        outcomes = self._table.outcomes(pair)
        target, weight = self._table.target[outcomes], self._table.weight[outcomes]
        with np.errstate(invalid="ignore"):
            ahead = at_targets(self._ahead, target)
            return float(weight @ (self._table.reward[outcomes] + self._step_gamma * ahead) / weight.sum())


@dataclass(frozen=True, eq=False, repr=False)
class ActionValues(Control):
    """What Q-learning learned. A state's value is that of its best tried action; `visits` counts its updates."""

    visits: Integers
    extrapolated: Floats
    _pairs: Table  # with no outcomes
    _q: Floats

    def q(self, state: Label, action: Label) -> float:
        """NaN if the action was never tried in that state."""
        pair = self._pair(self._pairs, state, action)
        return float(self._q[pair]) if pair >= 0 else np.nan

    def _numbers(self) -> dict[str, Array]:
        return {"value": self.values, "visits": self.visits}
