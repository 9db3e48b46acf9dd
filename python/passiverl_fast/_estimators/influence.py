"""How much each group of episodes moves ADP's and the direct estimate, to first order (the infinitesimal jackknife).

An influence has a row for each group and a column for each state.
"""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from .._kernels import building
from .._kernels.arrays import Codes, Entries, Floats, Reweighting, Steps, Table, Terms, reciprocal, sums
from .._kernels.sparse_lu import factorise
from .._log.conventions import accrued
from .._log.counts import as_if_repeated
from .._log.data import Log, add_each
from .._log.groups import Dealing
from .adp import Adp
from .completion import Completion
from .direct import NO_STOPS, NO_TAILS, Direct
from .influence_sums import OfVisits


class TdErrors:
    """Each step's TD error, with what it does to the censoring weights of the others."""

    def __init__(self, adp: Adp, steps: Steps) -> None:
        chain, open_steps, backend = adp.chain, adp.chain.open_steps, adp.chain.backend
        steps = adp.counts.conventions.discounted(steps, chain.gamma)
        self.strata = None if open_steps is None else open_steps.strata(steps)
        reweighting = None
        if open_steps is not None and self.strata is not None:
            open_rows = steps.offsets[1:][steps.last == steps.n_states] - 1
            index = open_steps.censoring.influence_index(self.strata, open_rows)
            reweighting = Reweighting(index, *adp.influence_of_strata, chain.conventions.pays_time)
        values = np.append(adp.finite_values[: steps.n_states], 0.0)
        self.errors = errors = backend.kernels.td_errors(steps, values, chain.step_gamma, reweighting, backend.threads)
        if not adp.counts.by_state.all_finished:  # the kernel found nothing after a step into the unknown
            completion = Completion(adp, steps)
            rows = completion.rows[completion.is_lost]
            after = completion.discount[completion.is_lost] * values[steps.state[rows]]
            errors[rows] += after if reweighting is None else after * reweighting.scale[reweighting.stratum[rows]]
        if chain.windows is not None and reweighting is not None and steps.duration is not None:
            rows = np.flatnonzero(chain.windows.is_past(steps.state, steps.targets() == steps.n_states, steps.duration))
            state, index = steps.state[rows], reweighting.stratum[rows]
            window = chain.windows.length[state]
            after = chain.gamma**window * adp.values[chain.windows.tail[state]]
            paid = steps.reward[rows]
            if reweighting.scales_reward:
                after = after + accrued(window, chain.gamma)
                paid = 0 * paid
            errors[rows] = paid + reweighting.scale[index] * after + reweighting.shift[index] - values[state]


def _sums_of_errors(adp: Adp, dealing: Dealing, unit: float, steps: Steps) -> dict[str, Floats]:
    kernels = adp.chain.backend.kernels
    threads = adp.chain.backend.threads
    groups = dealing.groups(steps)
    td = TdErrors(adp, steps)
    weight = steps.step_weights()
    per_visit = np.zeros(len(adp.values))  # with a column for each tail too, which no step moves
    per_visit[: steps.n_states] = reciprocal(adp.counts.by_state.weight)

    def terms(bins: Codes, of_step: Floats, scale: Floats) -> Terms:
        return Terms(steps.offsets, bins, of_step, np.zeros(len(scale)), scale)

    errors, spread = td.errors, td.errors
    if adp.target is not None:
        pair = building.find_pairs(adp.counts.table, steps.state, steps.actions())
        ratio = building.gather(adp.counted_ratio, pair)
        errors = td.errors - building.gather(adp.centre_of_errors, pair)
        errors *= ratio
        spread = np.multiply(td.errors, np.sqrt(ratio, out=ratio), out=ratio)
    spread = spread if weight is None else spread * np.sqrt(weight)
    summed = {
        "errors": kernels.sum_by_group(terms(steps.state, errors, per_visit), groups, threads),
        "squares": kernels.sum_squares(terms(steps.state, spread, np.sqrt(per_visit) / unit), threads),
    }
    if adp.chain.open_steps is not None and td.strata is not None:
        ones = np.ones(adp.chain.open_steps.censoring.n_strata)
        after = td.errors if adp.chain.conventions.pays_time else td.errors - steps.reward
        summed["errors by stratum"] = kernels.sum_by_group(terms(td.strata, after, ones), groups, threads)
        summed["steps by stratum"] = kernels.sum_by_group(terms(td.strata, np.ones(len(after)), ones), groups, threads)
    return summed


