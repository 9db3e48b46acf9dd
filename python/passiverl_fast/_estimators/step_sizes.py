"""The forms of `alpha`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from .. import _checks as checks
from .._kernels.arrays import Array, Floats, Integers, ShortSchedule, StepSize

Alpha = float | Callable[[int], float]
T = TypeVar("T")


@dataclass(frozen=True)
class Harmonic:
    c: float

    def __call__(self, n: int) -> float:
        return self.c / (self.c - 1 + n)


def harmonic(c: float) -> Harmonic:
    """The step size c / (c - 1 + n) on a state's n-th visit. The textbook uses c = 60; c = 1 takes plain means."""
    if checks.positive("c", c) - 1 + 1 <= 0:
        raise ValueError(f"c is too close to 0: {c!r}")
    return Harmonic(float(c))


def _tabulate(alpha: Callable[[int], float], visits: Array) -> Floats:
    size = int(visits.max(initial=1))
    checks.room_for(8 * size + 40 * len(visits), f"the step sizes of {size:,} visits")
    sizes = checks.finite_numbers("alpha", list(map(alpha, visits.tolist())), lambda row: f"visit {visits[row]}")
    if (is_off := (sizes < 0) | (sizes > 1)).any():
        raise ValueError(
            f"alpha must lie in [0, 1], but on visit {visits[is_off.argmax()]} it is {sizes[is_off.argmax()]}"
        )
    table = np.zeros(size)
    table[visits - 1] = sizes
    return table


def step_size(alpha: Alpha, before: Integers, more: Integers, passes: int = 1) -> StepSize:
    """A function is called once for each visit number that some state will reach, going on from `before`."""
    if isinstance(alpha, Harmonic):
        return StepSize(harmonic=alpha.c)
    if not callable(alpha):
        if not 0 < checks.number("alpha", alpha) <= 1:
            raise ValueError(f"alpha must lie in (0, 1], not {checks.show(alpha)}")
        return StepSize(constant=float(alpha))
    most = int(before.max(initial=0)) + passes * int(more.max(initial=0))
    checks.room_for(64 * most, f"the step sizes of {most:,} visits")
    states_needing = np.cumsum(
        np.bincount(before, minlength=most + 1) - np.bincount(before + passes * more, minlength=most + 1)
    )
    return StepSize(table=_tabulate(alpha, np.flatnonzero(states_needing) + 1))


def with_enough_step_sizes(run: Callable[[Callable[[Alpha], StepSize]], T], visits: int) -> T:
    """For kernels whose visit counts are not known beforehand: runs again with longer tables until they suffice."""
    while True:
        try:
            return run(partial(step_size, before=np.zeros(1, np.int64), more=np.array([visits])))
        except ShortSchedule:
            visits *= 4
