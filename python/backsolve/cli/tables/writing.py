"""Writes a table a batch at a time, so that it appears whole or not at all."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..._runtime.optional import require
from ..._runtime.writing import replacing
from .arrow import pa
from .spelling import as_inert_text, spell

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*_SEPARATORS, ".parquet")


@contextmanager
def open_writer(path: str) -> Iterator[Callable[[Any], None]]:
    """Yields a function that writes an Arrow record batch."""
    separator = _SEPARATORS.get(Path(path).suffix.lower())
    writer = None

    def write(batch: Any) -> None:
        nonlocal writer
        if separator:
            names = as_inert_text(pa.array(batch.schema.names)).to_pylist()
            batch = pa.record_batch(list(map(spell, batch.schema, batch.columns)), names=names)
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
