"""A model that is ready to be solved, and that knows which of its values a log cannot tell."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._kernels import Backend
from .._kernels.arrays import Choices, Codes, Flags, Floats, Integers, Table, reciprocal, share_of, sums
from .._labels.labels import Labels
from .._log.conventions import Conventions, accrued
from .._model.bellman import Solved
from .._model.policy import choices_with, every_pair
from .._model.solving import solve, sweep
from .._model.tables import merge_outcomes
from .open_steps import OpenSteps
from .windows import Windows

# A value is NaN if it rests on steps into the unknown by more than this. The margin keeps exactly a tenth in.
MAX_EXTRAPOLATED = 0.1 + 1e-9
# Or if more than this share of it is earned after a wait has passed its state's window.
MAX_PAST_WINDOW = 0.035


class Doubts(NamedTuple):
    """For each state, or None where they would all be 0."""

    extrapolated: Floats | None = None  # its discounted chance of a step into the unknown
    past_window: Floats | None = None  # the share of its value that is earned past a window


class Reported(NamedTuple):
    """Values with NaN for what the log cannot tell."""

    values: Floats
    extrapolated: Floats
    unknown: Integers  # the states of which it tells nothing
    past_window: Floats | None = None


def report(values: Floats, doubts: Doubts, unknown: Integers, n_states: int) -> Reported:
    """Of the first states, which are the log's. An infinity that only comes from staying put is unknown too."""
    values = values[:n_states]
    past_window = None if doubts.past_window is None else doubts.past_window[:n_states]
    shares = np.zeros(n_states) if doubts.extrapolated is None else doubts.extrapolated[:n_states].copy()
    shares[unknown] = 1.0
    if doubts.extrapolated is not None or len(unknown):
        values = np.where((shares > MAX_EXTRAPOLATED) | ((shares > 0) & np.isinf(values)), np.nan, values)
    if past_window is not None:
        values = np.where(past_window > MAX_PAST_WINDOW, np.nan, values)
    return Reported(values, shares, unknown, past_window)


