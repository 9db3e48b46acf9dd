"""The models and logs on which the speed targets are stated, as plain NumPy arrays.

Sizes and seeds are parameters: the targets hold for the families, not for one instance.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Table(NamedTuple):
    """A model, one entry per transition, sorted by (state, action). Terminal states have none."""

    state: np.ndarray
    action: np.ndarray
    next_state: np.ndarray
    probability: np.ndarray
    reward: np.ndarray
    n_states: int


class Log(NamedTuple):
    """Recorded steps, episode after episode. The last step of each episode is terminated."""

    episode: np.ndarray
    state: np.ndarray
    action: np.ndarray
    reward: np.ndarray
    next_state: np.ndarray
    terminated: np.ndarray
    n_states: int


def garnet(n_states: int, n_actions: int = 5, branching: int = 10, seed: int = 0) -> Table:
    """A random model: mixes fast, has no locality, never ends."""
    rng = np.random.default_rng(seed)
    rows = n_states * n_actions
    weight = rng.exponential(size=(rows, branching))
    return Table(
        np.repeat(np.arange(n_states), n_actions * branching),
        np.tile(np.repeat(np.arange(n_actions), branching), n_states),
        np.sort(rng.integers(n_states, size=(rows, branching)), axis=1).ravel(),
        (weight / weight.sum(axis=1, keepdims=True)).ravel(),
        np.repeat(rng.normal(size=rows), branching),
        n_states,
    )


def slippery_grid(side: int, pits: float = 0.01, seed: int = 0) -> Table:
    """A square 0.8/0.1/0.1 grid with one goal and scattered pits: value has far to travel."""
    rng = np.random.default_rng(seed)
    n = side * side
    exit_reward = np.where(rng.random(n) < pits, -2.0, 0.0)
    exit_reward[rng.integers(n)] = 1.0
    live = np.flatnonzero(exit_reward == 0)
    row, col = np.divmod(live, side)
    moves = np.stack(
        [
            np.clip(row + dr, 0, side - 1) * side + np.clip(col + dc, 0, side - 1)
            for dr, dc in ((-1, 0), (0, 1), (1, 0), (0, -1))
        ],
        axis=1,
    )
    next_state = moves[:, (np.arange(4)[:, None] + [0, 1, 3]) % 4].ravel()
    return Table(
        np.repeat(live, 12),
        np.tile(np.repeat(np.arange(4), 3), live.size),
        next_state,
        np.tile([0.8, 0.1, 0.1], 4 * live.size),
        exit_reward[next_state] - 0.5 / side,
        n,
    )


def tandem_queue(capacity: int, arrival: float = 0.29) -> Table:
    """Two queues in series near saturation, with a costly fast mode each: mixes slowly."""
    side = capacity + 1
    first, second = np.divmod(np.arange(side * side), side)
    here = first * side + second
    targets = np.stack(
        [
            np.where(first < capacity, here + side, here),
            np.where((first > 0) & (second < capacity), here - side + 1, here),
            np.where(second > 0, here - 1, here),
            here,
        ],
        axis=1,
    )
    modes = [(0.27, 0.27, 0.0), (0.34, 0.27, 0.3), (0.27, 0.34, 0.3), (0.34, 0.34, 0.6)]
    probability = np.array([[arrival, a, b, 1 - arrival - a - b] for a, b, _ in modes])
    cost = (first + 2 * second)[:, None] / capacity + np.array([c for *_, c in modes])
    return Table(
        np.repeat(here, 16),
        np.tile(np.repeat(np.arange(4), 4), here.size),
        np.tile(targets, 4).ravel(),
        np.tile(probability.ravel(), here.size),
        np.repeat(-cost.ravel() / capacity, 4),
        here.size,
    )


def clickstream(n_steps: int, n_states: int, n_actions: int = 4, seed: int = 0) -> Log:
    """Sessions of about 20 steps over pages with heavy-tailed popularity and 16 links each."""
    rng = np.random.default_rng(seed)
    page = rng.permutation(n_states)

    def popular(size: int | tuple[int, int]) -> np.ndarray:
        return page[(n_states * rng.random(size) ** 3).astype(np.int64)]

    links, worth = popular((n_states, 16)), rng.random(n_states)
    length = rng.geometric(1 / 20, size=max(1, n_steps // 20))
    end = np.cumsum(length)
    state, next_state = np.empty(end[-1], np.int64), np.empty(end[-1], np.int64)
    at, here = end - length, popular(length.size)
    stop = end
    while at.size:
        there = links[here, (16 * rng.random(at.size) ** 2).astype(np.int64)]
        state[at], next_state[at] = here, there
        going = at + 1 < stop
        at, here, stop = at[going] + 1, there[going], stop[going]
    terminated = np.zeros(state.size, bool)
    terminated[end - 1] = True
    bought = terminated & (rng.random(state.size) < worth[state])
    reward = np.where(bought, rng.gamma(2.0, 20.0, state.size), -0.05)
    episode = np.repeat(np.arange(length.size), length)
    action = rng.integers(n_actions, size=state.size)
    return Log(episode, state, action, reward, next_state, terminated, n_states)


def inventory(capacity: int, largest_order: int = 8, seed: int = 0) -> Table:
    """Stock with a fixed cost to order and a season that turns slowly: neither a grid nor fast to mix."""
    rng = np.random.default_rng(seed)
    seasons, demands = 12, 6
    season, stock, order, demand, turns = np.indices((seasons, capacity + 1, largest_order + 1, demands, 2)).reshape(
        5, -1
    )
    filled = np.minimum(stock + order, capacity)
    sold = np.minimum(filled, demand)
    return Table(
        season * (capacity + 1) + stock,
        order,
        (season + turns) % seasons * (capacity + 1) + filled - sold,
        rng.dirichlet(np.ones(demands), seasons)[season, demand] * np.where(turns, 0.02, 0.98),
        3.0 * sold - 2.0 * (order > 0) - order * rng.uniform(0.5, 2, seasons)[season] - 0.002 * filled,
        seasons * (capacity + 1),
    )


def dense(n_states: int, n_actions: int = 4, seed: int = 0) -> Table:
    """Every state leads to every state."""
    rng = np.random.default_rng(seed)
    state, action, next_state = np.indices((n_states, n_actions, n_states)).reshape(3, -1)
    probability = rng.dirichlet(np.ones(n_states), n_states * n_actions).ravel()
    return Table(
        state, action, next_state, probability, np.repeat(rng.normal(size=n_states * n_actions), n_states), n_states
    )


def deep_chain(n_states: int, seed: int = 0) -> Table:
    """A line to walk down, slowly and cheaply or fast and dearly, sometimes slipping back."""
    rng = np.random.default_rng(seed)
    state, action, back = np.indices((n_states - 1, 2, 2)).reshape(3, -1)
    forward = np.where(action, 0.9, 0.7)
    cost = np.where(action, rng.uniform(1, 3, n_states)[state], 1.0)
    return Table(
        state,
        action,
        np.maximum(state + 1 - 2 * back, 0),
        np.where(back, 1 - forward, forward),
        -cost / n_states,
        n_states,
    )


def _table(*columns: np.ndarray | float, keep: np.ndarray | bool = True) -> Table:
    *parts, kept = np.broadcast_arrays(*columns, keep)
    parts = [part[kept & (parts[3] > 0)] for part in parts]
    return Table(*parts, int(parts[2].max()) + 1)


def _drifting(n: int, spread: float) -> tuple[np.ndarray, np.ndarray]:
    """n positive levels whose logarithm reverts to 0, and the chance of going from each to each."""
    level = np.linspace(-3, 3, n) * spread / np.sqrt(1 - 0.9**2)
    chance = np.exp(-(((level - 0.9 * level[:, None]) / spread) ** 2) / 2)
    return np.exp(level), chance / chance.sum(axis=1, keepdims=True)


def savings(assets: int = 300, incomes: int = 7) -> Table:
    """A household chooses next year's assets: hundreds of actions. Discount 0.96."""
    (income, chance), held = _drifting(incomes, 0.1), np.linspace(0, 30, assets)
    i, y, a, z = np.ix_(range(assets), range(incomes), range(assets), range(incomes))
    spent = income[y] + 1.03 * held[i] - held[a]
    return _table(i * incomes + y, a, a * incomes + z, chance[y, z], np.log(np.maximum(spent, 1e-9)), keep=spent > 0)


