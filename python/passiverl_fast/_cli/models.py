"""The model that a command names: a world, a Gymnasium id or a table of outcomes."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

from .. import MDP, worlds
from .._api.mdp import model_of
from .._checks import optional
from .._labels.labels import Label, Labels
from .._labels.roles import open_for
from .._model.sources import ModelRoles
from .._present.tables import counted
from .options import LISTS_HELP, columns_of, entries, labels_of, parts_of_state, refuse_given, role_options, together

POLICY_WORDS = ("best", "uniform")
WORLDS: dict[str, Callable[[], MDP]] = {
    "aima_4x3": worlds.aima_4x3,
    "slippery_bridge": worlds.slippery_bridge,
    "random_walk": worlds.random_walk,
}

MODELS_HELP = f"""MODEL is a table with a row for each outcome, a world ({", ".join(WORLDS)}), or a Gymnasium id
such as FrozenLake-v1. In a table, a role that you do not give is played by the column of its own name.

{LISTS_HELP}"""

model_options = together(
    click.argument("source", metavar="MODEL"),
    click.option(
        "--policy",
        metavar="POLICY",
        default="best",
        show_default=True,
        help="best, uniform, or a table of state, action and, if mixed, probability.",
    ),
    click.option("--start", metavar="STATES", multiple=True, help="Where episodes start, each equally often."),
    role_options(ModelRoles),
)


class NamedModel(NamedTuple):
    mdp: MDP
    start: dict[Label, float] | None
    time_limit: int | None

    def describe(self) -> str:
        states, actions, table, _ = model_of(self.mdp)
        sizes = counted(len(states), "state"), counted(len(actions), "action"), counted(len(table.target), "outcome")
        return f"Model: {', '.join(sizes)}."


def files_among(source: str, policy: str) -> list[str]:
    return [source] * _is_file(source) + [policy] * (policy not in POLICY_WORDS)


def load_model(
    source: str, *, start: Sequence[str], terminal: Sequence[str], ignore: Sequence[str], **columns: str | None
) -> NamedModel:
    time_limit = None
    if _is_file(source):
        mdp = _from_table(source, terminal, columns_of(ModelRoles, columns, ignore))
    else:
        refuse_given(f"is for a table of outcomes, not for {source}", terminal=terminal, ignore=ignore, **columns)
        mdp, time_limit = (WORLDS[source](), None) if source in WORLDS else _from_gymnasium(source)
    if not start:
        return NamedModel(mdp, None, time_limit)
    starts = set(matching(mdp.states, labels_of("start", entries(*start), n_parts(mdp.states)), "--start", "state"))
    return NamedModel(mdp, dict.fromkeys(starts, 1 / len(starts)), time_limit)


def n_parts(states: Labels) -> int:
    return len(states.parts() or [states])


def matching(labels: Labels, named: list[Label], where: str, role: str, *, strict: bool = True) -> list[Label]:
    """The labels that print like those named, with or without the apostrophe that our CSV puts before a formula."""

    def bare(label: Label) -> Label:
        return tuple(map(bare, label)) if isinstance(label, tuple) else re.sub(r"(^|[,;\t\r\n])'", r"\1", str(label))

    codes = labels.find_printed(named)
    codes[codes < 0] = labels.find_printed([bare(label) for label, code in zip(named, codes, strict=True) if code < 0])
    if strict and codes.min(initial=0) < 0:
        raise click.UsageError(
            f"{where} names the {role} {named[codes.argmin()]!r}; the {role}s are {labels.listing()}"
        )
    return [label if code < 0 else labels[code] for label, code in zip(named, codes.tolist(), strict=True)]


def _is_file(source: str) -> bool:
    """A table's name has an ending or a wildcard, and a Gymnasium id ends in its version."""
    if source in WORLDS or re.search(r"-v\d+$", source):
        return False
    if source != "-" and not re.search(r"[./*?\\]", source) and not os.path.exists(source):
        raise click.UsageError(
            f"{source!r} is not a table's file, a world ({', '.join(WORLDS)}) or a Gymnasium id such as FrozenLake-v1"
        )
    return True


def _from_table(source: str, terminal: Sequence[str], roles: dict[str, Any]) -> MDP:
    table = open_for(source, ModelRoles, roles)
    ends = labels_of("terminal", entries(*terminal), parts_of_state(table, ModelRoles, roles))
    return MDP.from_table(table, terminal=ends or None, **roles)


def _from_gymnasium(name: str) -> tuple[MDP, int | None]:
    gymnasium = optional("gymnasium")
    try:
        with gymnasium.make(name) as env:
            return MDP.from_gymnasium(env), env.spec.max_episode_steps
    except gymnasium.error.Error as error:
        raise click.UsageError(f"Gymnasium cannot make {name!r}: {error}") from None
