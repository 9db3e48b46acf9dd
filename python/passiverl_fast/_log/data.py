"""What the estimators need of a log, and a log in memory."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from .. import _checks as checks
from .._errors import InputError
from .._kernels import Backend, building
from .._kernels.arrays import Array, Codes, Floats, Integers, Steps, retarget
from .._labels.columns import series_of
from .._labels.labels import NO_ACTIONS, Labels
from .conventions import Conventions
from .counts import Counts, StateCounts
from .rows import Points

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T")


class Log(ABC):
    """In memory, or scanned."""

    @abstractmethod
    def conventions_of(self, backend: Backend) -> Conventions: ...

    @abstractmethod
    def count_states(self, backend: Backend) -> StateCounts: ...

    @abstractmethod
    def count(self, backend: Backend, *, actions: bool = True, waits: bool = True) -> Counts:
        """Outcomes need not be told apart by their `actions` or `waits` if the caller has no use for them."""

    @abstractmethod
    def pieces(self, backend: Backend) -> Iterator[Steps]:
        """The episodes in order, some at a time, coded by the labels of the counts."""

    @abstractmethod
    def n_steps(self, backend: Backend) -> int: ...

    def most_steps_at_once(self, backend: Backend) -> int:
        return 0

    def fold(self, backend: Backend, of_steps: Callable[[Steps], T], merge: Callable[[T, T], T]) -> T:
        """Merges what each piece gives, in any order."""
        return reduce(merge, map(of_steps, self.pieces(backend)))


def add_each(a: dict[str, Floats], b: dict[str, Floats]) -> dict[str, Floats]:
    return {name: a[name] + b[name] for name in a}


@dataclass(frozen=True)
class LogData(Log):
    steps: Steps
    states: Labels | Points
    actions: Labels
    conventions: Conventions = Conventions()  # noqa: RUF009
    visits: Integers | None = None  # where they came for free
    rows: Array | None = None  # each step's row in the source, unless they are the same
    n_rows: int = 0  # in the source, if some were ignored
    open_ids: Mapping[str, Any] | None = None  # the columns that name the cut-off episodes, unless they are numbered

    @property
    def labels(self) -> Labels:
        if isinstance(self.states, Points):
            raise ValueError("the states of this log are float vectors, which no table can list; use linear_td")
        return self.states

    @property
    def n_finished(self) -> int:
        return int(np.count_nonzero(self.steps.last < 0))

    @cached_property
    def by_state(self) -> StateCounts:
        return StateCounts.of(self.steps, self.labels, self.visits)

    def conventions_of(self, backend: Backend) -> Conventions:
        return self.conventions

    def count_states(self, backend: Backend) -> StateCounts:
        return self.by_state

    def count(self, backend: Backend, *, actions: bool = True, waits: bool = True) -> Counts:
        steps = self.steps if actions else self.steps._replace(action=None, n_actions=1)
        # Without discounting, censoring or a horizon, a wait is like any other reward.
        steps, conventions = (
            (steps, self.conventions)
            if waits
            else (steps._replace(duration=None), self.conventions._replace(has_durations=False, pays_time=False))
        )
        return Counts.of(steps, self.by_state, self.actions if actions else NO_ACTIONS, conventions, backend)

    def pieces(self, backend: Backend) -> Iterator[Steps]:
        yield self.steps

    def n_steps(self, backend: Backend) -> int:
        return len(self.steps.state)

    def most_steps_at_once(self, backend: Backend) -> int:
        return len(self.steps.state)

    def ids_of_open(self) -> dict[str, pl.Series]:
        ids = self.open_ids or {"episode": np.flatnonzero(self.steps.last >= 0)}
        return {
            name: series_of(name, column) if isinstance(column, np.ndarray) else column for name, column in ids.items()
        }

    def take(self, episodes: Integers) -> Self:
        steps, kept = self.steps.take(episodes)
        rows = None if self.rows is None else np.argsort(np.argsort(self.rows[kept])).astype(self.rows.dtype)
        among_open = (np.cumsum(self.steps.last >= 0) - 1)[episodes[steps.last >= 0]]
        ids = self.open_ids and {name: column[among_open] for name, column in self.open_ids.items()}
        return replace(self, steps=steps, visits=None, rows=rows, n_rows=0, open_ids=ids)

    def with_states(self, states: Labels, new_code: Codes) -> Self:
        if states is self.states:
            return self
        return replace(self, steps=recode_states(self.steps, new_code, len(states)), states=states, visits=None)

    def with_actions(self, actions: Labels, new_code: Codes) -> Self:
        steps = self.steps
        if actions is not self.actions and len(actions) > 1:
            action = new_code.astype(np.uint8 if len(actions) <= 256 else np.int32)[steps.actions()]
            steps = steps._replace(action=action, n_actions=len(actions))
        return replace(self, steps=steps, actions=actions)


def in_turn(steps: Steps, call: str) -> Steps:
    """For a learner that takes one step after another: each episode as often as it is counted."""
    if steps.weight is not None:
        raise InputError("{} takes the steps in turn, so it cannot honour {weight}; use adp or direct_utility", call)
    if steps.copies is None:
        return steps
    n_steps = int(np.diff(steps.offsets) @ steps.copies)
    checks.room_for(48 * n_steps, f"{call} over the {n_steps:,} steps that the counts stand for")
    return steps._replace(copies=None).take(np.repeat(np.arange(len(steps.last)), steps.copies))[0]


def recode_states(steps: Steps, new_code: Codes, n_states: int) -> Steps:
    state = building.look_up(new_code, steps.state)
    last = retarget(steps.last, new_code, n_states)
    return steps._replace(state=state, last=last, n_states=n_states)
