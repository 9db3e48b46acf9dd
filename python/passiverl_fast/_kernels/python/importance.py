"""Per-decision importance sampling."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..arrays import Flags, Floats, Integers, Lags, Steps
from .steps import discounts_of


def _visits(steps: Steps, lags: Lags, gamma: float) -> Iterator[tuple[int, slice, Floats, Floats, float]]:
    """Each counted visit, its cohort's lags, the weight and weighted reward at each, and the weight it ends with."""
    discounts = np.array(discounts_of(steps, gamma))
    for begin, end in pairwise(steps.offsets.tolist()):
        for visit in np.flatnonzero(lags.share[begin:end]) + begin:
            later = slice(visit, min(end, visit + lags.most))
            first = lags.first[lags.cohort[visit]]
            weight = lags.share[visit] * np.cumprod(lags.ratio[later])
            paid = weight * np.cumprod(np.append(1, discounts[later][:-1])) * steps.reward[later]
            yield visit, slice(first, first + len(weight)), weight, paid, weight[-1] * (later.stop == end)


@np.errstate(all="ignore")
def sum_by_lag(
    steps: Steps, lags: Lags, gamma: float, is_first: Flags, copies: Integers | None, reach: int, threads: int
) -> tuple[Floats, Floats, Floats, Floats]:
    alive, rewards, ended = np.zeros((3, lags.first[-1]))
    whole = np.zeros((len(lags.first) - 1, 4))
    repeats = np.ones(len(is_first)) if copies is None else steps.for_each_step(copies)
    for visit, cells, weight, paid, last in _visits(steps, lags, gamma):
        alive[cells] += weight
        rewards[cells] += paid
        ended[cells.stop] += last
        if is_first[visit]:
            reached = weight[:reach][-1]
            whole[lags.cohort[visit]] += repeats[visit], lags.share[visit], reached, reached**2 / repeats[visit]
    return alive, rewards, ended, whole.ravel()


@np.errstate(all="ignore")
def weigh_by_lag(
    steps: Steps, lags: Lags, gamma: float, per_reward: Floats, per_weight: Floats, once_ended: Floats, threads: int
) -> Floats:
    sums = np.zeros(len(steps.state))
    for visit, cells, weight, paid, last in _visits(steps, lags, gamma):
        sums[visit] = per_reward[cells] @ paid + per_weight[cells] @ weight + once_ended[cells.stop] * last
    return sums
