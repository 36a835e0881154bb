"""Jobs on Dask workers, which share no disk with the caller: jobs and results travel pickled."""

import gc
import logging
import math
import os
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

import cellgrow
from cellgrow.engine.progress import duration
from cellgrow.errors import SamplingError, SetupError
from cellgrow.resources import Share, usable_cores

CONNECT_SECONDS = 10
WORKER_WAIT_SECONDS = 300.0  # for another worker, once the last has gone
_WATCH_SECONDS = 1.0
log = logging.getLogger("cellgrow")


def run_on_cluster(
    attempt: Callable[[Any, Share], Any], jobs: Sequence, address: str, at_once: int
) -> Iterator[tuple[int, Any]]:
    """Yield (index, outcome) as jobs finish. Dask gives a lost worker's jobs to the others."""
    with _connect(address) as client:  # closing it withdraws the jobs, even those that have started
        watch = _WorkerWatch(client, address)
        # A task of its own, so that it travels once to each worker, and again to any that replace them.
        shared = _submit(client, _Parcel.unwrap, _Parcel(attempt))
        waiting, finished = enumerate(jobs), SimpleQueue[Any]()
        running = {}

        def submit(count: int) -> None:
            for index, job in islice(waiting, count):
                future = _submit(client, _on_worker, shared, _Parcel(job), cellgrow.__version__)
                running[future.key] = index, future
                future.add_done_callback(finished.put)

        submit(at_once)
        while running:
            try:
                key = finished.get(timeout=_WATCH_SECONDS).key
            except Empty:
                watch.look()
                continue
            watch.note_worker()
            index, future = running.pop(key)
            outcome = _outcome(future, watch)
            future.release()
            submit(1)
            yield index, outcome
            del outcome  # it may be gigabytes


def _connect(address: str) -> Any:
    try:
        import distributed
    except ImportError as error:
        raise SetupError(
            "A scheduler needs Dask distributed, which is not installed.",
            "Install cellgrow with its `dask` extra (in a checkout: make setup EXTRAS=dask).",
        ) from error
    # A client that failed earlier takes Dask's lock as it is collected, which would block a new one's start.
    gc.collect()
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SetupError(
            f"Cannot reach a Dask scheduler at {address}: {error}",
            "Give the address that the scheduler printed, such as tcp://HOST:8786.",
        ) from error


def _submit(client: Any, function: Callable, *arguments: Any) -> Any:
    with warnings.catch_warnings():
        # Dask advises reading data on the workers, but they may not see its disk.
        warnings.filterwarnings("ignore", "Sending large graph", UserWarning)
        return client.submit(function, *arguments, pure=False)


def _outcome(future: Any, watch: "_WorkerWatch") -> Any:
    from distributed import KilledWorker

    # A result whose worker went before it was fetched must wait to be computed again.
    while not future.done():
        time.sleep(_WATCH_SECONDS)
        watch.look()
    try:
        return future.result()
    except KilledWorker:
        return SamplingError(
            "Every worker that took this job died.", "Give the workers more memory or more time."
        )
    except CancelledError as error:
        raise _lost(watch.address) from error
    except Exception as error:  # noqa: BLE001 (handed to the caller)
        return error


def _lost(address: str) -> SetupError:
    return SetupError(f"Lost the Dask scheduler at {address}.", "Run again: finished work is kept.")


class _WorkerWatch:
    """Says when there is no worker. The first may wait long in a queue, but lost ones may never return."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.patience = _patience()
        self.seen_any = False
        self.deadline: float | None = None
        self.look()

    def note_worker(self) -> None:
        self.seen_any, self.deadline = True, None

    def look(self) -> None:
        try:
            workers = self.client.nthreads()
        except (OSError, AttributeError, CancelledError) as error:  # a client that has lost it has None there
            raise _lost(self.address) from error
        if workers:
            self.note_worker()
        elif self.deadline is None and not self.seen_any:
            self.deadline = math.inf
            log.warning("Waiting for workers to join %s", self.address)
        elif self.deadline is None:
            self.deadline = time.monotonic() + self.patience
            log.warning(
                "All workers have left %s. Waiting %s for another.", self.address, duration(self.patience)
            )
        elif time.monotonic() > self.deadline:
            raise SetupError(
                f"All workers have left {self.address}, perhaps at a batch job's time limit.",
                "Start workers with more time, and run again: finished work is kept.",
            )


def _patience() -> float:
    given = os.environ.get("CELLGROW_WORKER_WAIT")
    if given and not given.isdecimal():
        raise SetupError(f"CELLGROW_WORKER_WAIT is {given!r}.", "Give a whole number of seconds.")
    return float(given or WORKER_WAIT_SECONDS)


class _Parcel:
    """Keeps Dask from searching a job's tuples and dataclasses for tasks, and from rebuilding them."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def unwrap(self) -> Any:
        return self.content


def _on_worker(attempt: Callable[[Any, Share], Any], job: _Parcel, version: str) -> Any:
    from distributed import get_worker

    if version != cellgrow.__version__:
        raise SetupError(
            f"A worker has cellgrow {cellgrow.__version__}, and this machine has {version}.",
            "Install the same version on both.",
        )
    worker = get_worker()
    cores = max(1, usable_cores() // worker.state.nthreads)
    # Dask cannot stop a running task, but marks it when nobody wants its result any more.
    task = worker.state.tasks[worker.get_current_task()]
    return attempt(job.unwrap(), Share(lambda: cores, withdrawn=lambda: task.state == "cancelled"))
