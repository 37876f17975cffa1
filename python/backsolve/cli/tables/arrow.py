"""Arrow, whose columns every format is read into and written from."""

from typing import Any

from ..._runtime.optional import require

pa = require("pyarrow", "cli")
pc = require("pyarrow.compute", "cli")


def extension_name(field: Any) -> str:
    """The name of a field's extension type, whether or not Arrow knows that type; empty for a plain one."""
    return (
        getattr(field.type, "extension_name", "") or (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    )
