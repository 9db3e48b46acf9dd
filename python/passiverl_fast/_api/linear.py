"""Values that are linear in features."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks as checks
from .._estimators.features import FeatureMap, as_states, compute, weighted
from .._estimators.linear import fit_weights
from .._kernels import BackendName, select
from .._kernels.arrays import Floats
from .._kernels.blas import blas_threads
from .._labels.labels import Labels
from .episodes import Episodes
from .logs import in_memory
from .results import ReadOnly


@dataclass(frozen=True, eq=False)
class LinearValues(ReadOnly):
    weights: Floats
    gamma: float
    features: FeatureMap
    _width: int
    _is_seen: Any  # for each feature, whether any step had it

    def predict(self, states: ArrayLike) -> Floats:
        """The values of an (n, d) array of states; NaN for one whose active features were all never seen."""
        features = compute(self.features, as_states(states, self._width))
        if features.total != len(self.weights):
            raise ValueError(f"features gave {features.total} numbers a state, but {len(self.weights)} when fitted")
        values = weighted(features, self.weights)
        if not self._is_seen.all():
            sizes = features._replace(value=abs(features.value))
            values[(weighted(sizes, self._is_seen * 1.0) == 0) & sizes.value.any(axis=1)] = np.nan
        return values

    def __repr__(self) -> str:
        return f"<linear_td: {len(self.weights):,} weights, gamma {self.gamma:.12g}>"


def linear_td(
    log: Episodes,
    features: FeatureMap,
    *,
    gamma: float = 1.0,
    lam: float = 0.0,
    alpha: float | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> LinearValues:
    """Semi-gradient TD(lambda) in one pass from zero weights or, without `alpha`, its least-squares fixed point.

    The log's states are float vectors, or labels that are numbers. `features` maps an (n, d) array of them to an
    (n, k) array, dense or sparse, or is `tiles(...)`.
    """
    gamma = checks.fraction("gamma", gamma)
    lam = checks.fraction("lam", lam)
    alpha = None if alpha is None else checks.positive("alpha", alpha)
    data = in_memory(log, "linear_td")
    if not callable(features):
        raise TypeError(f"features must be a function or tiles(...), not {checks.show(features)}")
    states = as_states(list(log.states) if isinstance(log.states, Labels) else log.states)
    with select(backend, threads) as chosen, blas_threads(chosen.threads):
        weights, is_seen = fit_weights(
            data, states, features, data.conventions.constant_gamma(gamma, "linear_td"), lam, alpha, chosen
        )
    return LinearValues(weights, gamma, features, states.shape[1], is_seen)
