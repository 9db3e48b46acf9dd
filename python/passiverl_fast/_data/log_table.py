"""Which columns of a table play which role in a log."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._foundations import checks
from .._foundations.columns import Role, find_next_state, find_role, read_labels
from .._kernels import cores
from .layout import integer_keys
from .rewards import Elapsed
from .rows import Points, Rows

if TYPE_CHECKING:
    from .._foundations.tables import Batch, Kind, Table


@dataclass(frozen=True)
class Roles:
    episode: list[str]
    state: list[str]
    reward: str | float | Mapping[Any, float] | Elapsed
    action: list[str]
    next_state: list[str]
    terminated: list[str]
    truncated: list[str]
    order: list[str]
    finished: Any
    stop_at: Any

    @classmethod
    def find(
        cls,
        table: Table,
        *,
        episode: Role = None,
        state: Role = None,
        reward: Any = None,
        action: Role = None,
        next_state: Role = None,
        terminated: Role = None,
        truncated: Role = None,
        finished: Any = None,
        order: Role = None,
        stop_at: Any = None,
    ) -> Self:
        states = find_role(table, "state", state, required=True, several=True)
        if isinstance(reward, Elapsed):
            reward = Elapsed(table.require(reward.column), reward.unit, reward.until)
        elif reward is None or isinstance(reward, bool | str | list | tuple):
            (reward,) = find_role(table, "reward", reward, required=True)
        elif not isinstance(reward, Mapping):
            reward = checks.number("reward", reward)
        return cls(
            find_role(table, "episode", episode, several=True),
            states,
            reward,
            find_role(table, "action", action),
            find_next_state(table, next_state, states),
            find_role(table, "terminated", terminated),
            find_role(table, "truncated", truncated),
            find_role(table, "order", False if order is None else order, several=True),
            finished,
            stop_at,
        )

    def wanted(self) -> dict[str, Kind]:
        """Later entries win, because a column that serves as a label must keep its text."""
        kinds: list[tuple[list[str], Kind]] = [
            (self.terminated + self.truncated, "flag"),
            ([self.reward] if isinstance(self.reward, str) else [], "number"),
            (self.order + ([self.reward.column] if isinstance(self.reward, Elapsed) else []), "time"),
            (self.episode, "key"),
            (self.state + self.next_state + self.action, "label"),
        ]
        return {name: kind for names, kind in kinds for name in names}

    def rows(self, batch: Batch) -> Rows:
        def states(names: list[str], allow_missing: bool) -> Any:
            if len(names) == 1 and (vectors := batch.vectors(names[0])) is not None:
                return Points(vectors)
            return read_labels(batch, names, allow_missing=allow_missing) if names else None

        def episode_at(row: int) -> str:
            return "/".join(checks.show(batch.value(name, row)) for name in self.episode)

        def rewards() -> Any:
            if isinstance(self.reward, str):
                return checks.finite_numbers(self.reward, batch.numbers(self.reward))
            return np.full(len(batch), self.reward) if isinstance(self.reward, float) else self.reward

        def actions() -> Any:
            is_label = self.action and batch.vectors(self.action[0]) is None
            return read_labels(batch, self.action, allow_missing=True) if is_label else None

        readers: dict[str, Callable[[], Any]] = {
            "state": lambda: states(self.state, False),
            "reward": rewards,
            "action": actions,
            "next_state": lambda: states(self.next_state, True),
            "terminated": lambda: batch.flags(self.terminated[0]) if self.terminated else None,
            "truncated": lambda: batch.flags(self.truncated[0]) if self.truncated else None,
            "episode": lambda: integer_keys("episode", batch.keys(self.episode)) if self.episode else None,
        }
        with ThreadPoolExecutor(cores()) as pool:
            columns = list((pool.map if len(batch) > 2**21 else map)(operator.call, readers.values()))
        return Rows(
            **dict(zip(readers, columns, strict=True)),
            order=[batch.times(name) for name in self.order],
            times=batch.times(self.reward.column) if isinstance(self.reward, Elapsed) else None,
            finished=self.finished,
            stop_at=self.stop_at,
            where=batch.where,
            episode_at=episode_at,
        )
