"""Episodes from a known model."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.episodes import Episodes
from .._data.mdp import MDP
from .._data.policy import read_policy
from .._data.recording import Recording
from .._foundations import checks
from .._foundations.labels import Labels
from .._kernels import Backend, BackendName, select
from .._kernels.arrays import NO_LIMIT, Choices, Flags, Simulation, Steps, Table
from .._kernels.sparse_lu import factorise

BYTES_PER_STEP = 20
BYTES_PER_EPISODE = 20 + BYTES_PER_STEP

# Up to this many steps, sampling is quicker than working out whether the sample would fit.
UNCHECKED_STEPS = {"native": 2**25, "python": 2**18}


def playable_table(mdp: MDP, backend: Backend) -> Table:
    """In an estimated model a step into the unknown stays put, as it does for any discount."""
    return checks.instance("mdp", mdp, MDP, "an MDP")._solvable(0.0, backend).table


def step_cap(max_steps: int | None) -> int:
    return NO_LIMIT if max_steps is None else checks.whole("max_steps", max_steps, 1)


def refuse_endless(
    table: Table, choices: Choices | None, start: Table, states: Labels, remedy: str, backend: Backend
) -> None:
    trapped: Flags = ~backend.kernels.can_end(table, choices, backend.threads) & (np.diff(table.first_pair) > 0)
    if (
        trapped.any()
        and (trapped := trapped & backend.kernels.reachable(table, choices, start.target, backend.threads)).any()
    ):
        raise ValueError(
            f"the policy may never end: it can reach {states.listing(np.flatnonzero(trapped))},"
            f" from where no episode ends; {remedy}"
        )


def simulation_of(
    mdp: MDP, policy: Any, start: Any, seed: int | None, max_steps: int | None, backend: Backend
) -> Simulation:
    table = playable_table(mdp, backend)
    choices = read_policy(policy, mdp._states, mdp._actions, table)
    return Simulation(table, choices, mdp._start_lottery(start, table), checks.seed_of(seed), step_cap(max_steps))


def mean_length(simulation: Simulation, backend: Backend) -> float:
    """Roughly the steps of an episode. A discount stands in for the cut-off, and keeps the number finite."""
    table, choices, start, _, max_steps = simulation
    counting = table._replace(reward=np.ones(len(table.reward)))
    lengths = backend.kernels.solve(counting, choices, 1 - 1 / min(max_steps, 1e13), 1.0, factorise, backend.threads)[0]
    return float(np.average(lengths[start.target], weights=start.weight))


def sample(
    mdp: MDP,
    policy: Any = None,
    *,
    episodes: int,
    seed: int | None = None,
    start: Any = None,
    max_steps: int | None = None,
    backend: BackendName = "native",
    threads: int | None = None,
) -> Episodes:
    """Episodes of a policy in a model. Episode i depends only on the model, policy, start, seed and i.

    `start` is a state or `{state: probability}`, by default the model's own. `max_steps` cuts episodes off,
    and is required if the policy may never end.
    """
    chosen, episodes = select(backend, threads), checks.whole("episodes", episodes)
    checks.room_for(BYTES_PER_EPISODE * episodes, f"{episodes:,} episodes")
    simulation = simulation_of(mdp, policy, start, seed, max_steps, chosen)
    if max_steps is None:
        refuse_endless(*simulation[:3], mdp._states, "give max_steps to cut episodes off", chosen)

    def draw(step_limit: int) -> Any:
        return chosen.kernels.sample(simulation, episodes, len(mdp._actions), step_limit, chosen.threads)

    most, unchecked = episodes * simulation.max_steps, UNCHECKED_STEPS[backend]
    room = (
        checks.free_memory() // BYTES_PER_STEP
        if most > 2**22 and episodes * (max_steps or 2**10) > 2**22
        else unchecked
    )
    arrays = draw(room if most <= room else min(room, unchecked))
    if arrays is None:
        steps = episodes * mean_length(simulation, chosen)
        checks.room_for(BYTES_PER_STEP * steps, f"{episodes:,} episodes, about {steps:.3g} steps in all,")
        if (arrays := draw(checks.free_memory() // BYTES_PER_STEP)) is None:
            raise checks.TooLarge(f"{episodes:,} episodes take more steps than fit in the free memory")
    return Episodes(Recording(Steps._make((*arrays, len(mdp._states), len(mdp._actions))), mdp._states, mdp._actions))
