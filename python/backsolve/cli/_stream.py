"""Streams a table through a network, a batch at a time, and writes it out with the results as more columns."""

import argparse
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from .._arguments.categories import Labels
from .._arguments.columns import Columns
from .._arguments.tables import Floats, quote
from .._runtime.batches import progress_bar
from ._common import check_output, say
from ._likeness import Wording
from .tables import Table, open_table, writing
from .tables.arrow import pa
from .tables.schema import inherit


def open_for_model(arguments: argparse.Namespace, wanted: Sequence[str]) -> AbstractContextManager[Table]:
    check_output(arguments.out, writing.SUFFIXES, arguments.model, arguments.table)
    return open_table(arguments, wanted)


def match_columns(table: Table, columns: Columns, rivals: Sequence[str]) -> dict[int, str]:
    """The model's name for each column that it needs. Where either side has no names, they are taken in order."""
    unmatched = all(table.lookup.get(name, rivals) is None for name in columns.labels)
    if table.n_stored == columns.width and (not table.has_header or (unmatched and not columns.names)):
        # x_1, x_0 is no table without names: it has the model's, in another order.
        spellings = [Wording(name).letters for name in table.names[: columns.width]]
        if spellings == list(columns.labels) or set(spellings) != set(columns.labels):
            say(f"Taking the table's columns, in order, as {quote(columns.labels)}")
            return dict(enumerate(columns.labels))
    return dict(zip(table.lookup.find(columns.labels, rivals), columns.labels, strict=True))


def extend_table(
    arguments: argparse.Namespace,
    table: Table,
    used: dict[int, str],
    added: Sequence[str],
    compute: Callable[[Floats], list[Any]],
    categories: Mapping[str, Labels],
    superseded: Collection[int] = (),
) -> int:
    """Write the table and the columns `added`, which are computed from those `used`. Returns the number of rows."""
    kept = [i for i in range(len(table.names)) if i not in superseded]
    names = _unique([used.get(i, table.names[i]) for i in kept], added)
    labelled = {position: categories[name] for position, name in used.items() if name in categories}
    place = {position: k for k, position in enumerate(used) if position not in labelled}
    n_rows, schema = 0, None
    with (
        writing.open_writer(arguments.out) as write,
        progress_bar(arguments.progress, table.n_rows, " rows") as advance,
    ):
        for batch in table.batches(len(added)):
            numbers = table.numbers(batch, list(used), labelled)
            columns = [batch.columns[i] if i not in place else numbers[:, place[i]] for i in kept]
            columns = list(map(_as_arrow, columns + compute(numbers)))
            if schema is None:
                schema = pa.record_batch(columns, names=names).schema
                schema = schema if table.schema is None else inherit(schema, table.schema, kept, place)
            write(pa.record_batch(columns, schema=schema))
            n_rows += len(numbers)
            advance(len(numbers))
    for position, (row, _) in table.uncalculated.items():
        say(f"{table.place(row, position)}: formulas with no stored value are written as their text")
    return n_rows


def _as_arrow(cells: Any) -> Any:
    """NaN in NumPy's arrays is written as empty."""
    return cells if isinstance(cells, pa.Array) else pa.array(cells, from_pandas=True)


def _unique(given: Sequence[str], added: Sequence[str]) -> list[str]:
    """All names. The results keep theirs, and a table's column that is in their way gets a suffix."""
    results = _renamed(added, set(), set(added), "_result")
    return _renamed(given, set(results), set(given), "_given") + results


def _renamed(names: Sequence[str], taken: set[str], reserved: set[str], suffix: str) -> list[str]:
    unique = []
    for name in names:
        spelling = name
        while spelling in taken or (spelling != name and spelling in reserved):
            spelling += suffix
        if spelling != name:
            say(f"There are two columns {name!r}; one is written as {spelling!r}")
        taken.add(spelling)
        unique.append(spelling)
    return unique


def as_labels(codes: Any, labels: Sequence[str | bool]) -> Any:
    """A column of labels, from their positions. NaN is empty."""
    return pa.array(labels).take(_as_arrow(codes).cast(pa.int32()))
