"""The rate model on simulated cells that it does not describe, and on real ones."""

import re

import numpy as np
import pytest
from rate_cases import fitted, sentences
from real_datasets import DATASETS

from cellgrow.analysis.rate_features import drift_of, phases_of
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells


def simulated(biology, film=None, **data):
    experiment = film_cells(biology, film or Film(lineages=15, generations=15), seed=0)
    return fitted(experiment.config(data=data, quality={"verify": False}), experiment.table)


def near(draws, value, sds=3.5):
    return abs(draws.mean() - value) < sds * draws.std()


def tenths(rates):
    profile = rates.profile.at((np.arange(100) + 0.5) / 100).mean(axis=0)
    return profile.reshape(10, 10).mean(axis=1) / profile.mean()


@pytest.mark.parametrize(("division", "slope"), [("sizer", 0), ("adder", 1), ("timer", 2)])
def test_simulated_cells_control_their_size_as_told(division, slope):
    cycles = film_cells(Biology(division=division), Film("single", 3000, interval=20)).cycles
    assert np.polyfit(cycles["birth_size"], cycles["division_size"], 1)[0] == pytest.approx(slope, abs=0.2)
    assert np.average(cycles["rate"], weights=cycles["cycle_time"]) == pytest.approx(0.02, rel=0.02)


@pytest.mark.parametrize(
    ("biology", "said"),
    [
        (Biology(), r"Growth is exponential through the cycle \([^)]*\)\.$"),
        (Biology(lag=0.5), r"Growth is exponential through the body[^;]*; in the first fifth [^,]* lower\.$"),
        (
            Biology(law="linear", dip=0.5),
            r"Growth is linear through the body[^;]*; in the last tenth [^,]* lower\.$",
        ),
    ],
)
def test_the_law_of_the_body_is_named_with_its_departures(biology, said):
    model, rates, draws = simulated(biology)
    assert re.match(said, " ".join(sentences(model, rates)))
    assert near(draws["mean rate"], 0.02)


def test_a_bilinear_change_is_placed():
    step = phases_of(simulated(Biology(law="linear", bilinear=0.3, bilinear_age=0.4))[1].profile).step
    assert step.at == pytest.approx(0.4, abs=0.1)
    assert step.factor.mean() == pytest.approx(1.3, abs=0.1)


def test_a_shift_is_placed_and_frames_follow_it():
    experiment = film_cells(Biology(shift=0.5, shift_time=150), Film(lineages=20, duration=400), seed=0)
    model, rates, _ = fitted(experiment.config(), experiment.table)
    drift = drift_of(rates.trend, model.time)
    assert drift.start == drift.end == pytest.approx(150, abs=35 / 4)
    assert rates.frame_rate[0, model.time > 170].mean() == pytest.approx(0.01, rel=0.1)


def test_an_offset_is_recovered_from_the_exponent():
    model, rates, _ = simulated(Biology(), Film(offset=1.0, error=0.01))
    offset = float(sentences(model, rates)[1].split("measured ")[1].split()[0])
    assert offset == pytest.approx(1.0, abs=0.2)


def test_covariates_are_compared_between_sisters():
    biology = Biology(old_pole_effect=-0.05, fluorescence_effect=0.2)
    draws = simulated(biology, Film("colonies", 20, 4), covariates=["pole", "fluorescence"])[2]
    pole, slope = draws["effect of pole (old against new)"], draws["log-log slope on fluorescence"]
    assert near(pole, -0.05) and pole.std() < 0.015
    assert near(slope, 0.2) and slope.std() < 0.05


def test_what_a_family_shares_does_not_pass_for_an_effect_between_sisters():
    experiment = film_cells(Biology(lineage_cv=0.15), Film("colonies", 20, 4), seed=0)
    cycles, table = experiment.cycles, experiment.table
    marker = cycles.groupby("parent")["rate"].transform("mean") / 0.02 + np.random.default_rng(0).normal(
        0, 0.05, len(cycles)
    )
    table = table.assign(marker=marker[table["event"]].to_numpy())
    draws = fitted(experiment.config(data={"covariates": ["marker"]}), table)[2]
    assert near(draws["effect of marker"], 0)
    assert draws["effect of marker between families"].mean() > 0.5


