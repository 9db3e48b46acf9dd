"""The value of sticking only on 20 or 21, from recorded games (Sutton and Barto, figure 5.1). Needs Gymnasium."""

import gymnasium as gym
import numpy as np
from _shared import finish, new_figure, read_options

import passiverl_fast as prl

options = read_options(__doc__)
STICK, HIT = 0, 1
log = prl.record(
    gym.make("Blackjack-v1", sab=True),
    lambda observation: STICK if observation[0] >= 20 else HIT,
    episodes=10_000 if options.small else 200_000,
    seed=0,
)
values = prl.direct_utility(log).to_dict()
totals, cards = np.arange(12, 22), np.arange(1, 11)

figure, axes = new_figure(1, 2, (9, 4.2), subplot_kw={"projection": "3d"})
for ax, usable, name in zip(axes, (1, 0), ("a usable ace", "no usable ace"), strict=True):
    surface = np.array([[values.get((total, card, usable), np.nan) for card in cards] for total in totals])
    print(f"mean value of 12 to 19 with {name}: {np.nanmean(surface[:8]):.2f}")
    print(f"mean value of 20 and 21 with {name}: {np.nanmean(surface[8:]):.2f}")
    ax.plot_surface(*np.meshgrid(cards, totals), surface, cmap="RdBu", vmin=-1, vmax=1, edgecolor="grey", linewidth=0.3)
    ax.set(title=f"Value with {name}", xlabel="dealer shows", ylabel="player's sum", zlim=(-1, 1), zticks=[-1, 0, 1])
    ax.set_box_aspect(None, zoom=0.9)
finish(figure, options)
