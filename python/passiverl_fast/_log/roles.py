"""Which columns of a table play which role in a log."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Self, TypedDict

import numpy as np

from .. import _checks as checks
from .._kernels import thread_count
from .._labels.columns import read_labels
from .._labels.labels import Label
from .._labels.roles import ColumnNames, Role, declared, find_columns, find_role, kinds_of
from .ordering import integer_keys
from .rows import Points, Rows
from .times import Elapsed

if TYPE_CHECKING:
    from .._io import Batch, Kind, TableReader


class LogRoles(TypedDict, total=False):
    episode: Annotated[ColumnNames, Role("What tells one episode from another.", "key", several=True)]
    state: Annotated[ColumnNames, Role("The state before the step.", "label", several=True, required=True)]
    reward: Annotated[
        str | float | Mapping[Label, float] | Elapsed | None,
        Role("A column, a number, or STATE=AMOUNT pairs.", "number", metavar="REWARD"),
    ]
    action: Annotated[ColumnNames, Role("The action taken.", "label")]
    next_state: Annotated[ColumnNames, Role("The state after the step; else the next row's.", "label", several=True)]
    terminated: Annotated[ColumnNames, Role("True where the step finished its episode.", "flag")]
    truncated: Annotated[ColumnNames, Role("True where the recording was cut off.", "flag")]
    finished: Annotated[
        str | Iterable[Label] | None, Role("all, none, or the states that finished episodes end in.", metavar="WHICH")
    ]
    order: Annotated[
        ColumnNames, Role("Numbers or dates to sort each episode's rows by.", "time", several=True, has_default=False)
    ]
    stop_at: Annotated[Iterable[Label] | None, Role("Finish an episode at its first row in these.", metavar="STATES")]


def _copied(labels: Any) -> Any:
    """A scan needs the labels again for every batch."""
    return list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else labels


@dataclass(frozen=True)
class LogSchema:
    """The roles, once their columns have been found in a table."""

    columns: dict[str, list[str]]
    reward: str | float | Mapping[Any, float] | Elapsed
    finished: Any
    stop_at: Any

    @classmethod
    def find(cls, table: TableReader, roles: LogRoles) -> Self:
        reward: Any = roles.get("reward")
        is_column = reward is None or isinstance(reward, bool | str | list | tuple)
        columns = find_columns(table, LogRoles, {**roles, "reward": reward if is_column else False})
        if is_column:
            (reward,) = find_role(table, "reward", declared(LogRoles)["reward"]._replace(required=True), reward)
        elif isinstance(reward, Elapsed):
            reward = Elapsed(table.require(reward.column), reward.unit, reward.until)
        else:
            reward = dict(reward) if isinstance(reward, Mapping) else checks.number("reward", reward)
        return cls(columns, reward, _copied(roles.get("finished")), _copied(roles.get("stop_at")))

    @property
    def flag_columns(self) -> list[str]:
        return self.columns["terminated"] + self.columns["truncated"]

    def wanted(self) -> dict[str, Kind]:
        times = [self.reward.column] if isinstance(self.reward, Elapsed) else []
        return kinds_of(LogRoles, self.columns | {"order": self.columns["order"] + times})

    def rows(self, batch: Batch) -> Rows:
        columns = self.columns

        def states(names: list[str], allow_missing: bool) -> Any:
            if len(names) == 1 and (vectors := batch.vectors(names[0])) is not None:
                return Points(vectors)
            return read_labels(batch, names, allow_missing=allow_missing) if names else None

        def episode_at(row: int) -> str:
            return "/".join(checks.show(batch.value(name, row)) for name in columns["episode"])

        def rewards() -> Any:
            if isinstance(self.reward, str):
                return np.require(
                    batch.numbers(self.reward), requirements=["C", "A", "O"]
                )  # never a view of the source
            return np.full(len(batch), self.reward) if isinstance(self.reward, float) else self.reward

        def actions() -> Any:
            is_label = columns["action"] and batch.vectors(columns["action"][0]) is None
            return read_labels(batch, columns["action"], allow_missing=True) if is_label else None

        readers: dict[str, Callable[[], Any]] = {
            "state": lambda: states(columns["state"], False),
            "reward": rewards,
            "action": actions,
            "next_state": lambda: states(columns["next_state"], True),
            "terminated": lambda: batch.flags(columns["terminated"][0]) if columns["terminated"] else None,
            "truncated": lambda: batch.flags(columns["truncated"][0]) if columns["truncated"] else None,
            "episode": lambda: integer_keys("episode", batch.keys(columns["episode"])) if columns["episode"] else None,
        }
        threads = thread_count()
        with ThreadPoolExecutor(threads) as pool:
            in_turn = pool.map if threads > 1 and len(batch) > 2**21 else map
            read = list(in_turn(operator.call, readers.values()))
        return Rows(
            **dict(zip(readers, read, strict=True)),
            order=[batch.times(name) for name in columns["order"]],
            times=batch.times(self.reward.column) if isinstance(self.reward, Elapsed) else None,
            finished=self.finished,
            stop_at=self.stop_at,
            where=batch.where,
            episode_at=episode_at,
        )
