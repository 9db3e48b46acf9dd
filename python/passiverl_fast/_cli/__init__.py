"""The `passiverl` command. Polars, Rich and the extras are imported only by the work that needs them."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

import click

from .. import __version__
from .._errors import InputWarning
from .._kernels.sparse_lu import abandoned
from .decisions import explain, improve, predict
from .demo import demo
from .errors import is_closed_pipe, one_line
from .estimate import estimate
from .sample import sample
from .solve import solve

# The last two are what a shell reports for SIGINT and SIGPIPE.
FAILED, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


@click.group(
    commands=[demo, estimate, explain, predict, improve, solve, sample],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, message="passiverl %(version)s")
@click.pass_context
def passiverl(context: click.Context) -> None:
    """What each state is worth, from recorded episodes or from a model.

    \b
    Examples:
      passiverl demo
      passiverl sample aima_4x3 --episodes 1000 --output log.csv
      passiverl estimate log.csv
      passiverl solve aima_4x3 --gamma 0.9
    """
    if context.invoked_subcommand is None:
        click.echo(context.get_help())


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    if isinstance(message, InputWarning):  # those of Gymnasium and Matplotlib are for programmers
        click.echo(f"passiverl: warning: {one_line(message)}", err=True)


def _drop_output() -> None:
    """Or Python's last flush would fail in its turn, and change the exit status."""
    with suppress(OSError, ValueError):
        try:
            sys.stdout.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    status = _run(sys.argv[1:] if arguments is None else arguments)
    if status == INTERRUPTED and arguments is None and abandoned():
        os._exit(status)
    return status


def _run(arguments: Sequence[str]) -> int:
    try:
        with warnings.catch_warnings(action="always", category=InputWarning):
            warnings.showwarning = _show_warning
            with passiverl.make_context("passiverl", list(arguments)) as context:
                passiverl.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        _drop_output()
        if is_closed_pipe(error):
            return PIPE_CLOSED
        with suppress(OSError):
            click.echo(f"passiverl: {one_line(error)}", err=True)
        return FAILED
    return 0
