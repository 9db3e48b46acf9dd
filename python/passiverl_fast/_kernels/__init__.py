"""The hot loops, twice: compiled, and in plain Python to check them by."""

from __future__ import annotations

import operator
import os
from typing import Any, Literal, NamedTuple

from . import _native
from .protocol import Kernels

BackendName = Literal["native", "python"]


class Backend(NamedTuple):
    kernels: Kernels
    threads: int

    def __reduce__(self) -> tuple[Any, ...]:
        return select, ("native" if self.kernels is _native else "python", self.threads)


def cores() -> int:
    """The cores this process may use."""
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def select(backend: BackendName = "native", threads: int | None = None) -> Backend:
    if threads is not None:
        if isinstance(threads, bool) or not hasattr(threads, "__index__"):
            raise TypeError(f"threads must be a whole number or None, not {threads!r}")
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads!r}")
    count = cores() if threads is None else min(operator.index(threads), 256)
    if backend == "native":
        return Backend(_native, count)
    if backend == "python":
        from . import python

        return Backend(python, count)
    raise ValueError(f"backend must be 'native' or 'python', not {backend!r}")