def job_search(wages: int = 500) -> Table:
    """Offers are correlated and jobs end: a dense component that mixes slowly. Discount 0.99."""
    wage, chance = _drifting(wages, 0.2)
    employed, i, a, j = np.ix_(range(2), range(wages), range(2), range(wages + 1))
    works = (employed == 1) | (a == 1)
    p = np.where(j < wages, np.c_[chance, np.zeros(wages)][i, j] * np.where(works, 0.05, 1), 0.95 * works)
    after, paid = np.where(j < wages, j, wages + i), np.where(works, wage[i], 1.0)
    return _table(employed * wages + i, a, after, p, paid, keep=employed + a < 2)


def car_rental(cars: int = 20) -> Table:
    """Sutton and Barto's example 4.2: every action can lead to every state. Discount 0.9."""
    from scipy.stats import poisson

    def capped(mean: float, cap: int) -> np.ndarray:
        return np.r_[poisson.pmf(np.arange(cap), mean), poisson.sf(cap - 1, mean)]

    def lot(rented: float, returned: float) -> tuple[np.ndarray, np.ndarray]:
        chance, income = np.zeros((cars + 1, cars + 1)), np.zeros(cars + 1)
        for n in range(cars + 1):
            for k, p in enumerate(capped(rented, n)):
                income[n] += 10 * k * p
                chance[n, n - k :] += p * capped(returned, cars - n + k)
        return chance, income

    (first, first_income), (second, second_income), side = lot(3, 3), lot(4, 2), cars + 1
    x, y, a, u, v = np.ix_(range(side), range(side), range(11), range(side), range(side))
    left, right = np.clip(x - a + 5, 0, cars), np.clip(y + a - 5, 0, cars)
    income = first_income[left] + second_income[right] - 2 * abs(a - 5)
    return _table(
        x * side + y, a, u * side + v, first[left, u] * second[right, v], income, keep=(a - 5 <= x) & (5 - a <= y)
    )
