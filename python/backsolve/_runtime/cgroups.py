"""The limits that Linux's control groups put on this process, as in a container or a batch job. See cgroups(7).

A limit holds for every group below its own, so the least one on the way up counts. With none, the result is infinite.
"""

import math
import os
import re
from functools import cache
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def cpu_quota() -> float:
    """CPU seconds a second."""
    quotas = [math.inf]
    for group in _groups(_PROCESS, "cpu"):
        text = _read(group / "cpu.max") or _read(group / "cpu.cfs_quota_us") + _read(group / "cpu.cfs_period_us")
        if match := re.match(r"(\d+)\s+(\d+)", text):  # no quota is "max" in version 2, and -1 in version 1
            quotas.append(int(match[1]) / int(match[2]))
    return min(quotas)


def memory_limit() -> float:
    """Bytes."""
    limits = [math.inf]
    for group in _groups(_PROCESS, "memory"):
        # Version 1 also tells of the limits of groups above those that a container can see.
        text = _read(group / "memory.max") or _read(group / "memory.limit_in_bytes") + _read(group / "memory.stat")
        limits += map(int, re.findall(r"^(?:hierarchical_memory_limit )?(\d+)$", text, re.MULTILINE))
    return min(limits)


@cache
def _groups(process: Path, controller: str) -> tuple[Path, ...]:
    """The folders of the process's group and of those above it, as far as they are mounted."""
    memberships = re.findall(r"^\d+:([^:\n]*):(.*)$", _read(process / "cgroup"), re.MULTILINE)
    paths = {name: PurePosixPath(path) for names, path in memberships for name in names.split(",")}
    is_version_1 = controller in paths
    path = paths.get(controller if is_version_1 else "")
    if path is None:
        return ()
    mounts = re.findall(r"^\S+ \S+ \S+ (\S+) (\S+) .* - (cgroup2?) \S* (\S+)$", _read(process / "mountinfo"), re.M)
    groups = []
    for root, place, kind, options in mounts:
        root, place = _unescaped(root), _unescaped(place)
        if (controller in options.split(",") if is_version_1 else kind == "cgroup2") and path.is_relative_to(root):
            inner = path.relative_to(root)
            if ".." not in inner.parts:  # else the group lies outside this namespace
                groups += [Path(place, part) for part in (inner, *inner.parents)]
    return tuple(groups)


def _unescaped(path: str) -> str:
    """The list of mounts spells spaces and backslashes in octal."""
    return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), path)


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
