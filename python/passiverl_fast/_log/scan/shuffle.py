"""Having Dask bring each episode's rows into one partition."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import polars as pl
from dask.base import compute
from dask.delayed import delayed

from ..._errors import InputError
from ..._io import Batch, TableReader, open_table
from ..._io.file_names import natural_order
from ..._io.frames import ForeignFrame
from ..._io.origin import Origin
from ..._kernels.arrays import Array
from ..roles import LogSchema
from .batches import flagged
from .interleaving import BatchEpisodes

_EPISODE, _PLACE = "passiverl episode", "passiverl place"
_ROW_BITS = 40
_SAY_THE_ORDER = "name a column to sort by with {order} or {time}"


@dataclass
class _Partitions(Origin):
    """Names a row by where it was before the shuffle."""

    places: Array = field(kw_only=True)

    def where(self, row: int) -> str:
        partition, number = divmod(int(self.places[row]), 1 << _ROW_BITS)
        return f"partition {partition}, row {number}"


def by_episode(frame: Any, schema: LogSchema) -> list[Any]:
    """Delayed partitions of whole episodes, for `in_source_order`."""
    frame = frame[[name for name in frame.columns if str(name) in schema.wanted()]]
    parts = list(enumerate(frame.to_delayed()))
    flags_before = [0] * len(parts)
    if not schema.columns["episode"]:  # an episode is then known by the number of flags before it
        counting = [delayed(partial(_count_flags, schema, n))(part) for n, part in parts]
        flags_before = [0, *accumulate(compute(*counting))]  # type: ignore[no-untyped-call]
    hashing = _hash_sample()
    marked = [delayed(partial(_marked, schema, n, flags_before[n], hashing))(part) for n, part in parts]
    with dask.config.set({"dataframe.convert-string": False}):  # or labels of any other type would become text
        joined = dd.from_delayed(marked, meta=frame._meta.assign(**{_EPISODE: 0, _PLACE: 0}), verify_meta=False)
        # The default shuffle goes through Arrow and the disk, which is slower and cannot carry every Python object.
        return list(joined.shuffle(_EPISODE, ignore_index=True, shuffle_method="tasks").to_delayed())


def has_known_order(frame: Any) -> bool:
    """Whether the partitions follow each other as the source's rows do. Dask lists part-10.csv before part-2.csv."""
    sources = [step for step in frame.expr.walk() if not step.dependencies()]
    if any(type(step).__name__ == "FromPandas" and _is_resorted(step) for step in sources):
        raise InputError("from_pandas has sorted the rows by their index; give it sort=False, or " + _SAY_THE_ORDER)
    return bool(frame.known_divisions) or not any(map(_may_be_misordered, sources))


def _may_be_misordered(source: Any) -> bool:
    """Of Dask's readers of text files. For CSV, each block's task says which file it reads."""
    if type(source).__name__ == "DelayedsExpr":
        return "read_json" in str(source.operands[0])
    if "_read_csv" not in str(source.operands[0])[:100]:
        return False
    try:
        paths = [block.args[0].path for block in source.operand("iterables")[0]]
    except (AttributeError, LookupError):
        return True
    return paths != sorted(paths, key=natural_order)


def _is_resorted(from_pandas: Any) -> bool:
    return bool(from_pandas.operand("sort")) and not from_pandas.operand("frame").index.is_monotonic_increasing


def in_source_order(part: Any, schema: LogSchema, may_span_partitions: bool) -> Batch:
    if not part[_PLACE].is_monotonic_increasing:
        part = part.take(np.argsort(part[_PLACE].to_numpy(), kind="stable"))
    if not may_span_partitions:
        first = (part[_PLACE] // (1 << _ROW_BITS)).groupby(part[_EPISODE].to_numpy()).transform("first").to_numpy()
        if (is_apart := first != part[_PLACE].to_numpy() >> _ROW_BITS).any():
            raise InputError(
                "the episode at {} also has rows in partition {}, and Dask does not know which come first; "
                + _SAY_THE_ORDER,
                _Partitions(places=part[_PLACE].to_numpy()).where(int(is_apart.argmax())),
                first[is_apart.argmax()],
            )
    return _read(part, schema, part[_PLACE].to_numpy())


def _read(part: Any, schema: LogSchema, places: Array) -> Batch:
    source = ForeignFrame(part)
    source.origin = _Partitions(places=places)
    return TableReader([source]).read(schema.wanted())


def _places(part: Any, number: int) -> Array:
    return np.arange(len(part), dtype=np.int64) + (number << _ROW_BITS)


def _count_flags(schema: LogSchema, number: int, part: Any) -> int:
    return int(flagged(schema, _read(part, schema, _places(part, number))).sum()) if len(part) else 0


def _marked(schema: LogSchema, number: int, flags_before: int, hashing: int, part: Any) -> Any:
    """Adds each row's place, and a number that all the rows of its episode share."""
    if hashing != _hash_sample():
        raise ValueError(f"a worker's Polars ({pl.__version__}) hashes differently; install one version everywhere")
    episode = places = _places(part, number)
    if len(part) and schema.columns["episode"]:
        batch = _read(part, schema, places)
        episodes = BatchEpisodes.of(batch, schema.columns["episode"])
        episode = episodes.fingerprints[:, 0][episodes.of_row]
    elif len(part):
        ends = flagged(schema, _read(part, schema, places))
        episode = flags_before + np.cumsum(ends) - ends
    return part.assign(**{_EPISODE: episode, _PLACE: places})


def _hash_sample() -> int:
    """Workers that disagreed on a fingerprint would split its episode."""
    return int(open_table(pl.DataFrame({"id": ["a"]})).read({"id": "key"}).fingerprints(["id"], [0])[0, 0])
