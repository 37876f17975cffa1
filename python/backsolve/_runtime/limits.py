"""Refusals that come before any allocation."""

import operator
import os
import resource
from collections.abc import Sequence
from typing import Any

from .. import _core
from .cgroups import memory_limit

_ALWAYS_FITS = 1 << 26  # bytes below which asking the system costs more than it protects


def check_layer_sizes(sizes: Sequence[int]) -> None:
    """Refuse a network (inputs, hidden widths, outputs) that is past a limit."""
    for what, size, limit in (
        ("layers", len(sizes) - 1, _core.MAX_DEPTH),
        ("inputs", sizes[0], _core.MAX_WIDTH),
        ("units in a hidden layer", max(sizes[1:-1], default=0), _core.MAX_WIDTH),
        ("outputs", sizes[-1], _core.MAX_OUTPUTS),
    ):
        if size > limit:
            raise ValueError(f"the network has {size:,} {what}; the limit is {limit:,}")


def check_memory(what: str, size: int) -> None:
    """Refuse `size` bytes if that is more than the machine has or the process may use."""
    if size < _ALWAYS_FITS:
        return
    limit = min(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), memory_limit())
    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    if cap != resource.RLIM_INFINITY:
        limit = min(limit, cap)
    if size > limit:
        raise MemoryError(f"{what} would take {size / 1e9:,.1f} GB of memory; the limit here is {limit / 1e9:,.1f} GB")


def check_count(argument: str, value: Any, least: int = 1, most: int = 2**31 - 1) -> int:
    """A whole number within limits."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{argument} is {value!r}; expected a whole number")
    count = operator.index(value)
    if not least <= count <= most:
        raise ValueError(f"{argument} is {count:,}; expected a whole number from {least:,} to {most:,}")
    return count
