"""The reward within a horizon."""

from __future__ import annotations

from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ..arrays import Flags, Floats, RenewalEquations, Steps, owners, sums
from .steps import discounts_of


def horizon_returns(
    steps: Steps, horizon: float, gamma: float, at_horizon: Floats, threads: int
) -> tuple[Floats, Floats]:
    returns = []
    watched = []
    discount = discounts_of(steps, gamma)
    reward = steps.reward.tolist()
    duration = [1.0] * len(reward) if steps.duration is None else steps.duration.tolist()
    for (begin, end), last in zip(pairwise(steps.offsets.tolist()), steps.last.tolist(), strict=True):
        for visit in range(begin, end):
            times = list(accumulate(duration[visit:end], initial=0.0))
            total = 0.0
            factor = 1.0
            for t, time in zip(range(visit, end), times, strict=False):
                if time < horizon * (1 - 1e-9):
                    total += factor * reward[t]
                elif time <= horizon * (1 + 1e-9) and t == end - 1 and last < 0:
                    total += at_horizon[steps.state[t]] * reward[t]
                factor *= discount[t]
            returns.append(total)
            watched.append(times[-1])
    return np.array(returns, np.float64), np.array(watched, np.float64)


def solve_renewal(equations: RenewalEquations, threads: int) -> Floats:
    return np.array([_solve_row(equations, row) for row in range(len(equations.total))])


def _solve_row(equations: RenewalEquations, row: int) -> Floats:
    state = owners(equations.first)
    target = equations.target
    whole, is_between = np.divmod(equations.lag, 2)
    total = np.where(equations.total[row] > 0, equations.total[row], np.inf)
    n = len(equations.first) - 1
    near = equations.near[row] / total[state]
    source = equations.source[row] / total
    far = equations.far[row] / total[state] if equations.far.size else np.zeros(len(near))

    def with_moves(moves: Flags) -> Any:
        matrix = sparse.csc_array((near[moves], (state[moves], target[moves])), shape=(n, n))
        return splu((sparse.eye_array(n) - matrix).tocsc())

    instant = with_moves(equations.lag == 0)
    quick = with_moves(whole == 0)
    at_horizon = instant.solve(source[0])
    kept = int(whole.max(initial=0)) + 2
    values = np.zeros((kept, n))  # by the grid steps left, modulo `kept`
    values[0] = instant.solve(source[1])
    for k in range(1, equations.grid_steps + 1):
        after = near * (whole > 0) * values[(k - whole) % kept, target] + far * values[(k - whole - 1) % kept, target]
        after = np.where(whole < k, after, near * at_horizon[target] * ((whole == k) & (is_between == 0)))
        values[k % kept] = quick.solve(source[min(k + 1, len(source) - 1)] + sums(state, after, n))
        if k > max(kept, len(source)) and (values == values[0]).all():
            break
    return np.asarray(values[equations.grid_steps % kept])
