"""The values of a model: V(s) = max over a of E[r + gamma V(s')], or the same for one policy."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _checks as checks
from .._chain.chain import Chain
from .._chain.cutoffs import fit
from .._chain.reasons import reasons
from .._errors import InputError
from .._kernels import Backend, BackendName, select
from .._log.counts import StateCounts
from .._model.assembly import Model
from .._model.policy import Policy, choices_of_pairs, read_policy
from .._model.solving import sweep
from .mdp import MDP, EstimatedMDP, counts_of, model_of
from .results import Solution

_NO_STATES = np.zeros(0, np.int64)


def _solution(
    method: str, mdp: MDP, policy: Any, gamma: float, tol: float | None, sweeps: int | None, backend: Backend
) -> Solution:
    gamma, optimising = checks.fraction("gamma", gamma), method == "value_iteration"
    if sweeps is not None and tol is not None:
        raise InputError("give {sweeps} or {tol}, not both: a fixed number of sweeps has no error bound")
    sweeps, tol = (
        None if sweeps is None else checks.whole("sweeps", sweeps),
        None if tol is None else checks.positive("tol", tol),
    )
    counts = counts_of(mdp) if isinstance(mdp, EstimatedMDP) else None
    source: StateCounts | Model
    if counts is None:
        source = model_of(mdp)
        chain, actions = Chain(source.states, source.table, gamma, backend, _NO_STATES), source.actions
    else:
        chain = fit(counts, gamma, backend, has_horizon=sweeps is not None, tails=sweeps is None, optimising=optimising)
        actions, source = counts.actions, counts.by_state
    choices = None if optimising else read_policy(policy, chain.states, actions, chain.table_of_states)
    followed = None if choices is None else chain.with_tails(choices)
    bound: float | None = None
    if sweeps is None:
        values, pairs, bound = chain.values(followed, tol)
        ahead = values
    else:
        values, ahead, pairs = sweep(chain.table, followed, chain.step_gamma, sweeps, backend)
    visits, extrapolated, why = None, None, []
    if counts is not None:
        reported = chain.report(values, chain.doubts(followed or choices_of_pairs(pairs), values, sweeps))
        values, visits, extrapolated = reported.values, counts.by_state.visits, reported.extrapolated
        why = reasons(reported, counts.by_state, counts.conventions, None, False)
    chosen = Policy(chain.states, actions, chain.table.action, choices or pairs[: len(values)])
    return Solution(
        method,
        gamma,
        chain.states,
        values,
        chosen,
        bound,
        visits,
        extrapolated,
        chain.table,
        ahead,
        chain.step_gamma,
        _source=source,
        _reasons=why,
    )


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
    with select(backend, threads) as chosen:
        return _solution("evaluate", mdp, policy, gamma, tol, sweeps, chosen)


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
    with select(backend, threads) as chosen:
        return _solution("value_iteration", mdp, None, gamma, tol, sweeps, chosen)
