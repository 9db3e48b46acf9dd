"""The kernels as the textbook gives them: slow, and short enough to check by eye."""

from .counting import count, first_visits, merge_counts, recurrence, returns, sum_returns
from .curves import learning_curves
from .horizon import horizon_returns, solve_renewal
from .importance import sum_by_lag, weigh_by_lag
from .influence import (
    censoring_weights,
    episode_moments,
    power_sums,
    running_sums,
    solve_many,
    sparse_product,
    sum_by_group,
    sum_squares,
    td_errors,
)
from .learning import best_pairs, linear_td, q_by_acting, q_from_steps, td
from .model import can_end, end_components, reachable
from .sampling import sample
from .solving import solve, sweep

__all__ = [
    "best_pairs",
    "can_end",
    "censoring_weights",
    "count",
    "end_components",
    "episode_moments",
    "first_visits",
    "horizon_returns",
    "learning_curves",
    "linear_td",
    "merge_counts",
    "power_sums",
    "q_by_acting",
    "q_from_steps",
    "reachable",
    "recurrence",
    "returns",
    "running_sums",
    "sample",
    "solve",
    "solve_many",
    "solve_renewal",
    "sparse_product",
    "sum_by_group",
    "sum_by_lag",
    "sum_returns",
    "sum_squares",
    "sweep",
    "td",
    "td_errors",
    "weigh_by_lag",
]
