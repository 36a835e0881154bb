"""Jobs on Dask workers, which share no disk with the caller: jobs and results travel pickled."""

import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any

import cellgrow
from cellgrow.errors import SamplingError, SetupError
from cellgrow.resources import Share, usable_cores

CONNECT_SECONDS = 10
log = logging.getLogger("cellgrow")


def run_on_cluster(
    attempt: Callable[[Any, Share], Any], jobs: Sequence, address: str, at_once: int
) -> Iterator[tuple[int, Any]]:
    """Yield (index, outcome) as jobs finish. Dask gives a lost worker's jobs to the others."""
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
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SetupError(
            f"Cannot reach a Dask scheduler at {address}: {error}",
            "Give the address that the scheduler printed, such as tcp://HOST:8786.",
        ) from error

    with client:  # closing it withdraws the jobs that have not started
        if not client.nthreads():
            log.info(f"Waiting for workers to join {address}")
        waiting = enumerate(jobs)
        indices = {}
        finishing = distributed.as_completed(loop=client.loop)

        def submit(count: int) -> None:
            for index, job in islice(waiting, count):
                future = client.submit(_on_worker, attempt, _Parcel(job), cellgrow.__version__, pure=False)
                indices[future.key] = index
                finishing.add(future)

        submit(at_once)
        for future in finishing:
            try:
                outcome = future.result()
            except distributed.KilledWorker:
                outcome = SamplingError(
                    "Every worker that took this job died.", "Give the workers more memory or more time."
                )
            except CancelledError as error:
                raise SetupError(
                    f"Lost the Dask scheduler at {address}.", "Run again: finished work is kept."
                ) from error
            except Exception as error:  # noqa: BLE001 (handed to the caller)
                outcome = error
            future.release()
            submit(1)
            yield indices[future.key], outcome


class _Parcel:
    """Keeps Dask from searching a job's tuples and dataclasses for tasks, and from rebuilding them."""

    def __init__(self, job: Any) -> None:
        self.job = job


def _on_worker(attempt: Callable[[Any, Share], Any], parcel: _Parcel, version: str) -> Any:
    from distributed import get_worker

    if version != cellgrow.__version__:
        raise SetupError(
            f"A worker has cellgrow {cellgrow.__version__}, and this machine has {version}.",
            "Install the same version on both.",
        )
    cores = max(1, usable_cores() // get_worker().state.nthreads)
    return attempt(parcel.job, Share(lambda: cores))
