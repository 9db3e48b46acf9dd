"""A log as lists of steps."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from ..arrays import Steps

Step = tuple[int, int, float, int]  # state, action, reward, target


def episodes_of(steps: Steps) -> Iterator[list[Step]]:
    for (begin, end), last in zip(pairwise(steps.offsets.tolist()), steps.last.tolist(), strict=True):
        rows = slice(begin, end)
        states = steps.state[rows].tolist()
        yield list(
            zip(states, steps.actions(rows).tolist(), steps.reward[rows].tolist(), [*states[1:], last], strict=True)
        )


def discounts_of(steps: Steps, gamma: float) -> list[float]:
    discounts: list[float] = [gamma] * len(steps.state) if steps.discount is None else steps.discount.tolist()
    return discounts


def complete_steps(steps: Steps) -> Iterator[list[Step]]:
    """The episodes without the steps whose next state is missing."""
    for episode in episodes_of(steps):
        yield [step for step in episode if step[3] != steps.n_states]
