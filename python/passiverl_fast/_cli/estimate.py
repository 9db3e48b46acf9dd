"""`passiverl estimate`"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from .. import Episodes, adp, compare, direct_utility, harmonic, scan, td
from .._estimators.step_sizes import Alpha
from .._labels.columns import frame_of, label_columns
from .._log.roles import LogSchema
from .._present.drawing import plot_comparison
from .files import Files
from .log_flags import log_keywords, log_options
from .log_summary import what_was_found, what_was_read
from .options import LISTS_HELP, gamma_option, output_option, plot_option, refuse_given
from .report import progress, report

if TYPE_CHECKING:
    import polars as pl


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
@click.option("--alpha", metavar="STEP", help="Add a td column: a step size, or harmonic:C.")
@click.option("--lam", metavar="X", type=click.FloatRange(0, 1), help="TD's lambda.  [default: 0]")
@click.option("--passes", metavar="N", type=click.IntRange(1), help="TD's passes over the log.  [default: 1]")
@click.option("--stream", is_flag=True, help="Read in bounded memory; gives no intervals.")
@output_option
@plot_option
def estimate(
    sources: tuple[str, ...],
    gamma: float,
    alpha: str | None,
    lam: float | None,
    passes: int | None,
    stream: bool,
    output: str | None,
    plot: str | None,
    **flags: Any,
) -> None:
    """Estimate each state's value from a log, directly and by ADP, with 95% intervals.

    LOG is one or more CSV, TSV, Parquet or JSON files or patterns, with a row for each step. A role that you do not
    give is played by the column of its own name, if there is one. Without a terminated or truncated column, say
    which episodes finished with --finished or --stop-at.

    \b
    Examples:
      passiverl estimate plays.csv --episode game,inning --state bases,outs \\
          --reward runs --finished all
      passiverl estimate visits.csv --episode user --state page \\
          --reward paid=1 --stop-at paid,left --output values.csv
      passiverl estimate tickets.csv --episode ticket --state status \\
          --elapsed time --until 2024-07-01 --finished Closed --plot days.png
    """
    from .._io import open_table

    if alpha is None:
        refuse_given("goes with --alpha", lam=lam, passes=passes)
    step_size = None if alpha is None else _step_size(alpha)
    files = Files(sources, output, plot)
    with progress() as doing:
        doing("Reading")
        table = open_table(sources)
        keywords = log_keywords(table, **flags)
        schema = LogSchema.find(table, keywords)
        log: Any
        if stream:
            log = scan(sources, progress=_row_counter(doing), **keywords)
            frame = _compare_without_intervals(log, gamma)
        else:
            log = Episodes.from_table(sources, **keywords)
            doing("Estimating")
            frame = compare(log, gamma=gamma)
        if step_size is not None:
            by_td = td(log, alpha=step_size, gamma=gamma, lam=lam or 0.0, passes=passes or 1)
            frame.insert_column(frame.get_column_index("extrapolated"), frame_of({"td": by_td.values}).to_series())
        n_labels = frame.get_column_index("visits")
        columns = {column.name: column.to_numpy() for column in frame.get_columns()[n_labels:]}
        summary = [*what_was_read(log, schema), *what_was_found(log.states, columns, gamma)]
        doing("Writing")
        files.write(frame, lambda: plot_comparison(log.states, columns))
    report(summary, frame, n_labels, files)


def _row_counter(doing: Callable[[str], None]) -> Callable[[int], None]:
    total = 0

    def count(rows: int) -> None:
        nonlocal total
        total += rows
        doing(f"Streaming: {total:,} rows over all passes")

    return count


def _compare_without_intervals(log: Any, gamma: float) -> pl.DataFrame:
    by_adp = adp(log, gamma=gamma)
    columns = {
        "visits": by_adp.visits,
        "direct": direct_utility(log, gamma=gamma).values,
        "adp": by_adp.values,
        "extrapolated": by_adp.extrapolated,
    }
    return frame_of(label_columns("state", by_adp.states, taken=[*columns, "td", "disagree"]), columns)
