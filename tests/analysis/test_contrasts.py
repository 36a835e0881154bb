import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from fits import conditions_fit, egg_fit, growth_fit

import cellgrow
from cellgrow.analysis.hidden_replicates import unnamed_replicates
from cellgrow.analysis.physiology import cycles_by_unit
from cellgrow.analysis.plan import fewest_replicates, power_grid
from cellgrow.analysis.replicates import second_stage, shared_days
from cellgrow.cli import main
from cellgrow.errors import InputError
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells
from cellgrow.results.store import write_result
from cellgrow.workflows.jobs import before_fitting, plan_jobs

DAYS = {"mon": 0.9, "tue": 1.0, "wed": 1.1}
FILM = Film(lineages=6, generations=10, interval=2)


@cache
def days_fit():
    """On each day the mutant grows 1.3 times as fast as the wild type. On Monday it is missing."""
    tables, rng = [], np.random.default_rng(0)
    for strain, rate, days in [("wild", 0.02, DAYS), ("mutant", 0.026, ["tue", "wed"])]:
        for day in days:
            cells = film_cells(Biology(rate=rate * DAYS[day]), FILM, rng)
            tables.append(cells.table.assign(strain=strain, day=day))
    config = cells.config(data={"condition": "strain", "replicate": "day"}, contrasts={"reference": "wild"})
    return cellgrow.sample(config, pd.concat(tables, ignore_index=True))


def row_of(table, **labels):
    (row,) = table[(table[list(labels)] == pd.Series(labels)).all(axis=1)].to_dict("records")
    return row


def test_contrasts_find_what_differs_and_only_that():
    table = cellgrow.contrasts(days_fit())
    assert set(table["contrast"]) == {"mutant / wild", "mutant − wild"}
    for quantity, truth in {"mean rate": 1.3, "speed": 1.3, "cycle time": 1 / 1.3, "birth size": 1}.items():
        ratio = row_of(table, contrast="mutant / wild", quantity=quantity)
        assert ratio["low"] < truth < ratio["high"]
        assert ratio["estimate"] == pytest.approx(truth, rel=0.05)
    slope = row_of(table, quantity="size control slope")
    assert slope["low"] < 0 < slope["high"]
    assert "Over 2 and 3 replicates" in table.attrs["sentences"]["mutant / wild"]
    assert "wild / mutant" in cellgrow.contrasts(days_fit(), reference="mutant").attrs["sentences"]


def test_every_estimate_of_a_condition_spans_its_days():
    fit = days_fit()["exponential"]
    summary, physiology = cellgrow.summary(fit), cellgrow.physiology(fit)
    for row in (
        row_of(summary, condition="wild", quantity="growth rate"),
        row_of(physiology, condition="wild", quantity="relative rate"),
    ):
        assert row["low"] < 0.0182 < 0.0218 < row["high"]
    days = summary.tables["By replicate"].query("condition == 'wild' and quantity == 'growth rate'")
    assert days["estimate"].tolist() == pytest.approx([0.018, 0.02, 0.022], rel=0.05)
    assert "in 3 replicates" in physiology.attrs["sentences"]["wild"]


def test_a_slow_day_does_not_pass_for_inheritance():
    fit, name = days_fit()["exponential"], "mother-daughter correlation of relative rate"
    constant = fit["constant_data"].to_dataset()
    slowing = 1 + (constant["condition_replicate"].values == "mon")
    by_row = slowing[constant["event_condition"].values[constant["obs_event"].values]]
    slowed = fit.copy()
    slowed["constant_data"] = constant.assign(
        time=constant["time"] * by_row,
        age=constant["age"] * by_row,
        frame_interval=constant["frame_interval"] * slowing,
    )
    rates = cellgrow.event_table(slowed).query("condition == 'wild'")["relative_rate"]
    before, after = (row_of(cellgrow.physiology(x), condition="wild", quantity=name) for x in (fit, slowed))
    assert rates.corr(rates.shift()) > 0.8
    assert after["estimate"] == pytest.approx(before["estimate"], abs=1e-3)


def test_the_verdict_says_in_how_many_replicates_it_holds():
    attrs = cellgrow.compare(days_fit()).attrs
    assert attrs["verdicts"] == {"mutant": "exponential", "wild": "exponential"}
    assert "holds in 3 of 3 replicates" in attrs["sentences"]["wild"]

    linear, exponential = days_fit()["linear"].copy(), days_fit()["exponential"]
    events = cellgrow.event_table(linear)
    lead = np.where(events["replicate"] == "tue", 1, -3) + np.arange(len(events)) % 2 / 10
    linear["log_likelihood"] = (exponential["log_likelihood"]["size"] + lead).to_dataset()
    attrs = cellgrow.compare([linear, exponential]).attrs
    assert attrs["verdicts"] == {"mutant": "undecided", "wild": "exponential"}
    assert "holds in 2 of 3 replicates; linear wins in 1" in attrs["sentences"]["wild"]


