"""Experiments: how fast each learner's error falls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .. import _checks as checks
from .._checks import show
from .._kernels import Backend
from .._kernels.arrays import Floats, StepSize, TdOptions
from .._labels.encoding import encode_set
from .._labels.labels import Label, Labels
from .._model.assembly import Model
from .._model.solving import solve
from .sampling import mean_length, refuse_endless, simulation_of
from .step_sizes import Alpha, with_enough_step_sizes
from .td import before_learning, initial_values


def _td_options(name: Any, options: Any, states: Labels, schedule: Callable[[Alpha], StepSize]) -> TdOptions:
    if not isinstance(options, Mapping) or "alpha" not in options or set(options) - {"alpha", "lam", "initial"}:
        raise ValueError(
            f'the learner {show(name)} must be "direct", "adp" or a dict of alpha and, if wanted,'
            f" lam and initial, not {show(options)}"
        )
    lam = checks.fraction("lam", options.get("lam", 0.0))
    return TdOptions(
        schedule(options["alpha"]), lam, *initial_values(before_learning(options.get("initial", 0.0)), states)
    )


def learning_curves(
    model: Model,
    policy: Any,
    learners: Mapping[Any, Any],
    episodes: int,
    runs: int,
    gamma: float,
    seed: int | None,
    states: Iterable[Label] | None,
    backend: Backend,
) -> tuple[Floats, Floats]:
    """The mean RMS error and its standard error, with a row for each learner."""
    checks.room_for(64 * episodes * len(learners), f"the curves of {episodes:,} episodes")
    simulation = simulation_of(model, policy, seed, None)
    table, choices, lottery = simulation[:3]
    refuse_endless(model, choices, "learning curves need episodes that finish", backend)
    length = mean_length(simulation, backend)
    checks.room_for(4096 * length, f"episodes of about {length:.3g} steps")

    if states is None:
        scored = np.flatnonzero(backend.kernels.reachable(table, choices, lottery.target, backend.threads)).astype(
            np.int32
        )
    else:
        scored = np.array([model.states.code(state) for state in encode_set("states", states).labels], np.int32)
    if not len(scored):
        raise ValueError("states is empty")
    truth = solve(table, choices, model.states, gamma, None, backend).values

    kinds = {name: kind for name, kind in learners.items() if isinstance(kind, str) and kind in ("direct", "adp")}
    td_names = [name for name in learners if name not in kinds]
    direct, adp = "direct" in kinds.values(), "adp" in kinds.values()

    def run(schedule: Callable[[Alpha], StepSize]) -> tuple[Floats, Floats]:
        options = [_td_options(name, learners[name], model.states, schedule) for name in td_names]
        return backend.kernels.learning_curves(
            simulation, options, direct, adp, truth, scored, gamma, episodes, runs, backend.threads
        )

    place = {name: i for i, name in enumerate(td_names)} | {
        name: -1 - (adp and kind == "direct") for name, kind in kinds.items()
    }
    mean, squared_deviations = (
        flat.reshape(episodes, -1).T[[place[name] for name in learners]]
        for flat in with_enough_step_sizes(run, 1024 + 4 * episodes)
    )
    standard_error = np.sqrt(squared_deviations / (runs * (runs - 1))) if runs > 1 else np.full_like(mean, np.nan)
    return np.where(np.isnan(mean), np.inf, mean), standard_error
