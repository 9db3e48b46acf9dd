"""What every reader offers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import polars as pl

from .batch import Batch
from .origin import Origin

Kind = Literal["label", "key", "number", "flag", "time"]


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
