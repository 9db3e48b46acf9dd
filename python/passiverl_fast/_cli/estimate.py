"""`passiverl estimate`"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from .. import Episodes, Scan, harmonic, td
from .._api.logs import any_log
from .._api.results import reasons_of
from .._api.trust import table_of
from .._chain.reasons import Reason, reasons
from .._estimators.question import Question
from .._estimators.step_sizes import Alpha
from .._inference.comparison import Comparison
from .._kernels import select
from .._labels.columns import frame_of
from .._present.drawing import plot_comparison
from .files import Files
from .log_flags import log_options, read_log_flags, stream_option
from .log_summary import Findings, what_was_found
from .options import LISTS_HELP, gamma_option, output_option, plot_option, refuse_given
from .policies import policy_for_log, policy_name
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
@click.option("--horizon", metavar="H", type=float, help="Count only the reward within this time, or this many steps.")
@click.option("--alpha", metavar="STEP", help="Add a td column: a step size, or harmonic:C.")
@click.option("--lam", metavar="X", type=click.FloatRange(0, 1), help="TD's lambda.  [default: 0]")
@click.option(
    "--traces", type=click.Choice(["dutch", "accumulating", "replacing"]), help="TD's traces.  [default: dutch]"
)
@click.option("--passes", metavar="N", type=click.IntRange(1), help="TD's passes over the log.  [default: 1]")
@click.option("--policy", metavar="POLICY", help="Value another policy: a table of state, action and probability.")
@click.option("--behaviour", metavar="POLICY", help="The policy that made the log.  [default: as counted]")
@stream_option
@output_option
@plot_option
def estimate(
    sources: tuple[str, ...],
    gamma: float,
    horizon: float | None,
    alpha: str | None,
    lam: float | None,
    traces: Any,
    passes: int | None,
    policy: str | None,
    behaviour: str | None,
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
        refuse_given("goes with --alpha", lam=lam, traces=traces, passes=passes)
    if horizon is not None:
        refuse_given("adds TD, which has no --horizon; leave out one of them", alpha=alpha)
    step_size = None if alpha is None else _step_size(alpha)
    if policy is not None:
        refuse_given("adds TD, which has no --policy; leave out one of them", alpha=alpha)
    files = Files([*sources, *(name for name in (policy, behaviour) if name not in (None, "uniform"))], output, plot)
    with progress() as doing:
        log, summary = read_log_flags(sources, flags, doing)
        doing("Estimating")
        frame, findings = _compared(log, gamma, horizon, policy, behaviour)
        if step_size is not None:
            by_td = td(log, alpha=step_size, gamma=gamma, lam=lam or 0.0, traces=traces or "dutch", passes=passes or 1)
            frame.insert_column(frame.get_column_index("extrapolated"), frame_of({"td": by_td.values}).to_series())
            findings.reasons["td"] = reasons_of(by_td)
        n_labels = frame.get_column_index("visits")
        columns = {column.name: column.to_numpy() for column in frame.get_columns()[n_labels:]}
        summary += [f"Values of {policy_name(policy)}."] if policy else []
        summary += what_was_found(log.states, columns, findings)
        doing("Writing")
        files.write(frame, lambda: plot_comparison(log.states, columns, findings.is_ending))
    report(summary, frame, n_labels, files)


def _compared(
    log: Episodes | Scan, gamma: float, horizon: float | None, *tables: str | None
) -> tuple[pl.DataFrame, Findings]:
    """`tables` name the policy and the behaviour."""
    source = any_log(log)
    with select() as backend:
        by_state = source.count_states(backend)
        conventions = source.conventions_of(backend)
        counts = source.count(backend) if any(tables) else None
        policies = (name and counts and policy_for_log(name, counts) for name in tables)
        question = Question.checked(gamma, horizon, False, *policies)
        comparison = Comparison(source, question, backend)
        why: dict[str, Sequence[Reason]] = {
            name: reasons(
                each.reported, by_state, conventions, source, horizon is not None, question.policy is not None
            )
            for name, each in (("direct", comparison.direct), ("adp", comparison.adp))
        }
        start = comparison.direct.start_value, *comparison.start_limits(False, 0.95)
        return table_of(comparison), Findings(why, start, comparison.is_tested, by_state.is_ending)
