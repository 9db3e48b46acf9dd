"""From rows, as the user gives them, to a checked log."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from .. import _checks as checks
from .._checks import show
from .._errors import InputError
from .._kernels import building
from .._kernels.arrays import Array, Codes, Flags, Floats, Steps, ending_where
from .._labels.encoding import MISSING, Coded, combine, encode, encode_set, unify
from .._labels.labels import NO_ACTIONS, Label, Labels, objects
from .conventions import Conventions
from .data import LogData
from .endings import finished_as_said, finished_by_flags, stopped_at_labels, without_final_repeats
from .links import link_labels, link_points
from .matching import place_among
from .ordering import Layout, by_episode, in_order
from .roles import LogSchema
from .rows import Points, Rows
from .times import Clock, Elapsed
from .weights import weighed

if TYPE_CHECKING:
    from .._io import TableReader


def _without_unused(state: Coded, final: Codes) -> tuple[Coded, Codes]:
    used = building.histogram(state.codes, len(state.labels)) > 0
    used[final[final != MISSING]] = True
    labels = state.labels.take(np.flatnonzero(used))
    new_code = (np.cumsum(used) - 1).astype(np.int32)
    return Coded(labels, state.codes).recoded(labels, new_code), building.look_up(new_code, final)


def _in_groups(group: Coded, state: Coded, final: Codes, layout: Layout, names: tuple[str, ...]) -> tuple[Coded, Codes]:
    """With each episode's group as the first part of its states."""
    of_step = np.append(np.repeat(group.codes, np.diff(layout.offsets)), group.codes)
    both = combine([Coded(group.labels, of_step), Coded(state.labels, np.append(state.codes, final))], names)
    labels = both.labels
    if len(names) > 2:
        order = (*(group.labels.categories or [()]), *(state.labels.categories or [()] * (len(names) - 1)))
        labels = Labels(objects([(first, *rest) for first, rest in labels]), names, order)
    return Coded(labels, both.codes[: len(state)]), both.codes[len(state) :].copy()


def _actions(rows: Rows, layout: Layout) -> tuple[Labels, Array | None]:
    if rows.action is None:
        return NO_ACTIONS, None
    action = encode("action", rows.action, narrow=True).with_none()
    if len(action.labels) == 1:
        return action.labels, None
    return action.labels, layout.arrange(
        action.codes.astype(np.uint8 if len(action.labels) <= 256 else np.int32, copy=False)
    )


def _paid_by_state(rows: Rows, rewards: Mapping[Label, float], layout: Layout) -> Floats:
    paid_in = rows.looked_at("a reward for each state")
    amounts = [checks.number(f"the reward of {show(label)}", amount) for label, amount in rewards.items()]
    matches = rows.match("reward", paid_in.labels)
    paid, reverse = (
        np.array([*amounts[::order], 0.0])[place_among(paid_in.labels, matches[::order])] for order in (1, -1)
    )
    if (is_unclear := paid != reverse).any():
        raise InputError("{reward} gives the state {} two amounts", show(paid_in.labels[int(is_unclear.argmax())]))
    return np.asarray(paid[layout.arrange(paid_in.codes)])


def _lay_out(rows: Rows, n_rows: int, flagged: Flags | None) -> Layout:
    def split(layout: Layout) -> Layout:
        return layout if rows.episode is not None or flagged is None else layout.split_after(layout.arrange(flagged))

    layout = by_episode(n_rows, rows.episode)
    if rows.order or not isinstance(rows.time, Clock):
        layout, rows.direction = in_order(layout, rows.order)
        return split(layout)
    # Without ids, each episode may count its time from 0, so the flags come first.
    layout, rows.direction = in_order(split(layout), [rows.time.times.values])
    return layout


