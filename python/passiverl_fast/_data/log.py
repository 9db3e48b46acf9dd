"""What the estimators need of a log, whether it is in memory or scanned."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import reduce
from typing import NamedTuple, TypeVar

from .._foundations.labels import Labels
from .._kernels import Backend
from .._kernels.arrays import Counts, Steps
from .estimated import EstimatedMDP

T = TypeVar("T")


class Census(NamedTuple):
    states: Labels
    actions: Labels
    visits: Counts
    updates: Counts  # the visits whose step has an ending or a next state
    silent: Counts  # the states that have no such visit
    final: Counts  # those of them that are never left, and entered only by ending steps
    all_finished: bool


class Log(ABC):
    @abstractmethod
    def _census(self, backend: Backend) -> Census: ...

    @abstractmethod
    def _count(self, backend: Backend, *, need_actions: bool = True) -> EstimatedMDP: ...

    @abstractmethod
    def _in_order(self, backend: Backend) -> Iterator[Steps]:
        """The episodes in order, a piece at a time, coded by the census's labels."""

    def _fold(self, backend: Backend, of_steps: Callable[[Steps], T], merge: Callable[[T, T], T]) -> T:
        """Merges what each piece gives, in any order."""
        return reduce(merge, map(of_steps, self._in_order(backend)))
