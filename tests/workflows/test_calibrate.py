import json

import numpy as np
import pandas as pd
import pytest
from fits import egg_table, growth_config, growth_table

import cellgrow
from cellgrow.errors import InputError
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.workflows import calibrate as calibration

EGGS = {"model": "egg_area", "data": {"size": "area", "group": "food"}}
SMALL = synthetic_table(events_per_cell=(3, 3), frames=12)
EVERY_EVENT = {"quality": {"exclude": False}}


def test_the_egg_model_is_calibrated_and_trials_are_not_repeated(tmp_path, monkeypatch):
    assert cellgrow.calibrate(EGGS, 30, tmp_path, table=egg_table())["passed"].all()
    first = calibration.read_calibration(tmp_path / "config_calibration.json")
    asked, run_jobs = [], calibration.run_jobs
    monkeypatch.setattr(
        calibration,
        "run_jobs",
        lambda run, trials, *rest: run_jobs(run, asked.extend(trials) or trials, *rest),
    )
    assert cellgrow.calibrate(EGGS, 60, tmp_path, table=egg_table())["passed"].all()
    assert [number for _, number in asked] == list(range(30, 60))
    pd.testing.assert_frame_equal(
        calibration.read_calibration(tmp_path / "config_calibration.json")[:30], first
    )


def test_the_default_growth_model_is_calibrated(tmp_path):
    tests = cellgrow.calibrate(
        growth_config({"laws": ["exponential"]}) | EVERY_EVENT, 30, tmp_path, table=SMALL
    )
    assert tests["passed"].all(), tests
    assert {"log likelihood", "rho", "tau_k", "k"} < set(tests["quantity"])


def test_a_wrong_noise_model_is_caught(tmp_path):
    true = growth_config({"laws": ["linear"]}) | EVERY_EVENT | {"priors": {"rho": "beta(40, 8)"}}
    wrong = growth_config({"laws": ["linear"], "noise": "independent"}) | EVERY_EVENT
    tests = cellgrow.calibrate(wrong, 20, tmp_path, table=SMALL, simulate_from=true).set_index("quantity")
    assert not tests.loc["log likelihood", "passed"]


def test_a_foreign_file_is_not_overwritten(tmp_path):
    (tmp_path / "config_calibration.json").write_text(json.dumps({"mine": 1}))
    with pytest.raises(InputError, match="cannot be read as a calibration run"):
        cellgrow.calibrate(EGGS, 20, tmp_path, table=egg_table())


def test_simulated_data_has_the_values_set_and_reads_back_as_simulated(tmp_path):
    values = {"pop_a0": 2, "pop_k": 0.007, "mu_sigma": 1e-4, "sigma_sigma": 0} | dict.fromkeys(
        ("tau_a0", "tau_k", "sigma_a0", "sigma_k"), 0
    )
    table = growth_table().assign(cell=lambda rows: "=" + rows["cell"].astype(str))
    rows = cellgrow.simulate(growth_config(), tmp_path / "out.csv", values=values, table=table)
    whole = rows[(rows["cell"] == "=1") & (rows["event"] == "1")]
    np.testing.assert_allclose(
        whole["size"], 2 * np.exp(0.007 * (whole["time"] - whole["time"].min())), atol=1e-3
    )
    assert ",=" not in (tmp_path / "out.csv").read_text("utf-8")
    config = growth_config(path=str(tmp_path / "out.csv"), time=1, size=2, simulated=None)
    assert "SIMULATED" in str(cellgrow.check(config).attrs["notes"])


def test_simulate_refuses_bad_values_and_real_files(tmp_path):
    for values, cause in (
        ({"pop_kk": 1}, "Did you mean"),
        ({"rho": 2}, "cannot be 2"),
        ({"rho": 0.9, "persistence": 0.9}, "must be below"),
    ):
        with pytest.raises(InputError, match=cause):
            cellgrow.simulate(growth_config(), values=values, table=growth_table())
    (tmp_path / "real.csv").write_text("time,size\n")
    with pytest.raises(InputError, match="not simulated data"):
        cellgrow.simulate(EGGS, tmp_path / "real.csv", table=egg_table())


def test_hundreds_of_lineages_can_be_simulated():
    table = synthetic_table(events_per_cell=(2,) * 300, frames=8)
    assert (cellgrow.simulate(growth_config(), table=table)["size"] > 0).all()
