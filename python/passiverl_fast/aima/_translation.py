"""From a textbook model to one of ours. Scripts change their models between calls, so nothing is kept."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._api.mdp import MDP
from .._checks import show
from .._labels.encoding import Coded
from .._labels.labels import Label, Labels, objects

# aima-python lets three chances of 0.333 pass.
SUM_TOLERANCE = 1.001e-3


class Translation(NamedTuple):
    """The model's actions are places in each state's list of `actions`. An exit pays its reward and ends."""

    model: MDP
    states: list[Label]
    actions: list[Sequence[Label]]
    rewards: list[float]
    is_exit: list[bool]


def _outcomes(mdp: Any, state: Label, action: Label) -> list[tuple[float, Label]]:
    listed = list(mdp.T(state, action))
    total = sum(chance for chance, _ in listed)
    if any(chance < 0 for chance, _ in listed) or not (total == 0 or abs(total - 1) <= SUM_TOLERANCE):
        raise ValueError(
            f"T({show(state)}, {show(action)}) is {show(listed)}; the probabilities must be at least 0 and sum to 1"
        )
    return [(chance / total, ahead) for chance, ahead in listed if chance]


def translate(
    mdp: Any,
    roots: Iterable[Label],
    actions_of: Callable[[Label], Iterable[Label]],
    reward_of: Callable[[Label], float],
) -> Translation:
    """The states that `roots` can reach, in the order found. One with no actions, or no outcomes, is an exit."""
    states = list(dict.fromkeys(roots))
    if not states:
        raise ValueError("the model has no states")
    codes = {state: code for code, state in enumerate(states)}
    actions: list[Sequence[Label]] = []
    rewards, is_exit, rows = [], [], []
    for code, state in enumerate(states):  # the list grows as states are found
        offered = list(actions_of(state))
        outcomes = [_outcomes(mdp, state, action) for action in offered]
        actions.append(offered or [None])
        reward = reward_of(state)
        rewards.append(reward)
        is_exit.append(not any(outcomes))
        for place, listed in enumerate(outcomes or [[]]):
            for chance, ahead in listed or [(1.0, state)]:
                if codes.setdefault(ahead, len(states)) == len(states):
                    states.append(ahead)
                rows.append((code, place, codes[ahead], chance, reward, not listed))
    labels = Labels(objects(states))
    here, taken, there, chances, paid, ends = zip(*rows, strict=True)
    model = MDP.from_transitions(
        Coded(labels, np.array(here, np.int32)),  # type: ignore[arg-type]
        np.array(taken),
        Coded(labels, np.array(there, np.int32)),  # type: ignore[arg-type]
        chances,
        paid,
        ends,
    )
    return Translation(model, states, actions, rewards, is_exit)
