"""Experiments: how fast each learner's error falls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from .._data.mdp import MDP
from .._data.results import ReadOnly
from .._foundations import checks
from .._foundations.checks import show
from .._foundations.columns import frame_of
from .._foundations.encoding import encode_set
from .._foundations.labels import Label, Labels
from .._kernels import BackendName, select
from .._kernels.arrays import Floats, StepSize, TdOptions
from .sampling import mean_length, refuse_endless, simulation_of
from .solving import solve
from .step_sizes import Alpha, with_enough_step_sizes
from .td import initial_values

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class LearningCurves(ReadOnly):
    """For each learner, the RMS error after each episode, averaged over runs. It is inf once a run has diverged."""

    names: tuple[Any, ...]
    runs: int
    _error: Floats
    _standard_error: Floats

    @property
    def error(self) -> Mapping[Any, Floats]:
        return MappingProxyType(dict(zip(self.names, self._error, strict=True)))

    @property
    def standard_error(self) -> Mapping[Any, Floats]:
        """Of the mean over runs; NaN if there was only one."""
        return MappingProxyType(dict(zip(self.names, self._standard_error, strict=True)))

    def to_frame(self) -> pl.DataFrame:
        learners, episodes = self._error.shape
        return frame_of(
            {
                "learner": np.repeat([str(name) for name in self.names], episodes),
                "episode": np.tile(np.arange(1, episodes + 1), learners),
                "error": self._error.ravel(),
                "standard_error": self._standard_error.ravel(),
            }
        )

    def plot(self, ax: Any = None) -> Any:
        """Draws the curves with their standard errors on Matplotlib axes, which it returns."""
        from .._foundations.drawing import plot_curves

        return plot_curves(self.names, self._error, self._standard_error, ax=ax)

    def __repr__(self) -> str:
        lines = [f"  {show(name)}: {error[-1]:.4g}" for name, error in self.error.items()]
        return "\n".join([f"RMS error after {self._error.shape[1]:,} episodes, mean of {self.runs:,} runs", *lines])


def _td_options(name: Any, options: Any, states: Labels, schedule: Callable[[Alpha], StepSize]) -> TdOptions:
    if not isinstance(options, Mapping) or "alpha" not in options or set(options) - {"alpha", "lam", "initial"}:
        raise ValueError(
            f'the learner {show(name)} must be "direct", "adp" or a dict of alpha and, if wanted,'
            f" lam and initial, not {show(options)}"
        )
    lam = checks.fraction("lam", options.get("lam", 0.0))
    return TdOptions(schedule(options["alpha"]), lam, *initial_values(options.get("initial", 0.0), states))


def learning_curves(
    mdp: MDP,
    policy: Any = None,
    *,
    learners: Mapping[Any, str | Mapping[str, Any]],
    episodes: int,
    runs: int,
    gamma: float = 1.0,
    seed: int | None = None,
    start: Any = None,
    states: Iterable[Label] | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> LearningCurves:
    """Each learner's RMS error after each episode, averaged over runs in which all see the same episodes.

    `learners` maps names to "direct", "adp" or a dict of `td`'s `alpha`, `lam` and `initial`. The error is taken
    over `states`, by default those that the policy can reach and leave. Run r sees the episodes from
    r * episodes on of `sample` with the same seed.
    """
    chosen, gamma = select(backend, threads), checks.fraction("gamma", gamma)
    episodes, runs = checks.whole("episodes", episodes, 1), checks.whole("runs", runs, 1)
    checks.whole("episodes times runs", episodes * runs)
    if not checks.instance("learners", learners, Mapping, "a mapping from names to learners"):  # type: ignore[type-abstract]
        raise ValueError("there are no learners")
    checks.room_for(64 * episodes * len(learners), f"the curves of {episodes:,} episodes")
    simulation = simulation_of(mdp, policy, start, seed, None, chosen)
    table, choices, lottery = simulation[:3]
    refuse_endless(table, choices, lottery, mdp._states, "learning curves need episodes that finish", chosen)
    length = mean_length(simulation, chosen)
    checks.room_for(4096 * length, f"episodes of about {length:.3g} steps")

    if states is None:
        scored = np.flatnonzero(chosen.kernels.reachable(table, choices, lottery.target, chosen.threads)).astype(
            np.int32
        )
    elif not len(
        scored := np.array([mdp._states.code(state) for state in encode_set("states", states).labels], np.int32)
    ):
        raise ValueError("states is empty")
    truth = solve(table, choices, mdp._states, gamma, None, chosen).values

    kinds = {name: kind for name, kind in learners.items() if isinstance(kind, str) and kind in ("direct", "adp")}
    td_names = [name for name in learners if name not in kinds]
    direct, adp = "direct" in kinds.values(), "adp" in kinds.values()

    def run(schedule: Callable[[Alpha], StepSize]) -> tuple[Floats, Floats]:
        options = [_td_options(name, learners[name], mdp._states, schedule) for name in td_names]
        return chosen.kernels.learning_curves(
            simulation, options, direct, adp, truth, scored, gamma, episodes, runs, chosen.threads
        )

    place = {name: i for i, name in enumerate(td_names)} | {
        name: -1 - (adp and kind == "direct") for name, kind in kinds.items()
    }
    mean, scatter = (
        flat.reshape(episodes, -1).T[[place[name] for name in learners]]
        for flat in with_enough_step_sizes(run, 1024 + 4 * episodes)
    )
    standard_error = np.sqrt(scatter / (runs * (runs - 1))) if runs > 1 else np.full_like(mean, np.nan)
    return LearningCurves(tuple(learners), runs, np.where(np.isnan(mean), np.inf, mean), standard_error)
