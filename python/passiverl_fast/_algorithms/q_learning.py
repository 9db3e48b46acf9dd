"""Q-learning: Q(s, a) += alpha (r + gamma max over b of Q(s', b) - Q(s, a)) (Watkins, 1989)."""

from __future__ import annotations

import numpy as np

from .._data.cutoffs import final_states
from .._data.episodes import Episodes, in_memory
from .._data.log import Log
from .._data.mdp import MDP
from .._data.policy import Policy
from .._data.recording import NO_ACTIONS
from .._data.results import ActionValues
from .._foundations import checks
from .._foundations.labels import Labels
from .._kernels import Backend, BackendName, _native, cores, select
from .._kernels.arrays import Codes, Counts, Flags, Floats, Steps, Table, offsets_of
from .sampling import playable_table, refuse_endless, step_cap
from .step_sizes import Alpha, step_size, with_enough_step_sizes
from .td import Diverged

# Without max_steps, an episode this long is taken to be stuck in a loop that the agent has come to like.
PATIENCE = {"native": 10**8, "python": 10**6}


def _pairs(first_pair: Codes, action: Codes) -> Table:
    nothing = np.zeros(0)
    return Table(first_pair, action, action[:0], action[:0], nothing, nothing)


def _number_pairs(steps: Steps, threads: int) -> tuple[Steps, Table]:
    """Every state gets every action or, where that would be wasteful, only those that it took."""
    n, n_actions = steps.n_states, steps.n_actions
    if n * n_actions <= min(len(steps.state) + 2**16, 2**31 - 1):
        return steps, _pairs(
            np.arange(n + 1, dtype=np.int32) * np.int32(n_actions), np.tile(np.arange(n_actions, dtype=np.int32), n)
        )
    keys, pair, _ = _native.encode_integers(steps.state * np.int64(n_actions) + steps.actions(), False, threads)
    first_pair = offsets_of(np.bincount(keys // n_actions, minlength=n))
    return steps._replace(action=pair - first_pair[steps.state]), _pairs(
        first_pair, (keys % n_actions).astype(np.int32)
    )


def _result(
    states: Labels, actions: Labels, pairs: Table, q: Floats, tried: Flags, visits: Counts, final: Counts, gamma: float
) -> ActionValues:
    if np.count_nonzero(np.isfinite(q) & tried) != np.count_nonzero(tried):
        raise Diverged("the action values grew past float64; scale the rewards down")
    np.putmask(q, ~tried, np.nan)
    best = _native.best_pairs(pairs.first_pair, q, cores())
    values = np.where(best < 0, np.nan, q[best] if len(q) else np.nan)
    values[final] = 0.0
    policy = Policy(states, actions, pairs.action, best)
    return ActionValues("q_learning", gamma, states, values, policy, visits, np.zeros(len(values)), pairs, q)


def _from_log(log: Episodes, alpha: Alpha, gamma: float, passes: int, backend: Backend) -> ActionValues:
    census = log._census(backend)
    if census.actions == NO_ACTIONS:
        raise ValueError("this log has no actions; give the column that holds them, or use td for the states' values")
    steps, pairs = _number_pairs(log._steps, backend.threads)
    schedule = step_size(alpha, np.zeros(1, np.int64), census.updates.max(initial=0, keepdims=True), passes)
    q, tried = backend.kernels.q_from_steps(steps, pairs.first_pair, schedule, gamma, passes, backend.threads)
    return _result(census.states, census.actions, pairs, q, tried, passes * census.updates, census.final, gamma)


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
    chosen, gamma = select(backend, threads), checks.fraction("gamma", gamma)
    passes, epsilon = checks.whole("passes", passes, 1), checks.fraction("epsilon", epsilon)
    if isinstance(log_or_mdp, Log):
        if (episodes, seed, max_steps) != (None, None, None):
            raise ValueError("episodes, seed and max_steps are for acting in a model; a log takes passes")
        return _from_log(in_memory(log_or_mdp, "q_learning"), alpha, gamma, passes, chosen)

    mdp = checks.instance("log_or_mdp", log_or_mdp, MDP, "Episodes or an MDP")
    if episodes is None or passes != 1:
        raise ValueError("acting in a model takes episodes, the number to play, and not passes")
    table, n_episodes = playable_table(mdp, chosen), checks.whole("episodes", episodes, 1)
    start = mdp._start_lottery(None, table)
    if max_steps is None:
        refuse_endless(table, None, start, mdp._states, "give max_steps to cut episodes off", chosen)
    settings = (
        gamma,
        epsilon,
        n_episodes,
        checks.seed_of(seed),
        step_cap(max_steps),
        max_steps or PATIENCE[backend],
        chosen.threads,
    )
    q, tries = with_enough_step_sizes(
        lambda schedule: chosen.kernels.q_by_acting(table, start, schedule(alpha), *settings), 4096
    )
    final = final_states(np.flatnonzero(np.diff(table.first_pair) == 0), table.target, table.n_states)
    visits = np.diff(offsets_of(tries, np.int64)[table.first_pair])
    return _result(
        mdp._states, mdp._actions, _pairs(table.first_pair, table.action), q, tries > 0, visits, final, gamma
    )
