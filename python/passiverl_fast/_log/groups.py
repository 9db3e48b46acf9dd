"""Episodes are independent, so any groups of them are too. An estimator that needs a solve for each takes a few."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np

from .._kernels.arrays import Groups, Steps, offsets_of
from .counts import StateCounts

FEWEST_GROUPS, MOST_GROUPS = 32, 1024
# Nanoseconds, beside one for every four steps. Fitting a log with open episodes takes longer anyway.
WORK, WORK_IF_OPEN = 1_000_000, 8_000_000
# Episodes with counts are dealt copy by copy, as if they were repeated, while they come to no more steps than this.
MOST_DEALT_STEPS, FEWEST_MEMBERS = 2**22, 8


class Dealing(NamedTuple):
    """At random, as neighbours in a sorted log are alike. A piece of a log is dealt as it would be in the whole."""

    size: int
    n_episodes: int
    most_members: int  # for one episode with a count

    @classmethod
    def of(cls, by_state: StateCounts, n_steps: int, cost_of_a_group: int) -> Self:
        """As many groups as modest work allows. With fewer, the intervals are as honest but a little wider."""
        counted_steps = int(by_state.visits.sum())
        most_members = MOST_DEALT_STEPS
        if counted_steps > max(n_steps, MOST_DEALT_STEPS):
            counted_steps = n_steps
            most_members = max(FEWEST_MEMBERS, MOST_DEALT_STEPS // n_steps)
        work = (WORK if by_state.all_finished else WORK_IF_OPEN) + counted_steps // 4
        size = min(max(work // max(cost_of_a_group, 1) // 16 * 16, FEWEST_GROUPS), MOST_GROUPS, by_state.n_episodes)
        return cls(size, by_state.n_episodes, most_members)

    @property
    def noise_of_a_variance(self) -> float:
        """The relative standard error that the dealing adds to one."""
        return (2 / self.size - 2 / self.n_episodes) ** 0.5 if self.size else 0.0

    def groups(self, steps: Steps) -> Groups:
        members = None if steps.copies is None else np.minimum(steps.copies, self.most_members)
        first = steps.episodes_before
        n = len(steps.last) if members is None else int(members.sum())
        bits = np.random.PCG64(0)
        if first + n <= self.n_episodes < 16 * self.size:  # equal sizes matter only where groups are small
            drawn = np.zeros(n, np.uint64)
            group = np.random.Generator(bits).permutation(self.n_episodes)[first : first + n] % self.size
        else:
            drawn = bits.advance(first).random_raw(n)
            group = (drawn >> 32) * np.uint64(self.size) >> 32
        if members is None or steps.copies is None:
            return Groups(group.astype(np.int32), self.size, None, steps.weight)
        # The sum of k independent copies varies as one copy does times the root of k, with a random sign.
        share = np.repeat(np.sqrt(steps.copies / members) * (1 if steps.weight is None else steps.weight), members)
        share[np.repeat(members < steps.copies, members) & (drawn & 1 == 1)] *= -1
        return Groups(group.astype(np.int32), self.size, offsets_of(members, np.int64), share)
