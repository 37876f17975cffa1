"""Reading and writing tables for the command line. Importing this needs the extra ``cli``."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from .parquet import open_parquet
from .table import Batch, Table
from .text import open_text
from .workbook import open_workbook

__all__ = ["Batch", "Table", "open_table"]


@contextmanager
def open_table(arguments: argparse.Namespace, wanted: Sequence[str]) -> Iterator[Table]:
    """The table that the arguments of `add_table` describe. Its header is the row with the names `wanted`."""
    suffix, wanted = Path(arguments.table).suffix.lower(), [*wanted, *(old for old, _ in arguments.rename)]
    if suffix in (".parquet", ".pq"):
        opening = open_parquet(arguments)
    elif suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        opening = open_workbook(arguments, wanted)
    else:
        opening = open_text(arguments, wanted)
    with opening as table:
        table.rename(arguments.rename)
        yield table
