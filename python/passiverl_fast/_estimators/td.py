"""Temporal-difference learning: V(s) += alpha (r + gamma V(s') - V(s)), step by step (Sutton and Barto, 6 and 12)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .. import _checks as checks
from .._checks import show
from .._errors import Diverged, InputError
from .._kernels import Backend, building
from .._kernels.arrays import Array, Codes, Floats, Integers, TdRule, TraceKind, scattered
from .._labels.encoding import encode, union
from .._labels.labels import Labels
from .._log.counts import StateCounts
from .._log.data import Log, LogData, in_turn, recode_states
from .step_sizes import Alpha, step_size

FIRST_REWARD = "first_reward"


@dataclass(frozen=True)
class Learned:
    """All that TD knows, so that it can go on. `values` holds NaN or 0 for the states that were never updated."""

    by_state: StateCounts
    values: Floats
    updates: Integers
    given: Integers  # the states whose initial value was named
    hidden: Integers  # those whose running value `values` does not show
    hidden_values: Floats
    default: float | str  # the initial value of states that come later

    @property
    def running(self) -> Floats:
        values = self.values.copy()
        values[self.hidden] = self.hidden_values
        return values


def before_learning(initial: Any) -> Learned:
    """From a number, `{state: value}` or "first_reward"."""
    if isinstance(initial, Mapping):  # as the values of an earlier estimate may be
        initial = {
            state: value
            for state, value in initial.items()
            if not (isinstance(value, float | np.floating) and np.isnan(value))
        }
    named = encode("initial", list(initial) if isinstance(initial, Mapping) else []).complete("initial")
    values = np.zeros(len(named))
    default = 0.0
    if isinstance(initial, Mapping):
        values[named.codes] = checks.finite_numbers(
            "initial", list(initial.values()), lambda row: f"state {show(named.label(row))}"
        )
    elif not isinstance(initial, str):
        default = checks.number("initial", initial)
    elif initial != FIRST_REWARD:
        raise ValueError(f'initial must be a number, a mapping, "{FIRST_REWARD}" or a td result, not {show(initial)}')
    zeros = np.zeros(len(values), np.int64)
    by_state = StateCounts(named.labels, *[zeros] * 7)
    return Learned(
        by_state,
        values,
        zeros,
        np.arange(len(values)),
        zeros[:0],
        values[:0],
        initial if isinstance(initial, str) else default,
    )


def trace_kind(traces: Any) -> TraceKind:
    if not isinstance(traces, str) or traces not in TraceKind.__members__:
        raise InputError('{traces} must be "dutch", "accumulating" or "replacing", not {}', show(traces))
    return TraceKind[traces]


def _refuse_initial_of_endings(values: Floats, given: Array, terminal: Array, states: Labels) -> None:
    if len(ignored := np.intersect1d(given[values[given] != 0], terminal)):
        raise InputError(
            "{initial} gives a value to {}, but every step that gets there ends its episode, so it is worth 0;"
            ' pay that value as a reward, or leave the episodes open with {finished:"none"}',
            states.listing(ignored),
        )


def initial_values(initial: Learned, states: Labels, terminal: Array) -> tuple[Floats, bool]:
    """For learners that start afresh over given states: their values, and whether first rewards replace them."""
    codes = np.array([states.code(state) for state in initial.by_state.states], np.int32)
    default = initial.default
    values = scattered(initial.values, codes, len(states), 0.0 if isinstance(default, str) else default)
    _refuse_initial_of_endings(values, codes, terminal, states)
    values[terminal] = 0
    return values, default == FIRST_REWARD


def _default_values(log: Log, n_states: int, default: float | str, backend: Backend) -> Floats:
    if not isinstance(default, str):
        return np.full(n_states, default) if default else np.zeros(n_states)
    rewards = np.full(n_states, np.nan)
    for steps in log.pieces(backend):
        first = building.first_rows(steps.state, n_states)
        is_new = (first >= 0) & np.isnan(rewards)
        rewards[is_new] = steps.reward[first[is_new]]
    return np.where(np.isnan(rewards), 0.0, rewards)


def _joined(earlier: Learned, by_state: StateCounts, values: Floats) -> tuple[Learned, Codes]:
    """What was learned before, over the log's states as well, and the new codes of the log's."""
    states, (ours, theirs) = union([by_state.states, earlier.by_state.states])
    joint = scattered(values, ours, len(states), 0.0 if isinstance(earlier.default, str) else earlier.default)
    kept = np.union1d(np.flatnonzero(earlier.by_state.visits), earlier.given)
    joint[theirs[kept]] = earlier.running[kept]
    counted = StateCounts.pooled([by_state, earlier.by_state], states, [ours, theirs])
    updates = scattered(earlier.updates, theirs, len(states))
    return replace(
        earlier, by_state=counted, values=joint, updates=updates, given=theirs[earlier.given].astype(np.int64)
    ), ours


@np.errstate(over="ignore")
def _total_size(rewards: Floats) -> float:
    return sum(float(abs(rewards[first : first + 2**15]).sum()) for first in range(0, len(rewards), 2**15))


def _refuse_runaway(values: Floats, limit: float, states: Labels) -> None:
    if not np.isfinite(values).all() and not np.isfinite(limit):
        raise Diverged("the values grew past float64; use a smaller {alpha} or {lam}, or scale the rewards down")
    if limit < np.inf and not (worst := abs(values).max(initial=0)) <= 2 * limit:
        raise Diverged(
            "td diverged: {} reached {:.3g}, but the initial values and all the rewards could make only {:.3g};"
            ' use a smaller {alpha} or {lam}, or {traces:"dutch"}',
            states.listing(np.array([abs(values).argmax()])),
            worst,
            limit,
        )


def td(
    log: Log,
    earlier: Learned,
    alpha: Alpha,
    gamma: float,
    lam: float,
    traces: TraceKind,
    passes: int,
    history: bool,
    backend: Backend,
) -> tuple[Learned, Floats]:
    """With `history`, also the kernel's record of the updates."""
    log.pieces(backend)  # a log with no order refuses here, before anything is read
    by_state = log.count_states(backend)
    conventions = log.conventions_of(backend)
    n_states = len(by_state.states)
    in_a_pass = by_state.closed_steps
    new_code = None
    values = _default_values(log, n_states, earlier.default, backend)
    start = replace(earlier, by_state=by_state, values=values, updates=np.zeros(n_states, np.int64))
    if len(earlier.values):
        start, new_code = _joined(earlier, by_state, values)
        n_states = len(start.values)
        in_a_pass = scattered(in_a_pass, new_code, n_states)
        _refuse_initial_of_endings(start.values, start.given, start.by_state.terminal, start.by_state.states)
    if history:
        checks.room_for(200 * passes * int(in_a_pass.sum()), "the history")

    rule = TdRule(step_size(alpha, start.updates, in_a_pass, passes), conventions.gamma_of_a_step(gamma), lam, traces)
    values = start.values
    so_far = start.updates
    updates = np.zeros(0)
    # Without traces an update is a weighted mean, which cannot run away.
    limit = float(abs(values).max(initial=0)) if lam else np.inf
    # A log in memory is one piece, so the kernel can make all the passes.
    rounds, passes_a_round = (1, passes) if isinstance(log, LogData) else (passes, 1)
    for _ in range(rounds):
        for piece in log.pieces(backend):
            steps = piece if new_code is None else recode_states(piece, new_code, n_states)
            steps = conventions.discounted(in_turn(steps, "td"), gamma)
            values, updates = backend.kernels.td(steps, values, so_far, rule, passes_a_round, history)
            if lam:
                limit += passes_a_round * _total_size(steps.reward)
            if not isinstance(log, LogData):
                so_far = so_far + StateCounts.of(steps, start.by_state.states, None).closed_steps
    _refuse_runaway(values, limit, start.by_state.states)

    hidden = np.setdiff1d(start.by_state.unobserved, start.given, True)
    hidden_values = values[hidden]
    values[hidden] = np.nan
    values[np.setdiff1d(start.by_state.terminal, start.given, True)] = 0.0
    n_updates = in_a_pass if passes == 1 and new_code is None else start.updates + passes * in_a_pass
    return replace(start, values=values, updates=n_updates, hidden=hidden, hidden_values=hidden_values), updates
