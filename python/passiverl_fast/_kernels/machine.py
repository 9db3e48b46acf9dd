"""The cores and memory that this process may use, in a container too."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

MEMBERSHIPS, CONTROL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of the process's group and of those above it, under cgroup v1 or v2."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = CONTROL_GROUPS / (controllers and controller)
            group = PurePosixPath(name.lstrip("/"))
            yield from (root / folder for folder in (group, *group.parents))


def _limit(folder: Path, *names: str) -> list[int]:
    """The numbers in some files, or none if they are absent or set no limit."""
    with suppress(OSError, ValueError):
        numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
        return numbers if min(numbers) > 0 else []
    return []


@cache
def _cpu_quota() -> float:
    limits = (
        _limit(f, "cpu.max") or _limit(f, "cpu.cfs_quota_us", "cpu.cfs_period_us") for f in _control_groups("cpu")
    )
    return min((math.ceil(quota / period) for quota, period in filter(None, limits)), default=math.inf)


def cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return int(min(len(affinity(0)) if affinity else os.cpu_count() or 1, _cpu_quota()))


def free_memory() -> int:
    """The bytes that this process can still get, under its address-space and control-group limits."""
    import psutil

    process = psutil.Process()
    used = process.memory_info()
    room = [int(psutil.virtual_memory().available)]
    if hasattr(process, "rlimit") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        room.append(cap - used.vms)
    for folder in _control_groups("memory"):
        room += [cap - used.rss for cap in _limit(folder, "memory.max") or _limit(folder, "memory.limit_in_bytes")]
    return max(min(room), 0)
