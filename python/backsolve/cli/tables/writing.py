"""Writes a table a batch at a time, so that it appears whole or not at all."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..._runtime.optional import require
from ..._runtime.writing import replacing
from .arrow import pa, pc
from .numbers import decoded, is_text

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_SEPARATORS, ".parquet")

_FORMULA = r"^(\s*[=+@-]|[\t\r])"  # how a cell begins that a spreadsheet would run (OWASP, "CSV Injection")
_HARMLESS = r"^ *[+-]([\d.,]+([eE][+-]?\d+)?)? *$"  # a signed number, or a dash


@contextmanager
def open_writer(path: str) -> Iterator[Callable[[Sequence[str], list[Any]], None]]:
    """Yields a function of names and columns, which are Arrow or NumPy arrays. NaN in NumPy's is written as empty."""
    separator = _SEPARATORS.get(Path(path).suffix.lower())
    writer = None

    def write(names: Sequence[str], columns: list[Any]) -> None:
        nonlocal writer
        columns = [cells if isinstance(cells, pa.Array) else pa.array(cells, from_pandas=True) for cells in columns]
        if separator:
            columns = list(map(_for_spreadsheets, names, columns))
            names = _as_inert_text(pa.array(names)).to_pylist()
        batch = pa.record_batch(columns, names=names)
        writer = writer or stack.enter_context(_start(file, batch.schema, separator))
        writer.write_batch(batch)

    with replacing(path) as temporary, temporary.open("wb") as file, ExitStack() as stack:
        yield write


def _start(file: Any, schema: Any, separator: str | None) -> Any:
    if separator:
        csv = require("pyarrow.csv", "cli")
        return csv.CSVWriter(file, schema, write_options=csv.WriteOptions(delimiter=separator))
    # Computed numbers seldom repeat, so a dictionary of them only costs time.
    repeating = [field.name for field in schema if not pa.types.is_floating(field.type)]
    return require("pyarrow.parquet", "cli").ParquetWriter(file, schema, use_dictionary=repeating)


def _for_spreadsheets(name: str, cells: Any) -> Any:
    cells = decoded(cells)
    if pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type):
        return cells
    try:
        return _as_inert_text(cells if is_text(cells) else cells.cast(pa.string()))
    except pa.ArrowException:
        raise ValueError(f"column {name!r} holds {cells.type}, which is not text; write a .parquet file") from None


def _as_inert_text(text: Any) -> Any:
    """With an apostrophe before each cell that a spreadsheet would take for a formula."""
    risky = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)
