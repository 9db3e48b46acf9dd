"""How much each group of episodes moves ADP's and the direct estimate, to first order (the infinitesimal jackknife).

An influence has a row for each group and a column for each state.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._kernels.arrays import Entries, Floats, Groups, Reweighting, Steps, Terms
from .._kernels.sparse_lu import factorise
from .adp import Adp
from .completion import Completion
from .direct import NO_STOPS, NO_TAILS, Direct


def cost_of_a_group(adp: Adp) -> int:
    """Roughly the nanoseconds that each further group takes."""
    chain, by_state = adp.chain, adp.counts.by_state
    cost = len(chain.table.target) + 10 * len(chain.states)
    if chain.open_steps is not None:
        cost += 20 * chain.open_steps.censoring.n_strata + len(adp.counts.table.target) // 4
    return cost + (0 if by_state.all_finished else int(by_state.visits.sum()) // 4)


class AdpInfluence:
    """A step moves its state's Bellman equation by its TD error, and the fitted chain carries that to the others."""

    def __init__(self, adp: Adp, steps: Steps, groups: Groups) -> None:
        self.adp, self.steps, self.groups = adp, steps, groups
        self._kernels, self._threads = adp.chain.backend.kernels, adp.chain.backend.threads
        self.completion = None if adp.counts.by_state.all_finished else Completion(adp, steps)
        open_steps = adp.chain.open_steps
        self._strata = None if open_steps is None else open_steps.strata(steps)
        self._errors = self._td_errors()

    @cached_property
    def _reweighting(self) -> Reweighting | None:
        steps, open_steps = self.steps, self.adp.chain.open_steps
        if open_steps is None or self._strata is None:
            return None
        index = open_steps.censoring.influence_index(self._strata, steps.offsets[1:][steps.last == steps.n_states] - 1)
        return Reweighting(index, *open_steps.censoring.influence(self.adp.value_of_open), steps.duration is not None)

    def _td_errors(self) -> Floats:
        adp, completion, reweighting = self.adp, self.completion, self._reweighting
        errors = self._kernels.td_errors(
            self.steps, np.append(adp.values, 0.0), adp.chain.gamma, reweighting, self._threads
        )
        if completion is not None:  # the kernel found nothing after a step into the unknown
            is_lost = adp.chain.is_lost(completion.target)
            rows, after = completion.rows[is_lost], adp.value_after(completion.state, completion.target)[is_lost]
            errors[rows] += after if reweighting is None else after * reweighting.scale[reweighting.stratum[rows]]
        return errors

    def _by_state(self, scale: Floats) -> Terms:
        return Terms(self.steps.offsets, self.steps.state, self._errors, np.zeros(len(scale)), scale)

    @cached_property
    def of_groups(self) -> Floats:
        chain, visits = self.adp.chain, np.maximum(self.adp.counts.by_state.visits, 1)
        rewards = self._kernels.sum_by_group(self._by_state(1 / visits), self.groups, self._threads)
        return self._kernels.solve_many(chain.table, chain.gamma, rewards, self._threads)

    def return_variance(self, unit: float) -> Floats:
        """The variance of one return from each state, in that unit, if the state holds all that matters."""
        chain, visits = self.adp.chain, np.maximum(self.adp.counts.by_state.visits, 1)
        squares = self._kernels.sum_squares(self._by_state(1 / unit / np.sqrt(visits)), self._threads)
        table, tol = chain.table, 1e-3 * float(squares.max(initial=0))
        paying = table._replace(reward=np.repeat(squares, np.diff(table.first_outcome[table.first_pair])))
        return self._kernels.solve(paying, chain.behaviour, chain.gamma**2, tol or None, factorise, self._threads)[0]

    def on_open_steps(self) -> Floats:
        """On `Adp.value_of_open`: by being among the steps that outlast a stratum, and through the states' values."""
        adp, steps, open_steps, reweighting = self.adp, self.steps, self.adp.chain.open_steps, self._reweighting
        if open_steps is None or reweighting is None or self._strata is None:
            return np.zeros((len(self.of_groups), 0))
        censoring, table, strata = open_steps.censoring, adp.counts.table, self._strata

        def by_stratum(of_step: Floats) -> Floats:
            terms = Terms(steps.offsets, strata, of_step, np.zeros(censoring.n_strata), np.ones(censoring.n_strata))
            return self._kernels.sum_by_group(terms, self.groups, self._threads)

        destination = adp.chain.destinations(table.outcome_states(), table.target)
        weight = adp.chain.gamma * censoring.weight * (destination >= 0)
        following = Entries(np.maximum(destination, 0), censoring.stratum, weight, censoring.n_strata)
        moved = self._kernels.sparse_product(self.of_groups, following, self._threads)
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
        self._on_adp, steps, completion = on_adp, on_adp.steps, on_adp.completion
        self._kernels, self._threads = on_adp.adp.chain.backend.kernels, on_adp.adp.chain.backend.threads
        tails = (NO_STOPS, NO_TAILS) if completion is None else (completion.stop, completion.reward_to_come())
        returns, self.lowest, self.highest = self._kernels.returns(steps, *tails, on_adp.adp.chain.gamma, self._threads)
        values = direct.reported.values
        centre, scale = np.nan_to_num(values), ~np.isnan(values) / np.maximum(direct.counted, 1)
        self._is_counted = self._kernels.first_visits(steps, self._threads) if direct.first_visit else None
        if self._is_counted is not None:
            returns = np.where(self._is_counted, returns, centre[steps.state])
        self.of_visits = Terms(steps.offsets, steps.state, returns, centre, scale)
        # Whether `of_visits` is all there is, so that episodes need no grouping.
        self.is_by_visit = completion is None

    @cached_property
    def of_groups(self) -> Floats:
        on_adp = self._on_adp
        moved = self._kernels.sum_by_group(self.of_visits, on_adp.groups, self._threads)
        if on_adp.completion is not None:
            on_tails = np.hstack([on_adp.of_groups, on_adp.on_open_steps()])
            moved += self._kernels.sparse_product(on_tails, self._reliance(on_adp.completion), self._threads)
        return moved

    def _reliance(self, completion: Completion) -> Entries:
        """How much each state's mean rests on ADP's value of each state, and then on that of each open stratum."""
        chain, n_states = self._on_adp.adp.chain, self._on_adp.steps.n_states
        source, factor = (
            chain.destinations(completion.state, completion.target),
            np.full(len(completion.rows), chain.gamma),
        )
        source[completion.shared], factor[completion.shared] = n_states + completion.strata, 1.0
        cut_off, rows = self._on_adp.steps.take(completion.episodes, completion.rows + 1)
        unpaid = cut_off._replace(reward=np.zeros(len(cut_off.state)))
        weight, _, _ = self._kernels.returns(unpaid, cut_off.offsets[1:], factor, chain.gamma, self._threads)
        weight *= self.of_visits.scale[cut_off.state]
        if self._is_counted is not None:
            weight *= self._is_counted[rows]
        return Entries(np.repeat(source, np.diff(cut_off.offsets)), cut_off.state, weight, n_states)
