"""Some rows of a table, with their conversions to arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import polars as pl

from .._checks import show
from .._errors import InputError
from .._kernels import building
from .._kernels.building import Runs
from .columns import (
    Array,
    Column,
    as_label,
    as_objects,
    as_text,
    chunks_of,
    composed,
    join_columns,
    object_array,
    take_rows,
    to_array,
)
from .errors import CellError, UnclearError, explained, refuse
from .labels import distinct_rows, encode_labels, keys_of, run_starts, with_keys
from .numerals import parse_flag, parse_numbers
from .origin import DecimalHint, Notation, Origin, Places
from .time_formats import COUNTS, as_compact_dates, by_pattern, counted_from_epoch, is_pattern
from .times import parse_times, typed_times
from .zones import Times, fixed_offset, written_offsets

_MISSING = "is missing"
_Parser = Callable[[pl.Series, Notation, DecimalHint], pl.Series]


class Batch:
    """Rows that remember where they came from. The arrays returned may be read-only views of the source."""

    def __init__(self, columns: Mapping[str, Column], places: Places, as_if_text: frozenset[str] = frozenset()) -> None:
        self._columns, self._places, self._as_if_text = columns, places, as_if_text

    def __len__(self) -> int:
        return len(self._places)

    @property
    def n_bytes(self) -> int:
        """Roughly, with the rows' places. Polars leaves out the sixteen bytes that point to a text."""
        return sum(
            100 * len(column)
            if isinstance(column, np.ndarray)
            else int(column.estimated_size()) + 16 * len(column) * (column.dtype == pl.String)
            for column in self._columns.values()
        ) + 8 * len(self)

    @staticmethod
    def concat(batches: Sequence["Batch"]) -> "Batch":
        """The rows of one or more batches with the same columns."""
        batches = [batch for batch in batches if len(batch)] or batches[:1]
        if len(batches) == 1:
            return batches[0]
        columns = {}
        for name in batches[0]._columns:
            with explained(f"column {name!r} changes its type part-way"):
                columns[name] = join_columns([batch._columns[name] for batch in batches])
        return Batch(columns, Places.concat([batch._places for batch in batches]), batches[0]._as_if_text)

    def slice(self, start: int, stop: int) -> "Batch":
        start, stop, _ = slice(start, stop).indices(len(self))
        columns = {name: column[start:stop] for name, column in self._columns.items()}
        return Batch(columns, self._places.slice(start, stop), self._as_if_text)

    def take(self, indices: Array | Sequence[int]) -> "Batch":
        rows = np.asarray(indices, dtype=np.int64)
        places = self._places.take(rows)
        return Batch(
            {name: take_rows(column, rows) for name, column in self._columns.items()}, places, self._as_if_text
        )

    def select(self, names: Iterable[str]) -> "Batch":
        return Batch({name: self._columns[name] for name in names}, self._places, self._as_if_text)

    def with_columns(self, columns: Mapping[str, Column]) -> "Batch":
        return Batch({**self._columns, **columns}, self._places, self._as_if_text)

    def with_integers(self, name: str, integers: Array) -> "Batch":
        return self.with_columns({name: pl.Series(integers)})

    def with_text_columns(self, columns: Mapping[str, Column]) -> "Batch":
        """They are read as those of a CSV file are, whatever the source."""
        return Batch({**self._columns, **columns}, self._places, self._as_if_text | set(columns))

    def where(self, row: int) -> str:
        """Such as "plays.csv, row 17": as a spreadsheet numbers a text file, and from 0 for other sources."""
        return self._places.where(range(len(self))[row])

    def value(self, name: str, row: int) -> Any:
        """One cell, for a message."""
        cell = self._columns[name][int(row)]
        if isinstance(cell, str) and self.from_text(name):
            return cell.strip()
        return cell.to_list() if isinstance(cell, pl.Series) else cell

    def cells(self, names: Sequence[str], rows: Array) -> dict[str, Column]:
        """Some rows of some columns, as a result shows them."""
        cells: dict[str, Column] = {}
        for name in names:
            cells[name.strip()] = column = self._columns[name][rows]
            if self.from_text(name):
                texts = as_text(column)
                integers = texts.cast(pl.Int64, strict=False)
                cells[name.strip()] = integers if integers.cast(pl.String).equals(texts) else texts
        return cells

    def column(self, name: str) -> Column:
        return self._columns[name]

    def from_text(self, name: str) -> bool:
        """Whether the column came from a CSV-like file, so that its labels are text that may stand for integers."""
        return name in self._as_if_text or any(origin.is_text for origin in self._places.origins.values())

    def labels(self, name: str, *, allow_missing: bool = False, narrow: bool = False) -> tuple[Array, Array | None]:
        """(values, None) for typed integers; otherwise what `encode_labels` gives."""
        column = self._columns[name]
        from_text = self.from_text(name)
        if not from_text and _is_plain_integers(column):
            return to_array(pl.Series(column)), None
        with self._checking(name):
            labels, codes = encode_labels(self._with_all_keys(name), trim=from_text, narrow=narrow)
            if not allow_missing and codes.min(initial=0) < 0:
                raise CellError(int(codes.argmin()), _MISSING)
        return labels, codes

    def categories(self, name: str) -> tuple[Any, ...]:
        """The column's labels in order, if its type gives them one."""
        return tuple(map(as_label, self._notation(name).categories))

    def _notation(self, name: str) -> Notation:
        return next(iter(self._places.origins.values())).notation(name)

    def _with_all_keys(self, name: str) -> Column:
        """An object's label is its values in the order of the keys, so all must have the same keys."""
        column = self._columns[name]
        if isinstance(column, pl.Series) and column.dtype != pl.Struct:
            return column
        keys = keys_of(column if isinstance(column, np.ndarray) else as_objects(column.drop_nulls().head(1)))
        notation = self._notation(name)
        notation.keys = notation.keys or keys
        if keys and set(keys) != set(notation.keys):
            raise CellError(0, "is among objects with other keys than the earlier ones; give them all the same keys")
        if keys is None or isinstance(column, pl.Series):
            return column
        return object_array([with_keys(cell, keys) for cell in column])

    def vectors(self, name: str) -> Array | None:
        """An (n, d) float64 array if the cells are lists of floats, else None."""
        column = self._columns[name]
        with self._checking(name):
            if isinstance(column, np.ndarray):
                column = _float_lists(column)
            if not (isinstance(column.dtype, pl.List | pl.Array) and column.dtype.inner.is_float()):
                return None
            refuse(column.is_null(), _MISSING)
            if isinstance(column.dtype, pl.List):
                lengths = column.list.len()
                width = lengths[0] if len(lengths) else 0
                refuse(lengths != width, f"does not have {width} parts, as the first row does")
                column = column.list.to_array(width)
            vectors = column.to_numpy().astype(np.float64, copy=False)
            refuse(pl.Series(~np.isfinite(vectors).all(axis=1)), "has a part that is missing or infinite")
        return vectors

    def keys(self, names: Sequence[str]) -> Array:
        """One integer per row, equal exactly when the rows agree in all these columns."""
        if len(names) == 1 and _is_plain_integers(column := self._columns[names[0]]):
            return to_array(pl.Series(column))
        starts, keys = self._keys_of_rows(names)
        return keys if starts is None else np.repeat(keys, np.diff(starts, append=len(self)))

    def runs(self, names: Sequence[str]) -> Runs:
        """Of the `keys`."""
        if len(names) == 1 and _is_plain_integers(column := self._columns[names[0]]):
            return building.find_runs(*chunks_of(pl.Series(column)))
        starts, keys = self._keys_of_rows(names)
        runs = building.find_runs(keys)
        return runs if starts is None else runs._replace(offsets=np.append(starts, len(self))[runs.offsets])

    def _keys_of_rows(self, names: Sequence[str]) -> tuple[Array | None, Array]:
        """Some rows, or None for all, and their keys. Any other row repeats the one above."""
        if not len(self):
            return None, np.empty(0, dtype=np.int64)
        with explained(f"cannot compare the rows of {list(names)!r}"):
            columns = (self._columns[name] for name in names)
            cells = [as_text(column) if isinstance(column, np.ndarray) else column for column in columns]
            starts = run_starts(cells) if _comes_in_runs(cells) else None
            as_written, first = distinct_rows(cells if starts is None else [column[starts] for column in cells])
            # Only the first row of each spelling is trimmed.
            first = first if starts is None else starts[first]
            spellings = [take_rows(column, first) for column in cells]
            ids = [self._ids(name, column, first) for name, column in zip(names, spellings, strict=True)]
            if all(a.equals(pl.Series(b), check_dtypes=True) for a, b in zip(ids, spellings, strict=True)):
                return starts, as_written
            return starts, distinct_rows(ids)[0][as_written]

    def fingerprints(self, names: Sequence[str], rows: Array | Sequence[int]) -> Array:
        """(len(rows), 2) uint64 hashes of these rows' ids, comparable between batches and between like workers."""
        rows = np.asarray(rows, dtype=np.int64)
        cells = {name: take_rows(self._columns[name], rows) for name in names}
        ids = pl.DataFrame({name: self._ids(name, cells[name], rows).cast(pl.String) for name in names})
        return np.column_stack([ids.hash_rows(seed).to_numpy() for seed in (1, 2)])

    def numbers(self, name: str) -> Array:
        """Finite float64 values, never a view of the source."""
        column = self._columns[name]
        with self._checking(name):
            if not (isinstance(column, pl.Series) and (column.dtype.is_numeric() or column.dtype == pl.Boolean)):
                column = self._parse(name, parse_numbers)
            return _finite(column)

    def counts(self, name: str) -> Array:
        numbers = self.numbers(name)
        with self._checking(name):
            refuse(pl.Series((numbers < 0) | (numbers != numbers.round())), "is not a whole number of 0 or more")
        return numbers

    def flags(self, name: str) -> Array:
        """Booleans, from true/false, yes/no, t/f, y/n or 1/0."""
        column = self._columns[name]
        with self._checking(name):
            if isinstance(column, pl.Series) and (column.dtype == pl.Boolean or column.dtype.is_numeric()):
                refuse(column.is_null(), _MISSING)
                if column.dtype == pl.Boolean or ((column == 0) | (column == 1)).all():
                    return column.cast(pl.Boolean).to_numpy()
            labels, codes = encode_labels(column, trim=True)
            meanings = [parse_flag(label) for label in labels] + [None]  # The last is for missing cells.
            flags: Array = np.array([-1 if meaning is None else meaning for meaning in meanings], dtype=np.int8)[codes]
            if flags.min(initial=0) < 0:
                raise CellError(int(flags.argmin()), "is not true/false, yes/no or 1/0")
        return flags.view(bool)

    def filled_rows(self, name: str) -> Array:
        column = self._columns[name]
        cells = column if isinstance(column, pl.Series) and column.dtype.is_temporal() else as_text(column)
        return cells.is_not_null().arg_true().to_numpy().astype(np.int64)

    def times(self, name: str, time_format: str | None = None, *, like: str | None = None) -> Times:
        """Numbers or dates. `like` is a column whose dates settle whether days or months come first."""
        column = self._columns[name]
        for origin in self._places.origins.values() if like else ():
            if origin.notation(name).day_first is None:
                origin.notation(name).day_first = origin.notation(like or name).day_first
        notation = self._notation(name)
        with self._checking(name):
            if isinstance(column, pl.Series) and column.dtype.is_temporal():
                refuse(column.is_null(), _MISSING)
                values = typed_times(column).to_numpy()
                zone = getattr(column.dtype, "time_zone", None)
                offset = fixed_offset(zone) if notation.offset is None else notation.offset
                return Times(values, zone if offset is None else np.full(len(values), np.timedelta64(offset)))
            if time_format is not None and is_pattern(time_format):
                parsed = by_pattern(as_text(column), time_format)
                refuse(parsed.is_null(), "does not fit {time_format}")
            else:
                parsed = (
                    column
                    if isinstance(column, pl.Series) and column.dtype.is_numeric()
                    else self._parse(name, parse_times)
                )
            if parsed.dtype.is_temporal():
                return Times(
                    parsed.to_numpy(),
                    written_offsets(as_text(column)) if written_offsets(as_text(column[:1])) is not None else None,
                )
            refuse(parsed.is_null(), _MISSING)
            numbers = parsed.cast(pl.Int64, strict=False) if parsed.dtype.is_integer() else pl.Series(_finite(parsed))
            refuse(numbers.is_null(), "does not fit in 64 bits")
            if time_format in COUNTS:
                return Times(
                    counted_from_epoch(numbers, time_format).to_numpy(), None if time_format == "excel" else "UTC"
                )
            is_open_to_reading = time_format is None and numbers.dtype.is_integer()
            return Times((as_compact_dates(numbers, notation) if is_open_to_reading else numbers).to_numpy())

    def _ids(self, name: str, column: Column, rows: Array) -> pl.Series:
        """`column` holds the cells of these rows."""
        with self._checking(name, rows):
            ids = column if isinstance(column, pl.Series) and column.dtype.is_integer() else composed(as_text(column))
            refuse(ids.is_null(), _MISSING)
        return ids

    def _parse(self, name: str, parser: _Parser) -> pl.Series:
        """Parse a column's text file by file, since each file has its own notation."""
        texts = as_text(self._columns[name])
        refuse(texts.is_null(), _MISSING)
        origins = list(self._places.origins.values())
        groups = [(origins[0], None)] if len(origins) == 1 or texts.is_empty() else self._places.by_origin()

        def parse(origin: Origin, rows: Array | None) -> pl.Series:
            try:
                return parser(texts if rows is None else texts[rows], origin.notation(name), origin.decimal_hint)
            except CellError as error:
                raise type(error)(error.row if rows is None else rows[error.row], error.problem) from None

        parsed: list[tuple[Any, pl.Series]] = []
        unclear = []
        for origin, rows in groups:
            try:
                parsed.append((rows, parse(origin, rows)))
            except UnclearError:
                unclear.append((origin, rows))
        for origin, rows in unclear:
            self._settle(origin, name, parser)
            parsed.append((rows, parse(origin, rows)))
        if len(parsed) == 1:
            return parsed[0][1]
        for rows, part in parsed:
            if part.dtype.is_temporal() != parsed[0][1].dtype.is_temporal():
                raise CellError(rows[0], "cannot be compared with the other files: some have dates and some numbers")
        order = np.concatenate([rows for rows, _ in parsed])
        return pl.Series(join_columns([part for _, part in parsed]))[np.argsort(order, kind="stable")]

    def _settle(self, origin: Origin, name: str, parser: _Parser) -> None:
        """One day's rows cannot show whether days or months come first, but later rows and other files can."""
        notations = [each.notation(name) for each in self._places.origins.values()]
        if origin.look_ahead is not None:
            pieces, notations = origin.look_ahead(name)
            for piece in pieces:
                (its,) = piece._places.origins.values()
                with suppress(CellError):  # it is reported when its turn comes
                    parser(as_text(piece.column(name)).drop_nulls(), its.notation(name), its.decimal_hint)
        shown = {notation.day_first for notation in notations} - {None}
        if origin.notation(name).day_first is None and len(shown) == 1:
            origin.notation(name).day_first = shown.pop()

    @contextmanager
    def _checking(self, name: str, rows: Array | None = None) -> Iterator[None]:
        """Give a bad cell its file, row, column and value. `rows` are the ones being looked at, if not all."""
        try:
            with explained(f"cannot use column {name!r}"):
                yield
        except CellError as error:
            row = int(error.row if rows is None else rows[error.row])
            value = self.value(name, row)
            is_missing = error.problem == _MISSING or value is None or (isinstance(value, str) and not value)
            subject, problem = ("the value", _MISSING) if is_missing else (show(value), error.problem)
            raise InputError("{}, column {}: {} " + problem, self.where(row), repr(name), subject) from None


def _comes_in_runs(columns: Sequence[pl.Series]) -> bool:
    """Judged by the first rows, as only the speed depends on it."""
    return 2 * len(run_starts([column[:1000] for column in columns])) < min(len(columns[0]), 1000)


def _is_plain_integers(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return False
    return column.dtype.is_integer() and column.dtype not in (pl.Int128, pl.UInt128) and not column.has_nulls()


def _finite(column: pl.Series) -> Array:
    numbers, all_finite = building.copy_finite(*chunks_of(column.cast(pl.Float64)))
    if not all_finite:
        raise CellError(int(np.isfinite(numbers).argmin()), "is not a finite number")
    return numbers


def _float_lists(cells: Array) -> pl.Series:
    """Lists or arrays of floats as a typed column, and an empty one for any other objects. Tuples are labels."""
    first = next((cell for cell in cells if cell is not None), None)
    try:
        if isinstance(first, list | np.ndarray) and np.asarray(first).dtype.kind == "f":
            lists = [None if cell is None else np.asarray(cell, dtype=np.float64).ravel().tolist() for cell in cells]
            return pl.Series(lists, dtype=pl.List(pl.Float64))
    except (TypeError, ValueError):
        pass
    return pl.Series()
