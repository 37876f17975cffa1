"""CSV, TSV and their kin, split by the standard library."""

import argparse
import csv
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from ..._runtime.optional import require
from .grid import HEAD_ROWS, Grid, Row, find_header
from .table import Table, naming_file

_MAX_CELL = 1 << 24  # characters; it also bounds what an unclosed quote can swallow


@contextmanager
def open_text(arguments: argparse.Namespace, wanted: Sequence[str]) -> Iterator[Table]:
    path = arguments.table
    csv.field_size_limit(_MAX_CELL)
    with naming_file(path, "text", LookupError):
        file = open(path, encoding=arguments.encoding, newline="")  # noqa: SIM115
    form = f"{arguments.encoding.removesuffix('-sig')} text (see --encoding)"
    with file, naming_file(path, form, UnicodeError), naming_file(path, "a table", csv.Error):
        head = list(islice(file, HEAD_ROWS))
        separator = arguments.separator or _choose_separator(head, wanted)
        hint = f" (split at {separator!r}; if that is wrong, give --separator, such as ';' with decimal commas)"
        grid = Grid(path, _split(path, chain(head, file), separator), wanted, hint)
        hint = hint if len(grid.names) == 1 or not grid.has_header or re.search("[,;\t]", "".join(grid.names)) else ""
        yield Table(
            path,
            grid.names,
            grid.batches,
            decimal=arguments.decimal,
            has_header=grid.has_header,
            separator=separator,
            hint=hint,
        )


def _choose_separator(lines: list[str], wanted: Sequence[str]) -> str:
    """The sniffer's guess, unless only another separator gives a header with the wanted names."""
    guess = _sniff_separator(lines)
    for separator in (guess, *",;\t"):
        if find_header(list(csv.reader(lines, delimiter=separator)), wanted) is not None:
            return separator
    return guess


def _sniff_separator(lines: list[str]) -> str:
    """Asks DuckDB's sniffer. Its other guesses are not used: they can take rows of data for titles or comments."""
    duckdb = require("duckdb", "cli")
    # Quoted text is no evidence, and decimal commas would outvote the real separator. With none, the answer is ",".
    sample = re.sub(r'"[^"]*"|(?<=\d),(?=\d)', "x", "".join(lines))
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        copy = Path(folder, "sample.csv")
        copy.write_text("\n".join(line[:10_000] for line in sample.splitlines()), encoding="utf-8")
        query = "SELECT Delimiter FROM sniff_csv(?, quote = '', comment = '', all_varchar = true, null_padding = true)"
        with naming_file("the table", "text (see --separator)", duckdb.Error):
            return str(database.execute(query, [str(copy)]).fetchone()[0])


def _split(path: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    n_rows = 0
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ", strict=True):
            n_rows += 1
            yield row
    except csv.Error as error:
        raise ValueError(f"{path}, row {n_rows + 1} has a quote that does not close its cell: {error}") from None
