import gc
import logging
import operator
import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from dask_cluster import cluster
from toy import TOY, CountsItsTravels, descendants, endless, python, seeded_draws, wait_until

from cellgrow.engine import cluster as engine
from cellgrow.engine.compile import executable
from cellgrow.engine.executor import run_jobs
from cellgrow.errors import SetupError


def test_results_errors_and_a_lost_scheduler(tmp_path):
    executable(TOY)
    with cluster(tmp_path, workers=1) as (address, (worker,), scheduler):
        outcomes = dict(run_jobs(seeded_draws, [1, -1, 2], address, at_once=2))
        assert np.array_equal(outcomes[0], seeded_draws(1)) and np.array_equal(outcomes[2], seeded_draws(2))
        assert isinstance(outcomes[1], ValueError)
        assert list(run_jobs(len, [(abs, -1)], address)) == [(0, 2)]  # not taken for a Dask task

        with ThreadPoolExecutor(1) as pool:
            run = pool.submit(list, run_jobs(endless, [0], address))
            wait_until(lambda: descendants(worker.pid, "toy-"))
            scheduler.kill()
            worker.kill()
            with pytest.raises(SetupError, match="Lost the Dask scheduler"):
                run.result(60)


def test_shared_data_travels_once_and_ctrl_c_stops_remote_jobs(tmp_path):
    executable(TOY)
    with cluster(tmp_path, workers=1) as (address, (worker,), _):
        parcel = CountsItsTravels(tmp_path / "arrivals")
        assert sorted(run_jobs(partial(operator.ne, parcel), range(40), address)) == [
            (i, True) for i in range(40)
        ]
        assert len(parcel.log.read_text()) <= 4  # at the scheduler and at the worker, which may each copy it

        code = f"""
            import toy
            from cellgrow import cli
            from cellgrow.engine.executor import run_jobs
            sys.exit(cli.run(lambda: list(run_jobs(toy.endless, range(3), {address!r}))))
        """
        with python(code) as caller:
            wait_until(lambda: descendants(worker.pid, "toy-"))
            caller.send_signal(signal.SIGINT)
            assert caller.wait(60) == 128 + signal.SIGINT
        wait_until(lambda: not descendants(worker.pid, "toy-"), 30)
        assert list(run_jobs(abs, [-1], address)) == [(0, 1)]  # its one thread is free again


def test_losing_every_worker_is_said_and_then_ends_the_run(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("CELLGROW_WORKER_WAIT", "1")
    with cluster(tmp_path, workers=1) as (address, (worker,), _):
        outcomes = run_jobs(time.sleep, [0, 600], address, at_once=1)
        assert next(outcomes) == (0, None)
        worker.kill()
        with pytest.raises(SetupError, match=r"All workers have left .*\n.*finished work is kept"):
            next(outcomes)
        assert caplog.record_tuples[-1][1:] == (
            logging.WARNING,
            f"All workers have left {address}. Waiting 1 s for another.",
        )
        # A warning reaches a Python user who has not set up logging.
        code = f"from cellgrow.engine.executor import run_jobs; list(run_jobs(abs, [1], {address!r}))"
        with python(code) as caller:
            assert caller.stderr.readline() == f"Waiting for workers to join {address}\n"


def test_an_unreachable_scheduler(monkeypatch):
    monkeypatch.setattr(engine, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nonsense://", "127.0.0.1:port"):
            with pytest.raises(SetupError, match=f"Cannot reach a Dask scheduler at {address}"):
                list(run_jobs(abs, [1], address))


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SetupError, match="`dask` extra"):
        list(run_jobs(abs, [1], "nonsense://"))


def test_a_failed_connection_does_not_block_the_next(monkeypatch):
    from distributed import utils

    def collecting(*arguments, start=utils.asyncio_run, **options):
        gc.collect()  # as may happen by chance, on the new client's thread
        return start(*arguments, **options)

    monkeypatch.setattr(utils, "asyncio_run", collecting)
    for _ in range(2):
        with pytest.raises(SetupError, match="Cannot reach a Dask scheduler"):
            list(run_jobs(abs, [1], "127.0.0.1:port"))
