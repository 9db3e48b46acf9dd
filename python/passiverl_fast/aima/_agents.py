"""The passive agents. Each is called with a percept, (state, reward), and answers with its policy's action."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from .. import _checks as checks
from .._estimators.direct import Direct
from .._kernels import Backend, BackendName, select
from .._kernels.arrays import Array, StepSize, Table, TdRule
from .._kernels.update import updated
from .._labels.labels import Label, Labels, objects
from .._log.counts import pool
from .._log.data import LogData
from .._model.solving import solve
from .._model.tables import tabulate
from ._solving import Utilities
from ._step_sizes import Schedule
from ._translation import Translation

Percept = tuple[Label, float]


class PassiveAgent(ABC):
    # Override this to turn a percept into (state, reward). A builtin costs each percept less than a method does.
    update_state: Callable[..., Any] = tuple
    backend: BackendName = "native"

    def __init__(self, pi: Mapping[Label, Label], mdp: Any) -> None:
        self.pi = pi
        self.terminals = mdp.terminals
        self.gamma = checks.fraction("gamma", mdp.gamma)
        self.end_trial()

    @abstractmethod
    def __call__(self, percept: Percept) -> Label: ...

    @abstractmethod
    def learn_from(self, logs: Iterable[LogData], world: Translation, backend: Backend) -> None:
        """Takes in finished trials of `world.model`, as if percept by percept."""

    def end_trial(self) -> None:
        self.s: Label = None
        self.a: Label = None


def _add_to_mean(means: Utilities, counts: dict[Label, int], state: Label, value: float, times: int = 1) -> None:
    count = counts.get(state, 0) + times
    counts[state] = count
    mean = means.get(state, value)
    means[state] = mean + (value - mean) * times / count


class PassiveDUEAgent(PassiveAgent):
    """Direct utility estimation: `U` is the mean discounted reward-to-go over all finished trials."""

    _trial: list[Percept]

    def __init__(self, pi: Mapping[Label, Label], mdp: Any) -> None:
        super().__init__(pi, mdp)
        self.mdp, self.init = mdp, mdp.init
        self._utilities: Utilities = {}
        self._visits: dict[Label, int] = {}
        self._unread: list[list[Percept]] = []

    def __call__(self, percept: Percept) -> Label:
        percept = self.update_state(percept)
        state, _ = percept
        action = None if state in self.terminals else self.pi[state]
        self._trial.append(percept)
        if action is None:
            self._unread.append(self._trial)
            self._trial, state = [], None
        self.s, self.a = state, action
        return action

    def estimate_U(self) -> Utilities:
        while self._unread:
            to_go = 0.0
            for state, reward in reversed(self._unread.pop()):
                to_go = reward + self.gamma * to_go
                _add_to_mean(self._utilities, self._visits, state, to_go)
        return self._utilities

    @property
    def U(self) -> Utilities:
        return self.estimate_U()

    def learn_from(self, logs: Iterable[LogData], world: Translation, backend: Backend) -> None:
        for log in logs:
            found = Direct(log, self.gamma, False, backend)
            for state, mean, visits in zip(
                world.states, found.reported.values.tolist(), found.counted.tolist(), strict=True
            ):
                if visits:
                    _add_to_mean(self._utilities, self._visits, state, mean, visits)

    def end_trial(self) -> None:
        super().end_trial()
        self._trial = []


class _ZeroIfUnvisited(dict[Label, float]):
    def __missing__(self, state: Label) -> float:
        return 0.0


class PassiveADPAgent(PassiveAgent):
    """Adaptive dynamic programming: `U` solves the model that the counts `Ns1_sa` and the mean rewards make.

    As in the book, a state that the policy's action has never left is worth its reward.
    """

    def __init__(self, pi: Mapping[Label, Label], mdp: Any) -> None:
        super().__init__(pi, mdp)
        self.Nsa: defaultdict[tuple[Label, Label], int] = defaultdict(int)
        self.Ns1_sa: defaultdict[tuple[Label, Label, Label], int] = defaultdict(int)
        self._rewards: Utilities = {}
        self._visits: dict[Label, int] = {}
        self._utilities: Utilities = _ZeroIfUnvisited()
        self._is_solved = True

    def __call__(self, percept: Percept) -> Label:
        state, reward = self.update_state(percept)
        _add_to_mean(self._rewards, self._visits, state, reward)
        if self.s is not None:
            self._count(self.s, self.a, state, 1)
        self._is_solved = False
        self.a = None if state in self.terminals else self.pi[state]
        self.s = None if self.a is None else state
        return self.a

    @property
    def U(self) -> Utilities:
        if not self._is_solved:
            states = list(self._rewards)
            with select(self.backend) as backend:
                values = solve(self._model(backend), None, Labels(objects(states)), self.gamma, None, backend).values
            self._utilities.update(zip(states, values.tolist(), strict=True))
            self._is_solved = True
        return self._utilities

    def _count(self, state: Label, action: Label, ahead: Label, times: int) -> None:
        self.Nsa[state, action] += times
        self.Ns1_sa[ahead, state, action] += times

    def _model(self, backend: Backend) -> Table:
        """The counts of the policy's present actions."""
        codes = {state: code for code, state in enumerate(self._rewards)}
        paid = checks.finite_numbers(
            "the reward", list(self._rewards.values()), lambda code: f"state {checks.show(list(codes)[code])}"
        )
        moves = [
            (codes[state], codes[ahead], times)
            for (ahead, state, action), times in self.Ns1_sa.items()
            if times and action == self.pi[state]
        ]
        source, target, times = np.array(moves, np.int64).reshape(-1, 3).T
        left = np.bincount(source, times, len(codes))

        def ending_in(marked: Array) -> Table:
            ends = np.flatnonzero(marked)
            here = np.append(source, ends).astype(np.int32)
            there = np.append(target, ~ends).astype(np.int32)
            return tabulate(here, 0 * here, there, np.append(times, np.ones(len(ends))), paid[here], len(codes), 1)

        table = ending_in(left == 0)
        if self.gamma < 1:
            return table
        can_end = backend.kernels.can_end(table, None, backend.threads)
        # A loop whose way out has not been seen yet would be worth an infinity, so let it end where the trial stands.
        return ending_in((left == 0) | (~can_end & (left < list(self._visits.values()))))

    def learn_from(self, logs: Iterable[LogData], world: Translation, backend: Backend) -> None:
        states = world.states
        counted = reduce(lambda a, b: pool([a, b], backend), (log.count(backend) for log in logs))
        for state, reward, visits in zip(states, world.rewards, counted.by_state.visits.tolist(), strict=True):
            if visits:
                _add_to_mean(self._rewards, self._visits, state, reward, visits)
        table = counted.table
        moves = zip(table.outcome_states().tolist(), table.target.tolist(), table.weight.tolist(), strict=True)
        for here, there, times in moves:
            if there >= 0:
                self._count(states[here], world.actions[here][0], states[there], int(times))
        self._is_solved = False


