"""SciPy's sparse LU, for the chains whose factors are certain to be small."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import numpy as np

from .arrays import Codes, Floats, Inverse

MAX_FILL = 40_000_000
MAX_WORK = 10_000_000_000

T = TypeVar("T")


def factorise(first: Codes, column: Codes, entry: Floats) -> Inverse | None:
    """A solver of x = b + P x for the sparse rows of P, or None if that would take too much time or memory."""
    return _interruptibly(lambda: _factorise(first, column, entry))


def _factorise(first: Codes, column: Codes, entry: Floats) -> Inverse | None:
    from scipy import sparse
    from scipy.sparse.csgraph import reverse_cuthill_mckee
    from scipy.sparse.linalg import splu

    n = len(first) - 1
    if len(entry) > MAX_FILL // 2:
        return None
    identity = sparse.eye_array(n, format="csr")
    moves = sparse.csr_array((entry, column, first), shape=(n, n))
    moves.eliminate_zeros()
    links = (moves + moves.T + identity).tocsr()
    # A state that touches many others goes last, where it costs one row and one column.
    is_hub = np.diff(links.indptr) > 10 * np.sqrt(n)
    rest = np.flatnonzero(~is_hub)
    banded = rest[reverse_cuthill_mckee(links[rest][:, rest], symmetric_mode=True)] if len(rest) else rest
    order = np.concatenate([banded, np.flatnonzero(is_hub)])
    place = np.argsort(order)

    # Without pivoting, no fill falls outside the envelope, so its size limits the cost.
    leftmost = np.minimum.reduceat(place[links.indices], links.indptr[:-1])
    front = np.cumsum(np.bincount(leftmost, minlength=n) - 1.0)
    if 2 * front.sum() > MAX_FILL or front @ front > MAX_WORK:
        return None
    system = (identity - moves).tocsr()[order][:, order].tocsc()
    try:
        factors = splu(system, permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    except RuntimeError:  # singular to rounding
        return None
    return lambda b: np.asarray(factors.solve(b[order])[place], np.float64)


def _interruptibly(work: Callable[[], T]) -> T:
    """SuperLU does not answer Ctrl-C, but a thread that waits for it does."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    worker = threading.Thread(target=run, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)
    return outcome.result()
