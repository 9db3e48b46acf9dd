"""Which columns of a table play which role in a log."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Self, TypedDict

import numpy as np

from .. import _checks as checks
from .._errors import InputError
from .._kernels import thread_count
from .._kernels.arrays import Array
from .._labels.columns import read_labels
from .._labels.encoding import Coded
from .._labels.labels import Label
from .._labels.roles import ColumnNames, FileRoles, Role, declared, find_columns, find_role, kinds_of, open_for
from .._labels.spelling import dropping_case, spelled_alike
from .naming import Naming
from .rows import Points, Rows
from .times import LAST_ROW, Clock, Elapsed, TimeRoles

if TYPE_CHECKING:
    from .._io import Batch, Kind, TableReader


class _LogColumns(TypedDict, total=False):
    episode: Annotated[ColumnNames, Role("What tells one episode from another.", "key", several=True)]
    state: Annotated[ColumnNames, Role("The state before the step.", "label", several=True, required=True)]
    reward: Annotated[
        str | float | Mapping[Label, float] | Elapsed | None,
        Role("A column, a number, or STATE=AMOUNT pairs.", "number", metavar="REWARD", is_list=True),
    ]
    action: Annotated[ColumnNames, Role("The action taken.", "label")]
    next_state: Annotated[ColumnNames, Role("The state after the step; else the next row's.", "label", several=True)]
    terminated: Annotated[ColumnNames, Role("True where the step finished its episode.", "flag")]
    truncated: Annotated[ColumnNames, Role("True where the recording was cut off.", "flag")]
    finished: Annotated[
        str | Iterable[Label] | None,
        Role("all, none, or the states that finished episodes end in.", metavar="WHICH", is_list=True),
    ]
    order: Annotated[
        ColumnNames, Role("Numbers or dates to sort each episode's rows by.", "time", several=True, has_default=False)
    ]
    stop_at: Annotated[
        Iterable[Label] | None, Role("Finish an episode at its first row in these.", metavar="STATES", is_list=True)
    ]
    time: Annotated[
        str | float | None,
        Role(
            "When each row's state was entered, or how long every row lasts.", "time", has_default=False, metavar="TIME"
        ),
    ]
    until: Annotated[
        Any, Role("When watching stopped: a time, a column, or last.", "time", has_default=False, metavar="TIME")
    ]
    unit: Annotated[str | None, Role("For dates, milliseconds to years.  [default: days]", metavar="UNIT")]
    time_format: Annotated[
        str | None, Role("A strftime pattern, unix, unix_ms, unix_ns, excel or number.", metavar="FORMAT")
    ]
    count: Annotated[ColumnNames, Role("How many identical episodes each stands for.", "number", has_default=False)]
    weight: Annotated[ColumnNames, Role("Each episode's survey weight.", "number", has_default=False)]
    by: Annotated[ColumnNames, Role("Estimate each group of episodes apart.", "label", has_default=False)]
    ignore_case: Annotated[bool | None, Role("Merge labels that differ only in letter case.", is_switch=True)]


class LogRoles(_LogColumns, FileRoles, total=False):
    pass


def open_log(source: Any, roles: LogRoles) -> tuple[TableReader, LogSchema]:
    reward = roles.get("reward")
    table = open_for(source, LogRoles, roles, [reward.column] if isinstance(reward, Elapsed) else [])
    return table, LogSchema.find(table, roles)


def _copied(labels: Any) -> Any:
    """A scan needs the labels again for every batch."""
    return list(labels) if isinstance(labels, Iterable) and not isinstance(labels, str) else labels


def _unpacked(states: Coded, names: list[str]) -> Coded:
    """RLlib compresses observations with LZ4, whose frames begin so, as bytes and in base 64."""
    first = states.labels[0] if len(states.labels) else None
    if isinstance(first, str | bytes) and len(first) > 20 and first[:5] in ("BCJNG", b"BCJNG", b'\x04"M\x18h'):
        raise ValueError(
            f"the column {names[0]!r} holds observations that RLlib has packed; record with"
            " output_compress_columns=[], or unpack them with ray.rllib.utils.compression.unpack_if_needed"
        )
    return states


@dataclass(frozen=True)
class LogSchema:
    """The roles, once their columns have been found in a table."""

    columns: dict[str, list[str]]
    reward: str | float | Mapping[Any, float] | Elapsed
    finished: Any
    stop_at: Any
    timing: TimeRoles
    ignore_case: bool | None

    @classmethod
    def find(cls, table: TableReader, roles: LogRoles) -> Self:
        reward: Any = roles.get("reward")
        time = roles.get("time")
        ignore_case = roles.get("ignore_case")
        if time is None and not isinstance(reward, Elapsed):
            time = table.find(table.defaults["time"]) if "time" in table.defaults else None
        checks.instance("ignore_case", False if ignore_case is None else ignore_case, bool, "True, False or None")
        given = time, roles.get("until"), roles.get("unit"), roles.get("time_format")
        timing = TimeRoles.checked(reward, *given, has_order=bool(roles.get("order")))
        is_column = reward is None or isinstance(reward, bool | str | list | tuple)
        until = timing.until
        names_column = isinstance(until, list) or (isinstance(until, str) and until != LAST_ROW and table.find(until))
        named = {
            "reward": reward if is_column else False,
            "time": False if isinstance(timing.time, float | None) else timing.time,
            "until": until if names_column else None,
        }
        columns = find_columns(table, LogRoles, {**roles, **named})
        if set(columns["by"]) & set(columns["state"]):
            raise InputError("{by} makes its column a part of the state, so leave that out of {state}")
        if is_column:
            (reward,) = find_role(table, "reward", declared(LogRoles)["reward"]._replace(required=True), reward)
        elif not isinstance(reward, Elapsed):
            reward = dict(reward) if isinstance(reward, Mapping) else checks.number("reward", reward)
        return cls(columns, reward, _copied(roles.get("finished")), _copied(roles.get("stop_at")), timing, ignore_case)

    @property
    def flag_columns(self) -> list[str]:
        return self.columns["terminated"] + self.columns["truncated"]

    def wanted(self) -> dict[str, Kind]:
        kinds = kinds_of(LogRoles, self.columns)
        if "%" in (self.timing.time_format or ""):  # read as numbers, times would lose their leading zeros
            kinds |= {name: "key" for name, kind in kinds.items() if kind == "time"}
        return kinds

    def without_time(self) -> Self:
        return replace(self, columns=self.columns | {"time": []}, reward=0.0, timing=self.timing._replace(time=None))

    def _order(self, batch: Batch, name: str) -> Array:
        """A format is that of the time or, without one, of the order's first column."""
        has_format = self.timing.time_format is not None and name == (self.columns["time"] or self.columns["order"])[0]
        return batch.times(name, self.timing.time_format if has_format else "number").values

    def _time(self, batch: Batch) -> Clock | float | None:
        if not self.columns["time"]:
            return None if self.timing.time is None else float(self.timing.time)
        until_column = next(iter(self.columns["until"]), None)
        return Clock.read(batch, self.columns["time"][0], until_column, self.timing, isinstance(self.reward, Elapsed))

    def episode_at(self, batch: Batch, row: int) -> str:
        return "/".join(checks.show(batch.value(name, row)) for name in self.columns["episode"])

    def rows(self, batch: Batch) -> Rows:
        columns = self.columns

        def states(names: list[str], allow_missing: bool) -> Any:
            if len(names) == 1 and (vectors := batch.vectors(names[0])) is not None:
                return Points(vectors)
            return _unpacked(read_labels(batch, names, allow_missing=allow_missing), names) if names else None

        def rewards() -> Any:
            if isinstance(self.reward, str):
                return batch.numbers(self.reward)
            return np.full(len(batch), self.reward) if isinstance(self.reward, float) else self.reward

        def actions() -> Any:
            is_label = columns["action"] and batch.vectors(columns["action"][0]) is None
            return read_labels(batch, columns["action"], allow_missing=True, narrow=True) if is_label else None

        readers: dict[str, Callable[[], Any]] = {
            "state": lambda: states(columns["state"], False),
            "reward": rewards,
            "action": actions,
            "next_state": lambda: states(columns["next_state"], True),
            "by": lambda: read_labels(batch, columns["by"], allow_missing=True) if columns["by"] else None,
            "terminated": lambda: batch.flags(columns["terminated"][0]) if columns["terminated"] else None,
            "truncated": lambda: batch.flags(columns["truncated"][0]) if columns["truncated"] else None,
            "episode": lambda: batch.runs(columns["episode"]) if columns["episode"] else None,
        }
        threads = thread_count()
        with ThreadPoolExecutor(threads) as pool:
            in_turn = pool.map if threads > 1 and len(batch) > 2**21 else map
            read = dict(zip(readers, in_turn(operator.call, readers.values()), strict=True))
        naming = Naming({}, batch.from_text(columns["state"][0]), self.ignore_case, Counter())
        if naming.from_text and isinstance(read["state"], Coded) and isinstance(read["next_state"], Coded):
            read["state"], read["next_state"] = spelled_alike(read["state"], read["next_state"])
        if self.ignore_case:
            read |= {role: dropping_case(c, naming.spellings) for role, c in read.items() if isinstance(c, Coded)}
        read |= {role: batch.numbers(name) for role in ("count", "weight") for name in columns[role]}
        return Rows(
            **read,
            naming=naming,
            order=[self._order(batch, name) for name in columns["order"]],
            time=self._time(batch),
            finished=self.finished,
            stop_at=self.stop_at,
            where=batch.where,
            episode_at=partial(self.episode_at, batch),
            ids_at=partial(batch.cells, columns["episode"]) if columns["episode"] else None,
            part_names=tuple(name.strip() for name in columns["by"] + columns["state"]),
        )
