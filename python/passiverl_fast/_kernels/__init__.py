"""The hot loops, twice: compiled, and in plain Python to check them by."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, cast

from . import _native
from .machine import cores
from .protocol import Kernels

BackendName = Literal["native", "python"]

_thread_limit: ContextVar[int] = ContextVar("thread_limit", default=0)


class Backend(NamedTuple):
    name: BackendName
    threads: int

    @property
    def kernels(self) -> Kernels:
        if self.name == "native":
            return cast(Kernels, _native)
        from . import python

        return python


def thread_count() -> int:
    """The threads of the call under way, for the helpers that are handed no backend."""
    return _thread_limit.get() or cores()


@contextmanager
def select(backend: BackendName = "native", threads: int | None = None) -> Iterator[Backend]:
    """A backend, whose number of threads holds for all the work within the block."""
    if backend not in ("native", "python"):
        raise ValueError(f"backend must be 'native' or 'python', not {backend!r}")
    if threads is not None:
        if isinstance(threads, bool) or not hasattr(threads, "__index__"):
            raise TypeError(f"threads must be a whole number or None, not {threads!r}")
        if threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads!r}")
    count = thread_count() if threads is None else min(operator.index(threads), 256)
    token = _thread_limit.set(count)
    try:
        yield Backend(backend, count)
    finally:
        _thread_limit.reset(token)
