"""Episodes that come one at a time, as the columns that `Episodes.from_arrays` takes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import _checks as checks
from .._checks import show
from .._labels.labels import objects
from .rows import Points


def _is_vector(entry: Any) -> bool:
    if isinstance(entry, tuple) or not (isinstance(entry, list) or hasattr(entry, "shape")):
        return False
    try:
        return np.ndim(entry) > 0 and np.asarray(entry).dtype.kind == "f"
    except ValueError:  # ragged
        return False


def as_points(states: Any) -> Any:
    """Rows of floats are vectors. Anything else, tuples of floats included, is labels and is returned as it is."""
    if len(getattr(states, "shape", ())) > 1:
        if (array := np.asarray(states)).dtype.kind != "f":
            return states
    elif isinstance(states, Iterable) and _is_vector(first := next(iter(states), None)):
        try:
            array = np.array(list(states), np.float64)
        except (TypeError, ValueError):
            raise ValueError(f"the vectors must all be numbers in the shape of the first, {show(first)}") from None
    else:
        return states
    if array.size == 0 and len(array):
        raise ValueError(f"a state must have at least one number, but the shape is {array.shape}")
    return Points(array.reshape(len(array), array.size // max(len(array), 1)).astype(np.float64, copy=False))


def trial_columns(trials: Iterable[Iterable[Sequence[Any]]]) -> dict[str, Any]:
    steps: list[Any] = []
    lengths = []
    for number, trial in enumerate(checks.instance("trials", trials, Iterable, "a list of trials")):  # type: ignore[type-abstract]
        before = len(steps)
        steps += checks.instance(f"trial {number}", trial, Iterable, "a list of steps")  # type: ignore[type-abstract]
        if len(steps) == before:
            raise ValueError(f"trial {number} has no steps")
        lengths.append(len(steps) - before)
    if not steps:
        raise ValueError("there are no trials")
    episode = np.repeat(np.arange(len(lengths)), lengths)
    width = len(steps[0]) if isinstance(steps[0], tuple | list) else 0
    for row, step in enumerate(steps):
        if not isinstance(step, tuple | list) or len(step) != width or width not in (2, 4):
            raise ValueError(
                f"trial {episode[row]} has the step {show(step)}; every step must be (state, reward),"
                " or every step (state, action, next state, reward)"
            )
    names = ("state", "reward") if width == 2 else ("state", "action", "next_state", "reward")
    columns = {name: [step[i] for step in steps] for i, name in enumerate(names)}
    return {**columns, "episode": episode}


def as_state(observation: Any) -> Any:
    """A label, or a vector of floats. Either is a copy, as an environment may reuse its array."""
    if isinstance(observation, dict):
        raise TypeError("dictionary observations are not supported; wrap the environment in FlattenObservation")
    if isinstance(observation, tuple):
        parts = tuple(map(as_state, observation))
        return np.hstack(parts) if any(isinstance(part, np.ndarray) for part in parts) else parts
    if not isinstance(observation, np.ndarray | np.generic):
        return observation
    if observation.dtype.kind == "f":
        return np.array(observation, np.float64).ravel()
    return tuple(observation.ravel().tolist()) if observation.ndim else observation.item()


def _as_states(observations: Any) -> Any:
    """What `as_state` makes of each. A tuple space comes as a tuple with all the observations of each part."""
    if isinstance(observations, dict):
        raise TypeError("dictionary observations and actions are not supported; pick the parts and use from_arrays")
    if isinstance(observations, tuple):
        states = list(map(as_state, zip(*map(_as_states, observations), strict=True)))
        return np.array(states) if isinstance(states[0], np.ndarray) else objects(states)
    array = np.asarray(observations)
    return array.reshape(len(array), -1) if array.ndim > 1 or array.dtype.kind == "f" else array


def minari_columns(dataset: Any) -> dict[str, Any]:
    if isinstance(dataset, str):
        dataset = checks.optional("minari", '"minari[hdf5]" pillow').load_dataset(dataset)
    if not hasattr(dataset, "iterate_episodes"):
        raise TypeError(f"dataset must be a Minari data set or its id, not {type(dataset).__name__}")
    pieces: dict[str, list[Any]] = {}
    for number, episode in enumerate(dataset.iterate_episodes()):
        observations = _as_states(episode.observations)
        for name, values in {
            "episode": np.full(len(episode.rewards), number),
            "state": observations[:-1],
            "action": _as_states(episode.actions),
            "reward": episode.rewards,
            "next_state": observations[1:],
            "terminated": episode.terminations,
            "truncated": episode.truncations,
        }.items():
            pieces.setdefault(name, []).append(values)
    if not pieces:
        raise ValueError("the data set has no episodes")
    return {name: np.concatenate(values) for name, values in pieces.items()}
