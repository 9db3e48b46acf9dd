"""The flags that say how to read a log."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from .._labels.labels import Label
from .._log.roles import LogRoles
from .._log.times import SECONDS, Elapsed
from .options import columns_of, entries, labels_of, parts_of_state, refuse_given, role_options, together

if TYPE_CHECKING:
    from .._io import TableReader

log_options = together(
    role_options(LogRoles),
    click.option("--elapsed", metavar="COLUMN", help="The reward is the time to the episode's next row."),
    click.option("--unit", metavar="UNIT", type=click.Choice(list(SECONDS)), help=f"{', '.join(SECONDS)}; else days."),
    click.option("--until", metavar="TIME", help="When the log was exported, for --elapsed."),
)


def log_keywords(
    table: TableReader,
    *,
    reward: Sequence[str],
    elapsed: str | None,
    unit: str | None,
    until: str | None,
    finished: Sequence[str],
    stop_at: Sequence[str],
    ignore: Sequence[str],
    **columns: str | None,
) -> Any:
    """The roles for `Episodes.from_table` and `scan`."""
    keywords = columns_of(LogRoles, columns, ignore)
    n_parts = parts_of_state(table, LogRoles, keywords)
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


def _reward(table: TableReader, texts: Sequence[str], n_parts: int) -> str | float | dict[Label, float]:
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
