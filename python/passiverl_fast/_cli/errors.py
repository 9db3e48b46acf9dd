"""The library's errors as one line, in the command line's words."""

from __future__ import annotations

import errno
import re

import click

from .._errors import InputError, InputWarning, spell_out
from .options import flag
from .text import harmless

# What the library's ways out that are calls come to here.
IN_PLACE_OF_CALLS = {
    "from_table": "leave out --stream",
    "record": "in Python, passiverl_fast.record can run it",
}


def as_flag(name: str, value: str) -> str:
    if name == "ignore_case":
        return flag("no_ignore_case" if value == "False" else name)
    if value == "False":
        return f"--ignore {flag(name).lstrip('-')}"
    return IN_PLACE_OF_CALLS.get(name) or " ".join([flag(name), value.strip('"[]')]).strip()


def is_closed_pipe(error: Exception) -> bool:
    """Windows reports one as an invalid argument, and then names no file."""
    is_invalid = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or is_invalid


def one_line(error: Exception) -> str:
    if isinstance(error, click.ClickException):
        message = error.format_message()
    elif isinstance(error, OSError) and error.strerror:
        message = error.strerror if error.filename is None else f"{error.strerror}: {error.filename}"
    elif isinstance(error, MemoryError):
        message = str(error) or "out of memory"
    elif isinstance(error, InputError | InputWarning):
        message = spell_out(*error.args, spelling=as_flag)
    elif isinstance(error, ValueError | TypeError | ImportError):
        message = str(error)
    else:
        message = f"{type(error).__name__}: {error}"
    return harmless(re.sub(r"\s*\n\s*", " ", message.strip()))
