"""Counting outcomes and adding up returns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from ..arrays import Codes, Counts, Floats, Steps, Table, offsets_of
from .steps import Step, episodes_of


def count(steps: Steps, threads: int) -> tuple[Codes, Codes, Codes, Codes, Floats, Floats]:
    return tabulate(chain.from_iterable(episodes_of(steps)), steps.n_states)


def tabulate(steps: Iterable[Step], n_states: int) -> Table:
    times: Counter[tuple[int, int, int]] = Counter()
    paid: defaultdict[tuple[int, int, int], float] = defaultdict(float)
    for state, action, reward, target in steps:
        times[state, action, target] += 1
        paid[state, action, target] += reward
    outcomes = sorted(times, key=lambda key: (key[0], key[1], max(key[2], ~key[2]), key[2] < 0))
    pairs = Counter(key[:2] for key in outcomes)
    return Table(
        offsets_of(np.bincount(np.array([state for state, _ in pairs], int), minlength=n_states)),
        np.array([action for _, action in pairs], np.int32),
        offsets_of(np.array(list(pairs.values()), int)),
        np.array([key[2] for key in outcomes], np.int32),
        np.array([times[key] for key in outcomes], np.float64),
        np.array([paid[key] / times[key] for key in outcomes], np.float64),
    )


def rewards_to_go(episode: list[Step], gamma: float, tail: float = 0.0) -> Iterator[tuple[int, float]]:
    """Each visit's state and return, last visit first."""
    for state, _, reward, _ in reversed(episode):
        to_go = reward + tail
        yield state, to_go
        tail = gamma * to_go


def sum_returns(
    steps: Steps, stop: Counts, tail: Floats, gamma: float, first_visit: bool, threads: int
) -> tuple[Floats, Counts]:
    total, visits = [0.0] * steps.n_states, [0] * steps.n_states
    for e, episode in enumerate(episodes_of(steps)):
        counted, extra = (episode[: stop[e] - steps.offsets[e]], float(tail[e])) if len(stop) else (episode, 0.0)
        returns = rewards_to_go(counted, gamma, extra)
        for state, to_go in dict(returns).items() if first_visit else returns:
            total[state] += to_go
            visits[state] += 1
    return np.array(total, np.float64), np.array(visits if first_visit else [], np.int64)


def recurrence(rows: Floats, factor: Floats) -> Floats:
    out = rows.copy()
    for i in np.flatnonzero(factor[1:]) + 1:
        out[i] += factor[i] * out[i - 1]
    return out


def agreement(steps: Steps, returns: Floats, tolerance: float) -> tuple[Counts, Counts]:
    """Boyer and Moore's majority vote, for each state."""
    episodes, lead, leader = np.zeros(steps.n_states, np.int64), np.zeros(steps.n_states, np.int64), {}
    for begin, episode in zip(steps.offsets, episodes_of(steps), strict=False):
        first_visits = {episode[t][0]: returns[begin + t] for t in reversed(range(len(episode)))}
        for state, to_go in first_visits.items():
            episodes[state] += 1
            if lead[state] == 0:
                leader[state] = to_go
            lead[state] += 1 if abs(to_go - leader[state]) <= tolerance else -1
    return episodes, lead
