"""How the learners' errors fall, episode by episode."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np

from ..arrays import NO_LIMIT, Codes, Floats, LearnerOptions, Method, Simulation, TdRule
from ..sparse_lu import factorise
from .counting import rewards_to_go, tabulate
from .learning import td_episode
from .sampling import play
from .solving import solve
from .steps import Step


def td_values(run: list[list[Step]], options: LearnerOptions, gamma: float) -> Iterator[Floats]:
    value = options.initial.tolist()
    visits = [0] * len(options.initial)
    for episode in run:
        for state, _, reward, _ in reversed(episode):
            if options.first_reward and visits[state] == 0:
                value[state] = reward
        td_episode(
            episode, value, visits, TdRule(options.alpha, gamma, options.lam, options.traces), [gamma] * len(episode)
        )
        yield np.array(value)


def direct_values(run: list[list[Step]], options: LearnerOptions, gamma: float) -> Iterator[Floats]:
    total, visits = np.zeros((2, len(options.initial)))
    for episode in run:
        for state, to_go in rewards_to_go(episode, [gamma] * len(episode)):
            total[state] += to_go
            visits[state] += 1
        yield np.where(visits > 0, total / visits, options.initial)


def adp_values(run: list[list[Step]], options: LearnerOptions, gamma: float) -> Iterator[Floats]:
    seen: list[tuple[Step, float]] = []
    for episode in run:
        seen += [((state, 0, reward, target), 1.0) for state, _, reward, target in episode]
        table = tabulate(seen, len(options.initial))
        yield np.where(np.diff(table.first_pair) > 0, solve(table, None, gamma, None, factorise, 1)[0], options.initial)


VALUES_BY = {Method.td: td_values, Method.direct: direct_values, Method.adp: adp_values}


@np.errstate(all="ignore")
def learning_curves(
    simulation: Simulation,
    learners: list[LearnerOptions],
    truth: Floats,
    scored: Codes,
    gamma: float,
    episodes: int,
    runs: int,
    threads: int,
) -> tuple[Floats, Floats]:
    played = play(simulation, NO_LIMIT)
    errors = []
    for _ in range(runs):
        run = list(islice(played, episodes))
        values = np.array(list(zip(*(VALUES_BY[each.method](run, each, gamma) for each in learners), strict=True)))
        errors.append(np.sqrt(np.mean((values[..., scored] - truth[scored]) ** 2, axis=-1)).ravel())
    return np.mean(errors, axis=0), runs * np.var(errors, axis=0)
