"""The default model on simulated data of many shapes."""

import json

import numpy as np
import pandas as pd
import pytest
from fits import conditions_fit, growth_config, growth_fit, growth_table
from growth_cases import condition_of

import cellgrow
from cellgrow.inference.effort import Effort
from cellgrow.inference.growth import integrated
from cellgrow.inference.growth.fit import fit_condition
from cellgrow.models.growth.synthetic import synthetic_table

POPULATION = {
    "pop_a0",
    "pop_k",
    "sigma_a0",
    "sigma_k",
    "mu_sigma",
    "sigma_sigma",
    "rho",
    "persistence",
    "a0",
    "k",
    "sigma",
}
CELLS, TAU = {"mu_a0", "mu_k"}, {"tau_a0", "tau_k"}
SHAPES = {
    "one cell": ({"events_per_cell": (12,)}, POPULATION | CELLS),
    "one event": ({"events_per_cell": (1,)}, POPULATION),
    "one event per cell": ({"events_per_cell": (1,) * 50}, POPULATION),
    "hundreds of cells": ({"events_per_cell": (3,) * 200}, POPULATION | CELLS | TAU),
    "sparse": (
        {
            "events_per_cell": (20, 40),
            "frames": 5,
            "mu_sigma": 0.1,
            "rho": 0,
            "sigma_a0": 0.01,
            "sigma_k": 5e-5,
        },
        POPULATION | CELLS | TAU,
    ),
    "no growth": ({"events_per_cell": (1,) * 20, "pop_k": 0, "tau_k": 0, "sigma_k": 0}, POPULATION),
}


def runs_of(result):
    return json.loads(result.attrs["provenance"])["runs"]["all"]


def assert_same_posterior(these, those):
    """Every mean and spread. The spread of a few cells has so long a tail that one draw can swing its sd."""
    for name, draws in these.items():
        pair = [x.transpose("chain", "draw", ...).values for x in (draws, those[name])]
        means = [x.mean((0, 1)) for x in pair]
        assert (np.abs(means[1] - means[0]) < 0.2 * pair[0].std((0, 1))).all(), name
        deviations = [np.abs(x - mean).mean((0, 1)) for x, mean in zip(pair, means, strict=True)]
        np.testing.assert_allclose(deviations[1], deviations[0], rtol=0.25, err_msg=name)


@pytest.mark.parametrize("shape", SHAPES)
def test_any_shape_converges_around_the_truth(shape):
    design, variables = SHAPES[shape]
    table = synthetic_table(**{"frames": 20, "seed": 3} | design)
    result = cellgrow.sample(growth_config(), table, law="exponential")
    assert result.attrs["converged"]
    assert not result["sample_stats"]["diverging"].any()
    assert set(result["posterior"].data_vars) == (variables | CELLS if shape == "one event" else variables)
    rate = result["posterior"]["pop_k"]
    assert abs(rate.mean() - table.attrs["truth"]["pop_k"]) < 4 * rate.std()


def test_sizes_that_never_change_are_fitted():
    table = synthetic_table(events_per_cell=(1,) * 8, frames=10)
    table["size"] = np.where(table["cell"] > 2, table["size"], 1.5)
    k = cellgrow.sample(growth_config(), table, law="linear")["posterior"]["k"]
    assert (np.abs(k.mean(("chain", "draw"))) < 0.001).values.tolist() == [True] * 2 + [False] * 6


def test_integrating_the_events_out_gives_the_same_posterior():
    table = synthetic_table(
        events_per_cell=(30,) * 5, frames=20, seed=5, jitter=0.2, rho=0.6, persistence=0.3
    )
    direct, collapsed = (
        cellgrow.sample(growth_config() | {"sampler": {"events": events}}, table, law="exponential")
        for events in ("sampled", "auto")
    )
    assert [runs_of(fit)[-1]["events"] for fit in (direct, collapsed)] == ["sampled", "integrated"]
    assert_same_posterior(direct["posterior"], collapsed["posterior"])
    assert_same_posterior(direct["log_likelihood"], collapsed["log_likelihood"])


def test_a_polynomial_that_misses_its_bound_is_not_used(monkeypatch):
    monkeypatch.setattr(integrated.Integrated, "error", lambda self, upper: 2 * integrated.MAX_ERROR)
    table = synthetic_table(events_per_cell=(25,) * 2, frames=30, rho=0)
    condition = condition_of(table, "linear", {"noise": "independent"})
    fit = fit_condition(condition, Effort(4, 1000), "auto", np.random.default_rng(0))
    assert fit.runs[0]["fell_short"] == ["integration"]
    assert fit.runs[-1]["events"] == "sampled"


