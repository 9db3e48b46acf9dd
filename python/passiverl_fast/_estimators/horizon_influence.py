"""How much each group of episodes moves ADP's estimate within a horizon."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from .._chain.horizon import Renewal, grid_steps
from .._kernels import Backend, building
from .._kernels.arrays import Codes, Entries, Floats, Groups, Steps, Terms, scattered
from .._log.counts import Counts
from .._log.data import Log, add_each
from .._log.groups import Dealing
from .._model.tables import group_by_pair
from .adp import Adp

NUDGE = 0.01
# A standard error needs far less accuracy than a value does.
COARSEST_GRID, FINEST_GRID, WORK = 16, 96, 10_000_000


def coarse_renewal(adp: Adp) -> tuple[Renewal, int]:
    """The equations that are solved for each group, and roughly the nanoseconds that each takes."""
    assert adp.horizon is not None
    most = min(max(WORK // (1 + adp.counts.n_outcomes), COARSEST_GRID), FINEST_GRID)
    steps = grid_steps(adp.chain, adp.horizon, max(most // 4, COARSEST_GRID), most)
    renewal = Renewal(adp.chain, adp.horizon, steps)
    open_steps = adp.chain.open_steps
    cost = (renewal.n_moves + 2 * len(adp.values)) * (10 + min(steps, 1000) // 8)
    return renewal, cost + (
        0 if open_steps is None else 20 * open_steps.censoring.n_strata + adp.counts.n_outcomes // 2
    )


def _outcome_of_steps(counts: Counts, steps: Steps) -> Codes:
    """The place of each step among the counted outcomes. With durations, the steps must be the whole log's."""
    table = counts.table
    if counts.duration is not None:
        place = np.empty(len(steps.state), np.int32)
        place[group_by_pair(steps.state, 0 * steps.state, steps.n_states, 1)[3]] = np.arange(len(place), dtype=np.int32)
        return place
    has_actions = len(counts.actions) > 1
    pair = (
        building.find_pairs(table, steps.state, steps.actions())
        if has_actions
        else building.look_up(table.first_pair, steps.state)
    )
    return building.find_outcomes(table, pair, steps.targets())


def _by_group(steps: Steps, groups: Groups, column: Codes, number: Floats, n_columns: int, backend: Backend) -> Floats:
    terms = Terms(steps.offsets, column, number, np.zeros(n_columns), np.full(n_columns, NUDGE))
    return backend.kernels.sum_by_group(terms, groups, backend.threads)


def _nudges(adp: Adp, dealing: Dealing, steps: Steps) -> dict[str, Floats]:
    """What each group adds to each state's rewards and to those of its endings; and, without a time, to the counts."""
    backend = adp.chain.backend
    groups = dealing.groups(steps)
    counts = adp.counts
    n = len(adp.values)
    endings = steps.offsets[1:][steps.last < 0] - 1
    on_ending = scattered(steps.reward[endings], endings, len(steps.state))
    nudges = {
        name: _by_group(steps, groups, steps.state, x, n, backend)
        for name, x in (("paid", steps.reward), ("arriving", on_ending))
    }
    if counts.duration is None:
        outcome = _outcome_of_steps(counts, steps)
        nudges["counts"] = _by_group(steps, groups, outcome, np.ones(len(outcome)), len(counts.table.target), backend)
    return nudges


class AdpInfluenceWithinHorizon:
    """The chain is solved again with each group's weight nudged, side by side."""

    def __init__(self, adp: Adp, renewal: Renewal, log: Log, dealing: Dealing) -> None:
        self._adp = adp
        self._renewal = renewal
        self._backend = adp.chain.backend
        n_states = len(adp.counts.states)
        self.of_groups = np.zeros((0, n_states))
        if not dealing.size:
            return
        self._nudges = log.fold(self._backend, partial(_nudges, adp, dealing), add_each)
        if "counts" not in self._nudges:
            (self._steps,) = log.pieces(self._backend)
            self._groups = dealing.groups(self._steps)
            self._outcome = _outcome_of_steps(adp.counts, self._steps)
        own = renewal.by_state(adp.chain.outcomes.reward)
        n = len(adp.values)
        state = adp.counts.table.outcome_states()
        is_known = np.append(~adp.chain.is_unknown[:-1], np.ones(n - n_states, bool))
        nudges = self._nudges["paid"], self._nudges["arriving"], self._of_outcomes(state, np.ones(len(state)), n)
        paid, arriving, total = (base + nudge * is_known for base, nudge in zip(own, nudges, strict=True))
        change = renewal.values(self._nudged, paid, arriving, total) - renewal.values(renewal.summed, *own)
        self.of_groups = np.ascontiguousarray(change[:, :n_states] / NUDGE)

    def _of_outcomes(self, column: Codes, amount: Floats, n_columns: int) -> Floats:
        """What each group adds to some columns, from an amount for each step with a counted outcome."""
        if "counts" in self._nudges:
            entries = Entries(np.arange(len(amount), dtype=np.int32), column[: len(amount)], amount, n_columns)
            return self._backend.kernels.sparse_product(self._nudges["counts"], entries, self._backend.threads)
        column = building.gather(column, self._outcome)
        amount = building.gather(amount, self._outcome)
        return _by_group(self._steps, self._groups, column, amount, n_columns, self._backend)

    @cached_property
    def _on_censoring_weights(self) -> Floats:
        """The relative change of each stratum's."""
        assert self._adp.chain.open_steps is not None
        censoring, table = self._adp.chain.open_steps.censoring, self._adp.counts.table
        column = censoring.stratum + np.int32(censoring.n_strata) * (table.target == table.n_states)
        return censoring.on_weights(
            *np.hsplit(self._of_outcomes(column, np.ones(len(column)), 2 * censoring.n_strata), 2)
        )

    def _nudged(self, column: Codes, amount: Floats, n_columns: int) -> Floats:
        chain, counted = self._adp.chain, self._adp.counts.table.weight
        weighted = chain.outcomes.weight[: len(counted)] * amount[: len(counted)]
        summed = self._of_outcomes(column, weighted / counted, n_columns)
        if chain.open_steps is not None:
            entries = Entries(chain.open_steps.censoring.stratum, column[: len(counted)], weighted, n_columns)
            summed += self._backend.kernels.sparse_product(self._on_censoring_weights, entries, self._backend.threads)
        summed += self._renewal.summed(column, amount, n_columns)
        return summed

    def return_variance(self, unit: float) -> Floats | None:
        return None
