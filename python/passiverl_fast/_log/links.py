"""The states of a log's steps, checked to follow on from each other."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._checks import show
from .._kernels import building
from .._kernels.arrays import MAX_CODES, Codes
from .._labels.encoding import MISSING, Coded, as_integers, encode, unify, union
from .._labels.labels import Labels
from .ordering import Layout
from .rows import Points, Rows


def _refuse_link(rows: Rows, layout: Layout, step: int | None, state_at: Any, next_at: Any) -> None:
    """`step`, if any, has a next state that is not the following step's state."""
    if step is not None:
        row = layout.row(step + 1)
        before = layout.row(step)
        raise ValueError(
            f"{rows.where(row)} starts in the state {show(state_at(row))},"
            f" but the step before it ({rows.where(before)})"
            f" ended in {show(next_at(before))}; a step is missing, or the rows are out of order"
        )


def link_labels(rows: Rows, layout: Layout) -> tuple[Coded, Codes]:
    """The steps' states, and each episode's last next state. No other next state needs a new code."""
    state = encode("state", rows.state).complete("state", rows.where).take(layout.rows)
    last = layout.last_steps()
    if rows.next_state is None:
        return state, np.full(len(last), MISSING, np.int32)
    here = as_integers(rows.state)
    there = as_integers(rows.next_state)
    if here is not None and there is not None and here.dtype == there.dtype:
        ahead = layout.arrange(there)
        broken = building.first_broken_link(layout.offsets, layout.arrange(here), ahead)
        _refuse_link(rows, layout, broken, here.__getitem__, there.__getitem__)
        state, final = unify(state, encode("next_state", building.gather(ahead, last)))
        return state, final.codes
    given = encode("next_state", rows.next_state)
    labels, (of_state, of_next_state) = union([state.labels, given.labels])
    state = state.recoded(labels, of_state)
    ahead = layout.arrange(given.codes)
    broken = building.first_broken_link(layout.offsets, state.codes, ahead, of_next_state)
    _refuse_link(rows, layout, broken, lambda row: encode("state", rows.state).label(row), given.label)
    return state, building.look_up(of_next_state, building.gather(ahead, last))


def link_points(rows: Rows, layout: Layout) -> tuple[Points, Coded, Codes]:
    """Every step has a state of its own, and so has the end of every episode."""
    vectors = np.array(layout.arrange(rows.state.vectors))
    last = layout.last_steps()
    n_steps = len(vectors)
    final = np.full(len(last), MISSING, np.int32)
    if not (is_finite := np.isfinite(vectors).all(axis=1)).all():
        step = is_finite.argmin()
        raise ValueError(
            f"state is {show(vectors[step].tolist())} at {rows.where(layout.row(step))}; it must be finite"
        )
    if rows.next_state is not None:
        if not isinstance(rows.next_state, Points) or rows.next_state.vectors.shape != rows.state.vectors.shape:
            raise ValueError(f"next_state must be float vectors of the same shape as state, {rows.state.vectors.shape}")
        ahead = layout.arrange(rows.next_state.vectors)
        is_given = np.asarray(np.isfinite(ahead).all(axis=1))
        is_broken = (ahead[:-1] != vectors[1:]).any(axis=1) & is_given[:-1]
        is_broken[last[:-1]] = False
        _refuse_link(
            rows,
            layout,
            int(is_broken.argmax()) if is_broken.any() else None,
            lambda row: rows.state.vectors[row].tolist(),
            lambda row: rows.next_state.vectors[row].tolist(),
        )
        final[is_given[last]] = n_steps + np.arange(is_given[last].sum())
        vectors = np.concatenate([vectors, ahead[last[is_given[last]]]])
    if len(vectors) > MAX_CODES:
        raise ValueError(f"a log of vectors can have at most {MAX_CODES:,} steps")
    return Points(vectors), Coded(Labels(np.arange(len(vectors))), np.arange(n_steps, dtype=np.int32)), final
