"""From rows, as the user gives them, to a checked log."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .. import _checks as checks
from .._checks import show
from .._errors import InputError
from .._kernels import building
from .._kernels.arrays import Array, Codes, Flags, Floats, Steps, ending_where
from .._labels.columns import as_typed
from .._labels.encoding import MISSING, Coded, encode, encode_set, unify
from .._labels.labels import NO_ACTIONS, Labels
from .data import LogData
from .endings import finished_as_said, finished_by_flags
from .links import link_labels, link_points
from .ordering import Layout, lay_out
from .roles import LogRoles, LogSchema
from .rows import Points, Rows, marks, match, matched_column, per_label, refuse_unmatched
from .times import Elapsed


def _without_unused(state: Coded, final: Codes) -> tuple[Coded, Codes]:
    used = building.histogram(state.codes, len(state.labels)) > 0
    used[final[final != MISSING]] = True
    labels, new_code = state.labels.take(np.flatnonzero(used)), (np.cumsum(used) - 1).astype(np.int32)
    return Coded(labels, state.codes).recoded(labels, new_code), building.look_up(new_code, final)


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


def assemble(rows: Rows, n_rows: int) -> LogData:
    if n_rows == 0:
        raise ValueError("the log has no rows")
    given = [flags for flags in (rows.terminated, rows.truncated) if flags is not None]
    flagged = given[0] | given[1] if len(given) == 2 else given[0] if given else None
    if flagged is not None and rows.finished is not None:
        raise InputError(
            "the terminated or truncated flags already say which episodes finished; leave out {finished},"
            " or give {terminated:False} and {truncated:False}"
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
    rewards, last = _rewards(rows, layout, finished), ending_where(finished, final)
    steps = Steps(
        layout.offsets, state.codes, action, rewards, last, n_states, len(actions), rewards if has_waits else None
    )
    source_rows = None if layout.rows is None else layout.rows.astype(np.int32 if n_rows < 2**31 else np.int64)
    return LogData(steps, points or state.labels, actions, state.counts, source_rows, n_rows)


def read_log(source: Any, roles: LogRoles) -> LogData:
    from .._io import open_table

    table = open_table(source)
    schema = LogSchema.find(table, roles)
    batch = table.read(schema.wanted())
    rows = schema.rows(batch)
    log = assemble(rows, len(batch))
    if batch.from_text(schema.columns["state"][0]):
        log = log.with_states(*as_typed(log.labels)).with_actions(*as_typed(log.actions))
    refuse_unmatched(rows.unmatched, log.states)
    return log
