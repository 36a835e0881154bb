"""The cores, memory and disk that this process may use."""

import math
import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from cellgrow.errors import SetupError


@dataclass(frozen=True)
class Share:
    """A job's part of the machine."""

    cores: Callable[[], int]  # grows as other jobs finish
    line: int = 0  # of the terminal, for its progress bar


job_share: ContextVar[Share | None] = ContextVar("job_share", default=None)


def usable_cores() -> int:
    """Cores allowed by CPU affinity and a container's quota or, in a job's own thread, its share of them."""
    if share := job_share.get():
        return share.cores()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups():
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, (group / "cpu.max").read_text().split())
            cores = min(cores, math.ceil(quota / period))
    return cores


def available_memory() -> int:
    """Bytes that can be taken without swapping or passing a container's or a batch job's limit."""
    import psutil

    available = psutil.virtual_memory().available
    for group in _control_groups():
        with suppress(OSError, ValueError):
            limit = int((group / "memory.max").read_text())
            usage = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
            available = min(available, limit - int(usage["anon"]))  # cached files make way
    return available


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


def _control_groups() -> list[Path]:
    """This process's Linux control group (version 2) and those above it, whose limits all apply."""
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            if line.startswith("0::/"):
                own = Path(line.removeprefix("0::/"))
                return [Path("/sys/fs/cgroup", group) for group in (own, *own.parents)]
    return []
