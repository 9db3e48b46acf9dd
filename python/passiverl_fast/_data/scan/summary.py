"""What is settled after the last merge: the labels, the census, and the codes for later passes."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np

from ..._foundations.checks import show
from ..._foundations.columns import as_typed
from ..._foundations.labels import Labels, frozen
from ..._kernels.arrays import Codes, Counts, Steps
from ..cutoffs import final_states
from ..estimated import EstimatedMDP
from ..log import Census
from ..rows import refuse_unmatched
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
    def of(cls, role: str, written: Labels, from_text: bool) -> Self:
        _refuse_two_spellings(role, written)
        return cls(written, *(as_typed(written) if from_text else (written, np.arange(len(written), dtype=np.int32))))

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
        new_state, new_action = states.codes(log._labels()), actions.codes(log._recording.actions)
        return log._relabelled(states.typed, new_state, actions.typed, new_action)._steps


class Summary(NamedTuple):
    model: EstimatedMDP
    census: Census
    coding: Coding
    totals: Totals

    def confirm(self, later_pass: Totals) -> None:
        if later_pass != self.totals:
            raise changed()


def summarise(tally: Tally | None) -> Summary:
    if tally is None:
        raise ValueError("the log has no rows")
    model, totals = tally.model, tally.totals
    states = Typing.of("state", model._states, tally.from_text)
    actions = Typing.of("action", model._actions, tally.from_text)
    refuse_unmatched(tally.unmatched, states.typed)
    if tally.from_text:
        model = EstimatedMDP._relabelled([model], states.typed, [states.new_code], actions.typed, [actions.new_code])
    return Summary(model, _census(model, totals.finished == totals.episodes), Coding(states, actions), totals)


def _census(model: EstimatedMDP, all_finished: bool) -> Census:
    counts, visits = model._counts, frozen(model._visits())
    updates = frozen(model._per_state(counts.weight * (counts.target != counts.n_states)))
    silent: Counts = np.flatnonzero(updates == 0)
    final = final_states(silent[visits[silent] == 0], counts.target, counts.n_states)
    return Census(model._states, model._actions, visits, updates, silent, final, all_finished)
