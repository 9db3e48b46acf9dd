"""The `passiverl` command. Polars, Rich and the extras are imported only by the work that needs them."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Sequence

import click

from .. import __version__
from .demo import demo
from .errors import one_line
from .estimate import estimate
from .sample import sample
from .solve import solve

# The last two are what a shell reports for SIGINT and SIGPIPE.
FAILED, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


@click.group(
    commands=[demo, estimate, solve, sample],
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


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command and returns its exit status."""
    try:
        with (
            warnings.catch_warnings(record=True),  # those of Gymnasium and Matplotlib are for programmers
            passiverl.make_context("passiverl", list(sys.argv[1:] if arguments is None else arguments)) as context,
        ):
            passiverl.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would complain
        return PIPE_CLOSED
    except Exception as error:
        click.echo(f"passiverl: {one_line(error)}", err=True)
        return FAILED
    return 0