def _conventions(rows: Rows, rewards: Floats, has_flags: bool) -> Conventions:
    has_durations = isinstance(rows.time, Clock)
    pays_time = isinstance(rows.reward, Elapsed)
    listed = [role for role in ("finished", "stop_at") if not isinstance(getattr(rows, role), str | None)]
    has_arrivals = bool(listed) and rows.next_state is None
    # What is paid on every row is paid for a period, and an ending at the horizon begins none within it.
    is_paid_on_arrival = (
        has_arrivals and not pays_time and (isinstance(rows.reward, Mapping) or (rewards != rewards[0]).any())
    )
    return Conventions(
        has_durations,
        pays_time,
        None if isinstance(rows.time, Clock) else rows.time,
        tuple(label for role in listed for label in rows.named(role)) if is_paid_on_arrival else (),
        has_arrivals and rows.time is None and not has_flags and not isinstance(rows.finished, str),
        rows.by is not None,
    )


class NoRows(ValueError):
    """There are none, or none of them counts."""


def assemble(rows: Rows, n_rows: int) -> LogData:
    if n_rows == 0:
        raise NoRows("the log has no rows")
    given = [flags for flags in (rows.terminated, rows.truncated) if flags is not None]
    flagged = given[0] | given[1] if len(given) == 2 else given[0] if given else None
    if flagged is not None and rows.finished is not None:
        raise InputError(
            "the terminated or truncated flags already say which episodes finished; leave out {finished},"
            " or give {terminated:False} and {truncated:False}"
        )
    if isinstance(rows.time, Clock) and rows.next_state is not None:
        raise InputError(
            "beside {next_state}, the time {} may be when the state was entered or when it was left. If entered, give"
            " {next_state:False}; if left, also name the column of next states as {state}",
            repr(rows.time.name),
        )

    layout, count, weight = weighed(rows, _lay_out(rows, n_rows, flagged))
    if layout.offsets[-1] == 0:
        raise NoRows("every episode has a count or weight of 0")
    stopped = None
    if rows.stop_at is not None:
        layout, stopped = stopped_at_labels(rows, layout)
    if isinstance(rows.reward, Mapping) and not isinstance(rows.finished, str | None):
        layout = without_final_repeats(rows, layout)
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
    if layout.offsets[-1] < n_rows:
        state, final = _without_unused(state, final)

    if rows.by is not None:
        if points is not None:
            raise InputError("{by} needs states that are labels, not vectors")
        first = layout.first_rows()
        state, final = _in_groups(
            rows.by.take(first).complete("by", lambda episode: rows.where(first[episode])),
            state,
            final,
            layout,
            rows.part_names,
        )
    final[final == MISSING] = len(state.labels)
    actions, action = _actions(rows, layout)
    duration = rows.time.durations(layout, finished, rows.where) if isinstance(rows.time, Clock) else None
    if isinstance(rows.reward, Elapsed):
        assert duration is not None
        rewards = duration
    else:
        rewards = (
            _paid_by_state(rows, rows.reward, layout)
            if isinstance(rows.reward, Mapping)
            else layout.arrange(rows.reward)
        )
    last = ending_where(finished, final)
    steps = Steps(layout.offsets, state.codes, action, rewards, last, len(state.labels), len(actions), duration)
    steps = steps._replace(copies=count, weight=weight)
    source_rows = None if layout.rows is None else layout.rows.astype(np.int32 if n_rows < 2**31 else np.int64)
    ids = rows.ids_at(layout.first_rows()[~finished]) if rows.ids_at else None
    conventions = _conventions(rows, rewards, flagged is not None)
    return LogData(steps, points or state.labels, actions, conventions, state.counts, source_rows, n_rows, ids)


def log_of(rows: Rows, n_rows: int) -> LogData:
    """Of all of a log's rows."""
    log = assemble(rows, n_rows)
    if isinstance(log.states, Labels):
        if rows.naming.from_text or rows.naming.ignore_case:
            log = log.with_states(*rows.naming.settled(log.labels)).with_actions(*rows.naming.settled(log.actions))
        log.by_state  # noqa: B018  # every estimator needs these counts, so they are made once, with the log
    rows.naming.check(log.states if isinstance(log.states, Labels) else Labels(np.zeros(0, np.int64)), log.actions)
    return log


def read_log(table: TableReader, schema: LogSchema) -> LogData:
    batch = table.read(schema.wanted())
    return log_of(schema.rows(batch), len(batch))
