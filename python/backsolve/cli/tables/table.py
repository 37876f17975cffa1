"""A table that is being read, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._arguments.tables import Floats
from .._names import Names
from .numbers import CellError, NumberReader

_BATCH_CELLS = 1 << 20  # read and computed at a time


class Batch(NamedTuple):
    columns: list[Any]  # Arrow arrays, in which an empty cell is null
    rows: NDArray[np.int64]  # each row's number, as a spreadsheet shows it


class Table:
    """Column names, and rows that can be read once.

    `read(n)` yields at least one batch, of about n rows each. `hint` follows a message about a missing column.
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
    ) -> None:
        self.path, self.names, self.has_header, self.n_rows = path, names, has_header, n_rows
        self.lookup = Names(path, "column", names, hint)
        self._read, self._reader = read, NumberReader(decimal, has_semicolons=separator == ";")

    def batches(self, n_added: int = 0) -> Iterator[Batch]:
        """Batches that are small enough to take `n_added` more columns."""
        return self._read(max(_BATCH_CELLS // (len(self.names) + n_added), 16))

    def numbers(self, batch: Batch, positions: Sequence[int], *, finite: bool = False) -> Floats:
        """Some of a batch's columns, as (rows, columns)."""
        self._reader.settle_mark([batch.columns[position] for position in positions], batch.columns)
        numbers = np.empty((len(batch.rows), len(positions)))
        for k, position in enumerate(positions):
            cells = batch.columns[position]
            try:
                numbers[:, k] = self._reader.read(cells)
                if finite and not np.isfinite(numbers[:, k]).all():
                    raise CellError(int(np.isfinite(numbers[:, k]).argmin()), "is not a finite number")
            except CellError as error:
                value = cells[error.index].as_py()
                cell = "an empty cell" if value is None else repr(str(value)[:60])
                place = f"{self.path}, row {batch.rows[error.index]}, column {self.names[position]!r}"
                raise ValueError(f"{place}: {cell} {error}") from None
        return numbers


@contextmanager
def naming_file(path: str, form: str, *errors: type[Exception]) -> Iterator[None]:
    """Turns a library's errors into one that names the file."""
    try:
        yield
    except errors as error:
        raise ValueError(f"cannot read {path} as {form}: {error}") from error
