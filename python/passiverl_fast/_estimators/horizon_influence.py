"""How much each group of episodes moves the estimates within a horizon."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._chain.horizon import Renewal, grid_steps
from .._kernels import Backend, building
from .._kernels.arrays import Codes, Entries, Floats, Groups, Steps, Terms
from .._model.tables import group_by_pair
from .adp import Adp
from .direct_horizon import DirectWithinHorizon
from .influence import StartInfluence

NUDGE = 0.01
# A standard error needs far less accuracy than a value does.
COARSEST_GRID, FINEST_GRID, WORK = 16, 96, 10_000_000


def coarse_renewal(adp: Adp) -> tuple[Renewal, int]:
    """The equations that are solved for each group, and roughly the nanoseconds that each takes."""
    assert adp.horizon is not None
    most = min(max(WORK // (1 + adp.counts.n_outcomes), COARSEST_GRID), FINEST_GRID)
    steps = grid_steps(adp.chain, adp.horizon, max(most // 4, COARSEST_GRID), most)
    renewal, open_steps = Renewal(adp.chain, adp.horizon, steps), adp.chain.open_steps
    cost = (renewal.n_moves + 2 * len(adp.values)) * (10 + min(steps, 1000) // 8)
    return renewal, cost + (
        0 if open_steps is None else 20 * open_steps.censoring.n_strata + adp.counts.n_outcomes // 2
    )


class AdpInfluenceWithinHorizon:
    """The chain is solved again with each group's weight nudged, side by side."""

    def __init__(self, adp: Adp, renewal: Renewal, steps: Steps, groups: Groups) -> None:
        self._adp, self._renewal, self._steps, self._groups = adp, renewal, steps, groups
        self._kernels, self._threads = adp.chain.backend.kernels, adp.chain.backend.threads

    @cached_property
    def _outcome(self) -> Codes:
        """The place of each step among the counted outcomes."""
        steps, table = self._steps, self._adp.counts.table
        if self._adp.counts.duration is not None:
            rows = group_by_pair(steps.state, 0 * steps.state, steps.n_states, 1)[3]
            place = np.empty(len(steps.state), np.int32)
            place[rows] = np.arange(len(place), dtype=np.int32)
            return place
        if len(self._adp.counts.actions) > 1:
            return building.find_outcomes(
                table, building.find_pairs(table, steps.state, steps.actions()), steps.targets()
            )
        return building.find_outcomes(table, building.look_up(table.first_pair, steps.state), steps.targets())

    def _by_group(self, column: Codes, number: Floats, n_columns: int) -> Floats:
        terms = Terms(self._steps.offsets, column, number, np.zeros(n_columns), np.full(n_columns, NUDGE))
        return self._kernels.sum_by_group(terms, self._groups, self._threads)

    @cached_property
    def _on_censoring_weights(self) -> Floats:
        """The relative change of each stratum's."""
        assert self._adp.chain.open_steps is not None
        censoring, table = self._adp.chain.open_steps.censoring, self._adp.counts.table
        is_open = table.target == table.n_states
        column = (censoring.stratum + np.int32(censoring.n_strata) * is_open)[self._outcome]
        closed, opened = np.hsplit(self._by_group(column, np.ones(len(column)), 2 * censoring.n_strata), 2)
        return censoring.on_weights(closed, opened)

    def _nudged(self, column: Codes, amount: Floats, n_columns: int) -> Floats:
        chain, counted = self._adp.chain, self._adp.counts.table.weight
        weighted = chain.outcomes.weight[: len(counted)] * amount[: len(counted)]
        of_step = building.gather(weighted / counted, self._outcome)
        summed = self._by_group(building.look_up(column, self._outcome), of_step, n_columns)
        if chain.open_steps is not None:
            entries = Entries(chain.open_steps.censoring.stratum, column[: len(counted)], weighted, n_columns)
            summed += self._kernels.sparse_product(self._on_censoring_weights, entries, self._threads)
        summed += self._renewal.summed(column, amount, n_columns)
        return summed

    @cached_property
    def of_groups(self) -> Floats:
        steps, renewal, n = self._steps, self._renewal, len(self._adp.values)
        if not self._groups.size:
            return np.zeros((0, steps.n_states))
        own = renewal.by_state(self._adp.chain.outcomes.reward)
        on_ending = np.zeros(len(steps.state))
        endings = steps.offsets[1:][steps.last < 0] - 1
        on_ending[endings] = steps.reward[endings]
        is_known = np.append(~self._adp.chain.is_unknown[:-1], np.ones(n - steps.n_states, bool))
        paid, arriving, total = (
            base + self._by_group(steps.state, of_step, n) * is_known
            for base, of_step in zip(own, (steps.reward, on_ending, np.ones(len(steps.state))), strict=True)
        )
        change = renewal.values(self._nudged, paid, arriving, total) - renewal.values(renewal.summed, *own)
        return np.ascontiguousarray(change[:, : steps.n_states] / NUDGE)

    def return_variance(self, unit: float) -> Floats | None:
        return None


class DirectInfluenceWithinHorizon:
    is_by_visit = True

    def __init__(self, direct: DirectWithinHorizon, groups: Groups, backend: Backend) -> None:
        self._direct, self._groups, self._backend = direct, groups, backend
        self.returns, self.of_visits = direct.visits.returns, direct.influence_of_visits
        self.lowest, self.highest = (
            (float(self.returns.min()), float(self.returns.max())) if len(self.returns) else (0.0, 0.0)
        )

    @cached_property
    def of_groups(self) -> Floats:
        return self._backend.kernels.sum_by_group(self.of_visits, self._groups, self._backend.threads)

    def on_start(self) -> StartInfluence:
        means = self._direct.from_starts
        return StartInfluence.of(
            means.pseudo_values(), self._direct.start_value, means.counted[0], None, float(means.extrapolated[0])
        )
