"""Columns of text or truth values, which are held as each label's position among the column's sorted labels."""

from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import partial
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .containers import as_text, is_lazy, is_missing

Labels = tuple[str | bool, ...]
Categories = Mapping[int, Labels]  # by the position of the column

MOST_LABELS = 32
_TEXT, _TRUTH = (str, bytes), (bool, np.bool_)


class LabelError(ValueError):
    """A cell that is none of a category's labels."""


def holds_labels(cells: NDArray[Any]) -> bool:
    """Whether there is any text, or else nothing but truth values."""
    if cells.dtype.kind != "O":
        return cells.dtype.kind in "bSUT"
    kinds = set(map(type, cells.flat))
    if any(issubclass(kind, _TEXT) for kind in kinds):
        return True
    return not kinds.isdisjoint(_TRUTH) and all(isinstance(cell, _TRUTH) or is_missing(cell) for cell in cells.flat)


def find_labels(argument: str, cells: NDArray[Any]) -> Labels:
    """The sorted labels of a column that `holds_labels`."""
    counts: Counter[Any] = Counter()
    try:
        for cell, count in Counter(cells.ravel().tolist()).items():
            if not is_missing(cell):
                counts[_plain(cell)] += count
    except TypeError as error:
        raise ValueError(f"{argument} holds something that is no label: {error}") from None
    texts, others = ([label for label in counts if isinstance(label, str) is wanted] for wanted in (True, False))
    if texts and others:
        raise ValueError(f"{argument} holds both the text {texts[0]!r} and {others[0]!r}; expected numbers or labels")
    if texts and (reason := why_no_category(list(counts.values()))):
        raise ValueError(f"{argument} is text that is no category: {reason}. Leave it out, or convert it to numbers")
    return tuple(sorted(counts))


def why_no_category(counts: Sequence[int]) -> str | None:
    """From the number of rows that have each text."""
    if len(counts) > MOST_LABELS:
        return f"it has {len(counts):,} labels, and the limit is {MOST_LABELS}"
    if 2 * counts.count(1) > sum(counts):
        return "most of its cells have a label that is seen only once"
    return None


def positions_of(argument: str, cells: Any, labels: Labels, allow_missing: bool = False) -> NDArray[np.float64]:
    """Each cell's position among the labels. A Dask array stays one."""
    if is_lazy(cells):
        read = partial(positions_of, f"a chunk of {argument}", labels=labels)
        return cells.map_blocks(read, meta=np.empty((0,) * cells.ndim))  # type: ignore[no-any-return]
    places: dict[Any, float] = {label: float(position) for position, label in enumerate(labels)}
    flat = cells.ravel().tolist()
    try:
        positions = np.fromiter(map(places.get, flat, repeat(np.nan)), float, len(flat))
    except TypeError as error:
        raise ValueError(f"{argument} holds something that is no label: {error}") from None
    for row in np.flatnonzero(np.isnan(positions)):
        if (cell := _plain(flat[row])) in places:
            positions[row] = places[cell]
        elif not (allow_missing and is_missing(cell)):
            place = f"{argument}, in row {row}," if len(flat) > 1 else argument
            raise LabelError(f"{place} is {explain_unknown(cell, labels)}")
    return positions.reshape(cells.shape)


def explain_unknown(cell: Any, labels: Labels) -> str:
    """What a cell is that has none of the labels, and what it might have been meant as."""
    expected = f"expected one of {', '.join(map(repr, labels))}"
    if is_missing(cell):
        return f"missing; {expected}"
    if isinstance(cell, Real) and not isinstance(cell, bool) and isinstance(labels[0], str):
        return f"the number {cell}; {expected}. Only an array holds a label's position"
    spellings = {str(label).strip().casefold(): label for label in labels}
    near = get_close_matches(str(cell).strip().casefold()[:200], spellings, 1)
    offer = f". Did you mean {spellings[near[0]]!r}?" if near else ""
    return f"{cell!r:.80}, a label that the network has not seen; {expected}{offer}"


def check_positions(argument: str, positions: NDArray[Any], labels: Labels) -> None:
    """NaN passes, as in any column of an array: it is what a row without an answer holds."""
    positions = np.ascontiguousarray(positions, float)
    wrong = np.minimum(np.rint(abs(positions)), len(labels) - 1) != positions
    if wrong.any() and (wrong := wrong & ~np.isnan(positions)).any():
        known = ", ".join(f"{position} for {label!r}" for position, label in enumerate(labels))
        row = wrong.argmax()
        raise LabelError(f"{argument}, in row {row}, is {positions[row]:g}; expected a label's position: {known}")


def with_labels(rows: NDArray[Any], categories: Categories) -> list[NDArray[Any]]:
    """The columns of an array, with labels in the place of positions, and None in that of NaN."""
    columns = list(rows.T)
    for j, labels in categories.items():
        columns[j] = np.array([*labels, None], object)[np.nan_to_num(columns[j], nan=-1).astype(int)]
    return columns


def _plain(cell: Any) -> Any:
    return as_text(cell.item() if isinstance(cell, np.generic) else cell)
