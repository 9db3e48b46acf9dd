"""File names: globs, folders and endings."""

import errno
import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import unquote

Format = Literal["csv", "tsv", "parquet", "json", "jsonl", "arrow", "xlsx", "xes"]

STANDARD_INPUT = "-"
FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
READABLE_FORMATS: dict[str, Format] = FORMATS | {
    ".txt": "csv",
    ".tab": "tsv",
    **dict.fromkeys([".arrow", ".arrows", ".feather", ".ipc"], "arrow"),
    **dict.fromkeys([".xlsx", ".xlsm"], "xlsx"),
    ".xes": "xes",
}
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def expand(pattern: str | os.PathLike[str]) -> list[Path]:
    """The file of this name, or the files in this folder or that match this pattern, with part-2 before part-10."""
    name = os.path.expanduser(pattern)
    if os.path.isdir(name):
        matches = _in_folder(name)
    elif name == STANDARD_INPUT or os.path.exists(name):
        matches = [name]
    else:
        matches = list(filter(os.path.isfile, glob.glob(name, recursive=True)))
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "No such file", name)
    return [Path(match) for match in sorted(matches, key=natural_order)]


def expand_all(patterns: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """A file that is named twice is read once."""
    paths: dict[str, Path] = {}
    for pattern in patterns:
        for path in expand(pattern):
            paths.setdefault(os.path.realpath(path), path)
    return list(paths.values())


def _in_folder(folder: str) -> list[str]:
    """Writers of partitioned folders mark their own notes with a leading underscore or dot."""
    found = [Path(name) for name in glob.glob("**/*", root_dir=folder, recursive=True)]
    tables = [path for path in found if format_of(path) and not any(part.startswith("_") for part in path.parts)]
    names = list(filter(os.path.isfile, (os.path.join(folder, path) for path in tables)))
    if len({format_of(Path(name)) for name in names}) != 1:
        problem = "tables of several kinds" if names else "no table"
        raise ValueError(
            f"the folder {folder!r} holds {problem}; name a pattern such as {os.path.join(folder, '*.csv')!r}"
        )
    return names


def natural_order(name: str) -> tuple[list[str | int], str]:
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)], name


def format_of(path: Path) -> Format | None:
    return READABLE_FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def partition_values(paths: Sequence[Path]) -> list[dict[str, Any]]:
    """What each file's `key=value` folders say. A key's values are integers if all of them print back the same."""
    found: list[dict[str, Any]] = []
    for path in paths:
        pairs = [folder.split("=", 1) for folder in path.parent.parts if "=" in folder[1:]]
        found.append({unquote(key): None if value == _NO_VALUE else unquote(value) for key, value in pairs})
    for key in {key for values in found for key in values}:
        having = [values for values in found if values.get(key) is not None]
        if all(re.fullmatch("0|-?[1-9][0-9]{0,17}", values[key]) for values in having):
            for values in having:
                values[key] = int(values[key])
    return found
