"""Cells as the labels of a category."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._arguments.categories import Labels
from ..._arguments.tables import Floats
from .._labels import MISSING, position_of
from .arrow import pa, pc
from .numbers import decoded, is_text


def count_labels(parts: list[Any]) -> Counter[str]:
    """How often a column has each text or truth value. Missing cells, and those of other types, do not count."""
    counts: Counter[str] = Counter()
    for cells in map(decoded, parts):
        if is_text(cells) or pa.types.is_boolean(cells.type):
            texts = pc.utf8_trim_whitespace(cells.cast(pa.large_string())).drop_null().value_counts()
            counts.update(dict(zip(*(field.to_pylist() for field in texts.flatten()), strict=True)))
    return Counter({text: count for text, count in counts.items() if not re.match(MISSING, text)})


def read_positions(cells: Any, labels: Labels, place: Callable[[int], str]) -> Floats:
    """Each cell's position among the labels. `place` names a cell by its index."""
    coded = decoded(cells).cast(pa.large_string()).fill_null("").dictionary_encode()
    codes = coded.indices.to_numpy()
    _, firsts = np.unique(codes, return_index=True)
    texts = zip(firsts, coded.dictionary.to_pylist(), strict=True)
    positions: Floats = np.array([position_of(place(first), text, labels) for first, text in texts], float)[codes]
    return positions
