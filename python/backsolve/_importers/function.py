"""Networks from NumPy code."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._arguments.categories import Categories
from .._arguments.columns import Columns
from .._arguments.tables import Floats
from .._model import nesting
from .._model.builder import Traced, build, trace
from .._model.builder.traced import CONVERSION
from .._model.checking import check_against_source
from .._model.composing import composed_error, composed_support
from .._model.description import Description, read_names, read_shared_bounds
from .._network import Network
from .._runtime.limits import check_count

_FEWEST_ROWS = 3  # are not halved, since code that squeezes its arrays may fail on one row


def from_function(
    function: Callable[[Any], Any], inputs: int | Iterable[str] | Network, *, bounds: Any = None
) -> Network:
    """The network that computes a function written in NumPy, which may call other networks' `predict`.

    The function is run on a stand-in that records what is done to it, and then on varied rows, as a check.

    Args:
        function: From ``(n, p)`` to ``(n, m)``, to a tuple of arrays that are joined, or to a dict of columns.
            ``x["name"]`` is a column of its argument.
        inputs: Their number, their names, or a network whose inputs to take.
        bounds: ``(lower, upper)``, or a dict of such pairs by input. An input that is left out has the bounds of the
            networks that it reaches unchanged.

    Raises:
        ValueError: If the function mixes rows, branches on values, or does anything else that a network cannot,
            which the message names.
    """
    if not callable(function):
        raise TypeError(f"function is a {type(function).__name__}; expected something that can be called")
    columns = read_inputs(inputs)
    x = trace(columns.width, rows=3 if columns.width == 2 else 2)  # not square, so that a transpose shows
    with _naming(function):
        outputs, names = _traced_outputs(function, x, columns)
        graph = build(*outputs)

    calls = nesting.calls_on(x, columns.width)
    if isinstance(inputs, Network):  # it stands in for the networks that an input does not reach
        positions = np.arange(columns.width)
        reached = [own for net, own in calls if net.bounds]
        calls.append((inputs._description, np.where(np.isin(positions, np.hstack([-1, *reached])), -1, positions)))
    categories = nesting.inherited_categories(calls, columns)
    limits = _read_bounds(bounds, replace(columns, categories=categories), calls)
    domain = limits and nesting.inherited_domain(calls, *limits)
    names = names or nesting.inherited_names(outputs)
    with _naming(function):
        support = composed_support(x, calls, limits)
        if isinstance(inputs, Network) and not support and bounds is None:
            support = inputs._description.support
        description = Description(graph, limits, columns.names, names, domain, categories=categories, support=support)
        error = composed_error(description, x, lambda again: _traced_outputs(function, again, columns)[0])
        net = Network._of(replace(description, error=error))
        predict = partial(_at_labels, net.predict, categories)
        source = partial(_at_labels, partial(_evaluate, function, columns), categories)
        check_against_source(predict, source, columns.width, precision=x.tape.precision, bounds=limits)
    return net


def _at_labels(function: Callable[[Floats], Floats], categories: Categories, rows: Floats) -> Floats:
    """Its outputs for any rows, once each category has been given one of its labels."""
    rows = rows.copy()
    for j, labels in categories.items():
        rows[:, j] = np.rint(rows[:, j]) % len(labels)
    return function(rows)


@contextmanager
def _naming(function: Any) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        name = getattr(function, "__name__", type(function).__name__)
        raise ValueError(f"cannot make a network of {name}: {error}") from error


def read_inputs(inputs: Any) -> Columns:
    if isinstance(inputs, Network):
        return inputs._inputs
    if not isinstance(inputs, Iterable):
        return Columns("input", check_count("inputs", inputs), None)
    names = [inputs] if isinstance(inputs, str) else list(inputs)
    if not names:
        raise ValueError("inputs is empty; expected a count, one or more names, or a network")
    return Columns("input", len(names), read_names("inputs", names, len(names)))


def _traced_outputs(function: Callable[[Any], Any], x: Traced, columns: Columns) -> tuple[list[Traced], Any]:
    """With their names, if they came in a dict."""
    try:
        with np.errstate(all="ignore"):
            result = function(nesting.named(x, columns))
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        if x.tape.was_converted:  # NumPy's own complaint would be about an array of terms
            raise ValueError(CONVERSION) from error
        raise
    if result is None or (isinstance(result, Mapping | list | tuple) and not result):
        raise ValueError(f"it returns {result}; expected an array, or a tuple or dict of them")
    outputs = _parts(result, len(x), x.lift)
    if not isinstance(result, Mapping):
        return outputs, None
    for name, column in zip(result, outputs, strict=True):
        if column.size != len(x):
            raise ValueError(f"its output {name!r} has shape {column.shape} for {len(x)} rows; expected one column")
    return outputs, read_names("the keys of its result", list(result), len(result))


def _evaluate(function: Callable[[Any], Any], columns: Columns, rows: Floats) -> Floats:
    """NaN for rows on which it overflows: it may still end finite, as tanh(log(1 + exp(z)) @ W) does, but not right."""
    overflows = []
    with np.errstate(over="call", call=lambda *_: overflows.append(True)):
        parts = _parts(function(nesting.named(rows.copy(), columns)), len(rows), np.asarray)
    outputs = np.hstack([part.reshape(len(rows), -1) for part in parts], dtype=float)
    if overflows and len(rows) > _FEWEST_ROWS:
        return np.vstack([_evaluate(function, columns, half) for half in np.array_split(rows, 2)])
    return outputs * np.nan if overflows else outputs


def _parts(result: Any, n_rows: int, as_array: Callable[[Any], Any]) -> list[Any]:
    """The arrays that a function returned. A number stands for a column."""
    parts = result.values() if isinstance(result, Mapping) else result if isinstance(result, list | tuple) else [result]
    return [array if array.ndim else np.broadcast_to(array, n_rows) for array in map(as_array, parts)]


def _read_bounds(bounds: Any, columns: Columns, calls: list[nesting.Call]) -> Any:
    lower, upper = nesting.inherited_bounds(calls, columns.width)
    if bounds is None and not any(net.bounds and (positions >= 0).any() for net, positions in calls):
        return None
    given = columns.by_position("bounds", bounds) if isinstance(bounds, Mapping) else ()
    for position in np.flatnonzero(lower > upper) if bounds is None or given else ():
        if position not in given:
            name = columns.labels[position]
            raise ValueError(f"the networks that read {name!r} have bounds that do not overlap; give it some in bounds")
    return (lower, upper) if bounds is None else read_shared_bounds(bounds, columns, (lower, upper))
