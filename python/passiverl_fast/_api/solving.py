"""The values of a model: V(s) = max over a of E[r + gamma V(s')], or the same for one policy."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .. import _checks as checks
from .._chain.chain import Chain
from .._chain.cutoffs import fit
from .._chain.off_policy import read_entries, with_untried
from .._chain.reasons import reasons
from .._errors import InputError
from .._kernels import Backend, BackendName, select
from .._kernels.arrays import Choices, Floats
from .._labels.columns import frame_of, label_columns
from .._log.counts import Counts
from .._model.assembly import Model
from .._model.average import best_average
from .._model.policy import Policy, read_policy
from .._model.schedules import Schedule, best_rules, read_schedule
from .._model.solving import default_tolerance, each_sweep, proven, sweep
from .._model.tables import mixed
from .._model.ties import preferred_pairs
from .mdp import MDP, EstimatedMDP, counts_of, model_of
from .results import Solution

_NO_STATES = np.zeros(0, np.int64)
_BEST = object()  # in place of a policy


class _Task(NamedTuple):
    """A known or estimated model, ready to be solved."""

    chain: Chain
    model: Model  # without the chain's tails
    counts: Counts | None
    choices: Choices | None = None  # of a policy in an estimated model, tails included

    @classmethod
    def of(cls, mdp: MDP, policy: Any, gamma: float, is_bounded: bool, backend: Backend) -> _Task:
        if not isinstance(mdp, EstimatedMDP):
            model = model_of(mdp)
            return cls(Chain(model.states, model.table, gamma, backend, _NO_STATES), model, None)
        counts = counts_of(mdp)
        chance = None
        if policy is not _BEST and not isinstance(policy, Schedule):
            counts, chance = with_untried(counts, read_entries("policy", policy, counts))
        chain = fit(counts, gamma, backend, has_horizon=is_bounded, tails=not is_bounded, optimising=policy is _BEST)
        choices = None if chance is None else chain.choices_for(chance)
        return cls(chain, Model(chain.states, counts.actions, chain.table_of_states), counts, choices)

    def read(self, policy: Any) -> Choices:
        """For the model's own states."""
        if self.choices is None:
            return read_policy(policy, *self.model[:3])
        first = self.choices.first[: len(self.model.states) + 1]
        return Choices(first, self.choices.pair[: first[-1]], self.choices.chance[: first[-1]])

    def policy_of(self, chosen: Any) -> Policy:
        return Policy(self.model.states, self.model.actions, self.chain.table.action, chosen)

    def solution(
        self,
        method: str,
        values: Floats,
        policy: Policy | Schedule,
        followed: Choices | Sequence[Choices] | None,
        steps: int | None = None,
        **details: Any,
    ) -> Solution:
        """`followed` are the policy's choices, which only a model with unknowns needs."""
        chain, counts = self.chain, self.counts
        details = {"error_bound": None, "visits": None, "extrapolated": None, "_source": self.model, **details}
        if counts is not None:
            reported = chain.report(values, chain.doubts(followed, values, steps))
            values = reported.values
            why = reasons(reported, counts.by_state, counts.conventions, None, False, counts.is_untried is not None)
            details |= {"visits": counts.by_state.visits, "extrapolated": reported.extrapolated}
            details |= {"_source": counts.by_state, "_reasons": why}
        return Solution(
            method,
            chain.gamma,
            chain.states,
            values,
            policy,
            _table=chain.table,
            _step_gamma=chain.step_gamma,
            **details,
        )


def _for_ever(method: str, task: _Task, policy: Any, tol: float | None) -> Solution:
    chain = task.chain
    if policy is _BEST:
        solved = chain.values(None, tol)
        rule = task.policy_of(partial(preferred_pairs, chain.table, chain.step_gamma, solved, chain.backend))
        followed = chain.with_tails(rule.choices) if chain.has_unknowns else None
    else:
        rule = task.policy_of(task.read(policy))
        followed = chain.with_tails(rule.choices)
        solved = chain.values(followed, tol)
    return task.solution(method, solved.values, rule, followed, error_bound=solved.error_bound, _ahead=solved.values)


def _by_sweeps(method: str, task: _Task, policy: Any, sweeps: int, history: bool) -> Solution:
    chain, states, table = task.chain, task.model.states, task.model.table
    choices = None if policy is _BEST else task.read(policy)
    values, ahead, pairs = sweep(table, choices, chain.step_gamma, sweeps, chain.backend)
    frame = None
    if history:
        checks.room_for(40 * sweeps * len(states), f"the history of {sweeps:,} sweeps")
        rows = each_sweep(table, choices, chain.step_gamma, sweeps, chain.backend)
        rows[:, chain.unknown] = np.nan
        number, state = np.indices(rows.shape).reshape(2, -1)
        frame = frame_of(
            {"sweep": number + 1},
            label_columns("state", states, state, taken=["sweep", "value"]),
            {"value": rows.ravel()},
        )
    rule = task.policy_of(choices or pairs)
    return task.solution(method, values, rule, rule.choices, sweeps, sweeps=sweeps, history=frame, _ahead=ahead)


