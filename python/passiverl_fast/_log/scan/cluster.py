"""A scan of a Dask frame. The workers hold the rows; only counts and sums come back."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn, TypeVar, cast

import dask.dataframe as dd
from dask.delayed import delayed

from ... import _checks as checks
from ..._kernels import Backend
from ..._kernels.arrays import Steps
from ..roles import LogRoles, LogSchema, open_log
from .base import Progress, ScannedLog
from .kept_pieces import KeptPieces
from .piece import Piece, Totals
from .shuffle import by_episode, has_known_order, in_source_order
from .summary import Coding, changed
from .tally import Tally, pool

T = TypeVar("T")

_FAN_IN = 4


class ClusterScan(ScannedLog):
    """The first pass shuffles the rows. Its pieces, at 12 bytes a step or so, are kept for the later ones."""

    def __init__(self, frame: Any, roles: LogRoles, progress: Progress | None) -> None:
        checks.instance("source", frame, dd.DataFrame, "a Dask DataFrame")
        has_named_index = frame.index.name is not None and frame.index.name not in frame.columns
        self._frame = frame.reset_index() if has_named_index else frame
        super().__init__(open_log(self._frame._meta, roles)[1], "a Dask frame", progress)
        self._is_ordered = bool(self.schema.columns["order"] or self.schema.columns["time"]) or has_known_order(frame)
        self._kept: KeptPieces | None = None

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "_kept": None}

    def tally(self, backend: Backend) -> Tally | None:
        return self._reduce(partial(_tally, backend), partial(pool, backend))

    def pieces(self, backend: Backend) -> NoReturn:
        raise ValueError(
            "td takes one step after another, which a cluster cannot share out; use adp, or scan the files themselves"
        )

    def fold(self, backend: Backend, of_steps: Callable[[Steps], T], merge: Callable[[T, T], T]) -> T:
        summary = self.summary(backend)
        folded = self._reduce(partial(_with_totals, of_steps, summary.coding), partial(_merge_with_totals, merge))
        if folded is None:
            raise changed()
        summary.confirm(folded[1])
        return cast(T, folded[0])

    def _reduce(self, of_piece: Callable[[Piece, int], T], merge: Callable[[list[T]], T]) -> T | None:
        """One pass, merged in a tree of fixed shape so that sums round alike every time. None if there are no rows."""
        progress = self.progress or (lambda rows: None)
        is_first = self._kept is None or not self._kept.are_at_hand()
        if is_first:
            assemble = partial(_assembled, self.schema, self._is_ordered)
            self._kept = KeptPieces(by_episode(self._frame, self.schema), assemble, progress)
        assert self._kept is not None
        # As a task of its own, the job is sent to a worker once, however large the model in it.
        job = delayed(partial(_of_piece, of_piece))
        level = [delayed(operator.call)(job, piece, before) for piece, before in self._kept.with_episodes_before()]
        merge_some = delayed(partial(_merge_present, merge))
        while len(level) > 1:
            level = [merge_some(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
        merged: T | None = level[0].compute()
        for n_rows in () if is_first else self._kept.n_rows:
            progress(n_rows)
        return merged


def _assembled(schema: LogSchema, is_ordered: bool, part: Any) -> Piece | None:
    return Piece.of(schema.rows(in_source_order(part, schema, is_ordered)), len(part)) if len(part) else None


def _of_piece(of_piece: Callable[[Piece, int], T], piece: Piece | None, episodes_before: int) -> T | None:
    return None if piece is None else of_piece(piece, episodes_before)


def _merge_present(merge: Callable[[list[T]], T], *results: T | None) -> T | None:
    present = [result for result in results if result is not None]
    return merge(present) if present else None


def _tally(backend: Backend, piece: Piece, episodes_before: int) -> Tally:
    return Tally.of(backend, piece)


def _with_totals(
    of_steps: Callable[[Steps], T], coding: Coding, piece: Piece, episodes_before: int
) -> tuple[T, Totals]:
    return of_steps(coding.steps(piece)._replace(episodes_before=episodes_before)), piece.totals()


def _merge_with_totals(merge: Callable[[T, T], T], results: list[tuple[T, Totals]]) -> tuple[T, Totals]:
    return reduce(merge, (result for result, _ in results)), Totals.sum(totals for _, totals in results)
