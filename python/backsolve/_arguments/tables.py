"""Users' arrays, frames and series as rows by columns of numbers, matched by whatever labels they carry."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache, partial
from itertools import chain
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .categories import Categories, Labels, check_positions, find_labels, holds_labels, positions_of
from .containers import Block, Frame, Series, cells_of, is_lazy, is_missing, is_text, unpack

Floats = NDArray[np.float64]
Names = tuple[str, ...]
Known = Categories | Literal["find"] | None  # a network's categories; or "find" takes any column of labels for one


class Table(NamedTuple):
    values: NDArray[Any]  # (rows, columns) of any real type; it may be the caller's own memory
    names: Names | None = None  # of the columns, if they came with names
    row_labels: Any = None  # a pandas index
    categories: Categories = MappingProxyType({})  # the columns whose values are positions among labels


def as_real(argument: str, value: Any, lazy: bool = False) -> NDArray[Any]:
    """An array of real numbers, not copied if it is one already. What is masked or missing is NaN.

    If `lazy`, what Dask holds comes back as a Dask array.
    """
    if type(value) is np.ndarray and value.dtype.kind in "biuf":
        return value
    array: Any = cells_of(argument, value, lazy)
    if not is_lazy(array):
        try:
            array = np.asanyarray(array)
            if isinstance(array, np.ma.MaskedArray):  # as a NetCDF variable gives
                array = cells_of(argument, array)
            if array.dtype.kind == "O":
                array = np.vectorize(_cell_to_float, otypes=[float])(array)
        except (TypeError, ValueError) as error:
            raise ValueError(f"{argument} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{argument} holds values of type {array.dtype}; expected real numbers")
    if not is_lazy(array):
        return np.asarray(array)
    if np.isnan(array.shape).any():
        raise ValueError(f"{argument} has chunks of unknown size; call compute_chunk_sizes() on it")
    # Masks go first, since Dask drops them when it joins or broadcasts chunks.
    chunks: NDArray[Any] = array.map_blocks(partial(_as_floats, argument), meta=np.empty((0,) * array.ndim))
    return chunks


def _as_floats(argument: str, value: Any) -> Floats:
    return as_real(argument, value).astype(float, copy=False)


def _cell_to_float(cell: Any) -> float:
    if isinstance(cell, str | bytes):
        raise TypeError(f"it holds the text {cell!r}")
    if isinstance(cell, np.datetime64 | np.timedelta64 | np.complexfloating):  # `float` would take these
        raise TypeError(f"it holds {cell!r}")
    return np.nan if is_missing(cell) else float(cell)


def contiguous(array: NDArray[Any]) -> Floats:
    """As the kernels take it: float64, row-major and aligned. It is copied only if it is not."""
    array = np.ascontiguousarray(array, float)
    return array if array.flags.aligned else array.copy()


def frozen(argument: str, value: Any) -> Floats:
    """A read-only float64 copy. It lies over immutable bytes, so its flag cannot be set back."""
    array = _as_floats(argument, value)
    return np.frombuffer(array.tobytes()).reshape(array.shape)


def check_finite(argument: str, array: NDArray[Any]) -> None:
    if not np.isfinite(array).all():
        at = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ValueError(f"{argument}[{', '.join(map(str, at))}] is {array[at]}; expected finite numbers")


def row_labels(value: Any) -> Any:
    """The pandas index of a column, which may be a frame's only one; or None."""
    found = unpack("the column", value)
    if isinstance(found, Frame):
        return read_frame("the column", found).row_labels
    return None if found is None else found.labels


def shared_row_labels(labelled: Iterable[tuple[str, Any]]) -> Any:
    """The first of some arguments' pandas indices. Rows are paired by position, so no two may say otherwise."""
    distinct: list[tuple[str, Any]] = []
    for argument, labels in labelled:
        if labels is None or any(labels.equals(other) and labels.names == other.names for _, other in distinct):
            continue
        for first, other in distinct:
            if len(labels) == len(other) > 1 and (conflict := _conflict(*_in_like_terms(labels, other))):
                raise ValueError(
                    f"{first} and {argument} have {conflict}; rows are paired by position, so reindex one to match "
                    "them by label, or pass its .to_numpy()"
                )
        distinct.append((argument, labels))
    return distinct[0][1] if distinct else None


