"""Policies, in each form that a user may give."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence, Sized
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import _checks as checks
from .._checks import show
from .._kernels import building
from .._kernels.arrays import Array, Choices, Codes, Flags, Floats, Table, offsets_of, owners, scattered, sums
from .._labels.encoding import encode
from .._labels.labels import Label, Labels, UnknownLabel
from .chances import SUM_TOLERANCE, is_rounded_from_one


def choices_of_pairs(pair_of_state: Codes) -> Choices:
    acting = pair_of_state >= 0
    pairs = pair_of_state[acting]
    return Choices(offsets_of(acting), pairs, np.ones(len(pairs)))


def choices_with(table: Table, chance: Floats) -> Choices:
    """From a chance for each pair."""
    pairs = np.flatnonzero(chance > 0).astype(np.int32)
    return Choices(offsets_of(chance > 0)[table.first_pair], pairs, chance[pairs])


def every_pair(table: Table, chance: Floats) -> Choices:
    return Choices(table.first_pair, np.arange(len(table.action), dtype=np.int32), chance)


class Policy(Mapping[Label, Any]):
    """A read-only mapping from each state that has an action to that action, or to `{action: probability}`."""

    def __init__(
        self, states: Labels, actions: Labels, action_of_pair: Codes, chosen: Choices | Codes | Callable[[], Codes]
    ) -> None:
        """`chosen` may be each state's pair, or a function that finds those when they are first needed."""
        self.states, self.actions, self.action_of_pair, self._chosen = states, actions, action_of_pair, chosen

    @cached_property
    def choices(self) -> Choices:
        if callable(self._chosen):
            self._chosen = self._chosen()[: len(self.states)]
        return self._chosen if isinstance(self._chosen, Choices) else choices_of_pairs(self._chosen)

    @cached_property
    def _single(self) -> dict[Label, Label]:
        """The states that take one action. It is built only for those who go through the whole policy."""
        codes = self.single_actions()
        states = np.flatnonzero(codes >= 0)
        actions = np.asarray(self.actions)[codes[states]]
        return dict(zip(self.states.take(states), actions.tolist(), strict=True))

    def single_actions(self) -> Codes:
        """Each state's action, or -1 if it takes none or several."""
        first, pair, _ = self.choices
        states = np.flatnonzero(np.diff(first) == 1)
        return scattered(self.action_of_pair[pair[first[states]]], states, len(self.states), -1)

    def __getitem__(self, state: Label) -> Any:
        if "_single" in vars(self) and state in self._single:
            return self._single[state]
        first, pair, chance = self.choices
        code = self.states.code(state)
        rows = slice(first[code], first[code + 1])
        actions = [self.actions[action] for action in self.action_of_pair[pair[rows]].tolist()]
        if not actions:
            raise UnknownLabel(f"the policy has no action for state {show(state)}")
        return actions[0] if len(actions) == 1 else dict(zip(actions, chance[rows].tolist(), strict=True))

    def __iter__(self) -> Iterator[Label]:
        if len(self._single) == len(self):
            return iter(self._single)
        return iter(self.states.take(np.flatnonzero(np.diff(self.choices.first))))

    def __len__(self) -> int:
        return int(np.count_nonzero(np.diff(self.choices.first)))

    def __repr__(self) -> str:
        shown = [f"{state!r}: {self[state]!r}" for state, _ in zip(self, range(50), strict=False)]
        return "{" + ", ".join(shown) + (", ...}" if len(self) > len(shown) else "}")


class Entries(NamedTuple):
    """A policy's actions that have a chance, each as a code among `labels`."""

    state: Codes
    action: Array
    labels: Labels
    chance: Floats


def read_policy(policy: Any, states: Labels, actions: Labels, table: Table) -> Choices:
    sizes = np.diff(table.first_pair)
    if isinstance(policy, Policy) and policy.action_of_pair is table.action and len(policy) == np.count_nonzero(sizes):
        return policy.choices
    if isinstance(policy, str) and policy == "uniform":
        return every_pair(table, 1 / np.repeat(sizes, sizes))
    return choices_of(entries_of(policy, states, actions, sizes > 0), states, actions, table)


def entries_of(policy: Any, states: Labels, actions: Labels, acts: Flags) -> Entries:
    """For the states that act."""
    state, action, labels, chance = _entries({} if policy is None else policy, states, actions, np.flatnonzero(acts))
    if not (matters := acts[state]).all():
        state, action, chance = state[matters], action[matters], chance[matters]
    _check_chances(state, chance, states)
    if not (is_taken := chance > 0).all():
        state, action, chance = state[is_taken], action[is_taken], chance[is_taken]
    return Entries(state, action, labels, chance)


