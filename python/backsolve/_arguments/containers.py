"""Takes the cells and the labels out of other libraries' containers.

Narwhals reads frames and series. It has no row labels and needs unique column names, so pandas, Dask and xarray, whose
labels matter here, are asked directly. Nothing is imported for a NumPy array, a list or a dict.
"""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._runtime.optional import require

_CELLS = (float, int, str, np.generic, type(None))
_LISTS = (list, tuple, deque)
_BARE = frozenset({float, int, bool, str, np.float64, np.ndarray})


class Series(NamedTuple):
    """A labelled vector, which may be a column or a row."""

    cells: Any  # of any type, in a NumPy or Dask array
    name: Any = None
    labels: Any = None  # a pandas index


class Block(NamedTuple):
    """Columns that lie in one array."""

    cells: Any
    row_labels: Any = None


class Frame(NamedTuple):
    """Labelled columns. Only those that are taken, by position, are read."""

    keys: Sequence[Any]
    take: Callable[[list[int]], Block | list[Any]]
    is_row: bool = False  # it has no axis of rows


def is_instance(value: Any, module: str, name: str) -> bool:
    """`isinstance`, without the import: nothing can be of a class whose module is not loaded."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_lazy(array: Any) -> bool:
    return type(array) is not np.ndarray and is_instance(array, "dask.array", "Array")


def is_missing(cell: Any) -> bool:
    if isinstance(cell, float | np.floating):
        return bool(cell != cell)
    return cell is None or cell is np.ma.masked or type(cell).__name__ == "NAType"


def is_text(labels: Any) -> bool:
    """Whether a pandas index holds text, however it stores it."""
    return labels is not None and len(labels) > 0 and isinstance(labels[0], str)


def unpack(argument: str, value: Any, names: Iterable[str] = (), lazy: bool = False) -> Frame | Series | None:
    """What a labelled container holds, or None for anything else.

    Args:
        names: The columns that are sought, which tell an xarray's columns from its rows.
        lazy: Leave the cells of a Dask frame or series to be computed later.
    """
    if isinstance(value, np.ndarray | np.void):
        fields = value.dtype.names
        return _from_mapping({name: value[name] for name in fields}) if fields else None
    if isinstance(value, _CELLS):
        return None
    if isinstance(value, Frame | Series):
        return value
    if isinstance(value, _LISTS):
        return _from_named_tuples(value, names) if _has_fields(value) else _from_rows(argument, value, names)
    if is_instance(value, "xarray", "Dataset"):
        return _from_dataset(argument, value)
    if isinstance(value, Mapping):
        return _from_mapping(value)
    if is_instance(value, "xarray", "DataArray"):
        return _from_xarray(argument, value, set(names))
    if is_instance(value, "dask.dataframe", "DataFrame"):
        return _from_dask(value, lazy)
    if is_instance(value, "dask.dataframe", "Series"):
        if not lazy:
            return unpack(argument, value.compute())
        block = _from_partitions(value.to_frame())
        return Series(block.cells[:, 0], value.name, block.row_labels)
    return _from_narwhals(argument, value)


def cells_of(argument: str, value: Any, lazy: bool = False) -> Any:
    """A value without its labels, and with NaN for what is masked, so that `np.asarray` loses nothing."""
    if isinstance(value, _LISTS) and not isinstance(value, Series):
        kinds = set(map(type, value))
        if kinds <= {list, tuple}:
            kinds = set(map(type, chain.from_iterable(value)))
        if all(kind is np.ndarray or issubclass(kind, _CELLS) for kind in kinds):
            return value
        return [cells_of(argument, entry) for entry in value]
    if is_instance(value, "xarray", "DataArray"):
        value = value.data
    elif isinstance(series := unpack(argument, value, lazy=lazy), Series):
        value = series.cells
    if is_lazy(value) and not lazy:
        value = value.compute()
    if isinstance(value, np.ma.MaskedArray) and not value.dtype.names:
        return np.ma.filled(value.astype(_common_type([value.dtype])), np.nan)
    return value


def _from_mapping(mapping: Mapping[Any, Any]) -> Frame:
    keys = list(mapping)
    if set(keys) == set(range(len(keys))):  # they are indices
        keys.sort()
    return Frame(keys, lambda positions: [mapping[keys[j]] for j in positions])


def _has_fields(rows: Sequence[Any]) -> bool:
    return hasattr(rows, "_fields") or (len(rows) > 0 and hasattr(rows[0], "_fields"))


def _from_named_tuples(value: Any, names: Iterable[str]) -> Frame | None:
    """One or many, as `itertuples` gives. Their fields are labels only if they have every name."""
    is_row = hasattr(value, "_fields")
    rows, wanted = [value] if is_row else value, set(names)
    keys = rows[0]._fields
    if not wanted or not all(wanted.issubset(getattr(kind, "_fields", ())) for kind in set(map(type, rows))):
        return None
    return Frame(keys, lambda positions: [[getattr(row, keys[j]) for row in rows] for j in positions], is_row)


def _from_rows(argument: str, rows: Sequence[Any], names: Iterable[str]) -> Frame | None:
    """A list of labelled rows. Each may have its own order."""
    if all(kind in _BARE or kind in _LISTS for kind in set(map(type, rows))):
        return None
    unpacked = [unpack(argument, row) for row in rows]
    labelled = [row for row in unpacked if isinstance(row, Series) and row.labels is not None]
    if any(isinstance(row, Frame) for row in unpacked):
        raise ValueError(f"{argument} is a list of frames or dicts; expected one frame, or one dict of columns")
    if not {row.name for row in unpacked if isinstance(row, Series) and isinstance(row.name, str)}.isdisjoint(names):
        raise ValueError(f"{argument} is a list of columns; expected a list of rows, a frame, or a dict of columns")
    if not labelled:
        return None
    keys, cells = labelled[0].labels, []
    for row in labelled:
        order = slice(None) if row.labels.equals(keys) else row.labels.get_indexer_for(keys)
        if len(labelled) < len(rows) or len(row.labels) != len(keys) or (not isinstance(order, slice) and -1 in order):
            raise ValueError(f"{argument} is a list of rows whose labels differ; expected the same labels in each")
        cells.append(cells_of(argument, row)[order])
    return Frame(list(keys), lambda positions: Block([row[positions] for row in cells]))


def _from_narwhals(argument: str, value: Any) -> Frame | Series | None:
    if isinstance(value, bytes | range) or is_lazy(value):
        return None
    import narwhals.stable.v2 as nw

    if nw.dependencies.is_pandas_like_dataframe(value):
        return Frame(list(value.columns), lambda positions: _take_pandas(_columns_at(value, positions)))
    if nw.dependencies.is_pandas_like_series(value):
        cells = value.to_numpy() if isinstance(value.dtype, np.dtype) else _pandas_cells(value, [value.dtype])
        return Series(cells, value.name, value.index)
    try:
        found = nw.from_native(value, allow_series=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise ValueError(f"{argument} has more than one column of a name. {error}") from None
    if isinstance(found, nw.Series):
        return _from_series(argument, found)
    if not isinstance(found, nw.DataFrame) and hasattr(value, "__arrow_c_stream__"):
        found = nw.from_arrow(value, backend="pyarrow")
    if isinstance(found, nw.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame; expected its rows in memory, so call .collect() on it")
    if not isinstance(found, nw.DataFrame):
        return None
    keys = [key for key in found.columns if not key.startswith("__index_level_")]  # pandas' index, as Arrow stores it
    return Frame(keys, lambda positions: [_from_series(argument, found.get_column(keys[j])) for j in positions])


def _from_series(argument: str, series: Any) -> Series:
    cells = series.to_numpy()
    if cells.ndim > 1 and hasattr(series.dtype, "fields"):
        raise ValueError(f"{argument} holds records; expected a frame, with a column for each field")
    if cells.ndim == 1 and series.null_count():  # Arrow's dictionary columns would give a value for a null
        cells = np.ma.masked_array(cells, series.is_null().to_numpy())
    return Series(cells, series.name or None)


def _columns_at(table: Any, positions: list[int]) -> Any:
    """Of an array or a pandas frame, which is not copied if they are all, in order."""
    return table if positions == list(range(table.shape[1])) else getattr(table, "iloc", table)[:, positions]


def _pandas_cells(value: Any, dtypes: Iterable[Any]) -> Any:
    return value.to_numpy(dtype=_common_type(dtypes), na_value=np.nan)


def _common_type(dtypes: Iterable[Any]) -> type:
    return float if all(dtype.kind in "iuf" for dtype in dtypes) else object


def _take_pandas(frame: Any) -> Block | list[Any]:
    if all(dtype.kind in "iuf" for dtype in frame.dtypes):
        return Block(frame.to_numpy(dtype=float, na_value=np.nan), frame.index)
    return [column for _, column in frame.items()]


def _from_dask(frame: Any, lazy: bool) -> Frame:
    def take(positions: list[int]) -> Block | list[Any]:
        chosen = frame[list(frame.columns[positions])]
        return _from_partitions(chosen) if lazy else _take_pandas(chosen.compute())

    return Frame(list(frame.columns), take)


def _from_partitions(frame: Any) -> Block:
    """A Dask frame as a Dask array. Its index is computed now, for the chunks' sizes and the rows' labels."""
    dask, array = require("dask", "dask"), require("dask.array", "dask")
    partitions, dtypes = frame.to_delayed(), list(frame.dtypes)
    indices = dask.compute(*(partition.index for partition in partitions))
    meta: Any = np.empty((0, 0), _common_type(dtypes))
    chunks = [
        array.from_delayed(dask.delayed(_pandas_cells)(partition, dtypes), (len(index), len(dtypes)), meta=meta)
        for partition, index in zip(partitions, indices, strict=True)
    ]
    return Block(array.concatenate(chunks), indices[0].append(list(indices[1:])))


def _from_dataset(argument: str, dataset: Any) -> Frame:
    keys = list(dataset.data_vars)

    def take(positions: list[int]) -> list[Any]:
        columns = [dataset[keys[j]] for j in positions]
        if len(dimensions := sorted({str(name) for column in columns for name in column.dims})) > 1:
            raise _grid_error(argument, dimensions)
        return columns

    return Frame(keys, take)


def _grid_error(argument: str, dimensions: Sequence[Any]) -> ValueError:
    return ValueError(f"{argument} has the dimensions {dimensions}; expected one of rows, so reshape it with .stack()")


def _from_xarray(argument: str, array: Any, names: set[str]) -> Frame | Series | None:
    if array.ndim > 2:
        raise _grid_error(argument, array.dims)
    if array.ndim == 0:
        return None
    labels = [_labels_along(array, dimension, names) for dimension in array.dims]
    if array.ndim == 1:
        # What is left of a dimension after .sel(band="red") names the column.
        selected = [as_text(coordinate.values.item()) for coordinate in array.coords.values() if coordinate.ndim == 0]
        return Series(array.data, next((name for name in selected if name in names), array.name), labels[0])
    cells, (first, last) = array.data, (_count_named(along, names) for along in labels)
    if first > last:
        if not is_text(labels[0]) and labels[1] is None and len(cells) > cells.shape[1] == len(names):
            raise ValueError(
                f"{argument} is ambiguous: the numbers along {array.dims[0]!r} may label its rows or name its columns; "
                "give the columns' dimension their names, and put it last"
            )
        cells, labels = cells.T, labels[::-1]
    keys = range(cells.shape[1]) if labels[1] is None else list(labels[1])
    return Frame(keys, lambda positions: Block(_columns_at(cells, positions), labels[0]))


def _labels_along(array: Any, dimension: Any, names: set[str]) -> Any:
    """The coordinate that names the most columns; else the dimension's index; else its other coordinates, or None."""
    pandas = require("pandas", "pandas")
    own = [array.indexes[dimension]] if dimension in array.indexes else []
    others = [
        pandas.Index(coordinate.values, name=name)
        for name, coordinate in array.coords.items()
        if coordinate.dims == (dimension,) and name not in array.indexes
    ]
    found = [index.map(as_text) if len(index) and isinstance(index[0], bytes) else index for index in own + others]
    best = max(found, key=lambda index: _count_named(index, names), default=None)
    if len(others) > 1 and not own and not _count_named(best, names):
        return pandas.MultiIndex.from_arrays(sorted(found, key=lambda index: str(index.name)))
    return best


def _count_named(labels: Any, names: set[str]) -> int:
    """Numbers count only if they are all the names, since a row's label may equal one by chance."""
    if is_text(labels):
        return int(labels.isin(names).sum())
    if labels is None or labels.dtype.kind not in "iuf":
        return 0
    try:
        numbers = {float(name) for name in names}
    except ValueError:
        return 0
    return len(names) if numbers <= set(labels[labels.isin(numbers)]) else 0


def as_text(label: Any) -> Any:
    """NetCDF's classic format gives text as bytes."""
    return label.decode() if isinstance(label, bytes) else label
