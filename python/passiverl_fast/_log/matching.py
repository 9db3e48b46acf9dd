"""The states that a label in `finished`, `stop_at` or a mapping of rewards stands for."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._kernels.arrays import Codes, Flags, Integers
from .._labels.encoding import Coded, encode
from .._labels.labels import Label, Labels

WHOLE = -1

# For each role and label that the user named, where in the states it was found: `WHOLE`, or in which parts.
Found = dict[tuple[str, Label], frozenset[int]]


class Match(NamedTuple):
    states: Integers
    places: frozenset[int]


def _in_parts(label: Label, parts: list[Coded]) -> Match:
    codes = {place: code for place, part in enumerate(parts) if (code := part.labels.find_printed([label])[0]) >= 0}
    states = [np.flatnonzero(parts[place].codes == code) for place, code in codes.items()]
    return Match(np.concatenate([np.zeros(0, np.int64), *states]), frozenset(codes))


def match(states: Labels, named: list[Label]) -> list[Match]:
    """A label that is not a tuple matches the states that have it as a part."""
    codes = states.find_printed(named)
    parts = [encode("state", part) for part in states.parts() or []] if codes.min(initial=0) < 0 else []
    return [
        Match(np.array([code]), frozenset([WHOLE]))
        if code >= 0
        else _in_parts(label, [] if isinstance(label, tuple) else parts)
        for label, code in zip(named, codes, strict=True)
    ]


def place_among(states: Labels, matches: list[Match]) -> Codes:
    """For each state, and last for a missing one, which of the matches it is in, or -1. A whole label wins."""
    place = np.full(len(states) + 1, -1, np.int32)
    for number in sorted(range(len(matches)), key=lambda number: WHOLE in matches[number].places):
        place[matches[number].states] = number
    return place


def marks(states: Labels, named: list[Label]) -> Flags:
    return place_among(states, match(states, named)) >= 0


def merge_found(parts: list[Found]) -> Found:
    return {key: frozenset().union(*(part.get(key, ()) for part in parts)) for part in parts for key in part}
