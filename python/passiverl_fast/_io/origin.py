"""Where rows came from, and what has been settled about how that file writes things."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from typing import Any

import numpy as np

from .columns import Array

_ROW_BITS = 40
_serials = count()


@dataclass
class Notation:
    """How one column of one file is written. Once settled it holds for every later batch."""

    decimal_mark: str | None = None
    day_first: bool | None = None
    compact_dates: bool | None = None  # Whether its integers are dates, as 20240131 is.
    categories: tuple[Any, ...] = ()  # In order, if they have one.
    keys: Any = None  # Those of its objects, nested as they are.
    offset: timedelta | None = None  # From UTC, for a typed column whose fixed zone Polars cannot hold.


@dataclass(frozen=True)
class DecimalHint:
    """What a file says about a column whose own numbers, such as 1.234, could be read either way."""

    shown: str | None = None  # The one mark in the first rows of all its columns.
    point_is_usual: bool = True


@dataclass
class Origin:
    """One file or frame."""

    name: str = ""
    is_text: bool = False
    decimal_hint: DecimalHint = field(default_factory=DecimalHint)
    decimal_mark: str | None = None  # If the user gave one.
    # Where only some rows are at hand: all of a column, and how each file writes it.
    look_ahead: Callable[[str], tuple[Iterator[Any], list[Notation]]] | None = None
    notations: dict[str, Notation] = field(default_factory=dict)
    serial: int = field(default_factory=lambda: next(_serials))

    def notation(self, column: str) -> Notation:
        return self.notations.setdefault(column, Notation(self.decimal_mark))

    def where(self, row: int) -> str:
        return f"{self.name}, row {row}" if self.name else f"row {row}"


@dataclass(frozen=True)
class Places:
    """Each row's origin and row number, packed in one integer. Unbroken runs are ranges, which cost nothing."""

    origins: dict[int, Origin]
    runs: list[range | Array]

    @staticmethod
    def of(origin: Origin, rows: range | Array) -> "Places":
        base = origin.serial << _ROW_BITS
        run = range(base + rows.start, base + rows.stop) if isinstance(rows, range) else base + rows.astype(np.int64)
        return Places({origin.serial: origin}, [run])

    @staticmethod
    def concat(parts: Sequence["Places"]) -> "Places":
        origins = {serial: origin for part in parts for serial, origin in part.origins.items()}
        runs: list[range | Array] = []
        for run in (run for part in parts for run in part.runs if len(run)):
            if runs and isinstance(run, range) and isinstance(runs[-1], range) and runs[-1].stop == run.start:
                runs[-1] = range(runs[-1].start, run.stop)
            else:
                runs.append(run)
        return Places(origins, runs)

    def __len__(self) -> int:
        return sum(map(len, self.runs))

    def slice(self, start: int, stop: int) -> "Places":
        runs = []
        for run in self.runs:
            if len(part := run[max(start, 0) : max(stop, 0)]):
                runs.append(part)
            start -= len(run)
            stop -= len(run)
        return Places(self.origins, runs)

    def take(self, rows: Array) -> "Places":
        if len(self.runs) == 1 and isinstance(self.runs[0], range):
            return Places(self.origins, [self.runs[0].start + rows])
        return Places(self.origins, [self._packed()[rows]])

    def where(self, row: int) -> str:
        serial, number = divmod(int(self.slice(row, row + 1).runs[0][0]), 1 << _ROW_BITS)
        return self.origins[serial].where(number)

    def by_origin(self) -> list[tuple[Origin, Array]]:
        """The rows from each origin."""
        serials = self._packed() >> _ROW_BITS
        order = np.argsort(serials, kind="stable")
        groups = np.split(order, np.flatnonzero(np.diff(serials[order])) + 1)
        return [(self.origins[int(serials[rows[0]])], rows) for rows in groups if len(rows)]

    def _packed(self) -> Array:
        runs = (np.arange(run.start, run.stop) if isinstance(run, range) else run for run in self.runs)
        return np.concatenate([np.empty(0, dtype=np.int64), *runs])
