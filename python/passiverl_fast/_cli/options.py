"""Options that commands share, and the lists that they take."""

from __future__ import annotations

import csv
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import click

from .._labels.labels import Label
from .._labels.roles import declared, find_role

if TYPE_CHECKING:
    from .._io import TableReader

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


def role_options(roles: type) -> Decorator:
    """A flag for each role, and --ignore."""
    return together(
        *(
            click.option(
                f"{flag(name)}/{flag(f'no_{name}')}" if role.is_switch else flag(name),
                default=None,
                metavar=role.metavar or "COLUMN" + "S" * role.several,
                multiple=role.is_list,
                help=role.help,
            )
            for name, role in declared(roles).items()
        ),
        click.option("--ignore", metavar="ROLES", multiple=True, help="Do not use these roles' default columns."),
    )


def entries(*texts: str) -> list[str]:
    return [cell.strip() for text in texts for cell in next(csv.reader([text], skipinitialspace=True)) or [""]]


def columns_of(declaration: type, flags: Mapping[str, Any], ignore: Sequence[str]) -> dict[str, Any]:
    """The library's keywords for the roles that are not lists of states."""
    columns = {name: role for name, role in declared(declaration).items() if role.kind and not role.metavar}
    roles: dict[str, Any] = {name: entries(flags[name]) for name in columns if flags[name] is not None}
    roles |= {name: flags[name] for name, role in declared(declaration).items() if not role.kind and not role.is_list}
    optional = [name for name, role in columns.items() if role.has_default and not role.required]
    for name in entries(*ignore):
        if (role := name.replace("-", "_")) not in optional:
            raise click.UsageError(f"--ignore takes {', '.join(optional).replace('_', '-')}, not {name!r}")
        if roles.get(role):
            raise click.UsageError(f"give {flag(role)} or --ignore {name}, not both")
        roles[role] = False
    return roles


def parts_of_state(table: TableReader, declaration: type, roles: Mapping[str, Any]) -> int:
    return len(find_role(table, "state", declared(declaration)["state"], roles.get("state")))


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
