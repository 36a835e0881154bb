import errno
import fcntl
import logging
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait

import psutil
import pytest
from toy import TOY, descendants, is_gone, python, toy_chains, wait_until

from cellgrow.engine import compile as compiling
from cellgrow.engine import toolchain
from cellgrow.engine.chains import Nuts, run_chains
from cellgrow.engine.compile import executable, executables
from cellgrow.engine.programs import source
from cellgrow.errors import InputError, SamplingError, SetupError


@pytest.fixture
def cold_cache(tmp_path, monkeypatch):
    """An empty cache, beside a CmdStan that is already installed."""
    monkeypatch.setenv("CMDSTAN", str(toolchain.cmdstan_folder()))
    monkeypatch.setenv("CELLGROW_CACHE", str(tmp_path / "my cache"))
    return tmp_path / "my cache"


@pytest.fixture
def program(tmp_path):
    return shutil.copytree(TOY.parent, tmp_path / "my lab" / "µ data") / TOY.name


@pytest.fixture
def bare_cmdstan(tmp_path, monkeypatch):
    folder = tmp_path / "cmdstan"
    folder.mkdir()
    (folder / "makefile").write_text("CMDSTAN_VERSION := 2.38.0\n")
    monkeypatch.setenv("CMDSTAN", str(folder))
    monkeypatch.setenv("CELLGROW_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CXX", raising=False)
    return folder


def test_two_runs_on_a_cold_cache_build_once_and_agree_with_a_serial_run(program, request):
    expected = toy_chains(draws=20).variables["x"].tolist()
    request.getfixturevalue("cold_cache")
    before = sorted(program.parent.rglob("*"))
    code = f"""
        import logging, os, pathlib, toy
        logging.basicConfig(level="INFO")
        toy.TOY, here = pathlib.Path({str(program)!r}), os.getcwd()
        print(toy.toy_chains(draws=20).variables["x"].tolist())
        assert os.getcwd() == here
    """
    under_make = os.environ | {"MAKEFLAGS": "n -j4 --jobserver-auth=3,4", "O": "out"}
    with python(code, env=under_make) as first, python(code, env=under_make) as second:
        (out1, err1), (out2, err2) = first.communicate(), second.communicate()
    assert (first.returncode, second.returncode) == (0, 0), err1 + err2
    assert out1 == out2 == f"{expected}\n"
    assert (err1 + err2).count("Compiling toy.stan") == 1
    assert sorted(program.parent.rglob("*")) == before  # so the package may be read-only


def test_a_moved_or_touched_program_is_not_rebuilt(program, caplog):
    built = executable(TOY)
    for file in program.parent.rglob("*.stan"):
        file.touch()
    with caplog.at_level(logging.INFO, "cellgrow"):
        assert executables([program, TOY]) == [built, built]
    assert not caplog.records


def test_a_warm_cache_needs_no_build_tools():
    executable(TOY)
    code = """
        import toy
        toy.toy_chains(draws=5)
        print({"cmdstanpy", "rattler", "pandas", "scipy"} & set(sys.modules))
    """
    with python(code) as process:
        assert process.communicate() == ("set()\n", "")


def test_an_include_a_flag_or_another_cmdstan_changes_the_key(program, bare_cmdstan, monkeypatch):
    def key():
        return compiling._key(source(program))

    keys = [key()]
    part = program.parent / "parts" / "spread.stan"
    part.write_text(part.read_text().replace("/ 2", "/ 3"))
    keys.append(key())
    monkeypatch.setattr(compiling, "STANC_FLAGS", ("O0",))
    keys.append(key())
    (bare_cmdstan / "make").mkdir()
    (bare_cmdstan / "make" / "local").write_text("O=2\n")
    keys.append(key())
    (bare_cmdstan / "makefile").write_text("CMDSTAN_VERSION := 2.40.0\n")
    keys.append(key())
    assert len(set(keys)) == 5
    assert toolchain.cmdstan_version() == "2.40.0"


def test_includes_nest_and_commented_ones_are_left(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "main.stan").write_text('#include "sub/a.stan"\n// #include gone.stan\n')
    (tmp_path / "sub" / "a.stan").write_text("a\n  #include sub/b.stan // why")
    (tmp_path / "sub" / "b.stan").write_text(r"b \ 1")
    assert source(tmp_path / "main.stan") == "a\nb \\ 1 // why\n// #include gone.stan\n"


