"""The value of a fixed gait in HalfCheetah-v5, scored on episodes it was not fitted to. Needs gymnasium[mujoco]."""

import gymnasium as gym
import mujoco
import numpy as np
from _shared import finish, new_figure, read_options
from scipy.signal import lfilter

import passiverl_fast as prl

options = read_options(__doc__)
GAMMA, STEPS = 0.9, 300 if options.small else 1000
SCORED = STEPS - 60  # later, the cut-off hides a noticeable part of the return
mujoco.set_mju_user_warning(print)  # instead of a log file in the working directory
noise = np.random.default_rng(0)


def gait(observation):
    """Pushes each joint the way it is moving, with a tremor."""
    return np.clip(0.03 * observation[11:] + noise.normal(0, 0.3, 6), -1, 1)


def features(states):
    """Bounded, so that a rare pose, such as lying on its back, gets no wild value."""
    squashed = np.tanh(states / np.repeat([0.5, 5], [8, 9]))  # 8 positions, then 9 velocities
    return np.column_stack([np.ones(len(states)), squashed, squashed**2])


def states_and_returns(log):
    steps = log.to_frame()
    states = steps.select("^state_.*$").to_numpy().reshape(len(log), STEPS, -1)
    rewards = steps["reward"].to_numpy().reshape(len(log), STEPS)
    returns = lfilter([1], [1, -GAMMA], rewards[:, ::-1])[:, ::-1]
    return np.vstack(states[:, :SCORED]), returns[:, :SCORED].ravel()


log = prl.record(gym.make("HalfCheetah-v5"), gait, episodes=50 if options.small else 100, seed=0, max_steps=STEPS)
fitting, held_out = log[::2], log[1::2]
fitted = prl.linear_td(fitting, features, gamma=GAMMA, lam=0.9)
constant = states_and_returns(fitting)[1].mean()
states, returns = states_and_returns(held_out)
predicted = fitted.predict(states)

for name, guess in (("linear_td", predicted), ("a constant", constant)):
    print(f"held-out RMS error of {name}: {np.sqrt(np.mean((guess - returns) ** 2)):.2f}")

figure, ax = new_figure()
ax.plot(returns[:240], color="grey", label="return that followed")
ax.plot(predicted[:240], linewidth=1, label="linear_td")
ax.axhline(constant, color="black", linestyle="dotted", label="constant")
ax.set(title="HalfCheetah: the start of a held-out episode", xlabel="step", ylabel=f"discounted return, gamma={GAMMA}")
figure.legend(loc="outside lower center", ncols=3, frameon=False)
finish(figure, options)
