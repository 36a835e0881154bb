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


def test_a_parent_control_groups_limits_apply(tmp_path, monkeypatch):
    groups = {"step": ("max", "max 100000"), "job": ("5000000", "50000 100000")}
    for name, (memory, cpu) in groups.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "memory.max").write_text(f"{memory}\n")
        (tmp_path / name / "memory.stat").write_text("anon 1000000\nfile 3000000\n")
        (tmp_path / name / "cpu.max").write_text(f"{cpu}\n")
    monkeypatch.setattr(resources, "_control_groups", lambda: [tmp_path / name for name in groups])
    assert (available_memory(), usable_cores()) == (4_000_000, 1)
