"""The value of where episodes start."""

from __future__ import annotations

import numpy as np

from .._chain.chain import MAX_EXTRAPOLATED
from .._kernels.arrays import Array, Floats


def start_shares(values: Floats, starts: Array) -> Floats | None:
    """Each state's share of the starts that have a value, or None if over a tenth of them have none."""
    known = np.where(np.isnan(values), 0.0, starts)
    total = known.sum()
    return np.asarray(known / total) if total > 0 and total >= (1 - MAX_EXTRAPOLATED) * starts.sum() else None


def start_value(values: Floats, starts: Array) -> float:
    shares = start_shares(values, starts)
    with np.errstate(invalid="ignore"):
        return np.nan if shares is None else float((values[shares > 0] * shares[shares > 0]).sum())
