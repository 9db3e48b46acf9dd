"""A cut-off return stops at its last step from a known state, and is completed with what ADP expects after it."""

from __future__ import annotations

import numpy as np

from .._kernels.arrays import Codes, Flags, Floats, Integers, Steps, scattered
from .adp import Adp


class Completion:
    """`steps` are discounted by their durations, if they have any."""

    def __init__(self, adp: Adp, steps: Steps) -> None:
        self._adp, self._steps, chain = adp, steps, adp.chain
        self.stop: Integers = steps.offsets[1:]
        if adp.counts.by_state.visits[chain.unknown].any():
            # No known state can follow an unknown one, so the known steps come first.
            known_steps = np.add.reduceat(~chain.is_unknown[steps.state], steps.offsets[:-1], dtype=np.int64)
            self.stop = steps.offsets[:-1] + known_steps

        # The cut-off episodes that have a known step, the last such step of each, and the state whose value follows it.
        self.episodes = np.flatnonzero((steps.last >= 0) & (self.stop > steps.offsets[:-1]))
        self.rows = self.stop[self.episodes] - 1
        is_whole = self.rows + 1 == steps.offsets[self.episodes + 1]
        state = steps.state[self.rows]
        target = np.where(is_whole, steps.last[self.episodes], steps.state[self.rows + ~is_whole])
        self.is_lost = chain.is_lost(target)
        is_open = target == steps.n_states
        self.destination: Codes = np.where(self.is_lost, state, target)
        self.discount = np.full(len(state), chain.step_gamma) if steps.discount is None else steps.discount[self.rows]

        # An open step that is shared is followed by what its stratum expects, unless it has outlasted the window.
        self.stratum: Codes = np.zeros(len(state), np.int32)
        self._is_shared: Flags = np.zeros(len(state), bool)
        if chain.open_steps is not None:
            self.stratum[is_open] = chain.open_steps.strata_of_open(steps, self.rows[is_open])
            self._is_shared = is_open & chain.open_steps.censoring.is_shared[self.stratum]
        self.is_by_stratum = self._is_shared
        if chain.windows is not None and steps.duration is not None:
            is_past = is_open & chain.windows.is_past(state, is_open, steps.duration[self.rows])
            self.destination[is_past] = chain.windows.tail[state[is_past]]
            self.is_by_stratum = self._is_shared & ~is_past

    def reward_to_come(self) -> Floats:
        """After each episode, with the rest of an open wait."""
        tails = self.discount * self._adp.finite_values[self.destination]
        shared = self.is_by_stratum
        if shared.any():
            earned = self._steps.reward[self.rows[shared]] if self._adp.chain.conventions.pays_time else 0.0
            tails[shared] = self._adp.value_of_open[self.stratum[shared]] - earned
        return scattered(tails, self.episodes, len(self.stop))

    def past_window_to_come(self) -> Floats:
        """The part of `reward_to_come` that is earned past a window."""
        adp, open_steps = self._adp, self._adp.chain.open_steps
        assert adp.doubts.past_window is not None and open_steps is not None
        past = abs(adp.values) * np.where(np.arange(len(adp.values)) < len(adp.chain.states), adp.doubts.past_window, 1)
        tails = self.discount * past[self.destination]
        shared = self.is_by_stratum
        tails[shared] = open_steps.censoring.conditional_means(adp.after_outcomes(past))[self.stratum[shared]]
        return scattered(tails, self.episodes, len(self.stop))

    def extrapolated_to_come(self, *, trusting_silence: bool = False) -> Floats:
        """The discounted chance of a step into the unknown, from the last step of each episode on."""
        extrapolated = self._adp.doubts.extrapolated
        assert extrapolated is not None
        tails = self.discount * np.where(self.is_lost, 1.0, extrapolated[self.destination])
        shared = self._is_shared
        if shared.any() and (trusting_silence or not self._adp.chain.conventions.silence_is_unclear):
            tails[shared] = self._adp.extrapolated_of_open[self.stratum[shared]]
        return scattered(tails, self.episodes, len(self.stop))
