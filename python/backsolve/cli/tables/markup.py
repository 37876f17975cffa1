"""What a sheet shows and calamine does not report, read from the XML of an .xlsx or .ods file."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import product
from typing import Any
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

Place = tuple[int, int]  # row and column, from 0
Area = tuple[Place, Place]  # the first and last place

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_PARAGRAPH = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}p"
_ERROR = re.compile(r"#[A-Z/0]+[!?]?|Err:\d+")
_DURATION = re.compile(r"(-?)PT(\d+)H(\d+)M([\d.]+)S")


@dataclass
class Markup:
    merged: list[Area] = field(default_factory=list)
    uncalculated: dict[Area, str] = field(default_factory=dict)  # formulas with no stored value
    shown: dict[Area, Any] = field(default_factory=dict)  # values in place of calamine's


def read_xlsx(archive: ZipFile, sheet: str) -> Markup:
    """The parts are those of ECMA-376. The binary ones of an .xlsb file store a value with every formula."""
    parts = {name.replace("\\", "/").lower(): name for name in archive.namelist()}

    def links(owner: str) -> Iterator[tuple[Element, str]]:
        folder, name = posixpath.split(owner)
        for link in fromstring(archive.read(parts[posixpath.join(folder, "_rels", f"{name}.rels")])):
            yield link, posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/").lower()

    main = next(path for link, path in links("") if link.attrib["Type"].endswith("/officeDocument"))
    if main.endswith(".bin"):
        return Markup()
    book = fromstring(archive.read(parts[main]))
    entry = next(entry for entry in book.iterfind("{*}sheets/*") if entry.get("name") == sheet)
    key = next(value for name, value in entry.items() if name.endswith("}id"))
    part = parts[next(path for link, path in links(main) if link.get("Id") == key)]
    if not re.search(rb"[<:]f[\s/>]", archive.read(part)):  # far quicker than parsing a sheet that has no formula
        return Markup()

    # XlsxWriter and its kin store 0 for every formula, and ask that all be calculated on opening.
    is_stale = any(about.get("fullCalcOnLoad") in ("1", "true") for about in book.iterfind("{*}calcPr"))
    uncalculated, zeros, calculated_columns = {}, {}, set()
    for place, cell, formula in _xlsx_formulas(archive, part):
        value, text = cell.findtext("{*}v"), f"={formula.text or '…'}"
        last = _place(formula.attrib["ref"].split(":")[-1]) if formula.get("t") == "array" else place
        if value == "0" and is_stale:
            zeros[place, last] = text
        elif value or (value == "" and cell.get("t") == "str") or cell.find("{*}is") is not None:
            calculated_columns.add(place[1])
        else:
            uncalculated[place, last] = text
    placeholders = {area: text for area, text in zeros.items() if area[0][1] not in calculated_columns}
    return Markup(uncalculated=uncalculated | placeholders)


def _xlsx_formulas(archive: ZipFile, part: str) -> Iterator[tuple[Place, Element, Element]]:
    """A row or cell without an address follows the one before it."""
    row = -1
    with archive.open(part) as file:
        for _, element in iterparse(file):
            if element.tag.endswith("}row"):
                row, tag = int(element.get("r", row + 2)) - 1, element.tag.removesuffix("row") + "f"
                address, offset = f"A{row + 1}", -1
                for cell in element:
                    address, offset = (cell.attrib["r"], 0) if "r" in cell.attrib else (address, offset + 1)
                    if (formula := cell.find(tag)) is not None:
                        row, column = _place(address)
                        yield (row, column + offset), cell, formula
                element.clear()


def _place(address: str) -> Place:
    letters = address.rstrip("0123456789")
    column = sum((ord(letter) - ord("A") + 1) * 26**k for k, letter in enumerate(reversed(letters.upper())))
    return int(address[len(letters) :]) - 1, column - 1


def read_ods(archive: ZipFile, sheet: str, end: Place) -> Markup:
    """Empty cells may be repeated a million times, so merged ones count only up to `end`, the last with a value."""
    markup = Markup()
    for area, cell in _ods_cells(archive, sheet):
        (top, left), (bottom, right) = area
        down, across = _count(cell, "rows-spanned") - 1, _count(cell, "columns-spanned") - 1
        if down or across:
            anchors = product(range(top, min(bottom, end[0]) + 1), range(left, min(right, end[1]) + 1))
            markup.merged += [((row, column), (row + down, column + across)) for row, column in anchors]
        formula, kind = cell.get(_TABLE + "formula"), cell.get(_OFFICE + "value-type")
        if kind == "time" and (match := _DURATION.fullmatch(cell.get(_OFFICE + "time-value", ""))):
            length = timedelta(hours=int(match[2]), minutes=int(match[3]), seconds=float(match[4]))
            if match[1] or length.days:  # no time of day
                markup.shown[area] = -length if match[1] else length
        elif formula or not kind:
            lines = ["".join(paragraph.itertext()) for paragraph in cell.findall(_PARAGRAPH)]
            if any(lines) and (not kind or _ERROR.fullmatch(lines[0])):
                markup.shown[area] = "\n".join(lines)
            elif formula and not lines and not any(name.endswith("value") for name in cell.attrib):
                down, across = _count(cell, "matrix-rows-spanned") - 1, _count(cell, "matrix-columns-spanned") - 1
                markup.uncalculated[area[0], (bottom + down, right + across)] = formula.removeprefix("of:")
    return markup


def _ods_cells(archive: ZipFile, sheet: str) -> Iterator[tuple[Area, Element]]:
    """Each cell, with the area over which it is repeated."""
    row, is_inside = 0, False
    with archive.open("content.xml") as file:
        for event, element in iterparse(file, ("start", "end")):
            if element.tag == _TABLE + "table" and element.get(_TABLE + "name") == sheet:
                if is_inside:
                    return
                is_inside = True
            elif element.tag == _TABLE + "table-row" and event == "end":
                if is_inside:
                    height, column = _count(element, "rows-repeated"), 0
                    for cell in element:
                        width = _count(cell, "columns-repeated")
                        yield ((row, column), (row + height - 1, column + width - 1)), cell
                        column += width
                    row += height
                element.clear()


def _count(element: Element, what: str) -> int:
    return max(int(element.get(f"{_TABLE}number-{what}", 1)), 1)  # pandas writes a span of 0 for 1
