"""Cells as numbers. What could be read in two ways is refused."""

import re
from typing import Any

import numpy as np

from ..._arguments.tables import Floats
from .._labels import MISSING
from .arrow import pa, pc

_PLAIN = r"^([+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity|nan))$"
_TWO_WAYS = r"^[+−-]?[1-9]\d{0,2}[.,]\d{3}$"  # 1,234 and 1.234 are each a thousand or about one
_MARKED = r"^[+−-]?([\d'\pZ]*[.,]|[\d.]+,|[\d,]+\.)\d+([eE][+-]?\d+)?$"  # the last mark is the only one of its kind
# Also $5, (0.4) and 12 kg; but no date, code or 2-propanol
_QUANTITY = r"^[^\pL\pN]*\pN[\pN.,'\s\pZ]*([eE][+-]?\d+)?([^\pN-][^\pN]*|-[^\pL\pN]*)?$"
_TRUTH_OR_MISSING = r"^\s*((?i:true|false)|NA|)\s*$"
_GROUPERS = " \u00a0\u202f'"  # between thousands, besides the mark that is not the decimal one
_OTHER_MARK = {".": ",", ",": "."}


class CellError(ValueError):
    """A cell that cannot be used, by its index in the column."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index


def is_text(cells: Any) -> bool:
    return bool(cells.type in (pa.string(), pa.large_string(), pa.string_view()))


def decoded(cells: Any) -> Any:
    """Categories as their values, and every kind of text as the one that all of Arrow's functions take."""
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    return cells.cast(pa.large_string()) if is_text(cells) else cells


def _is_numeric(cells: Any) -> bool:
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(cells.type) for test in tests)


def _with_truth_values(cells: Any) -> Any:
    """Decoded, and a column of nothing but true and false as truth values, as a workbook would hold it."""
    cells = decoded(cells)
    parts = cells[:16], cells  # a glance spares most columns the whole search
    if not is_text(cells) or any(
        pc.all(pc.match_substring_regex(p, _TRUTH_OR_MISSING)).as_py() is False for p in parts
    ):
        return cells
    words = pa.array(["false", "true"], cells.type)
    return pc.index_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), words).cast(pa.bool_())


def has_quantities(parts: list[Any]) -> bool:
    """Whether a column is meant as numbers, even if they cannot be read: half of its cells, or of its texts, are."""
    cells = pa.chunked_array(map(decoded, parts))
    if not is_text(cells):
        return _is_numeric(cells) and not pa.types.is_boolean(cells.type) and cells.null_count < len(cells)
    texts = pc.utf8_trim_whitespace(cells)
    texts = texts.filter(pc.invert(pc.match_substring_regex(texts, MISSING)))
    quantities = texts.filter(pc.match_substring_regex(texts, _QUANTITY))
    return 2 * len(quantities) >= len(texts) > 0 or 2 * len(quantities.unique()) >= len(texts.unique()) > 0


def are_distinct_integers(parts: list[Any]) -> bool:
    return _all_match(parts, r"^\d+([.,]0+)?$") and len(_trimmed(parts).unique()) == sum(map(len, parts))


def are_day_numbers(parts: list[Any]) -> bool:
    """Whether cells are a spreadsheet's dates, from 1982 to 2064, that have lost their format."""
    return _all_match(parts, r"^[345]\d{4}([.,]\d+)?$")


def _all_match(parts: list[Any], pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(_trimmed(parts), pattern)).as_py())


def _trimmed(parts: list[Any]) -> Any:
    return pc.utf8_trim_whitespace(pa.chunked_array([part.cast(pa.string()) for part in parts]))


def looks_like_number(cell: str) -> bool:
    return (
        re.fullmatch(r"([+−-]?[.,]?\d[\d.,'\s]*(e[+-]?\d+)?|nan|-?inf|(?-i:NA))", cell.strip(), re.IGNORECASE)
        is not None
    )


def _marked_numbers(columns: list[Any]) -> Any:
    """The text cells that are numbers with a point or a comma."""
    texts = [cells for cells in map(decoded, columns) if is_text(cells)]
    text = pc.utf8_trim_whitespace(pa.chunked_array(texts, pa.large_string()))
    return text.filter(pc.match_substring_regex(text, _MARKED))


def _proofs(marked: Any) -> Any:
    return marked.filter(pc.invert(pc.match_substring_regex(marked, _TWO_WAYS)))


def _count(text: Any, pattern: str) -> int:
    return len(text.filter(pc.match_substring_regex(text, pattern)))


class NumberReader:
    """Reads the numbers of one table, which has one decimal mark: the one given, or the first that it shows."""

    def __init__(self, mark: str | None, has_semicolons: bool) -> None:
        self._mark, self._is_given, self._has_semicolons = mark, mark is not None, has_semicolons

    def settle_mark(self, used: list[Any], every: list[Any]) -> None:
        """Take the mark that most numbers prove, in the columns that are used or else in all."""
        if self._mark or not len(marked := _marked_numbers(used)):
            return
        proofs = _proofs(marked) or _proofs(_marked_numbers(every))
        if proofs:
            self._mark = "," if 2 * _count(proofs, r",[^.,]*$") > len(proofs) else "."
        else:  # semicolons come from places where 1.234 is a thousand, so there it must be refused like 1,234
            self._mark = "," if self._has_semicolons and _count(marked, r"\.") else "."

    def read(self, cells: Any) -> Floats:
        """A column as float64, with NaN where it is empty, NaN or NA."""
        cells = _with_truth_values(cells)
        if is_text(cells):
            cells = self._parse(pc.utf8_trim_whitespace(cells))
        elif not _is_numeric(cells) and cells.null_count < len(cells):
            raise CellError(pc.index(cells.is_valid(), True).as_py(), "is not a number")
        elif pa.types.is_decimal(cells.type):
            cells = cells.cast(pa.string())  # the direct cast is not correctly rounded
        elif cells.null_count == len(cells):
            return np.full(len(cells), np.nan)
        return np.asarray(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))

    def _parse(self, text: Any) -> Any:
        mark = self._mark or "."
        if mark == ".":
            try:
                return text.cast(pa.float64())
            except pa.ArrowInvalid:
                pass
        other = _OTHER_MARK[mark]
        text = pc.if_else(pc.is_in(text, pa.array(["", "NA"], text.type)), None, pc.replace_substring(text, "−", "-"))
        has_other = pc.match_substring(text, other)
        two_ways = pc.and_(pc.and_(has_other, pc.match_substring_regex(text, _TWO_WAYS)), not self._is_given)
        grouped = pc.match_substring_regex(text, rf"^[+-]?[1-9]\d{{0,2}}([{other}{_GROUPERS}]\d{{3}})+([{mark}]\d*)?$")
        plain = pc.if_else(grouped, pc.replace_substring_regex(text, f"[{other}{_GROUPERS}]", ""), text)
        plain = pc.replace_substring(plain, mark, ".")
        wrong_mark = pc.and_not(has_other, grouped)
        unreadable = pc.invert(pc.match_substring_regex(plain, _PLAIN, ignore_case=True))
        if (index := pc.index(pc.or_(pc.or_(two_ways, wrong_mark), unreadable), True).as_py()) < 0:
            return plain.cast(pa.float64())
        if two_ways[index].as_py():
            raise CellError(index, f"is ambiguous, as {other!r} may mark decimals or thousands; give --decimal . or ,")
        if wrong_mark[index].as_py() and looks_like_number(text[index].as_py()):
            raise CellError(index, f"is not a number in a table whose decimal mark is {mark!r}")
        raise CellError(index, "is not a number")
