"""Excel and OpenDocument workbooks, read by calamine."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from ..._arguments.tables import quote
from ..._runtime.optional import require
from .._names import Names
from .arrow import pa
from .grid import HEAD_ROWS, Grid, find_header
from .markup import Markup, read_ods, read_xlsx
from .sheet import Sheet, Uncalculated
from .table import UNCALCULATED, Batch, Table, naming_file

calamine = require("python_calamine", "cli")

_EMPTY_RESULT = b"\x03\0\0\0\0\0\xff\xff"  # of a formula in an .xls file ([MS-XLS], FormulaValue)


@contextmanager
def open_workbook(arguments: argparse.Namespace, wanted: Sequence[str]) -> Iterator[Table]:
    path, mark = arguments.table, arguments.decimal or "."
    faults = calamine.CalamineError, BadZipFile, ParseError, KeyError
    with open(path, "rb") as file, naming_file(path, "a workbook", *faults):
        sheet = _read_sheet(file, arguments, wanted)
    outline = Grid(path, sheet.as_text(mark), wanted)
    sheet.spread_across(outline.n_above, outline.positions)
    grid, values = Grid(path, sheet.as_text(mark), wanted), sheet.values

    uncalculated: dict[int, tuple[int, str]] = {}
    for i in range(grid.n_above - grid.has_header, len(values)):
        for position, column in enumerate(grid.positions):
            if type(cell := values[i][column]) is Uncalculated:
                if i < grid.n_above:
                    raise ValueError(f"{path}, row {i + 1}: the name {cell.value!r} {UNCALCULATED}")
                uncalculated.setdefault(position, (i + 1, cell.value))

    def read(size: int) -> Iterator[Batch]:
        (text, rows), *_ = grid.batches(len(values) + 1)  # as one batch, so that each column has one type
        cells = ([values[row - 1][position] for row in rows] for position in grid.positions)
        whole = pa.record_batch(list(map(_typed, cells, text)), names=grid.names)
        for start in range(0, max(len(rows), 1), size):
            yield Batch(whole.slice(start, size).columns, rows[start : start + size])

    yield Table(
        path, grid.names, read, decimal=arguments.decimal, has_header=grid.has_header, uncalculated=uncalculated
    )


def _read_sheet(file: IO[bytes], arguments: argparse.Namespace, wanted: Sequence[str]) -> Sheet:
    """The format is known by the contents, as calamine knows it: a suffix may be wrong."""
    book = calamine.CalamineWorkbook.from_filelike(file)
    file.seek(0)
    archive = ZipFile(file) if file.read(2) == b"PK" else None
    is_ods = archive is not None and "content.xml" in archive.namelist()
    sheet = _choose_sheet(book, arguments, wanted, load_merged_cells=not is_ods)
    values = _values(sheet)
    if archive and is_ods:
        return Sheet(values, read_ods(archive, sheet.name, sheet.end or (0, 0)))
    markup = read_xlsx(archive, sheet.name) if archive else Markup()
    markup.merged = sheet.merged_cell_ranges
    if not archive and book.workbook_properties.created is None and _EMPTY_RESULT in file.read():
        # No spreadsheet program saved this .xls file, and xlwt stores empty text for every formula.
        places = [(i, k) for i, row in enumerate(values) for k, value in enumerate(row) if value == ""]
        markup.uncalculated = {(place, place): "=…" for place in places}
    return Sheet(values, markup)


def _choose_sheet(book: Any, arguments: argparse.Namespace, wanted: Sequence[str], **loading: bool) -> Any:
    """The sheet asked for, or the visible one with the wanted names, or else the only one that is not empty."""
    if arguments.sheet is not None:
        (index,) = Names(arguments.table, "sheet", book.sheet_names).find([arguments.sheet])
        return book.get_sheet_by_index(index, **loading)
    shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
    visible = [about.name for about in book.sheets_metadata if (about.typ, about.visible) == shown]
    sheets = [book.get_sheet_by_name(name, **loading) for name in visible]
    heads = (list(Sheet(_values(sheet, HEAD_ROWS), Markup()).as_text(".")) for sheet in sheets)
    matching = [sheet for sheet, head in zip(sheets, heads, strict=True) if find_header(head, wanted) is not None]
    choices = matching or [sheet for sheet in sheets if sheet.height] or [book.get_sheet_by_index(0, **loading)]
    if len(choices) > 1:
        names = quote([sheet.name for sheet in choices])
        cause = "each has" if matching else "none has"
        raise ValueError(f"{arguments.table} has the sheets {names}, and {cause} {quote(wanted)}; give --sheet")
    return choices[0]


def _values(sheet: Any, n_rows: int | None = None) -> list[list[Any]]:
    """Rows from the sheet's first on, so that they keep their numbers. #DIV/0! must not pass for an empty cell."""
    return list(sheet.to_python(skip_empty_area=False, nrows=n_rows, preserve_errors=True, empty_as_none=True))


def _typed(values: list[Any], text: Any) -> Any:
    """A column of numbers, dates, durations or truth values as such, and any other as its text."""
    kinds = {float if type(value) is int else type(value) for value in values if value is not None}
    if kinds == {date, datetime}:  # calamine gives midnight as a date
        return pa.array([datetime.combine(value, time()) if type(value) is date else value for value in values])
    if len(kinds) != 1 or any(isinstance(value, str) or hasattr(value, "value") for value in values):
        return text
    if kinds == {float} and all(value is None or (value % 1 == 0 and abs(value) < 2**53) for value in values):
        return pa.array(values).cast(pa.int64())
    return pa.array(values)
