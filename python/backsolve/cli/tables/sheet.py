"""The cells of one sheet, as a spreadsheet program shows them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import product
from typing import Any

from ..._runtime.limits import check_memory
from .grid import Row
from .markup import Area, Markup
from .spelling import spell_duration


@dataclass(frozen=True)
class Uncalculated:
    """A formula with no stored value. Like calamine's error cells, it has its text as `value`."""

    value: str


class Sheet:
    """`values` are rows from the sheet's first on, with None for an empty cell."""

    def __init__(self, values: list[list[Any]], markup: Markup) -> None:
        self.values, self._merged = values, markup.merged
        patches = markup.shown | {area: Uncalculated(text) for area, text in markup.uncalculated.items()}
        if patches:
            self._grow(max(last[0] for _, last in patches) + 1, max(last[1] for _, last in patches) + 1)
        for ((top, left), (bottom, right)), value in patches.items():
            for row in values[top : bottom + 1]:
                row[left : right + 1] = [value] * (right + 1 - left)
        for area in self._merged:
            self._spread(area, [area[0][1]])

    def spread_across(self, first_row: int, columns: Collection[int]) -> None:
        """Merged cells fill their other columns only in the table's body: a wide title is no row of names."""
        for area in self._merged:
            (top, left), (_, right) = area
            if top >= first_row and left < right:
                self._spread(area, [column for column in columns if left < column <= right])

    def as_text(self, mark: str) -> Iterator[Row]:
        return ([_as_text(value, mark) for value in row] for row in self.values)

    def _spread(self, area: Area, columns: list[int]) -> None:
        """A row that has nothing of its own stays empty: it only makes the one above it taller."""
        (top, left), (bottom, _) = area
        rows = self.values[top : bottom + 1]
        if rows and left < len(rows[0]):
            for row, column in product(rows, columns):
                if any(value is not None for value in row):
                    row[column] = rows[0][left]

    def _grow(self, height: int, width: int) -> None:
        height, width = max(height, len(self.values)), max([width, *map(len, self.values[:1])])
        check_memory(f"a sheet of {height:,} rows and {width:,} columns", 8 * height * width)
        self.values += [[] for _ in range(height - len(self.values))]
        for row in self.values:
            row += [None] * (width - len(row))


def _as_text(value: Any, mark: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", mark)
    if isinstance(value, timedelta):
        return spell_duration(value // timedelta(microseconds=1), 6)
    return "" if value is None else str(getattr(value, "value", value))
