"""The spellings of bounds: (lower, upper), a dict of such pairs, and SciPy's list of pairs and `Bounds`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .containers import Frame, Series, is_instance, is_text, unpack
from .tables import Floats, Names, as_real


def split_bounds(bounds: Any, names: Names) -> tuple[Any, Any]:
    """The lower and the upper side, each shaped like an option, for inputs of these names."""
    bounds = _by_name(bounds, names)
    if isinstance(bounds, Mapping):
        pairs = {key: _sides(f"bounds[{key!r}]", pair, None) for key, pair in bounds.items()}
        return {key: pair[0] for key, pair in pairs.items()}, {key: pair[1] for key, pair in pairs.items()}
    if is_instance(bounds, "scipy.optimize", "Bounds"):
        return np.squeeze(bounds.lb), np.squeeze(bounds.ub)
    return _sides("bounds", bounds, len(names))


def _by_name(bounds: Any, names: Names) -> Any:
    """A dict, if it is a named tuple or a list of series whose entries are named for inputs; or else as it was."""
    if isinstance(bounds, list | tuple):
        keys = getattr(bounds, "_fields", None) or [getattr(entry, "name", None) for entry in bounds]
        if all(isinstance(key, str) for key in keys) and len(set(keys).intersection(names)) == len(keys) > 0:
            return dict(zip(keys, bounds, strict=True))
    elif isinstance(side := unpack("bounds", bounds), Series) and is_text(side.labels) and any(side.labels.isin(names)):
        raise _lost_labels("bounds", bounds)  # with two inputs it would pass for both sides
    return bounds


def _lost_labels(argument: str, value: Any) -> ValueError:
    return ValueError(
        f"{argument} is a {type(value).__name__}, whose labels would be lost; expected a pair (lower, upper), "
        "such as two rows or columns of a frame, or a dict of pairs"
    )


def _sides(argument: str, value: Any, n_pairs: int | None) -> tuple[Any, Any]:
    """A tuple of two is always (lower, upper). Anything else may also be `n_pairs` pairs, one for each input."""
    if not (isinstance(value, tuple) and len(value) == 2):
        entries = _entries(argument, value)
        pairs = _as_pairs(argument, entries) if len(entries) in (2, n_pairs) else None
        if pairs is not None and (len(pairs) != 2 or _means_pairs(argument, entries, pairs, n_pairs)):
            return pairs[:, 0], pairs[:, 1]
        if len(entries) != 2:
            others = f", a dict of pairs, or a pair for each of the {n_pairs} inputs" if n_pairs else ""
            raise ValueError(f"{argument} is {value!r:.80}; expected a pair (lower, upper){others}")
        value = entries
    lower, upper = value
    if lower is None or upper is None:
        raise ValueError(f"{argument} has None for a side; expected numbers, which may be infinite")
    return lower, upper


def _entries(argument: str, value: Any) -> list[Any]:
    found = None if isinstance(value, list | tuple) else unpack(argument, value)
    if isinstance(found, Frame) or (isinstance(found, Series) and found.cells.dtype.kind == "O"):
        raise _lost_labels(argument, value)
    if found is not None:
        return list(as_real(argument, found))
    return list(value) if np.iterable(value) else []


def _as_pairs(argument: str, entries: list[Any]) -> Floats | None:
    """The entries as ``(k, 2)`` numbers, where None is an open side as in SciPy; or None if they are no bare pairs."""
    pairs = []
    for entry in entries:
        found = unpack(argument, entry)
        if isinstance(found, Frame) or (found is not None and is_text(found.labels)) or np.shape(entry) != (2,):
            return None
        sides = entry if found is None else found.cells
        pairs.append([end if side is None else side for side, end in zip(sides, (-np.inf, np.inf), strict=True)])
    return as_real(argument, pairs).astype(float)


def _means_pairs(argument: str, entries: list[Any], pairs: Floats, n_pairs: int | None) -> bool:
    """Two pairs could as well be lower and upper. The reading whose bounds are in order holds, unless both are.

    Pairs that would leave no input free, as in [[0, 0], [1, 1]], are lower and upper.
    """
    sides = as_real(argument, entries)
    as_pairs, as_sides = (pairs[:, 0] <= pairs[:, 1]).all(), (sides[0] <= sides[1]).all()
    if as_sides and (pairs[:, 0] == pairs[:, 1]).all():
        return False
    if as_pairs and as_sides and sides[0, 1] != sides[1, 0]:
        (a, b), (c, d) = sides.tolist()
        each = "input" if n_pairs == 2 else "row"
        raise ValueError(
            f"{argument} is ambiguous: it may be (lower, upper), or a pair for each {each}. For the first, write the "
            f"tuple ([{a}, {b}], [{c}, {d}]); for the second, "
            + (f"the dict {{0: ({a}, {b}), 1: ({c}, {d})}}" if n_pairs == 2 else f"([{a}, {c}], [{b}, {d}])")
        )
    return bool(as_pairs and n_pairs == 2)
