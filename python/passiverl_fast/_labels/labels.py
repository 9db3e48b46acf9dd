"""The distinct labels of states or actions, and the codes that stand for them."""

from __future__ import annotations

import numbers
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from .._checks import show
from .._kernels.arrays import Array, Codes

Label = Any
Categories = tuple[tuple[Label, ...], ...]  # for each part, its labels in order if they have one


class UnknownLabel(KeyError, ValueError):
    """A label that is not among those of the model, log or result."""

    def __str__(self) -> str:
        return str(self.args[0])


def objects(items: Sequence[Label]) -> Array:
    """A flat array, even of tuples."""
    return np.fromiter(items, object, len(items))


def frozen(array: Array) -> Array:
    array.setflags(write=False)
    return array


def as_one_word(text: str) -> str:
    """As tables are read: composed, and without outer spaces."""
    return unicodedata.normalize("NFC", text).strip()


def _in_words(label: Label) -> Label:
    if isinstance(label, tuple):
        return tuple(map(_in_words, label))
    return unicodedata.normalize("NFC", label) if isinstance(label, str) else label


def _rank_among(categories: Categories) -> Callable[[Label], Any]:
    ranks = [{category: rank for rank, category in enumerate(part)} for part in categories]

    def key(label: Label) -> Any:
        parts = label if len(ranks) > 1 else (label,)
        return [(rank.get(part, len(rank)), part) for rank, part in zip(ranks, parts, strict=True)]

    return key


def _printed(label: Label) -> Label:
    return tuple(map(_printed, label)) if isinstance(label, tuple) else as_one_word(str(label))


