"""The `rates` verb, the stored groups and their gate, from whole fits."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from fits import egg_fit, published_fit

import cellgrow
from cellgrow.analysis.rate_doses import regression
from cellgrow.cli import main
from cellgrow.diagnostics.gate import convergence
from cellgrow.errors import InputError
from cellgrow.lineages import load_tracks
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells
from cellgrow.models.rates.specify import specify_rates
from cellgrow.results.store import write_result
from cellgrow.workflows.fitting import _queue
from cellgrow.workflows.jobs import plan_jobs

RATE = {0: 0.02, 2: 0.012}  # by dose


@cache
def experiment():
    """Two doses on two days. One unit has a single lineage, so it lacks that level."""
    parts = []
    for number, (dose, day) in enumerate([(0, "mon"), (0, "tue"), (2, "mon"), (2, "tue")]):
        film = Film(lineages=4 if number else 1, generations=8 if number else 25, interval=3)
        cells = film_cells(Biology(rate=RATE[dose]), film, seed=number)
        parts.append(
            cells.table.assign(dose=dose, medium=f"dose {dose}", day=day, truth=cells.frames["rate"])
        )
    data = {"condition": "medium", "replicate": "day", "covariates": ["dose", "pole"]}
    return cells.config(data=data), pd.concat(parts, ignore_index=True)


@cache
def fit():
    return cellgrow.sample(*experiment(), law="exponential")


def test_conditions_are_pooled_over_replicates_and_the_dose_has_an_effect():
    found = cellgrow.rates(fit())
    rows = found.set_index(["condition", "quantity"])
    for dose, rate in RATE.items():
        assert rows.loc[(f"dose {dose}", "mean rate"), "estimate"] == pytest.approx(rate, rel=0.1)
        assert "of 2 replicates" in found.attrs["sentences"][f"dose {dose}"][0]
    low, high = rows.loc[("(all)", "effect of dose"), ["low", "high"]]
    assert low < (0.012 - 0.02) / 2 / 0.016 < high < 0
    assert "SIMULATED" in found.notes[0]


@pytest.mark.parametrize("by", ["age", "size", "time"])
def test_curves_of_exponential_cells_are_level(by):
    curves = cellgrow.rates(fit(), by=by)
    assert list(curves) == ["condition", by, "estimate", "low", "high"]
    for dose, rate in RATE.items():
        own = curves[curves["condition"] == f"dose {dose}"]
        assert len(own) > 5 and ((own["low"] < rate) & (rate < own["high"])).mean() > 0.9


def test_frames_and_cycles_are_labelled_with_their_own_rates():
    frames = cellgrow.rates(fit(), by="frame").merge(experiment()[1][["time", "size", "truth"]])
    assert len(frames) == fit()["observed_data"].sizes["obs"]
    assert 0.88 < frames["truth"].between(frames["low"], frames["high"]).mean() < 0.99
    cycles = cellgrow.rates(fit(), by="cycle").set_index("event")
    assert cycles["estimate"].corr(frames.groupby("event")["truth"].mean()) > 0.95


def test_the_command_writes_what_the_function_returns(tmp_path):
    write_result(fit(), tmp_path / "fit.nc")
    assert main(["rates", str(tmp_path / "fit.nc"), "--by", "age", "--out", str(tmp_path / "age.csv")]) == 0
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "age.csv"), pd.DataFrame(cellgrow.rates(fit(), by="age"))
    )


def test_the_gate_skips_absent_levels_and_fails_chains_that_disagree():
    assert list(fit()["rate_posterior"]["lineage_sd"].attrs["absent"]) == [0]
    assert convergence(fit())["passed"].all()
    spoiled = fit().copy(deep=True)
    spoiled["rate_posterior"]["lineage_sd"].values[0, :, 2] *= 3
    failed = convergence(spoiled).query("not passed").set_index("check")
    assert failed.loc["rate model: R-hat", "worst"] == "lineage_sd[dose 2 / mon]"


def test_the_laws_of_a_config_share_one_fit_of_the_rate_model():
    config, table = experiment()
    tasks, needs = _queue(plan_jobs(cellgrow.load_config(config), table))
    assert len(tasks) == 3 * 4 and len(set(needs[0]) & set(needs[1])) == 4


def test_results_without_the_rate_model_are_refused():
    for result, cause in ((published_fit(), "rates = true"), (egg_fit(), "egg areas")):
        with pytest.raises(InputError, match=cause):
            cellgrow.rates(result)
    with pytest.raises(InputError, match="Did you mean 'frame'"):
        cellgrow.rates(fit(), by="frames")


def test_a_doses_interval_holds_the_variation_between_units():
    rng, dose, covered = np.random.default_rng(0), np.repeat([0.0, 1, 2], 3)[:, None], 0
    for _ in range(100):
        rate = 1 - 0.1 * (dose - 1) + rng.normal(0, 0.06, dose.shape)
        draws = regression(rate + rng.normal(0, 0.005, (9, 50)), dose, np.zeros((9, 0)))
        covered += np.quantile(draws, 0.025) < -0.1 < np.quantile(draws, 0.975)
    assert 88 <= covered < 100


def test_an_effects_interval_does_not_depend_on_the_covariates_unit():
    config, table = experiment()
    table = table[table["dose"] == 2].assign(gfp=lambda rows: 5 + np.sin(rows["time"] / 40))
    config = config | {"data": config["data"] | {"covariates": ["gfp"]}}
    widths = []
    for unit in (1, 1e4):
        found = cellgrow.rates(
            cellgrow.sample(config, table.assign(gfp=unit * table["gfp"]), law="exponential")
        )
        effect = found.set_index("quantity").loc["effect of gfp"]
        widths.append(unit * (effect["high"] - effect["low"]))
    assert widths[1] == pytest.approx(widths[0], rel=0.2)


def test_pooled_cvs_and_errors_have_no_negative_limits():
    vague = fit().copy(deep=True)
    for name in ("lineage_sd", "slow_error"):
        draws = vague["rate_posterior"][name].values
        draws *= np.random.default_rng(0).lognormal(0, 1.5, draws.shape)
    for table in (cellgrow.rates(vague), cellgrow.contrasts(vague).tables["Conditions"]):
        assert table.loc[table["quantity"].isin(["lineage cv", "slow error"]), "low"].min() == 0


def test_out_replaces_only_an_earlier_table_unless_forced(tmp_path):
    result, data, out = (tmp_path / name for name in ("fit.nc", "cells.csv", "rates.csv"))
    write_result(fit(), result)
    experiment()[1].to_csv(data, index=False)
    command = ["rates", str(result), "--by", "cycle", "--out"]
    for precious in (result, data):
        before = precious.read_bytes()
        assert main([*command, str(precious)]) != 0
        assert precious.read_bytes() == before
    assert main([*command, str(out)]) == main([*command, str(out)]) == 0
    assert main([*command, str(data), "--force"]) == 0
    assert data.read_bytes() == out.read_bytes()


def test_a_day_that_lacks_the_first_level_shares_the_others_reference():
    config, table = experiment()
    config = config | {"data": config["data"] | {"covariates": ["kind"]}}
    table = table.assign(kind=np.array(list("abc"))[(table["time"] // 60 % 3).astype(int)])
    table.loc[(table["day"] == "tue") & (table["kind"] == "a"), "kind"] = "b"
    for unit in specify_rates(load_tracks(cellgrow.load_config(config), table)):
        names = [covariate.name for covariate in unit.model.covariates]
        assert "kind (c against b)" in names
        assert ("kind (a against b)" in names) == unit.name.endswith("mon")
    found = cellgrow.rates(cellgrow.sample(config, table[table["dose"] == 2], law="exponential"))
    assert any("kind (a against b) leaves out tue" in note for note in found.notes)


def test_cycles_are_labelled_as_in_the_event_table():
    labels = ["condition", "replicate", "cell", "event"]
    events = cellgrow.event_table(fit())[labels].values.tolist()
    for by in ("cycle", "frame"):
        assert cellgrow.rates(fit(), by=by)[labels].drop_duplicates().values.tolist() == events


def test_the_sentence_of_a_condition_filmed_once_has_the_tables_interval():
    once = fit().copy(deep=True)
    once["constant_data"]["condition_name"].values[-1] = "dose 3"
    found = cellgrow.rates(once)
    low, high = found.set_index(["condition", "quantity"]).loc[("dose 3", "exponent"), ["low", "high"]]
    assert f"{low:.2f} to {high:.2f}" in found.attrs["sentences"]["dose 3"][0]


def test_labels_cannot_steer_the_terminal_when_the_rows_go_to_a_file(tmp_path, capsys):
    named = fit().copy(deep=True)
    named["constant_data"]["condition_name"].values[:2] = "\x1b[2J"
    write_result(named, tmp_path / "fit.nc")
    assert main(["rates", str(tmp_path / "fit.nc"), "--out", str(tmp_path / "rates.csv")]) == 0
    said = capsys.readouterr().out
    assert "\x1b" not in said and r"\x1b[2J: Growth is" in said
