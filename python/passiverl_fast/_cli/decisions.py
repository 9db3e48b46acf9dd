"""`passiverl improve`, `passiverl explain` and `passiverl predict`"""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from .._api import decisions
from .._present.drawing import plot_explanation
from .._present.tables import counted
from .files import Files
from .log_flags import log_options, read_log_flags, stream_option
from .models import matching, n_parts
from .options import LISTS_HELP, entries, gamma_option, labels_of, output_option, plot_option, together
from .report import progress, report

options = together(
    click.argument("sources", metavar="LOG...", nargs=-1, required=True), log_options, gamma_option, output_option
)


@click.command(short_help="Find a better policy, if a log can show one.", epilog=LISTS_HELP)
@options
@click.option("--seed", metavar="N", type=click.IntRange(0), default=0, help="Splits the episodes.  [default: 0]")
def improve(sources: tuple[str, ...], gamma: float, output: str | None, seed: int, **flags: Any) -> None:
    """Find a policy that departs from the recorded behaviour only where the log supports it.

    It assumes that the state holds all that the recorded choices depended on. --policy reads the table.

    \b
    Examples:
      passiverl improve treatments.csv --output policy.csv
    """
    files = Files(sources, output)
    with progress() as doing:
        log, summary = read_log_flags(sources, flags, doing)
        doing("Improving")
        improvement = decisions.improve(log, gamma=gamma, seed=seed)
        frame = improvement.to_frame()
        files.write(frame)
    report([*summary, improvement.summary()], frame, frame.get_column_index("probability"), files)


@click.command(short_help="Show which states earn a log's value.", epilog=LISTS_HELP)
@options
@click.option("--start", metavar="STATES", multiple=True, help="Where episodes start, each equally often.")
@click.option("--states", metavar="STATES", multiple=True, help="Find reached and removal only for these.")
@stream_option
@plot_option
def explain(
    sources: tuple[str, ...],
    gamma: float,
    output: str | None,
    start: tuple[str, ...],
    states: tuple[str, ...],
    plot: str | None,
    **flags: Any,
) -> None:
    """Show how often each state is reached, what is collected there, and what would be lost without it.

    \b
    Examples:
      passiverl explain paths.csv --path path --endings bought=sales,left=exits \\
          --reward bought=1 --plot channels.png
    """
    files = Files(sources, output, plot)
    with progress() as doing:
        log, summary = read_log_flags(sources, flags, doing)
        doing("Explaining")
        starts, chosen = (
            set(matching(log.states, labels_of(name, entries(*texts), n_parts(log.states)), f"--{name}", "state"))
            for name, texts in (("start", start), ("states", states))
        )
        chances = {state: 1 / len(starts) for state in starts}
        frame = decisions.explain(log, gamma=gamma, start=chances or None, states=chosen or None)
        n_labels = frame.get_column_index("reached")
        columns = {column.name: column.to_numpy() for column in frame.get_columns()[n_labels:]}
        files.write(frame, lambda: plot_explanation(log.states, columns))
    total = columns["contribution"].sum()
    unknown = "The start value is unknown, so it cannot be explained; passiverl estimate says why."
    summary.append(unknown if np.isnan(total) else f"Start value, by ADP: {total:.4g}.")
    report(summary, frame, n_labels, files)


@click.command(short_help="Say what each open episode has still to come.", epilog=LISTS_HELP)
@options
def predict(sources: tuple[str, ...], gamma: float, output: str | None, **flags: Any) -> None:
    """Give the reward that each open episode has still to come, given how long it has waited.

    \b
    Examples:
      passiverl predict tickets.csv --episode ticket --state status \\
          --elapsed time --until 2024-07-01 --finished Closed
    """
    files = Files(sources, output)
    with progress() as doing:
        log, summary = read_log_flags(sources, flags, doing)
        doing("Predicting")
        frame = decisions.predict(log, gamma=gamma)
        files.write(frame)
    if n_unknown := int(frame["value"].is_nan().sum()):
        summary.append(f"Unknown: {counted(n_unknown, 'episode')}, as the log shows too little of what follows.")
    report(summary, frame, frame.get_column_index("waited"), files)
