"""A scan of a Dask frame. The workers hold the rows; only counts and sums come back."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn, TypeVar, cast

import dask.dataframe as dd
from dask.base import compute
from dask.delayed import delayed
from distributed import as_completed, default_client

from ... import _checks as checks
from ..._kernels import Backend
from ..._kernels.arrays import Steps
from ..roles import LogRoles, LogSchema, open_log
from .base import Progress, ScannedLog
from .piece import Piece, Totals
from .shuffle import by_episode, has_known_order, in_source_order
from .summary import Coding, changed
from .tally import Tally, pool

T = TypeVar("T")

_FAN_IN = 4


class ClusterScan(ScannedLog):
    def __init__(self, frame: Any, roles: LogRoles, progress: Progress | None) -> None:
        checks.instance("source", frame, dd.DataFrame, "a Dask DataFrame")
        has_named_index = frame.index.name is not None and frame.index.name not in frame.columns
        self._frame = frame.reset_index() if has_named_index else frame
        super().__init__(open_log(self._frame._meta, roles)[1], "a Dask frame", progress)
        self._is_ordered = bool(self.schema.columns["order"] or self.schema.columns["time"]) or has_known_order(frame)

    def tally(self, backend: Backend) -> Tally | None:
        return self._reduce(partial(Tally.of, backend), partial(pool, backend))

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

    def _reduce(self, of_piece: Callable[[Piece], T], merge: Callable[[list[T]], T]) -> T | None:
        """One pass, merged in a tree of fixed shape so that sums round alike every time. None if there are no rows."""
        # As a task of its own, the job is sent to a worker once, however large the model in it.
        job = delayed(partial(_of_partition, self.schema, self._is_ordered, of_piece))
        leaves = [delayed(_run, nout=2)(job, part) for part in by_episode(self._frame, self.schema)]
        level, sizes = [leaf[0] for leaf in leaves], [leaf[1] for leaf in leaves]
        merge_some = delayed(partial(_merge_present, merge))
        while len(level) > 1:
            level = [merge_some(*level[start : start + _FAN_IN]) for start in range(0, len(level), _FAN_IN)]
        merged: T | None = _compute(level[0], sizes, self.progress or (lambda rows: None))
        return merged


def _compute(root: Any, sizes: list[Any], progress: Progress) -> Any:
    try:
        client = default_client()  # type: ignore[no-untyped-call]
    except ValueError:  # with no cluster, Dask works on this machine
        result, *done = compute(root, *sizes)  # type: ignore[no-untyped-call]
        for rows in done:
            progress(rows)
        return result
    result, *pending = client.compute([root, *sizes])
    for future in as_completed(pending):  # type: ignore[no-untyped-call]
        progress(future.result())
    return result.result()


def _run(job: Callable[[Any], T], part: Any) -> tuple[T, int]:
    return job(part), len(part)


def _of_partition(schema: LogSchema, is_ordered: bool, of_piece: Callable[[Piece], T], part: Any) -> T | None:
    piece = Piece.of(schema, in_source_order(part, schema, is_ordered)) if len(part) else None
    return None if piece is None else of_piece(piece)


def _merge_present(merge: Callable[[list[T]], T], *results: T | None) -> T | None:
    present = [result for result in results if result is not None]
    return merge(present) if present else None


def _with_totals(of_steps: Callable[[Steps], T], coding: Coding, piece: Piece) -> tuple[T, Totals]:
    return of_steps(coding.steps(piece)), piece.totals()


def _merge_with_totals(merge: Callable[[T, T], T], results: list[tuple[T, Totals]]) -> tuple[T, Totals]:
    return reduce(merge, (result for result, _ in results)), Totals.sum(totals for _, totals in results)
