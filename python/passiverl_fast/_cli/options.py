"""Options that commands share, and the lists that they take."""

from __future__ import annotations

import csv
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from .._foundations.columns import Role
from .._foundations.labels import Label

Command = Callable[..., None]
Decorator = Callable[[Command], Command]

LISTS_HELP = """Lists are separated by commas, and quoted as in CSV: 'Closed,"Closed, duplicate"'. A state of several
columns takes that many entries, and a flag that lists states can be repeated."""

gamma_option = click.option(
    "--gamma", metavar="X", type=click.FloatRange(0, 1), default=1.0, help="The discount.  [default: 1]"
)
output_option = click.option("-o", "--output", metavar="FILE", help="Write a .csv, .tsv, .parquet, .json or .jsonl.")
plot_option = click.option("--plot", metavar="FILE", help="Draw a .png, .svg or .pdf.")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def together(*options: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def role_options(roles: Mapping[str, str]) -> Decorator:
    """A flag for each role, from its help, and --ignore."""
    several = ("episode", "state", "next_state", "order")
    return together(
        *(
            click.option(flag(role), metavar="COLUMNS" if role in several else "COLUMN", help=text)
            for role, text in roles.items()
        ),
        click.option("--ignore", metavar="ROLES", multiple=True, help="Do not use these roles' default columns."),
    )


def entries(*texts: str) -> list[str]:
    return [cell.strip() for text in texts for cell in next(csv.reader([text], skipinitialspace=True)) or [""]]


def columns_of(given: Mapping[str, str | None], ignore: Sequence[str]) -> dict[str, Role]:
    """The library's keywords for the roles that were given or ignored."""
    roles: dict[str, Role] = {role: entries(text) for role, text in given.items() if text is not None}
    optional = [role for role in given if role not in ("state", "probability", "reward", "order")]
    for name in entries(*ignore):
        if (role := name.replace("-", "_")) not in optional:
            raise click.UsageError(f"--ignore takes {', '.join(optional).replace('_', '-')}, not {name!r}")
        if roles.get(role):
            raise click.UsageError(f"give {flag(role)} or --ignore {name}, not both")
        roles[role] = False
    return roles


def labels_of(name: str, cells: Sequence[str], n_parts: int) -> list[Label]:
    """Labels as text, which the library matches to those that print the same."""
    if len(cells) % n_parts:
        raise click.UsageError(
            f"a state has {n_parts} parts, so {flag(name)} takes {n_parts} entries for each, not {','.join(cells)!r}"
        )
    return list(cells) if n_parts == 1 else [tuple(cells[i : i + n_parts]) for i in range(0, len(cells), n_parts)]


def refuse_given(reason: str, **options: Any) -> None:
    for name, value in options.items():
        if value not in (None, ()):
            raise click.UsageError(f"{flag(name)} {reason}")
