"""A cut-off return stops at its last step from a known state, and is completed with what ADP expects after it."""

from __future__ import annotations

import numpy as np

from .._kernels.arrays import Codes, Floats, Integers, Steps, scattered
from .adp import Adp


class Completion:
    def __init__(self, adp: Adp, steps: Steps) -> None:
        self._adp, self._steps, chain = adp, steps, adp.chain
        self.stop: Integers = steps.offsets[1:]
        if adp.counts.by_state.visits[chain.unknown].any():
            # No known state can follow an unknown one, so the known steps come first.
            known_steps = np.add.reduceat(~chain.is_unknown[steps.state], steps.offsets[:-1], dtype=np.int64)
            self.stop = steps.offsets[:-1] + known_steps

        # The cut-off episodes that have a known step, and the last such step of each.
        self.episodes = np.flatnonzero((steps.last >= 0) & (self.stop > steps.offsets[:-1]))
        self.rows = self.stop[self.episodes] - 1
        is_whole = self.rows + 1 == steps.offsets[self.episodes + 1]
        self.state: Codes = steps.state[self.rows]
        self.target: Codes = np.where(is_whole, steps.last[self.episodes], steps.state[self.rows + ~is_whole])

        # Which of those steps are open and shared among others, and their strata.
        self.shared: Integers = np.flatnonzero(self.target == steps.n_states)
        self.strata: Codes = np.zeros(0, np.int32)
        if chain.open_steps is not None:
            strata = chain.open_steps.strata_of_open(steps, self.rows[self.shared])
            is_shared = chain.open_steps.censoring.is_shared[strata]
            self.shared, self.strata = self.shared[is_shared], strata[is_shared]

    def reward_to_come(self) -> Floats:
        """After each episode, with the rest of an open wait."""
        tails = self._adp.value_after(self.state, self.target)
        if len(self.shared):
            waited = 0.0 if self._steps.duration is None else self._steps.duration[self.rows[self.shared]]
            tails[self.shared] = self._adp.value_of_open[self.strata] - waited
        return scattered(tails, self.episodes, len(self.stop))

    def extrapolated_to_come(self) -> Floats:
        """The discounted chance of a step into the unknown, from the last step of each episode on."""
        tails = self._adp.extrapolated_after(self.state, self.target)
        if len(self.shared):
            tails[self.shared] = self._adp.extrapolated_of_open[self.strata]
        return scattered(tails, self.episodes, len(self.stop))
