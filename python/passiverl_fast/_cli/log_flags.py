"""The flags that say how to read a log."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import click

from .. import Episodes, Scan
from .._labels.labels import Label
from .._labels.roles import NeverOccurs, open_for
from .._log.assembly import read_log
from .._log.paths import open_paths
from .._log.roles import LogRoles, LogSchema, open_log
from .._log.times import elapsed
from .log_summary import what_was_read
from .options import columns_of, entries, labels_of, parts_of_state, refuse_given, role_options, together

if TYPE_CHECKING:
    from .._io import TableReader

T = TypeVar("T")

log_options = together(
    role_options(LogRoles),
    click.option("--elapsed", metavar="COLUMN", help="The reward is the time to the episode's next row. Sets --time."),
    click.option("--path", metavar="COLUMNS", help="Each row is an episode, with its states here: a > b > c."),
    click.option("--sep", metavar="TEXT", help="Between the states of a path.  [default: >]"),
    click.option("--endings", metavar="STATE=COLUMN", multiple=True, help="End each path there, that many times."),
)


stream_option = click.option("--stream", is_flag=True, help="Read in bounded memory, for logs larger than that.")


def _endings(texts: Sequence[str]) -> dict[Label, str]:
    pairs = [cell.rpartition("=") for cell in entries(*texts)]
    if not all(label and column for label, _, column in pairs):
        raise click.UsageError(f"--endings takes pairs of the form STATE=COLUMN, not {','.join(texts)!r}")
    return {label.strip(): column.strip() for label, _, column in pairs}


def log_keywords(table: TableReader, flags: Mapping[str, Any], as_parts: Collection[str] = ()) -> Any:
    """The roles for `Episodes.from_table` and `scan`. The roles in `as_parts` list parts of states, not whole ones."""
    keywords = columns_of(LogRoles, flags, flags["ignore"]) | {"until": flags["until"]}
    n_parts = 1 if flags["path"] else parts_of_state(table, LogRoles, keywords)
    if flags["time"] is not None:
        keywords["time"] = _column_or_number(table, flags["time"])
    if flags["elapsed"] is not None:
        refuse_given("and --elapsed both say what the reward is; give one of them", reward=flags["reward"])
        keywords["reward"] = elapsed(flags["elapsed"])
    elif flags["reward"]:
        keywords["reward"] = _reward(table, flags["reward"], n_parts)
    for role in ("finished", "stop_at"):
        cells = entries(*flags[role])
        if role == "finished" and list(flags[role]) in (["all"], ["none"]):
            keywords[role] = cells[0]
        elif cells:
            keywords[role] = cells if role in as_parts or len(cells) % n_parts else labels_of(role, cells, n_parts)
    return keywords


def _read_with(
    read: Callable[[TableReader, LogSchema], T], sources: Sequence[str], flags: Mapping[str, Any]
) -> tuple[T, LogSchema]:
    """With states of two parts, `--stop-at a,b` is one state if there is such a one, and otherwise two parts."""
    path = entries(flags["path"]) if flags["path"] else []
    endings = _endings(flags["endings"])
    if not path:
        refuse_given("goes with --path", sep=flags["sep"], endings=flags["endings"])
    named = [path, list(endings.values()), *(flags[name] for name in ("reward", "elapsed", "time", "until"))]
    table = open_for(sources, LogRoles, columns_of(LogRoles, flags, flags["ignore"]), named)
    as_parts: set[str] = set()
    while True:
        keywords = log_keywords(table, flags, as_parts)
        sep = ">" if flags["sep"] is None else flags["sep"]
        opened, schema = open_paths(table, path, sep, endings, keywords) if path else open_log(table, keywords)
        try:
            return read(opened, schema), schema
        except NeverOccurs as error:
            (role,) = error.keywords
            if role not in ("finished", "stop_at") or not isinstance(keywords.get(role, [None])[0], tuple):
                raise
            as_parts.add(role)


def read_log_flags(
    sources: Sequence[str], flags: Mapping[str, Any], doing: Callable[[str], None]
) -> tuple[Any, list[str]]:
    """The log, in memory or scanned, and lines that say how it was read."""
    doing("Reading")
    read: Any = partial(_scanned, doing) if flags.get("stream") else lambda *opened: Episodes(read_log(*opened))
    log: Any
    log, schema = _read_with(read, sources, flags)
    return log, list(what_was_read(log, schema, flags["path"]))


def _scanned(doing: Callable[[str], None], table: TableReader, schema: LogSchema) -> Scan:
    from .._log.scan.local import LocalScan

    total = 0

    def count(rows: int) -> None:
        nonlocal total
        total += rows
        doing(f"Streaming: {total:,} rows over all passes")

    log = Scan(LocalScan(table, schema, count))
    len(log)  # the first pass checks the roles
    return log


def _column_or_number(table: TableReader, text: str) -> str | float:
    try:
        return text if table.find(text) else float(text)
    except ValueError:
        return text  # the library lists the columns that there are


def _reward(table: TableReader, texts: Sequence[str], n_parts: int) -> str | float | dict[Label, float]:
    if len(texts) == 1 and ("=" not in texts[0] or table.find(texts[0])):
        return _column_or_number(table, texts[0])
    cells = entries(*texts)
    amounts = []
    n_parts = 1 if all("=" in cell for cell in cells) else n_parts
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