def test_events_are_not_drawn_for_a_run_whose_upper_levels_fall_short(monkeypatch):
    drawn, draw = [], integrated.Integrated.events

    def counted(self, upper, *arguments):
        drawn.append(upper.n_draws)
        return draw(self, upper, *arguments)

    monkeypatch.setattr(integrated.Integrated, "events", counted)
    table = synthetic_table(events_per_cell=(50,) * 2, frames=30, rho=0)
    condition = condition_of(table, "linear", {"noise": "independent"})
    fit = fit_condition(condition, Effort(4, 50), "auto", np.random.default_rng(0))
    assert (fit.runs[0]["events"], "ess" in fit.runs[0]["fell_short"]) == ("integrated", True)
    assert 4 * 50 not in drawn
    assert drawn[-1] == 4 * fit.draws


def test_units_and_row_order_change_nothing():
    table = growth_table().sample(frac=1, random_state=0)
    table = table.assign(time=table["time"] * 60, size=table["size"] * 1e6)
    converted = cellgrow.sample(growth_config(time_unit="s", size_unit="nm²"), table)
    original = [growth_fit("linear"), growth_fit("exponential")]
    factor = {"nm²": 1e6, "1/s": 1 / 60, "": 1}
    posterior = converted["exponential"]["posterior"]
    assert_same_posterior(
        original[1]["posterior"], {name: x / factor[x.attrs.get("unit", "")] for name, x in posterior.items()}
    )
    assert (
        cellgrow.compare(converted).attrs["verdicts"]
        == cellgrow.compare(original).attrs["verdicts"]
        == {"all": "exponential"}
    )


def test_conditions_share_nothing():
    together = conditions_fit()["posterior"].sel(condition="slow")
    alone = growth_fit()["posterior"].isel(condition=0)
    assert_same_posterior({name: alone[name] for name in ("pop_k", "sigma_k", "rho", "mu_sigma")}, together)
    assert (
        conditions_fit()["posterior"]["pop_k"].sel(condition="fast").mean() > 1.8 * together["pop_k"].mean()
    )


def test_a_cycle_cut_by_the_film_informs_rate_but_not_birth_size():
    table = synthetic_table(
        events_per_cell=(2,) * 40, frames=30, sigma_a0=0.02, tau_a0=0, mu_sigma=0.01, seed=4
    )
    late = table[(table["event"] > 1) | (table.groupby("cell").cumcount() > 14)]
    result = cellgrow.sample(growth_config(), late, law="exponential")
    assert (~result["constant_data"]["born"]).sum() == 40
    assert result["posterior"]["pop_a0"].mean() == pytest.approx(1.45, rel=0.02)


def test_false_divisions_and_spikes_move_neither_rate_nor_verdict():
    clean, rng = (
        synthetic_table(events_per_cell=(30,) * 4, frames=40, seed=6, mu_sigma=0.02),
        np.random.default_rng(0),
    )
    clean["flag"] = (clean.groupby(["cell", "event"]).cumcount() == 0).astype(int)
    faulty = clean.copy()
    faulty.loc[rng.choice(len(clean), round(0.05 * clean["flag"].sum())), "flag"] = 1
    spiked = rng.choice(len(clean), len(clean) // 100)
    faulty.loc[spiked, "size"] *= rng.choice([0, 0.5, 2], len(spiked))
    config = growth_config(event=None, division="flag")
    before, after = cellgrow.sample(config, clean), cellgrow.sample(config, faulty)
    rates = pd.Series([float(fits["exponential"]["posterior"]["pop_k"].mean()) for fits in (before, after)])
    assert rates[1] == pytest.approx(rates[0], rel=0.02)
    assert (
        cellgrow.compare(after).attrs["verdicts"]
        == cellgrow.compare(before).attrs["verdicts"]
        == {"all": "exponential"}
    )


def test_a_fit_that_falls_short_is_lengthened_and_says_so():
    result = cellgrow.sample(growth_config() | {"sampler": {"draws": 40}}, growth_table(), law="linear")
    runs = runs_of(result)
    assert runs[0]["fell_short"]
    assert (runs[0]["draws"], runs[-1]["draws"], result["posterior"].sizes["draw"]) == (40, 1000, 1000)
    assert result.attrs["converged"]


def test_one_chain_is_not_retried_and_does_not_pass():
    result = cellgrow.sample(
        growth_config() | {"sampler": {"chains": 1, "draws": 4000}}, growth_table(), law="linear"
    )
    assert "chains" in runs_of(result)[-1]["fell_short"]
    assert not result.attrs["converged"]