def test_a_program_that_defeats_the_optimiser_is_built_and_its_failure_explained(tmp_path, monkeypatch):
    (tmp_path / "my temp").mkdir()  # make cannot work in such a folder
    monkeypatch.setenv("TMPDIR", str(tmp_path / "my temp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    program, nuts = TOY.with_name("unoptimisable.stan"), Nuts(chains=1, draws=1000, warmup=200, seed=1)
    assert run_chains(program, {"flat": 0}, [{}], nuts).variables["x"].mean() == pytest.approx(2, abs=0.3)
    with pytest.raises(SamplingError, match="found no step size") as caught:
        run_chains(program, {"flat": 1}, [{}], nuts)
    assert "full" not in str(caught.value)


def test_a_full_temporary_folder_is_named_while_compiling(bare_cmdstan):
    (bare_cmdstan / "makefile").write_text("%:\n\t@echo 'cc1plus: No space left on device'; false\n")
    with pytest.raises(SetupError, match=f"(?s){tempfile.gettempdir()} is full.*TMPDIR"):
        executable(TOY)


def test_a_stan_error_is_quoted_and_nothing_is_cached(tmp_path, cold_cache):
    (tmp_path / "bad.stan").write_text("model { oops ~ normal(0, 1); }")
    with pytest.raises(InputError, match=r"(?s)^bad\.stan is not a valid.*'bad\.stan', line 1.*oops"):
        executable(tmp_path / "bad.stan")
    assert {file.suffix for file in (cold_cache / "programs").iterdir()} == {".lock"}


def test_a_killed_build_leaves_no_compiler_running(cold_cache):
    with python("import toy; toy.toy_chains()") as process:
        wait_until(lambda: descendants(process.pid, "make"))
        children = descendants(process.pid)
        process.kill()
    wait_until(lambda: all(map(is_gone, children)), 5)
    assert {file.suffix for file in (cold_cache / "programs").iterdir()} == {".lock"}


def test_ctrl_c_does_not_wait_for_another_runs_build(cold_cache):
    entry = cold_cache / "programs" / f"toy-{compiling._key(source(TOY))}"
    with toolchain.locked(entry), python("import toy; toy.toy_chains()") as process:
        wait_until(lambda: descendants(process.pid) and psutil.Process(process.pid).num_threads() > 1)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=20)[1]


@pytest.mark.parametrize(("present", "missing"), [("make", r"(g|clang)\+\+"), ("g++", "make")])
def test_a_missing_tool_is_named(bare_cmdstan, tmp_path, monkeypatch, present, missing):
    (tmp_path / present).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=f"(?s)needs {missing}.*unset CMDSTAN"):
        executable(TOY)


def test_a_cmdstan_that_cannot_be_written_to_is_named(bare_cmdstan):
    # Root may write anywhere, so the makefile says what a compiler would.
    (bare_cmdstan / "makefile").write_text("%:\n\t@echo 'main.o: Permission denied'; false\n")
    with pytest.raises(SetupError, match=f"(?s){bare_cmdstan}, which is read-only.*make build"):
        executable(TOY)


def test_cmdstan_set_to_the_wrong_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CMDSTAN", str(tmp_path))
    with pytest.raises(SetupError, match="holds no CmdStan"):
        executable(TOY)


@pytest.mark.parametrize(("cache", "cause"), [("a file/cache", "Cannot write"), ("a folder", "has a space")])
def test_an_unusable_cache_is_named(tmp_path, monkeypatch, cache, cause):
    (tmp_path / "a file").touch()
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("CELLGROW_CACHE", str(tmp_path / cache))
    with pytest.raises(SetupError, match=f"(?s){cause}.*CELLGROW_CACHE"):
        executable(TOY)


def test_no_network_gives_one_message(tmp_path, monkeypatch):
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("CELLGROW_CACHE", str(tmp_path))
    with socket.socket() as deaf:  # bound but not listening, so connections are refused
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CELLGROW_CHANNEL", f"http://127.0.0.1:{deaf.getsockname()[1]}/channel")
        assert toolchain.cmdstan_version() == toolchain.CMDSTAN_VERSION
        with pytest.raises(SetupError, match=r"(?s)Could not install CmdStan.*network.*CMDSTAN") as caught:
            executable(TOY)
    assert "Traceback" not in str(caught.value)


def test_a_download_that_stalls_is_given_up(tmp_path, monkeypatch):
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("CELLGROW_CACHE", str(tmp_path))
    monkeypatch.setenv("CELLGROW_DOWNLOAD_WAIT", "1")
    with socket.create_server(("127.0.0.1", 0)) as mute:  # takes connections, and never answers
        monkeypatch.setenv("CELLGROW_CHANNEL", f"http://127.0.0.1:{mute.getsockname()[1]}/channel")
        with pytest.raises(SetupError, match=r"(?s)Could not install CmdStan.*nothing has arrived.*network"):
            executable(TOY)


def test_too_old_a_cmdstan_is_passed_over(bare_cmdstan, tmp_path, monkeypatch, caplog):
    (bare_cmdstan / "makefile").write_text("CMDSTAN_VERSION := 2.9.0\n")
    monkeypatch.setattr(toolchain, "_install", lambda prefix: prefix.mkdir())
    assert toolchain.cmdstan_folder().is_relative_to(tmp_path / "cache")
    assert toolchain.cmdstan_version() == toolchain.CMDSTAN_VERSION
    [warning] = caplog.messages
    assert f"CMDSTAN is set to {bare_cmdstan}, whose version 2.9.0 is too old" in warning


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_the_cache_is_locked_on_a_disk_without_flock(tmp_path, monkeypatch, number):
    def no_flock(*_):
        raise OSError(number, os.strerror(number))

    def enter():
        with toolchain.locked(tmp_path / "entry"):
            return True

    monkeypatch.setattr(fcntl, "flock", no_flock)
    with ThreadPoolExecutor(1) as pool:
        with toolchain.locked(tmp_path / "entry"):
            second = pool.submit(enter)
            assert not wait([second], timeout=0.3).done
        assert second.result(20)


def test_the_reported_version_is_the_one_compiled_in():
    info = subprocess.run([executable(TOY), "info"], capture_output=True, text=True, check=True).stdout
    major, minor, _ = toolchain.cmdstan_version().split(".")
    assert f"stan_version_major = {major}\nstan_version_minor = {minor}\n" in info
