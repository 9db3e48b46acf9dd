"""From outcomes, as the user lists them, to a checked model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._foundations import checks
from .._foundations.checks import Where, at_row, show
from .._foundations.encoding import MISSING, Coded, encode, encode_set, unify
from .._foundations.labels import Labels
from .._kernels import _native, cores
from .._kernels.arrays import MAX_CODES, Array, Codes, Floats, Table, offsets_of, owners
from .layout import run_offsets

SUM_TOLERANCE = 1e-6


class Model(NamedTuple):
    states: Labels
    actions: Labels
    table: Table


def tabulate(
    state: Codes, action: Codes, target: Codes, weight: Floats, reward: Floats, n_states: int, n_actions: int
) -> Table:
    """Groups outcomes by state and action, keeping their order otherwise."""
    if len(state) > MAX_CODES:
        raise ValueError(f"a model can have at most {MAX_CODES:,} outcomes, not {len(state):,}")
    keys: Array = state.astype(np.int32 if n_states * n_actions < 2**31 else np.int64)
    keys *= n_actions
    keys += action
    if (keys[1:] >= keys[:-1]).all():
        first = run_offsets(keys) if len(keys) else np.zeros(1, np.int64)
        pair_keys = keys[first[:-1]]
    else:
        pair_keys, pair, sizes = _native.encode_integers(keys, False, cores())
        rows = _native.group_rows(pair, first := offsets_of(sizes, np.int64))
        target, weight, reward = target[rows], weight[rows], reward[rows]
    owner, pair_action = (part.astype(np.int32) for part in np.divmod(pair_keys, n_actions))
    first_pair = offsets_of(_native.histogram(owner, n_states, cores()))
    return Table(first_pair, pair_action, first.astype(np.int32), target, weight, reward)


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
    if (n_rows := checks.same_length(**given, action=action, terminated=terminated)) == 0:
        raise ValueError("the model has no outcomes")
    here, there, ends = unify(
        encode("state", state).complete("state", where),
        encode("next_state", next_state),
        encode_set("terminal", [] if terminal is None else terminal),
    )
    states = here.labels
    taken = (
        Coded(Labels(np.array([None])), np.zeros(n_rows, np.int32))
        if action is None
        else encode("action", action).with_none()
    )

    def at(row: int) -> str:
        return f"state {show(here.label(row))}, action {show(taken.label(row))} ({where(row)})"

    weight, paid = checks.finite_numbers("probability", probability, at), checks.finite_numbers("reward", reward, at)
    if weight[row := int(weight.argmin())] < 0:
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
        here.codes, taken.codes, target ^ -ending.view(np.int8), weight, paid, len(states), len(taken.labels)
    )
    if np.diff(table.first_pair)[ends.codes].any():
        table = table.keeping(~is_terminal[table.outcome_states()])
    return _checked(Model(states, taken.labels, table))


def _checked(model: Model) -> Model:
    states, actions, table = model
    if not len(table.action):
        raise ValueError("no state has an action")
    with np.errstate(over="ignore"):
        totals = table.pair_sums(table.weight)
    if (is_off := abs(totals - 1) > SUM_TOLERANCE).any():
        pair = int(is_off.argmax())
        state, action = states[int(owners(table.first_pair)[pair])], actions[int(table.action[pair])]
        raise ValueError(
            f"the probabilities of state {show(state)}, action {show(action)} sum to {totals[pair]:.10g}, not 1"
        )
    table = table.keeping(table.weight > 0)
    is_dead_end = np.append(np.diff(table.first_pair) == 0, False)
    if is_dead_end.any() and (enters := is_dead_end[np.maximum(table.target, -1)]).any():
        outcome = int(enters.argmax())
        raise ValueError(
            f"state {show(states[int(table.target[outcome])])} has no action and is not terminal, but state"
            f" {show(states[int(table.outcome_states()[outcome])])} leads to it; list it in terminal,"
            " or flag the step as terminated"
        )
    return Model(states, actions, table)


def start_lottery(start: Any, states: Labels, table: Table) -> Table:
    """A state, `{state: probability}`, or None for all the states that have an action."""
    if start is None:
        codes = np.flatnonzero(np.diff(table.first_pair)).astype(np.int32)
        if not len(codes):
            raise ValueError("no state has an action, so there is nowhere to start")
        return Table.lottery(codes, np.ones(len(codes)))
    chances = start if isinstance(start, Mapping) else {states[states.code(start)]: 1.0}
    labels = list(chances)
    codes = np.array([states.code(label) for label in labels], np.int32)
    weight = checks.finite_numbers("start", list(chances.values()), lambda row: f"state {show(labels[row])}")
    if weight.min(initial=0) < 0 or abs(weight.sum() - 1) > SUM_TOLERANCE:
        raise ValueError(
            "the probabilities of start must be at least 0 and sum to 1,"
            f" but the least is {weight.min(initial=0):.10g} and the sum {weight.sum():.10g}"
        )
    order = np.argsort(codes)[weight[np.argsort(codes)] > 0]
    if (is_stuck := table.first_pair[codes[order]] == table.first_pair[codes[order] + 1]).any():
        raise ValueError(
            f"an episode cannot start in state {show(labels[order[is_stuck.argmax()]])}, which has no action"
        )
    return Table.lottery(codes[order], weight[order])