class AdpInfluence:
    """A step moves its state's Bellman equation by its TD error, and the fitted chain carries that to the others."""

    def __init__(self, adp: Adp, log: Log, dealing: Dealing) -> None:
        self.adp, self._backend = adp, adp.chain.backend
        self._unit = max(float(abs(adp.finite_values).max()), float(abs(adp.chain.reward).max(initial=0))) or 1.0
        self._sums = log.fold(self._backend, partial(_sums_of_errors, adp, dealing, self._unit), add_each)
        self.on_chain = self.carried(self._sums["errors"])
        self.of_groups = np.ascontiguousarray(self.on_chain[:, : len(adp.counts.states)])

    @staticmethod
    def cost_of_a_group(adp: Adp, n_steps: int) -> int:
        """Roughly the nanoseconds that each further group takes."""
        chain, by_state = adp.chain, adp.counts.by_state
        cost = len(chain.table.target) + 10 * len(chain.states)
        if chain.open_steps is not None:
            cost += 20 * chain.open_steps.censoring.n_strata + adp.counts.n_outcomes // 4
        return cost * (1 if adp.target is None else 16) + (
            0 if by_state.all_finished else as_if_repeated(n_steps, by_state) // 4
        )

    def _ending(self, table: Table) -> Table:
        """Another policy may circle for ever where the recorded one does not. Nothing is carried on from there."""
        if self.adp.target is None or self.adp.chain.gamma < 1:
            return table
        is_trapped = ~self._backend.kernels.can_end(table, None, self._backend.threads)
        return table._replace(target=np.where(is_trapped[table.outcome_states()], np.int32(-1), table.target))

    def carried(self, rewards: Floats) -> Floats:
        """The values of rows of rewards by state."""
        chain = self.adp.chain
        return self._backend.kernels.solve_many(
            self._ending(chain.table), chain.step_gamma, rewards, self._backend.threads
        )

    def return_variance(self, unit: float) -> Floats | None:
        """The variance of one return from each state, in that unit, if the state holds all that matters."""
        chain, squares = self.adp.chain, self._sums["squares"]
        table = self._ending(chain.table if chain.discount is None else chain.solvable(None, chain.discount**2))
        paying = table._replace(reward=np.repeat(squares, np.diff(table.first_outcome[table.first_pair])))
        tol = 1e-3 * float(squares.max(initial=0)) or None
        variance = self._backend.kernels.solve(
            paying, chain.behaviour, chain.step_gamma**2, tol, factorise, self._backend.threads
        )[0]
        return np.asarray(variance[: len(chain.states)] * min(self._unit / unit, 1e100) ** 2)

    @cached_property
    def on_completions(self) -> Floats:
        """On the chain's values, and then on `Adp.value_of_open`."""
        adp, open_steps = self.adp, self.adp.chain.open_steps
        if open_steps is None:
            return self.on_chain
        # A group moves the latter through the states' values, and by being among the steps that outlast a stratum.
        censoring = open_steps.censoring
        destination = np.maximum(adp.chain.outcomes.target[: len(censoring.weight)], 0)
        weight = censoring.weight * adp.after_outcomes(np.ones(len(adp.values)))
        entries = Entries(destination, censoring.stratum, weight, censoring.n_strata)
        moved = self._backend.kernels.sparse_product(self.on_chain, entries, self._backend.threads)
        moved += self._sums["errors by stratum"]
        # A step that is just like the open ones leaves their mean as it is.
        error_of_open = (
            adp.influence_of_strata[1][censoring.n_strata :] - adp.finite_values[open_steps.state_of_stratum]
        )
        moved = censoring.sum_onward(moved)
        moved -= error_of_open * censoring.sum_onward(self._sums["steps by stratum"])
        moved *= censoring.per_outlasting
        return np.hstack([self.on_chain, moved])


