"""A table that is being read, whatever its format."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._arguments.categories import Categories, Labels
from ..._arguments.tables import Floats
from .._names import Names
from .labels import read_positions
from .numbers import CellError, NumberReader

_BATCH_CELLS = 1 << 20  # read and computed at a time
UNCALCULATED = "is a formula with no stored value; recalculate the workbook in a spreadsheet program and save it"


class Batch(NamedTuple):
    columns: list[Any]  # Arrow arrays, in which an empty cell is null
    rows: NDArray[np.int64]  # each row's number, as a spreadsheet shows it


class Table:
    """Column names, and rows that can be read once.

    `read(n)` yields at least one batch, of about n rows each. `hint` follows a message about a missing column.
    `schema` is Arrow's, if the file has one. With `ends_in_index`, the last column is not stored and labels the rows.
    `uncalculated` has, by column, the row and text of the first formula that has no value.
    """

    def __init__(
        self,
        path: str,
        names: Sequence[str],
        read: Callable[[int], Iterator[Batch]],
        *,
        decimal: str | None,
        has_header: bool = True,
        separator: str | None = None,
        n_rows: int | None = None,
        hint: str = "",
        schema: Any = None,
        ends_in_index: bool = False,
        uncalculated: Mapping[int, tuple[int, str]] | None = None,
    ) -> None:
        self.path, self.names, self.has_header, self.n_rows = path, names, has_header, n_rows
        self.schema, self.n_stored, self.uncalculated = schema, len(names) - ends_in_index, uncalculated or {}
        self.lookup, self._hint = Names(path, "column", names, hint), hint
        self._read, self._reader = read, NumberReader(decimal, has_semicolons=separator == ";")

    def rename(self, pairs: Sequence[tuple[str, str]]) -> None:
        """Give columns new names, from (old, new)."""
        renamed = dict(zip(self.lookup.find([old for old, _ in pairs]), (new for _, new in pairs), strict=True))
        self.names = [renamed.get(position, name) for position, name in enumerate(self.names)]
        self.lookup = Names(self.path, "column", self.names, self._hint)

    def place(self, row: int, position: int) -> str:
        return f"{self.path}, row {row}, column {self.names[position]!r}"

    def batches(self, n_added: int = 0) -> Iterator[Batch]:
        """Batches that are small enough to take `n_added` more columns."""
        return self._read(max(_BATCH_CELLS // (len(self.names) + n_added), 16))

    def numbers(
        self, batch: Batch, positions: Sequence[int], categories: Categories, *, finite: bool = False
    ) -> Floats:
        """Some of a batch's columns, as (rows, columns). Those in `categories` give their labels' positions."""
        self._reader.settle_mark([batch.columns[i] for i in positions if i not in categories], batch.columns)
        numbers = np.empty((len(batch.rows), len(positions)))
        for k, position in enumerate(positions):
            if position in self.uncalculated:
                row, formula = self.uncalculated[position]
                raise ValueError(f"{self.place(row, position)}: {formula[:60]!r} {UNCALCULATED}")
            cells = batch.columns[position]
            if position in categories:
                numbers[:, k] = self._positions(batch, position, categories[position])
                continue
            try:
                numbers[:, k] = self._reader.read(cells)
                if finite and not np.isfinite(numbers[:, k]).all():
                    raise CellError(int(np.isfinite(numbers[:, k]).argmin()), "is not a finite number")
            except CellError as error:
                value = cells[error.index].as_py()
                cell = "an empty cell" if value is None else repr(str(value)[:60])
                raise ValueError(f"{self.place(batch.rows[error.index], position)}: {cell} {error}") from None
        return numbers

    def _positions(self, batch: Batch, position: int, labels: Labels) -> Floats:
        return read_positions(batch.columns[position], labels, lambda index: self.place(batch.rows[index], position))


@contextmanager
def naming_file(path: str, form: str, *errors: type[Exception]) -> Iterator[None]:
    """Turns a library's errors into one that names the file."""
    try:
        yield
    except errors as error:
        raise ValueError(f"cannot read {path} as {form}: {error}") from error
