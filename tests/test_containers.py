"""A container's CPU quota and memory limit are honoured. The files of /proc and /sys are mocks."""

import os

import numpy as np
import pytest

import backsolve as bs
from backsolve._runtime import cgroups
from backsolve._runtime.threads import usable_cores

UNLIMITED = 9223372036854771712  # bytes, as version 1 spells it
V2 = [("/", "cgroup2", "rw,nsdelegate")]


def v1(root):
    return [(root, "cgroup", "rw,cpuset"), (root, "cgroup", "rw,cpu,cpuacct"), (root, "cgroup", "rw,memory")]


def v1_files(group, quota, memory, inherited=UNLIMITED):
    return {
        f"1/{group}/cpu.cfs_quota_us": quota,
        f"1/{group}/cpu.cfs_period_us": 50000,
        f"2/{group}/memory.limit_in_bytes": memory,
        f"2/{group}/memory.stat": f"cache 4096\nhierarchical_memory_limit {min(memory, inherited)}\nrss 8192",
    }


def v2_files(group, quota, memory):
    return {f"0/{group}/cpu.max": f"{quota} 50000", f"0/{group}/memory.max": memory}


def in_v1(group):
    return f"5:cpuset:/\n4:cpu,cpuacct:{group}\n3:memory:{group}\n0::/"


@pytest.fixture
def confine(tmp_path, monkeypatch):
    """On a machine of 64 cores. Mount k is the folder k, under a name that the list of mounts must escape."""
    monkeypatch.setattr(cgroups, "_PROCESS", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)

    def write(membership, mounts, files):
        lines = ["21 1 8:1 / / rw - ext4 /dev/sda1 rw"] + [
            rf"3{k} 21 0:3{k} {root} {tmp_path}/sys\040fs/{k} rw shared:9 - {kind} cgroup {options}"
            for k, (root, kind, options) in enumerate(mounts)
        ]
        files = {f"sys fs/{name}": text for name, text in files.items()}
        for name, text in (files | {"cgroup": membership, "mountinfo": "\n".join(lines)}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


LIMITED = {
    "version 2, in a namespace": ("0::/", V2, v2_files("", 125000, 10**8)),
    "version 2, from above": ("0::/a/b:c", V2, v2_files("a", 125000, 10**8) | v2_files("a/b:c", "max", "max")),
    "version 2, one of each": ("0::/a/b", V2, v2_files("a", 400000, 10**8) | v2_files("a/b", 125000, 10**9)),
    "version 1, on the host": (in_v1("/a/b"), v1("/"), v1_files("a", 125000, 10**8) | v1_files("a/b", -1, UNLIMITED)),
    "version 1, in Docker": (in_v1("/docker/f00"), v1("/docker/f00"), v1_files("", 125000, 10**8)),
    "version 1, nested": (in_v1("/docker/f00/job"), v1("/docker/f00"), v1_files("job", 125000, 10**8)),
    "version 1, from out of sight": (in_v1("/a/b"), v1("/a/b"), v1_files("", 125000, UNLIMITED, inherited=10**8)),
    "both versions": (in_v1("/"), v1("/") + V2, v1_files("", 125000, 10**8)),
}


@pytest.mark.parametrize("case", LIMITED)
def test_limits_are_honoured(confine, case):
    confine(*LIMITED[case])
    assert (cgroups.cpu_quota(), usable_cores(), cgroups.memory_limit()) == (2.5, 3, 10**8)
    with pytest.raises(MemoryError, match=r"0\.2 GB of memory; the limit here is 0\.1 GB"):
        bs.Network([np.ones((1000, 1))], [np.zeros(1000)]).predict(np.zeros((25_000, 1)))


FREE = {
    "version 2": ("0::/", V2, v2_files("", "max", "max")),
    "version 1": (in_v1("/"), v1("/"), v1_files("", -1, UNLIMITED)),
    "a neighbour's limits": ("0::/a", V2, v2_files("b", 50000, 10**8)),
    "a neighbour's mount": (in_v1("/ab"), v1("/a"), v1_files("", 50000, 10**8)),
    "outside the namespace": ("0::/../a", V2, v2_files("", 50000, 10**8)),
    "nothing mounted": ("0::/", [], {}),
    "no groups": ("", [], {}),
}


@pytest.mark.parametrize("case", FREE)
def test_without_limits_the_machine_counts(confine, case):
    confine(*FREE[case])
    assert usable_cores() == 64
    assert cgroups.memory_limit() >= UNLIMITED


@pytest.mark.parametrize(("quota", "cores"), [(1000, 1), (100000, 2), (10**7, 64)])
def test_a_quota_leaves_one_core_and_adds_none(confine, quota, cores):
    confine("0::/", V2, v2_files("", quota, "max"))
    assert usable_cores() == cores
