"""A file that can be read more than once, and whose text is UTF-8."""

import codecs
import gzip
import io
import os
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import InputError
from .file_names import READABLE_FORMATS, STANDARD_INPUT, Format, format_of

BLOCK_BYTES = 16 << 20
HEAD_BYTES = 1 << 16
_MAX_LINES_IN_CELL = 10_000
_TEXT_FORMATS = ("csv", "tsv", "json", "jsonl")
_FIRST_BYTES: dict[bytes, Format] = {
    b"PAR1": "parquet",
    b"ARROW1": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "xlsx",
    b"<?xml": "xes",
    b"{": "jsonl",
    b"[": "json",
}


class File:
    """A pipe, or text in another encoding, is copied to a temporary file that lasts as long as this object."""

    def __init__(self, path: Path, encoding: str | None) -> None:
        is_standard_input = str(path) == STANDARD_INPUT
        self.given, self.path = path, path
        self.name = "standard input" if is_standard_input else str(path)
        self.is_pipe = is_standard_input or not path.is_file()
        if self.is_pipe:
            if is_standard_input and sys.stdin.isatty():
                raise ValueError("standard input is the terminal; pipe a table into it, or name a file")
            with nullcontext(sys.stdin.buffer) if is_standard_input else path.open("rb") as pipe:
                self._copy(pipe)
        self.format = self._format(format_of(path))
        if encoding is not None:
            if self.format not in _TEXT_FORMATS:
                raise InputError("{encoding} is for text files, which {} is not", self.name)
            try:
                with self.opened() as stream:
                    self._copy(codecs.EncodedFile(stream, "utf-8", encoding))
            except (LookupError, UnicodeError) as error:
                raise InputError("cannot read {} in the {encoding} {}: {}", self.name, repr(encoding), error) from None

    def _format(self, by_ending: Format | None) -> Format:
        if by_ending is not None:
            return by_ending
        if not self.is_pipe:
            endings = ", ".join(READABLE_FORMATS)
            raise ValueError(f"cannot read {self.name!r}: the name must end in {endings}, with or without .gz")
        with self.opened() as stream:
            start = stream.read(16).removeprefix(codecs.BOM_UTF8).lstrip()
        return next((kind for mark, kind in _FIRST_BYTES.items() if start.startswith(mark)), "csv")

    def _copy(self, stream: Any) -> None:
        handle, name = tempfile.mkstemp(prefix="passiverl-")
        weakref.finalize(self, Path(name).unlink, missing_ok=True)
        with os.fdopen(handle, "wb") as copy:
            shutil.copyfileobj(stream, copy)
        self.path = Path(name)

    @contextmanager
    def opened(self) -> Iterator[io.BufferedReader | gzip.GzipFile]:
        with self.path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file

    def blocks(self, size: int, *, skip: int = 0, prefix: bytes = b"", quoted: bool = False) -> Iterator[bytes]:
        """`prefix` plus about `size` bytes of whole lines. At least one block."""
        with self.opened() as stream:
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
                yield block

    def head(self) -> str:
        """The first lines."""
        head = next(self.blocks(HEAD_BYTES))
        if b"\0" in head:  # UTF-16 without a byte-order mark can pass for UTF-8.
            raise UnicodeError
        if not head.strip():
            raise ValueError(f"{self.name}: the file is empty")
        return head.decode()


def count_byte(block: bytes, byte: str) -> int:
    """`block.count(byte)`, several times as fast."""
    data = np.frombuffer(block, dtype=np.uint8)
    step = 1 << 18
    return sum(int(np.count_nonzero(data[start : start + step] == ord(byte))) for start in range(0, len(data), step))
