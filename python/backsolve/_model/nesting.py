"""A network that is called inside a traced function, and what it passes on to the network round it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._arguments.categories import Categories, Labels
from .._arguments.columns import Columns
from .._arguments.tables import Floats, Names, quote, read_column
from .builder import Traced, apply, find_traced
from .builder.terms import Terms
from .builder.traced import lifted
from .description import Description
from .domain import Domain

Call = tuple[Description, Any]  # with the position among the outer inputs of each input, or -1 if it is none of them


class _Named:
    """Rows whose columns answer to names. A selection by names keeps them; what is computed has none."""

    inputs: Columns | None = None

    def __getitem__(self, key: Any) -> Any:
        columns = super().__getitem__(self._by_position(key))  # type: ignore[misc]
        return named(columns, Columns("input", len(key), tuple(key))) if self.inputs and _are_names(key) else columns

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(self._by_position(key), value)  # type: ignore[misc]

    def copy(self, order: Any = "C") -> Any:
        return named(super().copy(order), self.inputs)  # type: ignore[misc]

    def _by_position(self, key: Any) -> Any:
        if self.inputs and isinstance(key, str):
            return slice(None), self.inputs.find("x[...]", key)
        if self.inputs and _are_names(key):
            return slice(None), [self.inputs.find("x[...]", name) for name in key]
        return key


def _are_names(key: Any) -> bool:
    return isinstance(key, list) and bool(key) and all(isinstance(name, str) for name in key)


class _NamedTraced(_Named, Traced):
    pass


class _NamedArray(_Named, np.ndarray[Any, Any]):
    pass


def named(rows: Any, inputs: Columns | None) -> Any:
    """A traced or a plain array in which ``x["name"]`` is a column."""
    result = _NamedTraced(rows.tape, rows.terms) if isinstance(rows, Traced) else rows.view(_NamedArray)
    result.inputs = inputs
    return result


def match_inputs(X: Any, inputs: Columns) -> Any:
    """Named rows, or a dict with traced columns, in a network's order. Anything else is left as it is."""
    if isinstance(X, _Named) and X.inputs and X.inputs.names and inputs.names:
        _require(inputs.names, X.inputs.names)
        return X[list(inputs.names)]
    if not isinstance(X, dict):
        return X
    is_traced = find_traced(list(X.values())) is not None
    if not is_traced and not (inputs.categories and any(isinstance(column, _Named) for column in X.values())):
        return X
    keys = inputs.labels if inputs.names or set(X) == set(inputs.labels) else list(X)
    _require(keys, list(X))
    columns = [_as_positions(key, X[key], inputs.categories.get(j)) for j, key in enumerate(keys)]
    return np.column_stack(np.broadcast_arrays(*map(np.ravel, lifted(*columns) if is_traced else columns)))


def _as_positions(key: str, column: Any, category: Labels | None) -> Any:
    """What comes from the function's argument is a position already, since that is an array."""
    if not category or isinstance(column, _Named | Traced):
        return column
    return read_column(f"X[{key!r}]", column, category=category).cells


def _require(wanted: Sequence[str], given: Sequence[str]) -> None:
    if missing := sorted(set(wanted) - set(given)):
        raise ValueError(f"X lacks the column {quote(missing)}; it has {quote(given)}")


def call(net: Description, X: Traced) -> Traced:
    """``predict``, on a traced array."""
    p = net.graph.n_inputs
    rows = X if X.ndim == 2 else X.reshape((-1, 1) if p == 1 else (1, -1))
    if X.ndim > 2 or rows.shape[1] != p:
        raise ValueError(f"X has shape {X.shape}; expected ({p},) or (rows, {p})")
    outputs = apply(net.graph, rows)
    X.tape.calls.append((net, rows.terms.copy(), outputs.terms.copy()))
    return X.tape.disturb(net, rows, outputs) if X.tape.disturb else outputs


def calls_on(x: Traced, n_inputs: int) -> list[Call]:
    first_rows = [(net, terms[0]) for net, terms, _ in x.tape.calls]
    return [(net, np.where(_is_input(terms, n_inputs), terms["value"] - 1, -1)) for net, terms in first_rows]


def _is_input(terms: Terms, n_inputs: int) -> Any:
    return (terms["value"] <= n_inputs) & (terms["scale"] == 1) & (terms["offset"] == 0) & (terms["shift"] == 0)


def inherited_names(outputs: Sequence[Traced]) -> Names | None:
    """The names of the outputs, if all are different named outputs of inner networks, unchanged."""
    known: Mapping[Any, str] = {
        term[:4]: name
        for net, _, terms in outputs[0].tape.calls
        for term, name in zip(terms[0].tolist(), net.output_names or (), strict=False)
    }
    names = [known.get(term[:4], "") for output in outputs for term in output.terms[:1].ravel().tolist()]
    return tuple(names) if all(names) and len(set(names)) == len(names) else None


def inherited_categories(calls: Sequence[Call], inputs: Columns) -> Categories:
    """An input that reaches a category unchanged is that category."""
    categories = dict(inputs.categories)
    for net, positions in calls:
        for j, labels in net.categories.items():
            if (outer := int(positions[j])) >= 0 and categories.setdefault(outer, labels) != labels:
                raise ValueError(
                    f"the networks that read {inputs.labels[outer]!r} have different labels for it, "
                    f"{categories[outer]} and {labels}; fit them to the same labels, or give each an input of its own"
                )
    return categories


def inherited_bounds(calls: Sequence[Call], n_inputs: int) -> tuple[Floats, Floats]:
    """Where all the networks can be trusted. They are infinite for an input that reaches none unchanged."""
    lower, upper = np.full(n_inputs, -np.inf), np.full(n_inputs, np.inf)
    for net, positions in calls:
        if net.bounds:
            np.maximum.at(lower, positions[positions >= 0], net.bounds[0][positions >= 0])
            np.minimum.at(upper, positions[positions >= 0], net.bounds[1][positions >= 0])
    return lower, upper


def inherited_domain(calls: Sequence[Call], lower: Floats, upper: Floats) -> Domain | None:
    """An input takes its moments from the first network that it reaches, or else is uniform within its bounds."""
    if not any(net.domain for net, _ in calls):
        return None
    p = len(lower)
    with np.errstate(all="ignore"):
        mean, covariance = (lower + upper) / 2, np.diag((upper - lower) ** 2 / 12)
    is_open, squared_radii = np.ones(p, bool), []
    for net, positions in calls:
        outer, inner = np.unique(positions, return_index=True)
        if net.domain and (new := (outer >= 0) & is_open[outer]).any():
            outer, inner = outer[new], inner[new]
            mean[outer] = net.domain.mean[inner]
            covariance[np.ix_(outer, outer)] = net.domain.covariance[np.ix_(inner, inner)]
            is_open[outer] = False
            # A squared distance has the mean p, and a spread that grows as √p.
            squared_radii.append(p + (net.domain.radius**2 - len(positions)) * np.sqrt(p / len(positions)))
    if not squared_radii or not np.isfinite(covariance).all():
        return None
    return Domain(mean, covariance, float(np.sqrt(max(*squared_radii, 1))))
