"""What each state is worth, from recordings of an agent that follows a fixed policy."""

from . import aima, worlds
from ._api.acting import q_learning, record, sample
from ._api.curves import LearningCurves, learning_curves
from ._api.decisions import Improvement, explain, improve, predict
from ._api.episodes import Episodes
from ._api.estimates import adp, direct_utility, estimate_model, td
from ._api.linear import LinearValues, linear_td
from ._api.logs import Scan, scan
from ._api.mdp import MDP, EstimatedMDP
from ._api.results import ActionValues, Estimate, Solution
from ._api.solving import average_reward, evaluate, value_iteration
from ._api.trust import compare, interval, td_errors
from ._estimators.features import tiles
from ._estimators.step_sizes import harmonic
from ._log.times import elapsed

__version__ = "0.1.0"

__all__ = [
    "MDP",
    "ActionValues",
    "Episodes",
    "Estimate",
    "EstimatedMDP",
    "Improvement",
    "LearningCurves",
    "LinearValues",
    "Scan",
    "Solution",
    "adp",
    "aima",
    "average_reward",
    "compare",
    "direct_utility",
    "elapsed",
    "estimate_model",
    "evaluate",
    "explain",
    "harmonic",
    "improve",
    "interval",
    "learning_curves",
    "linear_td",
    "predict",
    "q_learning",
    "record",
    "sample",
    "scan",
    "td",
    "td_errors",
    "tiles",
    "value_iteration",
    "worlds",
]
