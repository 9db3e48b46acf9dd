"""The values of a known model: V(s) = max over a of E[r + gamma V(s')], or the same for one policy."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._data.cutoffs import Solvable, extrapolation_table, masked
from .._data.mdp import MDP
from .._data.policy import Policy, choices_of_pairs, read_policy
from .._data.results import Solution
from .._foundations import checks
from .._foundations.labels import Labels
from .._kernels import Backend, BackendName, select
from .._kernels.arrays import Choices, Codes, Floats, Table
from .._kernels.protocol import BALANCED_LOOP, BOTH_INFINITIES
from .._kernels.sparse_lu import factorise

NO_LIMIT_BECAUSE = {
    BALANCED_LOOP: "they lie on a loop that pays both ways with a mean of zero, to within rounding",
    BOTH_INFINITIES: "they have a chance both of earning and of losing for ever",
}


class Unproven(ValueError, ArithmeticError):
    """Values whose error could not be proven small enough."""


class Solved(NamedTuple):
    values: Floats
    pairs: Codes
    error_bound: float


def solve(
    table: Table, choices: Choices | None, states: Labels, gamma: float, tol: float | None, backend: Backend
) -> Solved:
    """The best values or, with `choices`, theirs. The bound is within the tolerance, or this raises."""
    if choices is not None and len(choices.pair) == len(table.action) and not table.has_choice():
        choices = None
    values, pairs, bound, why, undefined = backend.kernels.solve(table, choices, gamma, tol, factorise, backend.threads)
    if why:
        raise ValueError(
            f"at gamma=1 the total reward has no limit from the states {states.listing(undefined)}:"
            f" {NO_LIMIT_BECAUSE[why]}; use a gamma below 1"
        )
    if tol is not None and bound <= tol:
        return Solved(values, pairs, bound)
    scale = float(abs(values).max(initial=0, where=np.isfinite(values)))
    if tol is None and (bound <= 1e-4 * scale or bound <= 1e-4 * abs(table.reward).max(initial=0)):
        return Solved(values, pairs, bound)
    if np.isfinite(bound):
        asked = "1e-4 of their scale" if tol is None else f"tol={tol:g}"
        raise Unproven(
            f"the values can be proven only to within {bound:.3g} in float64, not {asked};"
            " give a larger tol or a smaller gamma"
        )
    raise Unproven(
        "the values cannot be proven to any accuracy in float64: they overflow, or episodes last too long;"
        " scale the rewards down or use a smaller gamma"
    )


def extrapolated_shares(
    solvable: Solvable, choices: Choices | None, states: Labels, gamma: float, backend: Backend
) -> Floats | None:
    """None if no step leads to the unknown."""
    if solvable.lost is None:
        return None
    return solve(extrapolation_table(solvable, gamma), choices, states, gamma, None, backend).values.clip(0, 1)


def reported_shares(shares: Floats | None, solvable: Solvable) -> Floats:
    """An unknown state's value would be nothing but extrapolation."""
    reported = np.zeros(solvable.table.n_states) if shares is None else shares.copy()
    reported[solvable.unknown] = 1.0
    return reported


def _solution(
    method: str, mdp: MDP, policy: Any, gamma: float, tol: float | None, sweeps: int | None, backend: Backend
) -> Solution:
    checks.instance("mdp", mdp, MDP, "an MDP; estimate_model makes one from a log")
    gamma, optimising = checks.fraction("gamma", gamma), method == "value_iteration"
    solvable = mdp._solvable(gamma, backend, optimising=optimising)
    table, states = solvable.table, mdp._states
    choices = None if optimising else read_policy(policy, states, mdp._actions, table)
    bound: float | None = None
    if sweeps is None:
        values, pairs, bound = solve(
            table, choices, states, gamma, None if tol is None else checks.positive("tol", tol), backend
        )
        ahead = values
    elif tol is not None:
        raise ValueError("give sweeps or tol, not both: a fixed number of sweeps has no error bound")
    else:
        values, ahead, pairs = backend.kernels.sweep(
            table, choices, gamma, checks.whole("sweeps", sweeps), backend.threads
        )
        if not np.isfinite(values).all():
            raise Unproven("the values overflow float64; scale the rewards down")

    visits, extrapolated = mdp._visits(), None
    if visits is not None:
        shares = extrapolated_shares(solvable, choices or choices_of_pairs(pairs), states, gamma, backend)
        values, extrapolated = masked(values, solvable.unknown, shares), reported_shares(shares, solvable)
    chosen = Policy(states, mdp._actions, table.action, choices or pairs)
    return Solution(method, gamma, states, values, chosen, bound, visits, extrapolated, table, ahead)


def evaluate(
    mdp: MDP,
    policy: Any = None,
    *,
    gamma: float = 1.0,
    tol: float | None = None,
    sweeps: int | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Solution:
    """A policy's values in a known model, with a proven `error_bound` of at most `tol`.

    The policy is `{state: action}`, `{state: {action: probability}}`, an array of actions or probabilities,
    "uniform", or a solution's `policy`. `sweeps=k` gives the k-step values instead.
    """
    return _solution("evaluate", mdp, policy, gamma, tol, sweeps, select(backend, threads))


def value_iteration(
    mdp: MDP,
    *,
    gamma: float = 1.0,
    tol: float | None = None,
    sweeps: int | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Solution:
    """The best values and a policy that earns them, with a proven `error_bound` of at most `tol`.

    The method is chosen to suit the model. `sweeps=k` instead does exactly k synchronous sweeps from zero.
    """
    return _solution("value_iteration", mdp, None, gamma, tol, sweeps, select(backend, threads))
