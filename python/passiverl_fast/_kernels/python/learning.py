"""The temporal-difference family (Sutton and Barto, chapters 6, 9 and 12)."""

from __future__ import annotations

from collections import defaultdict
from functools import cache
from itertools import pairwise

import numpy as np

from ..arrays import Codes, Features, Flags, Floats, Integers, ShortSchedule, Steps, StepSize, Table, TdRule, TraceKind
from ..update import updated
from .sampling import AliasTable, Random
from .steps import Step, complete_steps, discounts_of

NEGLIGIBLE_TRACE = 2.0**-53


def step_size(alpha: StepSize, visit: int) -> float:
    if alpha.harmonic:
        return alpha.harmonic / (alpha.harmonic - 1 + visit)
    if 0 < len(alpha.table) < visit:
        raise ShortSchedule
    return float(alpha.table[visit - 1]) if len(alpha.table) else alpha.constant


def td_episode(
    episode: list[Step], value: list[float], visits: list[int], rule: TdRule, discounts: list[float]
) -> list[float]:
    """Returns the history. Dutch traces hold their step sizes; the others are scaled by a state's latest one."""
    is_dutch = rule.traces == TraceKind.dutch and rule.lam > 0
    history = []
    expected = None
    traces: dict[int, float] = {}
    for (state, _, reward, target), gamma in zip(episode, discounts, strict=False):
        visits[state] += 1
        alpha = step_size(rule.alpha, visits[state])
        before = value[state]
        trace = traces.get(state, 0.0)
        baseline = expected if is_dutch and expected is not None else before
        expected = value[target] if target >= 0 else 0.0
        if is_dutch:
            traces[state] = trace + (alpha - alpha * trace)
            value[state] += alpha * (baseline - before)
        else:
            traces[state] = 1 + trace * (rule.traces == TraceKind.accumulating)
        error = reward + gamma * expected - baseline
        for s, trace in traces.items():
            value[s] += trace * (error if is_dutch else step_size(rule.alpha, visits[s]) * error)
        least = NEGLIGIBLE_TRACE**2 if is_dutch else NEGLIGIBLE_TRACE
        traces = {s: faded for s, trace in traces.items() if (faded := trace * (gamma * rule.lam)) >= least}
        history += [alpha, before, reward + gamma * expected, value[state]]
    return history


def td(
    steps: Steps, initial: Floats, visits: Integers, rule: TdRule, passes: int, history: bool
) -> tuple[Floats, Floats]:
    value = initial.tolist() or [0.0] * steps.n_states
    seen = visits.tolist()
    discounts = discounts_of(steps, rule.gamma)
    updates = []
    for _ in range(passes):
        for begin, episode in zip(steps.offsets, complete_steps(steps), strict=False):
            updates += history * td_episode(episode, value, seen, rule, discounts[begin : begin + len(episode)])
    return np.array(value, np.float64), np.array(updates, np.float64)


@np.errstate(all="ignore")
def linear_td(steps: Steps, features: Features, alpha: float, gamma: float, lam: float) -> Floats:
    def phi(state: int) -> Floats:
        if features.column is None:
            return np.asarray(features.value[state])
        return np.bincount(features.column[state], features.value[state], features.total).astype(np.float64)

    weights = np.zeros(features.total)
    for episode in complete_steps(steps):
        trace = np.zeros(features.total)
        for state, _, reward, target in episode:
            error = reward + gamma * (weights @ phi(target) if target >= 0 else 0.0) - weights @ phi(state)
            trace = gamma * lam * trace + phi(state)
            weights += alpha * error * trace
    return weights


class QTable:
    def __init__(self, n_pairs: int, offered: dict[int, list[int]], alpha: StepSize, gamma: float) -> None:
        self.q = [0.0] * n_pairs
        self.visits = [0] * n_pairs
        self.offered, self.alpha, self.gamma = offered, alpha, gamma

    def best(self, target: int) -> float:
        return max((self.q[pair] for pair in self.offered.get(target, [])), default=0.0)

    def update(self, pair: int, reward: float, target: int) -> None:
        self.visits[pair] += 1
        alpha = step_size(self.alpha, self.visits[pair])
        self.q[pair] = updated(self.q[pair], alpha, reward, self.gamma, self.best(target))

    def arrays(self) -> tuple[Floats, Integers]:
        return np.array(self.q, np.float64), np.array(self.visits, np.int64)


def q_from_steps(
    steps: Steps, first_pair: Codes, alpha: StepSize, gamma: float, passes: int, threads: int
) -> tuple[Floats, Flags]:
    moves = [(s, int(first_pair[s]) + a, r, t) for episode in complete_steps(steps) for s, a, r, t in episode]
    tried = defaultdict(list)
    for state, pair in {move[:2] for move in moves}:
        tried[state].append(pair)
    table = QTable(first_pair[-1], tried, alpha, gamma)
    for _ in range(passes):
        for _, pair, reward, target in moves:
            table.update(pair, reward, target)
    q, visits = table.arrays()
    return q, visits > 0


def best_pairs(first_pair: Codes, q: Floats, threads: int) -> Codes:
    tried = ([pair for pair in range(*ends) if not np.isnan(q[pair])] for ends in pairwise(first_pair.tolist()))
    return np.array([max(pairs, key=q.__getitem__, default=-1) for pairs in tried], np.int32)


def q_by_acting(
    table: Table,
    start: Table,
    alpha: StepSize,
    gamma: float,
    epsilon: float,
    episodes: int,
    seed: int,
    max_steps: int,
    patience: int,
    threads: int,
) -> tuple[Floats, Integers]:
    offered = {s: list(range(table.first_pair[s], table.first_pair[s + 1])) for s in range(table.n_states)}
    learned = QTable(len(table.action), offered, alpha, gamma)
    start_table = AliasTable(start, {0: 1.0})
    table_of = cache(lambda pair: AliasTable(table, {pair: 1.0}))
    for number in range(episodes):
        random = Random(seed, number)
        state = start_table.draw(random)[2]
        taken = 0
        while state >= 0 and taken < max_steps:
            if taken == patience:
                raise ValueError("an episode is not ending; give max_steps to cut episodes off")
            explores = random.uniform() < epsilon
            best = learned.best(state)
            options = offered[state] if explores else [p for p in offered[state] if learned.q[p] == best]
            options = options or offered[state][:1]  # the values have overflowed, which the caller reports
            pair = options[int(random.uniform() * len(options)) if explores or len(options) > 1 else 0]
            _, reward, state = table_of(pair).draw(random)
            learned.update(pair, reward, state)
            taken += 1
    return learned.arrays()
