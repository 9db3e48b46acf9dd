"""A script's `alpha` as tables for the compiled learner, each no longer than the batch of steps it serves."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from .. import _checks as checks
from .._kernels.arrays import Floats, Integers

SPOT_CHECKS = 16
REMEMBERED_VISITS = 2**22


class Schedule:
    def __init__(self, alpha: Callable[[Any], Any]) -> None:
        self._alpha = alpha
        self._first_sizes = np.zeros(0)

    def table(self, before: Integers, more: Integers) -> tuple[Floats, Integers]:
        """The sizes for the `more` visits that follow each state's `before`, and where each state's begin."""
        order = np.argsort(before)
        reach = np.maximum.accumulate((before + more)[order])
        skipped = np.cumsum(np.maximum(before[order] - np.append(0, reach[:-1]), 0))  # numbers that no state needs
        visits = np.repeat(skipped, np.diff(reach - skipped, prepend=0))
        visits += np.arange(1, len(visits) + 1)
        begin = before.copy()
        begin[order] -= skipped
        return self._sizes(visits), begin

    def _sizes(self, visits: Integers) -> Floats:
        # Most schedules are arithmetic, which works on a whole array at once. A few single calls confirm that.
        spots = np.geomspace(1, max(len(visits), 1), min(len(visits), SPOT_CHECKS)).astype(int) - 1
        with suppress(Exception), np.errstate(all="raise"):
            sizes = np.broadcast_to(self._alpha(visits.astype(np.float64)), visits.shape)
            if sizes[spots].tolist() == list(map(self._alpha, visits[spots].tolist())):
                return checks.finite_numbers("alpha", sizes)
        # Otherwise calls are dear, and rare states need the numbers that common ones needed some batches ago.
        known = len(self._first_sizes)
        most = int(visits.max(initial=0))
        if known < most <= min(REMEMBERED_VISITS, known + len(visits)):
            self._first_sizes = np.append(self._first_sizes, self._one_by_one(np.arange(known + 1, most + 1)))
        early, late = np.split(visits, [np.searchsorted(visits, len(self._first_sizes), "right")])
        return np.append(self._first_sizes[early - 1], self._one_by_one(late))

    def _one_by_one(self, visits: Integers) -> Floats:
        sizes = np.fromiter(map(self._alpha, visits.data), np.float64, len(visits))
        return checks.finite_numbers("alpha", sizes, lambda row: f"visit {visits[row]}")
