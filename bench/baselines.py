"""What a skilled user writes today instead of using this library: Numba loops, SciPy, Polars.

Each takes the arrays of workloads.py, checks nothing, and returns the same answer as the library.
"""

from __future__ import annotations

import numba
import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg as sla

from workloads import Log, Table


def state_action_rows(t: Table) -> tuple[sp.csr_matrix, np.ndarray, np.ndarray, np.ndarray]:
    """P, R, state and action with one row per pair; terminal states loop with no reward."""
    ends = np.setdiff1d(np.arange(t.n_states), t.state)
    n_actions = t.action.max() + 1
    pair, row = np.unique(np.r_[t.state * n_actions + t.action, ends * n_actions], return_inverse=True)
    p = np.r_[t.probability, np.ones(ends.size)]
    matrix = sp.csr_matrix((p, (row, np.r_[t.next_state, ends])), shape=(pair.size, t.n_states))
    return matrix, np.bincount(row, p * np.r_[t.reward, np.zeros(ends.size)]), *np.divmod(pair, n_actions)


def chain(t: Table, policy: np.ndarray) -> tuple[np.ndarray, ...]:
    """The policy's rows in the form that `sample` walks."""
    keep = t.action == policy[t.state]
    first = np.searchsorted(t.state[keep], np.arange(t.n_states + 1))
    total = np.cumsum(t.probability[keep])
    cumulative = total - np.repeat(np.r_[0, total][first[:-1]], np.diff(first))
    return first, cumulative, t.next_state[keep].astype(np.int32), t.reward[keep], policy.astype(np.int32)


