"""How calibration runs are saved. The trials are stand-ins; test_calibrate.py runs real ones."""

import json

import pytest
from fits import egg_table

import cellgrow
from cellgrow.errors import InputError
from cellgrow.workflows import calibrate as calibration


@pytest.fixture
def configs(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "executables", lambda _: None)
    monkeypatch.setattr(calibration, "available_memory", lambda: 0)  # one at a time, in this process
    monkeypatch.setattr(calibration, "run_trial", lambda trial: {"ranks": {"mu": trial.number % 200}})
    for skipped, month in enumerate(("jan", "feb")):
        (tmp_path / month).mkdir()
        egg_table()[skipped:].to_csv(tmp_path / month / "eggs.csv", index=False)
        (tmp_path / month / "eggs.toml").write_text(
            'model = "egg_area"\n[data]\npath = "eggs.csv"\nsize = "area"'
        )
    return tmp_path / "jan" / "eggs.toml", tmp_path / "feb" / "eggs.toml"


def test_trials_are_saved_in_batches_and_on_ctrl_c(configs, tmp_path, monkeypatch):
    def trial(trial):
        if trial.number == 50:
            raise KeyboardInterrupt
        return {"ranks": {"mu": trial.number}}

    saves, replacing = [], calibration.replacing
    monkeypatch.setattr(calibration, "replacing", lambda path: saves.append(path) or replacing(path))
    monkeypatch.setattr(calibration, "run_trial", trial)
    with pytest.raises(KeyboardInterrupt):
        cellgrow.calibrate(configs[0], 100, tmp_path)
    assert len(saves) < 5
    assert calibration.read_calibration(saves[-1])["mu"].tolist() == list(range(50))


def test_another_configs_run_is_kept_and_a_released_file_is_read(configs, tmp_path):
    cellgrow.calibrate(configs[0], 20, tmp_path)
    with pytest.raises(InputError, match="written by another config"):
        cellgrow.calibrate(configs[1], 20, tmp_path)
    path = tmp_path / "eggs_calibration.json"
    record = json.loads(path.read_text())
    del record["origin"]
    path.write_text(json.dumps(record))
    assert len(calibration.read_calibration(path)) == 20
