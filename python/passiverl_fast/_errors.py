"""Errors that know which keywords they are about, so that the command line can name its flags instead."""

from __future__ import annotations

import inspect
import os
import warnings
from collections.abc import Callable
from string import Formatter

# Ways out that are a call, not a keyword.
CALLS = {
    "from_table": "load the log with Episodes.from_table",
    "record": "run it with record(env, policy, episodes=...) and estimate from the log",
}

Spelling = Callable[[str, str], str]


def as_keyword(name: str, value: str) -> str:
    return f"{name}={value}" if value else CALLS.get(name, name)


def spell_out(template: str, *values: object, spelling: Spelling = as_keyword) -> str:
    """`{gamma}` is a keyword, `{finished:"all"}` one with its value, and `{}` the next of the `values`."""
    parts = []
    remaining = iter(values)
    for text, name, value, _ in Formatter().parse(template):
        parts.append(text)
        if name is not None:
            parts.append(spelling(name, value or "") if name else format(next(remaining), value or ""))
    return "".join(parts)


class InputError(ValueError):
    """Takes the arguments of `spell_out`. Users' own text goes among the values, never into the template."""

    @property
    def keywords(self) -> list[str]:
        return [name for _, name, _, _ in Formatter().parse(self.args[0]) if name]

    def __str__(self) -> str:
        return spell_out(*self.args)


class InputWarning(UserWarning):
    """Takes the arguments of `spell_out`."""

    def __str__(self) -> str:
        return spell_out(*self.args)


def warn(template: str, *values: object) -> None:
    """Points at the first caller outside this package."""
    package = os.path.dirname(__file__)
    frame = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame = frame.f_back
        level += 1
    warnings.warn(InputWarning(template, *values), stacklevel=level)


class Unproven(InputError, ArithmeticError):
    """Values whose error could not be proven small enough."""


class Diverged(InputError, ArithmeticError):
    """Learning that ran away instead of settling."""


class TooLarge(MemoryError, ValueError):
    """A request that is refused because it would not fit in memory."""
