import errno
import fcntl
import json
import os
import pickle
import signal
import tracemalloc

import arviz
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from toy import python

from cellgrow.errors import InputError, SetupError
from cellgrow.files import replacing
from cellgrow.results.store import FORMAT_VERSION, is_whole, open_result, stored_attributes, write_result

PROVENANCE = {"seed": 2**64, "exclude": True, "law": None, "priors": {"mu": "normal(0, 1)"}}


def result(events=("1/12", "µ/007", "</script>"), fingerprint="one", seed=0):
    rng = np.random.default_rng(seed)
    k = rng.standard_normal((4, 500, len(events)), np.float32)
    rows = {
        "time": ("row", np.arange(5000.0) % 30, {"units": "minutes"}),
        "reason": ("row", pd.array(["", "spike µm²"] * 2500, dtype="str")),
        "nothing": ("left_out", np.zeros(0)),
        "no_label": ("left_out", np.zeros(0, str)),
        "scalar": 3.0,
    }
    attrs = {"fingerprint": fingerprint, "simulated": 1, "provenance": json.dumps(PROVENANCE)}
    return xr.DataTree.from_dict(
        {
            "/": xr.Dataset(attrs=attrs),
            "posterior": xr.Dataset(
                {"k": (("chain", "draw", "event"), k, {"units": "µm²/min"})}, {"event": pd.Index(events)}
            ),
            "sample_stats": xr.Dataset({"diverging": (("chain", "draw"), k[..., 0] > 1)}),
            "constant_data": xr.Dataset(rows),
        }
    )


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "µ data" / "fit.nc"
    write_result(result(), path)
    return path


@pytest.mark.parametrize("opener", [open_result, arviz.from_netcdf])
@pytest.mark.parametrize("events", [("1/12", "µ/007", "</script>"), ("1",)])
def test_round_trip(tmp_path, opener, events):
    tree = result(events)
    write_result(tree, tmp_path / "fit.nc")
    assert "cellgrow_format" not in tree.attrs
    with opener(tmp_path / "fit.nc") as back:
        for name, group in tree.children.items():
            for variable, values in group.variables.items():
                assert back[name][variable].values.tolist() == values.values.tolist()
                assert (back[name][variable].dims, back[name][variable].attrs) == (values.dims, values.attrs)
        assert back["sample_stats/diverging"].dtype == bool
        assert back["posterior/k"].dtype == np.float32
        assert back.attrs["cellgrow_format"] == FORMAT_VERSION
        assert json.loads(back.attrs["provenance"]) == PROVENANCE


def test_an_opened_result_is_lazy_and_can_be_copied_pickled_and_saved(path, tmp_path):
    tree, expected = open_result(path), result()["posterior/k"]
    assert open_result(tree) is tree
    xr.testing.assert_equal(tree["posterior/k"][:, ::7, [2, 0]], expected[:, ::7, [2, 0]])
    assert not tree["posterior/k"].variable._in_memory
    copies = [tree.copy(deep=True), pickle.loads(pickle.dumps(tree))]
    write_result(tree, tmp_path / "again.nc")
    tree.to_netcdf(tmp_path / "plain.nc", engine="h5netcdf")
    for copy in (*copies, open_result(tmp_path / "again.nc"), open_result(tmp_path / "plain.nc")):
        xr.testing.assert_equal(copy["posterior/k"], expected)


def test_chunks_span_the_draws_and_only_regular_data_is_compressed(tmp_path):
    write_result(result([str(i) for i in range(400)]), tmp_path / "fit.nc")
    with h5py.File(tmp_path / "fit.nc") as file:
        assert file["posterior/k"].chunks[:2] == (4, 500) and file["posterior/k"].chunks[2] < 400
        assert (file["posterior/k"].compression, file["constant_data/time"].compression) == (None, "gzip")


@pytest.mark.parametrize("opener", [open_result, arviz.from_netcdf])
def test_refitting_while_a_notebook_has_the_result_open(path, opener):
    old = opener(path)
    assert stored_attributes(path)["fingerprint"] == "one"
    write_result(result(fingerprint="two", seed=1), path)
    assert stored_attributes(path)["fingerprint"] == "two"
    xr.testing.assert_equal(open_result(path)["posterior/k"], result(seed=1)["posterior/k"])
    xr.testing.assert_equal(old["posterior/k"], result()["posterior/k"])


@pytest.mark.parametrize("killed", [False, True])
def test_a_full_disk_or_a_kill_mid_write_leaves_the_old_file_whole(path, killed):
    before = path.read_bytes()
    code = f"""
        import resource
        from cellgrow import cli
        from cellgrow.results.store import open_result, write_result
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if {killed} else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
        sys.exit(cli.run(lambda: write_result(open_result({str(path)!r}), {str(path)!r})))
    """
    with python(code, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}) as process:
        message = process.communicate()[1]
    assert path.read_bytes() == before
    assert process.returncode == (-signal.SIGXFSZ if killed else 2)
    assert len(list(path.parent.iterdir())) == 1 + killed
    assert killed or message.startswith(f"cellgrow: Cannot write {path}")
    write_result(result(), path)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("room", [3_000, 1_500_000, 3_300_000])
