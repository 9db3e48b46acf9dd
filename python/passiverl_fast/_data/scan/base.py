"""What all scans share: a first pass counts, and the counts answer for the log."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from ..._foundations.labels import Labels
from ..._kernels import Backend, select
from ..estimated import EstimatedMDP
from ..log import Census, Log
from ..log_table import Roles
from ..recording import NO_ACTIONS
from ..rewards import Elapsed
from .summary import Summary, summarise
from .tally import Tally
from .waits import MeanWaits

Progress = Callable[[int], object]

LOAD_IT = "load the log with Episodes.from_table"


class Scan(Log):
    """A log that stays where it is. Make one with `scan`. The first use reads it, and the counts are kept."""

    def __init__(self, roles: Roles, title: str, progress: Progress | None) -> None:
        if not roles.episode and not (roles.terminated or roles.truncated):
            raise ValueError(
                "a scan cannot tell where episodes end without an episode column or terminated or truncated flags;"
                f" name one of them or, if all the rows are one episode, {LOAD_IT}"
            )
        if not roles.episode and roles.order:
            raise ValueError(
                f"without an episode column, order sorts all the rows, which a scan cannot do; name one, or {LOAD_IT}"
            )
        self._roles, self._title, self._progress = roles, title, progress
        self._summaries: dict[str, Summary] = {}

    @property
    def states(self) -> Labels:
        return self._summary().census.states

    @property
    def n_steps(self) -> int:
        return self._summary().totals.steps

    @property
    def n_finished(self) -> int:
        """How many episodes finished. The others are cut off."""
        return self._summary().totals.finished

    def __len__(self) -> int:
        return self._summary().totals.episodes

    def __getitem__(self, which: object) -> NoReturn:
        raise TypeError(f"a scan keeps no episodes to pick from; {LOAD_IT}")

    def to_frame(self) -> NoReturn:
        raise TypeError(f"to_frame needs every row at once, which a scan cannot give; {LOAD_IT}")

    def __repr__(self) -> str:
        return f"<Scan of {self._title}>"

    @abstractmethod
    def _tally(self, backend: Backend) -> Tally | None:
        """The first pass. None if there are no rows."""

    def _summary(self, backend: Backend | None = None) -> Summary:
        """Each backend counts for itself. Without one, any counts will do."""
        if backend is None and self._summaries:
            return next(iter(self._summaries.values()))
        backend = backend or select()
        if (name := repr(backend.kernels)) not in self._summaries:
            self._summaries[name] = summarise(self._tally(backend))
        return self._summaries[name]

    def _census(self, backend: Backend) -> Census:
        return self._summary(backend).census

    def _count(self, backend: Backend, *, need_actions: bool = True) -> EstimatedMDP:
        model = self._summary(backend).model
        states, actions, counts = model._states, model._actions, model._counts
        if need_actions:
            return MeanWaits(states, actions, counts, False) if isinstance(self._roles.reward, Elapsed) else model
        # Only the merged counts show whether a next state is missing anywhere, so the batches keep their actions.
        if len(actions) == 1 or counts.target.max() == len(states):
            return model
        same_states, one_action = np.arange(len(states), dtype=np.int32), np.zeros(len(actions), np.int32)
        return EstimatedMDP._relabelled([model], states, [same_states], NO_ACTIONS, [one_action])
