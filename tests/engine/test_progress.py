import io
import logging
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cellgrow.engine import executor
from cellgrow.engine import progress as module
from cellgrow.engine.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def visible(self):
        line = ""
        for text in self.getvalue().split("\r"):
            line = text + line[len(text) :]
        return line.strip()


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_quick_phase_says_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    monkeypatch.setattr(module, "QUIET_SECONDS", 600)
    with progress("reading", 2) as advance:
        advance()
        time.sleep(0.6)
    assert screen.getvalue() == ""


@pytest.mark.parametrize("notebook", [False, True])
def test_a_slow_phase_shows_the_time_left_and_leaves_no_trace(monkeypatch, notebook):
    screen = Terminal()
    if notebook:
        screen.isatty = lambda: False
        monkeypatch.setitem(sys.modules, "ipykernel", object())
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(module, "QUIET_SECONDS", 0)
    with progress("glu\x1b30: sampling", 10_000) as advance, ThreadPoolExecutor(4) as pool:
        until(lambda: "so far" in screen.visible())
        list(pool.map(advance, [1] * 100))
        until(lambda: re.fullmatch(r"glu 30: sampling 1%, about \d+ (s|min) left", screen.visible()))
    assert screen.visible() == ""


def test_without_a_screen_the_line_is_logged(monkeypatch, caplog, capsys):
    monkeypatch.setattr(module, "QUIET_SECONDS", 0)
    monkeypatch.setattr(module, "LOG_EVERY_SECONDS", 0)
    with caplog.at_level(logging.INFO, "cellgrow"), progress("compiling"):
        until(lambda: "compiling" in caplog.text)
    assert "\r" not in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux")
def test_forked_jobs_share_the_parents_line(monkeypatch, tmp_path):
    class Watched(Terminal):
        def flush(self):
            if "first" in self.visible() and "second" in self.visible():
                (tmp_path / "seen").touch()

    def job(name):
        with progress(name):
            until((tmp_path / "seen").exists)
        return name

    monkeypatch.setattr(sys, "stderr", screen := Watched())
    monkeypatch.setattr(module, "QUIET_SECONDS", 0)
    monkeypatch.setattr(executor, "usable_cores", lambda: 2)
    assert dict(executor.run_jobs(job, ["first", "second"])) == {0: "first", 1: "second"}
    assert screen.visible() == ""
