"""Writing files whole or not at all."""

import errno
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from .columns import as_text, is_text
from .errors import explained
from .file_names import FORMATS

_SIGN = "[-+=@\uff0d\uff0b\uff1d\uff20]"  # with their full-width forms
_INNER_FORMULA = rf'([,;\t\r\n])([ "]*{_SIGN})'
_ONLY_NUMBERS = r"^[(\[]?[-+]?[0-9.]+([,;] ?[-+]?[0-9.]+)*[)\]]?$"  # such as the label (0, -1)
_PLAIN_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"


def check_ending(path: str | os.PathLike[str]) -> None:
    """Refuse a path that `write_table` could not write to."""
    if Path(path).suffix.lower() not in FORMATS:
        raise ValueError(f"cannot write {os.fspath(path)!r}: the name must end in {', '.join(FORMATS)}")
    _target(path)


def _target(path: str | os.PathLike[str]) -> Path:
    target = Path(path).expanduser()
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "No such folder", str(target.parent))
    if target.is_dir():
        raise ValueError(f"cannot write {os.fspath(path)!r}: it is a folder")
    return target.resolve()  # Write through a link instead of replacing it.


@contextmanager
def whole_file(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same ending, which becomes `path` if the block succeeds and is removed if not."""
    target = _target(path)
    temporary = target.with_name(f".partial-{secrets.token_hex(8)}{Path(path).suffix}")
    try:
        yield temporary
        if target.exists():
            temporary.chmod(target.stat().st_mode)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """Write CSV, TSV, Parquet, JSON or JSON Lines, by the ending."""
    check_ending(path)
    file_format = FORMATS[Path(path).suffix.lower()]
    with whole_file(path) as temporary, explained(f"cannot write {os.fspath(path)!r}"):
        frame = pl.DataFrame([as_plain_text(column) if column.dtype == pl.Object else column for column in frame])
        if file_format == "parquet":
            frame.write_parquet(temporary)
        elif file_format in ("csv", "tsv"):
            for_spreadsheets(frame).write_csv(temporary, separator="," if file_format == "csv" else "\t")
        else:
            _write_json(frame, temporary, lines=file_format == "jsonl")


def as_plain_text(column: pl.Series) -> pl.Series:
    return pl.Series(column.name, [None if cell is None else str(cell) for cell in column], dtype=pl.String)


def _disarm(texts: pl.Series) -> pl.Series:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    is_formula = texts.str.contains(rf"^\s*{_SIGN}|^[\t\r]") & ~texts.str.contains(_PLAIN_NUMBER)
    texts = ("'" + texts).zip_with(is_formula, texts) if is_formula.any() else texts
    # A spreadsheet that expects another separator starts a cell there.
    is_risky = texts.str.contains(_INNER_FORMULA) & ~texts.str.contains(_ONLY_NUMBERS)
    return texts.str.replace_all(_INNER_FORMULA, "${1}'${2}").zip_with(is_risky, texts) if is_risky.any() else texts


def for_spreadsheets(frame: pl.DataFrame) -> pl.DataFrame:
    columns = []
    for name, column in zip(_disarm(pl.Series(frame.columns, dtype=pl.String)), frame, strict=True):
        if column.dtype.is_nested():
            column = as_text(column)
        columns.append((_disarm(column.cast(pl.String)) if is_text(column) else column).alias(name))
    return pl.DataFrame(columns)


def _write_json(frame: pl.DataFrame, path: Path, *, lines: bool) -> None:
    """JSON has no NaN or infinity: unknown is null, and the infinities are "Infinity" and "-Infinity"."""
    unbounded = [column for column in frame if column.dtype.is_float() and column.is_infinite().any()]
    if not unbounded:
        (frame.write_ndjson if lines else frame.write_json)(path)
        return
    records = json.loads(frame.write_json())
    for column in unbounded:
        for row in column.is_infinite().arg_true():
            records[row][column.name] = "Infinity" if column[row] > 0 else "-Infinity"
    documents = records if lines else [records]
    path.write_text("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in documents), encoding="utf-8")
