"""A log's counts under another policy than the one that made it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._checks import show
from .._errors import InputError
from .._kernels import building
from .._kernels.arrays import Flags, Floats, Table, owners, scattered
from .._labels.labels import Labels, UnknownLabel
from .._log.counts import Counts
from .._model.policy import Entries, choices_of, entries_of
from .._model.tables import group_by_pair


def has_action(counts: Counts) -> Flags:
    """For each pair. A row without an action, such as that of an ending, is no choice."""
    return np.asarray(counts.table.action != counts.actions.find(None))


def _by_label(policy: Any, states: Labels) -> Any:
    """An array for a model of numbered states, of which the log lacks some."""
    is_array = isinstance(policy, np.ndarray) and policy.ndim in (1, 2) and states.are_integers
    if not (is_array and states[0] >= 0 and len(states) < len(policy) > states[-1]):
        return policy
    return policy[np.asarray(states)]


def read_entries(keyword: str, policy: Any, counts: Counts) -> Entries:
    """What a policy says of the states in which the log has actions."""
    if isinstance(policy, Entries):
        return policy
    states = counts.states
    table = counts.table
    is_real = has_action(counts)
    owner = owners(table.first_pair)[is_real]
    taken = np.unique(table.action[is_real])
    sizes = building.histogram(owner, len(states))
    if isinstance(policy, str) and policy == "uniform":
        if len(lacking := np.flatnonzero((sizes > 0) & (sizes < len(taken)))):
            raise InputError(
                'a {} of "uniform" is unclear, as a log does not say which actions a state offers, and {} tried only'
                " some; give each action's probability",
                keyword,
                states.listing(lacking),
            )
        return Entries(owner, table.action[is_real], counts.actions, 1 / sizes[owner])
    if isinstance(policy, Mapping):
        keys = zip(states, counts.conventions.without_group(states), strict=True)
        found = {state: state if state in policy else inner for state, inner in keys}
        if policy and not any(key in policy for key in found.values()):
            raise InputError("the {} names none of the log's states, which are {}", keyword, states.listing())
        policy = {state: policy[key] for state, key in found.items() if key in policy}
    policy = _by_label(policy, states)
    actions = counts.actions
    if isinstance(policy, np.ndarray) and policy.ndim == 2 and actions.are_integers and policy.shape[1] > len(actions):
        actions = Labels(np.arange(policy.shape[1]))
    entries = entries_of(policy, states, actions, sizes > 0)
    code = counts.actions.find_all(entries.labels)[entries.action]
    if keyword == "policy" and not (occurs := np.isin(code, table.action)).all():
        action = entries.labels[int(entries.action[occurs.argmin()])]
        raise UnknownLabel(
            f"the policy takes the action {show(action)}; the log's actions are {counts.actions.listing(taken)}"
        )
    return entries


def with_untried(counts: Counts, entries: Entries) -> tuple[Counts, Floats]:
    """An action that a state never tried gets one outcome, which pays 0 and is a step into the unknown.

    Also returns the policy's chance of each pair.
    """
    table = counts.table
    action = counts.actions.find_all(entries.labels)[entries.action]
    is_new = building.find_pairs(table, entries.state, action) < 0
    if is_new.any():
        state = entries.state[is_new]
        zeros = np.zeros(np.count_nonzero(is_new))
        every_action = np.append(table.action[owners(table.first_outcome)], action[is_new])
        first_pair, pair_action, first_outcome, rows = group_by_pair(
            np.append(table.outcome_states(), state), every_action, len(counts.states), len(counts.actions)
        )

        def longer(column: Any, more: Any) -> Any:
            return None if column is None else np.append(column, more)[rows]

        columns = longer(table.target, state), longer(table.weight, zeros + 1), longer(table.reward, zeros)
        counts = replace(
            counts,
            table=Table(first_pair, pair_action, first_outcome, *columns),
            duration=longer(counts.duration, zeros),
            size=longer(counts.sizes, zeros),
            is_untried=longer(np.zeros(len(table.target), bool), zeros == 0),
        )
    _, pair, chance = choices_of(entries, counts.states, counts.actions, counts.table)
    return counts, scattered(chance, pair, len(counts.table.action))


def behaviour_chances(counts: Counts, behaviour: Entries | None) -> Floats:
    """For each pair: as given, or else as often as it was taken."""
    table = counts.table
    owner = owners(counts.table.first_pair)
    weight = table.pair_sums(table.weight if counts.is_untried is None else table.weight * ~counts.is_untried)
    if behaviour is None:
        return np.asarray(weight / np.where(weight > 0, counts.by_state.weight[owner], 1))
    pair = building.find_pairs(table, behaviour.state, counts.actions.find_all(behaviour.labels)[behaviour.action])
    chance = scattered(behaviour.chance[pair >= 0], pair[pair >= 0], len(weight))
    chance[~np.isin(owner, behaviour.state) & (np.bincount(owner, weight > 0)[owner] == 1)] = 1
    if (is_impossible := (weight > 0) & (chance == 0)).any():
        row = int(is_impossible.argmax())
        raise InputError(
            "the log takes the action {} in the state {}, but {behaviour} gives that no chance",
            show(counts.actions[int(table.action[row])]),
            show(counts.states[int(owner[row])]),
        )
    return chance
