"""Counting outcomes and adding up returns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..arrays import Codes, Flags, Floats, Integers, Steps, Table, offsets_of
from .steps import Step, discounts_of, episodes_of


def count(steps: Steps, threads: int) -> Table:
    return tabulate(((step, 1.0) for episode in episodes_of(steps) for step in episode), steps.n_states)


def merge_counts(
    state: Codes,
    action: Codes,
    target: Codes,
    weight: Floats,
    reward: Floats,
    n_states: int,
    n_actions: int,
    threads: int,
) -> Table:
    steps = zip(state.tolist(), action.tolist(), reward.tolist(), target.tolist(), strict=True)
    return tabulate(zip(steps, weight.tolist(), strict=True), n_states)


def tabulate(weighted_steps: Iterable[tuple[Step, float]], n_states: int) -> Table:
    times: defaultdict[tuple[int, int, int], float] = defaultdict(float)
    paid: defaultdict[tuple[int, int, int], float] = defaultdict(float)
    for (state, action, reward, target), weight in weighted_steps:
        times[state, action, target] += weight
        paid[state, action, target] += weight * reward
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


def rewards_to_go(episode: list[Step], discounts: Sequence[float], tail: float = 0.0) -> Iterator[tuple[int, float]]:
    """Each visit's state and return, last visit first."""
    to_go = 0.0
    for t in reversed(range(len(episode))):
        state, _, reward, _ = episode[t]
        to_go = reward + (tail if t == len(episode) - 1 else discounts[t] * to_go)
        yield state, to_go


def _completed_returns(steps: Steps, stop: Integers, tail: Floats, gamma: float) -> Iterator[list[tuple[int, float]]]:
    discounts = discounts_of(steps, gamma)
    for e, episode in enumerate(episodes_of(steps)):
        begin = steps.offsets[e]
        counted, extra = (episode[: stop[e] - begin], float(tail[e])) if len(stop) else (episode, 0.0)
        yield list(rewards_to_go(counted, discounts[begin : begin + len(counted)], extra))


def sum_returns(
    steps: Steps, stop: Integers, tail: Floats, gamma: float, first_visit: bool, threads: int
) -> tuple[Floats, Integers, Floats]:
    total = [0.0] * steps.n_states
    visits = [0] * steps.n_states
    of_episodes = []
    for episode in _completed_returns(steps, stop, tail, gamma):
        of_episodes.append(episode[-1][1] if episode else 0.0)
        for state, to_go in dict(episode).items() if first_visit else episode:
            total[state] += to_go
            visits[state] += 1
    return (
        np.array(total, np.float64),
        np.array(visits if first_visit else [], np.int64),
        np.array(of_episodes, np.float64),
    )


def recurrence(rows: Floats, factor: Floats) -> Floats:
    out = rows.copy()
    for i in np.flatnonzero(factor[1:]) + 1:
        out[i] += factor[i] * out[i - 1]
    return out


def returns(steps: Steps, stop: Integers, tail: Floats, gamma: float, threads: int) -> tuple[Floats, float, float]:
    found = np.zeros(len(steps.state))
    for begin, to_go in zip(steps.offsets, _completed_returns(steps, stop, tail, gamma), strict=False):
        found[begin : begin + len(to_go)] = [value for _, value in reversed(to_go)]
    return found, min(found, default=0.0), max(found, default=0.0)


def first_visits(steps: Steps, threads: int) -> Flags:
    is_first = []
    for episode in episodes_of(steps):
        seen = set()
        for state, *_ in episode:
            is_first.append(state not in seen)
            seen.add(state)
    return np.array(is_first, bool)
