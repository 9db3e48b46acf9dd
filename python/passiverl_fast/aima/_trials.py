"""Running an agent in a model: percept by percept, or many trials at once."""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

from .. import _checks as checks
from .._api.mdp import model_of
from .._estimators.sampling import mean_length, refuse_endless, sample, simulation_of
from .._kernels import BackendName, select
from .._labels.labels import Label
from ._agents import PassiveADPAgent, PassiveAgent, PassiveDUEAgent, PassiveTDAgent, Percept
from ._translation import translate

Agent = Callable[[Percept], Label]

STEPS_PER_BATCH = 2**18
# Each batch costs some Python for every outcome of the model, so a large model gets larger batches.
STEPS_PER_OUTCOME = 64


def _run_trial(agent: Agent, mdp: Any, draw: Callable[[], float]) -> None:
    state = mdp.init
    while (action := agent((state, mdp.R(state)))) is not None:
        drawn = draw()
        total = 0.0
        for chance, ahead in mdp.T(state, action):  # noqa: B007
            total += chance
            if drawn < total:
                break
        if not total:
            raise ValueError(f"T({checks.show(state)}, {checks.show(action)}) has no outcomes")
        state = ahead


def run_single_trial(agent_program: Agent, mdp: Any) -> None:
    """One trial from `mdp.init`, until the agent answers None. Each move takes one number from `random`."""
    _run_trial(agent_program, mdp, random.random)


def _learns_as_built(agent: PassiveAgent) -> bool:
    built = (PassiveADPAgent.__call__, PassiveDUEAgent.__call__, PassiveTDAgent.__call__)
    return type(agent).__call__ in built and agent.update_state is PassiveAgent.update_state


def run_trials(agent: Agent, mdp: Any, n: int, seed: int | None = None, *, backend: BackendName | None = None) -> None:
    """`n` trials, sampled and learned from in bulk. A trial that the agent is in the middle of is cut off first.

    Without a `seed`, one is drawn from `random`. An agent with a `__call__` or `update_state` of its own has to see
    each percept, and so runs at the speed of `run_single_trial`. `backend` is by default the agent's.
    """
    n = checks.whole("n", n)
    seeds = random.Random(random.getrandbits(64) if seed is None else checks.seed_of(seed))
    if not n:
        return
    if isinstance(agent, PassiveAgent):
        agent.end_trial()
    if not (isinstance(agent, PassiveAgent) and _learns_as_built(agent)):
        for _ in range(n):
            _run_trial(agent, mdp, seeds.random)
        return

    def chosen(state: Label) -> list[Label]:
        return [] if state in agent.terminals or (action := agent.pi[state]) is None else [action]

    # Each state keeps only the policy's action, so "uniform" is the policy.
    world = translate(mdp, [mdp.init], chosen, mdp.R)
    model = model_of(world.model).starting({mdp.init: 1.0})
    with select(backend or agent.backend) as running:
        simulation = simulation_of(model, "uniform", 0, None)
        refuse_endless(model, simulation.choices, "run_trials needs trials that finish", running)
        steps = max(STEPS_PER_BATCH, STEPS_PER_OUTCOME * len(model.table.target))
        batch = max(1, int(steps / mean_length(simulation, running)))
        sizes = (min(batch, n - done) for done in range(0, n, batch))
        agent.learn_from(
            (sample(model, "uniform", size, seeds.getrandbits(64), None, running) for size in sizes), world, running
        )
