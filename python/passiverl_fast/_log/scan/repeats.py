"""Finding a repeated fingerprint among more than memory holds."""

from __future__ import annotations

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..._kernels.arrays import Array

MAX_RECORDS = 1 << 20  # in memory at once
_WIDTH = 3  # a record is two words of fingerprint and a row number
_BITS = 6


def spill(records: Array, folder: Path, depth: int = 0) -> None:
    """Appends each record to the file that some bits of its fingerprint choose, where any twin of it goes too."""
    choice = ((records[:, 0] >> (depth * _BITS)) % (1 << _BITS)).astype(np.uint8)
    order = np.argsort(choice, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(choice[order])) + 1):
        with (folder / str(choice[group[0]])).open("ab") as file:
            file.write(records.take(group, axis=0).tobytes())


def find_repeat(folder: Path, depth: int = 0) -> tuple[int, int] | None:
    """Two rows whose spilled fingerprints are the same."""
    for path in sorted(folder.iterdir()):
        if path.stat().st_size <= 8 * _WIDTH * MAX_RECORDS or depth == 64 // _BITS:
            rows = _repeat_among(np.fromfile(path, np.uint64).reshape(-1, _WIDTH))
        else:
            rows = _repeat_in_large(path, depth + 1)
        if rows:
            return rows
    return None


def _repeat_in_large(path: Path, depth: int) -> tuple[int, int] | None:
    with TemporaryDirectory() as finer, path.open("rb") as file:
        while len(words := np.fromfile(file, np.uint64, _WIDTH * MAX_RECORDS)):
            spill(words.reshape(-1, _WIDTH), Path(finer), depth)
        return find_repeat(Path(finer), depth)


def _repeat_among(records: Array) -> tuple[int, int] | None:
    words = np.sort(records[:, 0])
    suspects = records[np.isin(records[:, 0], words[1:][words[1:] == words[:-1]])]
    suspects = suspects[np.lexsort(suspects.T[::-1])]
    twins = np.flatnonzero((suspects[1:, :2] == suspects[:-1, :2]).all(axis=1))
    return (int(suspects[twins[0], 2]), int(suspects[twins[0] + 1, 2])) if len(twins) else None
