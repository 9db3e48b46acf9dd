"""Which episodes finished. The user says so; it is never guessed."""

from __future__ import annotations

import numpy as np

from .._checks import show
from .._errors import InputError
from .._kernels import building
from .._kernels.arrays import Codes, Flags
from .._labels.labels import Labels
from .matching import place_among
from .ordering import Layout
from .rows import Rows

SAY_WHICH_FINISHED = (
    'say which episodes finished, with {finished:"all"}, {finished:"none"}, {finished:[LAST_STATES]}, flags in'
    " {terminated} or {truncated} or, for a table, {stop_at:[STATES]}.\n"
    "The others count as cut off; taking an open episode for a finished one can be off by tens of percent."
)


def finished_by_flags(rows: Rows, layout: Layout, flagged: Flags) -> Flags:
    last = layout.last_steps()
    flagged = layout.arrange(flagged)
    last_rows = last if layout.rows is None else layout.rows[last]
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
    return np.asarray(place_among(labels, rows.match("finished", labels))[final] >= 0)


def stopped_at_labels(rows: Rows, layout: Layout) -> tuple[Layout, Flags]:
    """Ends each episode at its first row in a state of `stop_at`. Also returns which episodes have one."""
    looked_at = rows.looked_at("stop_at")
    stops = place_among(looked_at.labels, rows.match("stop_at", looked_at.labels)) >= 0
    return layout.stopping_at(stops[layout.arrange(looked_at.codes)])


def without_final_repeats(rows: Rows, layout: Layout) -> Layout:
    """Ends each episode at the first of the final repeats of a label in `finished`, so that it is paid once."""
    looked_at = rows.looked_at("a reward for each state")
    named = place_among(looked_at.labels, rows.match("finished", looked_at.labels))[layout.arrange(looked_at.codes)]
    runs = building.find_runs(named).offsets
    last = layout.last_steps()
    first = np.maximum(runs[np.searchsorted(runs, last, "right") - 1], layout.offsets[:-1])
    stops = np.zeros(len(named), bool)
    stops[first] = named[last] >= 0
    return layout.stopping_at(stops)[0]
