"""A log in memory."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._foundations import checks
from .._foundations.columns import Role, as_typed, frame_of, label_columns
from .._foundations.labels import Label, Labels, frozen
from .._kernels import Backend, _native, cores
from .._kernels.arrays import Codes, Counts, Floats, Steps, next_states, offsets_of, owners, retarget
from .cutoffs import final_states
from .estimated import EstimatedMDP
from .layout import integer_keys, steps_of
from .log import Census, Log
from .log_table import Roles
from .recording import NO_ACTIONS, Recording, assemble
from .rewards import Elapsed
from .rows import Points, Rows, refuse_unmatched
from .trajectories import as_points, minari_columns, trial_columns

if TYPE_CHECKING:
    import polars as pl

Column = ArrayLike | Sequence[Any]
FRAME_COLUMNS = ("episode", "action", "reward", "terminated", "truncated")


def steps_with_outcome(steps: Steps, visits: Counts) -> Counts:
    """Each state's visits, less those whose next state is missing."""
    dangling = steps.state[steps.offsets[1:][steps.last == steps.n_states] - 1]
    return visits - _native.histogram(dangling, steps.n_states, cores())


class Episodes(Log):
    """Recorded steps, episode after episode. Build one with a `from_` method, `sample` or `record`."""

    def __init__(self, recording: Recording) -> None:
        self._recording = checks.instance("Episodes()", recording, Recording, "called through one of its from_ methods")

    @classmethod
    def from_arrays(
        cls,
        state: Column,
        reward: Column,
        *,
        action: Column | None = None,
        next_state: Column | None = None,
        terminated: Column | None = None,
        truncated: Column | None = None,
        episode: Column | None = None,
        finished: str | Iterable[Label] | None = None,
        states: Iterable[Label] | None = None,
    ) -> Self:
        """A log with one entry for each step.

        Say which episodes finished with `terminated` or `truncated` flags, or with `finished`: "all", "none" or the
        labels that finished episodes end in. Without `episode`, the flags mark the boundaries. An (n, d) float
        array of states is a log of vectors, for `linear_td`. `states` declares labels that may not occur.
        """
        n_rows = checks.same_length(
            state=checks.column("state", state),
            reward=checks.column("reward", reward),
            action=action,
            next_state=next_state,
            terminated=terminated,
            truncated=truncated,
            episode=episode,
        )
        rows = Rows(
            state=as_points(state),
            reward=checks.finite_numbers("reward", reward),
            action=None if isinstance(as_points(action), Points) else action,
            next_state=as_points(next_state),
            terminated=None if terminated is None else checks.flags("terminated", terminated),
            truncated=None if truncated is None else checks.flags("truncated", truncated),
            episode=None if episode is None else integer_keys("episode", episode),
            finished=finished,
            states=states,
            episode_at=lambda row: checks.show(list(episode)[row]),  # type: ignore[arg-type]
        )
        recording = assemble(rows, n_rows)
        refuse_unmatched(rows.unmatched, recording.states)
        return cls(recording)

    @classmethod
    def from_table(
        cls,
        source: Any,
        *,
        episode: Role = None,
        state: Role = None,
        reward: str | float | Mapping[Label, float] | Elapsed | None = None,
        action: Role = None,
        next_state: Role = None,
        terminated: Role = None,
        truncated: Role = None,
        finished: str | Iterable[Label] | None = None,
        order: Role = None,
        stop_at: Iterable[Label] | None = None,
    ) -> Self:
        """A log from a file, a glob, or a pandas, Polars or Arrow table.

        Each role names a column, or several for `episode`, `state`, `next_state` and `order`. The first seven
        default to the column of their own name; False ignores it. `reward` may also be a number, `{state: reward}`
        or `elapsed(...)`. `stop_at` finishes an episode with its first row in one of those states.
        """
        from .._foundations.tables import open_table

        table = open_table(source)
        roles = Roles.find(
            table,
            episode=episode,
            state=state,
            reward=reward,
            action=action,
            next_state=next_state,
            terminated=terminated,
            truncated=truncated,
            finished=finished,
            order=order,
            stop_at=stop_at,
        )
        batch = table.read(roles.wanted())
        rows = roles.rows(batch)
        log = cls(assemble(rows, len(batch)))
        if batch.from_text(roles.state[0]):
            log = log._relabelled(*as_typed(log._labels()), *as_typed(log._recording.actions))
        refuse_unmatched(rows.unmatched, log._recording.states)
        return log

    @classmethod
    def from_trials(cls, trials: Iterable[Iterable[Sequence[Any]]]) -> Self:
        """Finished episodes, each a list of (state, reward) or of (state, action, next state, reward)."""
        return cls.from_arrays(**trial_columns(trials))

    @classmethod
    def from_minari(cls, dataset: Any) -> Self:
        """The episodes of a Minari data set, or of the local one with that id."""
        return cls.from_arrays(**minari_columns(dataset))

    @property
    def states(self) -> Labels | Floats:
        """The labels or, in a log of vectors, an array with a row for each state."""
        states = self._recording.states
        return frozen(states.vectors.view()) if isinstance(states, Points) else states

    @property
    def n_steps(self) -> int:
        return len(self._steps.state)

    @property
    def n_finished(self) -> int:
        """How many episodes finished. The others are cut off."""
        return int(np.count_nonzero(self._steps.last < 0))

    def __len__(self) -> int:
        return len(self._steps.last)

    def __getitem__(self, which: int | slice) -> Self:
        """Some of the episodes, over the same states."""
        steps, rows = self._steps, self._recording.rows
        picked = range(len(self))[which if isinstance(which, slice) else operator.index(which)]
        picked = picked if isinstance(picked, range) else range(picked, picked + 1)
        numbers = np.arange(picked.start, picked.stop, picked.step)
        starts = steps.offsets[numbers]
        offsets = offsets_of(steps.offsets[numbers + 1] - starts, np.int64)
        kept = slice(starts[0], starts[0] + offsets[-1]) if picked and picked.step == 1 else steps_of(starts, offsets)
        action = None if steps.action is None else steps.action[kept]
        steps = steps._replace(
            offsets=offsets, state=steps.state[kept], action=action, reward=steps.reward[kept], last=steps.last[numbers]
        )
        rows = None if rows is None else np.argsort(np.argsort(rows[kept])).astype(rows.dtype)
        return type(self)(self._recording._replace(steps=steps, visits=None, rows=rows, n_rows=0))

    def to_frame(self) -> pl.DataFrame:
        """A row for each step, which `from_table` reads back. Episodes are numbered from 0."""
        steps, states = self._steps, self._recording.states
        target, is_last = steps.targets(), np.zeros(self.n_steps, bool)
        is_last[steps.offsets[1:] - 1] = True

        def state_columns(role: str, codes: Codes) -> Any:
            if isinstance(states, Labels):
                return label_columns(role, states, codes, taken=FRAME_COLUMNS)
            padded = np.vstack([states.vectors, np.full(states.vectors.shape[1], np.nan)])
            return (
                frame_of({f"{role}_{i}": part[codes] for i, part in enumerate(padded.T)}).fill_nan(None).get_columns()
            )

        return frame_of(
            {"episode": owners(steps.offsets).astype(np.int64)},
            state_columns("state", steps.state),
            label_columns("action", self._recording.actions, steps.actions()),
            {"reward": steps.reward},
            state_columns("next_state", next_states(target)),
            {"terminated": target < 0, "truncated": is_last & (target >= 0)},
        )

    def __repr__(self) -> str:
        states = self._recording.states
        over = (
            f"{len(states):,} states" if isinstance(states, Labels) else f"vectors of {states.vectors.shape[1]} floats"
        )
        return f"<Episodes: {len(self):,} episodes ({self.n_finished:,} finished), {self.n_steps:,} steps, {over}>"

    @property
    def _steps(self) -> Steps:
        return self._recording.steps

    def _labels(self) -> Labels:
        if isinstance(self._recording.states, Points):
            raise ValueError("the states of this log are float vectors, which no table can list; use linear_td")
        return self._recording.states

    def _relabelled(self, states: Labels, new_state: Codes, actions: Labels, new_action: Codes) -> Self:
        recording, steps = self._recording, self._steps
        if states is not recording.states:
            state, visits = _native.look_up(new_state, steps.state, cores()), None
            steps = steps._replace(state=state, last=retarget(steps.last, new_state, len(states)), n_states=len(states))
            recording = recording._replace(states=states, visits=visits)
        if actions is not recording.actions and len(actions) > 1:
            action = new_action.astype(np.uint8 if len(actions) <= 256 else np.int32)[steps.actions()]
            steps = steps._replace(action=action, n_actions=len(actions))
        return type(self)(recording._replace(steps=steps, actions=actions))

    @cached_property
    def _counted(self) -> Census:
        steps, states = self._steps, self._labels()
        visits = self._recording.visits
        visits = frozen(_native.histogram(steps.state, len(states), cores()) if visits is None else visits)
        all_finished = bool(steps.last.max(initial=-1) < 0)
        updates = visits if all_finished else steps_with_outcome(steps, visits)
        silent: Counts = np.flatnonzero(updates == 0)
        final = final_states(silent[visits[silent] == 0], steps.last, len(states))
        return Census(states, self._recording.actions, visits, updates, silent, final, all_finished)

    def _census(self, backend: Backend) -> Census:
        return self._counted

    def _count(self, backend: Backend, *, need_actions: bool = True) -> EstimatedMDP:
        steps, states, actions = self._steps, self._labels(), self._recording.actions
        has_waits = self._recording.has_waits
        # Actions and single waits only bear on a state's value where a next state is missing.
        if not need_actions and steps.last.max(initial=-1) < len(states):
            steps, actions, has_waits = steps._replace(action=None, n_actions=1), NO_ACTIONS, False
        return EstimatedMDP._of_steps(steps, states, actions, has_waits, backend)

    def _in_order(self, backend: Backend) -> Iterator[Steps]:
        yield self._steps


def in_memory(log: object, name: str) -> Episodes:
    if isinstance(log, Log) and not isinstance(log, Episodes):
        raise ValueError(
            f"{name} needs every row at once, which a scan cannot give; load the log with Episodes.from_table"
        )
    return checks.instance("log", log, Episodes, "Episodes")
