"""The textbook's solvers. `mdp` is ours, aima-python's, or anything with the same attributes and methods."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from .. import _checks as checks
from .._api import solving
from .._errors import Unproven
from .._kernels import BackendName
from .._labels.labels import Label
from ._translation import Translation, translate

Utilities = dict[Label, float]
Policy = dict[Label, Label]

# Utilities this close, as a share of their size, may be equal but for the solver's error.
TIE = 1e-7


def _offered(mdp: Any, state: Label) -> Sequence[Label]:
    return [] if state in mdp.terminals else list(mdp.actions(state))


def _whole(mdp: Any) -> Translation:
    return translate(mdp, mdp.states, partial(_offered, mdp), mdp.R)


def expected_utility(a: Label, s: Label, U: Mapping[Label, float], mdp: Any) -> float:
    """The mean utility of the next state, with neither reward nor discount."""
    return sum(chance * U[ahead] for chance, ahead in mdp.T(s, a) if chance)


def value_iteration(mdp: Any, epsilon: float = 0.001, *, backend: BackendName = "native") -> Utilities:
    """The best utilities, to within `epsilon` or as near to that as float64 can prove, at gamma=1 too."""
    if checks.number("epsilon", epsilon) < 0:
        raise ValueError(f"epsilon must not be negative, not {epsilon}")
    solve = partial(solving.value_iteration, _whole(mdp).model, gamma=mdp.gamma, backend=backend)
    best = solve()
    if (best.error_bound or 0) > epsilon > 0:
        with suppress(Unproven):
            best = solve(tol=epsilon)
    return best.to_dict()


def policy_evaluation(pi: Mapping[Label, Label], U: Utilities, mdp: Any, k: int = 20) -> Utilities:
    """Sweeps `U` in place `k` times: a step of modified policy iteration, not a solve."""
    for _ in range(checks.whole("k", k)):
        for s in mdp.states:
            U[s] = mdp.R(s) + (0 if s in mdp.terminals else mdp.gamma * expected_utility(pi[s], s, U, mdp))
    return U


def _near_best(mdp: Any, U: Mapping[Label, float], slack: float) -> dict[Label, list[Label]]:
    """Each state's actions that fall short of its best by at most `slack`."""
    tied = {}
    for s in mdp.states:
        worth = [(expected_utility(a, s, U, mdp), a) for a in _offered(mdp, s)]
        enough = max((utility for utility, _ in worth), default=0) - slack
        tied[s] = [a for utility, a in worth if not utility < enough]
    return tied


def _quickest(mdp: Any, choices: Mapping[Label, list[Label]], backend: BackendName) -> Policy:
    """Of these actions, those that end a trial soonest, for the states from which they are sure to end it."""
    timed = translate(mdp, choices, lambda s: choices.get(s, []), lambda s: -1.0)
    best = solving.value_iteration(timed.model, backend=backend)
    return {s: a[best.policy[s]] for s, a in zip(timed.states, timed.actions, strict=True) if math.isfinite(best[s])}


def _greedy(mdp: Any, U: Mapping[Label, float], slack: float, if_endless: Policy, backend: BackendName) -> Policy:
    first = {s: actions[:1] for s, actions in _near_best(mdp, U, slack).items()}
    policy = {s: actions[0] if actions else None for s, actions in first.items()}
    ending = policy if mdp.gamma < 1 else _quickest(mdp, first, backend)
    if len(ending) == len(policy):
        return policy
    # Without a discount, waiting for free ties with moving on, but only moving on earns the utility.
    scale = max((abs(utility) for utility in U.values() if math.isfinite(utility)), default=0)
    return policy | if_endless | _quickest(mdp, _near_best(mdp, U, max(slack, TIE * scale)), backend) | ending


def best_policy(mdp: Any, U: Mapping[Label, float], *, backend: BackendName = "native") -> Policy:
    """Each state's first best action, and None in terminals. At gamma=1, ties go to actions that end the trial."""
    return _greedy(mdp, U, 0.0, {}, backend)


def policy_iteration(mdp: Any, *, backend: BackendName = "native") -> Policy:
    """A best policy, with ties broken as by `best_policy`."""
    whole = _whole(mdp)
    best = solving.value_iteration(whole.model, gamma=mdp.gamma, backend=backend)
    proven = {s: actions[best.policy[s]] for s, actions in zip(whole.states, whole.actions, strict=True)}
    U = best.to_dict()
    # Infinite utilities tie whatever the actions earn.
    return (
        _greedy(mdp, U, 2 * (best.error_bound or 0), proven, backend) if all(map(math.isfinite, U.values())) else proven
    )
