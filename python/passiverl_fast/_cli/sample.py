"""`passiverl sample`"""

from __future__ import annotations

import secrets
from typing import Any

import click

from .. import value_iteration
from .._api import acting
from .._present.tables import counted
from .files import Files
from .models import MODELS_HELP, files_among, load_model, model_options, n_parts
from .options import output_option, refuse_given
from .policies import given_policy, policy_name
from .report import progress, report


@click.command(short_help="Write a log of a policy acting in a model.", epilog=MODELS_HELP)
@model_options
@click.option(
    "--gamma", metavar="X", type=click.FloatRange(0, 1), help="The discount that the best policy is for.  [default: 1]"
)
@click.option(
    "--episodes", metavar="N", type=click.IntRange(1), default=1000, show_default=True, help="How many to run."
)
@click.option(
    "--max-steps", metavar="N", type=click.IntRange(1), help="Cut episodes off; else at Gymnasium's time limit."
)
@click.option("--seed", metavar="N", type=click.IntRange(0), help="Else one is drawn, and reported.")
@output_option
def sample(
    source: str,
    policy: str,
    gamma: float | None,
    episodes: int,
    max_steps: int | None,
    seed: int | None,
    output: str | None,
    **flags: Any,
) -> None:
    """Write a log of a policy acting in a model, which `passiverl estimate` reads with no flags.

    An episode that reaches --max-steps or its environment's time limit is marked truncated, not terminated.

    \b
    Examples:
      passiverl sample aima_4x3 --episodes 10000 --seed 0 --output log.parquet
      passiverl sample FrozenLake-v1 --policy uniform > log.csv
      passiverl sample outcomes.csv --policy policy.csv --max-steps 200
    """
    if policy != "best":
        refuse_given("only chooses the best policy, so it does nothing beside another --policy", gamma=gamma)
    files = Files(files_among(source, policy), output)
    seed = secrets.randbelow(10**9) if seed is None else seed
    with progress() as doing:
        doing("Reading")
        model = load_model(source, **flags)
        followed: Any
        if policy == "best":
            doing("Solving")
            followed = value_iteration(model.mdp, gamma=1.0 if gamma is None else gamma).policy
        else:
            followed = given_policy(policy, model.mdp)
        doing("Sampling")
        limit = max_steps or model.time_limit
        log = acting.sample(model.mdp, followed, episodes=episodes, seed=seed, start=model.start, max_steps=limit)
        doing("Writing")
        frame = log.to_frame()
        if (n := n_parts(model.mdp.states)) > 1:  # under the user's names, the parts would need --state
            parts = [f"state_{part}" for part in range(n)]
            next_parts = [f"next_{part}" for part in parts]
            frame.columns = ["episode", *parts, "action", "reward", *next_parts, "terminated", "truncated"]
        files.write(frame)

    cut_off = f" Cut off at {counted(limit, 'step')}: {episodes - log.n_finished:,}." if limit else ""
    summary = [
        model.describe(),
        f"Sampled {counted(episodes, 'episode')}, {counted(log.n_steps, 'step')}: {policy_name(policy)}, seed {seed}.",
        f"Finished: {log.n_finished:,}.{cut_off}",
    ]
    report(summary, frame, frame.get_column_index("action"), files)
