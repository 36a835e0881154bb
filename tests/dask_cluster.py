"""A real Dask scheduler and workers on loopback."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from toy import wait_until

import cellgrow


@contextmanager
def cluster(folder, workers=2):
    """Yield the scheduler's address, the worker processes, each in a folder of its own, and its process."""
    importable = [str(Path(__file__).parent), str(Path(cellgrow.__file__).parents[1])]
    with ExitStack() as stack:

        def start(name, *arguments):
            home = folder / name
            home.mkdir()
            loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *loopback],
                cwd=home,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(importable), "TMPDIR": str(home)},
                stderr=stack.enter_context((home / "log").open("w")),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        card = folder / "scheduler.json"
        scheduler = start("scheduler", "scheduler", "--port", "0", "--scheduler-file", card)
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        options = ("worker", address, "--no-nanny", "--nthreads", "1")
        yield address, [start(f"worker{number}", *options) for number in range(workers)], scheduler
