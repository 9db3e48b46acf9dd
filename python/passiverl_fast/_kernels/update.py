"""The temporal-difference update in plain Python, for the reference kernels and for agents that learn step by step."""


def updated(here: float, alpha: float, reward: float, gamma: float, ahead: float) -> float:
    """V(s) + alpha (r + gamma V(s') - V(s))."""
    return here + alpha * (reward + gamma * ahead - here)
