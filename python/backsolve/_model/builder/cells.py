"""What is left of a traced array once NumPy has made a plain array of it: an array of objects.

NumPy does that to a list, without asking its members. Cells can still be rearranged, joined, summed and averaged, which
covers ``np.array([a, b]).T`` and ``np.mean([a, b], axis=0)``. Any other arithmetic on them fails at once.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .terms import TERM, Terms


class _Cell:
    def __init__(self, addends: list[tuple[Any, ...]]) -> None:
        self.addends = addends  # terms, as tuples

    def __add__(self, other: Any) -> "_Cell":
        return _Cell(self.addends + other.addends) if isinstance(other, _Cell) else NotImplemented

    def __truediv__(self, count: Any) -> "_Cell":
        return _Cell([(v, scale / count, offset, shift / count, row) for v, scale, offset, shift, row in self.addends])


def to_cells(terms: Terms) -> NDArray[np.object_]:
    tuples: Any = terms.ravel().tolist()
    return np.array([_Cell([term]) for term in tuples], np.object_).reshape(terms.shape)


def holds_cells(value: Any) -> bool:
    is_objects = isinstance(value, np.ndarray) and value.dtype == object
    return is_objects and any(isinstance(cell, _Cell) for cell in value.flat)


def addends(cells: NDArray[np.object_]) -> Terms:
    """Terms with one more axis, the first, over which they are to be summed. Numbers may lie among the cells."""
    lists = [cell.addends if isinstance(cell, _Cell) else [(0, 0, 0, cell, 0)] for cell in cells.flat]
    terms = np.zeros((max(map(len, lists)), len(lists)), TERM)
    for k, own in enumerate(lists):
        terms[: len(own), k] = own
    return terms.reshape(-1, *cells.shape)