def choices_of(entries: Entries, states: Labels, actions: Labels, table: Table) -> Choices:
    """A state that is left out must have only one action."""
    state, action, action_labels, chance = entries
    sizes = np.diff(table.first_pair)
    pair = building.find_pairs(table, state, actions.find_all(action_labels)[action])
    if pair.min(initial=0) < 0:
        row = int(pair.argmin())
        offered = table.action[table.first_pair[state[row]] : table.first_pair[state[row] + 1]]
        raise UnknownLabel(
            f"the policy takes the action {show(action_labels[int(action[row])])} in state"
            f" {show(states[int(state[row])])},"
            f" whose actions are {actions.listing(offered)}"
        )
    taken = building.histogram(state, len(states))
    left_out = np.flatnonzero((taken == 0) & (sizes > 0))
    if len(undecided := left_out[sizes[left_out] > 1]):
        problem = "the policy must say which to take" if len(state) else "give a policy"
        raise ValueError(f"state {states.listing(undecided)} has a choice of actions, so {problem}")
    taken[left_out] = 1
    pair = np.append(pair, table.first_pair[left_out])
    chance = np.append(chance, np.ones(len(left_out)))
    order = slice(None) if (pair[1:] > pair[:-1]).all() else np.argsort(pair)
    return Choices(offsets_of(taken), pair[order], chance[order])


def _check_chances(state: Codes, chance: Floats, states: Labels) -> None:
    """Renormalises them in place."""
    if not (is_valid := (chance >= 0) & (chance <= 1 + SUM_TOLERANCE)).all():
        row = int(is_valid.argmin())
        raise ValueError(f"the policy has the probability {chance[row]} in state {show(states[int(state[row])])}")
    if (state[1:] > state[:-1]).all() and (chance == 1).all():
        return
    by_state = sums(state, chance)
    totals = by_state[state]
    if (is_off := ~is_rounded_from_one(chance, state, by_state)[state]).any():
        row = int(is_off.argmax())
        raise ValueError(
            f"the policy's probabilities in state {show(states[int(state[row])])} sum to {totals[row]:.10g}, not 1"
        )
    chance /= totals


def _entries(policy: Any, states: Labels, actions: Labels, acting: Array) -> tuple[Codes, Array, Labels, Floats]:
    """A state, an action as a code among some labels, and a chance for each entry of a policy."""
    if isinstance(policy, Policy):  # that of another model, which may have more states
        first, pair, chance = policy.choices
        state = states.find_all(policy.states)[owners(first)]
        return state[state >= 0], policy.action_of_pair[pair][state >= 0], policy.actions, chance[state >= 0]
    if callable(policy) and not isinstance(policy, Mapping):
        policy = {state: policy(state) for state in states.take(acting)}
    if isinstance(policy, Mapping):
        return _mapping_entries(policy, states)
    if isinstance(policy, str | bytes | set) or not isinstance(policy, Sized) or getattr(policy, "ndim", 1) == 0:
        raise TypeError(f'policy must be a mapping, a function of the state, an array or "uniform", not {show(policy)}')
    if len(policy) and isinstance(policy, Sequence) and isinstance(policy[0], Policy):
        raise TypeError("this call takes one rule for all steps, not a rule for each; give policy[0], or another one")
    if len(policy) != len(states):
        raise ValueError(f"the policy has {len(policy):,} entries, but the model has {len(states):,} states")
    everyone = np.arange(len(states), dtype=np.int32)
    first_entry = policy[0] if isinstance(policy, list | tuple) else None
    is_row = isinstance(first_entry, list | np.ndarray) or (
        isinstance(first_entry, tuple) and not any(isinstance(a, tuple) for a in actions)
    )
    if not is_row and getattr(policy, "ndim", 1) == 1:
        action = encode("policy", policy).with_none()
        return everyone, action.codes, action.labels, np.ones(len(states))
    chances = np.array(policy, np.float64)
    if chances.shape != (len(states), len(actions)):
        raise ValueError(
            f"a policy of probabilities must have the shape {(len(states), len(actions))}, not {chances.shape}"
        )
    return np.repeat(everyone, len(actions)), np.tile(np.arange(len(actions)), len(states)), actions, chances.ravel()


def _mapping_entries(policy: Mapping[Label, Any], states: Labels) -> tuple[Codes, Array, Labels, Floats]:
    named = list(policy)
    taken = list(policy.values())
    chance = np.ones(len(policy))
    if any(issubclass(kind, Mapping) for kind in set(map(type, taken))):
        mixed = [entry if isinstance(entry, Mapping) else {entry: 1.0} for entry in taken]
        named = [state for state, entry in zip(named, mixed, strict=True) for _ in entry]
        taken = [action for entry in mixed for action in entry]
        chances = [chance for entry in mixed for chance in entry.values()]
        chance = checks.finite_numbers("the policy's probability", chances, lambda row: f"state {show(named[row])}")
    state = states.find_all(named)
    if state.min(initial=0) < 0:
        raise UnknownLabel(
            f"the policy names the state {show(named[state.argmin()])}; the states are {states.listing()}"
        )
    action = encode("policy", taken).with_none()
    return state, action.codes, action.labels, chance