def _in_like_terms(one: Any, other: Any) -> tuple[Any, Any]:
    """Two indices, without the differences that come only of how each was stacked or stored."""
    if one.nlevels > 1 or other.nlevels > 1:
        has_same_levels = set(one.names) == set(other.names) and len(set(one.names) - {None}) == one.nlevels
        return one.reorder_levels(other.names) if has_same_levels else one, other
    if is_text(one) != is_text(other) and not is_count(one) and not is_count(other):
        return one.astype(str), other.astype(str)
    if one.dtype.kind == other.dtype.kind == "f" and one.dtype != other.dtype:
        return one.astype(np.float32), other.astype(np.float32)
    return one, other


def _conflict(one: Any, other: Any) -> str | None:
    """Why two indices cannot label the same rows. A mere count, or unrelated labels, say nothing."""
    if one.equals(other):
        return None
    shared = one.isin(other) if one.nlevels == other.nlevels else np.zeros(1, bool)
    if shared.all() and other.isin(one).all():
        return "the same row labels in different orders"
    named = [any(name is not None for name in index.names) for index in (one, other)]
    if all(named) or (shared.any() and not is_count(one) and not is_count(other)):
        return "different row labels"
    return None


def is_count(labels: Any) -> bool:
    """Whether an index is only the 0, 1, 2, ... that pandas gives by default."""
    return labels.name is None and labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))


def read_table(
    argument: str,
    value: Any,
    width: int | None = None,
    names: Names | None = None,
    lazy: bool = False,
    categories: Known = None,
) -> Table:
    """Rows of `width` columns, or of any number. If both sides have names, columns are matched by them.

    A 1-D array is one row if several columns are expected, and one column otherwise.
    """
    found = unpack_columns(argument, value, width, names, lazy)
    if isinstance(found, Frame):
        table = read_frame(argument, found, width, names, lazy, categories)
        check_not_transposed(argument, found, table.row_labels, width, names)
        shape = table.values.shape
    else:
        value = value if found is None else found
        if categories:
            value, categories = replace_labels(argument, value, width, categories, lazy)
        array = as_real(argument, value, lazy)
        shape = array.shape
        if array.ndim > 2:
            raise ValueError(f"{argument} has shape {shape}; expected rows by columns, so reshape a grid")
        if array.ndim == 2:
            table = Table(array)
        elif width is not None and width != 1:
            table = Table(array.reshape(1, -1) if array.size else array.reshape(0, width))
        elif found is None:
            table = Table(array.reshape(-1, 1))
        else:
            named = isinstance(found.name, str) and found.name != ""
            table = Table(array[:, None], (found.name,) if named else None, found.labels)
    if width is not None and table.values.shape[1] != width:
        raise ValueError(f"{argument} has shape {shape}; expected ({width},) or (rows, {width})")
    if categories and categories != "find" and not isinstance(found, Frame):
        table = table._replace(categories=categories)
        for j, labels in table.categories.items():
            check_positions(_column_of(argument, names or table.names, j), table.values[:, j], labels)
    return table


def replace_labels(
    argument: str, value: Any, width: int | None, known: Known, lazy: bool = False
) -> tuple[Any, Categories]:
    """An array with positions in the place of any labels in it, and its categories. Numbers are positions already."""
    categories = dict(known) if isinstance(known, Mapping) else {}
    cells = _as_cells(argument, value, lazy)
    if cells.dtype.kind in "iuf" or cells.ndim not in (1, 2) or is_lazy(cells):
        return cells, categories
    rows = cells if cells.ndim == 2 else cells[:, None] if width in (None, 1) else cells[None]
    if width not in (None, rows.shape[1]):
        if holds_labels(rows):
            raise ValueError(f"{argument} has shape {cells.shape}; expected ({width},) or (rows, {width})")
        return value, categories
    labelled = [j for j in (range(rows.shape[1]) if known == "find" else categories) if holds_labels(rows[:, j])]
    if not labelled:
        return value, categories
    if known == "find" and rows.dtype.kind in "SU" and len(labelled) > 1 and any(map(_spells_numbers, rows.T)):
        raise ValueError(
            f"{argument} is an array of text, in which some columns spell numbers; use a frame, or dtype=object"
        )
    rows = rows.astype(object)
    for j in labelled:
        column = _column_of(argument, (value.name,) if isinstance(value, Series) and value.name else None, j)
        rows[:, j], categories[j] = _read_labels(column, rows[:, j], categories.get(j))
    return as_real(argument, rows).reshape(cells.shape), categories


