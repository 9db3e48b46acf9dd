"""A chain's reward within a horizon: the renewal equations of a semi-Markov process, on a grid of times.

Where every wait is a whole number of grid steps, as in a log without times, the values are exact. Otherwise what
follows a wait is interpolated between two points of the grid.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from .. import _checks as checks
from .._errors import InputError
from .._kernels import building
from .._kernels.arrays import Codes, Floats, RenewalEquations, offsets_of, share_of, sums
from .._log.conventions import Conventions, accrued
from .._log.counts import Counts
from .chain import Chain, Doubts

TIE = 1e-9  # times this close, as a share of the horizon, are the same
COARSEST_GRID, FINEST_GRID = 128, 2**14
WORK = 4_000_000  # moves times grid steps, beside a hundred for each outcome

# Sums an amount for each outcome into some columns, weighted as in each of some versions of the chain.
Summing = Callable[[Codes, Floats, int], Floats]


class Horizon(NamedTuple):
    length: float  # in time if the steps have durations, and otherwise in steps
    counts_arrivals: bool

    @classmethod
    def of(cls, horizon: float, conventions: Conventions) -> Self:
        if conventions.has_durations:
            return cls(horizon, bool(conventions.arrivals))
        steps = horizon / (conventions.period or 1)
        is_whole = abs(steps - round(steps)) <= TIE * steps
        if not is_whole and conventions.period is None:
            raise InputError("without a {time}, {horizon} counts steps, so it must be a whole number, not {}", horizon)
        return cls(min(round(steps) if is_whole else math.ceil(steps), 2**60), is_whole and bool(conventions.arrivals))


def grid_steps(chain: Chain, horizon: Horizon, fewest: int, most: int) -> int:
    """As many as wanted, but a number that puts the commonest waits on the grid if there is one."""
    if chain.duration is None:
        return int(horizon.length)
    sampled = chain.duration[:: max(len(chain.duration) // 2000, 1)] / horizon.length
    waits, times = np.unique(sampled[(sampled > 0) & (sampled <= 1)].round(12), return_counts=True)
    steps = 1
    for wait in waits[np.argsort(-times, kind="stable")[:20]].tolist():
        share = Fraction(wait).limit_denominator(most)
        if abs(wait - share) <= 2e-12 and math.lcm(steps, share.denominator) <= most:
            steps = math.lcm(steps, share.denominator)

    def is_on_grid(shares: Floats) -> bool:
        positions = steps * shares[shares <= 1]
        return bool((abs(positions - positions.round()) <= TIE * steps).all())

    if is_on_grid(sampled) and is_on_grid(chain.duration / horizon.length):
        return steps
    return steps * max(fewest // steps, 1 + (steps < fewest))


def affordable_grid(chain: Chain, horizon: Horizon, n_outcomes: int) -> int:
    n_states = chain.outcomes.n_states
    steps = min(max((WORK + 100 * n_outcomes) // (n_outcomes + 20 * n_states + 2000), COARSEST_GRID), FINEST_GRID)
    return grid_steps(chain, horizon, steps, min(8 * steps, FINEST_GRID))


class Renewal:
    def __init__(self, chain: Chain, horizon: Horizon, steps: int) -> None:
        self._chain, self._horizon, self._steps = chain, horizon, steps
        outcomes, n = chain.outcomes, chain.outcomes.n_states
        self.state = outcomes.outcome_states()
        self._whole, self._fraction = self._on_grid(chain.duration)
        self._discount = chain.step_gamma if chain.discount is None else chain.discount
        lag = 2 * self._whole + (self._fraction > 0)
        is_move = (outcomes.target >= 0) & (outcomes.weight > 0) & (lag <= 2 * steps)
        n_lags = int(lag.max(initial=0)) + 1
        key = self.state * np.int64(n_lags)
        nowhere = n * n_lags * n
        key += lag
        key *= n
        key += outcomes.target
        key[~is_move] = nowhere  # one more move, for the outcomes that lead nowhere in time
        keys, self._move, _ = building.encode_integers(key)
        keys = keys[keys < nowhere]
        self.n_moves = len(keys)
        rest, self._target = np.divmod(keys, n)
        owner, self._lag = np.divmod(rest, n_lags)
        self._first = offsets_of(np.bincount(owner, minlength=n))
        self.is_exact = not (self._lag % 2).any()
        if chain.duration is not None:
            checks.room_for(32 * n * steps, f"a horizon in time over {n:,} states")

    def _on_grid(self, duration: Floats | None) -> tuple[Codes, Floats]:
        """The whole grid steps that each outcome lasts, and the rest."""
        if duration is None:
            return np.ones(len(self.state), np.int32), np.zeros(len(self.state))
        position = np.minimum(duration, 2 * self._horizon.length)
        position *= self._steps / self._horizon.length
        np.minimum(position, self._steps + 1.5, out=position)
        whole = (position + TIE * self._steps).astype(np.int32)
        position -= whole
        # The shortest wait still takes time, or a loop of them would never reach the horizon.
        position *= (position > TIE * self._steps) | (whole == 0)
        return whole, position

    def summed(self, column: Codes, amount: Floats, n_columns: int) -> Floats:
        """The `Summing` of the chain itself."""
        return sums(column, self._chain.outcomes.weight * amount, n_columns)[None]

    def _by_time(self, summed: Summing, grid_step: Codes, amount: Floats) -> Floats:
        """For each version, slot of the source and state, the amounts that fall in that grid step."""
        n = self._chain.outcomes.n_states
        slots = (1 if self._chain.duration is None else self._steps) + 2
        column = np.minimum(grid_step + 1, slots + (self._chain.duration is None)) * np.int32(n) + self.state
        return summed(column, amount, (slots + 2) * n).reshape(-1, slots + 2, n)

    def _solve(self, summed: Summing, going_on: Floats | float, source: Floats, total: Floats) -> Floats:
        def of_moves(share: Floats) -> Floats:
            return np.ascontiguousarray(summed(self._move, self._discount * going_on * share, self.n_moves + 1)[:, :-1])

        near = of_moves(1 - self._fraction)
        far = np.zeros(0) if self.is_exact else of_moves(self._fraction)
        moves = self._first, self._target.astype(np.int32), self._lag.astype(np.int32)
        equations = RenewalEquations(*moves, near, far, np.ascontiguousarray(source), total, self._steps)
        return self._chain.backend.kernels.solve_renewal(equations, self._chain.backend.threads)

    def _time_paid(self, summed: Summing) -> Floats:
        """A wait earns all its time if it is over, and otherwise all that is left."""
        over_by = self._whole + (self._fraction > 0)
        earned = self._by_time(summed, over_by, self._chain.reward).cumsum(axis=1)[:, :-2]
        waiting = self._by_time(summed, over_by, np.ones(len(over_by)))[:, :0:-1].cumsum(axis=1)[:, :0:-1]
        left = accrued(np.arange(-1, self._steps + 1).clip(0) * (self._horizon.length / self._steps), self._chain.gamma)
        return np.asarray(earned + waiting * left[:, None])

    def values(
        self, summed: Summing, paid: Floats, arriving: Floats, total: Floats, going_on: Floats | float = 1.0
    ) -> Floats:
        """Of some versions of the chain, with each state's summed rewards, those of its endings, and its weight."""
        if self._chain.conventions.pays_time:
            return self._solve(summed, going_on, self._time_paid(summed), total)
        is_arrival = np.zeros(total.shape[1], bool)
        is_arrival[: len(self._chain.states)] = self._horizon.counts_arrivals and self._chain.conventions.is_arrival(
            self._chain.states
        )
        return self._solve(summed, going_on, np.stack([arriving * is_arrival, paid], axis=1), total)

    def by_state(self, reward: Floats) -> tuple[Floats, Floats, Floats]:
        """What `values` takes of the chain itself."""
        outcomes = self._chain.outcomes
        paid = outcomes.weight * reward
        arriving = paid * (outcomes.target < 0) if self._horizon.counts_arrivals else paid
        paid, arriving, total = (outcomes.state_sums(each)[None] for each in (paid, arriving, outcomes.weight))
        return paid, arriving, total

    def doubts(self, counts: Counts, values: Floats) -> Doubts:
        chain = self._chain
        if chain.lost is None and chain.windows is None:
            return Doubts()
        own = self.by_state(abs(chain.outcomes.reward))
        extrapolated = None if chain.lost is None else self._extrapolated(counts, chain.lost, own[2])
        if chain.windows is None or chain.windows.length.min() >= self._horizon.length:
            return Doubts(extrapolated)
        whole = values if chain.reward.min() >= 0 else self.values(self.summed, *own)[0]
        within = self.values(self.summed, *own, np.where(chain.outcomes.target < len(chain.states), 1.0, 0.0))[0]
        return Doubts(extrapolated, share_of(whole - within, whole))

    def _extrapolated(self, counts: Counts, lost: Floats, total: Floats) -> Floats:
        """A step into the unknown counts if it leaves time, or if it might have been an arrival at the horizon."""
        chain = self._chain
        if counts.duration is not None and chain.duration is not None:
            watched = np.append(counts.duration, chain.duration[len(counts.duration) :])
            source = self._by_time(self.summed, self._on_grid(watched)[0] + 1, lost * chain.gamma**watched)[:, :-2]
        else:
            unseen = np.zeros(len(lost))
            if self._horizon.counts_arrivals and chain.open_steps is not None:
                unseen = (
                    chain.open_steps.share_unseen
                    if chain.conventions.silence_is_unclear
                    else 1.0 * (counts.table.target == len(chain.states))
                )
            source = self._by_time(self.summed, self._whole, chain.step_gamma * unseen)
            source += self._by_time(self.summed, self._whole + 1, chain.step_gamma * (lost - unseen))
        return np.asarray(self._solve(self.summed, 1 - lost, source.cumsum(axis=1), total)[0].clip(0, 1))
