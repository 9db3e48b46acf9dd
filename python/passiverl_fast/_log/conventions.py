"""What a log's roles say about its steps, beyond the numbers in them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._errors import InputError
from .._kernels.arrays import Flags, Floats, Steps
from .._labels.encoding import encode
from .._labels.labels import Label, Labels
from .matching import marks


class Conventions(NamedTuple):
    has_durations: bool = False  # from a column of times
    pays_time: bool = False  # the rewards are those durations
    period: float | None = None  # how long every row lasts, if the time is a number
    arrivals: tuple[Label, ...] = ()  # endings that count when they are reached at exactly the horizon
    silence_is_unclear: bool = False  # nothing says whether a cut-off episode went on
    has_groups: bool = False  # the first part of each state is its episode's group

    @classmethod
    def shared_by(cls, parts: Sequence[Conventions]) -> Conventions:
        if len({part.pays_time for part in parts}) > 1:
            raise ValueError("a model of elapsed times cannot be added to a model of other rewards")
        if len({(part.has_durations, part.period) for part in parts}) > 1:
            raise ValueError("models cannot be added unless their logs tell time in the same way")
        if len({part.has_groups for part in parts}) > 1:
            raise ValueError("a model with groups cannot be added to one without")
        arrivals = tuple(dict.fromkeys(label for part in parts for label in part.arrivals))
        return parts[0]._replace(arrivals=arrivals, silence_is_unclear=any(part.silence_is_unclear for part in parts))

    def is_arrival(self, states: Labels) -> Flags:
        if not self.has_groups:
            return marks(states, list(self.arrivals))[:-1]
        inner = encode("state", self.without_group(states))
        return np.asarray(marks(inner.labels, list(self.arrivals))[inner.codes])

    def without_group(self, states: Labels) -> list[Label]:
        return [state[1] if len(state) == 2 else state[1:] for state in states] if self.has_groups else list(states)

    def gamma_of_a_step(self, gamma: float) -> float:
        """Where steps have durations it is 1, and each has a discount of its own."""
        return 1.0 if self.has_durations else gamma if self.period is None else float(gamma**self.period)

    def constant_gamma(self, gamma: float, call: str) -> float:
        """For a learner that has one discount for all steps."""
        if self.has_durations and gamma < 1:
            raise InputError("{} cannot discount by a column of times; use a {gamma} of 1, or leave out {time}", call)
        return self.gamma_of_a_step(gamma)

    def discounted(self, steps: Steps, gamma: float) -> Steps:
        if steps.duration is None or not self.has_durations or gamma == 1:
            return steps
        reward = accrued(steps.duration, gamma) if self.pays_time else steps.reward
        return steps._replace(reward=reward, discount=gamma**steps.duration)


def accrued(duration: Floats, gamma: float) -> Floats:
    """What that much time is worth when it is discounted as it passes."""
    if gamma in (0, 1):
        return duration if gamma else np.zeros_like(duration)
    return np.asarray(np.expm1(np.log(gamma) * duration) / np.log(gamma))
