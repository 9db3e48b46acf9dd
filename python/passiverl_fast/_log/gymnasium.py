"""Episodes from a running Gymnasium environment."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from random import Random
from typing import Any

import numpy as np

from .. import _checks as checks
from .._checks import show
from .._labels.labels import UnknownLabel
from .._model.chances import is_distribution
from .._model.schedules import Schedule
from .sources import as_state

# In an environment with no time limit, an episode this long is taken to be endless.
PATIENCE = 1_000_000


def _actor(env: Any, policy: Any, random: Random) -> Callable[[Any, Any, int], Any]:
    """From an observation, its state and the step's number, to an action."""
    if isinstance(policy, str) and policy == "uniform":
        env.action_space.seed(random.getrandbits(63))
        return lambda observation, state, step: env.action_space.sample()
    if isinstance(policy, list | tuple | np.ndarray):
        first_state, first_action = (int(getattr(s, "start", 0)) for s in (env.observation_space, env.action_space))
        rows = [dict(enumerate(row, first_action)) if np.ndim(row) else row for row in policy]
        policy = dict(enumerate(rows, first_state))
    if not (callable(policy) or isinstance(policy, Schedule)):
        checks.instance("policy", policy, Mapping, 'a mapping, an array, a function of the observation or "uniform"')  # type: ignore[type-abstract]

    def entry_for(observation: Any, state: Any, step: int) -> Any:
        if callable(policy):
            return policy(observation)
        if isinstance(state, np.ndarray):
            raise TypeError("the observations are float vectors, so the policy must be a function")
        try:
            return (policy[step] if isinstance(policy, Schedule) else policy)[state]
        except KeyError:
            raise UnknownLabel(f"the policy has no action for state {show(state)}") from None

    def look_up(observation: Any, state: Any, step: int) -> Any:
        entry = entry_for(observation, state, step)
        if not isinstance(entry, Mapping):
            return entry
        chances = [float(chance) for chance in entry.values()]
        if not ((min(chances, default=0) >= 0 and sum(chances) == 1) or is_distribution(np.array(chances))):
            raise ValueError(
                f"the policy's probabilities in state {show(state)} are {show(chances)}; they must sum to 1"
            )
        return random.choices(list(entry), chances)[0]

    return look_up


def recorded_columns(
    env: Any,
    policy: Any,
    episodes: int,
    seed: int | None,
    max_steps: int | None,
) -> dict[str, Any]:
    """The columns that `Episodes.from_arrays` takes."""
    if not (hasattr(env, "reset") and hasattr(env, "step")) or hasattr(env, "num_envs"):
        raise TypeError(f"env must be a single Gymnasium environment, not {type(env).__name__}")
    checks.room_for(200 * checks.whole("episodes", episodes, 1), f"{episodes:,} episodes")
    limit = None if max_steps is None else checks.whole("max_steps", max_steps, 1)
    if isinstance(policy, Schedule):
        limit = min(limit or len(policy), len(policy))
    act = _actor(env, policy, Random(checks.seed_of(seed)))
    is_limited = limit or getattr(getattr(env, "spec", None), "max_episode_steps", None)
    rows = []
    for episode in range(episodes):
        observation, _ = env.reset(seed=int(seed) if episode == 0 and seed is not None else None)
        state = as_state(observation)
        steps = 0
        is_over = False
        while not is_over:
            action = act(observation, state, steps)
            observation, reward, terminated, truncated, _ = env.step(action)
            steps += 1
            if not is_limited and steps > PATIENCE:
                raise ValueError(
                    f"episode {episode} has not ended in {PATIENCE:,} steps; give max_steps to cut episodes off"
                )
            is_over = terminated or truncated or steps == limit
            next_state = as_state(observation)
            rows.append((state, as_state(action), float(reward), next_state, bool(terminated), episode))
            state = next_state
    names = ("state", "action", "reward", "next_state", "terminated", "episode")
    return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
