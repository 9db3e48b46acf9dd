"""From a column of labels, in whatever form it comes, to codes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._checks import Where, at_row, column, show
from .._kernels import building
from .._kernels.arrays import Array, Codes, Integers
from .labels import Label, Labels, objects

MISSING = -1


@dataclass(frozen=True)
class Coded:
    """A column of labels, as codes. None and NaN have the code `MISSING`."""

    labels: Labels
    codes: Array
    counts: Integers | None = None  # of each label, where they came for free

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Array | None) -> Coded:
        return self if rows is None else Coded(self.labels, building.gather(self.codes, rows))

    def label(self, row: int) -> Label:
        return None if self.codes[row] == MISSING else self.labels[int(self.codes[row])]

    def recoded(self, labels: Labels, new_code: Codes) -> Coded:
        counts = None
        if self.counts is not None and new_code.min(initial=0) >= 0:
            counts = np.zeros(len(labels), np.int64)
            np.add.at(counts, new_code, self.counts)
        if np.array_equal(new_code, np.arange(len(new_code))):
            return Coded(labels, self.codes, counts)
        return Coded(labels, building.look_up(new_code, self.codes.astype(np.int32, copy=False)), counts)

    def complete(self, name: str, where: Where = at_row) -> Coded:
        if self.counts is None and self.codes.min(initial=0) == MISSING:
            raise ValueError(f"{name} is missing at {where(int(np.argmin(self.codes)))}")
        return self

    def with_none(self) -> Coded:
        """Missing entries become the label None, as the textbook has for the action in a terminal state."""
        if self.counts is not None or self.codes.min(initial=0) != MISSING:
            return self
        labels = Labels(objects([*self.labels, None]), categories=self.labels.categories)
        return Coded(labels, np.where(self.codes == MISSING, len(self.labels), self.codes).astype(np.int32))


def encode(name: str, values: Any, *, narrow: bool = False) -> Coded:
    """With `narrow`, the codes may be bytes."""
    if isinstance(values, Coded):
        return values
    column(name, values)
    if isinstance(values, Labels):
        return Coded(values, np.arange(len(values), dtype=np.int32))
    if isinstance(values, list | tuple):
        return _encode_list(name, values if isinstance(values, list) else list(values))
    if hasattr(values, "to_frame") and not _is_plain(values):
        from .._io import open_table

        table = open_table(values.to_frame(name))
        batch = table.read({name: "label"})
        return from_distinct(*batch.labels(name, allow_missing=True), batch.categories(name))
    array = np.asarray(values)
    if array.ndim == 2 and array.shape[1]:
        return combine([encode(name, part) for part in array.T])
    if array.ndim != 1:
        raise ValueError(f"{name} must have one label for each row, not the shape {array.shape}")
    return _encode_array(name, array, narrow)


def _is_plain(series: Any) -> bool:
    """Whether a pandas or Polars series is cheap to view as an array."""
    return isinstance(series.dtype, np.dtype) or (
        hasattr(series, "null_count") and series.dtype.is_numeric() and not series.null_count()
    )


def as_integers(values: Any) -> Array | None:
    """A flat array of signed integers as the compiled helpers take it, or None for anything else."""
    if (
        not isinstance(values, np.ndarray)
        or values.ndim != 1
        or values.dtype.kind not in "iu"
        or (values.dtype.kind, values.itemsize) == ("u", 8)
    ):
        return None
    return np.require(values, np.int32 if np.can_cast(values.dtype, np.int32) else np.int64, ["C", "A"])


def _encode_array(name: str, array: Array, narrow: bool) -> Coded:
    if (integers := as_integers(array)) is not None:
        distinct, codes, counts = building.encode_integers(integers, narrow)
        return Coded(Labels(distinct), codes, counts)
    kind = array.dtype.kind
    if kind in "US" and len(array) > 1000:
        return from_distinct(*_distinct_text(array))
    if kind not in "bufMm":
        return _encode_list(name, array.tolist())
    # Other numbers are told apart by their bits.
    wide: Any = {"b": np.int32, "u": np.uint64, "f": np.float64}.get(kind, array.dtype.newbyteorder("="))
    plain = np.require(array + 0.0 if kind == "f" else array, wide, ["C", "A"])
    bits, codes, _ = building.encode_integers(plain if kind == "b" else plain.view(np.int64))
    found = bits.astype(bool) if kind == "b" else bits.view(wide)
    if kind in "Mm" and np.array_equal(coarse := found.astype(f"{kind}8[us]"), found, equal_nan=True):
        found = found if np.datetime_data(found.dtype)[0] == "D" else coarse
    return from_distinct(found, codes)


def _distinct_text(array: Array) -> tuple[Array, Codes]:
    """Tells fixed-width texts apart eight bytes at a time, without making an object of each."""
    letters = np.ascontiguousarray(array).view(np.uint8).reshape(len(array), -1)
    letters = letters[:, np.bitwise_or.reduce(letters, axis=0) > 0]
    words = np.zeros((len(array), letters.shape[1] // 8 * 8 + 8), np.uint8)
    words[:, : letters.shape[1]] = letters
    codes, n = _joint_codes([encode("text", word) for word in words.view(np.int64).T])
    return array[building.first_rows(codes, n)], codes


def _encode_list(name: str, values: list[Any]) -> Coded:
    try:
        distinct, codes = building.encode_objects(values)
    except TypeError:
        rows = [tuple(value) if isinstance(value, list | np.ndarray) and np.ndim(value) else value for value in values]
        for row, value in enumerate(rows):
            try:
                hash(value)
            except TypeError:
                raise TypeError(f"{name} is {show(value)} at row {row}, which cannot be a label") from None
        distinct, codes = building.encode_objects(rows)
    return from_distinct(objects(distinct), codes)


def _plain(label: Label) -> Label:
    """NumPy's scalars as Python's, and None for all spellings of a missing value."""
    if type(label) is tuple:
        return label if all(type(part) in (int, str) for part in label) else tuple(map(_plain, label))
    if isinstance(label, np.generic) and not isinstance(label, np.datetime64 | np.timedelta64):
        label = label.item()
    return (
        None
        if type(label).__name__ in ("NAType", "NaTType") or (isinstance(label, float) and label != label)
        else label
    )


def from_distinct(distinct: Array, codes: Codes | None, categories: tuple[Label, ...] = ()) -> Coded:
    """From labels in any order and codes into them, or from a column of integers and None."""
    if codes is None:
        integers = encode("labels", distinct)
        return from_distinct(np.asarray(integers.labels), integers.codes, categories) if categories else integers
    found = distinct.tolist()
    if not set(map(type, found)) <= {int, str}:
        found = [_plain(label) for label in found]
        if all(
            label is None or (isinstance(label, float) and label.is_integer() and abs(label) < 2**53) for label in found
        ):
            found = [None if label is None else int(label) for label in found]
    is_present = np.array([label is not None for label in found], bool)
    present = found if is_present.all() else [label for label in found if label is not None]
    labels, code = Labels.arrange(present, categories=(categories,))
    new_code = np.full(len(found), MISSING, np.int32)
    new_code[is_present] = code
    return Coded(labels, codes).recoded(labels, new_code)


def _joint_codes(parts: Sequence[Coded]) -> tuple[Codes, int]:
    """Codes for the combinations that occur, in the order of the parts' codes, and how many there are."""
    codes = parts[0].codes.astype(np.int32, copy=False)
    n = len(parts[0].labels)
    for part in parts[1:]:
        size = len(part.labels) + 1
        keys: Array = codes.astype(np.int32 if (n + 1) * size < 2**31 else np.int64)
        keys *= size
        keys += part.codes
        distinct, codes, _ = building.encode_integers(keys)
        n = len(distinct)
    return codes, n


