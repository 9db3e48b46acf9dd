"""The interface of aima-python's `mdp` and `reinforcement_learning` modules (Russell and Norvig, 3rd edition)."""

from ._agents import PassiveADPAgent, PassiveDUEAgent, PassiveTDAgent
from ._models import MDP, GridMDP, sequential_decision_environment
from ._solving import best_policy, expected_utility, policy_evaluation, policy_iteration, value_iteration
from ._trials import run_single_trial, run_trials

__all__ = [
    "MDP",
    "GridMDP",
    "PassiveADPAgent",
    "PassiveDUEAgent",
    "PassiveTDAgent",
    "best_policy",
    "expected_utility",
    "policy_evaluation",
    "policy_iteration",
    "run_single_trial",
    "run_trials",
    "sequential_decision_environment",
    "value_iteration",
]
