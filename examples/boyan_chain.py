"""Boyan's chain: four features can express its 13 values exactly, with the weights -24, -16, -8 and 0."""

import numpy as np
from _shared import finish, new_figure, read_options

import passiverl_fast as prl

options = read_options(__doc__)
PEAKS = np.array([12, 8, 4, 0])


def hats(states):
    return (1 - abs(states - PEAKS) / 4).clip(0)


outcomes = [(s, "hop", s - hop, 0.5, -3) for s in range(2, 13) for hop in (1, 2)] + [(1, "hop", 0, 1, -2)]
chain = prl.MDP.from_transitions(*zip(*outcomes, strict=True), terminal=[0], start=12)
log = prl.sample(chain, episodes=3000 if options.small else 100_000, seed=0)
sizes = np.unique(np.geomspace(1, len(log), 30).astype(int))

figure, axes = new_figure(1, 2, (9, 4), sharey=True)
for ax, (name, alpha) in zip(axes, {"least squares": None, "semi-gradient TD": 0.02}.items(), strict=True):
    weights = np.array([prl.linear_td(log[:size], hats, lam=0.4, alpha=alpha).weights for size in sizes])
    print(f"{name} weights:", *weights[-1].round(2))
    ax.hlines(-2 * PEAKS, 1, len(log), "grey", "dotted")
    ax.semilogx(sizes, weights, label=[f"state {peak}" for peak in PEAKS])
    ax.set(title=name, xlabel="episodes")
axes[0].set_ylabel("weight (dotted: exact)")
figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
finish(figure, options)
