"""Features of continuous states."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _checks as checks
from .._kernels.arrays import Features, Floats, owners

MAX_TILES = 2**27


@dataclass(frozen=True, eq=False)
class Tiles:
    low: Floats
    high: Floats
    bins: int
    tilings: int

    def active(self, states: Floats) -> Features:
        d = states.shape[1]
        if len(self.low) not in (1, d):
            raise ValueError(f"the tiles cover {len(self.low)} dimensions, but the states have {d}")
        side = self.bins + (self.tilings > 1)
        if (total := self.tilings * side**d) > MAX_TILES:
            raise ValueError(f"{self.tilings} tilings of {self.bins} bins in {d} dimensions are more than 2^27 tiles")
        share = (states.clip(self.low, self.high) - self.low) / (self.high - self.low)
        scaled = np.minimum(share * self.bins, np.nextafter(self.bins, 0)).T.copy()  # `high` is in the last bin
        column = np.empty((len(states), self.tilings), np.int32)
        for tiling in range(self.tilings):
            tile = np.full(len(states), tiling, np.int32)
            for i, position in enumerate(scaled):
                # Odd multiples keep the tilings from lining up on the diagonal (Sutton and Barto, 9.5.4).
                offset = tiling * (2 * i + 1) % self.tilings / self.tilings
                tile *= side
                tile += (position + offset).astype(np.int32)
            column[:, tiling] = tile
        return Features(np.ones(column.shape), column, total)

    def __call__(self, states: ArrayLike) -> Floats:
        """The features as a dense array."""
        return np.asarray(as_matrix(self.active(as_states(states))).toarray())


def tiles(low: ArrayLike, high: ArrayLike, bins: int = 8, tilings: int = 8) -> Tiles:
    """Tile coding for `linear_td`: `tilings` offset grids of `bins` cells a dimension between `low` and `high`.

    Each tiling has one active feature, so divide a step size by `tilings`. States outside count as on the edge.
    """
    lows, highs = (checks.finite_numbers(name, np.atleast_1d(bound)) for name, bound in (("low", low), ("high", high)))
    if lows.shape != highs.shape or not len(lows) or (lows >= highs).any():
        raise ValueError(
            f"low must be below high in every dimension, but they are {lows.tolist()} and {highs.tolist()}"
        )
    return Tiles(lows, highs, checks.whole("bins", bins, 1), checks.whole("tilings", tilings, 1))


FeatureMap = Tiles | Callable[[Floats], Any]


def as_states(states: Any, width: int | None = None) -> Floats:
    """An (n, d) array. A flat one is n numbers, or one state if states are known to have several."""
    try:
        array = np.array(states, np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise ValueError(f"states must be numbers or vectors of numbers, not {checks.show(states)}") from None
    if array.ndim == 1:
        array = array[:, None] if width in (None, 1) else array[None]
    if array.ndim != 2 or width not in (None, array.shape[1]) or not np.isfinite(array).all():
        raise ValueError(
            f"states must be a finite array of the shape (n, {width or 'd'}),"
            f" not {checks.show(states)} of the shape {array.shape}"
        )
    return array


def _padded(matrix: Any) -> Features:
    """A sparse matrix's rows, each as long as the longest."""
    row = owners(matrix.indptr)
    shape = (matrix.shape[0], int(np.diff(matrix.indptr).max(initial=1)))
    value = np.zeros(shape)
    column = np.zeros(shape, np.int32)
    place = np.arange(len(row)) - matrix.indptr[row]
    value[row, place], column[row, place] = matrix.data, matrix.indices
    return Features(value, column, matrix.shape[1])


def compute(features: FeatureMap, states: Floats) -> Features:
    if isinstance(features, Tiles):
        return features.active(states)
    found: Any = features(states.copy())
    is_sparse = hasattr(found, "tocsr")
    found = found if is_sparse else np.asarray(found)
    if found.ndim != 2 or found.shape[0] != len(states) or not found.shape[1] or found.dtype.kind not in "biuf":
        raise ValueError(
            f"features must map {len(states):,} states to real numbers in the shape ({len(states)}, k),"
            f" not to {found.dtype} in the shape {found.shape}"
        )
    if is_sparse:
        result = _padded(found.tocsr())
    else:
        result = Features(np.require(found, np.float64, ["C", "A"]), None, found.shape[1])
    if not np.isfinite(result.value).all():
        state = states[np.isfinite(result.value).all(axis=1).argmin()]
        raise ValueError(f"the features of the state {checks.show(state.tolist())} are not all finite")
    return result


def as_matrix(features: Features) -> Any:
    """A NumPy array or a SciPy sparse one."""
    if features.column is None:
        return features.value
    from scipy import sparse

    n, width = features.value.shape
    return sparse.csr_array(
        (features.value.ravel(), features.column.ravel(), np.arange(n + 1) * width),
        shape=(n, features.total),
        copy=True,
    )


def weighted(features: Features, weights: Floats) -> Floats:
    if features.column is None:
        return features.value @ weights
    return np.asarray(np.einsum("ij,ij->i", features.value, weights[features.column]))
