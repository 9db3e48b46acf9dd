"""A sheet of a workbook."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from .._checks import optional
from .._errors import InputError
from .batch import Batch
from .columns import as_text
from .files import File
from .header import SAMPLE_ROWS, Sought, without_repeated_headers
from .origin import Origin, Places
from .source import Request


class Sheet:
    """Its cells are labels as those of a CSV file are, so both give the same states."""

    def __init__(self, file: File, sheet: str | None, sought: Sought) -> None:
        excel = optional("fastexcel")
        try:
            book = excel.read_excel(file.path.read_bytes())
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError("{sheet} is {}, but {} has {}", repr(sheet), file.name, repr(book.sheet_names)[1:-1])
            head = book.load_sheet(sheet or 0, header_row=None, skip_rows=0, n_rows=SAMPLE_ROWS, dtypes="string")
            rows = [[(cell or "").strip() for cell in row] for row in head.to_polars().rows()]
            if not any(map(any, rows)):
                raise InputError("the sheet {} of {} is empty; name another with {sheet}", repr(head.name), file.name)
            at = sought.header_among(rows)
            frame = book.load_sheet(head.name, header_row=at, schema_sample_rows=None).to_polars()
        except excel.FastExcelError as error:
            raise ValueError(f"cannot read {file.name}: {str(error).partition(chr(10))[0]}") from None
        self.names = rows[at]
        self.origin = Origin(f"{file.name}, sheet {head.name!r}", is_text=True)
        frame = without_repeated_headers(
            frame.rename({name: str(i) for i, name in enumerate(frame.columns)}), self.names
        )
        is_filled = (
            pl.DataFrame(list(map(as_text, frame))).select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        )
        self._frame = frame.filter(is_filled)
        self._rows = at + 2 + np.flatnonzero(is_filled)

    def pieces(self, requests: Mapping[str, Request], rows: int | None) -> Iterator[Batch]:
        columns = {name: self._frame.to_series(each.index) for name, each in requests.items()}
        yield Batch(columns, Places.of(self.origin, self._rows))
