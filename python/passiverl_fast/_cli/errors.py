"""The library's errors as one line, in the command line's words."""

from __future__ import annotations

import re

import click

from .text import harmless

# Whole phrases, so that a label or column that happens to be called "order" or "gamma" is left alone.
IN_FLAGS = {
    r"with terminated or truncated flags or with finished=.*?\]": (
        "with --finished all, --finished none, --finished LAST_STATES, --stop-at STATES or --terminated COLUMN"
    ),
    r"leave out finished, or them": "leave out --finished, or add --ignore terminated,truncated",
    r"so say which one holds the (\w+)": r"so name one with --\1",
    r"^(finished|stop_at|reward|terminal) names": r"--\1 names",
    r"^(action|next_state|terminated|truncated|probability|reward|gamma|alpha|lam|tol|episodes) must": r"--\1 must",
    r"as many columns as state": "as many columns as --state",
    r"elapsed needs until": "--elapsed needs --until",
    r"^until is": "--until is",
    r"give (order|max_steps)\b": r"give --\1",
    r"give sweeps or tol": "give --sweeps or --tol",
    r"\b(use a|a smaller|a larger) (gamma|tol|alpha)\b": r"\1 --\2",
    r"list it in terminal": "list it in --terminal",
    r"; run it with record\(.*": "; in Python, passiverl_fast.record can run it",
    r"or scan a Dask frame, such as.*?together": "or leave out --stream",
    r"load the log with Episodes\.from_table": "leave out --stream",
}


def one_line(error: Exception) -> str:
    if isinstance(error, click.ClickException):
        message = error.format_message()
    elif isinstance(error, OSError) and error.strerror:
        message = error.strerror if error.filename is None else f"{error.strerror}: {error.filename}"
    elif isinstance(error, MemoryError):
        message = str(error) or "out of memory"
    elif isinstance(error, ValueError | TypeError | ImportError):
        message = str(error)
        for phrase, replacement in IN_FLAGS.items():
            message = re.sub(phrase, replacement, message)
        message = re.sub(r"--(stop_at|next_state|max_steps)", lambda flag: flag[0].replace("_", "-"), message)
    else:
        message = f"{type(error).__name__}: {error}"
    return harmless(re.sub(r"\s*\n\s*", " ", message.strip()))