def _default_alpha(n: int) -> float:
    return 1 / (1 + n)


class PassiveTDAgent(PassiveAgent):
    """Temporal-difference learning. `alpha(n)` is the step size of a state's n-th update, by default 1 / (1 + n)."""

    r: Any

    def __init__(self, pi: Mapping[Label, Label], mdp: Any, alpha: Callable[[int], float] | None = None) -> None:
        super().__init__(pi, mdp)
        if not (alpha is None or callable(alpha)):
            raise TypeError(f"alpha must be a function of the number of visits, not {checks.show(alpha)}")
        self.alpha = alpha or _default_alpha
        self.U: Utilities = dict.fromkeys(mdp.states, 0.0)
        self.Ns: dict[Label, int] = dict.fromkeys(mdp.states, 0)

    def __call__(self, percept: Percept) -> Label:
        state, reward = self.update_state(percept)
        U, Ns, previous = self.U, self.Ns, self.s
        if not Ns[state]:
            U[state] = reward
        if previous is not None:
            n = Ns[previous] + 1
            Ns[previous] = n
            U[previous] = updated(U[previous], self.alpha(n), self.r, self.gamma, U[state])
        if state in self.terminals:
            self.s, self.a, self.r = None, None, None
        else:
            self.s, self.a, self.r = state, self.pi[state], reward
        return self.a

    def learn_from(self, logs: Iterable[LogData], world: Translation, backend: Backend) -> None:
        states = world.states
        schedule = Schedule(self.alpha)
        counts = np.array([self.Ns.get(state, 0) for state in states])
        is_seen = np.zeros(len(states), bool)
        values = np.where(counts > 0, [self.U.get(state, 0) for state in states], world.rewards).astype(np.float64)
        for log in logs:
            visits = log.by_state.visits
            updates = np.where(world.is_exit, 0, visits)
            sizes, begin = schedule.table(counts, updates)
            begin[world.is_exit] = len(sizes)  # the agent never updates an exit, so its step sizes are 0
            alpha = StepSize(table=np.append(sizes, np.zeros(len(log.steps.last))))
            values, _ = backend.kernels.td(log.steps, values, begin, TdRule(alpha, self.gamma), 1, False)
            counts = counts + updates
            is_seen = is_seen | (visits > 0)
        for code in np.flatnonzero(is_seen).tolist():
            self.U[states[code]] = float(values[code])
            self.Ns[states[code]] = int(counts[code])

    def end_trial(self) -> None:
        super().end_trial()
        self.r = None