@dataclass(frozen=True)
class Chain:
    """Every outcome with a weight ends, or leads to a state that has one. A known model is a chain as it stands.

    A fitted chain's outcomes are those of its counts, place for place, and then those of its tails.
    """

    states: Labels
    outcomes: Table  # a reward here is paid at once; time that is paid for comes on top
    gamma: float  # for a unit of time
    backend: Backend
    unknown: Integers  # states that have no value, and no weight in their outcomes
    conventions: Conventions = Conventions()  # noqa: RUF009
    duration: Floats | None = None
    has_empty_outcomes: bool = False
    lost: Floats | None = None  # the share of each outcome that is a step into the unknown
    open_steps: OpenSteps | None = None
    windows: Windows | None = None

    @property
    def step_gamma(self) -> float:
        """The discount that goes with `table`."""
        return self.conventions.gamma_of_a_step(self.gamma)

    @cached_property
    def discount(self) -> Floats | None:
        """Of what follows each outcome, beside `step_gamma`."""
        return None if self.duration is None or self.gamma == 1 else self.gamma**self.duration

    @cached_property
    def reward(self) -> Floats:
        if self.duration is None or not self.conventions.pays_time:
            return self.outcomes.reward
        return accrued(self.duration, self.gamma)

    @cached_property
    def _merged(self) -> tuple[Table, Flags | slice, Codes | None]:
        """The outcomes that have a weight, with one for each target of a pair; which those are; and where each went."""
        if self.duration is None and not self.has_empty_outcomes:
            return self.outcomes, slice(None), None
        table = self.outcomes._replace(reward=self.reward)
        kept: Flags | slice = table.weight > 0 if self.has_empty_outcomes else slice(None)
        table = table if isinstance(kept, slice) else table.keeping(kept)
        if self.duration is None:
            return table, kept, None
        table, place = merge_outcomes(table)
        return table, kept, place

    def _mean(self, of_outcome: Floats) -> Floats:
        table, kept, place = self._merged
        return (
            of_outcome[kept] if place is None else sums(place, (self.outcomes.weight * of_outcome)[kept]) / table.weight
        )

    def solvable(self, reward: Floats | None, going_on: Floats | None) -> Table:
        """With other rewards, and only that share of each outcome going on. So a discount is a chance of ending."""
        table = self._merged[0] if reward is None else self._merged[0]._replace(reward=self._mean(reward))
        if going_on is None:
            return table
        share = np.minimum(self._mean(going_on), 1)
        weight = np.column_stack([table.weight * share, table.weight * (1 - share)]).ravel()
        target = np.column_stack([table.target, np.minimum(table.target, ~table.target)]).ravel()
        doubled = table._replace(
            first_outcome=2 * table.first_outcome, target=target, weight=weight, reward=np.repeat(table.reward, 2)
        )
        return doubled.keeping(weight > 0)

    @cached_property
    def table(self) -> Table:
        return self.solvable(None, self.discount)

    @property
    def table_of_states(self) -> Table:
        """Without the tails, in which there is nothing to choose."""
        if self.windows is None:
            return self.table
        first_pair = self.table.first_pair[: len(self.states) + 1]
        return self.table._replace(first_pair=first_pair, action=self.table.action[: first_pair[-1]])

    def with_tails(self, choices: Choices) -> Choices:
        if self.windows is None:
            return choices
        pairs = self.table.first_pair[len(self.states) : -1]
        first = np.append(choices.first, choices.first[-1] + np.arange(1, len(pairs) + 1, dtype=np.int32))
        return Choices(first, np.append(choices.pair, pairs), np.append(choices.chance, np.ones(len(pairs))))

    @cached_property
    def behaviour(self) -> Choices | None:
        """The recorded mix of actions, if any state has a choice."""
        return every_pair(self.table, self.table.pair_sums(self.table.weight)) if self.table.has_choice() else None

    def _for_every_pair(self, chance: Floats) -> Floats:
        """From a chance for each counted pair. A tail has one pair."""
        return np.append(chance, np.ones(len(self.outcomes.action) - len(chance)))

    def following(self, chance: Floats) -> Chain:
        """With its pairs, but for the tails', weighted by another policy's chances."""
        outcomes = self.outcomes
        factor = self._for_every_pair(chance) * reciprocal(outcomes.pair_sums(outcomes.weight))
        weight = outcomes.weight * np.repeat(factor, np.diff(outcomes.first_outcome))
        return replace(self, outcomes=outcomes._replace(weight=weight), has_empty_outcomes=True)

    def choices_for(self, chance: Floats) -> Choices:
        """From a chance for each counted pair, of which `table` lacks those without any weight."""
        has_weight = self.outcomes.pair_sums(self.outcomes.weight) > 0
        return choices_with(self.table, self._for_every_pair(chance)[has_weight])

    def _solve(self, table: Table, choices: Choices | None, tol: float | None = None) -> Solved:
        return solve(table, choices, self.states, self.step_gamma, tol, self.backend)

    def values(self, choices: Choices | None, tol: float | None = None) -> Solved:
        """Those of the choices or, without any, the best. Unknown states hold 0."""
        return self._solve(self.table, choices, tol)

    def _paid_on_first(self, share: Floats, amount: Floats | float) -> Table:
        """A model that ends with that share of each outcome, and then pays the discounted amount."""
        discount = 1.0 if self.discount is None else self.discount
        return self.solvable(self.step_gamma * discount * share * amount, discount * (1 - share))

    @property
    def has_unknowns(self) -> bool:
        return self.lost is not None or self.windows is not None

    def doubts(self, choices: Any, values: Floats, sweeps: int | None = None) -> Doubts:
        """With `sweeps`, there may be choices for each step."""
        extrapolated = None
        if self.lost is not None and sweeps is None:
            extrapolated = self._solve(self._paid_on_first(self.lost, 1.0), choices).values.clip(0, 1)
        elif self.lost is not None and sweeps is not None:  # where the last step leads does not matter
            extrapolated, _, _ = sweep(
                self._paid_on_first(self.lost, 1.0), choices, self.step_gamma, max(sweeps - 1, 0), self.backend
            )
        if self.windows is None:
            return Doubts(extrapolated)
        if self.reward.min() < 0:  # gains and losses must not cancel
            values = self._solve(self.solvable(abs(self.reward), self.discount), choices).values
        values = np.where(np.isfinite(values), values, 0.0)
        target = self.outcomes.target
        past = self._solve(
            self._paid_on_first(np.where(target >= len(self.states), 1.0, 0.0), values[np.maximum(target, 0)]), choices
        )
        return Doubts(extrapolated, share_of(past.values - past.error_bound, values))

    def report(self, values: Floats, doubts: Doubts) -> Reported:
        return report(values, doubts, self.unknown, len(self.states))

    @cached_property
    def is_unknown(self) -> Flags:
        """With one more entry, for a missing next state."""
        marks = np.zeros(len(self.states) + 1, bool)
        marks[self.unknown] = True
        marks[-1] = True
        return marks

    def is_lost(self, target: Codes) -> Flags:
        """Of a log's steps."""
        return np.asarray((target >= 0) & self.is_unknown[np.maximum(target, 0)])
