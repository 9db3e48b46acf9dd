"""A model as flat lists of pairs and outcomes, and questions about its graph."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components

from ..arrays import Array, Choices, Codes, Flags, Floats, Table, owners, sums


class Problem(NamedTuple):
    """State `n` is the end: ending outcomes lead there, and it is worth 0."""

    n: int
    owner: Array  # the state of each pair
    pay: Floats  # each pair's mean reward
    size: Floats  # and the mean of its rewards' magnitudes
    pair: Array  # the pair of each outcome
    to: Array
    probability: Floats

    @classmethod
    def of(cls, table: Table, choices: Choices | None) -> Self:
        """The table, or the chain that mixes each state's choices into one pair."""
        n = table.n_states
        pair = owners(table.first_outcome)
        owner = owners(table.first_pair)
        probability = table.weight / table.pair_sums(table.weight)[pair]
        kept = np.ones(len(pair), bool)
        if choices is not None:
            probability *= np.bincount(choices.pair, choices.chance, len(owner))[pair]
            kept = np.isin(pair, choices.pair)
            owner, place = np.unique(owner[pair[kept]], return_inverse=True)
            pair = place.astype(np.int32)
            probability = probability[kept] / np.bincount(pair, probability[kept])[pair]
        paid = probability * table.reward[kept]
        to = np.where(table.target < 0, n, table.target)[kept]
        return cls(n, owner, sums(pair, paid), sums(pair, abs(paid)), pair, to, probability)

    def per_pair(self, of_outcome: Array) -> Floats:
        return sums(self.pair, of_outcome, len(self.owner))

    def keeping(self, keep: Flags) -> Self:
        rows = keep[self.pair]
        pair = (np.cumsum(keep) - 1)[self.pair[rows]]
        return type(self)(
            self.n, self.owner[keep], self.pay[keep], self.size[keep], pair, self.to[rows], self.probability[rows]
        )

    def states_with(self, pairs: Array) -> Flags:
        return np.bincount(self.owner[pairs], minlength=self.n + 1) > 0

    def acting(self) -> Flags:
        return np.bincount(self.owner, minlength=self.n + 1) > 0

    def within(self, states: Flags) -> Flags:
        """The pairs that lead only to those states."""
        return np.asarray(self.per_pair(~states[self.to]) == 0)


def search(n: int, tails: Array, heads: Array, seeds: Flags) -> Array:
    """Each node's place in a breadth-first search from the seeds, or -1 if it is not reached."""
    tails = np.append(tails, np.full(seeds.sum(), n))
    heads = np.append(heads, np.flatnonzero(seeds))
    graph = sparse.csr_array((np.ones(len(tails)), (tails, heads)), shape=(n + 1, n + 1))
    order = breadth_first_order(graph, n, return_predecessors=False)[1:]
    place = np.full(n, -1)
    place[order] = np.arange(len(order))
    return place


def head_for(model: Problem, goal: Flags, allowed: Flags) -> tuple[Flags, Array]:
    """The states that can reach the goal by allowed pairs, and for those outside it a pair that leads closer."""
    usable = allowed[model.pair]
    source = model.owner[model.pair]
    place = search(model.n + 1, model.to[usable], source[usable], goal)
    closer = usable & (place[model.to] >= 0) & (place[model.to] < place[source]) & ~goal[source]
    progress = model.per_pair(closer * model.probability)
    policy = greedy_pairs(model, progress)
    return place >= 0, np.where((place >= 0) & ~goal, policy, -1)


def greedy_pairs(model: Problem, worth: Floats) -> Array:
    """Each state's first pair of the greatest worth, or -1."""
    order = np.lexsort((-worth, model.owner))
    states, first = np.unique(model.owner[order], return_index=True)
    policy = np.full(model.n + 1, -1)
    policy[states] = order[first]
    return policy


def loops_of(model: Problem, allowed: Flags) -> tuple[Flags, Array]:
    """The allowed pairs by which a policy can circle for ever, and a number for each state's component."""
    source = model.owner[model.pair]
    while True:
        rows = allowed[model.pair]
        graph = sparse.csr_array((np.ones(rows.sum()), (source[rows], model.to[rows])), shape=(model.n + 1,) * 2)
        component = connected_components(graph, connection="strong")[1]
        staying = allowed & (model.per_pair(component[source] != component[model.to]) == 0)
        if np.array_equal(staying, allowed):
            return allowed, component
        allowed = staying


def end_components(table: Table, allowed: Flags, threads: int) -> tuple[Flags, Codes]:
    inside, component = loops_of(Problem.of(table, None), allowed)
    return inside, np.unique(component, return_index=True)[1][component][:-1].astype(np.int32)


def can_end(table: Table, choices: Choices | None, threads: int) -> Flags:
    model = Problem.of(table, choices)
    return search(model.n + 1, model.to, model.owner[model.pair], np.arange(model.n + 1) == model.n)[:-1] >= 0


def reachable(table: Table, choices: Choices | None, start: Codes, threads: int) -> Flags:
    model = Problem.of(table, choices)
    return search(model.n + 1, model.owner[model.pair], model.to, np.isin(np.arange(model.n + 1), start))[:-1] >= 0
