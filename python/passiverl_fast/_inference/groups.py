"""Episodes are independent, so any groups of them are too. An estimator that needs a solve for each takes a few."""

from __future__ import annotations

import numpy as np

from .._kernels.arrays import Groups

FEWEST_GROUPS, MOST_GROUPS = 32, 1024
# Nanoseconds, beside one for every four steps. Fitting a log with open episodes takes longer anyway.
WORK, WORK_IF_OPEN = 1_000_000, 8_000_000


def deal(n_episodes: int, n_steps: int, cost_of_a_group: int, all_finished: bool) -> Groups:
    """As many groups as modest work allows. With fewer, the intervals are as honest but a little wider."""
    affordable = ((WORK if all_finished else WORK_IF_OPEN) + n_steps // 4) // cost_of_a_group // 16 * 16
    n_groups = min(max(affordable, FEWEST_GROUPS), MOST_GROUPS)
    # At random, as neighbours in a sorted log are alike. Equal sizes matter only where groups are small.
    random = np.random.default_rng(0)
    if n_episodes < 16 * n_groups:
        return Groups((random.permutation(n_episodes) % n_groups).astype(np.int32), min(n_groups, n_episodes))
    return Groups(random.integers(n_groups, size=n_episodes, dtype=np.int32), n_groups)
