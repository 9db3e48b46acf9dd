"""Episodes from a known model."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import _checks as checks
from .._errors import InputError, TooLarge
from .._kernels import Backend
from .._kernels.arrays import NO_LIMIT, Choices, Flags, Simulation, Steps
from .._kernels.machine import free_memory
from .._kernels.sparse_lu import factorise
from .._log.data import LogData, recode_states
from .._model.assembly import Model
from .._model.policy import read_policy
from .._model.schedules import Schedule, read_schedule, unrolled

BYTES_PER_STEP = 20
BYTES_PER_EPISODE = 20 + BYTES_PER_STEP

CUT_THEM_OFF = "give {max_steps} to cut episodes off"

# Up to this many steps, sampling is quicker than working out whether the sample would fit.
UNCHECKED_STEPS = {"native": 2**25, "python": 2**18}


def step_cap(max_steps: int | None) -> int:
    return NO_LIMIT if max_steps is None else checks.whole("max_steps", max_steps, 1)


def refuse_endless(model: Model, choices: Choices | None, remedy: str, backend: Backend) -> None:
    """`remedy` is a template for `InputError`."""
    table = model.table
    trapped: Flags = ~backend.kernels.can_end(table, choices, backend.threads) & (np.diff(table.first_pair) > 0)
    if trapped.any():
        trapped &= backend.kernels.reachable(table, choices, model.start_lottery().target, backend.threads)
    if trapped.any():
        raise InputError(
            "the policy may never end: it can reach {}, from where no episode ends; " + remedy,
            model.states.listing(np.flatnonzero(trapped)),
        )


def simulation_of(model: Model, policy: Any, seed: int | None, max_steps: int | None) -> Simulation:
    choices = read_policy(policy, model.states, model.actions, model.table)
    return Simulation(model.table, choices, model.start_lottery(), checks.seed_of(seed), step_cap(max_steps))


def mean_length(simulation: Simulation, backend: Backend) -> float:
    """Roughly the steps of an episode. A discount stands in for the cut-off, and keeps the number finite."""
    table, choices, start, _, max_steps = simulation
    counting = table._replace(reward=np.ones(len(table.reward)))
    lengths = backend.kernels.solve(counting, choices, 1 - 1 / min(max_steps, 1e13), 1.0, factorise, backend.threads)[0]
    return float(np.average(lengths[start.target], weights=start.weight))


def _by_schedule(
    model: Model, schedule: Schedule, episodes: int, seed: int | None, steps: int, backend: Backend
) -> LogData:
    chain, state = unrolled(model, read_schedule(schedule, model, steps))
    log = sample(chain, None, episodes, seed, steps, backend)
    return LogData(recode_states(log.steps, state, len(model.states)), model.states, model.actions)


def sample(
    model: Model, policy: Any, episodes: int, seed: int | None, max_steps: int | None, backend: Backend
) -> LogData:
    if isinstance(policy, Schedule):
        return _by_schedule(model, policy, episodes, seed, min(step_cap(max_steps), len(policy)), backend)
    checks.room_for(BYTES_PER_EPISODE * episodes, f"{episodes:,} episodes")
    simulation = simulation_of(model, policy, seed, max_steps)
    if max_steps is None:
        refuse_endless(model, simulation.choices, CUT_THEM_OFF, backend)

    def draw(step_limit: int) -> Any:
        return backend.kernels.sample(simulation, episodes, len(model.actions), step_limit, backend.threads)

    most = episodes * simulation.max_steps
    unchecked = UNCHECKED_STEPS[backend.name]
    is_large = most > 2**22 and episodes * (max_steps or 2**10) > 2**22
    room = free_memory() // BYTES_PER_STEP if is_large else unchecked
    arrays = draw(room if most <= room else min(room, unchecked))
    if arrays is None:
        steps = episodes * mean_length(simulation, backend)
        checks.room_for(BYTES_PER_STEP * steps, f"{episodes:,} episodes, about {steps:.3g} steps in all,")
        arrays = draw(free_memory() // BYTES_PER_STEP)
    if arrays is None:
        raise TooLarge(f"{episodes:,} episodes take more steps than fit in the free memory")
    offsets, state, action, reward, last = arrays
    return LogData(
        Steps(offsets, state, action, reward, last, len(model.states), len(model.actions)), model.states, model.actions
    )
