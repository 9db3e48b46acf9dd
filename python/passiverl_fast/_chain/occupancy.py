"""How often a chain visits its states: the fundamental matrix N = (I - gamma P)^-1 (Kemeny and Snell)."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._errors import Unproven
from .._kernels import Backend
from .._kernels.arrays import Floats, Integers, Table
from .._kernels.sparse_lu import factorise

LARGEST_DENSE = 2000


def moves_of(table: Table, gamma: float) -> Any:
    """gamma P, with pairs mixed by their weights."""
    from scipy import sparse

    first = table.first_outcome[table.first_pair]
    state = table.outcome_states()
    chance = gamma * table.weight * (table.target >= 0) / table.state_sums(table.weight)[state]
    return sparse.csr_array((chance, np.maximum(table.target, 0), first), shape=(table.n_states,) * 2)


def expected_visits(moves: Any, start: Floats) -> Floats:
    """A row of N, from a distribution of starts."""
    from scipy import sparse
    from scipy.sparse.linalg import bicgstab, lgmres

    flows = moves.T.tocsr()
    system = sparse.eye_array(len(start), format="csr") - flows

    def solves(visits: Floats) -> bool:
        return bool(abs(system @ visits - start).sum() <= 1e-9 + 1e-14 * abs(visits).sum() < 1e-3)

    with np.errstate(all="ignore"):
        # From zero, BiCGSTAB breaks down on a start that is never returned to.
        visits = bicgstab(system, start, np.full(len(start), 1 / len(start)), rtol=1e-13, maxiter=100)[0]
        if not solves(visits):
            inverse = factorise(flows.indptr, flows.indices, flows.data)
            visits = inverse(start) if inverse else lgmres(system, start, rtol=1e-13, maxiter=2000)[0]
        if not solves(visits):
            raise Unproven("the expected visits cannot be found in float64, as episodes last too long")
    return np.asarray(np.maximum(visits, 0))


def visits_from_itself(table: Table, moves: Any, gamma: float, states: Integers, backend: Backend) -> Floats:
    """Some of N's diagonal."""
    from scipy import linalg

    n = table.n_states
    if n <= LARGEST_DENSE:
        system = -moves.toarray()
        system[np.diag_indices(n)] += 1
        return np.asarray(linalg.inv(system.T, overwrite_a=True, check_finite=False).diagonal()[states])
    diagonal = []
    for some in np.array_split(states, 1 + len(states) // max(2**23 // n, 16)):
        residual = np.zeros((len(some), n))
        columns = np.zeros((len(some), n))
        own = (np.arange(len(some)), some)
        residual[own] = 1
        for _ in range(8):  # each round gains three digits
            columns += backend.kernels.solve_many(table, gamma, residual, backend.threads)
            residual = np.ascontiguousarray((moves @ columns.T).T - columns)
            residual[own] += 1
            if abs(residual).max(initial=0) < 1e-8:
                break
        diagonal.append(columns[own])
    return np.concatenate(diagonal)
