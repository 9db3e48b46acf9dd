"""From outcomes, as the user lists them, to a checked model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .. import _checks as checks
from .._checks import Where, at_row, show
from .._errors import InputError
from .._kernels import building
from .._kernels.arrays import (
    Flags,
    Floats,
    Integers,
    Table,
    ending_where,
    next_states,
    owners,
    scattered,
)
from .._labels.encoding import MISSING, Coded, encode, encode_set, unify
from .._labels.labels import NO_ACTIONS, Labels
from .chances import SUM_TOLERANCE, is_distribution, is_rounded_from_one
from .tables import tabulate


class Model(NamedTuple):
    states: Labels
    actions: Labels
    table: Table
    start: Table | None = None  # a lottery, unless episodes start in any state that has an action

    def starting(self, start: Any) -> Model:
        return self if start is None else self._replace(start=_lottery(start, self.states, self.table))

    def terminal_states(self) -> Integers:
        """Those that have no action, and that some step enters. In a model, such a step ends the episode."""
        entered = building.histogram(next_states(self.table.target), len(self.states) + 1)[:-1]
        return np.flatnonzero((np.diff(self.table.first_pair) == 0) & (entered > 0))

    @property
    def is_ending(self) -> Flags:
        """The states from which no step goes on."""
        return np.asarray(self.table.state_sums(self.table.target >= 0) == 0)

    @property
    def starts(self) -> Floats:
        lottery = self.start_lottery()
        return scattered(lottery.weight, lottery.target, len(self.states))

    def start_lottery(self) -> Table:
        if self.start is not None:
            return self.start
        codes = np.flatnonzero(np.diff(self.table.first_pair)).astype(np.int32)
        if not len(codes):
            raise ValueError("no state has an action, so there is nowhere to start")
        return Table.lottery(codes, np.ones(len(codes)))


def build_model(
    state: Any,
    action: Any,
    next_state: Any,
    probability: Any,
    reward: Any,
    terminated: Any,
    terminal: Any,
    where: Where = at_row,
) -> Model:
    required = {"state": state, "next_state": next_state, "probability": probability, "reward": reward}
    given = {name: checks.column(name, values) for name, values in required.items()}
    n_rows = checks.same_length(**given, action=action, terminated=terminated)
    if n_rows == 0:
        raise ValueError("the model has no outcomes")
    here, there, ends = unify(
        encode("state", state).complete("state", where),
        encode("next_state", next_state),
        encode_set("terminal", [] if terminal is None else terminal),
    )
    states = here.labels
    taken = Coded(NO_ACTIONS, np.zeros(n_rows, np.int32)) if action is None else encode("action", action).with_none()

    def at(row: int) -> str:
        return f"state {show(here.label(row))}, action {show(taken.label(row))} ({where(row)})"

    weight = checks.finite_numbers("probability", probability, at)
    paid = checks.finite_numbers("reward", reward, at)
    row = int(weight.argmin())
    if weight[row] < 0:
        raise ValueError(f"probability is {weight[row]} at {at(row)}; it must not be negative")

    is_terminal = np.zeros(len(states) + 1, bool)
    is_terminal[ends.codes] = True
    ending = np.zeros(n_rows, bool) if terminated is None else checks.flags("terminated", terminated, at)
    if len(ends):
        ending = ending | is_terminal[there.codes]
    target = there.codes
    if target.min() == MISSING:
        if (is_needed := (target == MISSING) & ~ending & (weight > 0)).any():
            raise ValueError(f"next_state is missing at {at(int(is_needed.argmax()))}")
        target = np.where(target == MISSING, np.int32(len(states)), target)

    table = tabulate(
        here.codes, taken.codes, ending_where(ending, target), weight, paid, len(states), len(taken.labels)
    )
    if np.diff(table.first_pair)[ends.codes].any():
        table = table.keeping(~is_terminal[table.outcome_states()])
    return _checked(Model(states, taken.labels, table))


def _checked(model: Model) -> Model:
    states, actions, table, _ = model
    if not len(table.action):
        raise ValueError("no state has an action")
    with np.errstate(over="ignore"):
        totals = table.pair_sums(table.weight)
    if (is_off := abs(totals - 1) > SUM_TOLERANCE).any():
        is_off = ~is_rounded_from_one(table.weight, owners(table.first_outcome), totals)
    if is_off.any():
        pair = int(is_off.argmax())
        state = states[int(owners(table.first_pair)[pair])]
        action = actions[int(table.action[pair])]
        raise ValueError(
            f"the probabilities of state {show(state)}, action {show(action)} sum to {totals[pair]:.10g}, not 1"
        )
    table = table.keeping(table.weight > 0)
    is_dead_end = np.append(np.diff(table.first_pair) == 0, False)
    if is_dead_end.any() and (enters := is_dead_end[np.maximum(table.target, -1)]).any():
        outcome = int(enters.argmax())
        raise InputError(
            "state {} has no action and is not terminal, but state {} leads to it; list it in {terminal},"
            " or flag the step as terminated",
            show(states[int(table.target[outcome])]),
            show(states[int(table.outcome_states()[outcome])]),
        )
    return Model(states, actions, table)


def start_chances(start: Any, states: Labels) -> Floats:
    """From a state, `{state: probability}`, or an array with each state's probability."""
    if isinstance(start, list | np.ndarray) and np.ndim(start) == 1:
        if len(start) != len(states):
            raise ValueError(f"start has {len(start):,} probabilities, but the model has {len(states):,} states")
        start = {state: chance for state, chance in zip(states, start, strict=True) if chance != 0}
    chances = start if isinstance(start, Mapping) else {states[states.code(start)]: 1.0}
    labels = list(chances)
    codes = np.array([states.code(label) for label in labels], np.int32)
    weight = checks.finite_numbers("start", list(chances.values()), lambda row: f"state {show(labels[row])}")
    if not is_distribution(weight):
        raise ValueError(
            "the probabilities of start must be at least 0 and sum to 1,"
            f" but the least is {weight.min(initial=0):.10g} and the sum {weight.sum():.10g}"
        )
    return scattered(weight, codes, len(states))


def _lottery(start: Any, states: Labels, table: Table) -> Table:
    chances = start_chances(start, states)
    codes = np.flatnonzero(chances).astype(np.int32)
    if (is_stuck := table.first_pair[codes] == table.first_pair[codes + 1]).any():
        raise ValueError(
            f"an episode cannot start in state {show(states[int(codes[is_stuck.argmax()])])}, which has no action"
        )
    return Table.lottery(codes, chances[codes])
