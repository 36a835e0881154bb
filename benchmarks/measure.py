"""Clocks and tables for the benchmarks."""

import os
import resource
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

ROOT = Path(__file__).resolve().parents[1]
CELLGROW = [sys.executable, "-m", "cellgrow"]


def cpu_seconds():
    """Of this process and of all the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def command(arguments, **options):
    """Wall seconds and peak megabytes, summed over its processes, of a command that must succeed."""
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(list(map(os.fspath, arguments)), stdout=log, stderr=log, **options)
        status, peak = _watch(process, started)
        if status:
            log.seek(0)
            raise SystemExit(f"{log.read()}{' '.join(map(str, arguments))} ended with status {status}")
        return time.perf_counter() - started, peak / 1e6


def _watch(process, started):
    """Its exit status, and the most bytes that it and its children held at once."""
    peak = 0
    while True:
        with suppress(psutil.Error):
            # Forks share pages, which the proportional size counts once.
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(p.memory_full_info().pss for p in family))
        with suppress(psutil.TimeoutExpired):
            return process.wait(min(0.05 + (time.perf_counter() - started) / 30, 0.5)), peak


def show(title, rows):
    table = pd.DataFrame(rows).to_string(
        index=False, na_rep="", float_format=lambda x: f"{x:,.0f}" if x >= 100 else f"{x:.3g}"
    )
    print(f"\n{title}\n{table}", flush=True)
