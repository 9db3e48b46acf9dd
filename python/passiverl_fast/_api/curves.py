"""Experiments: how fast each learner's error falls."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _checks as checks
from .._checks import show
from .._estimators import curves
from .._kernels import BackendName, select
from .._kernels.arrays import Floats
from .._labels.columns import frame_of
from .._labels.labels import Label
from .mdp import MDP, playable
from .results import ReadOnly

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
        from .._present.drawing import plot_curves

        return plot_curves(self.names, self._error, self._standard_error, ax=ax)

    def __repr__(self) -> str:
        lines = [f"  {show(name)}: {error[-1]:.4g}" for name, error in self.error.items()]
        return "\n".join([f"RMS error after {self._error.shape[1]:,} episodes, mean of {self.runs:,} runs", *lines])


def learning_curves(
    mdp: MDP,
    policy: Any = None,
    *,
    learners: Mapping[Any, str | Mapping[str, Any]],
    episodes: int,
    runs: int,
    gamma: float = 1.0,
    initial: float | Mapping[Label, float] = 0.0,
    seed: int | None = None,
    start: Any = None,
    states: Iterable[Label] | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> LearningCurves:
    """Each learner's RMS error after each episode, averaged over runs in which all see the same episodes.

    `learners` maps names to "direct", "adp" or a dict of `td`'s `alpha`, `lam` and `traces`. `initial` is what a
    state is worth until it is seen; a dict may give its own, as in `{"method": "direct", "initial": 0.5}`. The error
    is taken over `states`, by default those that the policy can reach and leave. Run r sees the episodes from
    r * episodes on of `sample` with the same seed.
    """
    gamma = checks.fraction("gamma", gamma)
    episodes = checks.whole("episodes", episodes, 1)
    runs = checks.whole("runs", runs, 1)
    checks.whole("episodes times runs", episodes * runs)
    if not checks.instance("learners", learners, Mapping, "a mapping from names to learners"):  # type: ignore[type-abstract]
        raise ValueError("there are no learners")
    with select(backend, threads) as chosen:
        model = playable(mdp, chosen).starting(start)
        errors = curves.learning_curves(model, policy, learners, initial, episodes, runs, gamma, seed, states, chosen)
    return LearningCurves(tuple(learners), runs, *errors)
