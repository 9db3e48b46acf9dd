"""A table with a path on each row, as one with a row for each step."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from .._errors import InputError
from .batch import Batch
from .columns import Column, as_label, as_text
from .reader import TableReader
from .source import Kind

# The columns that are added. The space keeps the first apart from any of the source's, and results drop it.
STATE, NUMBER, COUNT = "state ", "path number", "paths with that ending"
_STEPS_IN_A_PATH = 8


class Paths(NamedTuple):
    columns: Sequence[str]
    separator: str
    endings: Mapping[str, str]  # the column that counts each


class PathReader(TableReader):
    def __init__(self, table: TableReader, paths: Paths) -> None:
        super().__init__(table.sources, table.files)
        self._paths = paths._replace(
            columns=list(map(table.require, paths.columns)),
            endings={label: table.require(column) for label, column in paths.endings.items()},
        )

    def find(self, name: str) -> str | None:
        return name if name in (STATE, NUMBER, COUNT) else super().find(name)

    def pieces(self, wanted: Mapping[str, Kind], rows: int | None) -> Iterator[Batch]:
        own: dict[str, Kind] = dict.fromkeys(self._paths.endings.values(), "number")
        own |= {name: kind for name, kind in wanted.items() if name not in (STATE, NUMBER, COUNT)}
        own |= dict.fromkeys(self._paths.columns, "key")
        so_far = 0
        for piece in super().pieces(own, rows and max(rows // _STEPS_IN_A_PATH, 1)):
            yield self._steps(piece, so_far)
            so_far += len(piece)

    def _steps(self, batch: Batch, first_number: int) -> Batch:
        steps = self._listed(batch)
        endings = self._paths.endings
        if endings:
            ways = [
                pl.DataFrame({"way": way, "row": np.arange(len(batch)), STATE: label, COUNT: batch.counts(column)})
                for way, (label, column) in enumerate(endings.items())
            ]
            last = pl.concat(ways).filter(pl.col(COUNT) > 0)
            before = steps.join(last.drop(STATE), on="row", maintain_order="left")
            steps = pl.concat([before, last], how="diagonal").sort("row", "way", maintain_order=True)
        row = steps["row"].to_numpy()
        number = (first_number + row) * max(len(endings), 1) + (steps["way"].to_numpy() if endings else 0)
        added = steps.select(pl.exclude("row", "way")).to_dict() | {NUMBER: pl.Series(number)}
        return batch.take(row).with_text_columns(added)

    def _listed(self, batch: Batch) -> pl.DataFrame:
        """Each path's row and states. Blanks may only follow its end."""
        names = self._paths.columns
        if len(names) > 1:
            lists = pl.select(pl.concat_list([as_text(batch.column(name)) for name in names])).to_series()
        else:
            lists = _as_lists(batch.column(names[0]), self._paths.separator)
        steps = pl.DataFrame({"row": np.arange(len(batch)), STATE: lists}).explode(STATE, empty_as_null=True)
        row = steps["row"].to_numpy()
        states = as_text(steps[STATE])
        is_filled = states.is_not_null().to_numpy()
        is_first = np.diff(row, prepend=-1) > 0
        is_gap = np.where(is_first, ~is_filled, is_filled & ~np.roll(is_filled, 1))
        if is_gap.any():
            where = batch.where(int(row[is_gap.argmax()]))
            raise InputError("{}: the {path} is empty, or has a blank before its end", where)
        return steps.with_columns(states.alias(STATE)).filter(is_filled)


def _as_lists(column: Column, separator: str) -> pl.Series:
    if isinstance(column, np.ndarray):
        paths = (cell.split(separator) if isinstance(cell, str) else as_label(cell) for cell in column)
        texts = [[None if s is None else str(s) for s in (p if isinstance(p, list | tuple) else [p])] for p in paths]
        return pl.Series(texts, dtype=pl.List(pl.String))
    if isinstance(column.dtype, pl.List | pl.Array):
        return column.cast(pl.List(column.dtype.inner))
    return as_text(column).str.split(separator)
