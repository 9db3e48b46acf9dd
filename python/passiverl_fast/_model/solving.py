"""Solving a table, with an error for any answer that cannot be proven."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .._errors import InputError, Unproven
from .._kernels import Backend
from .._kernels.arrays import Choices, Codes, Floats, Table
from .._kernels.protocol import BALANCED_LOOP, BOTH_INFINITIES
from .._kernels.sparse_lu import factorise
from .._labels.labels import Labels
from .bellman import Solved
from .near_ties import solve_between

NO_LIMIT_BECAUSE = {
    BALANCED_LOOP: "they lie on a loop that pays both ways with a mean of zero, to within rounding",
    BOTH_INFINITIES: "they have a chance both of earning and of losing for ever",
}


def _scale(table: Table, values: Floats) -> float:
    return float(max(abs(values).max(initial=0, where=np.isfinite(values)), abs(table.reward).max(initial=0)))


def default_tolerance(scale: float) -> float:
    return min(1e-8 * scale, 1e-6)


def proven(solved: Solved, table: Table, tol: float | None, *, has_gamma: bool) -> Solved:
    """An error if the bound is too wide."""
    bound = solved.error_bound
    if bound <= (1e-4 * _scale(table, solved.values) if tol is None else tol):
        return solved
    if np.isfinite(bound):
        asked = "1e-4 of their scale" if tol is None else f"tol={tol:g}"
        raise Unproven(
            "the values can be proven only to within {:.3g} in float64, not {}; give a larger {tol}"
            + " or a smaller {gamma}" * has_gamma,
            bound,
            asked,
        )
    if _scale(table, solved.values) > 1e150:
        raise Unproven("the values overflow float64; scale the rewards down")
    raise Unproven(
        "the values cannot be proven in float64, as episodes last too long" + "; use a smaller {gamma}" * has_gamma
    )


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
    solved = Solved(values, pairs, bound)
    # Any one value shows that the scale is at least so large, which mostly saves a pass.
    if bound <= (
        tol
        or default_tolerance(
            max((abs(v) for v in values[:: len(values) // 64 + 1].tolist() if math.isfinite(v)), default=0)
        )
    ):
        return solved
    wanted = tol or default_tolerance(_scale(table, values))
    if bound > wanted and gamma == 1 and choices is None and table.has_choice() and (table.reward == 0).any():
        between = solve_between(table, wanted, backend)
        solved = between if between is not None and not between.error_bound >= bound else solved
    return proven(solved, table, tol, has_gamma=True)


def sweep(
    table: Table, choices: Choices | Sequence[Choices] | None, gamma: float, sweeps: int, backend: Backend
) -> tuple[Floats, Floats, Codes]:
    """The values after that many sweeps from zero, those a sweep earlier, and the last sweep's best pairs.

    A list has the choices of each step, of which the last is swept first.
    """
    if choices is None or isinstance(choices, Choices):
        values, earlier, pairs = backend.kernels.sweep(table, choices, gamma, None, sweeps, backend.threads)
    else:
        values, earlier, pairs = backend.kernels.sweep(table, None, gamma, None, 0, backend.threads)
        for rule in reversed(choices[:sweeps]):
            values, earlier, pairs = backend.kernels.sweep(table, rule, gamma, values, 1, backend.threads)
    if not np.isfinite(values).all():
        raise Unproven("the values overflow float64; scale the rewards down")
    return values, earlier, pairs


def each_sweep(table: Table, choices: Choices | None, gamma: float, sweeps: int, backend: Backend) -> Floats:
    """A row of values for each."""
    rows = np.zeros((sweeps, table.n_states))
    values = None
    for row in rows:
        values, _, _ = backend.kernels.sweep(table, choices, gamma, values, 1, backend.threads)
        row[:] = values
    return rows
