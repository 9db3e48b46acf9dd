"""Why values are unknown, and what would tell them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._errors import Spelling, as_keyword, spell_out
from .._kernels.arrays import Flags, Integers
from .._log.conventions import Conventions
from .._log.counts import StateCounts
from .._log.data import Log, LogData
from .chain import MAX_EXTRAPOLATED, MAX_PAST_WINDOW, Reported


class Reason(NamedTuple):
    states: Integers
    cause: str
    remedy: str  # a template for `spell_out`
    values: tuple[object, ...] = ()

    def spelled(self, spelling: Spelling = as_keyword) -> str:
        return f"{self.cause}. {spell_out(self.remedy, *self.values, spelling=spelling)}".strip()


def unobserved(states: Integers) -> list[Reason]:
    return [Reason(states, "no step from there has an ending or a next state", "")] if len(states) else []


def longest_horizon(log: LogData, state: int) -> float:
    """For how long the state's longest visit was watched, rounded down."""
    steps, conventions = log.steps, log.conventions
    visits = np.flatnonzero(steps.state == state)
    ends = steps.offsets[np.searchsorted(steps.offsets, visits, "right")]
    if steps.duration is None:
        return float((ends - visits).max() - bool(conventions.arrivals)) * (conventions.period or 1)
    times = np.append(0, np.cumsum(steps.duration))
    longest = float((times[ends] - times[visits]).max())
    precision = 10.0 ** min(math.floor(math.log10(longest)) - 3, 0) if longest else 1
    return math.floor(longest / precision) * precision


def _shorter_horizon(
    states: Integers, by_state: StateCounts, log: Log | None, has_horizon: bool
) -> tuple[str, tuple[object, ...]]:
    remedy = "Give a shorter {horizon}" if has_horizon else "Give a {horizon}"
    commonest = int(states[by_state.visits[states].argmax()])
    if not isinstance(log, LogData) or not (longest := longest_horizon(log, commonest)):
        return remedy + ", or a longer log.", ()
    return remedy + ": the log supports up to {:.12g} for {}.", (
        longest,
        by_state.states.listing(np.array([commonest])),
    )


def reasons(
    reported: Reported,
    by_state: StateCounts,
    conventions: Conventions,
    log: Log | None,
    has_horizon: bool,
    has_policy: bool = False,
) -> list[Reason]:
    is_unexplained = np.isnan(reported.values)
    if not is_unexplained.any():
        return []

    def explained_by(marked: Flags) -> Integers:
        states = np.flatnonzero(is_unexplained & marked)
        is_unexplained[states] = False
        return states

    found = unobserved(explained_by(by_state.closed_steps == 0))
    is_unknown = np.isin(np.arange(len(is_unexplained)), reported.unknown)
    is_extrapolated = reported.extrapolated > MAX_EXTRAPOLATED
    if has_policy:
        for marked, cause in (
            (is_extrapolated, "over a tenth of the value rests on actions or steps that the log does not show"),
            (is_unexplained, "no episode from there follows the policy to its end"),
        ):
            if len(states := explained_by(marked & ~is_unknown)):
                found.append(Reason(states, cause, "Give a {policy} nearer the recorded one."))
    if conventions.silence_is_unclear and len(states := explained_by(is_extrapolated & ~is_unknown)):
        cause = "over a tenth of the value rests on open episodes, and without a time nothing says how they go on"
        remedy = (
            "Give {time:COLUMN} if the rows have times, {time:1} if they are evenly spaced,"
            ' or {finished:"all"} if no episode went on.'
        )
        found.append(Reason(states, cause, remedy))
    is_past = (
        np.zeros(len(is_unknown), bool) if reported.past_window is None else reported.past_window > MAX_PAST_WINDOW
    )
    for marked, cause in (
        (is_unknown, "the log shows no way from there to an end"),
        (is_extrapolated, "over a tenth of the value lies beyond what the log shows"),
        (is_past, f"over {MAX_PAST_WINDOW:.1%} of the value comes from waits longer than the log shows"),
        (is_unexplained, "the value is infinite only through steps that the log does not show"),
    ):
        if len(states := explained_by(marked)):
            found.append(Reason(states, cause, *_shorter_horizon(states, by_state, log, has_horizon)))
    return found
