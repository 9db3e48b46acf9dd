"""Solving a model: sweeps, and the analysis of loops that turns an undiscounted model into a finite one."""

from __future__ import annotations

import numpy as np

from ..arrays import Array, Choices, Codes, Factorise, Flags, Floats, Table
from ..protocol import BALANCED_LOOP, BOTH_INFINITIES, DEFINED
from .model import Problem, greedy_pairs, head_for, loops_of
from .policy_iteration import advantages, policy_iteration, rounding, solve_finite


class NoLimit(Exception):
    def __init__(self, why: int, states: Flags) -> None:
        self.why, self.states = why, states


@np.errstate(all="ignore")
def sweep(
    table: Table, choices: Choices | None, gamma: float, start: Floats | None, sweeps: int, threads: int
) -> tuple[Floats, Floats, Codes]:
    model = Problem.of(table, choices)
    previous = value = np.zeros(model.n + 1) if start is None else np.append(start, 0.0)
    policy = greedy_pairs(model, np.zeros(len(model.owner)))
    for _ in range(sweeps):
        q = model.pay + gamma * model.per_pair(model.probability * value[model.to])
        policy = greedy_pairs(model, q)
        previous = value
        value = np.append(q, 0.0)[policy]
    return value[:-1], previous[:-1], policy[:-1].astype(np.int32)


@np.errstate(all="ignore")
def solve(
    table: Table, choices: Choices | None, gamma: float, tol: float | None, factorise: Factorise, threads: int
) -> tuple[Floats, Codes, float, int, Codes]:
    """Policy iteration is exact up to rounding, so it needs no tolerance."""
    model = Problem.of(table, choices)
    nobody = np.zeros(0, np.int32)
    try:
        value, policy, bound = solve_finite(model, gamma, factorise) if gamma < 1 else undiscounted(model, factorise)
    except NoLimit as error:
        return np.zeros(0), nobody, np.inf, error.why, np.flatnonzero(error.states).astype(np.int32)
    return value[:-1], policy[:-1].astype(np.int32), bound, DEFINED, nobody


def undiscounted(model: Problem, factorise: Factorise) -> tuple[Floats, Array, float]:
    """The states of a free loop are worth the same, so they become one state, which may also stop with nothing."""
    free, component = loops_of(model, model.size == 0)
    leader = np.unique(component, return_index=True)[1][component]
    stoppers = np.unique(leader[model.owner[free]])
    rest = model.keeping(~free)
    nothing = np.zeros(len(stoppers))
    merged = Problem(
        model.n,
        np.append(leader[rest.owner], stoppers),
        np.append(rest.pay, nothing),
        np.append(rest.size, nothing),
        np.append(rest.pair, len(rest.owner) + np.arange(len(stoppers))),
        np.append(leader[rest.to], np.full(len(stoppers), model.n)),
        np.append(rest.probability, nothing + 1),
    )
    try:
        value, chosen, bound = without_free_loops(merged, factorise)
    except NoLimit as error:
        raise NoLimit(error.why, error.states[leader]) from None

    # One state of a free loop takes the chosen way out and the others walk to it, or all circle for ever.
    taken = np.flatnonzero(~free)[chosen[(chosen >= 0) & (chosen < len(rest.owner))]]
    arrives, walk = head_for(model, model.states_with(taken), free)
    policy = np.where(arrives, walk, greedy_pairs(model, free.astype(np.float64)))
    policy[model.owner[taken]] = taken
    return value[leader], policy, bound


def without_free_loops(model: Problem, factorise: Factorise) -> tuple[Floats, Array, float]:
    paying, balanced = weigh_loops(model, factorise)
    goal = ~model.acting() | (paying >= 0)
    safe = np.ones(model.n + 1, bool)
    while not np.array_equal(safe, hopeful := head_for(model, goal, model.within(safe))[0]):
        safe = hopeful
    wins, approach = head_for(model, paying >= 0, model.within(safe))
    may_win, _ = head_for(model, wins, np.ones(len(model.owner), bool))
    for why, states in ((BALANCED_LOOP, balanced & ~wins), (BOTH_INFINITIES, may_win & ~wins)):
        if states.any():
            raise NoLimit(why, states)

    finite = model.within(safe) & ~wins[model.owner]
    value, policy, bound = solve_finite(model.keeping(finite), 1.0, factorise)
    value[wins], value[~safe] = np.inf, -np.inf
    policy = np.where(safe, np.append(np.flatnonzero(finite), -1)[policy], greedy_pairs(model, model.pay))
    return value, np.where(wins, np.maximum(paying, approach), policy), bound


def weigh_loops(model: Problem, factorise: Factorise) -> tuple[Array, Flags]:
    """Pairs that earn without limit, and the states of loops whose best mean reward cannot be told from zero."""
    looping, component = loops_of(model, np.ones(len(model.owner), bool))
    noise = rounding(model) * model.size
    winning, _ = loops_of(model, (model.size == 0) | (model.pay > noise))
    earners = np.flatnonzero(winning & (model.size > 0))
    _, paying = head_for(model, model.states_with(earners), winning)
    paying[model.owner[earners]] = earners

    may_gain = looping & (model.size > 0) & (model.pay >= -noise)
    undecided = np.isin(component, component[model.owner[may_gain]]) & ~np.isin(component, component[paying >= 0])
    # For any values, the best mean reward lies between the least and the greatest of the states' best advantages.
    for decay in (1e-1, 1e-3, 1e-6, 1e-9, 1e-12, 1e-14):
        if not undecided.any():
            break
        keep = looping & undecided[model.owner]
        inner = model.keeping(keep)
        value, policy = policy_iteration(inner, 1 - decay, greedy_pairs(inner, inner.pay), factorise)
        gain, error = advantages(inner, 1.0, value)
        unsure = policy[undecided][~((gain - error)[policy[undecided]] > 0)]
        pays = undecided & ~np.isin(component, component[inner.owner[unsure]])
        paying[pays] = np.flatnonzero(keep)[policy[pays]]
        undecided &= ~pays & np.isin(component, component[inner.owner[~(gain + error < 0)]])
    return paying, undecided
