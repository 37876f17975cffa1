"""Arrow, whose columns every format is read into and written from."""

from ..._runtime.optional import require

pa = require("pyarrow", "cli")
pc = require("pyarrow.compute", "cli")
