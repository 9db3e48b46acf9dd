"""Direct utility estimation: a state's value is the mean reward-to-go of its visits."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from .._chain.chain import Doubts, Reported
from .._errors import Unproven
from .._kernels import Backend
from .._kernels.arrays import Array, Floats, Integers, Steps, share_of, sums
from .._log.conventions import Conventions
from .._log.data import Log
from .adp import Adp
from .completion import Completion
from .starts import start_value

NO_STOPS, NO_TAILS = np.zeros(0, np.int64), np.zeros(0)


class Sums(NamedTuple):
    returns: Floats
    first_visits: Array  # their weight; empty if every visit counts
    from_starts: Floats  # the returns of the episodes' first rows: by state, or all together if all finished
    extrapolated: Floats  # empty if nothing is


def _sum_returns(
    adp: Adp | None, conventions: Conventions, gamma: float, first_visit: bool, backend: Backend, steps: Steps
) -> Sums:
    def add_up(paid: Steps, stop: Integers, tail: Floats) -> tuple[Floats, Array, Floats]:
        if weight is not None and step_weight is not None:  # returns are linear in the rewards
            paid = paid._replace(reward=paid.reward * step_weight)
            tail = tail * weight if len(tail) else tail
        returns, first_visits, of_episodes = backend.kernels.sum_returns(
            paid, stop, tail, conventions.gamma_of_a_step(gamma), first_visit, backend.threads
        )
        if step_weight is None or not first_visit:
            return returns, first_visits, of_episodes
        is_first = backend.kernels.first_visits(steps, backend.threads)
        return returns, sums(steps.state, step_weight * is_first, steps.n_states), of_episodes

    steps, weight, step_weight = conventions.discounted(steps, gamma), steps.episode_weights(), steps.step_weights()
    if adp is None:
        returns, first_visits, of_episodes = add_up(steps, NO_STOPS, NO_TAILS)
        return Sums(returns, first_visits, of_episodes.sum(keepdims=True), np.zeros(0))
    completion = Completion(adp, steps)
    extrapolated = np.zeros(0)
    returns, first_visits, of_episodes = add_up(steps, completion.stop, completion.reward_to_come())
    if adp.doubts.extrapolated is not None:
        unpaid = steps._replace(reward=np.zeros(len(steps.reward)))
        extrapolated, _, _ = add_up(unpaid, completion.stop, completion.extrapolated_to_come())
    return Sums(returns, first_visits, sums(steps.state[steps.offsets[:-1]], of_episodes, steps.n_states), extrapolated)


def _add(a: Sums, b: Sums) -> Sums:
    return Sums(*map(np.add, a, b))


class Direct:
    """`adp` completes the cut-off returns. It is fitted here if it is needed and not given."""

    def __init__(self, log: Log, gamma: float, first_visit: bool, backend: Backend, adp: Adp | None = None) -> None:
        by_state = log.count_states(backend)
        self.first_visit = first_visit
        self.adp = adp = None if by_state.all_finished else adp or Adp.of(log, gamma, None, None, backend)
        with np.errstate(over="ignore", invalid="ignore"):
            summed = log.fold(
                backend, partial(_sum_returns, adp, log.conventions_of(backend), gamma, first_visit, backend), _add
            )
            if not np.isfinite(summed.returns).all():
                raise Unproven("the sums of the returns overflow float64; scale the rewards down")
            self.counted = summed.first_visits if first_visit else by_state.weight
            values = np.divide(summed.returns, self.counted, out=summed.returns)
            values[by_state.terminal] = 0.0
            if adp is None:
                unknown = by_state.unobserved[np.isnan(values[by_state.unobserved])]
                self.reported = Reported(values, np.zeros(len(values)), unknown)
                self.reported.extrapolated[unknown] = 1.0
                self.start_value = float(summed.from_starts[0] / by_state.starts.sum())
            else:
                extrapolated = share_of(summed.extrapolated, self.counted) if len(summed.extrapolated) else None
                self.reported = adp.chain.report(values, Doubts(extrapolated, adp.doubts.past_window))
                from_starts = np.where(np.isnan(self.reported.values), np.nan, summed.from_starts / by_state.starts)
                self.start_value = start_value(from_starts, by_state.starts)
