"""`sample` replaces only what is the config's own, and leaves nothing stale.

Prior draws stand in for the fits, since only the files' names and attributes matter here.
"""

import errno
import shutil
import tempfile
from pathlib import Path

import pytest
from fits import growth_table

import cellgrow
from cellgrow.workflows import jobs, sample

CONFIG = """model = "growth"
[data]
path = "cells.csv"
time = "time"
size = "size"
cell = "cell"
event = "event"
[growth]
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    def fit_jobs(pending, _):
        for job in pending:
            tree = jobs.before_fitting(job)
            tree.attrs |= {"fingerprint": job.fingerprint, "converged": 1}
            yield job, tree

    monkeypatch.setattr(sample, "fit_jobs", fit_jobs)
    for cell, month in enumerate(("jan", "feb"), 1):
        (tmp_path / "project" / month).mkdir(parents=True)
        monkeypatch.chdir(tmp_path / "project")
        growth_table().query(f"cell == {cell}")[:200].to_csv(f"{month}/cells.csv", index=False)
        write(month)


def write(month, laws=("exponential",), more=""):
    Path(month, "cellgrow.toml").write_text(f"{CONFIG}laws = {list(laws)}\n{more}")


def statuses(month, **options):
    return cellgrow.sample_files(f"{month}/cellgrow.toml", **options)["status"].tolist()


def saved(folder="results"):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.nc")}


@pytest.mark.parametrize("same_data", [False, True])
def test_another_config_of_the_same_name_needs_force(same_data):
    if same_data:
        shutil.copy("jan/cells.csv", "feb")
    write("feb", ["exponential", "linear"], "[sampler]\nseed = 2")
    assert statuses("jan") == ["fitted"]
    january = saved()
    refused = cellgrow.sample_files("feb/cellgrow.toml")
    assert refused["status"].tolist() == ["failed", "failed"] and saved() == january
    assert "another config" in refused["message"][0] and "--force" in refused["message"][0]
    assert statuses("feb", force=True) == ["fitted", "fitted"]
    assert statuses("jan") == ["failed"]


def test_an_edited_config_or_table_is_refitted_even_after_the_project_has_moved(tmp_path, monkeypatch):
    statuses("jan")
    assert b"jan" not in cellgrow.open_result("results/cellgrow_exponential.nc").attrs["provenance"].encode()
    assert tmp_path.name.encode() not in saved()["cellgrow_exponential.nc"]
    monkeypatch.chdir(shutil.copytree(tmp_path / "project", tmp_path / "clone") / "jan")
    assert statuses(".", out="../results") == ["unchanged"]
    write(".", more="[sampler]\nseed = 2")
    shutil.copy("../feb/cells.csv", ".")
    assert statuses(".", out="../results") == ["fitted"]


def test_a_new_release_refits_a_config_that_has_moved(monkeypatch):
    statuses("jan")
    Path("jan").rename("january")
    monkeypatch.setattr(jobs, "_code", lambda: "other code")
    assert statuses("january") == ["fitted"]


def test_a_format_1_result_belongs_to_the_config_that_reads_its_data(real_data):
    old = shutil.copytree(real_data / "results_format1", "old", copy_function=shutil.copyfile)
    Path(old).chmod(0o755)
    shutil.copy("jan/cellgrow.toml", "jan/cells.toml")
    assert cellgrow.sample_files("jan/cells.toml", old)["status"].tolist() == ["failed"]
    assert cellgrow.sample_files("old/cells.toml", old)["status"].tolist() == ["fitted", "fitted"]


def test_a_dropped_laws_result_is_set_aside_and_never_lost():
    earlier = []
    for seed in (1, 2):
        write("jan", ["exponential", "linear"], f"[sampler]\nseed = {seed}")
        statuses("jan")
        earlier.append(saved()["cellgrow_linear.nc"])
        shutil.copy("results/cellgrow_linear.nc", "results/cellgrow_mine.nc")
        write("jan", more=f"[sampler]\nseed = {seed}")
        fits = cellgrow.sample_files("jan/cellgrow.toml")
        assert fits["status"].tolist() == ["unchanged"] and "results/dropped/cellgrow_linear" in fits.notes[0]
        assert set(saved()) == {"cellgrow_exponential.nc", "cellgrow_mine.nc"}
    assert saved("results/dropped") == {"cellgrow_linear.nc": earlier[0], "cellgrow_linear.2.nc": earlier[1]}


def test_another_configs_law_is_left_in_place():
    write("feb", ["linear"])
    assert statuses("jan") == statuses("feb") == ["fitted"]
    assert len(saved()) == 2


def test_a_damaged_result_is_refitted():
    statuses("jan")
    Path("results/cellgrow_exponential.nc").write_bytes(saved()["cellgrow_exponential.nc"][:5000])
    assert statuses("jan") == ["fitted"]


def test_a_read_only_folder_is_found_before_the_fit(monkeypatch):
    def read_only(**_):  # permissions would not stop root
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    monkeypatch.setattr(jobs, "before_fitting", lambda _: pytest.fail("fitted"))
    [message] = cellgrow.sample_files("jan/cellgrow.toml")["message"]
    assert message.startswith("Cannot write in the folder results: Read-only")
