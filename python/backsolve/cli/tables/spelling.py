"""Columns of any type as CSV and TSV spell them: as people read them, and never as a formula."""

from typing import Any

from .arrow import extension_name, pa, pc
from .numbers import decoded, is_text

_FORMULA = r"^(\s*[=+@-]|[\t\r])"  # how a cell begins that a spreadsheet would run (OWASP, "CSV Injection")
_HARMLESS = r"^ *[+-]([\d.,]+([eE][+-]?\d+)?|\d+:\d\d:[\d.]+)? *$"  # a signed number or duration, or a dash
_DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}


def spell(field: Any, cells: Any) -> Any:
    """A column that Arrow's CSV writer spells rightly. It would write what is stored, such as 650 for March 2024."""
    cells, extension = decoded(cells), extension_name(field)
    if extension:
        cells = _spell_extension(extension, cells)
        if not is_text(cells):
            raise _unwritable(field.name, extension)
    elif pa.types.is_duration(cells.type):
        decimals = _DECIMALS[cells.type.unit]
        ticks = cells.cast(pa.int64()).to_pylist()
        return pa.array([None if count is None else spell_duration(count, decimals) for count in ticks], pa.string())
    elif pa.types.is_timestamp(cells.type) or pa.types.is_time(cells.type):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+($|[Z+-])", r"\1")
    elif pa.types.is_primitive(cells.type) or pa.types.is_decimal(cells.type):
        return cells
    try:
        return as_inert_text(cells if is_text(cells) else cells.cast(pa.string()))
    except pa.ArrowException:
        raise _unwritable(field.name, cells.type) from None


def spell_duration(ticks: int, decimals: int) -> str:
    """Hours, minutes and seconds, as in 30:00:01.5. A second has 10**decimals ticks."""
    seconds, fraction = divmod(abs(ticks), 10**decimals)
    clock = f"{'-' * (ticks < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}.{fraction:0{decimals}}".rstrip("0") if fraction else clock


def as_inert_text(text: Any) -> Any:
    """With an apostrophe before each cell that a spreadsheet would take for a formula."""
    risky = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(risky).as_py():
        return text
    risky = pc.and_not(risky, pc.match_substring_regex(text, _HARMLESS))
    return pc.if_else(risky, pc.utf8_replace_slice(text, 0, 0, "'"), text)


def _spell_extension(name: str, cells: Any) -> Any:
    """As text if the type's meaning is known, and else as it is stored."""
    if not isinstance(cells, pa.ExtensionArray):
        return cells
    if name in ("pandas.period", "pandas.interval", "arrow.uuid", "arrow.bool8"):
        values = cells.to_pandas() if name.startswith("pandas.") else cells.to_pylist()
        return pa.array(list(map(str, values)), pa.string(), mask=cells.is_null().to_numpy(zero_copy_only=False))
    return decoded(cells.storage)


def _unwritable(name: str, kind: object) -> ValueError:
    return ValueError(f"column {name!r} holds {kind}, which is not text; write a .parquet file")
