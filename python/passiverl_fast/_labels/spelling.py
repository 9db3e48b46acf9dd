"""Texts that spell one label in several ways: 2 and 2.0, Done and done."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np

from .._kernels import building
from .._kernels.arrays import Array, Codes
from .encoding import Coded, unify
from .labels import Label, Labels

_WHOLE = re.compile(r"(0|-?[1-9][0-9]*)(\.0)?")

# How often each text occurred, before letter case was dropped.
Spellings = Counter[str]


def caseless(text: str) -> str:
    """Full-width letters count as another case."""
    return (text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold()


def _by_part(labels: Labels, respell: Callable[[Array], Array | None]) -> tuple[Labels, Codes]:
    """New labels, of which some may have merged, and the old ones' codes. `respell` gives None to keep a part."""
    unchanged = labels, np.arange(len(labels), dtype=np.int32)
    if labels.are_integers:
        return unchanged
    is_label = np.array([label is not None for label in labels], bool)
    parts = labels.parts()
    old = parts or [np.asarray(labels)[is_label]]
    new = [respell(part) for part in old]
    if all(part is None for part in new):
        return unchanged
    columns = [(before if after is None else after).tolist() for before, after in zip(old, new, strict=True)]
    spelled = np.array(labels, object)
    spelled[is_label] = np.fromiter(zip(*columns, strict=True) if parts else columns[0], object)
    distinct, merged = building.encode_objects(spelled.tolist())
    categories = [np.array(part, object) for part in labels.categories]
    order = tuple(tuple(part if (after := respell(part)) is None else after) for part in categories)
    arranged, code = Labels.arrange(distinct, labels.names, order)
    return arranged, code[merged]


def _without_points(texts: Array) -> Array | None:
    """pandas writes 2 as 2.0 in a column that has blanks. Alone, either spelling stays as it is."""
    found = []
    for text in texts:
        if not (isinstance(text, str) and (whole := _WHOLE.fullmatch(text))):
            return None
        found.append(whole)
    return np.array([whole[1] for whole in found], object) if len({whole[2] for whole in found}) > 1 else None


def _as_integers(texts: Array) -> Array | None:
    from .._io import as_integers

    plain = _without_points(texts)
    return as_integers(texts if plain is None else plain)


def as_typed(labels: Labels) -> tuple[Labels, Codes]:
    """Labels from a text file, with integers for each part whose texts all print back the same; and their new codes."""
    return _by_part(labels, _as_integers)


def spelled_alike(state: Coded, next_state: Coded) -> list[Coded]:
    """Two columns of a text file, so that they can be compared before the whole file has been read."""
    columns = unify(state, next_state)
    labels, new_code = _by_part(columns[0].labels, _without_points)
    return [column.recoded(labels, new_code) for column in columns]


def _respelled(label: Label, spell: Callable[[str], str]) -> Label:
    if isinstance(label, tuple):
        return tuple(_respelled(part, spell) for part in label)
    return spell(label) if isinstance(label, str) else label


def _all_respelled(labels: Labels, spell: Callable[[str], str]) -> tuple[Labels, Codes]:
    return _by_part(labels, lambda part: np.fromiter((_respelled(each, spell) for each in part), object, len(part)))


def texts_in(label: Label) -> list[str]:
    if isinstance(label, tuple):
        return list(chain.from_iterable(map(texts_in, label)))
    return [label] if isinstance(label, str) else []


def without_case(label: Label) -> Label:
    return _respelled(label, caseless)


def dropping_case(column: Coded, spellings: Spellings) -> Coded:
    """Adds the column's texts to `spellings`."""
    counts = np.bincount(column.codes[column.codes >= 0], minlength=len(column.labels))
    for label, count in zip(column.labels, counts.tolist(), strict=True):
        spellings.update(dict.fromkeys(texts_in(label), count))
    return column.recoded(*_all_respelled(column.labels, caseless))


def with_case(labels: Labels, spellings: Spellings, preferred: Sequence[str]) -> tuple[Labels, Codes]:
    """Each text as the first of `preferred` spells it, or else as it was most often written."""
    ranked = [*preferred, *sorted(spellings, key=lambda text: (-spellings[text], text))]
    usual = {caseless(text): text for text in reversed(ranked)}
    return _all_respelled(labels, lambda text: usual.get(text, text))


def case_twins(labels: Labels) -> list[list[str]]:
    """The groups of texts in one part that differ only in letter case."""
    twins: list[list[str]] = []
    for part in [] if labels.are_integers else labels.parts() or [np.asarray(labels)]:
        texts = {text for text in part if isinstance(text, str)}
        if len(set(map(caseless, texts))) < len(texts):
            groups: dict[str, list[str]] = {}
            for text in sorted(texts):
                groups.setdefault(caseless(text), []).append(text)
            twins += [group for group in groups.values() if len(group) > 1]
    return twins
