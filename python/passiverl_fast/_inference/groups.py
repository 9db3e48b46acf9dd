"""Episodes are independent, so any groups of them are too. An estimator that needs a solve for each takes a few."""

from __future__ import annotations

import numpy as np

from .._kernels.arrays import Groups, Steps, offsets_of

FEWEST_GROUPS, MOST_GROUPS = 32, 1024
# Nanoseconds, beside one for every four steps. Fitting a log with open episodes takes longer anyway.
WORK, WORK_IF_OPEN = 1_000_000, 8_000_000
# Episodes with counts are dealt copy by copy, as if they were repeated, while they come to no more steps than this.
MOST_DEALT_STEPS, FEWEST_MEMBERS = 2**22, 8


def deal(steps: Steps, cost_of_a_group: int, all_finished: bool) -> Groups:
    """As many groups as modest work allows. With fewer, the intervals are as honest but a little wider."""
    n_members, n_steps, first, share = len(steps.last), len(steps.state), None, steps.weight
    if steps.copies is not None:
        members, lengths = steps.copies, np.diff(steps.offsets)
        if lengths @ members > MOST_DEALT_STEPS:
            members = np.minimum(members, max(FEWEST_MEMBERS, MOST_DEALT_STEPS // n_steps))
        first, n_members, n_steps = offsets_of(members, np.int64), int(members.sum()), int(lengths @ members)
        # The sum of k independent copies varies as one copy does times the root of k, with a random sign.
        share = np.repeat(np.sqrt(steps.copies / members) * (1 if share is None else share), members)
        is_many = np.repeat(members < steps.copies, members)
        share[is_many & np.random.default_rng(1).integers(2, size=n_members, dtype=bool)] *= -1
    affordable = ((WORK if all_finished else WORK_IF_OPEN) + n_steps // 4) // max(cost_of_a_group, 1) // 16 * 16
    n_groups = min(max(affordable, FEWEST_GROUPS), MOST_GROUPS)
    # At random, as neighbours in a sorted log are alike. Equal sizes matter only where groups are small.
    random = np.random.default_rng(0)
    if n_members < 16 * n_groups:
        of_member = (random.permutation(n_members) % n_groups).astype(np.int32)
    else:
        of_member = random.integers(n_groups, size=n_members, dtype=np.int32)
    return Groups(of_member, min(n_groups, n_members), first, share)
