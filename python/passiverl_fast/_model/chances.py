"""Probabilities that are meant to sum to 1."""

from __future__ import annotations

import numpy as np

from .._kernels.arrays import Array, Flags, Floats, sums

SUM_TOLERANCE = 1e-6
FEWEST_DECIMALS, MOST_DECIMALS = 3, 9


def _decimals(chance: Floats) -> Array:
    """How many each was printed with. The margin is for those that were stored as float32."""
    is_rounded = [abs(chance - chance.round(places)) <= 1e-7 * chance for places in range(MOST_DECIMALS)]
    return np.asarray(np.argmax([*is_rounded, np.ones(len(chance), bool)], axis=0))


def is_rounded_from_one(chance: Floats, row: Array, totals: Floats) -> Flags:
    """For each row, whether it sums to 1 or rounding to three or more printed decimals explains the gap."""
    gap = abs(totals - 1)
    is_close: Flags = gap <= SUM_TOLERANCE
    if is_close.all():
        return is_close
    doubtful = ~is_close[row] & (gap[row] < 0.1)
    decimals = np.zeros(len(totals))
    np.maximum.at(decimals, row[doubtful], _decimals(chance[doubtful]))
    most = sums(row[doubtful], None, len(totals)) * 0.5 * 10**-decimals
    return is_close | ((decimals >= FEWEST_DECIMALS) & (gap <= most + 1e-12))


def is_distribution(chance: Floats) -> bool:
    totals = chance.sum(keepdims=True)
    return bool(chance.min(initial=0) >= 0 and is_rounded_from_one(chance, np.zeros(len(chance), int), totals)[0])