def _within_horizon(method: str, task: _Task, policy: Any, horizon: int) -> Solution:
    chain, model = task.chain, task.model
    if chain.conventions.has_durations or chain.conventions.period not in (None, 1):
        raise InputError(
            "{}'s {horizon} counts steps, but this model has a {time}; adp takes a horizon in time", method
        )
    choices: Choices | list[Choices] | None = None
    if policy is _BEST:
        policy = Schedule(horizon, partial(best_rules, model, chain.step_gamma, horizon, chain.backend))
    elif isinstance(policy, Schedule):
        choices = read_schedule(policy, model, horizon)
    else:
        choices = task.read(policy)
        policy = Schedule(horizon, partial(_repeated, task.policy_of(choices), horizon))
    values, ahead, _ = sweep(model.table, choices, chain.step_gamma, horizon, chain.backend)
    followed = choices or (read_schedule(policy, model, horizon) if chain.has_unknowns else None)
    return task.solution(method, values, policy, followed, horizon, horizon=horizon, _ahead=ahead)


def _repeated(rule: Policy, horizon: int) -> list[Policy]:
    checks.room_for(8 * horizon, f"a rule for each of {horizon:,} steps")
    return [rule] * horizon


def _solution(
    method: str,
    mdp: MDP,
    policy: Any,
    gamma: float,
    tol: float | None,
    sweeps: int | None,
    horizon: int | None,
    history: bool,
    backend: Backend,
) -> Solution:
    horizon = len(policy) if horizon is None and isinstance(policy, Schedule) else horizon
    given = [name for name, value in (("sweeps", sweeps), ("horizon", horizon), ("tol", tol)) if value is not None]
    if len(given) > 1:
        raise InputError(f"give {{{given[0]}}} or {{{given[1]}}}, not both: a fixed number of steps has no error bound")
    if checks.switch("history", history) and sweeps is None:
        raise InputError("{history} shows each sweep, so it goes with {sweeps}")
    task = _Task.of(mdp, policy, checks.fraction("gamma", gamma), (sweeps, horizon) != (None, None), backend)
    if horizon is not None:
        return _within_horizon(method, task, policy, checks.whole("horizon", horizon, 1))
    if sweeps is not None:
        return _by_sweeps(method, task, policy, checks.whole("sweeps", sweeps), history)
    return _for_ever(method, task, policy, None if tol is None else checks.positive("tol", tol))


def evaluate(
    mdp: MDP,
    policy: Any = None,
    *,
    gamma: float = 1.0,
    tol: float | None = None,
    horizon: int | None = None,
    sweeps: int | None = None,
    history: bool = False,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Solution:
    """A policy's values in a model, with a proven `error_bound` of at most `tol`.

    The policy is `{state: action}`, `{state: {action: probability}}`, a function of the state, an array of actions or
    probabilities, "uniform", or a solution's `policy`. `horizon` counts only that many steps. `sweeps=k` gives the
    textbook's iterate, and with `history` each one before it.
    """
    with select(backend, threads) as chosen:
        return _solution("evaluate", mdp, policy, gamma, tol, sweeps, horizon, history, chosen)


def value_iteration(
    mdp: MDP,
    *,
    gamma: float = 1.0,
    tol: float | None = None,
    horizon: int | None = None,
    sweeps: int | None = None,
    history: bool = False,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Solution:
    """The best values and a policy that earns them, with a proven `error_bound` of at most `tol`.

    Among equally good actions, the policy takes those that end soonest. `horizon` solves the problem of that many
    steps, and `.policy[t]` is then the rule for step t. `sweeps=k` does exactly k synchronous sweeps from zero, and
    `history` keeps each.
    """
    with select(backend, threads) as chosen:
        return _solution("value_iteration", mdp, _BEST, gamma, tol, sweeps, horizon, history, chosen)


def average_reward(
    mdp: MDP,
    policy: Any = None,
    *,
    tol: float | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Solution:
    """Each state's long-run reward per step, under the policy or else the best, to within a proven `error_bound`.

    Once an episode ends it earns 0.
    """
    tol = None if tol is None else checks.positive("tol", tol)
    with select(backend, threads) as chosen:
        task = _Task.of(mdp, _BEST if policy is None else policy, 1.0, True, chosen)
        table = task.model.table
        choices = None if policy is None else task.read(policy)
        solved = best_average(
            table if choices is None else mixed(table, choices),
            tol or default_tolerance(float(abs(table.reward).max(initial=0))) or 1.0,
            chosen,
        )
        values, pairs, bound = proven(solved, table, tol, has_gamma=False)
        rule = task.policy_of(choices or pairs)
        return task.solution("average_reward", values, rule, rule.choices, error_bound=bound, _ahead=None)
