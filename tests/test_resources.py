import pytest

from cellgrow import resources
from cellgrow.errors import SetupError
from cellgrow.resources import available_memory, require, usable_cores


def test_too_large_a_fit_is_refused_with_the_estimate(tmp_path):
    folder = tmp_path / "not" / "yet"
    require(1e6, 1e6, folder, "This fit", "Use fewer draws.")
    with pytest.raises(SetupError, match=r"This fit needs about 2,000,000.0 GB of memory; .*\nUse fewer"):
        require(2e15, 0, folder, "This fit", "Use fewer draws.")
    with pytest.raises(SetupError, match=f"disk space in {folder}"):
        require(0, 2e18, folder, "This fit", "Use fewer draws.")


def control_groups(monkeypatch, folder, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{text}\n")
    monkeypatch.setattr(resources, "_MEMBERSHIP", folder / "membership")
    monkeypatch.setattr(resources, "_CONTROL_GROUPS", folder)
    monkeypatch.setattr(resources.os, "sched_getaffinity", lambda _: range(8), raising=False)


def test_a_parent_control_groups_limits_apply(tmp_path, monkeypatch):
    files = {
        "job/step/memory.max": "max",
        "job/step/cpu.max": "max 100000",
        "job/memory.max": 5_000_000,
        "job/memory.stat": "anon 1000000\nfile 3000000",
        "job/cpu.max": "250000 100000",
    }
    control_groups(monkeypatch, tmp_path, "0::/job/step", files)
    assert (available_memory(), usable_cores()) == (4_000_000, 3)


@pytest.mark.parametrize("limited", ["slurm/job", ""], ids=["batch job", "container"])
def test_version_1_limits_apply(tmp_path, monkeypatch, limited):
    files = {
        "memory/slurm/job/step/memory.limit_in_bytes": 9223372036854771712,
        "memory/slurm/job/step/memory.stat": "total_rss 0",
        "cpu,cpuacct/slurm/job/step/cpu.cfs_quota_us": -1,
        "cpu,cpuacct/slurm/job/step/cpu.cfs_period_us": 100_000,
        f"memory/{limited}/memory.limit_in_bytes": 5_000_000,
        f"memory/{limited}/memory.stat": "rss 0\ntotal_cache 3000000\ntotal_rss 1000000",
        f"cpu,cpuacct/{limited}/cpu.cfs_quota_us": 300_000,
        f"cpu,cpuacct/{limited}/cpu.cfs_period_us": 100_000,
    }
    membership = "9:name=systemd:/\n4:memory:/slurm/job/step\n2:cpu,cpuacct:/slurm/job/step\n0::/"
    control_groups(monkeypatch, tmp_path, membership, files)
    assert (available_memory(), usable_cores()) == (4_000_000, 3)


def test_slurms_allotment_applies_where_nothing_enforces_it(tmp_path, monkeypatch):
    control_groups(monkeypatch, tmp_path, "0::/", {})
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "3")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    assert (available_memory(), usable_cores()) == (0, 3)
