"""The cores, memory and disk that this process may use."""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cellgrow.errors import SetupError

_core_share: int | None = None


def usable_cores() -> int:
    """Cores allowed by CPU affinity and a container's quota or, inside a job, that job's share of them."""
    if _core_share:
        return _core_share
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups():
        with suppress(OSError, ValueError):  # no such file, or "max"
            quota, period = map(int, (group / "cpu.max").read_text().split())
            cores = min(cores, math.ceil(quota / period))
    return cores


@contextmanager
def core_share(cores: int) -> Iterator[None]:
    """Hold this process, with its chains and BLAS threads, to so many cores."""
    from threadpoolctl import threadpool_limits

    global _core_share
    before, _core_share = _core_share, cores
    try:
        with threadpool_limits(cores):
            yield
    finally:
        _core_share = before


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
