"""A log's columns as the user gives them, and what the user says about them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._checks import Where, at_row
from .._kernels.arrays import Array, Flags, Floats, Integers
from .._kernels.building import Runs
from .._labels.encoding import Coded, encode, encode_set, unify
from .._labels.labels import Label, Labels
from .._labels.spelling import without_case
from .matching import Match, match
from .naming import Naming
from .ordering import Direction
from .times import Clock, Elapsed


class Points(NamedTuple):
    """States that are float vectors, a row each."""

    vectors: Floats


@dataclass
class Rows:
    """In source order."""

    state: Any
    reward: Floats | Mapping[Label, float] | Elapsed
    action: Any = None
    next_state: Any = None
    terminated: Flags | None = None
    truncated: Flags | None = None
    episode: Runs | None = None
    order: list[Array] = field(default_factory=list)
    time: Clock | float | None = None
    count: Floats | None = None
    weight: Floats | None = None
    by: Coded | None = None
    finished: Any = None
    stop_at: Any = None
    states: Any = None
    where: Where = at_row
    episode_at: Where = str
    ids_at: Callable[[Integers], Mapping[str, Any]] | None = None  # the columns that name the episodes of some rows
    part_names: tuple[str, ...] = ()  # of the group and the state
    # What came to light while the rows were assembled. A scan checks it across its batches.
    naming: Naming = field(default_factory=lambda: Naming({}))
    direction: Direction = Direction()  # noqa: RUF009

    def named(self, role: str) -> list[Label]:
        given = getattr(self, role)
        return list(given if isinstance(given, Mapping) else encode_set(role, given).labels)

    def match(self, role: str, labels: Labels) -> list[Match]:
        """Of the labels that a role names. Where they were found is noted, to be checked once all rows are in."""
        named = self.named(role)
        matches = match(labels, list(map(without_case, named)) if self.naming.ignore_case else named)
        self.naming.found.update({(role, label): each.places for label, each in zip(named, matches, strict=True)})
        return matches

    def looked_at(self, purpose: str) -> Coded:
        """What `stop_at` and a mapping of rewards look at: the next state if there is one."""
        if isinstance(self.state, Points):
            raise ValueError(f"{purpose} needs states that are labels, not vectors")
        state = encode("state", self.state)
        return state if self.next_state is None else unify(encode("next_state", self.next_state), state)[0]
