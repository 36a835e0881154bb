"""Runs of `sample` that are interrupted, or lose a worker, end with the results of an undisturbed one."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask_cluster import cluster
from toy import descendants, is_gone, python, wait_until

import cellgrow

CONFIG = """
model = "growth"
[data]
path = "simulated.csv"
time = "time"
size = "size"
cell = "cell"
event = "event"
[growth]
population = false
noise = "independent"
noise_scale = "shared"
[sampler]
seed = {seed}
events = "sampled"  # whose chains run long enough to be interrupted
"""


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my lab µ")
    rng = np.random.default_rng(0)
    event, time = np.divmod(np.arange(24 * 30), 30)
    size = rng.normal(2, 0.2, 24)[event] * np.exp(rng.normal(0.023, 0.002, 24)[event] * time)
    table = {"cell": event // 8, "event": event, "time": time, "size": rng.normal(size, 0.04)}
    pd.DataFrame(table).to_csv(folder / "simulated.csv", index=False)
    for seed in (1, 2):
        (folder / f"seed{seed}.toml").write_text(CONFIG.format(seed=seed))
    return sorted(map(str, folder.glob("*.toml")))


@pytest.fixture(scope="module")
def undisturbed(configs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    assert list(cellgrow.sample_files(configs, folder)["status"]) == ["fitted"] * 4
    return folder


def assert_same_results(folder, expected):
    assert {file.name for file in folder.iterdir()} == {file.name for file in expected.iterdir()}
    for file in expected.iterdir():
        xr.testing.assert_equal(cellgrow.open_result(folder / file.name), cellgrow.open_result(file))


def chains_of(process):
    return descendants(process.pid, "linear_") + descendants(process.pid, "exponential_")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_running_again_keeps_finished_fits_and_completes_the_rest(configs, undisturbed, tmp_path, stop):
    out, scratch = tmp_path / "out", tmp_path / "scratch"
    scratch.mkdir()
    code = f"""
        import os
        from cellgrow.cli import main
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # so that some fits are still to come
        sys.exit(main({["sample", *configs, "--out", str(out)]}))
    """
    with python(code, env=os.environ | {"TMPDIR": str(scratch)}, process_group=0) as process:
        wait_until(lambda: list(out.glob("*.nc")) and chains_of(process))
        children = descendants(process.pid)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        assert "Traceback" not in process.communicate(timeout=30)[1]
    wait_until(lambda: all(map(is_gone, children)) and not list(scratch.iterdir()), 20)
    finished = set(map(str, out.glob("*.nc")))
    assert 0 < len(finished) < 4

    fits = cellgrow.sample_files(configs, out)
    assert set(fits.loc[fits["status"] == "unchanged", "result"]) == finished
    assert_same_results(out, undisturbed)


def test_a_cluster_that_loses_a_worker_mid_fit_gives_the_local_results(configs, undisturbed, tmp_path):
    with ThreadPoolExecutor(1) as pool, cluster(tmp_path) as (address, workers, _):
        run = pool.submit(cellgrow.sample_files, configs, tmp_path / "out", scheduler=address)
        wait_until(lambda: next(filter(chains_of, workers), None)).kill()
        assert list(run.result(180)["status"]) == ["fitted"] * 4
    assert_same_results(tmp_path / "out", undisturbed)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_that_lands_in_a_finaliser_still_stops(stop):
    code = f"""
        import time, weakref
        from cellgrow.cli import run

        def action():
            weakref.finalize(set(), signal.raise_signal, {int(stop)})
            time.sleep(5)
            return 0

        sys.exit(run(action))
    """
    with python(code) as process:
        assert process.communicate(timeout=30)[1] == ""
        assert process.returncode == 128 + stop