def test_the_event_table_has_replicates_generations_and_the_datas_own_columns(tmp_path):
    fit = days_fit()["exponential"]
    events = cellgrow.event_table(fit)
    assert events.groupby("condition")["replicate"].nunique().to_dict() == {"mutant": 2, "wild": 3}
    assert events["generation"][:10].tolist() == list(range(10))
    assert events["fluorescence"].mean() == pytest.approx(100, rel=0.05)
    for _ in range(2):  # the second replaces the first
        cellgrow.summary(fit, events=tmp_path / "events.csv")
    assert "pole" in pd.read_csv(tmp_path / "events.csv")


def test_without_replicates_a_contrast_is_between_these_samples():
    for fit in (conditions_fit(), egg_fit()):
        table = cellgrow.contrasts(fit)
        assert "in this sample of" in next(iter(table.attrs["sentences"].values()))
        assert all("between these samples" in " ".join(x.notes) for x in (table, cellgrow.summary(fit)))


@pytest.mark.parametrize(("second_day", "warned"), [(1.0, False), (1.15, True)])
def test_folders_that_differ_are_pointed_out(tmp_path, second_day, warned):
    rng = np.random.default_rng(0)
    for day, factor in {"one": 1, "two": second_day}.items():
        (tmp_path / day).mkdir()
        cells = film_cells(Biology(rate=0.02 * factor), Film(lineages=12, generations=8), rng)
        for cell, rows in cells.table.groupby("cell"):  # lineages differ, so these files do too
            rows.to_csv(tmp_path / day / f"{cell}.csv", index=False)
    config = cellgrow.load_config(cells.config(data={"path": f"{tmp_path}/*/*.csv"}))
    tree = before_fitting(plan_jobs(config, None, ["linear"])[0])
    notes = unnamed_replicates(tree, [unit.events for unit in cycles_by_unit(tree)])
    assert [note.startswith("The 2 folders differ") for note in notes] == ([True] if warned else [])


def test_what_cannot_be_contrasted_or_planned_is_refused():
    for call, words in [
        (lambda: cellgrow.contrasts(growth_fit()), "only one condition"),
        (lambda: cellgrow.contrasts(days_fit(), "wilde"), "Did you mean 'wild'"),
        (lambda: cellgrow.contrasts([conditions_fit(), days_fit()]), "different data"),
        (lambda: cellgrow.plan(days_fit(), effect=0), "effect cannot be 0"),
        (lambda: cellgrow.plan(days_fit(), power=80), "power cannot be 80"),
        (lambda: cellgrow.plan(days_fit(), quantity="cycle"), "Did you mean 'cycle time'"),
    ]:
        with pytest.raises(InputError, match=words):
            call()


def test_a_planned_experiment_has_the_power_that_was_promised():
    planned = fewest_replicates(power_grid(0.08, 0.2, np.array([0.04]), False, [100]), 100, 0.8)
    days, rng, seen = planned["replicates"], np.random.default_rng(0), []
    condition, on_day = np.repeat([0, 1], days), shared_days([""] * 2 * days)
    for _ in range(400):
        rates = np.log(1.08) * condition + rng.normal(0, np.hypot(0.04, 0.02), 2 * days)
        mu = second_stage(rates, np.full(2 * days, 0.02), condition, on_day).mu
        seen.append(np.quantile(mu[1] - mu[0], 0.025) > 0)
    assert np.mean(seen) == pytest.approx(planned["power"], abs=0.06)  # three binomial sds


def test_the_command_line_contrasts_and_plans(tmp_path, capsys):
    write_result(days_fit()["exponential"], path := tmp_path / "fit.nc")
    answers = []
    for verb, *options in (["contrasts", "--reference", "mutant"], ["plan"], ["plan", "--effect", "0.3"]):
        assert main([verb, str(path), "--json", *options]) == 0
        answers.append(json.loads(capsys.readouterr().out))
    assert answers[0]["rows"][0]["contrast"] == "wild − mutant"
    assert answers[1]["rows"][-1]["replicates"] > answers[2]["rows"][-1]["replicates"]
    assert "hold both conditions" in " ".join(answers[1]["notes"])
    draw = ["plan", str(path), "--out", str(tmp_path / "plan.svg")]
    assert [main(draw), main(draw), main([*draw, "--force"])] == [0, 2, 0]
    assert "replicates of each condition" in (tmp_path / "plan.svg").read_text("utf-8")
