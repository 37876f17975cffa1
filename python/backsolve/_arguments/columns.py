"""Options that vary by column, and perhaps by row."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .bounds import split_bounds
from .categories import Categories
from .containers import Block, Frame, is_instance
from .tables import (
    Floats,
    Names,
    Table,
    as_real,
    check_not_transposed,
    contiguous,
    quote,
    read_column,
    read_frame,
    read_table,
    replace_labels,
    shared_row_labels,
    unpack_columns,
)


@dataclass(frozen=True)
class Columns:
    """A network's inputs or outputs."""

    kind: str  # "input" or "output"
    width: int
    names: Names | None
    lazy: bool = False  # whether values by row that Dask holds stay Dask arrays
    categories: Categories = field(default_factory=dict)

    @cached_property
    def labels(self) -> Names:
        """The names, or else x0, x1, ... or y0, y1, ..."""
        return self.names or tuple(f"{'x' if self.kind == 'input' else 'y'}{i}" for i in range(self.width))

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {label: position for position, label in enumerate(self.labels)}

    @cached_property
    def as_numbers(self) -> "Columns":
        """For values that are numbers even in a category's column: positions that are read already, or spreads."""
        return replace(self, categories={})

    def read(self, argument: str, value: Any) -> Table:
        """Rows that give every column."""
        return read_table(argument, value, self.width, self.names, self.lazy, self.categories)

    def read_ignoring(self, argument: str, value: Any, unread: Sequence[int]) -> Table:
        """The same for a network that never reads some inputs. There a frame's text and gaps count as 0."""
        frame = unpack_columns(argument, value, self.width, self.names) if unread and self.names else None
        if not isinstance(frame, Frame):
            return self.read(argument, value)

        def take(positions: list[int]) -> Any:
            taken = frame.take(positions)
            if isinstance(taken, Block):
                return taken
            return [_numbers_or_zero(column) if j in unread else column for j, column in enumerate(taken)]

        table = self.read(argument, frame._replace(take=take))
        ignored = np.isin(range(self.width), unread) & ~np.isfinite(table.values)
        return table._replace(values=np.where(ignored, 0, table.values))

    def find(self, argument: str, key: Any) -> int:
        """The position of a column given by name or index."""
        if isinstance(key, str) and key in self._positions:
            return self._positions[key]
        if isinstance(key, int | np.integer) and not isinstance(key, bool) and -self.width <= key < self.width:
            position = int(key) % self.width
            if self._positions.get(str(key), position) != position:
                raise ValueError(
                    f"{argument} has the key {key}, which may be a name or an index; write '{key}' for the "
                    f"{self.kind} of that name, or {self.labels[position]!r} for the one at that index"
                )
            return position
        raise ValueError(
            f"{argument} names the {self.kind} {key!r}; expected {quote(self.labels)} or an index below {self.width}"
        )

    def by_position(self, argument: str, values: Mapping[Any, Any]) -> dict[int, Any]:
        positions = {self.find(argument, key): value for key, value in values.items()}
        if len(positions) < len(values):
            raise ValueError(f"{argument} gives one {self.kind} twice, among {list(values)}")
        return positions


def _numbers_or_zero(column: Any) -> Any:
    try:
        return read_column("X", column)
    except ValueError:
        return 0.0


@dataclass(slots=True)
class Option:
    """An option's value for every row and column, held without broadcasting or copying anything by row."""

    argument: str
    shared: Floats  # (columns,): what holds where nothing is given by row
    table: NDArray[Any] | None = None  # (rows, 1) or (rows, columns)
    by_column: dict[int, NDArray[Any]] = field(default_factory=dict)  # (rows,) each
    row_labels: list[Any] = field(default_factory=list)  # the pandas index of each part that has one
    names: Names | None = None  # that its columns came with, if the network has none to match them to
    given_keys: Sequence[Any] = ()  # of the frame that it came from, in that frame's order

    @property
    def parts(self) -> list[NDArray[Any]]:
        """The arrays that are given by row."""
        return list(self.by_column.values()) if self.table is None else [self.table]

    def with_parts(self, parts: Iterator[Any]) -> "Option":
        """The same option for other rows, whose arrays are the next of `parts`."""
        if self.table is not None:
            return replace(self, table=next(parts), row_labels=[])
        return replace(self, by_column={position: next(parts) for position in self.by_column}, row_labels=[])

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
    labelled = [(option.argument, labels) for option in options for labels in option.row_labels]
    return shared_row_labels(entry for entry in labelled if len(entry[1]) == n_rows) if labelled else None