@pytest.mark.parametrize(
    ("biology", "film"),
    [
        (Biology(), Film(lineages=1, generations=5, interval=11)),
        (Biology(division="timer", division_cv=0), Film(lineages=5, generations=8, interval=17.3)),
        (Biology(), Film("single", 1, interval=3)),
        (Biology(rate_cv=0, lineage_cv=0), Film(lineages=3, generations=5, interval=3, error=0)),
        (Biology(rate=-0.005, division="timer"), Film("single", 30, interval=10, jitter=0.5)),
    ],
    ids=["five short cycles", "two frames", "one cycle", "no noise", "shrinking"],
)
def test_awkward_designs_pass_the_gate(biology, film):
    model, rates, draws = simulated(biology, film)
    assert not rates.runs[-1].failed
    assert draws["mean rate"].mean() == pytest.approx(biology.rate, rel=0.3)
    assert ("shrink" in sentences(model, rates)[0]) == (biology.rate < 0)


def test_cells_that_never_change_get_no_law():
    experiment = film_cells(Biology(), Film("single", 10, interval=4))
    config = experiment.config(quality={"verify": False})
    model, rates, draws = fitted(config, experiment.table.assign(size=2.0))
    assert not rates.runs[-1].failed
    assert "exponent" not in draws and "cannot be told from zero" in sentences(model, rates)[0]


def test_caulobacter_is_exponential_until_it_divides(real_data):
    model, rates, draws = fitted(DATASETS["caulobacter"](real_data))
    model_free = [0.90, 1.14, 1.01, 1.06, 1.13, 1.10, 1.04, 1.04, 1.12, 0.46]
    np.testing.assert_allclose(tenths(rates), model_free, atol=0.08)  # two standard errors
    assert draws["mean rate"].mean() == pytest.approx(0.00588, rel=0.02)
    assert near(draws["exponent"], 1.02, sds=2)
    (sentence,) = sentences(model, rates)
    assert (
        sentence.startswith("Growth is exponential") and "last tenth" in sentence and "first" not in sentence
    )


def test_ecoli_has_its_lag_and_its_spreads(real_data):
    _, rates, draws = fitted(DATASETS["ecoli_37C_ten"](real_data))
    model_free = [0.42, 0.67, 1.02, 1.03, 1.03, 1.06, 1.10, 1.16, 1.22, 1.30]
    np.testing.assert_allclose(tenths(rates), model_free, atol=0.05)
    assert near(draws["exponent"], 1.33, sds=2)
    # Least squares gives 6.6%, of which a part is measurement error.
    assert 0.04 < draws["rate cv"].mean() < 0.066


def test_ecoli_drifts_over_generations_and_grows_faster_when_brighter(real_data):
    def effect(covariate):
        config = DATASETS["ecoli_37C_ten"](real_data)
        config["data"]["covariates"] = [covariate]
        return fitted(config)[2]

    assert near(70 * effect("generation")["effect of generation"], 0.05, sds=2)
    assert near(effect(5)["log-log slope on column 5"], 0.20, sds=2)


def test_realtraces_example_gives_realtraces_estimates(real_data):
    draws = fitted(DATASETS["parent_links"](real_data))[2]
    for name, value in {
        "mean rate": 0.00242,
        "fluctuation cv": 0.45,
        "memory": 35,
        "white error": 0.0194,
    }.items():
        assert np.median(draws[name]) == pytest.approx(value, rel=0.06)


def test_persisters_are_counted(real_data):
    data = {"time": "time (min)", "size": "length (um)", "cell": "cell", "event": "event"}
    model, rates, _ = fitted(
        {"model": "growth", "data": data | {"path": str(real_data / "awkward/persisters.csv")}}
    )
    assert "In 20 of 200 events (10%) the cell did not grow" in sentences(model, rates)[-1]
