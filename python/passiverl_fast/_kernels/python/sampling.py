"""Drawing episodes from a model."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from itertools import count

import numpy as np

from ..arrays import Array, Codes, Floats, Integers, Simulation, Table, offsets_of
from .steps import Step

MASK = 2**64 - 1
INCREMENT = 0x9E3779B97F4A7C15


def mix(z: int) -> int:
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 & MASK
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB & MASK
    return z ^ (z >> 31)


class Random:
    """SplitMix64 (Steele, Lea and Flood, 2014). Stream i starts from the seed's i-th output."""

    def __init__(self, seed: int, stream: int) -> None:
        self.state = mix((seed + (stream + 1) * INCREMENT) & MASK)

    def bits(self) -> int:
        self.state = (self.state + INCREMENT) & MASK
        return mix(self.state)

    def uniform(self) -> float:
        return (self.bits() >> 11) / 2**53


class AliasTable:
    """Draws an (action, reward, target) of some pairs, by Walker's alias method."""

    def __init__(self, table: Table, chances: dict[int, float]) -> None:
        self.outcomes: list[tuple[int, float, int]] = []
        probabilities = []
        for pair, chance in chances.items():
            rows = table.outcomes(pair)
            share = chance / float(np.cumsum(table.weight[rows])[-1])
            probabilities += (share * table.weight[rows]).tolist()
            action = int(table.action[pair])
            self.outcomes += [
                (action, r, t) for r, t in zip(table.reward[rows].tolist(), table.target[rows].tolist(), strict=True)
            ]
        self.keep = [p * len(probabilities) for p in probabilities]
        self.alias = list(range(len(probabilities)))
        light = [k for k, keep in enumerate(self.keep) if keep < 1]
        heavy = [k for k, keep in enumerate(self.keep) if keep >= 1]
        while light and heavy:
            taker = light.pop()
            giver = heavy.pop()
            self.alias[taker] = giver
            self.keep[giver] -= 1 - self.keep[taker]
            (light if self.keep[giver] < 1 else heavy).append(giver)

    def draw(self, random: Random) -> tuple[int, float, int]:
        k, fraction = divmod(random.bits() * len(self.outcomes) >> 32, 2**32)
        return self.outcomes[k if fraction < int(self.keep[k] * 2**32) else self.alias[k]]


def play(simulation: Simulation, step_limit: int) -> Iterator[list[Step]]:
    """Episodes 0, 1, 2 and so on, until they have taken more than `step_limit` steps."""
    table, choices, start, seed, max_steps = simulation

    @cache
    def table_of(state: int) -> AliasTable:
        rows = slice(choices.first[state], choices.first[state + 1])
        return AliasTable(table, dict(zip(choices.pair[rows].tolist(), choices.chance[rows].tolist(), strict=True)))

    start_table = AliasTable(start, {0: 1.0})
    for number in count():
        random = Random(seed, number)
        state = start_table.draw(random)[2]
        episode: list[Step] = []
        while state >= 0 and len(episode) < max_steps:
            step_limit -= 1
            if step_limit < 0:
                return
            action, reward, target = table_of(state).draw(random)
            episode.append((state, action, reward, target))
            state = target
        yield episode


def sample(
    simulation: Simulation, episodes: int, n_actions: int, step_limit: int, threads: int
) -> tuple[Integers, Codes, Array, Floats, Codes] | None:
    played = [episode for _, episode in zip(range(episodes), play(simulation, step_limit), strict=False)]
    if len(played) < episodes:
        return None
    steps = [step for episode in played for step in episode]
    return (
        offsets_of(np.array([len(episode) for episode in played], np.int64), np.int64),
        np.array([step[0] for step in steps], np.int32),
        np.array([step[1] for step in steps], np.uint8 if n_actions <= 256 else np.int32),
        np.array([step[2] for step in steps], np.float64),
        np.array([episode[-1][3] for episode in played], np.int32),
    )
