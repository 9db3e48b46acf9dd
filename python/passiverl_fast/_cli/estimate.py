"""`passiverl estimate`"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from .. import Episodes, Scan, adp, direct_utility, harmonic, td
from .. import _checks as checks
from .._api.episodes import data_of
from .._api.estimates import checked_horizon
from .._api.logs import any_log
from .._api.results import reasons_of
from .._api.trust import table_of
from .._chain.reasons import Reason, reasons
from .._estimators.step_sizes import Alpha
from .._inference.comparison import Comparison
from .._kernels import select
from .._labels.columns import frame_of, label_columns
from .._log.assembly import read_log
from .._log.roles import LogSchema
from .._present.drawing import plot_comparison
from .files import Files
from .log_flags import log_options, read_with
from .log_summary import Findings, what_was_found, what_was_read
from .options import LISTS_HELP, gamma_option, output_option, plot_option, refuse_given
from .report import progress, report

if TYPE_CHECKING:
    import polars as pl

    from .._io import TableReader


def _step_size(text: str) -> Alpha:
    try:
        if text.startswith("harmonic:"):
            return harmonic(float(text.removeprefix("harmonic:")))
        if 0 < float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise click.UsageError(f"--alpha takes a number in (0, 1], or harmonic:C with C above 0, not {text!r}")


@click.command(short_help="Estimate each state's value from a log.", epilog=LISTS_HELP)
@click.argument("sources", metavar="LOG...", nargs=-1, required=True)
@log_options
@gamma_option
@click.option("--horizon", metavar="H", type=float, help="Count only the reward within this time, or this many steps.")
@click.option("--alpha", metavar="STEP", help="Add a td column: a step size, or harmonic:C.")
@click.option("--lam", metavar="X", type=click.FloatRange(0, 1), help="TD's lambda.  [default: 0]")
@click.option("--passes", metavar="N", type=click.IntRange(1), help="TD's passes over the log.  [default: 1]")
@click.option("--stream", is_flag=True, help="Read in bounded memory; gives no intervals.")
@output_option
@plot_option
def estimate(
    sources: tuple[str, ...],
    gamma: float,
    horizon: float | None,
    alpha: str | None,
    lam: float | None,
    passes: int | None,
    stream: bool,
    output: str | None,
    plot: str | None,
    **flags: Any,
) -> None:
    """Estimate each state's value from a log, directly and by ADP, with 95% intervals.

    LOG is one or more CSV, Parquet, JSON, Arrow, Excel or XES files, folders or patterns, or - for standard input,
    with a row for each step. A role that you do not give is played by the column of its own name, if there is
    one. Without a terminated or truncated column, say which episodes finished with --finished or --stop-at.

    \b
    Examples:
      passiverl estimate plays.csv --episode game,inning --state bases,outs \\
          --reward runs --finished all
      passiverl estimate visits.csv --episode user --state page \\
          --reward paid=1 --stop-at paid,left --output values.csv
      passiverl estimate tickets.csv --episode ticket --state status \\
          --elapsed time --until 2024-07-01 --finished Closed --plot days.png
      passiverl estimate loans.csv --episode loan --state grade --time date \\
          --until last --unit months --reward D=1 --stop-at D --horizon 12
    """
    if alpha is None:
        refuse_given("goes with --alpha", lam=lam, passes=passes)
    if horizon is not None:
        refuse_given("adds TD, which has no --horizon; leave out one of them", alpha=alpha)
    step_size = None if alpha is None else _step_size(alpha)
    files = Files(sources, output, plot)
    with progress() as doing:
        doing("Reading")
        log: Any
        log, schema = read_with(
            partial(_scanned, doing) if stream else lambda table, schema: Episodes(read_log(table, schema)),
            sources,
            flags,
        )
        doing("Estimating")
        frame, findings = _without_intervals(log, gamma, horizon) if stream else _with_intervals(log, gamma, horizon)
        if step_size is not None:
            by_td = td(log, alpha=step_size, gamma=gamma, lam=lam or 0.0, passes=passes or 1)
            frame.insert_column(frame.get_column_index("extrapolated"), frame_of({"td": by_td.values}).to_series())
            findings.reasons["td"] = reasons_of(by_td)
        n_labels = frame.get_column_index("visits")
        columns = {column.name: column.to_numpy() for column in frame.get_columns()[n_labels:]}
        summary = [*what_was_read(log, schema, flags["path"]), *what_was_found(log.states, columns, findings)]
        doing("Writing")
        files.write(frame, lambda: plot_comparison(log.states, columns, findings.is_ending))
    report(summary, frame, n_labels, files)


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


def _with_intervals(log: Episodes, gamma: float, horizon: float | None) -> tuple[pl.DataFrame, Findings]:
    data = data_of(log)
    with select() as backend:
        comparison = Comparison(data, checks.fraction("gamma", gamma), checked_horizon(horizon), False, backend)
        estimates = {"direct": comparison.direct.reported, "adp": comparison.adp.reported}
        why: dict[str, Sequence[Reason]] = {
            name: reasons(each, data.by_state, data.conventions, data, horizon is not None)
            for name, each in estimates.items()
        }
        start = comparison.direct.start_value, *comparison.start_limits(False, 0.95)
        return table_of(comparison), Findings(why, start, comparison.is_tested, data.by_state.is_ending)


def _without_intervals(log: Scan, gamma: float, horizon: float | None) -> tuple[pl.DataFrame, Findings]:
    direct, by_adp = direct_utility(log, gamma=gamma, horizon=horizon), adp(log, gamma=gamma, horizon=horizon)
    columns = {
        "visits": by_adp.visits,
        "direct": direct.values,
        "adp": by_adp.values,
        "extrapolated": by_adp.extrapolated,
    }
    frame = frame_of(label_columns("state", by_adp.states, taken=[*columns, "td", "disagree"]), columns)
    with select() as backend:
        is_ending = any_log(log).count_states(backend).is_ending
    why = {"direct": reasons_of(direct), "adp": reasons_of(by_adp)}
    return frame, Findings(why, (direct.start_value, math.nan, math.nan), None, is_ending)
