"""Excel and OpenDocument workbooks, read by calamine."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..._arguments.tables import quote
from ..._runtime.optional import require
from .._names import Names
from .arrow import pa
from .grid import HEAD_ROWS, Grid, find_header
from .table import Batch, Table, naming_file

calamine = require("python_calamine", "cli")


@contextmanager
def open_workbook(arguments: argparse.Namespace, wanted: Sequence[str]) -> Iterator[Table]:
    path, mark = arguments.table, arguments.decimal or "."
    with open(path, "rb") as file, naming_file(path, "a workbook", calamine.CalamineError):
        book = calamine.CalamineWorkbook.from_filelike(file)
        values = _read_sheet(_choose_sheet(book, arguments, wanted))
    grid = Grid(path, ([_as_text(value, mark) for value in row] for row in values), wanted)

    def read(size: int) -> Iterator[Batch]:
        (text, rows), *_ = grid.batches(len(values) + 1)  # as one batch, so that each column has one type
        cells = ([values[row - 1][position] for row in rows] for position in grid.positions)
        whole = pa.record_batch(list(map(_typed, cells, text)), names=grid.names)
        for start in range(0, max(len(rows), 1), size):
            yield Batch(whole.slice(start, size).columns, rows[start : start + size])

    yield Table(path, grid.names, read, decimal=arguments.decimal, has_header=grid.has_header)


def _choose_sheet(book: Any, arguments: argparse.Namespace, wanted: Sequence[str]) -> Any:
    """The sheet asked for, or the visible one with the wanted names, or else the only one that is not empty."""
    if arguments.sheet is not None:
        return book.get_sheet_by_index(*Names(arguments.table, "sheet", book.sheet_names).find([arguments.sheet]))
    shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
    sheets = [
        book.get_sheet_by_name(about.name) for about in book.sheets_metadata if (about.typ, about.visible) == shown
    ]
    heads = ([[_as_text(value, ".") for value in row] for row in _read_sheet(sheet, HEAD_ROWS)] for sheet in sheets)
    matching = [sheet for sheet, head in zip(sheets, heads, strict=True) if find_header(head, wanted) is not None]
    choices = matching or [sheet for sheet in sheets if sheet.height] or [book.get_sheet_by_index(0)]
    if len(choices) > 1:
        names = quote([sheet.name for sheet in choices])
        cause = "each has" if matching else "none has"
        raise ValueError(f"{arguments.table} has the sheets {names}, and {cause} {quote(wanted)}; give --sheet")
    return choices[0]


def _read_sheet(sheet: Any, n_rows: int | None = None) -> list[list[Any]]:
    """Rows from the sheet's first on, so that they keep their numbers. #DIV/0! must not pass for an empty cell."""
    return list(sheet.to_python(skip_empty_area=False, nrows=n_rows, preserve_errors=True, empty_as_none=True))


def _as_text(value: Any, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    return "" if value is None else str(getattr(value, "value", value))


def _typed(values: list[Any], text: Any) -> Any:
    """A column of numbers, dates or truth values as such, and any other as its text."""
    kinds = {float if type(value) is int else type(value) for value in values if value is not None}
    if len(kinds) != 1 or any(isinstance(value, str) or hasattr(value, "value") for value in values):
        return text
    if kinds == {float} and all(value is None or (value % 1 == 0 and abs(value) < 2**53) for value in values):
        return pa.array(values).cast(pa.int64())
    return pa.array(values)
