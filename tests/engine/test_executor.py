import multiprocessing
import os
import signal

import numpy as np
import pytest
from threadpoolctl import threadpool_info
from toy import TOY, descendants, is_gone, python, seeded_draws, wait_until

from cellgrow.engine import executor
from cellgrow.engine.compile import executable
from cellgrow.engine.executor import run_all, run_jobs
from cellgrow.errors import InputError, SamplingError
from cellgrow.resources import usable_cores


@pytest.fixture(autouse=True)
def five_cores(monkeypatch):
    monkeypatch.setattr(executor, "usable_cores", lambda: 5)


def test_forked_jobs_give_the_draws_of_serial_ones():
    outcomes = dict(run_jobs(seeded_draws, range(3)))
    assert sorted(outcomes) == [0, 1, 2]
    assert all(np.array_equal(draws, seeded_draws(seed)) for seed, draws in outcomes.items())


def test_one_job_or_one_at_a_time_runs_in_this_process():
    def where(_):
        return os.getpid(), usable_cores(), {pool["num_threads"] for pool in threadpool_info()} <= {1}

    here = (os.getpid(), 5, True)
    assert list(run_jobs(where, "a")) == [(0, here)]
    assert list(run_jobs(where, "ab", at_once=1)) == [(0, here), (1, here)]
    assert list(run_jobs(where, [])) == []
    assert len({pid for _, (pid, *_) in run_jobs(where, range(9), at_once=2)} - {os.getpid()}) == 2


def test_jobs_divide_the_cores_and_the_last_one_inherits_them(tmp_path):
    def job(index):
        at_first = usable_cores()
        (tmp_path / str(index)).touch()
        wait_until(lambda: len(list(tmp_path.iterdir())) == 2, 20)
        return at_first, index and wait_until(lambda: usable_cores() == 5, 20)

    assert list(run_jobs(job, range(2))) == [(0, (3, 0)), (1, (2, True))]


def test_failed_and_killed_jobs_do_not_lose_the_others():
    def job(what):
        if what == "killed":
            os.kill(os.getpid(), signal.SIGKILL)
        if what == "bad":
            raise InputError("Bad table.", "Mend it.")
        return what

    outcomes = dict(run_jobs(job, ["killed", "killed", "bad", "a", "killed", "b"], at_once=2))
    assert (outcomes[3], outcomes[5]) == ("a", "b")
    assert isinstance(outcomes[2], InputError) and str(outcomes[2]) == "Bad table.\nMend it."
    assert all(isinstance(outcomes[i], SamplingError) and "memory" in str(outcomes[i]) for i in (0, 1, 4))


def test_a_job_may_run_jobs():
    assert dict(run_jobs(lambda n: dict(run_jobs(abs, [-n, n])), [1, 2])) == {
        0: {0: 1, 1: 1},
        1: {0: 2, 1: 2},
    }


def test_closing_the_iterator_stops_the_jobs():
    jobs = run_jobs(lambda wait: signal.pause() if wait else os.getpid(), [False, True, True])
    assert next(jobs)[0] == 0
    workers = descendants(os.getpid())
    assert len(workers) >= 2
    jobs.close()
    assert sum(map(is_gone, workers)) >= 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_stopped_command(tmp_path, stop):
    executable(TOY)
    code = """
        import toy
        from cellgrow import cli
        from cellgrow.engine import executor
        executor.usable_cores = lambda: 2
        sys.exit(cli.run(lambda: list(executor.run_jobs(toy.endless, range(4)))))
    """
    with python(code, env=os.environ | {"TMPDIR": str(tmp_path)}, process_group=0) as process:
        wait_until(lambda: len(descendants(process.pid, "toy-")) == 2)
        children = descendants(process.pid)
        (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)  # Ctrl-C goes to the group
        assert process.communicate(timeout=20) == ("", "")
    assert process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    wait_until(lambda: all(map(is_gone, children)) and not list(tmp_path.iterdir()), 20)


def test_the_first_failure_stops_jobs_that_are_all_needed():
    def job(number):
        if number == 2:
            raise InputError("Bad table.", "Mend it.")
        return -number

    assert dict(run_all(job, [0, 1, 3])) == {0: 0, 1: -1, 2: -3}
    with pytest.raises(InputError, match="Bad table"):
        dict(run_all(job, range(9)))
    assert not multiprocessing.active_children()