def test_the_disk_may_fill_at_any_point(tmp_path, room):
    write_result(result([str(i) for i in range(420)]), tmp_path / "fit.nc")
    code = f"""
        import resource
        from cellgrow import cli
        from cellgrow.results.store import open_result, write_result
        resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
        sys.exit(cli.run(lambda: write_result(open_result("fit.nc"), "copy.nc")))
    """
    with python(code, cwd=tmp_path) as process:
        assert process.communicate()[1].startswith("cellgrow: Cannot write copy.nc: File too large.")
    assert (process.returncode, os.listdir(tmp_path)) == (2, ["fit.nc"])  # noqa: PTH208


def test_writing_takes_little_memory_beyond_the_draws(tmp_path):
    by_event = np.random.default_rng(0).standard_normal((4001, 4, 1000), np.float32)
    draws = xr.Dataset({"k": (("chain", "draw", "event"), by_event.transpose(1, 2, 0))})
    tracemalloc.start()
    write_result(xr.DataTree.from_dict({"posterior": draws}), tmp_path / "fit.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < by_event.nbytes / 3
    xr.testing.assert_equal(open_result(tmp_path / "fit.nc")["posterior"].to_dataset(), draws)


def test_a_file_that_another_program_has_locked_is_not_called_damaged(path):
    code = f"import h5py; file = h5py.File({str(path)!r}, 'r+'); print(flush=True); signal.pause()"
    with python(code) as writer:
        writer.stdout.readline()
        for read in (open_result, stored_attributes, is_whole):
            with pytest.raises(InputError, match="is locked"):
                read(path)


def test_a_disk_without_locks_is_read(path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    with path.open("rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)  # so that HDF5's own attempt would fail too
        monkeypatch.setattr(fcntl, "flock", no_locks)
        assert is_whole(path)
        xr.testing.assert_equal(open_result(path)["posterior/k"], result()["posterior/k"])


def test_a_failing_disk_is_not_called_damage(path, monkeypatch):
    def stale(*_, **__):
        raise OSError(errno.ESTALE, "Unable to open file")

    monkeypatch.setattr(h5py.File, "visititems", stale)
    with pytest.raises(InputError, match=r"Cannot read .*Stale"):
        is_whole(path)


def test_another_runs_temporary_file_is_left_alone(path):
    with replacing(path.with_name("other.txt")) as partial:
        partial.write_text("half")
        write_result(result(), path)
    assert path.with_name("other.txt").read_text() == "half"


def test_a_folder_that_cannot_be_made(path):
    with pytest.raises(SetupError, match="Cannot write"):
        write_result(result(), path / "fit.nc")


def test_missing(tmp_path):
    assert stored_attributes(tmp_path / "no.nc") is None
    with pytest.raises(InputError, match=r"no\.nc: No such file"):
        open_result(tmp_path / "no.nc")


@pytest.mark.parametrize("kept", [0, 5, 100, 20_000, -1])
def test_cut_short(path, kept):
    path.write_bytes(path.read_bytes()[:kept])
    assert not is_whole(path)
    with pytest.raises(InputError, match=r"fit\.nc is damaged"):
        open_result(path)


def test_one_flipped_bit_among_the_draws_is_met_on_opening(path):
    with h5py.File(path) as file:
        offset = file["posterior/k"].id.get_chunk_info(0).byte_offset
    content = bytearray(path.read_bytes())
    content[offset + 999] ^= 1
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"fit\.nc is damaged"):
        open_result(path)
    assert not is_whole(path)


def test_a_garbled_record_is_damage(path):
    path.write_bytes(path.read_bytes().replace(b'{"seed"', b'?"seed"'))
    assert stored_attributes(path) is None
    with pytest.raises(InputError, match=r"fit\.nc is damaged"):
        open_result(path)


@pytest.mark.parametrize("read", [open_result, stored_attributes])
def test_foreign_and_newer_files_are_refused(path, read):
    path.with_name("text.nc").write_text("time,size\n")
    result().to_netcdf(path.with_name("other.nc"), engine="h5netcdf")
    for name in ("text.nc", "other.nc"):
        with pytest.raises(InputError, match="not a cellgrow result"):
            read(path.with_name(name))
    with h5py.File(path, "r+") as file:
        file.attrs["cellgrow_format"] = FORMAT_VERSION + 1
    with pytest.raises(InputError, match="Upgrade cellgrow"):
        read(path)
