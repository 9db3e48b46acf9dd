"""A log in memory."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from numbers import Real
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks as checks
from .._kernels.arrays import Array, Codes, Floats, next_states, owners
from .._kernels.building import find_runs
from .._labels.columns import frame_of, label_columns
from .._labels.labels import Label, Labels, frozen, objects
from .._labels.roles import listing_roles
from .._log.assembly import log_of, read_log
from .._log.data import LogData
from .._log.ordering import integer_keys
from .._log.paths import open_paths
from .._log.roles import LogRoles, open_log
from .._log.rows import Points, Rows
from .._log.sources import as_points, minari_columns, trial_columns
from .._log.times import Clock, Elapsed, TimeRoles

if TYPE_CHECKING:
    import polars as pl

Column = ArrayLike | Sequence[Any]
FRAME_COLUMNS = ("episode", "action", "reward", "terminated", "truncated")


class Episodes:
    """Recorded steps, episode after episode. Build one with a `from_` method, `sample` or `record`."""

    def __init__(self, data: LogData) -> None:
        self._data = checks.instance("Episodes()", data, LogData, "called through one of its from_ methods")

    @classmethod
    def from_arrays(
        cls,
        state: Column,
        reward: Column | Elapsed,
        *,
        action: Column | None = None,
        next_state: Column | None = None,
        terminated: Column | None = None,
        truncated: Column | None = None,
        episode: Column | None = None,
        finished: str | Iterable[Label] | None = None,
        states: Iterable[Label] | None = None,
        time: Column | float | None = None,
        until: Any = None,
        unit: str | None = None,
        time_format: str | None = None,
        count: Column | None = None,
        weight: Column | None = None,
    ) -> Self:
        """A log with one entry for each step.

        Say which episodes finished with `terminated` or `truncated` flags, or with `finished`: "all", "none" or the
        labels that finished episodes end in. Without `episode`, the flags mark the boundaries. An (n, d) float
        array of states is a log of vectors, for `linear_td`. `states` declares labels that may not occur.
        `time` is an array of times or how long every row lasts, and `until` one time, "last" or an array. With an
        array of times, `reward` may be `elapsed("time")`. `count` and `weight` have an entry for each step, the
        same throughout an episode.
        """
        if isinstance(reward, Elapsed) and (time is None or isinstance(time, Real)):
            raise ValueError("a reward of elapsed needs an array in time")
        timing = TimeRoles.checked(reward, time, until, unit, time_format)
        times = {
            name: values
            for name, values in (("time", timing.time), ("until", timing.until))
            if isinstance(values, Sized) and not isinstance(values, str)
        }
        n_rows = checks.same_length(
            state=checks.column("state", state),
            reward=None if isinstance(reward, Elapsed) else checks.column("reward", reward),
            action=action,
            next_state=next_state,
            terminated=terminated,
            truncated=truncated,
            episode=episode,
            count=count,
            weight=weight,
            **times,
        )
        rows = Rows(
            state=as_points(state),
            reward=reward if isinstance(reward, Elapsed) else checks.finite_numbers("reward", reward),
            time=_time_of_arrays(times, timing, isinstance(reward, Elapsed)),
            action=None if isinstance(as_points(action), Points) else action,
            next_state=as_points(next_state),
            terminated=None if terminated is None else checks.flags("terminated", terminated),
            truncated=None if truncated is None else checks.flags("truncated", truncated),
            episode=None if episode is None else find_runs(integer_keys("episode", episode)),
            count=None if count is None else checks.finite_numbers("count", count),
            weight=None if weight is None else checks.finite_numbers("weight", weight),
            finished=list(finished) if isinstance(finished, Iterator) else finished,
            states=states,
            episode_at=lambda row: checks.show(list(episode)[row]),  # type: ignore[arg-type]
            ids_at=None if episode is None else lambda some: {"episode": _entries_at(episode, some)},
        )
        return cls(log_of(rows, n_rows))

    @classmethod
    @listing_roles(LogRoles)
    def from_table(cls, source: Any, **roles: Unpack[LogRoles]) -> Self:
        """A log from a file, a folder, a glob, or a pandas, Polars or Arrow table.

        Each role names a column, or several for `episode`, `state`, `next_state` and `order`. The first seven
        default to the column of their own name; False ignores it. `reward` may also be a number, `{state: reward}`
        or `elapsed(...)`. `stop_at` finishes an episode with its first row in one of those states. `time` is a column
        of times or how long every row lasts, and `until` says when watching stopped. `count` is how many
        identical episodes each stands for, and `weight` its survey weight. `by` names groups to estimate apart.
        """
        return cls(read_log(*open_log(source, roles)))

    @classmethod
    @listing_roles(LogRoles)
    def from_paths(
        cls,
        source: Any,
        *,
        path: str | Sequence[str],
        sep: str = ">",
        endings: Mapping[Label, str] | None = None,
        **roles: Unpack[LogRoles],
    ) -> Self:
        """A log from a table with a row for each episode.

        `path` is a column of texts such as "a > b > c", a column of lists, or several columns in order.
        `endings={"bought": "n_bought"}` ends the path in each label as often as its column says. `reward` is a
        number or `{state: reward}`. The steps are evenly spaced, as with `time=1`.
        """
        return cls(read_log(*open_paths(source, path, sep, endings, roles)))

    @classmethod
    def from_trials(cls, trials: Iterable[Iterable[Sequence[Any]]], *, finished: Any = "all") -> Self:
        """Episodes, each a list of (state, reward) or of (state, action, next state, reward).

        `finished="none"` leaves them open, as in exercises on a few steps.
        """
        return cls.from_arrays(**trial_columns(trials), finished=finished)

    @classmethod
    def from_minari(cls, dataset: Any) -> Self:
        """The episodes of a Minari data set, or of the local one with that id."""
        return cls.from_arrays(**minari_columns(dataset))

    @property
    def states(self) -> Labels | Floats:
        """The labels or, in a log of vectors, an array with a row for each state."""
        states = self._data.states
        return frozen(states.vectors.view()) if isinstance(states, Points) else states

    @property
    def n_steps(self) -> int:
        return len(self._data.steps.state)

    @property
    def n_finished(self) -> int:
        """How many episodes finished. The others are cut off."""
        return self._data.n_finished

    def __len__(self) -> int:
        return len(self._data.steps.last)

    def __getitem__(self, which: int | slice) -> Self:
        """Some of the episodes, over the same states."""
        picked = range(len(self))[which if isinstance(which, slice) else operator.index(which)]
        picked = picked if isinstance(picked, range) else range(picked, picked + 1)
        return type(self)(self._data.take(np.arange(picked.start, picked.stop, picked.step)))

    def to_frame(self) -> pl.DataFrame:
        """A row for each step, which `from_table` reads back. Episodes are numbered from 0."""
        steps, states = self._data.steps, self._data.states
        weights = {name: c for name, c in (("count", steps.copies), ("weight", steps.weight)) if c is not None}
        target = steps.targets()
        is_last = np.zeros(self.n_steps, bool)
        is_last[steps.offsets[1:] - 1] = True

        def state_columns(role: str, codes: Codes) -> Any:
            if isinstance(states, Labels):
                return label_columns(role, states, codes, taken=[*FRAME_COLUMNS, *weights])
            padded = np.vstack([states.vectors, np.full(states.vectors.shape[1], np.nan)])
            return (
                frame_of({f"{role}_{i}": part[codes] for i, part in enumerate(padded.T)}).fill_nan(None).get_columns()
            )

        return frame_of(
            {"episode": owners(steps.offsets).astype(np.int64)},
            state_columns("state", steps.state),
            label_columns("action", self._data.actions, steps.actions()),
            {"reward": steps.reward},
            state_columns("next_state", next_states(target)),
            {"terminated": target < 0, "truncated": is_last & (target >= 0)},
            {name: steps.for_each_step(column) for name, column in weights.items()},
        )

    def __repr__(self) -> str:
        states = self._data.states
        over = (
            f"{len(states):,} states" if isinstance(states, Labels) else f"vectors of {states.vectors.shape[1]} floats"
        )
        return f"<Episodes: {len(self):,} episodes ({self.n_finished:,} finished), {self.n_steps:,} steps, {over}>"


def _entries_at(column: Any, rows: Array) -> Array:
    if isinstance(column, list | tuple):
        return objects([column[row] for row in rows.tolist()])
    entries = np.asarray(column)[rows] if len(rows) else np.zeros(0, np.int64)
    return entries if entries.ndim == 1 else objects(list(zip(*entries.T.tolist(), strict=True)))


def _time_of_arrays(times: dict[str, Any], timing: TimeRoles, is_elapsed: bool) -> Clock | float | None:
    if "time" not in times:
        return None if timing.time is None else checks.positive("time", timing.time)
    from .._io import batch_of

    return Clock.read(batch_of(**times), "time", "until" if "until" in times else None, timing, is_elapsed)


def data_of(log: Episodes) -> LogData:
    return log._data
