"""The direct estimate within a horizon, which assumes no model.

A visit is complete once all that the horizon covers is on record. The others are shared among the visits to their
state that were watched longer, which gives Kaplan and Meier's restricted mean and Aalen and Johansen's incidence.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._chain.censoring import Censoring
from .._chain.chain import MAX_EXTRAPOLATED, Doubts, report
from .._chain.horizon import TIE, Horizon
from .._errors import InputError, Unproven
from .._kernels import Backend, building
from .._kernels.arrays import Array, Codes, Flags, Floats, Steps, Terms, reciprocal, sums
from .._log.conventions import accrued
from .._log.data import Log, LogData
from .influence_sums import OfVisits


class Visits(NamedTuple):
    """Each one's return within the horizon, for how long it was watched, and whether that was too short."""

    cohort: Codes
    returns: Floats
    weight: Floats | None
    watched: Floats | None = None  # None if all are complete
    is_open: Flags | None = None

    def take(self, rows: Array) -> Visits:
        cohort, returns, *others = (None if column is None else column[rows] for column in self)
        return Visits(cohort, returns, *others)  # type: ignore[arg-type]

    def merged(self, n_cohorts: int) -> Visits:
        """Those that are alike as one, with their mean return. `watched` must be whole numbers."""
        key: Array = self.cohort
        if self.watched is not None and self.is_open is not None:
            key = (2 * self.watched.astype(np.int64) + self.is_open) * n_cohorts + self.cohort
        distinct, merged, _ = building.encode_integers(key)
        weight = sums(merged, self.weight)
        mean = sums(merged, self.returns if self.weight is None else self.returns * self.weight) / weight
        return self.take(building.first_rows(merged, len(distinct)))._replace(returns=mean, weight=weight)


class CensoredMeans:
    """The mean return in each cohort, with open visits shared out."""

    def __init__(
        self, visits: Visits, n_cohorts: int, gamma: float, silence_is_unclear: bool, backend: Backend
    ) -> None:
        cohort, returns, weight, watched, is_open = visits
        self.counted = sums(cohort, weight, n_cohorts)
        self.extrapolated = np.zeros(n_cohorts)
        self._censoring = None
        if is_open is not None and watched is not None:
            weight = np.ones(len(cohort)) if weight is None else weight
            self._censoring = censoring = Censoring(cohort, watched, is_open, weight, n_cohorts, backend)
            self._influence = censoring.influence(censoring.conditional_means(returns))
            lost = (weight if silence_is_unclear else censoring.weight)[is_open] * gamma ** watched[is_open]
            self.extrapolated = sums(cohort[is_open], lost, n_cohorts) * reciprocal(self.counted)
            weight = censoring.weight
        paid = sums(cohort, returns if weight is None else returns * weight, n_cohorts)
        self.values = paid / np.where(self.counted > 0, self.counted, 1)
        if not np.isfinite(self.values).all():
            raise Unproven("the sums of the returns overflow float64; scale the rewards down")

    def pseudo_values(self, visits: Visits) -> Floats:
        """What each visit adds to its cohort's sum, with its effect on the censoring weights of the others."""
        if self._censoring is None or visits.watched is None or visits.is_open is None:
            return visits.returns
        strata = self._censoring.strata(visits.cohort, visits.watched, visits.is_open)
        index = self._censoring.influence_index(strata, np.flatnonzero(visits.is_open))
        scale, shift = self._influence
        return np.asarray(scale[index] * visits.returns + shift[index])


