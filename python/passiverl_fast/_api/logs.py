"""Logs that stay where they are, and what the calls need of either kind of log."""

from __future__ import annotations

from typing import Any, NoReturn, Unpack

from .. import _checks as checks
from .._errors import InputError, spell_out
from .._labels.labels import Labels
from .._labels.roles import listing_roles
from .._log.data import Log, LogData
from .._log.roles import LogRoles
from .._log.scan import Progress, ScannedLog, open_scan
from .episodes import Episodes, data_of


class Scan:
    """A log that stays where it is. Make one with `scan`. The first use reads it, and the counts are kept."""

    def __init__(self, log: ScannedLog) -> None:
        self._log = checks.instance("Scan()", log, ScannedLog, "called through scan")  # type: ignore[type-abstract]

    @property
    def states(self) -> Labels:
        return self._log.summary().counts.states

    @property
    def n_steps(self) -> int:
        return self._log.summary().totals.steps

    @property
    def n_finished(self) -> int:
        """How many episodes finished. The others are cut off."""
        return self._log.summary().totals.finished

    def __len__(self) -> int:
        return self._log.summary().totals.episodes

    def __getitem__(self, which: object) -> NoReturn:
        raise TypeError(spell_out("a scan keeps no episodes to pick from; {from_table}"))

    def to_frame(self) -> NoReturn:
        raise TypeError(spell_out("to_frame needs every row at once, which a scan cannot give; {from_table}"))

    def __repr__(self) -> str:
        return f"<Scan of {self._log.title}>"


@listing_roles(LogRoles)
def scan(source: Any, *, progress: Progress | None = None, **roles: Unpack[LogRoles]) -> Scan:
    """`Episodes.from_table` without loading, for the estimators, their intervals and `explain`.

    Files are read in bounded memory, and a Dask frame is counted on the active cluster. Episodes may interleave.
    `progress` is called with each batch's number of rows, on every pass.
    """
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of a number of rows, not {checks.show(progress)}")
    return Scan(open_scan(source, roles, progress))


def any_log(log: Episodes | Scan, described: str = "Episodes or a scan") -> Log:
    return log._log if isinstance(log, Scan) else data_of(checks.instance("log", log, Episodes, described))


def in_memory(log: object, call: str) -> LogData:
    if isinstance(log, Scan):
        raise InputError("{} needs every row at once, which a scan cannot give; {from_table}", call)
    return data_of(checks.instance("log", log, Episodes, "Episodes"))
