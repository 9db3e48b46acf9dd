"""The direct estimate within a horizon, which assumes no model.

A visit is complete once all that the horizon covers is on record. The others are shared among the visits to their
state that were watched longer, which gives Kaplan and Meier's restricted mean and Aalen and Johansen's incidence.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._chain.censoring import Censoring
from .._chain.chain import MAX_EXTRAPOLATED, Doubts, report
from .._chain.horizon import TIE, Horizon
from .._errors import Unproven
from .._kernels import Backend
from .._kernels.arrays import Codes, Flags, Floats, Integers, Terms, reciprocal, sums
from .._log.conventions import accrued
from .._log.data import LogData


class Visits:
    """Each step's return within the horizon, for how long it was watched, and whether that was too short."""

    def __init__(self, log: LogData, gamma: float, horizon: Horizon, backend: Backend) -> None:
        conventions, steps = log.conventions, log.conventions.discounted(log.steps, gamma)
        self.gamma = gamma if conventions.has_durations else conventions.gamma_of_a_step(gamma)
        self.silence_is_unclear = conventions.silence_is_unclear
        at_horizon = self.gamma**horizon.length * horizon.counts_arrivals * conventions.is_arrival(log.labels)
        self.returns, watched = backend.kernels.horizon_returns(
            steps,
            horizon.length,
            conventions.gamma_of_a_step(gamma),
            np.asarray(at_horizon, np.float64),
            backend.threads,
        )
        if conventions.pays_time:
            self.returns = accrued(np.minimum(watched, horizon.length), gamma)
        self.watched: Floats = watched
        self.weight = steps.step_weights()
        self.is_open: Flags | None = None
        if log.by_state.all_finished:
            return
        lengths = np.diff(steps.offsets)
        needed = horizon.length + (horizon.counts_arrivals and not conventions.has_durations)
        if conventions.has_durations:  # sums of durations that tie must not differ by rounding
            tick = 2.0 ** np.floor(np.log2(TIE * needed))
            watched, needed = np.round(watched / tick) * tick, np.round(needed / tick) * tick
        self.watched, self.is_open = (
            np.minimum(watched, needed),
            np.repeat(steps.last >= 0, lengths) & (watched < needed),
        )
        # If nothing was watched longer, an open visit stays where it was last seen.
        if conventions.pays_time:
            self.returns[self.is_open] = accrued(np.array([horizon.length]), gamma)
        elif not conventions.has_durations:
            seen = self.watched[self.is_open]
            left = horizon.length - seen
            periods = left if self.gamma == 1 else self.gamma**seen * (1 - self.gamma**left) / (1 - self.gamma)
            self.returns[self.is_open] += (
                periods * np.repeat(steps.reward[steps.offsets[1:] - 1], lengths)[self.is_open]
            )


class CensoredMeans:
    """The mean return of some visits in each cohort, with open visits shared out."""

    def __init__(self, visits: Visits, rows: Integers | slice, cohort: Codes, n_cohorts: int, backend: Backend) -> None:
        self._returns, self._censoring = visits.returns[rows], None
        weight = None if visits.weight is None else visits.weight[rows]
        self.counted, self.extrapolated = sums(cohort, weight, n_cohorts), np.zeros(n_cohorts)
        if visits.is_open is not None:
            is_open, watched = visits.is_open[rows], visits.watched[rows]
            weight = np.ones(len(cohort)) if weight is None else weight
            self._censoring = Censoring(cohort, watched, is_open, weight, n_cohorts, backend)
            self._open_rows = np.flatnonzero(is_open)
            lost = (weight if visits.silence_is_unclear else self._censoring.weight)[self._open_rows]
            self.extrapolated = sums(
                cohort[self._open_rows], lost * visits.gamma ** watched[self._open_rows], n_cohorts
            )
            self.extrapolated *= reciprocal(self.counted)
            weight = self._censoring.weight
        paid = sums(cohort, self._returns if weight is None else self._returns * weight, n_cohorts)
        self.values = paid / np.where(self.counted > 0, self.counted, 1)
        if not np.isfinite(self.values).all():
            raise Unproven("the sums of the returns overflow float64; scale the rewards down")

    def pseudo_values(self) -> Floats:
        """What each visit adds to its cohort's sum, with its effect on the censoring weights of the others."""
        censoring = self._censoring
        if censoring is None:
            return self._returns
        scale, shift = censoring.influence(censoring.conditional_means(self._returns))
        index = censoring.influence_index(censoring.stratum, self._open_rows)
        return np.asarray(scale[index] * self._returns + shift[index])


class DirectWithinHorizon:
    def __init__(self, log: LogData, gamma: float, horizon: float, first_visit: bool, backend: Backend) -> None:
        steps, self._steps = log.steps, log.steps
        self.visits = Visits(log, gamma, Horizon.of(horizon, log.conventions), backend)
        self._rows: Integers | slice = slice(None)
        if first_visit:
            self._rows = np.flatnonzero(backend.kernels.first_visits(steps, backend.threads))
        self._means = CensoredMeans(self.visits, self._rows, steps.state[self._rows], steps.n_states, backend)
        self.counted = self._means.counted
        unknown = np.setdiff1d(np.flatnonzero(self.counted == 0), log.by_state.terminal, True)
        self.reported = report(self._means.values, Doubts(self._means.extrapolated), unknown, steps.n_states)
        self.from_starts = CensoredMeans(
            self.visits, steps.offsets[:-1], np.zeros(len(steps.last), np.int32), 1, backend
        )
        is_known = len(steps.last) and self.from_starts.extrapolated[0] <= MAX_EXTRAPOLATED
        self.start_value = float(self.from_starts.values[0]) if is_known else np.nan

    @cached_property
    def influence_of_visits(self) -> Terms:
        steps, means, number = self._steps, self._means, self._means.pseudo_values()
        if not isinstance(self._rows, slice):
            counted, number = number, means.values[steps.state]
            number[self._rows] = counted
        return Terms(steps.offsets, steps.state, number, means.values, reciprocal(self.counted))
