"""Values that are linear in features, V(s) = w . x(s), for continuous states (Sutton and Barto, 9 and 12)."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import Diverged
from .._kernels import Backend
from .._kernels.arrays import Features, Flags, Floats, Steps
from .._log.data import LogData, in_turn
from .features import FeatureMap, as_matrix, compute, weighted

MAX_SOLVED_FEATURES = 4096


def _fixed_point(steps: Steps, matrix: Any, gamma: float, lam: float, backend: Backend) -> Floats:
    """Solves sum of z (x - gamma x')' w = sum of z r, where z is the trace (Boyan's LSTD(lambda))."""
    from scipy import linalg, sparse

    def dense(block: Any) -> Floats:
        return np.asarray(block.toarray() if hasattr(block, "toarray") else block)

    k = matrix.shape[1]
    if k > MAX_SOLVED_FEATURES:
        raise ValueError(
            f"{k:,} features are in use, and least squares takes at most {MAX_SOLVED_FEATURES:,}; give alpha"
        )
    target = steps.targets()
    weight = steps.step_weights()
    is_first = np.zeros(len(target), bool)
    is_first[steps.offsets[:-1]] = True
    rows = np.flatnonzero(target != steps.n_states)
    system = np.zeros((k, k))
    paid = np.zeros(k)
    carried = np.zeros(k)
    squares = np.zeros(k)
    size = 2**16 if sparse.issparse(matrix) and lam == 0 else max(1, 2**21 // k)
    for block in np.split(rows, range(size, len(rows), size)):
        trace = here = matrix[steps.state[block]]
        change = here - sparse.diags_array(gamma * (target[block] >= 0)) @ matrix[np.maximum(target[block], 0)]
        if lam > 0:
            fade = np.append(0.0, gamma * lam * ~is_first[block])
            trace = backend.kernels.recurrence(np.vstack([carried, dense(here)]), fade)[1:]
            carried = trace[-1]
        if weight is not None:
            trace = sparse.diags_array(weight[block]) @ trace
        system += dense(change.T @ trace).T
        paid += trace.T @ steps.reward[block]
        squares += (here * here).sum(axis=0) if weight is None else (here * here).T @ weight[block]
    if not (np.isfinite(system).all() and np.isfinite(paid + squares).all()):
        raise Diverged("the sums overflow float64; scale the features or rewards down")

    # Features may depend on each other, as tiles do, so take the smallest solution once they have one scale.
    scale = np.sqrt(squares)
    scale[scale == 0] = 1
    system = system / scale / scale[:, None]
    paid = paid / scale
    weights = linalg.lstsq(system, paid, cond=1e-11, lapack_driver="gelsy")[0]
    if abs(system @ weights - paid).max() > 1e-6 * abs(paid).max():
        raise Diverged(
            "these features have no fixed point on this log, as at gamma=1 when episodes do not finish;"
            " use a {gamma} below 1"
        )
    return np.asarray(weights / scale)


def _seen(features: Features, steps: Steps) -> Any:
    is_left = np.zeros(steps.n_states, bool)
    is_left[steps.state[steps.targets() != steps.n_states]] = True
    is_active = (features.value != 0) & is_left[:, None]
    if features.column is None:
        return is_active.any(axis=0)
    is_seen = np.zeros(features.total, bool)
    is_seen[features.column[is_active]] = True
    return is_seen


def _refuse_runaway(values: Floats, steps: Steps, gamma: float) -> None:
    """No return can exceed the largest reward over the longest horizon, so values far beyond that have diverged."""
    lengths = np.diff(steps.offsets)
    longest = lengths.max() + lengths[steps.last >= 0].sum()  # cut-off episodes may continue one another
    reachable = min(1 / (1 - gamma) if gamma < 1 else np.inf, longest) * float(abs(steps.reward).max())
    if not abs(values).max() <= 100 * reachable:
        raise Diverged(
            "the values diverged, to {:.3g}; use a smaller {alpha}, or none for the least-squares fixed point",
            abs(values).max(),
        )


def fit_weights(
    log: LogData, states: Floats, features: FeatureMap, gamma: float, lam: float, alpha: float | None, backend: Backend
) -> tuple[Floats, Flags]:
    """The weights, and for each feature whether any step had it."""
    steps = log.steps if alpha is None else in_turn(log.steps, "linear_td with alpha")
    table = compute(features, states)
    is_seen = _seen(table, steps)
    if not is_seen.any():
        raise ValueError("no step with a recorded outcome has a feature that is not zero")
    if gamma == 1 and not log.n_finished:
        raise Diverged("no episode finishes, so at gamma=1 the values have no fixed point; use a {gamma} below 1")
    with np.errstate(all="ignore"):
        if alpha is None:
            weights = np.zeros(table.total)
            matrix = as_matrix(table)
            weights[is_seen] = _fixed_point(
                steps, matrix if is_seen.all() else matrix[:, np.flatnonzero(is_seen)], gamma, lam, backend
            )
        else:
            weights = backend.kernels.linear_td(steps, table, alpha, gamma, lam)
            _refuse_runaway(weighted(table, weights), steps, gamma)
    return weights, is_seen
