"""The flags that say how to read a log."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from .._data.rewards import SECONDS, Elapsed
from .._foundations.columns import find_role
from .._foundations.labels import Label
from .options import columns_of, entries, labels_of, refuse_given, role_options, together

if TYPE_CHECKING:
    from .._foundations.tables import Table

log_options = together(
    role_options(
        {
            "episode": "What tells one episode from another.",
            "state": "The state before the step.",
            "action": "The action taken.",
            "next_state": "The state after the step; else the next row's.",
            "terminated": "True where the step finished its episode.",
            "truncated": "True where the recording was cut off.",
            "order": "Numbers or dates to sort each episode's rows by.",
        }
    ),
    click.option("--reward", metavar="REWARD", multiple=True, help="A column, a number, or STATE=AMOUNT pairs."),
    click.option("--elapsed", metavar="COLUMN", help="The reward is the time to the episode's next row."),
    click.option("--unit", metavar="UNIT", type=click.Choice(list(SECONDS)), help=f"{', '.join(SECONDS)}; else days."),
    click.option("--until", metavar="TIME", help="When the log was exported, for --elapsed."),
    click.option(
        "--finished", metavar="WHICH", multiple=True, help="all, none, or the states that finished episodes end in."
    ),
    click.option("--stop-at", metavar="STATES", multiple=True, help="Finish an episode at its first row in these."),
)


def log_keywords(
    table: Table,
    *,
    reward: Sequence[str],
    elapsed: str | None,
    unit: str | None,
    until: str | None,
    finished: Sequence[str],
    stop_at: Sequence[str],
    ignore: Sequence[str],
    **columns: str | None,
) -> dict[str, Any]:
    """The keywords of `Episodes.from_table` and `scan`."""
    keywords: dict[str, Any] = columns_of(columns, ignore)
    n_parts = len(find_role(table, "state", keywords.get("state"), required=True, several=True))
    if elapsed is not None:
        refuse_given("and --elapsed both say what the reward is; give one of them", reward=reward)
        keywords["reward"] = Elapsed(elapsed, unit or "days", until)
    else:
        refuse_given("goes with --elapsed", unit=unit, until=until)
        keywords["reward"] = _reward(table, reward, n_parts) if reward else None
    if finished:
        is_word = list(finished) in (["all"], ["none"])
        keywords["finished"] = finished[0] if is_word else labels_of("finished", entries(*finished), n_parts)
    if stop_at:
        keywords["stop_at"] = labels_of("stop_at", entries(*stop_at), n_parts)
    return keywords


def _reward(table: Table, texts: Sequence[str], n_parts: int) -> str | float | dict[Label, float]:
    if len(texts) == 1 and table.find(texts[0]):
        return texts[0]
    if len(texts) == 1 and "=" not in texts[0]:
        try:
            return float(texts[0])
        except ValueError:
            return texts[0]  # the library lists the columns that there are
    cells, amounts = entries(*texts), []
    for last in range(n_parts - 1, len(cells), n_parts):
        label, sign, amount = cells[last].rpartition("=")
        try:
            amounts.append(float(amount if sign else ""))
        except ValueError:
            form = ",".join(["PART"] * n_parts) if n_parts > 1 else "STATE"
            raise click.UsageError(f"--reward takes pairs of the form {form}=NUMBER, not {cells[last]!r}") from None
        cells[last] = label.strip()
    paid = dict(zip(labels_of("reward", cells, n_parts), amounts, strict=True))
    if len(paid) < len(amounts):
        raise click.UsageError("--reward names a state twice")
    return paid
