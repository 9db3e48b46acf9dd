"""What is settled after the last merge: the labels, and the codes for later passes."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np

from ..._checks import show
from ..._errors import InputError
from ..._kernels import Backend
from ..._kernels.arrays import Codes, Steps
from ..._labels.labels import Labels
from ..counts import Counts, pool_as
from ..naming import Naming
from ..ordering import Direction
from .piece import Piece, Totals
from .tally import Tally


def changed(what: str = "the log") -> ValueError:
    return ValueError(f"{what} has changed since it was scanned; call scan again once it is no longer written to")


class Typing(NamedTuple):
    """Labels as they are written, and what they stand for."""

    written: Labels
    typed: Labels
    new_code: Codes

    @classmethod
    def of(cls, role: str, written: Labels, naming: Naming) -> Self:
        _refuse_two_spellings(role, written)
        return cls(written, *naming.settled(written))

    def codes(self, some: Labels) -> Codes:
        if (found := self.written.find_all(some)).min() < 0:
            raise changed()
        return self.new_code[found]


def _refuse_two_spellings(role: str, labels: Labels) -> None:
    """Loaded together, files of different types would all be read as text; by now they have been counted apart."""
    for part in [] if labels.are_integers else labels.parts() or [np.asarray(labels)]:
        texts = {label for label in part if isinstance(label, str)}
        for label in part if texts else ():
            if isinstance(label, int | float) and str(label) in texts:
                raise ValueError(
                    f"the {role} is {show(label)} in some rows and {show(str(label))} in others;"
                    " a scan needs the column to have one type throughout"
                )


class Coding(NamedTuple):
    states: Typing
    actions: Typing

    def steps(self, piece: Piece) -> Steps:
        (states, actions), log = self, piece.log
        new_state = states.codes(log.labels)
        new_action = actions.codes(log.actions)
        return log.with_states(states.typed, new_state).with_actions(actions.typed, new_action).steps


class Summary(NamedTuple):
    counts: Counts
    coding: Coding
    totals: Totals

    def confirm(self, later_pass: Totals) -> None:
        if later_pass != self.totals:
            raise changed()


def _refuse_unclear_ties(directions: frozenset[Direction]) -> None:
    """Each batch settled its ties by its own rows, which must be how the whole log would."""
    overall = Direction(*map(any, zip(*directions, strict=True)))
    if any(each.ties and each.is_newest_first != overall.is_newest_first for each in directions):
        raise InputError(
            "some rows tie in time, and only parts of the log list the newest first; add a column that settles ties to"
            " {order}, or {from_table}"
        )


def summarise(tally: Tally | None, backend: Backend) -> Summary:
    if tally is None:
        raise ValueError("the log has no rows")
    counts = tally.counts
    states = Typing.of("state", counts.states, tally.naming)
    actions = Typing.of("action", counts.actions, tally.naming)
    tally.naming.check(states.typed, actions.typed)
    _refuse_unclear_ties(tally.directions)
    if tally.naming.from_text or tally.naming.ignore_case:
        counts = pool_as([counts], (states.typed, [states.new_code]), (actions.typed, [actions.new_code]), backend)
    return Summary(counts, Coding(states, actions), tally.totals)