@numba.njit(parallel=True)
def sample(first, cumulative, target, payoff, policy, starts, episodes, max_steps, room, parts):
    """Episodes on `parts` threads, each into its own slice of `room` steps."""
    state = np.empty((parts, room), np.int32)
    action, next_state = np.empty_like(state), np.empty_like(state)
    reward = np.empty((parts, room))
    ends = np.empty((parts, episodes // parts), np.int64)
    for part in numba.prange(parts):
        n = 0
        for episode in range(episodes // parts):
            s = starts[int(np.random.random() * starts.size)]
            for _ in range(min(max_steps, room - n)):
                k, last = first[s], first[s + 1] - 1
                if last < k:
                    break
                u = np.random.random()
                while k < last and cumulative[k] < u:
                    k += 1
                state[part, n], action[part, n] = s, policy[s]
                s = target[k]
                next_state[part, n], reward[part, n] = s, payoff[k]
                n += 1
            ends[part, episode] = n
    return state, action, reward, next_state, ends


@numba.njit
def td(state, reward, next_state, terminated, n_states, gamma, alpha):
    value = np.zeros(n_states)
    for t in range(state.size):
        ahead = 0.0 if terminated[t] else value[next_state[t]]
        value[state[t]] += alpha * (reward[t] + gamma * ahead - value[state[t]])
    return value


@numba.njit
def direct_utility(state, reward, terminated, n_states, gamma):
    total, visits, ahead = np.zeros(n_states), np.zeros(n_states), 0.0
    for t in range(state.size - 1, -1, -1):
        ahead = reward[t] + (0.0 if terminated[t] else gamma * ahead)
        total[state[t]] += ahead
        visits[state[t]] += 1
    return total / visits


def count_polars(frame):
    """Count and mean reward of each (state, action, next state, terminated), sorted."""
    import polars as pl

    keys = ["state", "action", "next_state", "terminated"]
    return frame.group_by(keys).agg(pl.len(), pl.col("reward").mean()).sort(keys)


def count_scipy(log: Log) -> sp.csr_matrix:
    """The same, with counts in the real part and reward sums in the imaginary part."""
    n_actions = int(log.action.max()) + 1
    at = (log.state * n_actions + log.action, np.where(log.terminated, log.n_states, log.next_state))
    return sp.csr_matrix((1 + 1j * log.reward, at), shape=(log.n_states * n_actions, log.n_states + 1))


def adp_scipy(log: Log, gamma: float) -> np.ndarray:
    n, going = log.n_states, ~log.terminated
    visits = np.maximum(np.bincount(log.state, minlength=n), 1)
    counts = sp.csr_matrix((np.ones(going.sum()), (log.state[going], log.next_state[going])), shape=(n, n))
    system = sp.eye(n, format="csr") - sp.diags(gamma / visits) @ counts
    value, failed = sla.bicgstab(system, np.bincount(log.state, log.reward, n) / visits, rtol=1e-9)
    if failed:
        raise ArithmeticError("BiCGSTAB did not converge")
    return value


@numba.njit(parallel=True)
def td_curves(first, cumulative, target, payoff, start, truth, gamma, alphas, episodes, runs):
    """Mean RMS error after each episode for every step size, all learning from the same episodes."""
    live = np.flatnonzero(first[1:] > first[:-1])
    error = np.zeros((runs, episodes, alphas.size))
    for run in numba.prange(runs):
        value = np.zeros((truth.size, alphas.size))
        for episode in range(episodes):
            s = start
            while first[s] < first[s + 1]:
                k, u = first[s], np.random.random()
                while k < first[s + 1] - 1 and cumulative[k] < u:
                    k += 1
                for j in range(alphas.size):
                    value[s, j] += alphas[j] * (payoff[k] + gamma * value[target[k], j] - value[s, j])
                s = target[k]
            for s in live:
                for j in range(alphas.size):
                    error[run, episode, j] += (value[s, j] - truth[s]) ** 2
    return np.sqrt(error / live.size).sum(axis=0) / runs


@numba.njit
def td_lambda(state, reward, next_state, terminated, n_states, gamma, lam, alpha):
    """True online TD(lambda). Traces are kept only for the states of the current episode."""
    value, trace, live, n_live = np.zeros(n_states), np.zeros(n_states), np.empty(state.size, np.int64), 0
    ahead = 0.0
    for t in range(state.size):
        s = state[t]
        expected = ahead if n_live else value[s]
        ahead = 0.0 if terminated[t] else value[next_state[t]]
        if trace[s] == 0:
            live[n_live] = s
            n_live += 1
        trace[s] += alpha * (1 - trace[s])
        value[s] += alpha * (expected - value[s])
        error, decay = reward[t] + gamma * ahead - expected, 0.0 if terminated[t] else gamma * lam
        for i in range(n_live):
            value[live[i]] += trace[live[i]] * error
            trace[live[i]] *= decay
        if terminated[t]:
            n_live = 0
    return value


@numba.njit
def q_from_log(state, action, reward, next_state, terminated, n_states, n_actions, gamma, alpha):
    q = np.full((n_states, n_actions), -np.inf)
    for t in range(state.size):
        q[state[t], action[t]] = 0.0
    for t in range(state.size):
        ahead = 0.0
        if not terminated[t]:
            ahead = q[next_state[t], 0]
            for a in range(1, n_actions):
                ahead = max(ahead, q[next_state[t], a])
        q[state[t], action[t]] += alpha * (reward[t] + gamma * ahead - q[state[t], action[t]])
    return q


@numba.njit
def q_by_acting(target, probability, payoff, row_of, starts, gamma, alpha, epsilon, episodes, max_steps):
    """The first three are shaped (live state, action, outcome); `row_of` is -1 for a terminal state."""
    q = np.zeros(target.shape[:2])
    for _ in range(episodes):
        s = row_of[starts[int(np.random.random() * starts.size)]]
        for _ in range(max_steps):
            a = int(np.random.random() * q.shape[1]) if np.random.random() < epsilon else np.argmax(q[s])
            k, u = 0, np.random.random()
            while k < target.shape[2] - 1 and u >= probability[s, a, k]:
                u -= probability[s, a, k]
                k += 1
            following, ahead = row_of[target[s, a, k]], 0.0
            if following >= 0:
                ahead = q[following, 0]
                for b in range(1, q.shape[1]):
                    ahead = max(ahead, q[following, b])
            q[s, a] += alpha * (payoff[s, a, k] + gamma * ahead - q[s, a])
            s = following
            if s < 0:
                break
    return q


@numba.njit
def linear_td(features, state, reward, next_state, terminated, gamma, lam, alpha):
    weights, trace = np.zeros(features.shape[1]), np.zeros(features.shape[1])
    for t in range(state.size):
        here = ahead = 0.0
        for j in range(weights.size):
            here += weights[j] * features[state[t], j]
            ahead += weights[j] * features[next_state[t], j]
        error = reward[t] + (0.0 if terminated[t] else gamma * ahead) - here
        for j in range(weights.size):
            trace[j] = gamma * lam * trace[j] + features[state[t], j]
            weights[j] += alpha * error * trace[j]
        if terminated[t]:
            trace[:] = 0
    return weights


@numba.njit
def _scatter(state, reward, next_state, terminated, direct, adp, gamma, groups):
    """Squared surplus of each episode's returns, and TD errors summed by group of episodes."""
    squares, surplus, errors = np.zeros(direct.size), np.zeros(direct.size), np.zeros((direct.size, groups))
    end, episode = state.size, 0
    while end:
        t, ahead = end - 1, 0.0
        while t >= 0 and (t == end - 1 or not terminated[t]):
            s = state[t]
            ahead = reward[t] + gamma * ahead
            surplus[s] += ahead - direct[s]
            errors[s, episode % groups] += reward[t] + (0.0 if terminated[t] else gamma * adp[next_state[t]]) - adp[s]
            t -= 1
        for s in state[t + 1 : end]:
            squares[s] += surplus[s] ** 2
            surplus[s] = 0.0
        end, episode = t + 1, episode + 1
    return squares, errors


def intervals(log: Log, gamma: float, groups: int = 32) -> tuple[np.ndarray, ...]:
    """The direct and ADP values, then their standard errors by episode."""
    n, going = log.n_states, ~log.terminated
    visits = np.maximum(np.bincount(log.state, minlength=n), 1)
    counts = sp.csr_matrix((np.ones(going.sum()), (log.state[going], log.next_state[going])), shape=(n, n))
    system = sp.eye(n, format="csr") - sp.diags(gamma / visits) @ counts

    def solve(paid: np.ndarray, rtol: float) -> np.ndarray:
        return sla.bicgstab(system, paid / visits, rtol=rtol)[0]

    direct = direct_utility(log.state, log.reward, log.terminated, n, gamma)
    adp = solve(np.bincount(log.state, log.reward, n), 1e-9)
    squares, errors = _scatter(log.state, log.reward, log.next_state, log.terminated, direct, adp, gamma, groups)
    moved = np.array([solve(column, 1e-4) for column in errors.T])
    return direct, adp, np.sqrt(squares) / visits, np.sqrt((moved**2).sum(axis=0) * groups / (groups - 1))
