"""From rows, as the user gives them, to a checked log."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._foundations import checks
from .._foundations.checks import Where, at_row, show
from .._foundations.encoding import MISSING, Coded, as_integers, encode, encode_set, unify
from .._foundations.labels import Label, Labels
from .._kernels import _native, cores
from .._kernels.arrays import MAX_CODES, Array, Codes, Counts, Flags, Floats, Steps
from .layout import Layout, lay_out
from .rewards import Elapsed

SAY_WHICH_FINISHED = (
    'say which episodes finished, with terminated or truncated flags or with finished="all", "none" or [their last states].\n'
    "The others count as cut off; taking an open episode for a finished one can be off by tens of percent."
)

NO_ACTIONS = Labels(np.array([None]))


class Points(NamedTuple):
    """States that are float vectors, a row each."""

    vectors: Floats


class Recording(NamedTuple):
    steps: Steps
    states: Labels | Points
    actions: Labels
    visits: Counts | None = None
    rows: Array | None = None  # each step's row in the source, unless they are the same
    n_rows: int = 0  # in the source, if some were ignored
    has_waits: bool = False  # whether the rewards are waits, and so open where an episode is cut off


@dataclass
class Rows:
    """The columns of a log, in source order, and what the user says about them."""

    state: Any
    reward: Floats | Mapping[Label, float] | Elapsed
    action: Any = None
    next_state: Any = None
    terminated: Flags | None = None
    truncated: Flags | None = None
    episode: Array | None = None
    order: list[Array] = field(default_factory=list)
    times: Array | None = None
    finished: Any = None
    stop_at: Any = None
    states: Any = None
    where: Where = at_row
    episode_at: Where = str
    unmatched: list[tuple[str, Label]] = field(default_factory=list)  # named labels that did not occur


def refuse_unmatched(unmatched: list[tuple[str, Label]], states: Labels | Points) -> None:
    if unmatched:
        role, label = unmatched[0]
        known = f"the states are {states.listing()}" if isinstance(states, Labels) else "the states are vectors"
        raise ValueError(f"{role} names the state {show(label)}, which never occurs; {known}")


def _match(rows: Rows, role: str, named: list[Label], labels: Labels) -> Codes:
    codes = labels.find_printed(named)
    rows.unmatched += [(role, label) for label, code in zip(named, codes, strict=True) if code < 0]
    return codes


def _per_label(labels: Labels, codes: Codes, values: Any) -> Array:
    """An array to look codes up in: `values` at `codes` and zero elsewhere, also for a missing label."""
    table = np.zeros(len(labels) + 1, np.asarray(values).dtype)
    table[codes] = values
    table[MISSING] = 0
    return table


def _marks(rows: Rows, role: str, listed: Any, labels: Labels) -> Flags:
    return _per_label(labels, _match(rows, role, list(encode_set(role, listed).labels), labels), True)


def _finished_by_flags(rows: Rows, layout: Layout, flagged: Flags) -> Flags:
    last = layout.last_steps()
    flagged, last_rows = layout.arrange(flagged), last if layout.rows is None else layout.rows[last]
    at_end = flagged[last]
    if np.count_nonzero(at_end) != np.count_nonzero(flagged):
        step = np.setdiff1d(np.flatnonzero(flagged), last)[0]
        row = layout.row(step)
        kind = "terminated" if rows.terminated is not None and rows.terminated[row] else "truncated"
        raise ValueError(
            f"episode {rows.episode_at(row)} has a step ({rows.where(layout.row(step + 1))}) after its {kind} step"
        )
    if rows.terminated is not None:
        return at_end if rows.truncated is None else rows.terminated[last_rows]
    return ~at_end & (rows.episode is not None)


def _finished_as_said(rows: Rows, labels: Labels, final: Codes) -> Flags:
    if rows.finished is None and rows.stop_at is None:
        raise ValueError(SAY_WHICH_FINISHED)
    if rows.finished is None or isinstance(rows.finished, str):
        if rows.finished not in ("all", "none", None):
            raise ValueError(f'finished must be "all", "none" or a list of labels, such as [{show(rows.finished)}]')
        return np.full(len(final), rows.finished == "all")
    return _marks(rows, "finished", rows.finished, labels)[final]


def _check_links(rows: Rows, layout: Layout, broken: Counts, state_at: Any, next_at: Any) -> None:
    """`broken` are the steps whose next state is not the following step's state, as only an episode's last may be."""
    is_last = np.zeros(layout.offsets[-1] + 1, bool)
    is_last[1:][layout.last_steps()] = True
    if not (allowed := is_last[1:][broken]).all():
        step = broken[allowed.argmin()]
        row, before = layout.row(step + 1), layout.row(step)
        raise ValueError(
            f"{rows.where(row)} starts in the state {show(state_at(row))}, but the step before it ({rows.where(before)})"
            f" ended in {show(next_at(before))}; a step is missing, or the rows are out of order"
        )


def _link_labels(rows: Rows, layout: Layout) -> tuple[Coded, Codes]:
    """The steps' states, and each episode's last next state."""
    state = encode("state", rows.state).complete("state", rows.where).take(layout.rows)
    last = layout.last_steps()
    if rows.next_state is None:
        return state, np.full(len(last), MISSING, np.int32)
    here, there = as_integers(rows.state), as_integers(rows.next_state)
    if here is not None and there is not None and here.dtype == there.dtype:
        # Plain integers can be compared as they are, and then only the last of each episode needs a code.
        ahead = layout.arrange(there)
        broken = _native.differences(layout.arrange(here)[1:], ahead[:-1], cores())
        _check_links(rows, layout, broken, here.__getitem__, there.__getitem__)
        state, final = unify(state, encode("next_state", ahead[last]))
        return state, final.codes
    given = encode("next_state", rows.next_state)
    state, following = unify(state, given.take(layout.rows))
    broken = _native.differences(state.codes[1:], following.codes[:-1], cores())
    _check_links(
        rows,
        layout,
        broken[following.codes[broken] != MISSING],
        lambda row: encode("state", rows.state).label(row),
        given.label,
    )
    return state, following.codes[last]


def _link_points(rows: Rows, layout: Layout) -> tuple[Points, Coded, Codes]:
    """Every step has a state of its own, and so has the end of every episode."""
    vectors, last = np.array(layout.arrange(rows.state.vectors)), layout.last_steps()
    n_steps, final = len(vectors), np.full(len(last), MISSING, np.int32)
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        step = is_finite.argmin()
        raise ValueError(
            f"state is {show(vectors[step].tolist())} at {rows.where(layout.row(step))}; it must be finite"
        )
    if rows.next_state is not None:
        if not isinstance(rows.next_state, Points) or rows.next_state.vectors.shape != rows.state.vectors.shape:
            raise ValueError(f"next_state must be float vectors of the same shape as state, {rows.state.vectors.shape}")
        ahead = layout.arrange(rows.next_state.vectors)
        is_given = np.isfinite(ahead).all(axis=1)
        broken = np.flatnonzero((ahead[:-1] != vectors[1:]).any(axis=1) & is_given[:-1])
        _check_links(
            rows,
            layout,
            broken,
            lambda row: rows.state.vectors[row].tolist(),
            lambda row: rows.next_state.vectors[row].tolist(),
        )
        final[is_given[last]] = n_steps + np.arange(is_given[last].sum())
        vectors = np.concatenate([vectors, ahead[last[is_given[last]]]])
    if len(vectors) > MAX_CODES:
        raise ValueError(f"a log of vectors can have at most {MAX_CODES:,} steps")
    return Points(vectors), Coded(Labels(np.arange(len(vectors))), np.arange(n_steps, dtype=np.int32)), final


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
    paid_in = _matched_column(rows, "a reward for each state")
    amounts = [checks.number(f"the reward of {show(label)}", amount) for label, amount in rows.reward.items()]
    codes = _match(rows, "reward", list(rows.reward), paid_in.labels)
    return _per_label(paid_in.labels, codes, np.array(amounts))[layout.arrange(paid_in.codes)]


def _matched_column(rows: Rows, purpose: str) -> Coded:
    """What `stop_at` and a mapping of rewards look at: the next state if there is one."""
    if isinstance(rows.state, Points):
        raise ValueError(f"{purpose} needs states that are labels, not vectors")
    state = encode("state", rows.state)
    return state if rows.next_state is None else unify(encode("next_state", rows.next_state), state)[0]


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
        looked_at = _matched_column(rows, "stop_at")
        layout, stopped = layout.stopping_at(
            _marks(rows, "stop_at", rows.stop_at, looked_at.labels)[layout.arrange(looked_at.codes)]
        )
    finished = None if flagged is None else _finished_by_flags(rows, layout, flagged)

    points = None
    if isinstance(rows.state, Points):
        points, state, final = _link_points(rows, layout)
    else:
        state, final = _link_labels(rows, layout)
    if rows.states is not None and points is None:
        state, declared_final, _ = unify(state, Coded(state.labels, final), encode_set("states", rows.states))
        final = declared_final.codes
    if finished is None:
        seen_last = np.where(final == MISSING, state.codes[layout.last_steps()], final)
        finished = _finished_as_said(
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
