"""`passiverl solve`"""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from .. import evaluate, value_iteration
from .._api.mdp import model_of
from .._present.tables import counted
from .files import Files
from .models import MODELS_HELP, files_among, load_model, model_options
from .options import gamma_option, output_option, plot_option
from .policies import given_policy, policy_name
from .report import progress, report


@click.command(short_help="Find a model's best values and policy.", epilog=MODELS_HELP)
@model_options
@gamma_option
@click.option("--tol", metavar="X", type=click.FloatRange(0, min_open=True), help="The largest error to accept.")
@click.option("--sweeps", metavar="N", type=click.IntRange(0), help="Give the values of this many steps.")
@output_option
@plot_option
def solve(
    source: str,
    policy: str,
    gamma: float,
    tol: float | None,
    sweeps: int | None,
    output: str | None,
    plot: str | None,
    **flags: Any,
) -> None:
    """Find a model's best values and a policy that earns them, or the values of another --policy.

    \b
    Examples:
      passiverl solve aima_4x3 --plot world.png
      passiverl solve FrozenLake-v1 --gamma 0.99 --output policy.csv
      passiverl solve outcomes.csv --probability p --terminal won,lost
    """
    files = Files(files_among(source, policy), output, plot)
    with progress() as doing:
        doing("Reading")
        model = load_model(source, **flags)
        mdp = model.mdp
        start = model_of(mdp).starting(model.start).start_lottery()
        doing("Solving")
        if policy == "best":
            solution = value_iteration(mdp, gamma=gamma, tol=tol, sweeps=sweeps)
        else:
            solution = evaluate(mdp, given_policy(policy, mdp), gamma=gamma, tol=tol, sweeps=sweeps)
        doing("Writing")
        frame = solution.to_frame()
        files.write(frame, solution.plot)

    accuracy = f"proven to within {solution.error_bound:.2g}" if sweeps is None else f"over {counted(sweeps, 'step')}"
    where = "from the start" if len(start.target) == 1 else f"over {len(start.target):,} starting states"
    summary = [
        model.describe(),
        f"Values of {policy_name(policy)} at gamma {gamma:.12g}, {accuracy}.",
        f"Expected total {where}: {np.average(solution.values[start.target], weights=start.weight):.6g}.",
    ]
    if model.time_limit and sweeps is None:
        summary.append(f"The time limit is no part of the model; --sweeps {model.time_limit} gives the values with it.")
    report(summary, frame, frame.get_column_index("value"), files, digits=6)
