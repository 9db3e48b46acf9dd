"""What all scans share: a first pass counts, and the counts answer for the log."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable

from ..._errors import InputError
from ..._kernels import Backend, BackendName, select
from ..conventions import Conventions
from ..counts import Counts, StateCounts
from ..data import Log
from ..roles import LogSchema
from .summary import Summary, summarise
from .tally import Tally

Progress = Callable[[int], object]


class ScannedLog(Log):
    def __init__(self, schema: LogSchema, title: str, progress: Progress | None) -> None:
        if not schema.columns["episode"] and not schema.flag_columns:
            raise InputError(
                "a scan cannot tell where episodes end without an episode column or terminated or truncated flags;"
                " name one of them or, if all the rows are one episode, {from_table}"
            )
        if not schema.columns["episode"] and schema.columns["order"]:
            raise InputError(
                "without an episode column, {order} sorts all the rows, which a scan cannot do;"
                " name one, or {from_table}"
            )
        self.schema, self.title, self.progress = schema, title, progress
        self._summaries: dict[BackendName, Summary] = {}

    @abstractmethod
    def tally(self, backend: Backend) -> Tally | None:
        """The first pass. None if there are no rows."""

    def summary(self, backend: Backend | None = None) -> Summary:
        """Each backend counts for itself. Without one, any counts will do."""
        if backend is None:
            with select(next(iter(self._summaries), "native")) as chosen:
                return self.summary(chosen)
        if backend.name not in self._summaries:
            self._summaries[backend.name] = summarise(self.tally(backend), backend)
        return self._summaries[backend.name]

    def conventions_of(self, backend: Backend) -> Conventions:
        return self.summary(backend).counts.conventions

    def n_steps(self, backend: Backend) -> int:
        return self.summary(backend).totals.steps

    def count_states(self, backend: Backend) -> StateCounts:
        return self.summary(backend).counts.by_state

    def count(self, backend: Backend, *, actions: bool = True, waits: bool = True) -> Counts:
        return self.summary(backend).counts
