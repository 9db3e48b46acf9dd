"""Agents that act: in a model, or in a Gymnasium environment."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _checks as checks
from .._chain.reasons import unobserved
from .._estimators import sampling
from .._estimators.q_learning import by_acting, from_log
from .._estimators.step_sizes import Alpha
from .._kernels import BackendName, select
from .._log.counts import StateCounts
from .._log.gymnasium import recorded_columns
from .._model.assembly import Model
from .._model.policy import Policy
from .episodes import Episodes
from .logs import Scan, in_memory
from .mdp import MDP, playable
from .results import ActionValues


def sample(
    mdp: MDP,
    policy: Any = None,
    *,
    episodes: int,
    seed: int | None = None,
    start: Any = None,
    max_steps: int | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Episodes:
    """Episodes of a policy in a model. Episode i depends only on the model, policy, start, seed and i.

    `start` is a state, `{state: probability}` or an array, by default the model's own. `max_steps` cuts episodes off,
    as a policy's horizon does, and is required if the policy may never end.
    """
    episodes = checks.whole("episodes", episodes)
    with select(backend, threads) as chosen:
        return Episodes(
            sampling.sample(playable(mdp, chosen).starting(start), policy, episodes, seed, max_steps, chosen)
        )


def record(
    env: Any,
    policy: Any,
    *,
    episodes: int,
    seed: int | None = None,
    max_steps: int | None = None,
) -> Episodes:
    """Runs a Gymnasium environment under a policy as `evaluate` takes it, or a function of the observation.

    Discrete and tuple observations become labels, and float arrays a log of vectors for `linear_td`.
    `seed` seeds the first reset. `max_steps` cuts episodes off, as the environment's own time limit does.
    """
    return Episodes.from_arrays(**recorded_columns(env, policy, episodes, seed, max_steps))


def q_learning(
    log_or_mdp: Episodes | MDP,
    *,
    alpha: Alpha,
    gamma: float = 1.0,
    passes: int = 1,
    episodes: int | None = None,
    epsilon: float = 0.1,
    seed: int | None = None,
    max_steps: int | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> ActionValues:
    """Action values and a greedy policy, from `passes` over a log or from `episodes` of epsilon-greedy acting.

    From a log, only the actions that a state tried count in its maximum. `alpha` is as for `td`, with n the
    visits of the state-action pair. `state in result.policy` tells whether a state tried any action.
    """
    gamma = checks.fraction("gamma", gamma)
    epsilon = checks.fraction("epsilon", epsilon)
    passes = checks.whole("passes", passes, 1)
    with select(backend, threads) as chosen:
        if isinstance(log_or_mdp, Episodes | Scan):
            if (episodes, seed, max_steps) != (None, None, None):
                raise ValueError("episodes, seed and max_steps are for acting in a model; a log takes passes")
            log = in_memory(log_or_mdp, "q_learning")
            source: StateCounts | Model = log.by_state
            states = log.labels
            actions = log.actions
            learned = from_log(log, alpha, log.conventions.constant_gamma(gamma, "q_learning"), passes, chosen)
        else:
            model = playable(checks.instance("log_or_mdp", log_or_mdp, MDP, "Episodes or an MDP"), chosen)
            if episodes is None or passes != 1:
                raise ValueError("acting in a model takes episodes, the number to play, and not passes")
            states = model.states
            actions = model.actions
            episodes = checks.whole("episodes", episodes, 1)
            source = model
            learned = by_acting(model, alpha, gamma, epsilon, episodes, checks.seed_of(seed), max_steps, chosen)
    pairs, q, best, values, visits = learned
    why = unobserved(np.flatnonzero(np.isnan(values)))
    policy = Policy(states, actions, pairs.action, best)
    return ActionValues(
        "q_learning",
        gamma,
        states,
        values,
        policy,
        visits,
        np.zeros(len(values)),
        pairs,
        q,
        _source=source,
        _reasons=why,
    )
