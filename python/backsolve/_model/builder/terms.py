"""A term is one element of a traced array: ``scale * (value + offset) + shift``, for some value on the tape.

Arrays of terms are plain structured arrays. So indexing, reshaping, joining and arithmetic with constants record
nothing, and their effect ends up in the weights of whatever reads them.

`offset` is the first constant that was added. It is kept apart from `shift` because ``(x - 1e9) * 1e3`` has digits that
``1e3 * x - 1e12`` lacks. A term of all zeros is the constant 0, and belongs to no row.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

TERM = np.dtype([("value", np.int64), ("scale", float), ("offset", float), ("shift", float), ("row", np.int64)])
Terms = NDArray[np.void]
Mask = NDArray[np.bool_]


def make_terms(value: ArrayLike, scale: ArrayLike = 1.0, offset: ArrayLike = 0.0, shift: ArrayLike = 0.0) -> Terms:
    terms = np.zeros(np.broadcast(value, scale, offset, shift).shape, TERM)
    varies = np.logical_and(value, scale)
    for name, field in (("value", value), ("scale", scale), ("offset", offset)):
        np.copyto(terms[name], field, where=varies)
    terms["shift"] += shift  # adding to 0 makes -0 the same bytes as 0
    return terms


def constants(numbers: ArrayLike) -> Terms:
    return make_terms(0, shift=numbers)


def is_constant(terms: Terms) -> Mask:
    return np.asarray(terms["value"] == 0)


def scaled(terms: Terms, factor: ArrayLike = 1.0, divisor: ArrayLike = 1.0) -> Terms:
    scale, shift = (terms[name] * factor / divisor for name in ("scale", "shift"))
    return make_terms(terms["value"], scale, terms["offset"], shift)


def intercept(terms: Terms) -> Any:
    return terms["scale"] * terms["offset"] + terms["shift"]


def is_power_of_two(numbers: Any) -> Mask:
    """Multiplying by one of these, of either sign, does not round."""
    return np.asarray(abs(np.frexp(numbers)[0]) == 0.5)


def distinct(table: Terms) -> tuple[Terms, NDArray[np.intp]]:
    """The different rows of a 2-D array in order of appearance, and each row's position among them."""
    table = table.copy()
    table["row"] = 0
    seen: dict[bytes, int] = {}
    positions = np.array([seen.setdefault(key, len(seen)) for key in table.view(f"V{table[0].nbytes}")[:, 0].tolist()])
    return np.frombuffer(b"".join(seen), TERM).reshape(len(seen), -1), positions
