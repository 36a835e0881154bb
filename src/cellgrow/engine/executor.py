"""Independent jobs, on this machine's cores or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from multiprocessing.connection import Connection, wait
from typing import Any

from threadpoolctl import threadpool_limits

from cellgrow.engine.progress import relay_to, showing
from cellgrow.engine.workspace import ending
from cellgrow.errors import SamplingError
from cellgrow.resources import Share, job_share, usable_cores

_GRACE_SECONDS = 5
_STATUS_BYTES = 400


def run_jobs[Job, Result](
    function: Callable[[Job], Result],
    jobs: Iterable[Job],
    scheduler: str | None = None,
    at_once: int | None = None,
) -> Generator[tuple[int, Result | Exception]]:
    """Yield each job's index with `function(job)`, or the exception that ended it, as jobs finish.

    At most `at_once` jobs run together. Closing the iterator stops the rest. Results must be picklable,
    and for a scheduler so must the function and the jobs. The function travels once to each worker, so
    bind to it what the jobs share. Local jobs run in forks of this process, so they must keep clear of
    libraries whose thread pools do not survive a fork, such as polars.
    """
    jobs = list(jobs)
    at_once = len(jobs) if at_once is None else min(len(jobs), max(at_once, 1))
    cores = usable_cores()
    # Forks start at once and need no __main__ guard, but only on Linux are they safe.
    may_fork = sys.platform == "linux" and not multiprocessing.current_process().daemon
    if scheduler and jobs:
        from cellgrow.engine.cluster import run_on_cluster

        yield from run_on_cluster(partial(_attempt, function), jobs, scheduler, at_once)
    elif may_fork and min(at_once, cores) > 1:
        yield from _run_in_forks(function, jobs, min(at_once, cores), cores)
    else:
        for index, job in enumerate(jobs):
            yield index, _attempt(function, job, Share(lambda: cores))


def run_all[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], scheduler: str | None = None
) -> Generator[tuple[int, Result]]:
    """Like `run_jobs`, for jobs that are all needed: the first to fail raises, and stops the rest."""
    with closing(run_jobs(function, jobs, scheduler)) as outcomes:
        for index, outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
            yield index, outcome


def _attempt(function: Callable, job: Any, share: Share) -> Any:
    token = job_share.set(share)
    try:
        # With one BLAS thread, sums round the same way however many cores the job has.
        with threadpool_limits(1):
            return function(job)
    except Exception as error:  # noqa: BLE001 (handed to the caller)
        error.add_note("".join(traceback.format_tb(error.__traceback__)))  # which pickling drops
        return error
    finally:
        job_share.reset(token)


class _Worker:
    """A fork that is sent the index of one job at a time."""

    def __init__(self, function: Callable, jobs: Sequence) -> None:
        context = multiprocessing.get_context("fork")
        self.index = -1
        self.cores = context.RawValue("i", 1)
        self.status = context.RawArray("c", _STATUS_BYTES)
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=self._serve, args=(function, jobs, far_end), daemon=True)
        self.process.start()
        far_end.close()

    def _serve(self, function: Callable, jobs: Sequence, pipe: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C, by ending us
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        threading.Thread(target=_die_with_parent, daemon=True).start()
        relay_to(lambda text: setattr(self.status, "value", text.encode()[: _STATUS_BYTES - 1]))
        share = Share(lambda: self.cores.value)
        while True:
            pipe.send(_attempt(function, jobs[pipe.recv()], share))

    def stop(self) -> None:
        self.process.terminate()
        self.process.join(_GRACE_SECONDS)
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run_in_forks(function: Callable, jobs: Sequence, count: int, cores: int) -> Iterator[tuple[int, Any]]:
    waiting = deque(range(len(jobs)))
    workers: list[_Worker] = []

    def assign(worker: _Worker) -> None:
        worker.index = waiting.popleft()
        with suppress(OSError):  # if it has just died, reading its answer will say so
            worker.pipe.send(worker.index)

    def divide_cores() -> None:
        for place, worker in enumerate(workers):
            worker.cores.value = len(range(place, cores, len(workers)))

    def statuses() -> str:
        return " | ".join(filter(None, (w.status.value.decode(errors="ignore") for w in list(workers))))

    shown = ExitStack()
    try:
        for _ in range(count):
            workers.append(_Worker(function, jobs))
        shown.enter_context(showing(statuses))
        divide_cores()
        for worker in workers:
            assign(worker)
        while workers:
            ready = wait([worker.pipe for worker in workers])
            worker = next(worker for worker in workers if worker.pipe in ready)
            index = worker.index
            try:
                outcome = worker.pipe.recv()
            except (EOFError, OSError):
                worker.stop()
                outcome = SamplingError(f"The job's process {ending(worker.process.exitcode or 0)}.")
            if not waiting:
                worker.stop()
                workers.remove(worker)
            elif not worker.process.is_alive():
                workers.remove(worker)
                workers.append(worker := _Worker(function, jobs))
            divide_cores()
            if waiting:
                assign(worker)
            yield index, outcome
            del outcome  # it may be gigabytes
    finally:
        shown.close()
        for worker in workers:
            worker.stop()
