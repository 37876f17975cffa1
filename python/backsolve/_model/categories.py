"""Categories inside a graph: the operations that spell a label's position as one-hot values.

The one-hot values of a category take the place of its input with the first label, and follow all the inputs with the
others. So an input that is a number has the same position on both sides.

The graph takes a position to the nearest label, and gives NaN past the ends. It cannot give NaN between two labels,
since the solver learns the outputs' spreads, and its starts, from points all over the bounds.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments.categories import Categories
from .._arguments.columns import Columns
from .._arguments.tables import Floats
from .graph import Graph, Kind, Operation


def read_categories(given: Any, inputs: Columns) -> Categories:
    """Checked, and by position. They may be given by name."""
    if not isinstance(given, Mapping):
        raise ValueError(f"the categories are {given!r:.80}; expected the labels of some inputs")
    categories = {}
    for key, labels in given.items():
        kinds = set(map(type, labels)) if isinstance(labels, list | tuple) else set()
        if kinds not in ({str}, {bool}) or sorted(set(labels)) != list(labels):
            raise ValueError(f"the labels of {key!r} are {labels!r:.80}; expected sorted texts or truth values")
        categories[key if type(key) is int else inputs.find("a category", key)] = tuple(labels)
    return dict(sorted(categories.items()))


def one_hot_columns(categories: Categories, n_inputs: int) -> list[NDArray[np.intp]]:
    """For each category, the column of each label."""
    columns, end = [], n_inputs
    for j, labels in categories.items():
        columns.append(np.r_[j, end : end + len(labels) - 1])
        end += len(labels) - 1
    return columns


def one_hot_width(categories: Categories, n_inputs: int) -> int:
    return n_inputs + sum(len(labels) - 1 for labels in categories.values())


def to_one_hot(rows: Floats, categories: Categories) -> Floats:
    p = rows.shape[1]
    spelled = np.empty((len(rows), one_hot_width(categories, p)))
    spelled[:, :p] = rows
    for columns in one_hot_columns(categories, p):
        spelled[:, columns] = rows[:, columns[:1]] == np.arange(len(columns))
    return spelled


def from_one_hot(spelled: Floats, categories: Categories, n_inputs: int) -> Floats:
    rows = spelled[:, :n_inputs].copy()
    for columns in one_hot_columns(categories, n_inputs):
        rows[:, columns[0]] = spelled[:, columns].argmax(axis=1)
    return rows


def on_positions(graph: Graph, categories: Categories, n_inputs: int) -> Graph:
    """A graph on one-hot values, as one on positions."""
    if not categories:
        return graph
    front = _spelling(categories, n_inputs)
    return Graph(n_inputs, [*front.operations, *(_moved(one, front.starts[-2]) for one in graph.operations)])


def on_one_hot(graph: Graph, categories: Categories) -> Graph | None:
    """The reverse of `on_positions`, or None for a graph that it did not make."""
    if not categories:
        return graph
    front = _spelling(categories, graph.n_inputs)
    count = len(front.operations)
    rest = graph.operations[count:]
    same = all(all(map(np.array_equal, *pair)) for pair in zip(front.operations, graph.operations, strict=False))
    if not (same and rest) or any(source < count for one in rest for source in graph.sources(one)):
        return None
    return Graph(front.n_outputs, [_moved(one, -front.starts[-2]) for one in rest])


def _spelling(categories: Categories, n_inputs: int) -> Graph:
    """A one-hot value is [the position is this label's] / [it is any label's], and both are tests for an interval."""
    counts = np.array([len(labels) for labels in categories.values()])
    sources, sizes = np.repeat(list(categories), counts), np.repeat(counts, counts)
    n = len(sources)
    centres = np.concatenate([*map(np.arange, counts), (sizes - 1) / 2])
    radii, ones = np.concatenate([np.ones(n), sizes]) / 2, np.ones(2 * n)
    positions, nearest, distances, inside, one_hot = (n_inputs + 2 * n * k for k in range(5))
    indices = np.arange(one_hot_width(categories, n_inputs))
    indices[np.concatenate(one_hot_columns(categories, n_inputs))] = one_hot + np.arange(n)
    operations = [
        Operation(Kind.SELECT, 2 * n, indices=np.tile(sources, 2)),
        Operation(Kind.SCALE, 2 * n, positions, weights=ones, biases=ones / 2, activation="floor"),
        Operation(Kind.SCALE, 2 * n, nearest, weights=ones, biases=-centres, activation="abs"),
        Operation(Kind.SCALE, 2 * n, distances, weights=-ones, biases=radii, activation="step"),
        Operation(Kind.DIVIDE, n, inside, inside + n),
        Operation(Kind.SELECT, len(indices), indices=indices),
    ]
    return Graph(n_inputs, operations)


def _moved(operation: Operation, shift: int) -> Operation:
    numbers = {"first", "second", "indices"}.intersection(operation.kind.fields)
    return operation._replace(**{name: getattr(operation, name) + shift for name in numbers})
