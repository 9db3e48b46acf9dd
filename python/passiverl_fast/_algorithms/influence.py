"""How much each group of episodes moves an estimate, to first order (the infinitesimal jackknife).

Episodes are independent, so the scatter of these influences measures the estimate's error, however the visits
within an episode depend on each other. Episodes are dealt at random into groups, because ADP takes one solve a group.
Influences come in blocks, with a row for each state and a column for each group, in multiples of `Evidence.unit`.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._data.episodes import Episodes
from .._data.handover import Handover
from .._data.layout import steps_of
from .._data.results import Estimate
from .._kernels import Backend, _native
from .._kernels.arrays import Array, Codes, Counts, Flags, Floats, Table, offsets_of, owners
from .._kernels.sparse_lu import factorise
from .adp import Fit, fit_log
from .direct import Completion

FEWEST_GROUPS, MOST_GROUPS = 24, 1000
MOST_DENSE_STATES = 500
BLOCK_SIZE = 2**22  # entries
WORK = 30_000_000  # outcomes and cells, summed over the groups


class Block(NamedTuple):
    """The steps of a few groups."""

    rows: Counts
    column: Codes
    n_groups: int

    def sums(self, bin_of_step: Array, n_bins: int, of_step: Floats | None = None) -> Floats:
        bins = bin_of_step[self.rows] * np.int64(self.n_groups) + self.column
        sums = np.bincount(bins, None if of_step is None else of_step[self.rows], n_bins * self.n_groups)
        return sums.astype(np.float64, copy=False).reshape(n_bins, self.n_groups)


class Evidence:
    """What the influences on both estimates need of a log."""

    def __init__(self, log: Episodes, gamma: float, backend: Backend) -> None:
        self.log, self.steps, self.gamma, self.backend = log, log._steps, gamma, backend
        self.census = log._census(backend)
        self.completion = None if self.census.all_finished else Completion(self.fit, self.steps)
        self.returns = self._completed_returns()
        self.lowest, self.highest = (float(self.returns.min()), float(self.returns.max())) if len(log) else (0.0, 0.0)
        # Powers of the influences stay in range in this unit, whatever the size of the rewards.
        self.unit = max(self.highest, -self.lowest) or 1.0
        rounding = 1e-13 * self.unit + (0 if self.completion is None else 2 * self.fit.error_bound)
        self.episodes, lead = backend.kernels.agreement(self.steps, self.returns, rounding)
        # For each state, roughly how many of its episodes have another return than the commonest.
        self.differing = (self.episodes - lead + 1) // 2

    @cached_property
    def fit(self) -> Fit:
        return fit_log(self.log, self.gamma, None, self.backend)

    def _completed_returns(self) -> Floats:
        steps, completion = self.steps, self.completion
        paid, fade = steps.reward[::-1].copy(), np.full(len(steps.reward), self.gamma)
        fade[-steps.offsets[1:]] = 0  # both run backwards
        if completion is not None:
            paid[~completion.rows] += completion.reward_to_come()
            fade[~completion.rows] = 0
        return self.backend.kernels.recurrence(paid, fade)[::-1].copy()

    def per_state(self, of_step: Array) -> Floats:
        return np.bincount(self.steps.state, of_step, self.steps.n_states).astype(np.float64, copy=False)

    def landing(self, state: Codes, target: Codes) -> Any:
        """The matrix that takes the states' values to what `Fit.ahead` makes of them."""
        from scipy import sparse

        goes_on = target >= 0
        state, target = state[goes_on], target[goes_on]
        entries = np.full(len(state), self.gamma), np.where(self.fit.is_unknown[target], state, target)
        return sparse.csr_array((*entries, offsets_of(goes_on)), shape=(len(goes_on), self.steps.n_states))

    @cached_property
    def _rows_in_a_block(self) -> int:
        handover = self.fit.model._handover
        return 1 + self.steps.n_states + (0 if handover is None else len(handover.boost))

    @cached_property
    def n_groups(self) -> int:
        """As many as a modest amount of work allows. With fewer, the intervals are as honest but a little wider."""
        cost = len(self.fit.solvable.table.target) + self._rows_in_a_block
        return min(len(self.log), int(np.clip(WORK // cost, FEWEST_GROUPS, MOST_GROUPS)))

    def blocks(self) -> Iterator[Block]:
        offsets, width = self.steps.offsets, max(BLOCK_SIZE // self._rows_in_a_block, 1)
        group = (np.random.default_rng(0).permutation(len(self.log)) % max(self.n_groups, 1)).astype(np.int32)
        for first in range(0, self.n_groups, width):
            episodes = np.flatnonzero((first <= group) & (group < first + width))
            sizes = offsets[episodes + 1] - offsets[episodes]
            rows = steps_of(offsets[episodes], offsets_of(sizes, np.int64))
            yield Block(rows, np.repeat(group[episodes] - first, sizes), min(width, self.n_groups - first))


class OnHandover:
    """How steps move what open steps hand over: their next state's value and, with waits, the wait as well."""

    def __init__(self, evidence: Evidence, handover: Handover, target: Codes, worth: Floats) -> None:
        steps, fit = evidence.steps, evidence.fit
        self.evidence, self.handover = evidence, handover
        self.cell = cell = handover.cells_of(steps.state, steps.actions(), target, steps.reward)
        expected = fit.worth_of_heirs / evidence.unit
        # An heir counts for all that it inherits, less what it takes from the other heirs of each earlier cell.
        at_risk = np.maximum(handover.open_weight + handover.heir_weight, 1)
        taken = handover.sum_so_far(handover.boost * expected * handover.open_weight / at_risk)
        is_handed_over = (target == steps.n_states) & handover.hands_over[cell]
        self.worth: Floats = handover.boost[cell] * np.where(is_handed_over, expected[cell], worth) - taken[cell]
        self._neutral_worth = handover.boost * expected - taken

    @cached_property
    def _heirs_landing(self) -> Any:
        from scipy import sparse

        handover, counts = self.handover, self.handover.counts
        heirs = np.flatnonzero(handover.cell)
        entries = handover.final_weight[heirs], handover.cell[heirs], np.arange(len(heirs) + 1)
        by_cell = sparse.csc_array(entries, shape=(len(handover.boost), len(heirs))).tocsr()
        return by_cell @ self.evidence.landing(counts.outcome_states()[heirs], counts.target[heirs])

    def on_expected(self, block: Block, on_values: Floats) -> Floats:
        """For each cell: groups move the mean over its heirs by being among them, and through ADP's values."""
        handover, n_cells = self.handover, len(self._neutral_worth)
        moved = handover.sum_onward(block.sums(self.cell, n_cells, self.worth) + self._heirs_landing @ on_values)
        moved -= handover.sum_onward(block.sums(self.cell, n_cells)) * self._neutral_worth[:, None]
        return np.asarray(moved * (handover.per_heir / handover.boost)[:, None])


class OnAdp:
    """A step moves its state's Bellman equation by its TD error, and the fitted chain carries that to the others."""

    def __init__(self, evidence: Evidence) -> None:
        steps, fit, handover = evidence.steps, evidence.fit, evidence.fit.model._handover
        self.evidence, self.on_handover, target = evidence, None, steps.targets()
        worth, paid = fit.ahead(steps.state, target, fit.values) / evidence.unit, steps.reward / evidence.unit
        if handover is not None:
            if handover.has_waits:
                worth, paid = worth + paid, np.zeros(len(paid))
            self.on_handover = OnHandover(evidence, handover, target, worth)
            worth = self.on_handover.worth
        self._errors = (paid + worth - (fit.values / evidence.unit)[steps.state]) * ~fit.is_unknown[steps.state]
        self._chain = _without_actions(fit.solvable.table)

    def _carry(self, summed: Floats, gamma: float) -> Floats:
        """For each column, the values of the fitted chain if each state's steps were paid that much in all."""
        chain, backend, n = self._chain, self.evidence.backend, len(summed)
        visits, sizes = np.maximum(self.evidence.census.visits, 1), np.diff(chain.first_outcome[chain.first_pair])
        rewards = summed / visits[:, None]
        if n <= MOST_DENSE_STATES:
            state, goes_on, system = chain.outcome_states(), chain.target >= 0, np.eye(n)
            np.subtract.at(
                system, (state[goes_on], chain.target[goes_on]), (gamma * chain.weight / visits[state])[goes_on]
            )
            return np.asarray(np.linalg.solve(system, rewards))
        for reward in rewards.T:
            if tol := 1e-4 * float(abs(reward).max()):
                paying = chain._replace(reward=np.repeat(reward, sizes))
                reward[:] = backend.kernels.solve(paying, None, gamma, tol, factorise, backend.threads)[0]
        return rewards

    def of(self, block: Block) -> Floats:
        steps = self.evidence.steps
        return self._carry(block.sums(steps.state, steps.n_states, self._errors), self.evidence.gamma)

    @cached_property
    def markov_variance(self) -> Floats:
        """The variance of one return from each state, if the state holds all that matters."""
        return self._carry(self.evidence.per_state(self._errors**2)[:, None], self.evidence.gamma**2)[:, 0]


def _without_actions(table: Table) -> Table:
    """Each state's pairs merged into one."""
    first = table.first_outcome[table.first_pair]
    acting = np.diff(first) > 0
    return table._replace(
        first_pair=offsets_of(acting), action=table.action[: acting.sum()], first_outcome=first[np.append(acting, True)]
    )


class OnDirect:
    """A visit moves its state's mean by its return's surplus, and every step moves the completions of others."""

    def __init__(self, evidence: Evidence, estimate: Estimate) -> None:
        self.evidence, state = evidence, evidence.steps.state
        counted = ~np.isnan(estimate.values)[state]
        if estimate.first_visit:
            counted &= self._is_first_visit()
        self._weight = counted / np.maximum(evidence.per_state(counted), 1)[state]
        self._surplus = (evidence.returns - np.nan_to_num(estimate.values)[state]) / evidence.unit * self._weight

    def _is_first_visit(self) -> Flags:
        steps = self.evidence.steps
        keys = owners(steps.offsets) * np.int64(steps.n_states) + steps.state
        distinct, codes, _ = _native.encode_integers(keys, False, self.evidence.backend.threads)
        return np.bincount(_native.first_rows(codes, len(distinct)), minlength=len(keys)) > 0

    def of_each_episode(self) -> tuple[Codes, Floats]:
        """If all episodes finished, each moves only the states that it visits: those, and by how much."""
        from scipy import sparse

        steps = self.evidence.steps
        shape = len(steps.last), steps.n_states
        by_episode = sparse.csr_array((self._surplus, steps.state, steps.offsets), shape=shape, copy=True)
        by_episode.sum_duplicates()
        return by_episode.indices, by_episode.data

    @cached_property
    def _reliance(self) -> tuple[Any, Any]:
        """How much each state's mean rests on ADP's value of each state, and on the heirs of each cell."""
        from scipy import sparse

        evidence, steps, completion = self.evidence, self.evidence.steps, self.evidence.completion
        assert completion is not None
        starts = steps.offsets[completion.episodes]
        offsets = offsets_of(completion.rows + 1 - starts, np.int64)
        rows = steps_of(starts, offsets)
        weight = self._weight[rows]
        if evidence.gamma < 1:
            weight *= evidence.gamma ** (np.repeat(completion.rows, np.diff(offsets)) - rows)
        on_tails = sparse.csc_array((weight, steps.state[rows], offsets), shape=(steps.n_states, len(starts))).tocsr()

        (which, cells), target, handover = (
            completion.handed_over,
            completion.target.copy(),
            evidence.fit.model._handover,
        )
        target[which] = -1
        shape = len(starts), 0 if handover is None else len(handover.boost)
        in_cell = sparse.csr_array((np.ones(len(which)), (which, cells)), shape=shape)
        return on_tails @ evidence.landing(completion.state, target), on_tails @ in_cell

    def of(self, block: Block, on_values: Floats, on_handover: OnHandover | None) -> Floats:
        steps = self.evidence.steps
        moved = block.sums(steps.state, steps.n_states, self._surplus)
        if self.evidence.completion is not None:
            moved += self._reliance[0] @ on_values
        if on_handover is not None:
            moved += self._reliance[1] @ on_handover.on_expected(block, on_values)
        return moved
