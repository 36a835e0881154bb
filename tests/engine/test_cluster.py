import gc
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from dask_cluster import cluster
from toy import TOY, descendants, endless, seeded_draws, wait_until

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
