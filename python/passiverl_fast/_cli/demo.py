"""`passiverl demo`"""

from __future__ import annotations

import click
import numpy as np

from .. import adp, direct_utility, harmonic, sample, td, value_iteration, worlds
from .._labels.columns import frame_of, label_columns
from .._labels.labels import Labels
from .._present.tables import counted
from .report import progress, report


@click.command(short_help="Run the three learners on the textbook's 4x3 world.")
@click.option(
    "--episodes",
    metavar="N",
    type=click.IntRange(1),
    default=100_000,
    show_default=True,
    help="How many to learn from.",
)
@click.option(
    "--seed", metavar="N", type=click.IntRange(0), default=0, show_default=True, help="Of the random episodes."
)
def demo(episodes: int, seed: int) -> None:
    """Run direct utility estimation, TD and ADP on Russell and Norvig's 4x3 world, beside its true values.

    \b
    Examples:
      passiverl demo
      passiverl demo --episodes 100
    """
    with progress() as doing:
        doing("Learning")
        world = worlds.aima_4x3()
        best = value_iteration(world)
        log = sample(world, best.policy, episodes=episodes, seed=seed)
        learned = {
            "direct": direct_utility(log).values,
            "td": td(log, alpha=harmonic(60)).values,
            "adp": (by_adp := adp(log)).values,
        }
    errors = (f"{name} {np.sqrt(np.nanmean((values - best.values) ** 2)):.4f}" for name, values in learned.items())
    summary = [
        f"The 4x3 world under its best policy: {counted(episodes, 'episode')}, {counted(log.n_steps, 'step')}.",
        f"RMS error over the visited states: {', '.join(errors)}.",
    ]
    if unvisited := int((by_adp.visits == 0).sum()):
        summary.append(f"Unknown, as no episode went there: {counted(unvisited, 'state')}.")
    frame = frame_of(
        label_columns("state", Labels(np.asarray(world.states), ("column", "row"))),
        {"action": [best.policy[state] for state in world.states], "visits": by_adp.visits, "true": best.values},
        learned,
    )
    report(summary, frame, 2, digits=5)
