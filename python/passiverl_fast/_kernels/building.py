"""Encoding, sorting and looking up rows. Both backends build with these, and none of them computes an answer."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from . import _native, thread_count
from .arrays import Array, Codes, Floats, Integers, Table, offsets_of

encode_objects, first_rows = _native.encode_objects, _native.first_rows


def encode_integers(values: Array, allow_narrow: bool = False) -> tuple[Integers, Array, Integers]:
    """The sorted distinct values, each value's place among them, and how often each occurs."""
    return _native.encode_integers(values, allow_narrow, thread_count())


def histogram(codes: Codes, n: int) -> Integers:
    return _native.histogram(codes, n, thread_count())


def copy_finite(*chunks: Floats) -> tuple[Floats, bool]:
    """The chunks end to end, and whether all the numbers are finite."""
    return _native.copy_finite(chunks, thread_count())


def first_broken_link(offsets: Integers, state: Array, ahead: Array, state_code: Codes | None = None) -> int | None:
    """The first step whose next state, `ahead`, is not the state of the following step of its episode.

    With `state_code`, next states have codes of their own, and a negative one agrees with any state.
    """
    step = _native.first_broken_link(offsets, state, ahead, state_code, thread_count())
    return step if step < len(state) else None


def look_up(table: Array, *chunks: Codes) -> Array:
    """`table[code]`, of 8 or 32 bits, for the chunks end to end. Negative codes stay as they are."""
    return _native.look_up(table, chunks, thread_count())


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


class Runs(NamedTuple):
    """A column of integers, with each run of equal ones given once."""

    offsets: Integers  # where each begins, and where the last one ends
    keys: Array


def find_runs(*chunks: Array) -> Runs:
    """Over the chunks end to end. Keys past 63 bits come back negative."""
    signed = np.int32 if np.can_cast(chunks[0].dtype, np.int32) else np.int64
    return Runs(*_native.find_runs(tuple(np.ascontiguousarray(chunk, signed) for chunk in chunks), thread_count()))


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
