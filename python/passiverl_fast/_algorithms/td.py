"""Temporal-difference learning: V(s) += alpha (r + gamma V(s') - V(s)), step by step (Sutton and Barto, 6 and 12)."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

import numpy as np

from .._data.episodes import Episodes, steps_with_outcome
from .._data.log import Census, Log
from .._data.results import Estimate, Result, TdMemory
from .._foundations import checks
from .._foundations.checks import show
from .._foundations.encoding import encode, union
from .._foundations.labels import Label, Labels
from .._kernels import Backend, BackendName, _native, select
from .._kernels.arrays import Array, Codes, Counts, Flags, Floats, Steps, retarget
from .adp import check_log
from .step_sizes import Alpha, step_size

Initial = float | Mapping[Label, float] | Literal["first_reward"] | Estimate
FIRST_REWARD = "first_reward"


class Diverged(ValueError, ArithmeticError):
    """Learning that ran away instead of settling."""


def _memory_of(initial: Initial) -> tuple[Labels | None, Counts | None, TdMemory]:
    """The states that `initial` speaks of, their visits, and what it says."""
    nobody = np.zeros(0, np.int64)
    nothing = TdMemory(nobody, np.zeros(0), nobody, None, 0.0)
    if isinstance(initial, Estimate) and initial._memory is not None:
        return initial.states, initial.visits, initial._memory
    if isinstance(initial, Result):
        raise TypeError(f"initial can go on from a result of td, but not of {initial.method}; pass its to_dict()")
    if isinstance(initial, Mapping):
        named = encode("initial", list(initial)).complete("initial")
        values = np.zeros(len(named))
        values[named.codes] = checks.finite_numbers(
            "initial", list(initial.values()), lambda row: f"state {show(named.label(row))}"
        )
        none = np.zeros(len(values), np.int64)
        return named.labels, none, TdMemory(np.arange(len(values)), values, none, np.ones(len(values), bool), 0.0)
    if isinstance(initial, str):
        if initial != FIRST_REWARD:
            raise ValueError(
                f'initial must be a number, a mapping, "{FIRST_REWARD}" or a td result, not {show(initial)}'
            )
        return None, None, nothing._replace(default=FIRST_REWARD)
    return None, None, nothing._replace(default=checks.number("initial", initial))


def _spread(values: Array, codes: Codes, size: int, fill: float = 0) -> Array:
    spread = np.full(size, fill, values.dtype)
    spread[codes] = values
    return spread


def _first_rewards(log: Log, n_states: int, backend: Backend) -> Floats:
    rewards = np.full(n_states, np.nan)
    for steps in log._in_order(backend):
        first = _native.first_rows(steps.state, n_states)
        is_new = (first >= 0) & np.isnan(rewards)
        rewards[is_new] = steps.reward[first[is_new]]
    return np.where(np.isnan(rewards), 0.0, rewards)


def initial_values(initial: Initial, states: Labels) -> tuple[Floats, bool]:
    """For learners that start afresh over given states: their values, and whether first rewards replace them."""
    named, _, memory = _memory_of(initial)
    if isinstance(initial, Estimate):
        raise TypeError("a learner that starts afresh cannot go on from a result; pass its to_dict()")
    if named is not None:
        codes = np.array([states.code(state) for state in named], np.int32)
        return _spread(memory.hidden_values, codes, len(states)), False
    if isinstance(memory.default, str):
        return np.zeros(len(states)), True
    return np.full(len(states), memory.default), False


class _Start:
    """The states of the log and of `initial` together, with all that is known of them before learning."""

    def __init__(self, log: Log, census: Census, initial: Initial, backend: Backend) -> None:
        named, earlier_visits, memory = _memory_of(initial)
        self.states, self.default = census.states, memory.default
        self.visits, self.log_updates = census.visits, census.updates
        self.silent, self.final = census.silent, census.final
        self.new_code: Codes | None = None
        self.updates: Counts = np.zeros(len(self.states), np.int64)
        self.is_set: Flags | None = None
        if isinstance(self.default, str):
            self.values = _first_rewards(log, len(self.states), backend)
        else:
            self.values = np.full(len(self.states) if self.default or named is not None else 0, self.default)
        if named is None or earlier_visits is None:
            return

        self.states, (ours, theirs) = union([census.states, named])
        n = len(self.states)
        self.new_code = None if self.states == census.states else ours
        self.values = _spread(self.values, ours, n, 0.0 if isinstance(self.default, str) else self.default)
        is_kept = (earlier_visits > 0) if memory.is_set is None else (earlier_visits > 0) | memory.is_set
        earlier = np.array(initial.values) if isinstance(initial, Estimate) else np.zeros(len(named))
        earlier[memory.hidden] = memory.hidden_values
        self.values[theirs[is_kept]] = earlier[is_kept]
        self.updates, self.log_updates = _spread(memory.updates, theirs, n), _spread(census.updates, ours, n)
        self.visits = _spread(census.visits, ours, n) + _spread(earlier_visits, theirs, n)
        self.is_set = None if memory.is_set is None else _spread(memory.is_set, theirs, n)
        is_silent = self.updates + self.log_updates == 0
        self.silent = np.flatnonzero(is_silent if self.is_set is None else is_silent & ~self.is_set)
        was_final = theirs[initial.values == 0] if isinstance(initial, Estimate) else theirs[:0]
        final = np.intersect1d(np.append(ours[census.final], was_final), self.silent)
        self.final = final[self.visits[final] == 0]

    def recode(self, steps: Steps, threads: int) -> Steps:
        if self.new_code is None:
            return steps
        n = len(self.states)
        return steps._replace(
            state=_native.look_up(self.new_code, steps.state, threads),
            last=retarget(steps.last, self.new_code, n),
            n_states=n,
        )


def td(
    log: Episodes | Log,
    *,
    alpha: Alpha,
    gamma: float = 1.0,
    lam: float = 0.0,
    initial: Initial = 0.0,
    passes: int = 1,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Estimate:
    """TD(lambda) with accumulating traces, over the steps in log order.

    `alpha` is a number, `harmonic(c)`, or a function of the state's visits including this one. `initial` is a
    number, `{state: value}`, "first_reward" (a new state starts at its own reward) or an earlier result of `td`
    to go on from. A state that was never updated is NaN.
    """
    chosen = select(backend, threads)
    gamma, lam, passes = checks.fraction("gamma", gamma), checks.fraction("lam", lam), checks.whole("passes", passes, 1)
    check_log(log)._in_order(chosen)  # a log with no order refuses here, before anything is read
    start = _Start(log, log._census(chosen), initial, chosen)
    schedule = step_size(alpha, start.updates, start.log_updates, passes)
    values, updates = start.values, start.updates
    if isinstance(log, Episodes):
        values = chosen.kernels.td(
            start.recode(log._steps, chosen.threads), values, updates, schedule, gamma, lam, passes
        )
        updates = (
            start.log_updates
            if passes == 1 and isinstance(initial, float | int | str)
            else updates + passes * start.log_updates
        )
    else:
        for _ in range(passes):
            for piece in log._in_order(chosen):
                steps = start.recode(piece, chosen.threads)
                values = chosen.kernels.td(steps, values, updates, schedule, gamma, lam, 1)
                updates = updates + steps_with_outcome(
                    steps, _native.histogram(steps.state, steps.n_states, chosen.threads)
                )
    if not np.isfinite(values).all():
        raise Diverged("the values grew past float64; use a smaller alpha or lam, or scale the rewards down")

    memory = TdMemory(start.silent, values[start.silent], updates, start.is_set, start.default)
    values[start.silent], values[start.final] = np.nan, 0.0
    return Estimate("td", gamma, start.states, values, start.visits, np.zeros(len(values)), _memory=memory)
