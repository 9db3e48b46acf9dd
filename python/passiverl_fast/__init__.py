"""What each state is worth, from recordings of an agent that follows a fixed policy."""

from . import aima, worlds
from ._algorithms.adp import adp, estimate_model
from ._algorithms.curves import LearningCurves, learning_curves
from ._algorithms.direct import direct_utility
from ._algorithms.features import tiles
from ._algorithms.linear import LinearValues, linear_td
from ._algorithms.q_learning import q_learning
from ._algorithms.record import record
from ._algorithms.sampling import sample
from ._algorithms.solving import evaluate, value_iteration
from ._algorithms.step_sizes import harmonic
from ._algorithms.td import td
from ._algorithms.trust import compare, interval, td_errors
from ._data.episodes import Episodes
from ._data.estimated import EstimatedMDP
from ._data.mdp import MDP
from ._data.results import ActionValues, Estimate, Solution
from ._data.rewards import elapsed
from ._data.scan import Scan, scan

__version__ = "0.1.0"

__all__ = [
    "MDP",
    "ActionValues",
    "Episodes",
    "Estimate",
    "EstimatedMDP",
    "LearningCurves",
    "LinearValues",
    "Scan",
    "Solution",
    "adp",
    "aima",
    "compare",
    "direct_utility",
    "elapsed",
    "estimate_model",
    "evaluate",
    "harmonic",
    "interval",
    "learning_curves",
    "linear_td",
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
