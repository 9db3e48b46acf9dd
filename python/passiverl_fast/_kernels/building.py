"""Encoding, sorting and looking up rows. Both backends build with these, and none of them computes an answer."""

from __future__ import annotations

import numpy as np

from . import _native, thread_count
from .arrays import Array, Codes, Floats, Integers, Table, offsets_of

encode_objects, first_rows = _native.encode_objects, _native.first_rows


def encode_integers(values: Array, allow_narrow: bool = False) -> tuple[Integers, Array, Integers]:
    """The sorted distinct values, each value's place among them, and how often each occurs."""
    return _native.encode_integers(values, allow_narrow, thread_count())


def histogram(codes: Codes, n: int) -> Integers:
    return _native.histogram(codes, n, thread_count())


def copy_finite(numbers: Floats) -> tuple[Floats, bool]:
    return _native.copy_finite(numbers, thread_count())


def differences(a: Array, b: Array) -> Integers:
    return _native.differences(a, b, thread_count())


def look_up(table: Codes, *codes: Codes) -> Codes:
    """`table[code]` for the arrays of codes, end to end. Negative codes stay as they are."""
    return _native.look_up(table, codes, thread_count())


def gather(column: Array, rows: Array | slice) -> Array:
    """`column[rows]`, on all threads. No row may be negative."""
    if isinstance(rows, slice) or len(rows) < 2**17 or column.dtype.kind not in "iufM" or column.itemsize < 4:
        return column[rows]
    bits = np.require(column, requirements=["C", "A"]).view(f"i{column.itemsize}")
    return _native.gather(bits, np.ascontiguousarray(rows), thread_count()).view(column.dtype)


def find_pairs(table: Table, state: Codes, action: Codes) -> Codes:
    return _native.find_pairs(table, state, action, thread_count())


def find_outcomes(table: Table, pair: Codes, target: Codes) -> Codes:
    """In a table of counts."""
    return _native.find_outcomes(table, pair, target, thread_count())


def search_groups(first: Codes, ordered: Floats, group: Codes, value: Floats) -> Codes:
    """For each value, the entries that come before it: all those of earlier groups, and the smaller of its own."""
    return _native.search_groups(first, ordered, group, value, thread_count())


def run_offsets(keys: Array) -> Integers:
    """Where each run of equal integers begins, and where the last one ends."""
    changes = differences(keys[1:], keys[:-1])
    offsets = np.zeros(len(changes) + 1 + bool(len(keys)), np.int64)
    offsets[-1] = len(keys)
    np.add(changes, 1, out=offsets[1:-1])
    return offsets


def group_rows(group: Codes, n_groups: int) -> tuple[Integers, Integers]:
    """Where each group begins, and the rows in order of their groups."""
    offsets = offsets_of(histogram(group, n_groups), np.int64)
    return offsets, rows_by_group(group, offsets)


def rows_by_group(group: Codes, starts: Integers) -> Integers:
    """Each group's rows in order, from its place in `starts` on."""
    return _native.group_rows(group, starts)


def sort_groups(offsets: Integers, rows: Integers, key: Array) -> Integers:
    """Sorts each group's rows in place by 64-bit numbers or times, keeping the order of ties."""
    bits = np.ascontiguousarray((key + 0.0 if key.dtype.kind == "f" else key).view(np.int64))
    if key.dtype.kind == "f":
        bits ^= (bits >> 63) & (2**63 - 1)  # negative floats sort the other way round
    return _native.sort_groups(rows, offsets, bits, thread_count())