def check_column_order(options: Iterable[Option]) -> None:
    """A network without names takes columns by position, so no two options may list the same ones differently."""
    seen: dict[frozenset[str], Option] = {}
    for option in options:
        if option.names and (first := seen.setdefault(frozenset(option.names), option)).names != option.names:
            raise ValueError(
                f"{first.argument} and {option.argument} have the same columns in different orders, and the network "
                "has no names to match them by; put both in the network's order"
            )


def read_rows(argument: str, value: Any, columns: Columns) -> Option:
    """A table that gives every column."""
    values, names, labels, _ = columns.read(argument, value)
    row_labels = [] if labels is None else [labels]
    return Option(argument, np.empty(columns.width), values, {}, row_labels, None if columns.names else names)


def is_dict(value: Any) -> bool:
    """Whether it gives some columns by key. An xarray Dataset is a mapping too, but is read as the frame that it is."""
    return isinstance(value, Mapping) and not is_instance(value, "xarray", "Dataset")


def read_option(argument: str, value: Any, columns: Columns, default: float | Floats = np.nan) -> Option:
    """A scalar, (columns,), (rows, 1), (rows, columns), a frame, or a dict of scalars or (rows,) by column."""
    option = Option(argument, np.empty(columns.width))
    if isinstance(value, float | int):
        option.shared.fill(value)
        return option
    option.shared[:] = default
    if is_dict(value):
        for position, entry in columns.by_position(argument, value).items():
            category = columns.categories.get(position)
            if isinstance(entry, float | int) and not category:
                option.shared[position] = entry
                continue
            name = f"{argument}[{columns.labels[position]!r}]"
            array, _, labels = read_column(name, entry, columns.lazy, category)
            if array.ndim == 0:
                option.shared[position] = np.asarray(array)
            elif array.shape[1:] in ((), (1,)):
                option.by_column[position] = array.reshape(-1)
                option.note_labels(labels)
            else:
                raise ValueError(f"{name} has shape {array.shape}; expected a number or (rows,)")
        return option

    found = unpack_columns(argument, value, columns.width, columns.names, columns.lazy)
    if isinstance(found, Frame):
        array, names, labels, _ = read_frame(
            argument, found, columns.width, columns.names, columns.lazy, columns.categories
        )
        check_not_transposed(argument, found, labels, columns.width, columns.names)
        option.names, option.given_keys = None if columns.names else names, found.keys
        option.note_labels(labels)
        if option.names and len(option.names) != columns.width:
            raise ValueError(f"{argument} has the columns {quote(option.names)}; expected {columns.width} columns")
        if found.is_row:
            array = array[0]
    else:
        cells = value if found is None else found
        if columns.categories:
            cells, _ = replace_labels(argument, cells, columns.width, columns.categories, columns.lazy)
        array = as_real(argument, cells, columns.lazy)
        if found is not None and columns.width == 1:
            option.note_labels(found.labels)
    if array.ndim == 0 or array.shape == (columns.width,):
        option.shared[:] = np.asarray(array)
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
    """Bounds in any spelling. What is left out keeps its default, or is NaN if there is none."""
    lower, upper = split_bounds(bounds, inputs.labels)
    least, most = default or (np.nan, np.nan)
    sides = read_option("the lower bounds", lower, inputs, least), read_option("the upper bounds", upper, inputs, most)
    if sides[0].names:
        check_column_order(sides)
    return sides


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