class DirectWithinHorizon:
    is_by_visit = True

    def __init__(self, log: Log, gamma: float, horizon: float, first_visit: bool, backend: Backend) -> None:
        by_state = log.count_states(backend)
        self._conventions = log.conventions_of(backend)
        conventions = self._conventions
        self._n_states = len(by_state.states)
        if conventions.has_durations and not isinstance(log, LogData):
            raise InputError("of a scan, only adp takes a {horizon} in a column of {time}; {from_table}")
        self._horizon = Horizon.of(horizon, conventions)
        self._first_visit = first_visit
        self._backend = backend
        self._gamma = gamma if conventions.has_durations else conventions.gamma_of_a_step(gamma)
        self._all_finished = by_state.all_finished
        at_horizon = self._gamma**self._horizon.length * self._horizon.counts_arrivals
        self._at_horizon = np.asarray(at_horizon * conventions.is_arrival(by_state.states), np.float64)
        self._kept = self._visits(log.steps) if isinstance(log, LogData) else None

        of_states, of_starts = log.fold(backend, self._counted, self._joined)
        self._means = CensoredMeans(of_states, self._n_states, self._gamma, conventions.silence_is_unclear, backend)
        self.from_starts = CensoredMeans(of_starts, 1, self._gamma, conventions.silence_is_unclear, backend)
        unknown = np.setdiff1d(np.flatnonzero(self._means.counted == 0), by_state.terminal, True)
        self.reported = report(self._means.values, Doubts(self._means.extrapolated), unknown, self._n_states)
        is_known = by_state.n_episodes and self.from_starts.extrapolated[0] <= MAX_EXTRAPOLATED
        self.start_value = float(self.from_starts.values[0]) if is_known else np.nan

    def _visits(self, steps: Steps) -> Visits:
        conventions, horizon, gamma, backend = self._conventions, self._horizon, self._gamma, self._backend
        steps = conventions.discounted(steps, gamma)
        step_gamma = 1.0 if conventions.has_durations else gamma
        returns, watched = backend.kernels.horizon_returns(
            steps, horizon.length, step_gamma, self._at_horizon, backend.threads
        )
        if conventions.pays_time:
            returns = accrued(np.minimum(watched, horizon.length), gamma)
        if self._all_finished:
            return Visits(steps.state, returns, steps.step_weights())
        needed = horizon.length + (horizon.counts_arrivals and not conventions.has_durations)
        if conventions.has_durations:  # sums of durations that tie must not differ by rounding
            tick = 2.0 ** np.floor(np.log2(TIE * needed))
            watched = np.round(watched / tick) * tick
            needed = np.round(needed / tick) * tick
        is_open = steps.for_each_step(steps.last >= 0) & (watched < needed)
        # If nothing was watched longer, an open visit stays where it was last seen.
        if conventions.pays_time:
            returns[is_open] = accrued(np.array([horizon.length]), gamma)
        elif not conventions.has_durations:
            left = horizon.length - watched[is_open]
            periods = left if gamma == 1 else gamma ** watched[is_open] * (1 - gamma**left) / (1 - gamma)
            returns[is_open] += periods * steps.for_each_step(steps.reward[steps.offsets[1:] - 1])[is_open]
        return Visits(steps.state, returns, steps.step_weights(), np.minimum(watched, needed), is_open)

    def _starts(self, visits: Visits, steps: Steps) -> Visits:
        return visits.take(steps.offsets[:-1])._replace(cohort=np.zeros(len(steps.last), np.int32))

    def _first_rows(self, steps: Steps) -> Array:
        return np.flatnonzero(self._backend.kernels.first_visits(steps, self._backend.threads))

    def _counted(self, steps: Steps) -> tuple[Visits, Visits]:
        visits = self._kept or self._visits(steps)
        both = visits.take(self._first_rows(steps)) if self._first_visit else visits, self._starts(visits, steps)
        return both if self._kept else (both[0].merged(self._n_states), both[1].merged(1))

    def _joined(self, a: tuple[Visits, Visits], b: tuple[Visits, Visits]) -> tuple[Visits, Visits]:
        def join(x: Visits, y: Visits) -> Visits:
            columns = (None if p is None or q is None else np.append(p, q) for p, q in zip(x, y, strict=True))
            return Visits(*columns).merged(self._n_states)  # type: ignore[arg-type]

        return join(a[0], b[0]), join(a[1], b[1])

    def of_visits(self, steps: Steps) -> OfVisits:
        visits = self._kept or self._visits(steps)
        means = self._means
        if self._first_visit:
            number = means.values[steps.state]
            rows = self._first_rows(steps)
            number[rows] = means.pseudo_values(visits.take(rows))
        else:
            number = means.pseudo_values(visits)
        terms = Terms(steps.offsets, steps.state, number, means.values, reciprocal(means.counted))
        lowest, highest = (visits.returns.min(), visits.returns.max()) if len(number) else (0, 0)
        return OfVisits(terms, visits.returns, float(lowest), float(highest))

    def of_starts(self, steps: Steps) -> OfVisits:
        starts = self._starts(self._kept or self._visits(steps), steps)
        means = self.from_starts
        return OfVisits.of_starts(means.pseudo_values(starts), starts.returns, self.start_value, means.counted[0], None)

    def through_behaviour(self, of_starts: bool) -> float:
        return 0.0
