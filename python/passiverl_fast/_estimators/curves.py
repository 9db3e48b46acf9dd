"""Experiments: how fast each learner's error falls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .. import _checks as checks
from .._checks import show
from .._kernels import Backend
from .._kernels.arrays import Floats, LearnerOptions, Method, StepSize
from .._labels.encoding import encode_set
from .._labels.labels import Label
from .._model.assembly import Model
from .._model.solving import solve
from .sampling import mean_length, refuse_endless, simulation_of
from .step_sizes import Alpha, with_enough_step_sizes
from .td import FIRST_REWARD, before_learning, initial_values, trace_kind

OPTIONS = {"td": {"alpha", "lam", "traces", "initial"}, "direct": {"initial"}, "adp": {"initial"}}


def _options(
    name: Any, given: Any, initial: Any, model: Model, schedule: Callable[[Alpha], StepSize]
) -> LearnerOptions:
    options = dict(given) if isinstance(given, Mapping) else {"method": given}
    method = options.pop("method", "td")
    if (
        not isinstance(method, str)
        or method not in OPTIONS
        or set(options) - OPTIONS[method]
        or (method == "td" and "alpha" not in options)
    ):
        raise ValueError(
            f'the learner {show(name)} must be "direct", "adp", a dict of such a method and its initial, or a dict of'
            f" td's alpha and, if wanted, lam, traces and initial, not {show(given)}"
        )
    terminal = np.flatnonzero(np.diff(model.table.first_pair) == 0)
    values, first_reward = initial_values(before_learning(options.get("initial", initial)), model.states, terminal)
    if method != "td":
        if first_reward:
            raise ValueError(f'the learner {show(name)} cannot start from "{FIRST_REWARD}", which is only for td')
        return LearnerOptions(Method[method], values)
    lam = checks.fraction("lam", options.get("lam", 0.0))
    traces = trace_kind(options.get("traces", "dutch"))
    return LearnerOptions(Method.td, values, first_reward, schedule(options["alpha"]), lam, traces)


def learning_curves(
    model: Model,
    policy: Any,
    learners: Mapping[Any, Any],
    initial: Any,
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

    def run(schedule: Callable[[Alpha], StepSize]) -> tuple[Floats, Floats]:
        options = [_options(name, given, initial, model, schedule) for name, given in learners.items()]
        return backend.kernels.learning_curves(
            simulation, options, truth, scored, gamma, episodes, runs, backend.threads
        )

    mean, squared_deviations = (
        flat.reshape(episodes, -1).T.copy() for flat in with_enough_step_sizes(run, 1024 + 4 * episodes)
    )
    standard_error = np.sqrt(squared_deviations / (runs * (runs - 1))) if runs > 1 else np.full_like(mean, np.nan)
    return np.where(np.isnan(mean), np.inf, mean), standard_error
