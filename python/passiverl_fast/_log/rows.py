"""A log's columns as the user gives them, and the labels that the user names."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .._checks import Where, at_row
from .._kernels.arrays import Array, Codes, Flags, Floats
from .._labels.encoding import MISSING, Coded, encode, encode_set, unify
from .._labels.labels import Label, Labels
from .._labels.roles import never_occurs
from .times import Elapsed


class Points(NamedTuple):
    """States that are float vectors, a row each."""

    vectors: Floats


@dataclass
class Rows:
    """The columns of a log, in source order, and what the user says about them."""

    state: Any
    reward: Floats | Mapping[Label, float] | Elapsed
    action: Any = None
    next_state: Any = None
    terminated: Flags | None = None
    truncated: Flags | None = None
    episode: Array | None = None
    order: list[Array] = field(default_factory=list)
    times: Array | None = None
    finished: Any = None
    stop_at: Any = None
    states: Any = None
    where: Where = at_row
    episode_at: Where = str
    unmatched: list[tuple[str, Label]] = field(default_factory=list)  # named labels that did not occur


def refuse_unmatched(unmatched: list[tuple[str, Label]], states: Labels | Points) -> None:
    if unmatched:
        role, label = unmatched[0]
        raise never_occurs(role, label, states.listing() if isinstance(states, Labels) else "vectors")


def match(rows: Rows, role: str, named: list[Label], labels: Labels) -> Codes:
    codes = labels.find_printed(named)
    rows.unmatched += [(role, label) for label, code in zip(named, codes, strict=True) if code < 0]
    return codes


def per_label(labels: Labels, codes: Codes, values: Any) -> Array:
    """An array to look codes up in: `values` at `codes` and zero elsewhere, also for a missing label."""
    table = np.zeros(len(labels) + 1, np.asarray(values).dtype)
    table[codes] = values
    table[MISSING] = 0
    return table


def marks(rows: Rows, role: str, listed: Any, labels: Labels) -> Flags:
    return per_label(labels, match(rows, role, list(encode_set(role, listed).labels), labels), True)


def matched_column(rows: Rows, purpose: str) -> Coded:
    """What `stop_at` and a mapping of rewards look at: the next state if there is one."""
    if isinstance(rows.state, Points):
        raise ValueError(f"{purpose} needs states that are labels, not vectors")
    state = encode("state", rows.state)
    return state if rows.next_state is None else unify(encode("next_state", rows.next_state), state)[0]
