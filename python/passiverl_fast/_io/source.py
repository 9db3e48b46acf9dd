"""What every reader offers, and the byte-level reading that the text formats share."""

import codecs
import gzip
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
import polars as pl

from .batch import Batch
from .origin import Origin

Kind = Literal["label", "key", "number", "flag", "time"]

BLOCK_BYTES = 16 << 20
HEAD_BYTES = 1 << 16
_MAX_LINES_IN_CELL = 10_000


@dataclass(frozen=True)
class Request:
    """One column to read from one source."""

    index: int
    kind: Kind
    categorical: pl.Categorical  # Shared by all the files and blocks, so that they stack without recoding.


class Source(Protocol):
    origin: Origin
    names: list[str]

    def pieces(self, requests: Mapping[str, Request], rows: int | None) -> Iterator[Batch]:
        """All the rows, in at least one piece. With `rows`, in bounded pieces of about that size or less."""


def count_byte(block: bytes, byte: str) -> int:
    """`block.count(byte)`, several times as fast."""
    data, step = np.frombuffer(block, dtype=np.uint8), 1 << 18
    return sum(int(np.count_nonzero(data[start : start + step] == ord(byte))) for start in range(0, len(data), step))


def read_blocks(
    path: Path, size: int, *, skip: int = 0, prefix: bytes = b"", quoted: bool = False
) -> Iterator[tuple[bytes, bool]]:
    """`prefix` plus about `size` bytes of whole lines, and whether they are the last. At least one block."""
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        if stream.peek(3).startswith(codecs.BOM_UTF8):
            skip += len(codecs.BOM_UTF8)
        stream.read(skip)
        is_last = False
        while not is_last:
            parts = [prefix, stream.read(size), stream.readline()]
            quotes = sum(count_byte(part, '"') for part in parts if b'"' in part) if quoted else 0
            # Finish a quoted cell that spans lines; a stray quote, as in 5" disk, never closes.
            while quotes % 2 and parts[-1] and len(parts) < _MAX_LINES_IN_CELL:
                parts.append(stream.readline())
                quotes += parts[-1].count(b'"')
            is_last = not stream.peek(1)
            block = b"".join(parts)
            del parts
            yield block, is_last


def read_head(path: Path) -> str:
    """The first lines of a file."""
    head, _ = next(read_blocks(path, HEAD_BYTES))
    if b"\0" in head:  # UTF-16 without a byte-order mark can pass for UTF-8.
        raise ValueError(f"{path}: the text is not UTF-8; save the file as UTF-8")
    if not head.strip():
        raise ValueError(f"{path}: the file is empty")
    return head.decode()
