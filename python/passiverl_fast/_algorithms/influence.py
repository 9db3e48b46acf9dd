"""How much each group of episodes moves an estimate, to first order.

Episodes are independent, so the scatter of these influences measures the estimate's error, however the visits
within an episode depend on each other. Episodes are dealt at random into groups, because ADP takes one solve a group.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from .._data.episodes import Episodes
from .._data.layout import steps_of
from .._data.results import Estimate
from .._kernels import Backend, _native
from .._kernels.arrays import Array, Counts, Flags, Floats, Table, offsets_of, owners
from .._kernels.sparse_lu import factorise
from .adp import Fit, fit_log
from .direct import Completion

FEWEST_GROUPS, MOST_GROUPS = 24, 1000


class Influences:
    def __init__(self, log: Episodes, gamma: float, backend: Backend) -> None:
        self.log, self.steps, self.gamma, self.backend = log, log._steps, gamma, backend
        self.census = log._census(backend)

    @cached_property
    def fit(self) -> Fit:
        return fit_log(self.log, self.gamma, None, self.backend)

    @cached_property
    def completion(self) -> Completion | None:
        return None if self.census.all_finished else Completion(self.fit, self.steps)

    @cached_property
    def returns(self) -> Floats:
        """Each step's completed reward-to-go."""
        steps, completion = self.steps, self.completion
        paid, fade = steps.reward.copy(), np.full(len(steps.reward), self.gamma)
        fade[steps.offsets[1:] - 1] = 0
        if completion is not None:
            paid[completion.rows] += completion.tails(self.fit.values, with_waits=True)
            fade[completion.rows] = 0
        return self.backend.kernels.recurrence(paid[::-1].copy(), fade[::-1].copy())[::-1].copy()

    @cached_property
    def agreement(self) -> tuple[Counts, Counts]:
        """For each state, the episodes that visit it and roughly how many of them differ from the commonest."""
        rounding = 1e-10 * float(abs(self.returns).max(initial=0))
        episodes, lead = self.backend.kernels.agreement(self.steps, self.returns, rounding)
        return episodes, (episodes - lead + 1) // 2

    @cached_property
    def n_groups(self) -> int:
        """As many as a modest amount of work allows. The intervals are honest with any number."""
        outcomes = min(len(self.steps.state), 16 * self.steps.n_states + 16)
        cost = (
            outcomes
            + 30_000
            + (0 if self.census.all_finished else len(self.steps.state) // (1 if self.log._recording.has_waits else 16))
        )
        return min(len(self.log), int(np.clip(3e7 // cost, FEWEST_GROUPS, MOST_GROUPS)))

    def _groups(self) -> Iterator[Counts]:
        """The steps of each group."""
        dealt = np.random.default_rng(0).permutation(len(self.log))
        for group in range(self.n_groups):
            episodes = np.sort(dealt[group :: self.n_groups])
            starts = self.steps.offsets[episodes]
            yield steps_of(starts, offsets_of(self.steps.offsets[episodes + 1] - starts, np.int64))

    def _per_state(self, rows: Array | slice, amounts: Floats) -> Floats:
        return np.bincount(self.steps.state[rows], amounts, self.steps.n_states).astype(np.float64, copy=False)

    @cached_property
    def _adjusted(self) -> tuple[Floats, Array, Floats]:
        """Each step's contribution to its state's Bellman equation, less that state's value.

        A step's worth is scaled up by the weight that it inherits from open steps, and charged for the chance that
        it could have been open itself. Also returns the steps' cells and the cells' charges.
        """
        steps, fit, handover = self.steps, self.fit, self.fit.model._handover
        target = steps.targets()
        worth, paid = fit.ahead(steps.state, target, fit.values), steps.reward
        cells, charge = np.zeros(0, np.int64), np.zeros(0)
        if handover is not None:
            if handover.has_waits:
                worth, paid = worth + paid, np.zeros(len(paid))
            cells = handover.cells_of(steps.state, steps.actions(), target, steps.reward)
            expected = self._expected
            charge = handover.sum_so_far(
                handover.boost * expected * handover.weight / np.maximum(handover.weight + handover.after, 1)
            )
            worth = handover.boost[cells] * np.where(handover.hands_over[cells], expected[cells], worth) - charge[cells]
            self._worth = worth
        return (paid + worth - fit.values[steps.state]) * ~fit.is_unknown[steps.state], cells, charge

    @cached_property
    def _expected(self) -> Floats:
        handover = self.fit.model._handover
        assert handover is not None
        counts = handover.counts
        return handover.expected(
            self.fit.ahead(counts.outcome_states(), counts.target, self.fit.values) + handover.has_waits * counts.reward
        )

    @cached_property
    def _chain(self) -> tuple[Table, Array]:
        """The fitted chain, with each state's pairs merged into one, and the state of each outcome."""
        table = self.fit.solvable.table
        first = table.first_outcome[table.first_pair]
        acting = np.diff(first) > 0
        chain = table._replace(
            first_pair=offsets_of(acting),
            action=table.action[: acting.sum()],
            first_outcome=first[np.append(acting, True)],
        )
        return chain, owners(first)

    def _propagate(self, summed: Floats, gamma: float) -> Floats:
        """The values of the fitted chain if each state's steps were paid `summed` in all."""
        chain, state = self._chain
        reward = summed / np.maximum(self.census.visits, 1)
        tol = 1e-5 * float(abs(reward).max()) + 1e-300
        return self.backend.kernels.solve(
            chain._replace(reward=reward[state]), None, gamma, tol, factorise, self.backend.threads
        )[0]

    def markov_variance(self) -> Floats:
        """The variance of one return from each state, if the state holds all that matters."""
        return self._propagate(self._per_state(slice(None), self._adjusted[0] ** 2), self.gamma**2)

    def _counted(self, first_visit: bool) -> Flags:
        """The steps whose returns the direct estimate averages."""
        steps = self.steps
        counted = np.ones(len(steps.state), bool) if self.completion is None else ~self.fit.is_unknown[steps.state]
        if first_visit:
            keys = owners(steps.offsets) * np.int64(steps.n_states) + steps.state
            distinct, codes, _ = _native.encode_integers(keys, False, self.backend.threads)
            counted &= np.bincount(_native.first_rows(codes, len(distinct)), minlength=len(keys)) > 0
        return counted

    def _tail_shift(self, rows: Counts, shift: Floats) -> Floats:
        """How a group moves the completions: through ADP's values, and by being among the heirs of open steps."""
        completion, handover = self.completion, self.fit.model._handover
        assert completion is not None
        moved = completion.tails(shift)
        which, cells = completion.open_steps
        if handover is not None and len(which):
            _, step_cells, charge = self._adjusted
            heirs, worth = (
                handover.sum_after(handover.per_cell(step_cells[rows], amounts))[cells]
                for amounts in (None, self._worth[rows])
            )
            surplus = (worth + heirs * charge[cells]) / handover.boost[cells] - heirs * self._expected[cells]
            moved[which] += surplus / np.maximum(handover.after[cells], 1)
        return moved

    def each_group(self, direct: Estimate | None, with_adp: bool) -> Iterator[tuple[Floats, Floats]]:
        """The influences on the direct estimate and on ADP's, or zeros for one that is not wanted."""
        from scipy import sparse

        steps, completion = self.steps, self.completion
        on_direct = on_adp = np.zeros(steps.n_states)
        if direct is not None:
            counted = self._counted(direct.first_visit)
            times = np.maximum(self._per_state(slice(None), counted * 1.0), 1)
            surplus = (self.returns - np.nan_to_num(direct.values)[steps.state]) * counted
            if completion is not None:
                starts = steps.offsets[completion.episodes]
                offsets = offsets_of(completion.rows + 1 - starts, np.int64)
                cut = steps_of(starts, offsets)
                fade = self.gamma ** (np.repeat(completion.rows, np.diff(offsets)) - cut) * counted[cut]
                reliance = sparse.csc_array((fade, steps.state[cut], offsets), shape=(steps.n_states, len(starts)))
        for rows in self._groups():
            if with_adp or completion is not None:
                on_adp = self._propagate(self._per_state(rows, self._adjusted[0][rows]), self.gamma)
            if direct is not None:
                on_direct = self._per_state(rows, surplus[rows])
                if completion is not None:
                    on_direct += reliance @ self._tail_shift(rows, on_adp)
                on_direct /= times
            yield on_direct, on_adp
