"""The default model on simulated data of many shapes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fits import conditions_fit, growth_config, growth_fit, growth_table
from growth_cases import condition_of

import cellgrow
from cellgrow.config import SamplerConfig
from cellgrow.inference.effort import Effort
from cellgrow.inference.growth import integrated
from cellgrow.inference.growth.compress import Compressed
from cellgrow.inference.growth.fit import fit_condition
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.results.reader import provenance
from cellgrow.results.store import write_result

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
    return provenance(result).runs["all"]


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


@pytest.mark.parametrize(
    "design",
    [
        {"events_per_cell": (10,) * 4, "frames": 12, "jitter": 0.2, "rho": 0.6, "persistence": 0.3},
        {"events_per_cell": (2,) * 20, "frames": 6, "rho": 0, "sigma_sigma": 0.5},
    ],
    ids=["lineages", "short white pairs"],
)
def test_all_routes_give_the_same_posterior(design):
    table = synthetic_table(seed=5, **design)
    exact, sampled, integrated = (
        cellgrow.sample(growth_config() | {"sampler": {"events": events}}, table, law="exponential")
        for events in ("exact", "sampled", "auto")
    )
    assert [runs_of(fit)[-1].events for fit in (exact, sampled, integrated)] == [
        "exact",
        "sampled",
        "integrated",
    ]
    for fit in (exact, sampled, integrated):
        assert fit.attrs["converged"] and runs_of(fit)[-1].level_error < 0.5
    for fast in (sampled, integrated):
        assert set(fast.children) == set(exact.children)
        assert_same_posterior(exact["posterior"], fast["posterior"])
        assert_same_posterior(exact["log_likelihood"], fast["log_likelihood"])


def small_condition():
    table = synthetic_table(events_per_cell=(4,) * 2, frames=10, rho=0)
    return condition_of(table, "linear", {"noise": "independent"})


@pytest.mark.parametrize(("few_rows", "between"), [(0, ["sampled"]), (2000, [])])
def test_approximations_that_miss_their_bounds_give_way_to_the_plain_program(monkeypatch, few_rows, between):
    monkeypatch.setattr("cellgrow.inference.growth.fit._FEW_ROWS", few_rows)
    monkeypatch.setattr(Compressed, "errors", lambda self, draws: np.linspace(0, 0.02, draws.n_draws))
    fit = fit_condition(small_condition(), Effort(4, 1000), "auto", np.random.default_rng(0))
    assert list(dict.fromkeys(run.events for run in fit.runs)) == ["integrated", *between, "exact"]
    assert all("compression" in run.failed for run in fit.runs if run.events != "exact")
    assert not fit.runs[-1].failed


def test_a_wrong_surrogate_is_corrected_by_the_weights_or_else_refused(monkeypatch):
    right = fit_condition(small_condition(), Effort(4, 1000), "auto", np.random.default_rng(0)).draws[
        "mu_sigma"
    ]
    fit_surrogate, tilts = integrated.fit_surrogate, iter([2.0, 0.4])

    def tilted(*arguments):
        surrogate, explored = fit_surrogate(*arguments)
        tilt = next(tilts) * np.eye(len(surrogate.gradient))[0]
        return replace(surrogate, gradient=surrogate.gradient + tilt), explored

    monkeypatch.setattr(integrated, "fit_surrogate", tilted)
    fit = fit_condition(small_condition(), Effort(4, 1000), "auto", np.random.default_rng(1))
    assert "surrogate" in fit.runs[0].failed and fit.runs[-1].surrogate_error > 0.3
    assert abs(fit.draws["mu_sigma"].mean() - right.mean()) < 0.12 * right.std()  # unweighted, it is 0.4 off


@pytest.mark.parametrize("check", ["unmoved", "level"])
def test_stuck_draws_and_a_wrong_level_are_caught(monkeypatch, check):
    if check == "unmoved":
        draw_events = Quadrature.draw_events
        monkeypatch.setattr(Quadrature, "draw_events", lambda *given, **_: draw_events(*given, most_steps=0))
    else:
        errors = Quadrature.errors
        monkeypatch.setattr(Quadrature, "errors", lambda *given: errors(*given) + 1)
    fit = fit_condition(small_condition(), Effort(4, 1000), "auto", np.random.default_rng(0))
    assert any(check in run.failed for run in fit.runs)
    assert fit.runs[-1].events != "integrated"


def test_few_events_are_drawn_for_a_run_whose_upper_levels_fail(monkeypatch):
    drawn, draw = [], Quadrature.draw_events

    def counted(self, draws, *arguments, **options):
        drawn.append(draws.n_draws)
        return draw(self, draws, *arguments, **options)

    monkeypatch.setattr(Quadrature, "draw_events", counted)
    effort = Effort(4, 1000, max_depth=1)
    fit = fit_condition(small_condition(), effort, "auto", np.random.default_rng(0))
    assert "tree_depth" in fit.runs[0].failed
    assert drawn.count(4000) == 1 and drawn[-1] == 4000


@pytest.mark.parametrize("name", ["white_noise", "shrinking", "random_times", "two_frames"])
def test_ordinary_noise_fits_without_falling_back(real_data, tmp_path, name):
    config = cellgrow.init([real_data / "awkward" / f"{name}.csv"], tmp_path / "lab.toml")
    result = cellgrow.sample(config, law="exponential")
    assert result.attrs["converged"] and runs_of(result)[-1].events == "integrated"
    if name == "two_frames":
        assert not {"rho", "persistence", "sigma_sigma"} & set(result["posterior"].data_vars)
    else:
        assert result["posterior"]["rho"].mean() < 0.1


def test_a_part_drops_out_only_of_the_conditions_that_cannot_identify_it(tmp_path):
    lineages = synthetic_table(events_per_cell=(5,) * 3, frames=15).assign(medium="lineages")
    singles = synthetic_table(events_per_cell=(1,) * 12, frames=15).assign(medium="singles")
    table = pd.concat([lineages, singles.assign(cell=singles["cell"] + 3)], ignore_index=True)
    fits = cellgrow.sample(growth_config(condition="medium"), table)
    write_result(fits["exponential"], tmp_path / "fit.nc")
    posterior = cellgrow.open_result(tmp_path / "fit.nc")["posterior"]
    assert (posterior["tau_k"].sel(condition="lineages") > 0).all()
    assert (posterior["tau_k"].sel(condition="singles") == 0).all()
    assert (posterior["mu_k"][..., 3:] == posterior["pop_k"].sel(condition="singles")).all()
    checks = cellgrow.diagnose(tmp_path / "fit.nc")
    assert checks.query("section == 'convergence'")["passed"].all() and checks["value"].notna().all()
    assert cellgrow.report(fits, tmp_path / "report.html").exists()


def test_a_large_fit_keeps_fewer_draws_unless_told():
    assert [Effort.first(SamplerConfig(), [30] * events).draws for events in (10, 1000, 2000, 50_000)] == [
        1000,
        1000,
        500,
        250,
    ]
    assert Effort.first(SamplerConfig(), [8] * 50_000).draws == 400
    assert Effort.first(SamplerConfig(draws=1000), [30] * 50_000).draws == 1000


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


def test_a_fit_that_fails_is_lengthened_and_says_so():
    result = cellgrow.sample(growth_config() | {"sampler": {"draws": 40}}, growth_table(), law="linear")
    runs = runs_of(result)
    assert runs[0].failed
    assert (runs[0].draws, runs[-1].draws, result["posterior"].sizes["draw"]) == (40, 1000, 1000)
    assert result.attrs["converged"]


def test_one_chain_is_not_retried_and_does_not_pass():
    result = cellgrow.sample(
        growth_config() | {"sampler": {"chains": 1, "draws": 4000}}, growth_table(), law="linear"
    )
    assert "chains" in runs_of(result)[-1].failed
    assert not result.attrs["converged"]
