"""Reads the user's table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._arguments.columns import Columns
from ..._arguments.containers import cells_of
from ..._arguments.tables import Floats, Table, as_real, check_finite, read_table, row_labels, shared_row_labels
from ..._model.categories import from_one_hot, one_hot_columns, one_hot_width, to_one_hot
from ..._network import Network

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_BLOCK_VALUES = 1 << 19


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """Numbers in the user's units. The arrays may be the user's own, and are never written to."""

    x: Floats  # with each category as one-hot columns; the other inputs keep their positions
    y: NDArray[np.floating]  # NaN where an output was not measured
    weights: Floats  # positive
    groups: Indices | None  # rows that are held out together
    positions: Indices  # of the rows, in the table as it was given
    inputs: Columns
    outputs: Columns

    @property
    def n(self) -> int:
        return len(self.x)

    @property
    def one_hot(self) -> Sequence[Indices]:
        """The sets of columns of x that each spell one category."""
        return one_hot_columns(self.inputs.categories, self.inputs.width)

    @property
    def points(self) -> Floats:
        """The inputs as the network takes them, with each category as its label's position."""
        return from_one_hot(self.x, self.inputs.categories, self.inputs.width)

    @property
    def numeric(self) -> Mask:
        """The inputs that are quantities, and so may have a logarithm or an outlier."""
        return ~np.isin(np.arange(self.x.shape[1]), [column for columns in self.one_hot for column in columns])

    def keep(self, kept: Mask) -> "TrainingTable":
        if kept.all():
            return self
        groups = None if self.groups is None else self.groups[kept]
        x, y, weights, positions = self.x[kept], self.y[kept], self.weights[kept], self.positions[kept]
        return replace(self, x=x, y=y, weights=weights, groups=groups, positions=positions)

    def without_unseen_labels(self) -> "TrainingTable":
        """The network learns nothing of a label whose rows were all left out, and so must not have it."""
        points, categories = self.points, {}
        for j, labels in self.inputs.categories.items():
            seen, points[:, j] = np.unique(points[:, j], return_inverse=True)
            categories[j] = tuple(labels[int(position)] for position in seen)
        return replace(self, x=to_one_hot(points, categories), inputs=replace(self.inputs, categories=categories))


def blocks(count: int, size: int) -> Iterator[slice]:
    """Runs of `count` items of `size` values each, short enough to bound the temporaries and the wait for Ctrl-C."""
    step = max(_BLOCK_VALUES // size, 1)
    return (slice(start, start + step) for start in range(0, count, step))


def read_training_table(
    X: Any, Y: Any, sample_weight: Any, groups: Any, init: Network | None, check_size: Callable[[int, int], None]
) -> TrainingTable:
    """`check_size` may refuse the numbers of inputs and outputs, before anything is copied."""
    inputs = _read_inputs(X, init)
    outputs = read_table("Y", Y, *((init.n_outputs, init.output_names) if init else ()))
    (n, p), (n_targets, m) = inputs.values.shape, outputs.values.shape
    if n != n_targets or 0 in (n, p, m):
        raise ValueError(
            f"X has shape {(n, p)} and Y {(n_targets, m)}; expected the same number of rows, and at least one row and "
            "one column in each"
        )
    by_row = {"sample_weight": row_labels(sample_weight), "groups": _row_labels_of(groups)}
    shared_row_labels(({"X": inputs.row_labels, "Y": outputs.row_labels} | by_row).items())
    check_size(one_hot_width(inputs.categories, p), m)
    weights = _read_weights(sample_weight, n)
    x = inputs.values.astype(float, copy=False)
    y = outputs.values if outputs.values.dtype == np.float32 else outputs.values.astype(float, copy=False)
    _refuse("X", inputs, ~np.isfinite(x), weights > 0, "finite numbers")
    _refuse("Y", outputs, np.isinf(y), weights > 0, "finite numbers, or NaN where nothing was measured")
    measured = ~np.isnan(y)
    measured[weights == 0] = False
    kept = measured.any(axis=1)
    names = (
        Columns("input", p, (init and init.input_names) or inputs.names, categories=inputs.categories),
        Columns("output", m, (init and init.output_names) or outputs.names),
    )
    if not (ever := measured.any(axis=0)).all():
        raise ValueError(f"Y has only NaN in column {names[1].labels[ever.argmin()]!r}; expected some measured values")
    x = to_one_hot(x, inputs.categories)
    return TrainingTable(x, y, weights, _read_groups(groups, kept), np.arange(n), *names).keep(kept)


def _read_inputs(X: Any, init: Network | None) -> Table:
    return init._inputs.read("X", X) if init else read_table("X", X, categories="find")


def _refuse(argument: str, table: Table, faulty: Mask, kept: Mask, expected: str) -> None:
    """The rows that are left out may hold anything."""
    if (rows := kept & faulty.any(axis=1)).any():
        row = rows.argmax()
        column = faulty[row].argmax()
        name = f", in column {table.names[column]!r}" if table.names else ""
        if column in table.categories:
            raise ValueError(f"{argument}[{row}, {column}] is missing{name}; expected a label")
        raise ValueError(f"{argument}[{row}, {column}] is {table.values[row, column]}{name}; expected {expected}")


def _read_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    weights = as_real("sample_weight", sample_weight).astype(float)
    if weights.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_rows},), one for each row")
    check_finite("sample_weight", weights)
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError(
            f"sample_weight runs from {weights.min()} to {weights.max()}; expected no negative weight, and not all zero"
        )
    return weights.ravel()


def _row_labels_of(groups: Any) -> Any:
    """Its cells may be text, which `row_labels` would refuse in a frame."""
    index = getattr(groups, "index", None)
    return index if hasattr(index, "equals") else None


def _read_groups(groups: Any, kept: Mask) -> Indices | None:
    if groups is None:
        return None
    labels = np.asarray(cells_of("groups", groups))
    if labels.shape not in ((len(kept),), (len(kept), 1)):
        raise ValueError(f"groups has shape {labels.shape}; expected ({len(kept)},), one label for each row")
    numbers = dict[Any, int]()
    result = np.zeros(len(kept), np.intp)
    result[kept] = [numbers.setdefault(label, len(numbers)) for label in labels.ravel()[kept].tolist()]
    for label, number in numbers.items():
        if label is None or (label == label) is not True:
            row = np.flatnonzero(kept & (result == number))[0]
            raise ValueError(f"groups[{row}] is {label}; expected a label for each row")
    if len(numbers) < 2:
        raise ValueError("groups has the same label in every row; expected two or more, so that one can be held out")
    return result