class Labels(Sequence[Label]):
    """A read-only sequence of distinct labels, sorted where they can be. It equals a list of the same labels."""

    def __init__(self, array: Array, names: tuple[str, ...] = (), categories: Categories = ()) -> None:
        self._array = frozen(array)  # sorted int64, or objects
        self.names = names  # of the parts of tuple labels, if the user named them
        self.categories = categories if any(categories) else ()

    @classmethod
    def arrange(
        cls, distinct: list[Label], names: tuple[str, ...] = (), categories: Categories = ()
    ) -> tuple[Labels, Codes]:
        """The labels in order, and the code that each of `distinct` got."""
        if (
            not any(categories)
            and set(map(type, distinct)) <= {int}
            and min(distinct, default=0) >= -(2**63)
            and max(distinct, default=0) < 2**63
        ):
            array = np.array(distinct, np.int64)
            order = np.argsort(array)
        else:
            array = objects(distinct)
            try:
                nones = [i for i, label in enumerate(distinct) if label is None]
                others = [i for i in range(len(distinct)) if i not in nones] if nones else range(len(distinct))
                key = _rank_among(categories) if any(categories) else None
                keys: list[Any] = (
                    distinct if key is None else [label if label is None else key(label) for label in distinct]
                )
                order = np.array(sorted(others, key=keys.__getitem__) + nones, np.int64)
            except (TypeError, ValueError):
                order = np.arange(len(distinct))
        code = np.empty(len(distinct), np.int32)
        code[order] = np.arange(len(distinct))
        return cls(array[order], names, categories), code

    @property
    def are_integers(self) -> bool:
        return bool(self._array.dtype == np.int64)

    @cached_property
    def _places(self) -> dict[Label, int]:
        return dict(zip(self, range(len(self)), strict=True))

    def find(self, label: Label) -> int:
        """A label's code, or -1."""
        if isinstance(label, np.datetime64 | np.timedelta64) and label not in self._places:
            label = label.astype(f"{label.dtype.kind}8[us]").item()
        if self.are_integers and len(self) > 4096:  # too many to be worth a dictionary
            is_number = type(label) is int or isinstance(label, numbers.Real)
            if not is_number or not -(2**63) <= label < 2**63:
                return -1
            place = int(self._array.searchsorted(int(label)))
            return place if place < len(self) and int(self._array[place]) == label else -1
        try:
            return self._places[label]
        except KeyError:
            return self._places.get(_in_words(label), -1)
        except TypeError:
            return -1

    def find_all(self, others: Iterable[Label]) -> Codes:
        if isinstance(others, Labels) and self.are_integers and others.are_integers and len(self):
            if self == others:
                return np.arange(len(self), dtype=np.int32)
            place = np.searchsorted(self._array, others._array).clip(max=len(self) - 1)
            return np.where(self._array[place] == others._array, place, -1).astype(np.int32)
        places = self._places
        return np.array([places[label] if label in places else self.find(label) for label in others], np.int32)

    def find_printed(self, named: list[Label]) -> Codes:
        """Also finds labels that print the same, as a text file or a command line cannot tell 3 from "3"."""
        codes = np.array([self.find(label) for label in named], np.int32)
        if (missed := np.flatnonzero(codes < 0)).size:
            by_text = {_printed(label): code for code, label in enumerate(self)}
            codes[missed] = [by_text.get(_printed(named[i]), -1) for i in missed]
        return codes

    def code(self, label: Label, role: str = "state") -> int:
        if (code := self.find(label)) < 0:
            raise UnknownLabel(f"there is no {role} {show(label)}; the {role}s are {self.listing()}")
        return code

    def take(self, codes: Array) -> Labels:
        """The labels of some ascending codes."""
        return Labels(self._array[codes], self.names, self.categories)

    def listing(self, codes: Array | None = None) -> str:
        """The first few labels, or those of some codes, for a message."""
        size = len(self) if codes is None else len(codes)
        first = ", ".join(map(show, self._array[slice(8) if codes is None else codes[:8]].tolist()))
        return (first or "none") + (f" and {size - 8:,} more" if size > 8 else "")

    def parts(self) -> list[Array] | None:
        """An array for each part, if the labels are all tuples of one length."""
        if self.are_integers or not len(self) or not isinstance(self._array[0], tuple):
            return None
        width = len(self._array[0])
        if not width or not all(isinstance(label, tuple) and len(label) == width for label in self):
            return None
        return [objects([label[part] for label in self]) for part in range(width)]

    def index(self, value: Label, start: int = 0, stop: int | None = None) -> int:
        if (code := self.code(value, "label")) not in range(len(self))[start:stop]:
            raise ValueError(f"{show(value)} is not in that range")
        return code

    @overload
    def __getitem__(self, place: int) -> Label: ...
    @overload
    def __getitem__(self, place: slice) -> list[Label]: ...
    def __getitem__(self, place: int | slice) -> Label:
        found = self._array[place]
        return found.tolist() if isinstance(found, np.ndarray) or self.are_integers else found

    def __len__(self) -> int:
        return len(self._array)

    def __iter__(self) -> Iterator[Label]:
        labels: list[Label] = self._array.tolist()
        return iter(labels)

    def __contains__(self, label: object) -> bool:
        return self.find(label) >= 0

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Labels) and self.are_integers and other.are_integers:
            return self is other or np.array_equal(self._array, other._array)
        if not isinstance(other, Labels | list | tuple | range):
            return NotImplemented
        return self is other or (len(self) == len(other) and list(self) == list(other))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self._array, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return Labels, (self._array, self.names, self.categories)

    def __repr__(self) -> str:
        return repr(list(self)) if len(self) <= 100 else f"[{self.listing()}]"


class GridCells(Labels):
    """Integers that number a grid's cells row by row from the top, with the move that each action stands for."""

    def __init__(self, array: Array, n_columns: int, moves: tuple[str, ...]) -> None:
        super().__init__(array)
        self.n_columns, self.moves = n_columns, moves

    def __reduce__(self) -> tuple[Any, ...]:
        return GridCells, (self._array, self.n_columns, self.moves)


NO_ACTIONS = Labels(np.array([None]))
