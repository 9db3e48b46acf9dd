"""Columns as labels and as identifiers."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import count
from operator import or_
from typing import Any

import numpy as np
import polars as pl

from .._kernels import building
from .columns import Array, Column, as_label, as_text, chunks_of, composed, is_text, new_categorical, object_array
from .errors import CellError

_SCAN_ROWS = 1 << 18


def encode_labels(column: Column, *, trim: bool, narrow: bool = False) -> tuple[Array, Array]:
    """The distinct labels, and each row's int32 code, -1 if missing.

    With `trim`, a blank is missing. With `narrow`, the codes may be int8.
    """
    if isinstance(column, np.ndarray):
        return _encode_objects(column)
    if trim and not is_text(column):
        column = as_text(column)
    if not is_text(column):
        code, first = distinct_rows([column])
        order = np.argsort(first)
        try:
            labels, codes = _encode_objects(column[first[order]].to_list())
        except CellError as error:
            raise CellError(int(first[order[error.row]]), error.problem) from None
        return labels, codes[np.argsort(order)][code]

    if column.dtype == pl.String:
        column = column.cast(new_categorical())
    physical = column.to_physical().cast(pl.UInt32)
    if physical.has_nulls():
        physical = physical.fill_null(2**32 - 1)  # which is -1 with a sign
    chunks = [chunk.view(np.int32) for chunk in chunks_of(physical)]
    size = max(int(chunk.max(initial=-1)) for chunk in chunks) + 1
    used = _used_codes(chunks, size)
    texts = pl.Series(used).cast(column.to_physical().dtype).cat.to(column.dtype).cast(pl.String)
    texts = composed(as_text(texts) if trim else texts.str.strip_chars())
    distinct = texts.drop_nulls().unique().sort()  # in their usual order, the codes need no second pass
    recode = np.full(size, -1, dtype=np.int8 if narrow and len(distinct) < 128 else np.int32)
    recode[used] = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    return distinct.to_numpy(), building.look_up(recode, *chunks)


def _used_codes(chunks: list[Array], size: int) -> Array:
    seen = np.zeros(size + 1, dtype=bool)  # the last is for -1
    step = max(_SCAN_ROWS, size)
    for codes in (chunk[start : start + step] for chunk in chunks for start in range(0, len(chunk), step)):
        seen[codes] = True
        if seen[:size].all():  # Usually long before the end.
            break
    return np.flatnonzero(seen[:size])


def _encode_objects(cells: Sequence[Any] | Array) -> tuple[Array, Array]:
    code_of: dict[Any, int] = {}
    codes: list[int] = []
    try:
        for label in map(as_label, cells):
            codes.append(-1 if label is None else code_of.setdefault(label, len(code_of)))
    except TypeError:
        raise CellError(len(codes), "cannot be a label, as it is not hashable") from None
    fits = all(type(label) is int and -(2**63) <= label < 2**63 for label in code_of)
    labels = np.array(list(code_of), dtype=np.int64) if fits else object_array(code_of)
    return labels, np.array(codes, dtype=np.int32)


def keys_of(cells: Iterable[Any]) -> dict[str, Any] | None:
    """All the keys that objects have, each with the keys of the objects under it."""
    objects = [cell for cell in cells if isinstance(cell, dict)]
    return {key: keys_of(each.get(key) for each in objects) for key in set().union(*objects)} if objects else None


def with_keys(cell: Any, keys: dict[str, Any] | None) -> Any:
    if keys is None or not isinstance(cell, dict):
        return cell
    return {key: with_keys(cell.get(key), inner) for key, inner in keys.items()}


def distinct_rows(columns: Sequence[pl.Series]) -> tuple[Array, Array]:
    """Each row's int32 code, shared by the rows that agree with it in all the columns; and each code's first row."""
    frame = pl.DataFrame({str(index): column.rechunk() for index, column in enumerate(columns)})
    for seed in count():  # until no two rows have the same hash by chance
        hashes, codes, _ = building.encode_integers(frame.hash_rows(seed).to_numpy().view(np.int64))
        first = building.first_rows(codes, len(hashes))
        if len(first) == len(frame) or frame[first][codes].equals(frame):
            break
    return codes, first


def run_starts(columns: Sequence[pl.Series]) -> Array:
    """The rows that differ from the row above. The columns must not be empty."""
    changed = reduce(or_, (column[1:].ne_missing(column[:-1]) for column in columns))
    return np.concatenate([[0], changed.arg_true().to_numpy().astype(np.int64) + 1])


def as_integers(labels: Array) -> Array | None:
    """The labels as integers if all of them print back the same, else None. Beyond int64 they are Python ints."""
    if labels.dtype.kind in "iu":
        return labels
    values = labels.tolist()
    if set(map(type, values)) - {str, int}:
        return None
    texts = pl.Series(list(map(str, values)), dtype=pl.String)
    # Python refuses to convert more than 4300 digits.
    if not (texts.str.contains(r"^(0|-?[1-9][0-9]*)$") & (texts.str.len_bytes() <= 4300)).all():
        return None
    integers = texts.cast(pl.Int64, strict=False)
    return object_array(list(map(int, values))) if integers.has_nulls() else integers.to_numpy(writable=True)
