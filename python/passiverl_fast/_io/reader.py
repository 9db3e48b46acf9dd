"""One table, from one or more files or from a frame."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import polars as pl

from .batch import Batch
from .columns import new_categorical
from .errors import explained
from .file_names import partition_values
from .files import File
from .header import fold
from .origin import Notation
from .source import Kind, Request, Source

SOURCE_FILE = "source_file"
_XES_KEYS = {"episode": "case:concept:name", "state": "concept:name", "time": "time:timestamp"}


class TableReader:
    """The names of the columns; rows are read on demand. A file's path gives it further, constant columns."""

    def __init__(self, sources: Sequence[Source], files: Sequence[File] = ()) -> None:
        self.sources, self.files = sources, files
        self._constants: list[dict[str, Any]] = partition_values([file.given for file in files]) or [{}]
        self.names = list(sources[0].names)
        # A column that only later files have is listed too, so that its absence elsewhere is never passed over.
        for names in (*(source.names for source in sources[1:]), *self._constants):
            known = set(map(fold, self.names))
            self.names += [name for name in names if fold(name) not in known]
        for file, constants in zip(files, self._constants, strict=False):
            constants[SOURCE_FILE] = file.name
        self._looked_at: set[str] = set()
        # The columns that the format itself gives to some roles.
        self.defaults = _XES_KEYS if files and files[0].format == "xes" else {}

    def find(self, name: str) -> str | None:
        """The column of this name, whatever its case or outer spaces."""
        index = _find(name, self.names, self.sources[0])
        if index is None:
            return SOURCE_FILE if self.files and fold(name) == SOURCE_FILE else None
        return self.names[index]

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise _lacks(self.sources[0], name, self.names)
        return found

    def read(self, wanted: Mapping[str, Kind]) -> Batch:
        """All rows of these columns. A text column that is also needed as labels must be wanted as "label"."""
        return Batch.concat(list(self.pieces(wanted, None)))

    def batches(self, wanted: Mapping[str, Kind], rows: int) -> Iterator[Batch]:
        """The same rows in bounded memory. All batches but the last have that many, whichever columns are read."""
        waiting: list[Batch] = []
        count = 0
        for piece in self.pieces(wanted, rows):
            while count + len(piece) >= rows:
                yield Batch.concat([*waiting, piece.slice(0, rows - count)])
                piece = piece.slice(rows - count, len(piece))
                waiting, count = [], 0
            waiting.append(piece)
            count += len(piece)
        if count:
            yield Batch.concat(waiting)

    def pieces(self, wanted: Mapping[str, Kind], rows: int | None) -> Iterator[Batch]:
        """As the sources give them."""
        categoricals = {name: new_categorical() for name in wanted}
        plans = []  # Every file's columns are checked before any is read.
        for source, constants in zip(self.sources, self._constants, strict=True):
            requests, added = {}, {}
            for name, kind in wanted.items():
                if (index := _find(name, source.names, source)) is not None:
                    requests[name] = Request(index, kind, categoricals[name])
                elif (index := _find(name, list(constants), source)) is not None:
                    added[name] = list(constants.values())[index]
                else:
                    raise _lacks(source, name, source.names)
            plans.append((source, requests or {"": Request(0, "key", new_categorical())}, added))
        for source, requests, added in plans:
            source.origin.look_ahead = None if rows is None else self._look_ahead
            with explained(f"cannot read {_title(source)}"):
                for piece in source.pieces(requests, rows):
                    repeated = {name: pl.repeat(value, len(piece), eager=True) for name, value in added.items()}
                    yield piece.with_columns(repeated)

    def _look_ahead(self, name: str) -> tuple[Iterator[Batch], list[Notation]]:
        """All of a column, the first time that it is asked for, and how each file writes it."""
        is_new = name not in self._looked_at
        self._looked_at.add(name)
        pieces = TableReader.pieces(self, {name: "key"}, 1_000_000) if is_new else iter(())
        return pieces, [source.origin.notation(name) for source in self.sources]


def _title(source: Source) -> str:
    return source.origin.name or "the table"


def _find(name: str, names: list[str], source: Source) -> int | None:
    matches = [index for index, each in enumerate(names) if each == name]
    matches = matches or [index for index, each in enumerate(names) if fold(each) == fold(name)]
    if len(matches) > 1:
        raise ValueError(f"{_title(source)} has more than one column {name!r}: {[names[index] for index in matches]!r}")
    return matches[0] if matches else None


def _lacks(source: Source, name: str, names: list[str]) -> ValueError:
    return ValueError(f"{_title(source)} has no column {name!r}; its columns are {', '.join(map(repr, names))}")
