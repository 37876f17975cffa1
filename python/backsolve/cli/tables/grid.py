"""Finds the table in rows of text cells, as a text file or a sheet gives them.

Only rows above the header and empty rows are passed over, and the user is told. Any other misfit is an error.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from .._common import counted, say
from .._names import folded
from .arrow import pa, pc
from .numbers import looks_like_number
from .table import Batch

Row = list[str]

HEAD_ROWS = 200  # in which the header is sought
_FOOT_ROWS = 5  # among which a total may stand, with means and the like
_TOTAL = re.compile(r"((grand |sub)?totals?|sum):?")


class Grid:
    """`wanted` are names that the header should have. `hint` follows a message about a row of the wrong length."""

    def __init__(self, path: str, rows: Iterable[Row], wanted: Sequence[str], hint: str = "") -> None:
        self._path, self._hint, rows = path, hint, iter(rows)
        head = list(islice(rows, HEAD_ROWS))
        filled = [i for i, row in enumerate(head) if _count_filled(row)]
        if not filled:
            raise ValueError(f"{path} is empty" + (f" in its first {HEAD_ROWS} rows" if len(head) == HEAD_ROWS else ""))
        named = find_header(head, wanted)
        top = _find_top(head, filled) if named is None else named
        self.has_header = named is not None or not any(map(looks_like_number, head[top]))
        if not self.has_header and _counts_columns(head[top]):
            raise ValueError(f"{path}, row {top + 1} is 0, 1, 2, ..., which may be a header or data; name the columns")
        self._n_titles, self.n_above = filled.index(top), top + self.has_header
        header = [cell.strip() for cell in head[top]] if self.has_header else [""] * len(head[top])
        body = [head[i] for i in filled if i >= self.n_above]
        self.positions = [k for k, name in enumerate(header) if name or any(_count_filled(r[k : k + 1]) for r in body)]
        self.names = [header[k] or f"column{i}" for i, k in enumerate(self.positions)]
        # Some programs end each row with a separator, but not the header, or the other way round.
        self._lengths = [len(header), *(len(row) for row in body[:1] if len(row) > self.positions[-1])]
        self._rows = chain(head[self.n_above :], rows)

    def batches(self, size: int) -> Iterator[Batch]:
        if self._n_titles:
            say(f"Skipped {counted(self._n_titles, 'row')} above the table in {self._path}")
        if not self.has_header:
            say(f"{self._path} has no header, so its first row is read as numbers")
        n_read, n_empty = self.n_above, 0
        tail: deque[tuple[int, Row]] = deque(maxlen=HEAD_ROWS)
        while True:
            rows = list(islice(self._rows, size))
            batch = self._to_columns(rows, n_read + 1)
            tail.extend((number, rows[number - n_read - 1]) for number in batch.rows[-HEAD_ROWS:])
            n_read, n_empty = n_read + len(rows), n_empty + len(rows) - len(batch.rows)
            yield batch
            if len(rows) < size:
                break
        self._refuse_totals(tail)
        if n_empty:
            say(f"Skipped {counted(n_empty, 'empty row')} in {self._path}")

    def _refuse_totals(self, tail: Sequence[tuple[int, Row]]) -> None:
        """A label that several of the last rows have is a category, and marks no total."""
        labels = [(folded(next(filter(None, row), "")), number) for number, row in tail]
        counts = Counter(label for label, _ in labels)
        for label, number in labels[-_FOOT_ROWS:]:
            if _TOTAL.fullmatch(label) and counts[label] == 1:
                raise ValueError(f"{self._path}, row {number} is marked {label!r}; remove the row of totals")

    def _to_columns(self, rows: list[Row], first_number: int) -> Batch:
        nested = pa.array(rows, pa.large_list(pa.large_string()))
        cells, offsets = nested.values, nested.offsets.to_numpy()
        starts, lengths = offsets[:-1], np.diff(offsets)
        is_blank = pc.equal(cells, "")
        filled = ~pc.or_(is_blank, pc.utf8_is_space(cells)).to_numpy(zero_copy_only=False)
        n_filled = np.diff(np.concatenate([[0], filled.cumsum()])[offsets])
        kept = n_filled > 0
        if self._lengths[0] == 1:  # a lone "" is how CSV writers tell a missing value from a blank line
            kept[lengths == 1] |= is_blank.to_numpy(zero_copy_only=False)[starts[lengths == 1]]
        indices = np.flatnonzero(kept)

        def refuse(misfits: np.typing.NDArray[np.bool_]) -> None:
            if misfits.any():
                index = indices[misfits.argmax()]
                raise ValueError(f"{self._path}, row {first_number + index} {self._describe_misfit(rows[index])}")

        refuse(~np.isin(lengths[kept], self._lengths))
        places = starts[kept] + np.array(self.positions)[:, None]
        refuse(filled[places].sum(0) < n_filled[kept])
        cells = pc.if_else(is_blank, None, cells)
        return Batch([cells.take(column) for column in places], first_number + indices)

    def _describe_misfit(self, row: Row) -> str:
        if len(row) == self._lengths[0]:
            stray = next(k for k, cell in enumerate(row) if cell.strip() and k not in self.positions)
            return f"has {row[stray][:60]!r} in cell {stray + 1}, whose column has no name"
        first = "the header" if self.has_header else "the first row"
        return f"has {counted(len(row), 'cell')}, from {row[0][:60]!r}, but {first} has {self._lengths[0]}{self._hint}"


def find_header(head: Sequence[Row], wanted: Sequence[str]) -> int | None:
    """The first row with the most of the wanted names. A title may repeat a name, but has no number under it."""
    keys = set(map(folded, wanted))
    filled = [i for i, row in enumerate(head) if _count_filled(row)]
    best, best_score = None, (0, False, False)
    for i, following in zip(filled, [*filled[1:], None], strict=False):
        found = {key: k for k, cell in enumerate(head[i]) if (key := folded(cell)) in keys}
        if i != filled[0] and all(looks_like_number(cell) for cell in head[i] if cell.strip()):
            continue  # data that happens to equal a name such as 400
        below = [] if following is None else head[following]
        fits = all(k < len(below) and (looks_like_number(below[k]) or not below[k].strip()) for k in found.values())
        score = len(found), fits, not any(map(looks_like_number, head[i]))
        if found and score > best_score:
            best, best_score = i, score
    return best


def _find_top(head: Sequence[Row], filled: list[int]) -> int:
    """Where a table starts whose names are unknown: at the first row that has a number or is as full as most."""
    counts = [_count_filled(head[i]) for i in filled]
    usual = max(set(counts), key=lambda count: (counts.count(count), count))
    return next(i for i in filled if _count_filled(head[i]) >= usual or any(map(looks_like_number, head[i])))


def _counts_columns(row: Row) -> bool:
    """Whether a row is what pandas writes above columns that have no names."""
    cells = list(filter(None, row))
    return len(cells) > 2 and cells == [str(k) for k in range(len(cells))]


def _count_filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())
