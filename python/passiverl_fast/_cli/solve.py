"""`passiverl solve`"""

from __future__ import annotations

from typing import Any

import click
import numpy as np

from .. import average_reward, evaluate, value_iteration
from .._api.mdp import model_of
from .._present.tables import counted
from .files import Files
from .models import MODELS_HELP, files_among, load_model, model_options
from .options import gamma_option, output_option, plot_option, refuse_given
from .policies import given_policy, policy_name
from .report import progress, report


@click.command(short_help="Find a model's best values and policy.", epilog=MODELS_HELP)
@model_options
@gamma_option
@click.option("--tol", metavar="X", type=click.FloatRange(0, min_open=True), help="The largest error to accept.")
@click.option("--sweeps", metavar="N", type=click.IntRange(0), help="Give the textbook's iterate after this many.")
@click.option("--horizon", metavar="N", type=click.IntRange(1), help="Count only this many steps.")
@click.option("--average", is_flag=True, help="Give the long-run reward per step.")
@output_option
@plot_option
def solve(
    source: str,
    policy: str,
    gamma: float,
    tol: float | None,
    sweeps: int | None,
    horizon: int | None,
    average: bool,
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
      passiverl solve FrozenLake-v1 --horizon 100
    """
    if average:
        refuse_given("does not go with --average", gamma=None if gamma == 1 else gamma, sweeps=sweeps, horizon=horizon)
    files = Files(files_among(source, policy), output, plot)
    with progress() as doing:
        doing("Reading")
        model = load_model(source, **flags)
        mdp = model.mdp
        start = model_of(mdp).starting(model.start).start_lottery()
        doing("Solving")
        followed = None if policy == "best" else given_policy(policy, mdp)
        if average:
            solution = average_reward(mdp, followed, tol=tol)
        elif followed is None:
            solution = value_iteration(mdp, gamma=gamma, tol=tol, sweeps=sweeps, horizon=horizon)
        else:
            solution = evaluate(mdp, followed, gamma=gamma, tol=tol, sweeps=sweeps, horizon=horizon)
        doing("Writing")
        frame = solution.to_frame()
        files.write(frame, solution.plot)

    if solution.error_bound is not None:
        accuracy = f"proven to within {solution.error_bound:.2g}"
    else:
        accuracy = f"over {counted(horizon, 'step')}" if horizon else f"after {counted(sweeps or 0, 'sweep')}"
    where = "from the start" if len(start.target) == 1 else f"over {len(start.target):,} starting states"
    mean = np.average(solution.values[start.target], weights=start.weight)
    summary = [
        model.describe(),
        f"Reward per step of {policy_name(policy)} in the long run, {accuracy}."
        if average
        else f"Values of {policy_name(policy)} at gamma {gamma:.12g}, {accuracy}.",
        f"Expected {'average' if average else 'total'} {where}: {mean:.6g}.",
    ]
    if followed is None and horizon:
        summary.append("The actions are those of the first step; later steps may take others.")
    elif followed is None and sweeps is not None:
        summary.append("The actions are greedy, and need not earn these values; --horizon solves for that many steps.")
    elif model.time_limit and solution.error_bound is not None and not average:
        summary.append(
            f"The time limit is no part of the model; --horizon {model.time_limit} gives the values with it."
        )
    report(summary, frame, frame.get_column_index("value"), files, digits=6)