def _spells_numbers(texts: NDArray[Any]) -> bool:
    try:
        texts.astype(float)
    except ValueError:
        return False
    return True


def _column_of(argument: str, names: Names | None, position: int) -> str:
    return f"{argument}[{names[position]!r}]" if names and position < len(names) else f"{argument}[:, {position}]"


def _as_cells(argument: str, value: Any, lazy: bool) -> Any:
    """An array of any type. Lists keep their cells as they are: NumPy would make text of a number beside a label."""
    cells = value if type(value) is np.ndarray else cells_of(argument, value, lazy)
    if type(cells) is np.ndarray or is_lazy(cells):
        return cells
    try:
        return cells_of(argument, np.asanyarray(cells, None if hasattr(cells, "__array__") else object))
    except ValueError as error:
        raise ValueError(f"{argument} is not a rectangular array: {error}") from None


def _read_labels(argument: str, cells: Any, labels: Labels | None) -> tuple[Floats, Labels]:
    """Without `labels` they are found, and a missing one is NaN, since its row may yet be left out."""
    found = labels or find_labels(argument, cells)
    return positions_of(argument, cells, found, allow_missing=not labels), found


def unpack_columns(
    argument: str, value: Any, width: int | None, names: Names | None, lazy: bool = False
) -> Frame | Series | None:
    """`unpack`, where a series whose labels say which columns it holds has become a frame."""
    if type(value) is np.ndarray and not value.dtype.names:
        return None
    found = unpack(argument, value, names or chain(*_numbered(width or 0)), lazy)
    if not isinstance(found, Series) or width is None:
        return found
    series = found
    if names and series.name is not None and str(series.name) in names and not _is_numbered_row(series, names):
        return Frame([series.name], lambda _: [series]) if width > 1 else series  # no row, whatever its length
    return series_as_row(series) if _is_row(series, width, names) else series


def series_as_row(series: Series) -> Frame:
    return Frame(list(series.labels), lambda positions: Block(series.cells[positions][None]), is_row=True)


def _is_numbered_row(series: Series, names: Names) -> bool:
    """Whether it is a row of a frame whose columns are numbers, and its name is only that row's number."""
    return not isinstance(series.name, str) and series.labels is not None and set(names) <= set(map(str, series.labels))


def _is_row(series: Series, width: int, names: Names | None) -> bool:
    """Whether a series' labels name columns, as in `frame.iloc[0]`, and not rows."""
    labels = series.labels
    if labels is None or not len(labels):
        return False
    if width == 1:
        return bool(names) and labels.dtype.kind in "OU" and bool(labels.nlevels == 1 and labels.isin(names).any())
    return not is_count(labels) or bool(names and set(names) <= set(map(str, labels)))


def read_frame(
    argument: str,
    frame: Frame,
    width: int | None = None,
    names: Names | None = None,
    lazy: bool = False,
    categories: Known = None,
) -> Table:
    """The columns that `names` asks for, or else all, as numbers."""
    positions, names = _match(argument, frame.keys, width, names)
    if not positions:
        raise ValueError(f"{argument} has no columns; expected one or more")
    taken = frame.take(positions)
    known = dict(categories) if isinstance(categories, Mapping) else {}
    if isinstance(taken, Block):
        cells = _as_cells(argument, taken.cells, lazy) if categories else taken.cells
        if not known and (not categories or cells.dtype.kind in "iuf"):
            return Table(as_real(argument, cells, lazy), names, taken.row_labels)
        taken = [Series(column, None, taken.row_labels) for column in cells.T]
    labels = [f"{argument}[{frame.keys[j]!r}]" for j in positions]
    columns = []
    for j, (label, column) in enumerate(zip(labels, taken, strict=True)):
        if categories == "find":
            column = _unpack_column(label, column)
            if holds_labels(column.cells):
                cells, known[j] = _read_labels(label, column.cells, None)
                column = column._replace(cells=cells)
        columns.append(read_column(label, column, lazy, None if categories == "find" else known.get(j)))
    arrays = [np.atleast_1d(column.cells) for column in columns]
    shapes = {array.shape for array in arrays} - {(1,)}
    if len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
        raise ValueError(f"{argument} has columns of shapes {sorted(shapes)}; expected one length")
    (n,) = shapes.pop() if shapes else (1,)
    values = np.stack([array if len(array) == n else np.broadcast_to(array, n) for array in arrays]).T
    indices = (column.labels if len(array) == n else None for column, array in zip(columns, arrays, strict=True))
    return Table(values.astype(float, copy=False), names, shared_row_labels(zip(labels, indices, strict=True)), known)


