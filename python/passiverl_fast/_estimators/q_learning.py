"""Q-learning: Q(s, a) += alpha (r + gamma max over b of Q(s', b) - Q(s, a)) (Watkins, 1989)."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._errors import Diverged
from .._kernels import Backend, building
from .._kernels.arrays import Codes, Flags, Floats, Integers, Steps, Table, offsets_of
from .._labels.labels import NO_ACTIONS
from .._log.data import LogData, in_turn
from .._model.assembly import Model
from .sampling import CUT_THEM_OFF, refuse_endless, step_cap
from .step_sizes import Alpha, step_size, with_enough_step_sizes

# Without max_steps, an episode this long is taken to be stuck in a loop that the agent has come to like.
PATIENCE = {"native": 10**8, "python": 10**6}


def _pairs(first_pair: Codes, action: Codes) -> Table:
    nothing = np.zeros(0)
    return Table(first_pair, action, action[:0], action[:0], nothing, nothing)


class Learned(NamedTuple):
    pairs: Table  # with no outcomes
    q: Floats  # NaN where untried
    best: Codes
    values: Floats
    visits: Integers


def _number_pairs(steps: Steps) -> tuple[Steps, Table]:
    """Every state gets every action or, where that would be wasteful, only those that it took."""
    n, n_actions = steps.n_states, steps.n_actions
    if n * n_actions <= min(len(steps.state) + 2**16, 2**31 - 1):
        first_pair = np.arange(n + 1, dtype=np.int32) * np.int32(n_actions)
        return steps, _pairs(first_pair, np.tile(np.arange(n_actions, dtype=np.int32), n))
    keys, pair, _ = building.encode_integers(steps.state * np.int64(n_actions) + steps.actions())
    first_pair = offsets_of(np.bincount(keys // n_actions, minlength=n))
    return steps._replace(action=pair - first_pair[steps.state]), _pairs(
        first_pair, (keys % n_actions).astype(np.int32)
    )


def _greedy(pairs: Table, q: Floats, tried: Flags, visits: Integers, terminal: Integers, backend: Backend) -> Learned:
    if np.count_nonzero(np.isfinite(q) & tried) != np.count_nonzero(tried):
        raise Diverged("the action values grew past float64; scale the rewards down")
    np.putmask(q, ~tried, np.nan)
    best = backend.kernels.best_pairs(pairs.first_pair, q, backend.threads)
    values = np.where(best < 0, np.nan, q[best] if len(q) else np.nan)
    values[terminal] = 0.0
    return Learned(pairs, q, best, values, visits)


def from_log(log: LogData, alpha: Alpha, gamma: float, passes: int, backend: Backend) -> Learned:
    updates = log.by_state.closed_steps
    if log.actions == NO_ACTIONS:
        raise ValueError("this log has no actions; give the column that holds them, or use td for the states' values")
    steps, pairs = _number_pairs(in_turn(log.steps, "q_learning"))
    schedule = step_size(alpha, np.zeros(1, np.int64), updates.max(initial=0, keepdims=True), passes)
    q, tried = backend.kernels.q_from_steps(steps, pairs.first_pair, schedule, gamma, passes, backend.threads)
    return _greedy(pairs, q, tried, passes * updates, log.by_state.terminal, backend)


def by_acting(
    model: Model,
    alpha: Alpha,
    gamma: float,
    epsilon: float,
    episodes: int,
    seed: int,
    max_steps: int | None,
    backend: Backend,
) -> Learned:
    table = model.table
    start = model.start_lottery()
    if max_steps is None:
        refuse_endless(model, None, CUT_THEM_OFF, backend)
    settings = gamma, epsilon, episodes, seed, step_cap(max_steps), max_steps or PATIENCE[backend.name], backend.threads
    q, tries = with_enough_step_sizes(
        lambda schedule: backend.kernels.q_by_acting(table, start, schedule(alpha), *settings), 4096
    )
    visits = np.diff(offsets_of(tries, np.int64)[table.first_pair])
    return _greedy(_pairs(table.first_pair, table.action), q, tries > 0, visits, model.terminal_states(), backend)
