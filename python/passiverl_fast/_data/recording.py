"""From rows, as the user gives them, to a checked log."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._foundations import checks
from .._foundations.checks import show
from .._foundations.encoding import MISSING, Coded, encode, encode_set, unify
from .._foundations.labels import Labels
from .._kernels import _native, cores
from .._kernels.arrays import Array, Codes, Counts, Flags, Floats, Steps
from .endings import finished_as_said, finished_by_flags
from .layout import Layout, lay_out
from .links import link_labels, link_points
from .rewards import Elapsed
from .rows import Points, Rows, marks, match, matched_column, per_label

NO_ACTIONS = Labels(np.array([None]))


class Recording(NamedTuple):
    steps: Steps
    states: Labels | Points
    actions: Labels
    visits: Counts | None = None
    rows: Array | None = None  # each step's row in the source, unless they are the same
    n_rows: int = 0  # in the source, if some were ignored
    has_waits: bool = False  # whether the rewards are waits, and so open where an episode is cut off


def _without_unused(state: Coded, final: Codes) -> tuple[Coded, Codes]:
    used = _native.histogram(state.codes, len(state.labels), cores()) > 0
    used[final[final != MISSING]] = True
    labels, new_code = state.labels.take(np.flatnonzero(used)), (np.cumsum(used) - 1).astype(np.int32)
    return Coded(labels, state.codes).recoded(labels, new_code), _native.look_up(new_code, final, 1)


def _actions(rows: Rows, layout: Layout) -> tuple[Labels, Array | None]:
    if rows.action is None:
        return NO_ACTIONS, None
    action = encode("action", rows.action, narrow=True).with_none()
    if len(action.labels) == 1:
        return action.labels, None
    return action.labels, layout.arrange(
        action.codes.astype(np.uint8 if len(action.labels) <= 256 else np.int32, copy=False)
    )


def _rewards(rows: Rows, layout: Layout, finished: Flags) -> Floats:
    if isinstance(rows.reward, Elapsed):
        assert rows.times is not None
        return rows.reward.waits(rows.times, layout, finished, rows.where)
    if not isinstance(rows.reward, Mapping):
        return layout.arrange(rows.reward)
    paid_in = matched_column(rows, "a reward for each state")
    amounts = [checks.number(f"the reward of {show(label)}", amount) for label, amount in rows.reward.items()]
    codes = match(rows, "reward", list(rows.reward), paid_in.labels)
    return per_label(paid_in.labels, codes, np.array(amounts))[layout.arrange(paid_in.codes)]


def assemble(rows: Rows, n_rows: int) -> Recording:
    if n_rows == 0:
        raise ValueError("the log has no rows")
    given = [flags for flags in (rows.terminated, rows.truncated) if flags is not None]
    flagged = given[0] | given[1] if len(given) == 2 else given[0] if given else None
    if flagged is not None and rows.finished is not None:
        raise ValueError(
            "the terminated or truncated flags already say which episodes finished; leave out finished, or them"
        )

    layout, stopped = lay_out(n_rows, rows.episode, rows.order), None
    if rows.episode is None and flagged is not None:
        layout = layout.split_after(layout.arrange(flagged))
    if rows.stop_at is not None:
        looked_at = matched_column(rows, "stop_at")
        layout, stopped = layout.stopping_at(
            marks(rows, "stop_at", rows.stop_at, looked_at.labels)[layout.arrange(looked_at.codes)]
        )
    finished = None if flagged is None else finished_by_flags(rows, layout, flagged)

    points = None
    if isinstance(rows.state, Points):
        points, state, final = link_points(rows, layout)
    else:
        state, final = link_labels(rows, layout)
    if rows.states is not None and points is None:
        state, declared_final, _ = unify(state, Coded(state.labels, final), encode_set("states", rows.states))
        final = declared_final.codes
    if finished is None:
        seen_last = np.where(final == MISSING, state.codes[layout.last_steps()], final)
        finished = finished_as_said(
            rows, Labels(np.zeros(0, np.int64)) if points else state.labels, seen_last * (points is None)
        )
    if stopped is not None:
        finished = finished | stopped
        state, final = _without_unused(state, final)

    has_waits, n_states = isinstance(rows.reward, Elapsed), len(state.labels)
    final[(final == MISSING) | (has_waits & ~finished)] = n_states
    actions, action = _actions(rows, layout)
    last = final ^ -finished.view(np.int8)
    steps = Steps(layout.offsets, state.codes, action, _rewards(rows, layout, finished), last, n_states, len(actions))
    source_rows = None if layout.rows is None else layout.rows.astype(np.int32 if n_rows < 2**31 else np.int64)
    return Recording(steps, points or state.labels, actions, state.counts, source_rows, n_rows, has_waits)
