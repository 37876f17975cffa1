"""Users' arrays, data frames and series, as rows by columns.

pandas and Polars objects are recognised by their attributes, so that neither is ever imported.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Names = tuple[str, ...]


class Table(NamedTuple):
    values: NDArray[Any]  # (rows, columns) of any real type; it may be the caller's own memory
    names: Names | None = None  # of the columns, if they came with names
    row_labels: Any = None  # a pandas index


def as_real(argument: str, value: Any) -> NDArray[Any]:
    """An array of real numbers, not copied if it is one already. What is masked or missing is NaN."""
    if hasattr(value, "iloc") and value.ndim == 1 and not isinstance(value.dtype, np.dtype):
        value = value.to_numpy(na_value=np.nan, dtype=float if value.dtype.kind in "biuf" else object)
    try:
        array = np.asanyarray(value)
        if array.dtype.kind == "O":
            array = np.vectorize(_cell_to_float, otypes=[float])(array)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{argument} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{argument} holds values of type {array.dtype}; expected real numbers")
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float), np.nan)
    return np.asarray(array)


def _cell_to_float(cell: Any) -> float:
    if isinstance(cell, str | bytes):
        raise TypeError(f"it holds the text {cell!r}")
    return np.nan if cell is None or type(cell).__name__ == "NAType" else float(cell)


def contiguous(array: NDArray[Any]) -> Floats:
    """As the kernels take it: float64, row-major and aligned. It is copied only if it is not."""
    array = np.ascontiguousarray(array, float)
    return array if array.flags.aligned else array.copy()


def frozen(argument: str, value: Any) -> Floats:
    """A read-only float64 copy. It lies over immutable bytes, so its flag cannot be set back."""
    array = as_real(argument, value).astype(float, copy=False)
    return np.frombuffer(array.tobytes()).reshape(array.shape)


def check_finite(argument: str, array: NDArray[Any]) -> None:
    if not np.isfinite(array).all():
        at = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise ValueError(f"{argument}[{', '.join(map(str, at))}] is {array[at]}; expected finite numbers")


def is_frame(value: Any) -> bool:
    return not is_series(value) and (hasattr(type(value), "columns") or isinstance(value, Mapping))


def is_series(value: Any) -> bool:
    return type(value).__name__ == "Series"


def row_labels(value: Any) -> Any:
    return value.index if hasattr(value, "iloc") else None


def shared_row_labels(labelled: Iterable[tuple[str, Any]]) -> Any:
    """The first of some arguments' pandas indices. Rows are paired by position, so no other may be it reordered."""
    found = [(argument, labels) for argument, labels in labelled if labels is not None]
    for argument, labels in found[1:]:
        first, expected = found[0]
        if len(labels) == len(expected) and not labels.equals(expected) and labels.isin(expected).all():
            raise ValueError(
                f"{first} and {argument} have the same row labels in different orders; rows are paired by position, "
                "so reindex one, or pass its values"
            )
    return found[0][1] if found else None


def read_table(argument: str, value: Any, width: int | None = None, names: Names | None = None) -> Table:
    """Rows of `width` columns, or of any number. If both sides have names, columns are matched by them.

    A 1-D array is one row if several columns are expected, and one column otherwise.
    """
    if is_frame(value):
        table = _read_frame(argument, value, names, width)
    elif is_series(value) and names and _is_labelled_row(value, names):
        table = Table(_read_frame(argument, value.to_frame().T, names).values, names)
    elif is_series(value) and names and len(names) > 1 and value.name in names:
        table = _read_frame(argument, value.to_frame(), names)  # one column is not a row, whatever its length
    else:
        array = as_real(argument, value)
        if array.ndim > 2:
            raise ValueError(f"{argument} has shape {array.shape}; expected rows by columns")
        if array.ndim == 2:
            table = Table(array)
        elif width is None or width == 1:
            name = value.name if is_series(value) else None
            table = Table(array.reshape(-1, 1), (name,) if name and isinstance(name, str) else None, row_labels(value))
        else:
            table = Table(array.reshape(1, -1) if array.size else array.reshape(0, width))
    if width is not None and table.values.shape[1] != width:
        shape = table.values.shape if is_frame(value) else np.shape(value)
        raise ValueError(f"{argument} has shape {shape}; expected ({width},) or (rows, {width})")
    return table


def _is_labelled_row(series: Any, names: Names) -> bool:
    """Whether a series' index names columns, as in `frame.iloc[0]`, and does not label rows."""
    if not hasattr(series, "iloc") or series.name in names or not len(series):
        return False
    if len(names) == 1:
        return series.index.dtype.kind == "O" and names[0] in series.index
    return isinstance(series.index[0], str) or set(names) <= set(map(str, series.index))


def _read_frame(argument: str, frame: Any, names: Names | None, width: int | None = None) -> Table:
    if type(frame).__name__ == "LazyFrame":
        raise TypeError(f"{argument} is a LazyFrame; expected a DataFrame, so call .collect() on it")
    keys = list(frame.keys() if isinstance(frame, Mapping) else frame.columns)
    found = None if keys == list(range(len(keys))) else tuple(map(str, keys))  # 0, 1, 2 are no names
    counts = Counter(found)
    if found and width and not names:  # columns without names answer to x0, x1, ... or y0, y1, ...
        numbered = (tuple(f"{letter}{i}" for i in range(width)) for letter in "xy")
        names = next((labels for labels in numbered if set(labels) == set(found)), None)
    if found and names:
        if missing := [name for name in names if name not in counts]:
            raise ValueError(f"{argument} lacks the column {quote(missing)}; it has {quote(found)}")
        by_name = dict(zip(found, keys, strict=True))
        keys = [by_name[name] for name in names]
    if twice := [key for key in keys if counts[str(key)] > 1]:
        raise ValueError(f"{argument} has more than one column named {twice[0]!r}")
    columns = [np.atleast_1d(as_real(f"{argument}[{key!r}]", frame[key])) for key in keys]
    shapes = {column.shape for column in columns} - {(1,)}
    if not columns or len(shapes) > 1 or any(len(shape) > 1 for shape in shapes):
        raise ValueError(f"{argument} has columns of shapes {sorted(shapes)}; expected one or more of one length")
    values = np.stack(np.broadcast_arrays(*columns), dtype=float).T
    if not isinstance(frame, Mapping):
        return Table(values, names or found, row_labels(frame))
    labelled = [(f"{argument}[{key!r}]", row_labels(frame[key])) for key in keys if np.size(frame[key]) == len(values)]
    return Table(values, names or found, shared_row_labels(labelled))


def quote(names: Sequence[str], most: int = 12) -> str:
    """Names for a message."""
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")
