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
    if not categories:
        return rows
    p = rows.shape[1]
    spelled = np.empty((len(rows), one_hot_width(categories, p)))
    spelled[:, :p] = rows
    for columns in one_hot_columns(categories, p):
        spelled[:, columns] = rows[:, columns[:1]] == np.arange(len(columns))
    return spelled


def from_one_hot(spelled: Floats, categories: Categories, n_inputs: int) -> Floats:
    if not categories:
        return spelled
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


def on_one_hot(graph: Graph, categories: Categories) -> Graph:
    """The reverse of `on_positions`."""
    if not categories:
        return graph
    front = _spelling(categories, graph.n_inputs)
    count = len(front.operations)
    rest = graph.operations[count:]
    same = all(all(map(np.array_equal, *pair)) for pair in zip(front.operations, graph.operations, strict=False))
    if not (same and rest) or any(source < count for one in rest for source in graph.sources(one)):
        raise ValueError("the network reads its categories in another way than one that comes straight from fit")
    return Graph(front.n_outputs, [_moved(one, -front.starts[-2]) for one in rest])


def _spelling(categories: Categories, n_inputs: int) -> Graph:
    """Tests whether a rounded position lies in an interval: round each label, and then round all of a category's.

    The first label's test is divided by the last test, which makes it 0 / 0 for a position that is past the ends.
    """
    p, c, width = n_inputs, len(categories), one_hot_width(categories, n_inputs)
    inputs, counts = np.array(list(categories)), np.array([len(labels) for labels in categories.values()])
    sources = np.concatenate([inputs, np.repeat(inputs, counts - 1), inputs])  # first labels, the others, and all
    centres = np.concatenate([np.zeros(c), *(np.arange(1, count) for count in counts), (counts - 1) / 2])
    n = len(sources)
    radii = np.concatenate([np.ones(n - c), counts]) / 2
    positions, distances, inside, firsts = (2 * p + n * k for k in range(4))
    indices = np.concatenate([np.arange(p), inside + c + np.arange(width - p)])
    indices[inputs] = firsts + np.arange(c)
    operations = [
        Operation(Kind.SCALE, p, weights=np.ones(p), biases=np.full(p, 0.5), activation="floor"),
        Operation(Kind.SELECT, n, indices=p + sources),
        Operation(Kind.SCALE, n, positions, weights=np.ones(n), biases=-centres, activation="abs"),
        Operation(Kind.SCALE, n, distances, weights=-np.ones(n), biases=radii, activation="step"),
        Operation(Kind.DIVIDE, c, inside, inside + n - c),
        Operation(Kind.SELECT, width, indices=indices),
    ]
    return Graph(p, operations)


def _moved(operation: Operation, shift: int) -> Operation:
    numbers = {"first", "second", "indices"}.intersection(operation.kind.fields)
    return operation._replace(**{name: getattr(operation, name) + shift for name in numbers})
