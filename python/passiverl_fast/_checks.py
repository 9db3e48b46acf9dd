"""Checks of arguments, each raising an error that names the argument and its value."""

from __future__ import annotations

import importlib
import math
import numbers
import reprlib
from collections.abc import Callable, Mapping, Sized
from typing import Any, TypeVar

import numpy as np

from ._errors import InputError, TooLarge
from ._kernels import building
from ._kernels.arrays import Array, Flags, Floats
from ._kernels.machine import free_memory

T = TypeVar("T")
Where = Callable[[int], str]

_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 80


def show(value: object) -> str:
    """A value for a message: short, on one line, and with no control characters."""
    return _brief.repr(value.item() if isinstance(value, np.generic) else value)


def at_row(row: int) -> str:
    return f"row {row}"


def _refusal(name: str, problem: str, value: object) -> InputError:
    """A name of one word is a keyword."""
    if name.isidentifier():
        return InputError(f"{{{name}}} {problem}, not {{}}", show(value))
    return InputError(f"{{}} {problem}, not {{}}", name, show(value))


def number(name: str, value: object) -> float:
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {show(value)}")
    if not abs(value) <= 1.7976931348623157e308:  # type: ignore[operator]
        raise _refusal(name, "must be finite", value)
    return float(value)


def fraction(name: str, value: object) -> float:
    checked = number(name, value)
    if not 0 <= checked <= 1:
        raise _refusal(name, "must lie in [0, 1]", value)
    return checked


def positive(name: str, value: object) -> float:
    checked = number(name, value)
    if checked <= 0:
        raise _refusal(name, "must be above 0", value)
    return checked


def whole(name: str, value: object, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {show(value)}")
    if not least <= int(value) <= 2**62:
        raise _refusal(name, f"must be at least {least} and at most 2^62", value)
    return int(value)


def switch(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {show(value)}")
    return bool(value)


def instance(name: str, value: object, kind: type[T], described: str) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"{name} must be {described}, not {type(value).__name__}")
    return value


def seed_of(seed: object) -> int:
    """64 well-mixed bits from any seed, or from the system if there is none."""
    if seed is not None and (isinstance(seed, bool) or not isinstance(seed, numbers.Integral)):
        raise TypeError(f"seed must be a whole number or None, not {show(seed)}")
    if seed is not None and int(seed) < 0:
        raise ValueError(f"seed must not be negative, not {show(seed)}")
    return int(np.random.SeedSequence(None if seed is None else int(seed)).generate_state(1, np.uint64)[0])


def column(name: str, values: object) -> Any:
    """Something with one entry for each row."""
    if (
        isinstance(values, str | bytes | Mapping | set | frozenset)
        or not isinstance(values, Sized)
        or getattr(values, "ndim", 1) == 0
    ):
        raise TypeError(f"{name} must be a list or array with an entry for each row, not {show(values)}")
    return unmasked(name, values)


def unmasked(name: str, values: Any) -> Any:
    """NumPy's conversions would use what lies under a mask."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} is masked at row {np.argwhere(np.ma.getmaskarray(values))[0, 0]}")
    return values


def same_length(**columns: object) -> int:
    lengths = {name: len(column(name, values)) for name, values in columns.items() if values is not None}
    if len(set(lengths.values())) > 1:
        raise ValueError("the lengths differ: " + ", ".join(f"{name} has {n}" for name, n in lengths.items()))
    rows = next(iter(lengths.values()), 0)
    room_for(24 * rows, f"{rows:,} rows")
    return rows


def _numeric(name: str, values: Any, where: Where) -> Array:
    try:
        array = np.asarray(column(name, values))
    except ValueError:  # ragged
        array = np.zeros(0, object)
    if array.dtype.kind in "biuf":
        if array.ndim != 1:
            raise ValueError(f"{name} must have one dimension, not the shape {array.shape}")
        return array
    for row, value in enumerate(values):
        if not isinstance(value, numbers.Number | np.bool_) or isinstance(
            value, complex | np.complexfloating | np.timedelta64
        ):
            raise ValueError(f"{name} is {show(value)} at {where(row)}, which is not a number")
    return np.array([float(value) if abs(value) < 2**1023 else math.inf for value in values], np.float64)


def finite_numbers(name: str, values: object, where: Where = at_row) -> Floats:
    """A checked copy."""
    with np.errstate(over="ignore"):
        array = np.require(_numeric(name, values, where), np.float64, ["C", "A"])
    copy, is_finite = building.copy_finite(array)
    if not is_finite:
        row = int(np.argmin(np.isfinite(copy)))
        raise ValueError(f"{name} is {'NaN' if np.isnan(copy[row]) else copy[row]} at {where(row)}; it must be finite")
    return copy


def flags(name: str, values: object, where: Where = at_row) -> Flags:
    array = _numeric(name, values, where)
    if array.dtype == bool:
        return array
    is_set: Flags = array == 1
    if np.count_nonzero(is_set) != np.count_nonzero(array):
        row = int(np.argmax(~is_set & (array != 0)))
        raise ValueError(f"{name} is {show(array[row])} at {where(row)}; it must be true or false, 1 or 0")
    return is_set


def room_for(size: float, what: str) -> None:
    if size > 2**27 and size > (free := free_memory()):
        raise TooLarge(f"{what} would need about {size / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free")


def optional(module: str, requirement: str | None = None) -> Any:
    """Imports a module that only some calls need."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(f"this needs {package}: pip install {requirement or package}") from error
