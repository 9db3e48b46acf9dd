"""SciPy's sparse LU, for the chains whose factors are certain to be small."""

from __future__ import annotations

import atexit
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial

import numpy as np

from .arrays import Codes, Floats, Inverse

MAX_FILL = 40_000_000
MAX_WORK = 10_000_000_000
FEWEST_FOR_A_THREAD = 1000
_THREAD_NAME = "passiverl LU"


def abandoned() -> list[threading.Thread]:
    """Once no call is under way, the factorisations that Ctrl-C left running."""
    return [thread for thread in threading.enumerate() if thread.name == _THREAD_NAME]


@atexit.register
def _wait_for_abandoned() -> None:
    """Python cannot shut down cleanly while SuperLU holds memory on another thread."""
    for thread in abandoned():
        thread.join(30)


def factorise(first: Codes, column: Codes, entry: Floats) -> Inverse | None:
    """A solver of x = b + P x for the sparse rows of P, or None if that would take too much time or memory."""
    if len(first) < FEWEST_FOR_A_THREAD:
        return _factorise(first, column, entry)
    keeper = _Keeper(partial(_factorise, first, column, entry))
    return keeper if keeper.has_factors() else None


class _Keeper:
    """SuperLU does not answer Ctrl-C, so it runs on a thread of its own.

    Factors that are dropped on any other thread are never freed, so that thread holds them for as long as this lives.
    """

    def __init__(self, work: Callable[[], Inverse | None]) -> None:
        held: list[Inverse | None] = []
        done: Future[None] = Future()
        released = threading.Event()

        def hold() -> None:
            try:
                held.append(work())
            except BaseException as error:
                done.set_exception(error)
                return
            done.set_result(None)
            released.wait()
            held.clear()

        def release() -> None:
            released.set()
            if done.done():
                thread.join()

        thread = threading.Thread(target=hold, name=_THREAD_NAME, daemon=True)
        self._held, self._done = held, done
        weakref.finalize(self, release)
        thread.start()

    def has_factors(self) -> bool:
        while not wait([self._done], 0.1).done:
            pass
        self._done.result()
        return self._held[0] is not None

    def __call__(self, b: Floats) -> Floats:
        assert self._held[0] is not None
        return self._held[0](b)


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
