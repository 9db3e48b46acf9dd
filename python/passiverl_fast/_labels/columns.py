"""Between labels and the columns of tables."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from .._kernels.arrays import Array
from .encoding import Coded, combine, from_distinct
from .labels import Labels

if TYPE_CHECKING:
    import polars as pl

    from .._io import Batch


def read_labels(batch: Batch, names: list[str], *, allow_missing: bool = False, narrow: bool = False) -> Coded:
    """Labels as they are written. `as_typed` later makes integers of text that stands for them."""
    parts = [
        from_distinct(*batch.labels(name, allow_missing=allow_missing, narrow=narrow), batch.categories(name))
        for name in names
    ]
    return parts[0] if len(parts) == 1 else combine(parts, tuple(name.strip() for name in names))


def series_of(name: str, labels: Array) -> pl.Series:
    import polars as pl

    if labels.dtype != object:
        return pl.Series(name, labels)
    items = labels.tolist()
    kinds = set(map(type, items)) - {type(None)}
    if kinds == {int, float} or (
        len(kinds) <= 1
        and all(kind.__module__ in ("builtins", "datetime") for kind in kinds)
        and not kinds & {tuple, frozenset, complex, range, type, object}
    ):
        try:
            return pl.Series(name, items, pl.Float64 if float in kinds else None)
        except (OverflowError, TypeError, ValueError):  # such as integers past 128 bits
            pass
    return pl.Series(name, items, pl.Object)


def label_columns(
    role: str, labels: Labels, codes: Array | None = None, *, taken: Collection[str] = ()
) -> list[pl.Series]:
    """A column for each part of the labels, null where a code is not that of a label."""
    parts = labels.parts() if role != "action" else None
    if parts is None:
        columns = [series_of(role, np.asarray(labels))]
    else:
        names = labels.names or [f"state_{part}" for part in range(len(parts))]
        names = [f"state_{name}" if name in taken else name for name in names]
        prefix = role.removesuffix("state")
        columns = [series_of(prefix + name, part) for name, part in zip(names, parts, strict=True)]
    if codes is None:
        return columns
    import polars as pl

    places = pl.Series(codes).cast(pl.Int32)
    if len(codes) and not 0 <= codes.min() <= codes.max() < len(labels):
        places = pl.select(pl.when(places.is_between(0, len(labels) - 1)).then(places)).to_series()
    return [column.gather(places) for column in columns]


def frame_of(*columns: list[pl.Series] | dict[str, Any]) -> pl.DataFrame:
    """A frame that owns its numbers, from label columns and named arrays."""
    import polars as pl

    named = [
        group if isinstance(group, list) else [pl.Series(n, np.array(v)) for n, v in group.items()] for group in columns
    ]
    return pl.DataFrame([column for group in named for column in group])
