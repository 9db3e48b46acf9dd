"""The model of a Gymnasium environment that has a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import InputError
from .._labels.labels import GridCells
from .assembly import Model, build_model

# Gymnasium's wrappers that leave observations, actions, rewards and starts alone.
HARMLESS_WRAPPERS = {
    *("Wrapper", "TimeLimit", "OrderEnforcing", "PassiveEnvChecker", "Autoreset"),
    *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"),
}
GRID_MOVES = {"FrozenLakeEnv": ("left", "down", "right", "up"), "CliffWalkingEnv": ("up", "right", "down", "left")}


def _owner(wrapper: Any, method: str) -> str:
    """The class of Gymnasium's that defines a wrapper's method, if one does."""
    function = getattr(wrapper, method)
    return str(function.__qualname__.partition(".")[0]) if function.__module__.startswith("gymnasium.") else ""


def _refuse_unlike_its_table(env: Any) -> None:
    if not hasattr(env, "unwrapped"):
        raise TypeError(f"env must be a Gymnasium environment, not {type(env).__name__}")
    inner = env.unwrapped
    name = getattr(env.spec, "id", type(inner).__name__)
    if not hasattr(inner, "P"):
        raise InputError("{} has no table of transitions; {record}", name)
    if getattr(inner, "fickle_passenger", False):
        raise InputError("the table of {} leaves out its fickle passenger; {record}", name)
    # A subclass inherits the table with the methods that follow it. An environment of one's own answers for itself.
    base = next((kind for kind in type(inner).__mro__ if kind.__module__.startswith("gymnasium.envs.")), type(inner))
    for method in ("step", "reset"):
        if getattr(type(inner), method) is not getattr(base, method) or method in vars(inner):
            raise InputError("the table of {} leaves out what its own {} changes; {record}", name, method)
    layer = env
    while layer is not inner:
        if not {_owner(layer, "step"), _owner(layer, "reset")} <= HARMLESS_WRAPPERS:
            raise InputError(
                "the table of {} leaves out what {} changes; pass env.unwrapped to ignore that, or {record}",
                name,
                type(layer).__name__,
            )
        layer = layer.env


def gymnasium_model(env: Any) -> Model:
    def items(table: Any) -> Any:
        return table.items() if hasattr(table, "items") else enumerate(table)

    _refuse_unlike_its_table(env)
    inner = env.unwrapped
    rows = [(s, a, *outcome) for s, row in items(inner.P) for a, outcomes in items(row) for outcome in outcomes]
    state, action, probability, next_state, reward, terminated = ([row[i] for row in rows] for i in range(6))
    model = build_model(state, action, next_state, probability, reward, terminated, None)
    if moves := GRID_MOVES.get(type(inner).__name__):
        n_columns = int(inner.ncol if hasattr(inner, "ncol") else inner.shape[1])
        model = model._replace(states=GridCells(np.asarray(model.states), n_columns, moves))
    if (start := getattr(inner, "initial_state_distrib", None)) is None:
        return model
    first = int(getattr(inner.observation_space, "start", 0))
    return model.starting({first + int(s): float(start[s]) for s in np.flatnonzero(start)})
