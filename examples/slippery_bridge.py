"""A bridge with a small prize at hand and a large one across: the best policy turns back as the slip grows."""

import numpy as np
from _shared import finish, new_figure, read_options

import passiverl_fast as prl

options = read_options(__doc__)
START = (2, 2)


def solve(slip):
    return prl.value_iteration(prl.worlds.slippery_bridge(slip), gamma=0.9)


slips = np.linspace(0, 0.05, 51 if options.small else 501)
print(f"least slip at which it turns back: {next(slip for slip in slips if solve(slip).policy[START] == 'left'):.4f}")

figure, axes = new_figure(3, 1, (7.5, 9))
for ax, slip in zip(axes, (0.0, 0.02, 0.2), strict=True):
    best = solve(slip)
    print(f"first move at slip {slip}: {best.policy[START]}")
    best.plot(ax).set_title(f"slip {slip}")
finish(figure, options)