def through_completions(
    on_adp: AdpInfluence, completion: Completion, steps: Steps, reliance: Floats, bins: Codes, n_bins: int
) -> Floats:
    """What each group does to some estimates, given how much each step of the cut-off episodes rests on its tail."""
    column = np.where(
        completion.is_by_stratum, np.int32(len(on_adp.adp.values)) + completion.stratum, completion.destination
    )
    factor = np.where(completion.is_by_stratum, 1.0, completion.discount)
    lengths = completion.rows + 1 - steps.offsets[completion.episodes]
    backend = on_adp.adp.chain.backend
    entries = Entries(np.repeat(column, lengths), bins, reliance * np.repeat(factor, lengths), n_bins)
    return backend.kernels.sparse_product(on_adp.on_completions, entries, backend.threads)


class DirectInfluence:
    """A visit moves its state's mean by its return's surplus, and every step moves the completions of others."""

    def __init__(self, direct: Direct, on_adp: AdpInfluence) -> None:
        self._direct, self._on_adp, self._chain = direct, on_adp, on_adp.adp.chain
        # Whether each episode's own terms are all there is, so that episodes need no grouping.
        self.is_by_visit = on_adp.adp.counts.by_state.all_finished

    def _returns(self, steps: Steps) -> tuple[Floats, float, float, Completion | None]:
        completion = None if self.is_by_visit else Completion(self._on_adp.adp, steps)
        backend = self._chain.backend
        tails = (NO_STOPS, NO_TAILS) if completion is None else (completion.stop, completion.reward_to_come())
        return *backend.kernels.returns(steps, *tails, self._chain.step_gamma, backend.threads), completion

    def _moved(self, completion: Completion, steps: Steps, scale: Floats, bins: Codes, n_bins: int) -> Floats:
        cut_off, rows = steps.take(completion.episodes, completion.rows + 1)
        unpaid = cut_off._replace(reward=np.zeros(len(cut_off.state)))
        backend = self._chain.backend
        weight = cut_off.step_weights()
        ones = np.ones(len(cut_off.last))
        reliance, _, _ = backend.kernels.returns(
            unpaid, cut_off.offsets[1:], ones, self._chain.step_gamma, backend.threads
        )
        reliance *= scale[rows] if weight is None else scale[rows] * weight
        return through_completions(self._on_adp, completion, steps, reliance, bins[rows], n_bins)

    def of_visits(self, steps: Steps) -> OfVisits:
        steps = self._chain.conventions.discounted(steps, self._chain.gamma)
        values = self._direct.reported.values
        backend = self._chain.backend
        returns, lowest, highest, completion = self._returns(steps)
        centre = np.nan_to_num(values)
        scale = ~np.isnan(values) * reciprocal(self._direct.counted)
        is_counted = backend.kernels.first_visits(steps, backend.threads) if self._direct.first_visit else True
        if self._direct.first_visit:
            returns = np.where(is_counted, returns, centre[steps.state])
        moved = None
        if completion is not None:
            moved = self._moved(completion, steps, scale[steps.state] * is_counted, steps.state, len(scale))
        return OfVisits(Terms(steps.offsets, steps.state, returns, centre, scale), returns, lowest, highest, moved)

    def of_starts(self, steps: Steps) -> OfVisits:
        steps, first = self._chain.conventions.discounted(steps, self._chain.gamma), steps.offsets[:-1]
        returns, _, _, completion = self._returns(steps)
        is_known = ~np.isnan(self._direct.reported.values)
        total = float(self._on_adp.adp.counts.by_state.starts[is_known].sum())
        counts = is_known[steps.state[first]]
        moved = None
        if completion is not None:
            moved = self._moved(completion, steps, sums(first, counts / total, len(returns)), 0 * steps.state, 1)
        return OfVisits.of_starts(
            np.where(counts, returns[first], np.nan), returns[first], self._direct.start_value, total, moved
        )

    def through_behaviour(self, of_starts: bool) -> Floats | float:
        return 0.0
