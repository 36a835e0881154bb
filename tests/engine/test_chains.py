import os
import pty
import re
import signal
import tempfile
import termios
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from stan_density import log_density
from toy import TABLE, TOY, descendants, is_gone, python, seeded_draws, toy_chains, wait_until

from cellgrow.engine import chains as engine
from cellgrow.engine.compile import executable
from cellgrow.errors import SamplingError


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    executable(TOY)
    folder = tmp_path / "scratch µ"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_draws_have_the_right_shape_and_distribution(scratch, capfd):
    chains = toy_chains(centre=[-3.0, 0.0, 5.0])
    assert {name: v.shape[2:] for name, v in chains.variables.items()} == {"v": (), "x": (3,), "echo": (2, 3)}
    assert (chains.variables["echo"] == TABLE).all()
    x, v = chains.variables["x"], chains.variables["v"]
    assert x.mean(axis=(0, 1)) == pytest.approx([-3, 0, 5], abs=0.08)
    assert x.std(axis=(0, 1)) == pytest.approx(1, abs=0.08)
    assert chains.stats["lp"] == pytest.approx(-(v**2 + ((x - [-3, 0, 5]) ** 2).sum(axis=2)) / 2, abs=1e-5)
    assert {values.shape for values in chains.stats.values()} == {(4, 1000)}
    assert chains.stats["diverging"].dtype == chains.stats["reached_max_treedepth"].dtype == bool
    assert not list(scratch.iterdir())
    assert capfd.readouterr() == ("", "")


def test_sizes_of_zero_and_one():
    assert "x" not in toy_chains(centre=[], draws=1, chains=1).variables
    assert toy_chains(centre=[0.0], draws=1, chains=1).variables["x"].shape == (1, 1, 1)


def test_the_seed_alone_decides_the_draws(monkeypatch):
    with ThreadPoolExecutor(3) as pool:  # runs in the same second do not share files
        first, again, other = pool.map(seeded_draws, [2**70, 2**70, 0])
    monkeypatch.setattr(engine, "usable_cores", lambda: 1)
    assert (first == again).all() and (first == seeded_draws(2**70)).all()
    assert (first != other).all() and (first[0] != first[1]).all()


def test_each_chain_starts_from_its_own_point():
    inits = [{"v": 0.0, "x": np.array([start, start])} for start in (-50.0, 50.0)]
    chains = toy_chains(inits=inits, chains=2, warmup=0, draws=1, step_size=1e-4, max_depth=1)
    assert chains.variables["x"][:, 0, 0] == pytest.approx([-50, 50], abs=0.01)
    assert chains.stats["reached_max_treedepth"].all()  # a chain's first draw counts


def test_a_value_near_a_million_keeps_its_spread():
    x = toy_chains(centre=[1e6], inits=[{"x": [1e6]}] * 4, adapt_metric=True).variables["x"]
    assert x.std() == pytest.approx(1, abs=0.08)
    assert np.diff(np.unique(x)).min() == pytest.approx(0.01, rel=0.01)


def test_memory_stays_near_the_size_of_the_draws():
    tracemalloc.start()
    x = toy_chains(centre=np.zeros(400), draws=400, warmup=20).variables["x"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * x.nbytes


def test_log_density_matches_the_formula():
    points = np.random.default_rng(0).normal(size=(5, 3))
    v, x = points[:, 0], points[:, 1:]
    expected = -(v**2) / 18 - v - ((x - [1, 2]) ** 2).sum(axis=1) / 2 / np.exp(v)
    data = {"n": 2, "funnel": 1, "centre": [1, 2], "table": TABLE}
    assert log_density(TOY, data, points) == pytest.approx(expected, rel=1e-13)


def test_a_failed_chain_gives_the_cause_and_a_log(scratch):
    with pytest.raises(SamplingError, match=r"(?s)toy: chain \d ended with status.*funnel is 2") as caught:
        toy_chains(funnel=2)
    log = Path(re.search("log is (.*)", str(caught.value))[1])
    assert "funnel is 2" in log.read_text()
    assert list(scratch.iterdir()) == [log]


def test_a_killed_chain_stops_the_others():
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(toy_chains, warmup=2_000_000_000)
        wait_until(lambda: descendants(os.getpid(), "toy-"))[0].kill()
        with pytest.raises(SamplingError, match="was killed"):
            run.result()
    assert not descendants(os.getpid(), "toy-")


@pytest.mark.parametrize("kept", [0.0, 0.3, 0.9])
def test_a_short_csv_is_refused(monkeypatch, kept):
    run_chain = engine._run_chain

    def on_a_full_disk(binary, workspace, chain, *rest):
        outcome = run_chain(binary, workspace, chain, *rest)
        csv = workspace.folder / f"draws{chain}.csv"
        os.truncate(csv, int(csv.stat().st_size * kept))
        return outcome

    monkeypatch.setattr(engine, "_run_chain", on_a_full_disk)
    with pytest.raises(SamplingError, match=r"(?s)incomplete draws.*log is"):
        toy_chains(chains=1, draws=100)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_stopped_run_with_chains_queued(scratch, stop):
    code = "import os, toy; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); toy.endless()"
    with python(code) as process:
        wait_until(lambda: list(scratch.glob("*/draws0.csv")))
        assert len(descendants(process.pid, "toy-")) == 1  # the affinity allows one
        children = descendants(process.pid)
        process.send_signal(stop)
        process.wait(20)
    wait_until(lambda: all(map(is_gone, children)) and not list(scratch.iterdir()), 20)


def test_a_full_temporary_folder_is_named(scratch):
    code = """
        import resource, numpy, toy
        from cellgrow import cli
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        sys.exit(cli.run(lambda: toy.toy_chains(centre=numpy.zeros(1000))))
    """
    with python(code) as process:
        assert process.communicate()[1].startswith(
            f"cellgrow: The temporary folder {scratch} is full.\nSet TMPDIR"
        )
    assert not list(scratch.iterdir())


def test_a_terminal_is_shown_the_time_left():
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with python("import toy; toy.endless()", stderr=theirs):
        assert re.search(r"toy: sampling 0%, about [\d.]+ (h|min) left", os.read(ours, 10_000).decode())
    os.close(ours)
    os.close(theirs)
