"""What a Parquet file says of its columns besides their values: above all pandas's index and types.

pandas's notes are described in its developer guide, under "Storing pandas DataFrame objects in Apache Parquet format".
"""

import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from ..._runtime.optional import require
from .arrow import extension_name, pa

# Other notes, such as Spark's, may list the columns, and would hide those that are added.
_LASTING_NOTES = (b"PANDAS_ATTRS", b"geo")


def register_pandas_types(schema: Any) -> None:
    """Arrow takes periods for integers until pandas has converted one."""
    if any(extension_name(field).startswith("pandas.") for field in schema):
        with suppress(ImportError):
            pa.array(require("pandas", "pandas").array([], "period[D]"))


def with_range_index(schema: Any, n_rows: int) -> tuple[Any, range | None]:
    """pandas stores evenly spaced row labels only as a note. Unless they are its default, they become a last column."""
    notes = schema.pandas_metadata or {}
    match notes.get("index_columns"):
        case [{"kind": "range", "name": name, "start": start, "stop": stop, "step": step}]:
            labels = range(start, stop, step)
            if len(labels) == n_rows and (name is not None or labels != range(n_rows)):
                stored = "__index_level_0__" if name is None or str(name) in schema.names else str(name)
                notes |= {"index_columns": [stored], "columns": [*notes["columns"], _note(name, stored, "int64")]}
                schema = schema.append(pa.field(stored, pa.int64()))
                return schema.with_metadata(schema.metadata | {b"pandas": json.dumps(notes)}), labels
    return schema, None


def inherit(schema: Any, source: Any, kept: Sequence[int], converted: Collection[int]) -> Any:
    """`schema`, whose first columns are those `kept` of `source`, with all that still holds of them.

    They may have new names, and those `converted` are now float64.
    """
    fields = list(schema)
    for k, position in enumerate(kept):
        if position not in converted:
            fields[k] = source.field(position).with_name(fields[k].name)
    metadata = {key: value for key, value in (source.metadata or {}).items() if key in _LASTING_NOTES}
    if notes := source.pandas_metadata:
        old = {note.get("field_name", note["name"]): note for note in notes["columns"]}
        new = {}
        for field, position in zip(fields, kept, strict=False):
            if position in converted:
                new[source.field(position).name] = _note(field.name, field.name, "float64")
            elif note := old.get(name := source.field(position).name):
                new[name] = note if name == field.name else note | {"name": field.name, "field_name": field.name}
        index = [new[name]["field_name"] for name in notes["index_columns"] if isinstance(name, str) and name in new]
        # The added names are text, so the names can no longer be numbers or have several levels.
        levels = notes.get("column_indexes", [])
        levels = levels if [level["pandas_type"] for level in levels] == ["unicode"] else []
        notes |= {"columns": list(new.values()), "index_columns": index, "column_indexes": levels}
        metadata[b"pandas"] = json.dumps(notes)
    return pa.schema(fields, metadata)


def _note(name: Any, stored: str, kind: str) -> dict[str, Any]:
    return {"name": name, "field_name": stored, "pandas_type": kind, "numpy_type": kind, "metadata": None}
