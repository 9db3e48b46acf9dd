"""Which columns of a table play which roles.

A set of roles is declared as a TypedDict whose entries are annotated with a `Role`. The keywords of the calls that
read tables, the columns that are read and the command line's flags all follow from that.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypedDict, TypeVar, get_type_hints

from .._checks import show
from .._errors import InputError

if TYPE_CHECKING:
    from .._io import Kind, TableReader

Call = TypeVar("Call", bound=Callable[..., Any])

# A column's name, several names, None for the default, or False for no column.
ColumnNames = str | Sequence[str] | bool | None


class Role(NamedTuple):
    help: str
    kind: Kind | None = None  # how its columns are read, if it names columns
    several: bool = False
    required: bool = False
    has_default: bool = True  # the column of the role's own name
    metavar: str = ""  # for a flag that takes more than names of columns
    is_list: bool = False  # whether that flag can be repeated
    is_switch: bool = False


class FileRoles(TypedDict, total=False):
    encoding: Annotated[str | None, Role("Of text files.  [default: utf-8]", metavar="NAME")]
    sheet: Annotated[str | None, Role("Of workbooks.  [default: the first]", metavar="NAME")]
    decimal: Annotated[str | None, Role("The decimal mark, if the numbers do not show it.", metavar="MARK")]


@cache
def declared(roles: type) -> dict[str, Role]:
    return {name: hint.__metadata__[0] for name, hint in get_type_hints(roles, include_extras=True).items()}


def listing_roles(roles: type) -> Callable[[Call], Call]:
    """Makes `help` show the keywords that a call's `**roles` stands for."""

    def decorate(call: Call) -> Call:
        signature = inspect.signature(call)
        *own, _ = signature.parameters.values()
        keywords = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in declared(roles)]
        vars(call)["__signature__"] = signature.replace(parameters=own + keywords)
        return call

    return decorate


def open_for(source: Any, roles: type, given: Mapping[str, Any], more_names: Sequence[Any] = ()) -> TableReader:
    """A table whose header is the first row that holds the columns of these roles."""
    from .._io import Sought, open_table

    columns = [name for name, role in declared(roles).items() if role.kind]
    listed = [
        value if isinstance(value, list | tuple) else [value] for value in (*map(given.get, columns), *more_names)
    ]
    named = [name for names in listed for name in names if isinstance(name, str)]
    usual = [name for name in columns if declared(roles)[name].has_default and given.get(name) is None]
    options = {name: given.get(name) for name in declared(FileRoles)}
    return open_table(source, Sought(named, [*usual, *(f"{name}_0" for name in usual)]), **options)


def find_role(table: TableReader, name: str, role: Role, given: ColumnNames) -> list[str]:
    """By default the column of the role's name, or `name_0`, `name_1`, ..."""
    given = table.defaults.get(name) if given is None else given
    if given is False or (given is None and not role.has_default):
        names = []
    elif given is None:
        parts: list[str] = []
        while part := table.find(f"{name}_{len(parts)}"):
            parts.append(part)
        names = [found] if (found := table.find(name)) else parts if role.several else []
    elif isinstance(given, str):
        names = [table.require(given)]
    elif isinstance(given, list | tuple) and given and all(isinstance(column, str) for column in given):
        if len(given) > 1 and not role.several:
            raise InputError(f"{{{name}}} must name one column, not {{}}", show(given))
        names = [table.require(column) for column in given]
    else:
        raise TypeError(f"{name} must name a column, not {show(given)}")
    if role.required and not names:
        listed = ", ".join(map(repr, table.names))
        raise InputError(f"there is no column {name!r}, so name one with {{{name}}}; the columns are {{}}", listed)
    return names


def find_columns(table: TableReader, roles: type, given: Mapping[str, Any]) -> dict[str, list[str]]:
    """The columns of each role that names some."""
    if unknown := [name for name in given if name not in declared(roles)]:
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}; the roles are {', '.join(declared(roles))}")
    found: dict[str, list[str]] = {}
    for name, role in declared(roles).items():
        names = given.get(name)
        if name == "next_state" and names is None and len(found["state"]) > 1:
            twins = [table.find(f"next_{part}") or "" for part in found["state"]]  # as our own frames name them
            names = twins if all(twins) else None
        if role.kind is not None:
            found[name] = find_role(table, name, role, names)
    if len(found["next_state"]) not in (0, len(found["state"])):
        raise InputError(
            "{next_state} must have as many columns as {state}, but they are {} and {}",
            found["next_state"],
            found["state"],
        )
    return found


class NeverOccurs(InputError):
    """A label that a role names is not among the states."""


def never_occurs(role: str, label: object, states: str) -> NeverOccurs:
    return NeverOccurs(f"{{{role}}} names the state {{}}, which never occurs; the states are {{}}", show(label), states)


def kinds_of(roles: type, columns: Mapping[str, list[str]]) -> dict[str, Kind]:
    """How to read each column. One that plays two roles is read in the way that keeps more of its text."""
    kinds: tuple[Kind, ...] = ("flag", "number", "time", "key", "label")
    return {
        column: kind
        for kind in kinds
        for name in columns
        if declared(roles)[name].kind == kind
        for column in columns[name]
    }
