"""The kernels as the textbook gives them: slow, and short enough to check by eye."""

from .counting import agreement, count, recurrence, sum_returns
from .curves import learning_curves
from .learning import linear_td, q_by_acting, q_from_steps, td
from .model import can_end, reachable
from .sampling import sample
from .solving import solve, sweep

__all__ = [
    "agreement",
    "can_end",
    "count",
    "learning_curves",
    "linear_td",
    "q_by_acting",
    "q_from_steps",
    "reachable",
    "recurrence",
    "sample",
    "solve",
    "sum_returns",
    "sweep",
    "td",
]
