"""What intervals need of the direct estimates' influences. The sums of a log's pieces add up."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._kernels import Backend
from .._kernels.arrays import Floats, Integers, Steps, Terms
from .._log.data import Log
from .._log.groups import Dealing

FEWEST_DIFFERING = 5


class OfVisits(NamedTuple):
    """A piece's influence on some estimates."""

    terms: Terms
    returns: Floats  # one for each term
    lowest: float
    highest: float
    moved: Floats | None = None  # by each group, through what its episodes tell about others

    @classmethod
    def of_starts(cls, numbers: Floats, returns: Floats, mean: float, total: float, moved: Floats | None) -> OfVisits:
        """One term for each episode. Those whose number is NaN take no part, and `total` is the others' weight."""
        n = len(numbers)
        known = np.where(np.isnan(numbers), mean, numbers)
        terms = Terms(np.arange(n + 1), np.zeros(n, np.int32), known, np.array([mean]), np.array([1 / total]))
        return cls(terms, returns, float(returns.min()), float(returns.max()), moved)


class InfluenceSums(NamedTuple):
    lowest: float
    highest: float
    powers: Floats  # the second to fourth, of each episode's influence in multiples of `unit`
    episodes: Integers
    differing: Integers  # roughly how many of them have another return than the commonest, up to a few
    commonest: Floats
    of_groups: Floats

    @property
    def unit(self) -> float:
        return _unit(self.lowest, self.highest)


def _unit(lowest: float, highest: float) -> float:
    """The largest return. Powers of its multiples stay in range."""
    return max(highest, -lowest) or 1.0


def _tolerance(unit: float, slack: float) -> float:
    """Returns that differ by no more count as the same."""
    return 1e-13 * unit + slack


def _summed(
    of_steps: Callable[[Steps], OfVisits], dealing: Dealing, slack: float, backend: Backend, steps: Steps
) -> InfluenceSums:
    terms, returns, lowest, highest, moved = of_steps(steps)
    unit = _unit(lowest, highest)

    def moments(of: Terms) -> tuple[Floats, Integers, Integers, Floats]:
        scaled = of._replace(scale=of.scale / unit)
        same = _tolerance(unit, slack)
        return backend.kernels.episode_moments(
            scaled, steps.copies, steps.weight, same, FEWEST_DIFFERING, backend.threads
        )

    powers, episodes, differing, commonest = moments(terms)
    if terms.number is not returns:
        _, _, differing, commonest = moments(terms._replace(number=returns))
    of_groups = backend.kernels.sum_by_group(terms, dealing.groups(steps), backend.threads)
    if moved is not None:
        of_groups += moved
    return InfluenceSums(lowest, highest, powers, episodes, differing, commonest, of_groups)


def _add(slack: float, a: InfluenceSums, b: InfluenceSums) -> InfluenceSums:
    lowest = min(a.lowest, b.lowest)
    highest = max(a.highest, b.highest)
    unit = _unit(lowest, highest)
    powers = sum(each.powers * min(each.unit / unit, 1) ** np.array([[2], [3], [4]]) for each in (a, b))
    # Boyer and Moore's vote goes on between the two leaders.
    lead, other = (np.maximum(each.episodes - 2 * each.differing, 0) for each in (a, b))
    cancelled = np.minimum(lead, other) * (abs(a.commonest - b.commonest) > _tolerance(unit, slack))
    differing = a.differing + b.differing + cancelled
    commonest = np.where(lead >= other, a.commonest, b.commonest)
    return InfluenceSums(
        lowest, highest, np.asarray(powers), a.episodes + b.episodes, differing, commonest, a.of_groups + b.of_groups
    )


def sum_influences(
    log: Log, of_steps: Callable[[Steps], OfVisits], dealing: Dealing, slack: float, backend: Backend
) -> InfluenceSums:
    """Returns that differ by no more than `slack` count as the same."""
    total: InfluenceSums = log.fold(backend, partial(_summed, of_steps, dealing, slack, backend), partial(_add, slack))
    return total
