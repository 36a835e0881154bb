"""A small Stan program for the engine's tests, and ways to watch processes."""

import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import psutil

from cellgrow.engine.chains import Nuts, run_chains

TOY = Path(__file__).parent / "programs" / "toy.stan"
TABLE = np.arange(6.0).reshape(2, 3)


def toy_chains(centre=(0.0, 0.0), funnel=False, inits=None, **settings):
    nuts = Nuts(**{"chains": 4, "draws": 1000, "warmup": 150, "seed": 1} | settings)
    data = {"n": len(centre), "funnel": funnel, "centre": centre, "table": TABLE}
    return run_chains(TOY, data, inits or [{}] * nuts.chains, nuts)


def seeded_draws(seed):
    return toy_chains(seed=seed, draws=50).variables["x"]


def endless(_=None):
    """Chains that would run for hours, without filling the disk."""
    toy_chains(warmup=2_000_000_000, draws=1, funnel=True)


class CountsItsTravels:
    """Adds a character to its log each time it is unpickled."""

    def __init__(self, log):
        self.log = log

    def __setstate__(self, state):
        self.log = state["log"]
        with self.log.open("a") as file:
            file.write(".")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found


def descendants(pid, named=""):
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if child.name().startswith(named):
                found.append(child)
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def python(code, **options):
    """A Python process that can import these helpers and that takes Ctrl-C as it would in a terminal."""
    prelude = (
        f"import signal, sys; sys.path.insert(0, {str(Path(__file__).parent)!r})\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    )
    command = [sys.executable, "-c", prelude + textwrap.dedent(code)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()
