"""How much each group of episodes moves ADP's and the direct estimate, to first order (the infinitesimal jackknife).

An influence has a row for each group and a column for each state.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Entries, Floats, Groups, Reweighting, Steps, Terms, reciprocal
from .._kernels.sparse_lu import factorise
from .._log.conventions import accrued
from .._log.counts import as_if_repeated
from .adp import Adp
from .completion import Completion
from .direct import NO_STOPS, NO_TAILS, Direct


class StartInfluence(NamedTuple):
    """On a start value: each episode's own, and what each group adds through other episodes, if anything."""

    of_episodes: Terms
    of_groups: Floats | None
    extrapolated: float

    @classmethod
    def of(
        cls, numbers: Floats, mean: float, total: float, of_groups: Floats | None, extrapolated: float
    ) -> StartInfluence:
        """Episodes whose number is NaN take no part. `total` is the weight of the others."""
        is_known, n = ~np.isnan(numbers), len(numbers)
        scale = np.array([1 / total])
        terms = Terms(
            np.arange(n + 1), np.zeros(n, np.int32), np.where(is_known, numbers, mean), np.array([mean]), scale
        )
        return cls(terms, of_groups, extrapolated)


class AdpInfluence:
    """A step moves its state's Bellman equation by its TD error, and the fitted chain carries that to the others."""

    def __init__(self, adp: Adp, steps: Steps, groups: Groups) -> None:
        self.adp, self.steps, self.groups = adp, adp.counts.conventions.discounted(steps, adp.chain.gamma), groups
        self._kernels, self._threads = adp.chain.backend.kernels, adp.chain.backend.threads
        self.completion = None if adp.counts.by_state.all_finished else Completion(adp, self.steps)
        open_steps = adp.chain.open_steps
        self._strata = None if open_steps is None else open_steps.strata(steps)
        self._errors = self._td_errors()

    @staticmethod
    def cost_of_a_group(adp: Adp, n_steps: int) -> int:
        """Roughly the nanoseconds that each further group takes."""
        chain, by_state = adp.chain, adp.counts.by_state
        cost = len(chain.table.target) + 10 * len(chain.states)
        if chain.open_steps is not None:
            cost += 20 * chain.open_steps.censoring.n_strata + adp.counts.n_outcomes // 4
        return cost + (0 if by_state.all_finished else as_if_repeated(n_steps, by_state) // 4)

    @cached_property
    def _reweighting(self) -> Reweighting | None:
        steps, open_steps = self.steps, self.adp.chain.open_steps
        if open_steps is None or self._strata is None:
            return None
        index = open_steps.censoring.influence_index(self._strata, steps.offsets[1:][steps.last == steps.n_states] - 1)
        return Reweighting(
            index, *open_steps.censoring.influence(self.adp.value_of_open), self.adp.chain.conventions.pays_time
        )

    def _td_errors(self) -> Floats:
        adp, chain, steps, completion, reweighting = (
            self.adp,
            self.adp.chain,
            self.steps,
            self.completion,
            self._reweighting,
        )
        values = np.append(adp.values[: steps.n_states], 0.0)
        errors = self._kernels.td_errors(steps, values, chain.step_gamma, reweighting, self._threads)
        if completion is not None:  # the kernel found nothing after a step into the unknown
            rows = completion.rows[completion.is_lost]
            after = completion.discount[completion.is_lost] * values[steps.state[rows]]
            errors[rows] += after if reweighting is None else after * reweighting.scale[reweighting.stratum[rows]]
        if chain.windows is not None and reweighting is not None and steps.duration is not None:
            rows = np.flatnonzero(chain.windows.is_past(steps.state, steps.targets() == steps.n_states, steps.duration))
            state, index = steps.state[rows], reweighting.stratum[rows]
            window = chain.windows.length[state]
            after = chain.gamma**window * adp.values[chain.windows.tail[state]]
            paid, after = (
                (0.0, after + accrued(window, chain.gamma))
                if reweighting.scales_reward
                else (steps.reward[rows], after)
            )
            errors[rows] = paid + reweighting.scale[index] * after + reweighting.shift[index] - values[state]
        return errors

    def _by_state(self, errors: Floats, factor: Floats) -> Terms:
        """With a column for each tail too, which no step moves."""
        scale = np.zeros(len(self.adp.values))
        scale[: len(factor)] = factor
        return Terms(self.steps.offsets, self.steps.state, errors, np.zeros(len(scale)), scale)

    @cached_property
    def on_chain(self) -> Floats:
        chain, per_visit = self.adp.chain, reciprocal(self.adp.counts.by_state.weight)
        rewards = self._kernels.sum_by_group(self._by_state(self._errors, per_visit), self.groups, self._threads)
        return self._kernels.solve_many(chain.table, chain.step_gamma, rewards, self._threads)

    @cached_property
    def of_groups(self) -> Floats:
        return np.ascontiguousarray(self.on_chain[:, : self.steps.n_states])

    def return_variance(self, unit: float) -> Floats | None:
        """The variance of one return from each state, in that unit, if the state holds all that matters."""
        chain, per_visit, weight = (
            self.adp.chain,
            reciprocal(self.adp.counts.by_state.weight),
            self.steps.step_weights(),
        )
        errors = self._errors if weight is None else self._errors * np.sqrt(weight)
        squares = self._kernels.sum_squares(self._by_state(errors, np.sqrt(per_visit) / unit), self._threads)
        table = chain.table if chain.discount is None else chain.solvable(None, chain.discount**2)
        paying = table._replace(reward=np.repeat(squares, np.diff(table.first_outcome[table.first_pair])))
        tol = 1e-3 * float(squares.max(initial=0)) or None
        return self._kernels.solve(paying, chain.behaviour, chain.step_gamma**2, tol, factorise, self._threads)[0][
            : len(per_visit)
        ]

    def on_open_steps(self) -> Floats:
        """On `Adp.value_of_open`: by being among the steps that outlast a stratum, and through the states' values."""
        adp, steps, open_steps, reweighting = self.adp, self.steps, self.adp.chain.open_steps, self._reweighting
        if open_steps is None or reweighting is None or self._strata is None:
            return np.zeros((self.groups.size, 0))
        censoring, strata = open_steps.censoring, self._strata

        def by_stratum(of_step: Floats) -> Floats:
            terms = Terms(steps.offsets, strata, of_step, np.zeros(censoring.n_strata), np.ones(censoring.n_strata))
            return self._kernels.sum_by_group(terms, self.groups, self._threads)

        destination = np.maximum(adp.chain.outcomes.target[: len(censoring.weight)], 0)
        weight = censoring.weight * adp.after_outcomes(np.ones(len(adp.values)))
        moved = self._kernels.sparse_product(
            self.on_chain, Entries(destination, censoring.stratum, weight, censoring.n_strata), self._threads
        )
        moved += by_stratum(self._errors if reweighting.scales_reward else self._errors - steps.reward)
        # A step that is just like the open ones leaves their mean as it is.
        error_of_open = reweighting.shift[censoring.n_strata :] - adp.values[open_steps.state_of_stratum]
        moved = censoring.sum_onward(moved)
        moved -= error_of_open * censoring.sum_onward(by_stratum(np.ones(len(strata))))
        moved *= censoring.per_outlasting
        return moved


class DirectInfluence:
    """A visit moves its state's mean by its return's surplus, and every step moves the completions of others."""

    def __init__(self, direct: Direct, on_adp: AdpInfluence) -> None:
        self._direct, self._on_adp, steps, completion = direct, on_adp, on_adp.steps, on_adp.completion
        self._kernels, self._threads = on_adp.adp.chain.backend.kernels, on_adp.adp.chain.backend.threads
        tails = (NO_STOPS, NO_TAILS) if completion is None else (completion.stop, completion.reward_to_come())
        self.returns, self.lowest, self.highest = self._kernels.returns(
            steps, *tails, on_adp.adp.chain.step_gamma, self._threads
        )
        values = direct.reported.values
        centre, scale = np.nan_to_num(values), ~np.isnan(values) * reciprocal(direct.counted)
        self._is_counted = self._kernels.first_visits(steps, self._threads) if direct.first_visit else None
        if self._is_counted is not None:
            self.returns = np.where(self._is_counted, self.returns, centre[steps.state])
        self.of_visits = Terms(steps.offsets, steps.state, self.returns, centre, scale)
        # Whether `of_visits` is all there is, so that episodes need no grouping.
        self.is_by_visit = completion is None

    @cached_property
    def of_groups(self) -> Floats:
        moved = self._kernels.sum_by_group(self.of_visits, self._on_adp.groups, self._threads)
        if self._on_adp.completion is not None:
            cut_off, reliance = self._reliance
            weighted = reliance._replace(entry=reliance.entry * self.of_visits.scale[cut_off.state])
            moved += self._kernels.sparse_product(self._on_completions, weighted, self._threads)
        return moved

    def on_start(self) -> StartInfluence:
        steps, reported = self._on_adp.steps, self._direct.reported
        start = steps.state[steps.offsets[:-1]]
        is_known, moved, starts = ~np.isnan(reported.values), None, self._on_adp.adp.counts.by_state.starts
        total = float(starts[is_known].sum())
        if self._on_adp.completion is not None:
            cut_off, reliance = self._reliance
            first = cut_off.offsets[:-1]
            entry = reliance.entry[first] * is_known[cut_off.state[first]] / total
            moved = self._kernels.sparse_product(
                self._on_completions, Entries(reliance.row[first], 0 * reliance.row[first], entry, 1), self._threads
            )
        returns = np.where(is_known[start], self.returns[steps.offsets[:-1]], np.nan)
        return StartInfluence.of(
            returns, self._direct.start_value, total, moved, float(np.average(reported.extrapolated, weights=starts))
        )

    @cached_property
    def _on_completions(self) -> Floats:
        return np.hstack([self._on_adp.on_chain, self._on_adp.on_open_steps()])

    @cached_property
    def _reliance(self) -> tuple[Steps, Entries]:
        """The cut-off episodes, and how much each of their returns rests on which column of `_on_completions`."""
        adp, completion = self._on_adp.adp, self._on_adp.completion
        assert completion is not None
        column = np.where(
            completion.is_by_stratum, np.int32(len(adp.values)) + completion.stratum, completion.destination
        )
        factor = np.where(completion.is_by_stratum, 1.0, completion.discount)
        cut_off, rows = self._on_adp.steps.take(completion.episodes, completion.rows + 1)
        unpaid = cut_off._replace(reward=np.zeros(len(cut_off.state)))
        weight, _, _ = self._kernels.returns(unpaid, cut_off.offsets[1:], factor, adp.chain.step_gamma, self._threads)
        if self._is_counted is not None:
            weight *= self._is_counted[rows]
        if (step_weight := cut_off.step_weights()) is not None:
            weight *= step_weight
        return cut_off, Entries(np.repeat(column, np.diff(cut_off.offsets)), cut_off.state, weight, cut_off.n_states)
