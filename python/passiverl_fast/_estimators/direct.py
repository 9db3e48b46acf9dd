"""Direct utility estimation: a state's value is the mean reward-to-go of its visits."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from .._chain.chain import Reported
from .._errors import Unproven
from .._kernels import Backend
from .._kernels.arrays import Floats, Integers, Steps
from .._log.data import Log
from .adp import Adp
from .completion import Completion

NO_STOPS, NO_TAILS = np.zeros(0, np.int64), np.zeros(0)


class Sums(NamedTuple):
    returns: Floats
    extrapolated: Floats  # empty if nothing is
    first_visits: Integers  # empty if every visit counts


def _sum_returns(adp: Adp | None, gamma: float, first_visit: bool, backend: Backend, steps: Steps) -> Sums:
    def add_up(paid: Steps, stop: Integers, tail: Floats) -> tuple[Floats, Integers]:
        return backend.kernels.sum_returns(paid, stop, tail, gamma, first_visit, backend.threads)

    if adp is None:
        returns, first_visits = add_up(steps, NO_STOPS, NO_TAILS)
        return Sums(returns, np.zeros(0), first_visits)
    completion, extrapolated = Completion(adp, steps), np.zeros(0)
    returns, first_visits = add_up(steps, completion.stop, completion.reward_to_come())
    if adp.extrapolated is not None:
        unpaid = steps._replace(reward=np.zeros(len(steps.reward)))
        extrapolated, _ = add_up(unpaid, completion.stop, completion.extrapolated_to_come())
    return Sums(returns, extrapolated, first_visits)


def _add(a: Sums, b: Sums) -> Sums:
    return Sums(*map(np.add, a, b))


class Direct:
    """`adp` completes the cut-off returns. It is fitted here if it is needed and not given."""

    def __init__(self, log: Log, gamma: float, first_visit: bool, backend: Backend, adp: Adp | None = None) -> None:
        by_state = log.count_states(backend)
        self.first_visit = first_visit
        self.adp = None if by_state.all_finished else adp or Adp.of(log, gamma, None, backend)
        sums = log.fold(backend, partial(_sum_returns, self.adp, gamma, first_visit, backend), _add)
        if not np.isfinite(sums.returns).all():
            raise Unproven("the sums of the returns overflow float64; scale the rewards down")
        self.counted = sums.first_visits if first_visit else by_state.visits
        with np.errstate(invalid="ignore"):
            values = np.divide(sums.returns, self.counted, out=sums.returns)
        values[by_state.terminal] = 0.0
        if self.adp is None:
            self.reported = Reported(values, np.zeros(len(values)))
            self.reported.extrapolated[by_state.unobserved] = np.isnan(values[by_state.unobserved])
        else:
            extrapolated = sums.extrapolated / np.maximum(self.counted, 1) if len(sums.extrapolated) else None
            self.reported = self.adp.chain.report(values, extrapolated)
