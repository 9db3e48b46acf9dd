"""Solving a table, with an error for any answer that cannot be proven."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._errors import InputError, Unproven
from .._kernels import Backend
from .._kernels.arrays import Choices, Codes, Floats, Table
from .._kernels.protocol import BALANCED_LOOP, BOTH_INFINITIES
from .._kernels.sparse_lu import factorise
from .._labels.labels import Labels

NO_LIMIT_BECAUSE = {
    BALANCED_LOOP: "they lie on a loop that pays both ways with a mean of zero, to within rounding",
    BOTH_INFINITIES: "they have a chance both of earning and of losing for ever",
}


class Solved(NamedTuple):
    values: Floats
    pairs: Codes
    error_bound: float


def solve(
    table: Table, choices: Choices | None, states: Labels, gamma: float, tol: float | None, backend: Backend
) -> Solved:
    """The best values or, with `choices`, theirs. The bound is within the tolerance, or this raises."""
    if choices is not None and len(choices.pair) == len(table.action) and not table.has_choice():
        choices = None
    values, pairs, bound, why, undefined = backend.kernels.solve(table, choices, gamma, tol, factorise, backend.threads)
    if why:
        raise InputError(
            "at gamma=1 the total reward has no limit from the states {}: {}; use a {gamma} below 1",
            states.listing(undefined[undefined < len(states)]),
            NO_LIMIT_BECAUSE[why],
        )
    if tol is not None and bound <= tol:
        return Solved(values, pairs, bound)
    scale = float(abs(values).max(initial=0, where=np.isfinite(values)))
    if tol is None and (bound <= 1e-4 * scale or bound <= 1e-4 * abs(table.reward).max(initial=0)):
        return Solved(values, pairs, bound)
    if np.isfinite(bound):
        asked = "1e-4 of their scale" if tol is None else f"tol={tol:g}"
        raise Unproven(
            "the values can be proven only to within {:.3g} in float64, not {};"
            " give a larger {tol} or a smaller {gamma}",
            bound,
            asked,
        )
    raise Unproven(
        "the values cannot be proven to any accuracy in float64: they overflow, or episodes last too long;"
        " scale the rewards down or use a smaller {gamma}"
    )


def sweep(
    table: Table, choices: Choices | None, gamma: float, sweeps: int, backend: Backend
) -> tuple[Floats, Floats, Codes]:
    """The values after that many sweeps from zero, those a sweep earlier, and the last sweep's best pairs."""
    values, earlier, pairs = backend.kernels.sweep(table, choices, gamma, None, sweeps, backend.threads)
    if not np.isfinite(values).all():
        raise Unproven("the values overflow float64; scale the rewards down")
    return values, earlier, pairs
