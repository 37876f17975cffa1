"""A model's several outputs, as the columns of one table."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._arguments.tables import Floats, Names
from .builder import Traced, build


class Ports:
    """Traced outputs. Each may have its rows on any axis, as an ensemble's (members, rows, outputs) does."""

    def __init__(self, outputs: Sequence[Traced]) -> None:
        n_rows = outputs[0].tape.n_rows
        self.n_blocks = [_count_blocks(output, n_rows) for output in outputs]
        columns = self._by_row(outputs, n_rows)
        self.widths = [part.shape[1] for part in columns]
        self.graph = build(*columns)

    def names(self, keys: Sequence[str]) -> Names | None:
        """Each port's key, with a number for each column if it has several."""
        pairs = zip(keys, self.widths, strict=True)
        names = tuple(key if width == 1 else f"{key}_{j}" for key, width in pairs for j in range(width))
        return names if len(set(names)) == len(names) else None

    def run(self, model: Callable[[Floats], Sequence[Any]], batch: int, rows: Floats) -> Floats:
        """The same table from the real model, which is given `batch` rows at a time."""
        batches = np.resize(rows, (-(-len(rows) // batch), batch, rows.shape[1]))
        return np.vstack([np.hstack(self._by_row(model(part), batch)) for part in batches])[: len(rows)]

    def _by_row(self, outputs: Sequence[Any], n_rows: int) -> list[Any]:
        if any(not output.size or output.size % n_rows for output in outputs):
            shapes = ", ".join(str(output.shape) for output in outputs)
            raise ValueError(f"it gives shape {shapes} for {n_rows} rows; expected one or more outputs for each row")
        pairs = zip(outputs, self.n_blocks, strict=True)
        return [output.reshape(count, n_rows, -1).swapaxes(0, 1).reshape(n_rows, -1) for output, count in pairs]


def _count_blocks(output: Traced, n_rows: int) -> int:
    """The product of the axes that come before the rows."""
    for axis, size in enumerate(output.shape if output.size else ()):
        if size % n_rows == 0:
            marks = output.terms["row"].reshape(math.prod(output.shape[:axis]), n_rows, -1)
            if ((marks == 0) | (marks == np.arange(n_rows)[:, None] + 1)).all():
                return len(marks)
    return 1
