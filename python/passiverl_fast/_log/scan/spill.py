"""Keeping more than memory holds."""

from __future__ import annotations

import pickle
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Generic, TypeVar

import numpy as np

from ..._kernels import building
from ..._kernels.arrays import Array

T = TypeVar("T")


class _Writer(pickle.Pickler):
    def __init__(self, file: IO[bytes], shared_type: type | tuple[()], shared: dict[int, object]) -> None:
        super().__init__(file, pickle.HIGHEST_PROTOCOL)
        self._shared_type, self._shared = shared_type, shared

    def persistent_id(self, item: object) -> int | None:
        if not isinstance(item, self._shared_type):
            return None
        self._shared[id(item)] = item
        return id(item)


class _Reader(pickle.Unpickler):
    def __init__(self, file: IO[bytes], shared: dict[int, object]) -> None:
        super().__init__(file)
        self._shared = shared

    def persistent_load(self, key: int) -> object:
        return self._shared[key]


class Spill(Generic[T]):
    """Parts under numbered keys. Once those in memory exceed `most_bytes`, they all move to a temporary file.

    The file has no name, so it is gone however the process ends. Objects of the type `shared` stay in memory.
    """

    def __init__(self, join: Callable[[list[T]], T], most_bytes: int, shared: type | tuple[()] = ()) -> None:
        self._join, self._most_bytes = join, most_bytes
        self._shared_type = shared
        self._shared: dict[int, object] = {}
        self._held: defaultdict[int, list[T]] = defaultdict(list)
        self._held_bytes: defaultdict[int, int] = defaultdict(int)
        self._total_bytes = 0
        self._positions: defaultdict[int, list[int]] = defaultdict(list)
        self._file: IO[bytes] | None = None
        self._reading = threading.Lock()

    def add(self, key: int, part: T, n_bytes: int) -> None:
        self._held[key].append(part)
        self._held_bytes[key] += n_bytes
        self._total_bytes += n_bytes
        if self._total_bytes > self._most_bytes:
            self._write()

    def _write(self) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile(prefix="passiverl-")  # noqa: SIM115
            for key, parts in self._held.items():
                self._positions[key].append(self._file.seek(0, 2))
                _Writer(self._file, self._shared_type, self._shared).dump(self._join(parts))
            self._file.flush()
        except OSError as error:
            reason = f"{error.strerror} in the temporary folder, which the scan needs; set TMPDIR to another"
            raise OSError(error.errno, reason, tempfile.gettempdir()) from None
        self._held.clear()
        self._held_bytes.clear()
        self._total_bytes = 0

    def used_keys(self) -> list[int]:
        return sorted({*self._held, *self._positions})

    def get(self, key: int) -> T | None:
        """The key's parts, joined in the order that they came in."""
        parts: list[T] = []
        with self._reading:
            for position in self._positions.get(key, ()):
                assert self._file is not None
                self._file.seek(position)
                parts.append(_Reader(self._file, self._shared).load())
        parts += self._held.get(key, ())
        return self._join(parts) if parts else None

    def drop(self, key: int) -> None:
        self._held.pop(key, None)
        self._positions.pop(key, None)
        self._total_bytes -= self._held_bytes.pop(key, 0)

    def close(self) -> None:
        if self._file is not None:
            with suppress(OSError):  # a full disk has been reported already
                self._file.close()

    __del__ = close


def add_by_key(spill: Spill[Array], keys: Array, records: Array) -> None:
    """Each row of `records` under its own key."""
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")  # short keys sort in linear time
    offsets, used = building.find_runs(keys[order])
    for key, part in zip(used.tolist(), np.split(records.take(order, axis=0), offsets[1:-1]), strict=True):
        spill.add(key, part, part.nbytes)
