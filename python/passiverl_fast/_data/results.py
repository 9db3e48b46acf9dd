"""What the algorithms return."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._foundations.checks import show
from .._foundations.columns import frame_of, label_columns
from .._foundations.labels import Label, Labels, UnknownLabel
from .._kernels.arrays import Array, Counts, Floats, Table
from .mdp import find_pair
from .policy import Policy

if TYPE_CHECKING:
    import polars as pl

SHOWN_ROWS = 12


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
        from .._foundations.drawing import plot_values

        policy = getattr(self, "policy", None)
        return plot_values(
            self.states,
            self.values,
            visits=getattr(self, "visits", None),
            actions=None if policy is None else [policy.get(state) for state in self.states],
            interval=interval,
            title=self._title(),
            ax=ax,
        )

    def _numbers(self) -> dict[str, Array]:
        return {"value": self.values}

    def _action_columns(self) -> list[pl.Series]:
        return []

    def _title(self) -> str:
        return f"{self.method}, gamma {self.gamma:.12g}"

    def _rows(self) -> list[list[str]]:
        """The header and the first and last few states."""
        numbers, n, half = self._numbers(), len(self), SHOWN_ROWS // 2
        policy = getattr(self, "policy", None)
        rows = [["state", *numbers, *([] if policy is None else ["action"])]]
        for code in range(n) if n <= SHOWN_ROWS else [*range(half), *range(n - half, n)]:
            state = self.states[code]
            action = [] if policy is None else [show(policy[state]) if state in policy else ""]
            cells = (format(column[code], "," if column.dtype.kind == "i" else ".6g") for column in numbers.values())
            rows.append([show(state), *cells, *action])
        if n > SHOWN_ROWS:
            rows.insert(1 + half, ["..."] * len(rows[0]))
        return rows

    def _caption(self) -> str:
        bound = getattr(self, "error_bound", None)
        return f"{self._title()}, {len(self):,} states" + ("" if bound is None else f", solved to within {bound:.2g}")

    def __repr__(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join([self._caption(), *("  ".join(map(str.rjust, row, widths)) for row in rows)])

    def _repr_html_(self) -> str:
        def line(tag: str, row: list[str]) -> str:
            # A dollar sign in an element of its own cannot start a formula in a notebook.
            cells = (html.escape(cell).replace("$", "<span>$</span>") for cell in row)
            return "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in cells) + "</tr>"

        header, *rows = self._rows()
        body = line("th", header) + "".join(line("td", row) for row in rows)
        return f"<table><caption>{self._caption()}</caption>{body}</table>"


class TdMemory(NamedTuple):
    """What `td` needs to go on from a result."""

    hidden: Counts  # states whose running values the result does not show
    hidden_values: Floats
    updates: Counts
    is_set: Array | None  # states that were given a value without an update
    default: float | str  # for states that come later


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Result):
    """Values estimated from a log.

    `visits` counts each state's steps. `extrapolated` is how much of its value rests on steps into the unknown.
    `error_bound`, for `adp`, limits the distance from the estimated model's exact values; see `interval` for
    the distance from the truth.
    """

    visits: Counts
    extrapolated: Floats
    error_bound: float | None = None
    first_visit: bool = False
    _memory: TdMemory | None = None

    def _numbers(self) -> dict[str, Array]:
        return {"value": self.values, "visits": self.visits, "extrapolated": self.extrapolated}


@dataclass(frozen=True, eq=False, repr=False)
class Control(Result):
    """Values with a policy, and values for actions."""

    policy: Policy

    def _action_columns(self) -> list[pl.Series]:
        first, pair, _ = self.policy._choices
        is_single = np.diff(first) == 1
        codes = np.full(len(self), -1, np.int32)
        codes[is_single] = self.policy._action_of_pair[pair[first[:-1][is_single]]]
        return label_columns("action", self.policy._actions, codes)

    def _pair(self, table: Table, state: Label, action: Label) -> int:
        return find_pair(table, self.states.code(state), self.policy._actions.code(action, "action"))


@dataclass(frozen=True, eq=False, repr=False)
class Solution(Control):
    """A model's values, each within `error_bound` of the truth. With `sweeps` there is no bound, and it is None.

    `visits` and `extrapolated` are as for an `Estimate` if the model was estimated, and None otherwise.
    """

    error_bound: float | None
    visits: Counts | None
    extrapolated: Floats | None
    _table: Table
    _ahead: Floats  # the values that the last backup looked ahead to

    def q(self, state: Label, action: Label) -> float:
        """The value of taking the action once and then following the policy."""
        pair = self._pair(self._table, state, action)
        if pair < 0 and self.visits is None:
            raise UnknownLabel(f"state {show(state)} has no action {show(action)}")
        if pair < 0 or np.isnan(self[state]):
            return np.nan
        outcomes = self._table.outcomes(pair)
        target, weight = self._table.target[outcomes], self._table.weight[outcomes]
        with np.errstate(invalid="ignore"):
            ahead = np.where(target < 0, 0.0, self._ahead[np.maximum(target, 0)])
            return float(weight @ (self._table.reward[outcomes] + self.gamma * ahead) / weight.sum())


@dataclass(frozen=True, eq=False, repr=False)
class ActionValues(Control):
    """What Q-learning learned. A state's value is that of its best tried action; `visits` counts its updates."""

    visits: Counts
    extrapolated: Floats
    _pairs: Table  # with no outcomes
    _q: Floats

    def q(self, state: Label, action: Label) -> float:
        """NaN if the action was never tried in that state."""
        pair = self._pair(self._pairs, state, action)
        return float(self._q[pair]) if pair >= 0 else np.nan

    def _numbers(self) -> dict[str, Array]:
        return {"value": self.values, "visits": self.visits}
