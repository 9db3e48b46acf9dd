"""Which episodes finished. The user says so; it is never guessed."""

from __future__ import annotations

import numpy as np

from .._checks import show
from .._errors import InputError
from .._kernels.arrays import Codes, Flags
from .._labels.labels import Labels
from .ordering import Layout
from .rows import Rows, marks

SAY_WHICH_FINISHED = (
    'say which episodes finished, with {finished:"all"}, {finished:"none"}, {finished:[LAST_STATES]}, flags in'
    " {terminated} or {truncated} or, for a table, {stop_at:[STATES]}.\n"
    "The others count as cut off; taking an open episode for a finished one can be off by tens of percent."
)


def finished_by_flags(rows: Rows, layout: Layout, flagged: Flags) -> Flags:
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


def finished_as_said(rows: Rows, labels: Labels, final: Codes) -> Flags:
    if rows.finished is None and rows.stop_at is None:
        raise InputError(SAY_WHICH_FINISHED)
    if rows.finished is None or isinstance(rows.finished, str):
        if rows.finished not in ("all", "none", None):
            raise ValueError(f'finished must be "all", "none" or a list of labels, such as [{show(rows.finished)}]')
        return np.full(len(final), rows.finished == "all")
    return marks(rows, "finished", rows.finished, labels)[final]