def check_not_transposed(argument: str, frame: Frame, labels: Any, width: int | None, names: Names | None) -> None:
    """Columns without names go by position, unless it is the rows that have the names."""
    if width in (None, 1) or not is_text(labels) or not _is_unlabelled(frame.keys):
        return
    if any(labels[labels.isin(own)].nunique() == width for own in ([names] if names else _numbered(width))):
        raise ValueError(f"{argument} has the columns' names as its row labels; pass its transpose, .T")


def _unpack_column(argument: str, value: Any, lazy: bool = False) -> Series:
    """With its cells in an array of any type. It may be a frame's only column."""
    found = unpack(argument, value, lazy=lazy)
    if not isinstance(found, Frame):
        return (found or Series(None))._replace(cells=_as_cells(argument, found or value, lazy))
    if len(found.keys) != 1:
        raise ValueError(f"{argument} has {len(found.keys)} columns; expected one")
    taken = found.take([0])
    if isinstance(taken, Block):
        return Series(_as_cells(argument, taken.cells, lazy)[:, 0], None, taken.row_labels)
    return _unpack_column(argument, taken[0], lazy)


def read_column(argument: str, value: Any, lazy: bool = False, category: Labels | None = None) -> Series:
    """One column's cells as numbers, or as positions in a `category`, with its row labels. Its name is not used."""
    if category:
        column = _unpack_column(argument, value, lazy)
        return column._replace(cells=positions_of(argument, column.cells, category))
    found = unpack(argument, value, lazy=lazy)
    if found is None:
        return Series(as_real(argument, value, lazy))
    if isinstance(found, Series):
        return found._replace(cells=as_real(argument, found.cells, lazy))
    values, _, labels, _ = read_frame(argument, found, lazy=lazy)
    return Series(values[:, 0] if values.shape[1] == 1 else values, None, labels)


def _is_unlabelled(keys: Sequence[Any]) -> bool:
    """0, 1, 2 are no names, unless a network has them as its own."""
    return list(keys) == list(range(len(keys)))


def _match(
    argument: str, keys: Sequence[Any], width: int | None, names: Names | None
) -> tuple[list[int], Names | None]:
    """The positions of the wanted columns among a frame's keys, and their names."""
    positions = list(range(len(keys)))
    found = tuple(map(str, keys))
    if _is_unlabelled(keys) and (isinstance(keys, range) or not names or not set(found).issuperset(names)):
        return positions, names
    counts = Counter(found)
    if width and not names:
        names = next((labels for labels in _numbered(width) if set(labels) == counts.keys()), None)
    if names:
        names = spelled_as(names, found)
        if missing := [name for name in names if name not in counts]:
            raise ValueError(f"{argument} lacks the column {quote(missing)}; it has {quote(found)}")
        by_name = dict(zip(found, positions, strict=True))
        positions = [by_name[name] for name in names]
    if twice := [j for j in positions if counts[found[j]] > 1]:
        raise ValueError(f"{argument} has more than one column named {keys[twice[0]]!r}")
    return positions, names or found


def spelled_as(names: Names, found: Names) -> Names:
    """Names as a table has them. skl2onnx writes the column "2nd (cm)" as the identifier "_2nd__cm_"."""
    if not (missing := set(names) - set(found)):
        return names
    mangled = [(re.sub(r"^(?=[0-9])|[^\w+]", "_", label), label) for label in set(found) - set(names)]
    counts = Counter(name for name, _ in mangled)
    originals = {name: label for name, label in mangled if name in missing and counts[name] == 1}
    return tuple(originals.get(name, name) for name in names)


@lru_cache(maxsize=8)
def _numbered(width: int) -> tuple[Names, Names]:
    """What columns without names answer to: x0, x1, ... or y0, y1, ..."""
    return tuple(f"x{i}" for i in range(width)), tuple(f"y{i}" for i in range(width))


def quote(names: Sequence[str], most: int = 12) -> str:
    """Names for a message."""
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
