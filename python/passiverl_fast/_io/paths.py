"""File names: globs and endings."""

import errno
import glob
import os
import re
from pathlib import Path
from typing import Literal

Format = Literal["csv", "tsv", "parquet", "json", "jsonl"]

FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_READ_ONLY_FORMATS: dict[str, Format] = {".txt": "csv", ".tab": "tsv"}


def expand(pattern: str | os.PathLike[str]) -> list[Path]:
    """The file of this name, or else the files that match it, with part-2 before part-10."""
    name = os.path.expanduser(pattern)
    if os.path.isdir(name):
        raise ValueError(f"{name!r} is a folder; name a file, or a pattern such as {os.path.join(name, '*.csv')!r}")
    matches = [name] if os.path.exists(name) else list(filter(os.path.isfile, glob.glob(name, recursive=True)))
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "No such file", name)
    return [Path(match) for match in sorted(matches, key=_natural_order)]


def _natural_order(name: str) -> tuple[list[str | int], str]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)], name


def format_to_read(path: Path) -> Format:
    formats = FORMATS | _READ_ONLY_FORMATS
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if ending not in formats:
        raise ValueError(f"cannot read {str(path)!r}: the name must end in {', '.join(formats)}, with or without .gz")
    return formats[ending]
