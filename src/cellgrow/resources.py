"""The cores, memory and disk that this process may use."""

import math
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cellgrow.errors import SetupError

_MEMBERSHIP = Path("/proc/self/cgroup")
_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_LARGEST_KEPT_BLOCK = 32_000_000  # bytes


@dataclass(frozen=True)
class Share:
    """A job's part of the machine."""

    cores: Callable[[], int]  # grows as other jobs finish
    withdrawn: Callable[[], bool] = lambda: False  # by a caller on another machine

    def stop_if_withdrawn(self) -> None:
        if self.withdrawn():
            raise InterruptedError("The run was stopped.")


job_share: ContextVar[Share | None] = ContextVar("job_share", default=None)


def usable_cores() -> int:
    """Cores allowed by CPU affinity, a container or a batch job; in a job's own thread, its share of them."""
    if share := job_share.get():
        return share.cores()
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for group in _control_groups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # the other version's files, or "max"
                quota, period = (int(word) for file in files for word in (group / file).read_text().split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    if allotted := _from_slurm("SLURM_CPUS_ON_NODE"):
        limits.append(allotted)
    return min(limits)


def available_memory() -> int:
    """Bytes that can be taken without swapping or passing a container's or a batch job's limit."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for group in _control_groups("memory"):
        # Cached files make way, so only the processes' own memory counts as used.
        for limit_file, used in (("memory.max", "anon"), ("memory.limit_in_bytes", "total_rss")):
            with suppress(OSError, ValueError, KeyError):
                limit = int((group / limit_file).read_text())
                usage = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
                limits.append(limit - int(usage[used]))
    if megabytes := _from_slurm("SLURM_MEM_PER_NODE"):
        limits.append(megabytes * 2**20 - psutil.Process().memory_info().rss)
    return max(min(limits), 0)


def require(memory_bytes: float, disk_bytes: float, folder: Path, what: str, remedy: str) -> None:
    """Refuse work that would not fit in memory, or on the disk that holds (or will hold) `folder`."""
    folder = Path(folder).absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    for needed, free, kind in (
        (memory_bytes, available_memory(), "memory"),
        (disk_bytes, shutil.disk_usage(existing).free, f"disk space in {folder}"),
    ):
        if needed > free:
            raise SetupError(f"{what} needs about {_size(needed)} of {kind}; {_size(free)} is free.", remedy)


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def _from_slurm(variable: str) -> int:
    """What SLURM has allotted, or 0. Not every cluster enforces it through control groups."""
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def _control_groups(controller: str) -> list[Path]:
    """This process's Linux control groups, of either version, and those above them, whose limits all apply.

    A container sees its own group as the top one.
    """
    groups = []
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # version 2 names none
                own = Path(path.lstrip("/"))
                groups += [_CONTROL_GROUPS / controllers / group for group in (own, *own.parents)]
    return groups


def reuse_freed_memory() -> None:
    """Once so large a block is freed, glibc keeps smaller blocks' pages instead of asking for new ones."""
    np.empty(_LARGEST_KEPT_BLOCK, np.uint8)
