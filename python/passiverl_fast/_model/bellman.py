"""What the solvers that build on the kernel's share."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._kernels import Backend
from .._kernels.arrays import Choices, Codes, Floats, Table, at_targets, owners
from .._kernels.sparse_lu import factorise

ULP = 2.0**-52


class Solved(NamedTuple):
    values: Floats
    pairs: Codes
    error_bound: float


def attempt(table: Table, choices: Choices | None, gamma: float, tol: float | None, backend: Backend) -> Solved | None:
    """With whatever bound is reached. None if some total has no limit."""
    values, pairs, bound, why, _ = backend.kernels.solve(table, choices, gamma, tol, factorise, backend.threads)
    return None if why else Solved(values, pairs, bound)


def advantages(table: Table, values: Floats, gamma: float) -> tuple[Floats, Floats]:
    """r + gamma E[V(s')] - V(s) for each pair, and a limit on its rounding error."""
    here = values[owners(table.first_pair)]
    total = table.pair_sums(table.weight)
    after = at_targets(values, table.target)
    change = gamma * (after - here[owners(table.first_outcome)])
    decay = (1 - gamma) * here
    size = table.pair_sums(table.weight * (abs(table.reward) + abs(change))) / total + abs(decay)
    gain = table.pair_sums(table.weight * (table.reward + change)) / total - decay
    return gain, (2 * np.diff(table.first_outcome) + 16) * ULP * size