def combine(parts: Sequence[Coded], names: tuple[str, ...] = ()) -> Coded:
    """A column of tuples. A row that lacks any part is missing."""
    codes, n = _joint_codes(parts)
    rows = building.first_rows(codes, n)
    is_whole = np.logical_and.reduce([part.codes[rows] >= 0 for part in parts]) & (rows >= 0)
    columns = [np.asarray(part.labels)[part.codes[rows[is_whole]]].tolist() for part in parts]
    categories = tuple(part.labels.categories[0] if len(part.labels.categories) == 1 else () for part in parts)
    labels = Labels(objects(list(zip(*columns, strict=True))), names, categories)
    return Coded(labels, codes).recoded(labels, np.where(is_whole, np.cumsum(is_whole) - 1, MISSING).astype(np.int32))


def union(sets: Sequence[Labels]) -> tuple[Labels, list[Codes]]:
    """All the labels, and the new codes of each set's."""
    first = sets[0]
    names = next((labels.names for labels in sets if labels.names), ())
    categories = next((labels.categories for labels in sets if labels.categories), ())
    if all(labels.are_integers for labels in sets):
        joint = encode("labels", np.concatenate([np.asarray(labels) for labels in sets]))
        return Labels(np.asarray(joint.labels), names), np.split(
            joint.codes, np.cumsum([len(s) for s in sets[:-1]], dtype=int)
        )
    if all(labels == first or not len(labels) for labels in sets):
        return Labels(np.asarray(first), names, categories), [np.arange(len(labels), dtype=np.int32) for labels in sets]
    distinct, codes = building.encode_objects([label for labels in sets for label in labels])
    everything, code = Labels.arrange(distinct, names, categories)
    return everything, np.split(code[codes], np.cumsum([len(labels) for labels in sets[:-1]], dtype=int))


def unify(*columns: Coded) -> list[Coded]:
    """The columns on one set of labels."""
    labels, new_codes = union([coded.labels for coded in columns])
    return [coded.recoded(labels, new_code) for coded, new_code in zip(columns, new_codes, strict=True)]


def encode_set(name: str, labels: Any) -> Coded:
    """Labels that the user lists, in a list, set or array."""
    if isinstance(labels, str) or not hasattr(labels, "__iter__"):
        raise TypeError(f"{name} must be a list of labels, such as [{show(labels)}]")
    return encode(name, labels if isinstance(labels, np.ndarray | Labels | range) else list(labels)).complete(name)
