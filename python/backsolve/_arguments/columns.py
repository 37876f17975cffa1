"""Options that vary by column, and perhaps by row."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tables import (
    Floats,
    Names,
    as_real,
    contiguous,
    is_frame,
    is_series,
    quote,
    read_table,
    row_labels,
    shared_row_labels,
)


@dataclass(frozen=True)
class Columns:
    """A network's inputs or outputs."""

    kind: str  # "input" or "output"
    width: int
    names: Names | None

    @cached_property
    def labels(self) -> Names:
        """The names, or else x0, x1, ... or y0, y1, ..."""
        return self.names or tuple(f"{'x' if self.kind == 'input' else 'y'}{i}" for i in range(self.width))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label: position for position, label in enumerate(self.labels)}

    def find(self, argument: str, key: Any) -> int:
        """The position of a column given by name or index."""
        if isinstance(key, str) and key in self._positions:
            return self._positions[key]
        if isinstance(key, int | np.integer) and not isinstance(key, bool) and -self.width <= key < self.width:
            return int(key) % self.width
        raise ValueError(
            f"{argument} names the {self.kind} {key!r}; expected {quote(self.labels)} or an index below {self.width}"
        )

    def by_position(self, argument: str, values: Mapping[Any, Any]) -> dict[int, Any]:
        positions = {self.find(argument, key): value for key, value in values.items()}
        if len(positions) < len(values):
            raise ValueError(f"{argument} gives one {self.kind} twice, among {list(values)}")
        return positions


@dataclass(slots=True)
class Option:
    """An option's value for every row and column, held without broadcasting or copying anything by row."""

    argument: str
    shared: Floats  # (columns,): what holds where nothing is given by row
    table: NDArray[Any] | None = None  # (rows, 1) or (rows, columns)
    by_column: dict[int, NDArray[Any]] = field(default_factory=dict)  # (rows,) each
    row_labels: list[Any] = field(default_factory=list)  # the pandas index of each part that has one

    @property
    def row_counts(self) -> list[int]:
        """The length of each part that is given by row."""
        if self.table is not None:
            return [len(self.table)]
        return list(map(len, self.by_column.values()))

    def rows(self, start: int, stop: int) -> Floats:
        """Contiguous float64 values for some rows, or a single row if that serves them all."""
        if self.table is not None:
            block = self.table if len(self.table) == 1 else self.table[start:stop]
            if block.shape[1] != len(self.shared):
                block = np.broadcast_to(block, (len(block), len(self.shared)))
            return contiguous(block)
        if not self.by_column:
            return self.shared[None]
        block = np.empty((stop - start, len(self.shared)))
        block[:] = self.shared
        for position, column in self.by_column.items():
            block[:, position] = column if len(column) == 1 else column[start:stop]
        return block

    def note_labels(self, labels: Any) -> None:
        if labels is not None:
            self.row_labels.append(labels)


def count_rows(options: Iterable[Option]) -> int:
    """The rows that the options agree on. A single row serves any number."""
    counts = {count: option.argument for option in options for count in option.row_counts if count != 1}
    if len(counts) > 1:
        found = " and ".join(f"{argument} has {count:,} rows" for count, argument in counts.items())
        raise ValueError(f"{found}; expected the same number in each, or one")
    return next(iter(counts), 1)


def common_row_labels(options: Iterable[Option], n_rows: int) -> Any:
    """The first pandas index among the options that has a label for every row."""
    labelled = ((option.argument, labels) for option in options for labels in option.row_labels)
    return shared_row_labels((argument, labels) for argument, labels in labelled if len(labels) == n_rows)


def read_option(argument: str, value: Any, columns: Columns, default: float | Floats = np.nan) -> Option:
    """A scalar, (columns,), (rows, 1), (rows, columns), a frame, or a dict of scalars or (rows,) by column."""
    option = Option(argument, np.empty(columns.width))
    if isinstance(value, float | int):
        option.shared.fill(value)
        return option
    option.shared[:] = default
    if isinstance(value, Mapping):
        for position, entry in columns.by_position(argument, value).items():
            name = f"{argument}[{columns.labels[position]!r}]"
            array = as_real(name, entry)
            if array.ndim == 0:
                option.shared[position] = array
            elif array.shape[1:] in ((), (1,)):
                option.by_column[position] = array.reshape(-1)
                option.note_labels(row_labels(entry))
            else:
                raise ValueError(f"{name} has shape {array.shape}; expected a number or (rows,)")
        return option

    if is_frame(value) or is_series(value):
        table = read_table(argument, value, columns.width, columns.names)
        array = table.values
        option.note_labels(table.row_labels)
    else:
        array = as_real(argument, value)
    if is_series(value) and len(array) == 1:
        array = array[0]
    if array.ndim == 0 or array.shape == (columns.width,):
        option.shared[:] = array
    elif array.ndim == 1 and columns.width == 1:
        option.table = array[:, None]
    elif array.ndim == 2 and array.shape[1] in (1, columns.width):
        option.table = array
    else:
        width = columns.width
        raise ValueError(
            f"{argument} has shape {array.shape}; expected a number, ({width},), (rows, 1), (rows, {width}) or a dict"
        )
    return option


def read_bounds(bounds: Any, inputs: Columns, default: tuple[Floats, Floats] | None) -> tuple[Option, Option]:
    """(lower, upper), or a dict of such pairs. What is left out keeps its default, or is NaN if there is none."""
    if isinstance(bounds, Mapping):
        pairs = {key: _as_pair(f"bounds[{key!r}]", pair) for key, pair in bounds.items()}
        lower, upper = ({key: pair[side] for key, pair in pairs.items()} for side in (0, 1))
    else:
        lower, upper = _as_pair("bounds", bounds)
    least, most = default or (np.nan, np.nan)
    return read_option("the lower bounds", lower, inputs, least), read_option("the upper bounds", upper, inputs, most)


def _as_pair(argument: str, value: Any) -> tuple[Any, Any]:
    try:
        lower, upper = value
    except (TypeError, ValueError):
        raise ValueError(f"{argument} is {value!r:.80}; expected a pair (lower, upper)") from None
    if lower is None or upper is None:
        raise ValueError(f"{argument} has None for a side; expected numbers, which may be infinite")
    return lower, upper


def check_ordered(lower: Floats, upper: Floats, inputs: Columns, first_row: int | None = None) -> None:
    """Refuse bounds, (1 or rows, p) each, that hold no finite number."""
    ordered = lower < upper
    if ordered.all():
        return
    ordered |= (lower == upper) & np.isfinite(lower)
    if first_row is not None:  # among rows, NaN only makes its own row invalid
        ordered |= np.isnan(lower) | np.isnan(upper)
    if ordered.all():
        return
    row, column = np.argwhere(~ordered)[0]
    low, high = (np.broadcast_to(side, ordered.shape)[row, column] for side in (lower, upper))
    place = f"input {inputs.labels[column]!r} (column {column})"
    if first_row is not None:
        place += f" in row {first_row + row}"
    if np.isnan(low) or np.isnan(high):
        raise ValueError(f"bounds of {place} are missing or NaN; expected numbers, which may be infinite")
    raise ValueError(f"bounds of {place} are crossed: lower {low:g}, upper {high:g}; expected lower <= upper")
