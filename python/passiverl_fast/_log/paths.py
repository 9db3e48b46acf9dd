"""The roles of a table with a whole episode on each row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .. import _checks as checks
from .._errors import InputError
from .._labels.labels import Label
from .._labels.roles import declared, find_role, open_for
from .roles import LogRoles, LogSchema

if TYPE_CHECKING:
    from .._io import TableReader

OF_STEPS = ("state", "action", "next_state", "terminated", "truncated", "order", "until", "unit", "time_format")


def open_paths(
    source: Any, path: str | Sequence[str], sep: str, endings: Mapping[Label, str] | None, roles: Mapping[str, Any]
) -> tuple[TableReader, LogSchema]:
    from .._io.paths import COUNT, NUMBER, STATE, PathReader, Paths

    for role in OF_STEPS:
        if roles.get(role) not in (None, False):
            raise InputError(f"{{{role}}} is for a table with a row for each step, not for one with a {{path}}")
    if not checks.instance("sep", sep, str, "text"):
        raise InputError("{sep} must not be empty")
    counted_by = dict(checks.instance("endings", {} if endings is None else endings, Mapping, "a mapping"))  # type: ignore[type-abstract]
    for role in ("finished", "count") if counted_by else ():
        if roles.get(role) is not None:
            raise InputError(f"{{endings}} already says how many paths finished; leave out {{{role}}}")
    if not isinstance(roles.get("reward"), Mapping | float | int):
        raise InputError("with a {path}, {reward} must be a number, or an amount for some states")
    if isinstance(roles.get("time"), str):
        raise InputError("with a {path}, {time} can only be a number: how long each step lasts")

    table = open_for(source, LogRoles, roles, [path, list(counted_by.values())])
    columns = find_role(table, "path", declared(LogRoles)["state"], path or False)
    ids = find_role(table, "episode", declared(LogRoles)["episode"], roles.get("episode") or False)
    table = PathReader(table, Paths(columns, sep, {str(label): str(column) for label, column in counted_by.items()}))
    of_steps: Any = {**roles, **dict.fromkeys(OF_STEPS[1:5], False), "state": STATE, "episode": [*ids, NUMBER]}
    of_steps["time"] = 1 if roles.get("time") is None else roles["time"]
    if counted_by:
        of_steps |= {"count": COUNT, "finished": list(counted_by)}
    return table, LogSchema.find(table, of_steps)
