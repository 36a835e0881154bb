"""The `sample` verb and the files that it writes."""

import json
import shutil
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from fits import egg_table, growth_config, growth_fit, growth_table
from scipy import stats

import cellgrow
from cellgrow import resources
from cellgrow.errors import InputError
from cellgrow.workflows import jobs

ROOT = Path(__file__).parents[2]
EGGS = 'model = "egg_area"\n[data]\npath = "eggs.csv"\nsize = "area"\ngroup = "food"\n'


@pytest.fixture
def config(tmp_path):
    egg_table().to_csv(tmp_path / "eggs.csv", index=False)
    (tmp_path / "eggs.toml").write_text(EGGS)
    return tmp_path / "eggs.toml"


def statuses(*configs, **options):
    return cellgrow.sample_files(configs, configs[0].parent / "results", **options)["status"].tolist()


def test_only_a_change_is_refitted(config, monkeypatch):
    assert statuses(config) == ["fitted"]
    config.write_text(EGGS + "# a comment\n")
    assert statuses(config) == ["unchanged"]
    assert statuses(config, force=True) == ["fitted"]
    config.write_text(EGGS + "[sampler]\nseed = 2\n")
    assert statuses(config) == ["fitted"]
    egg_table()[1:].to_csv(config.with_suffix(".csv"), index=False)
    assert statuses(config) == ["fitted"]
    monkeypatch.setattr(jobs, "_code", lambda: "other code")
    assert statuses(config) == ["fitted"]


def test_a_bad_config_does_not_lose_the_others(config):
    bad = config.with_name("bad.toml")
    bad.write_text(EGGS.replace('"area"', '"arae"'))
    assert statuses(bad, config) == ["failed", "fitted"]


def test_two_configs_cannot_write_one_file(config):
    (config.parent / "other").mkdir()
    with pytest.raises(InputError, match="would both write"):
        statuses(config, Path(shutil.copy(config, config.parent / "other")))


def test_a_fit_too_large_for_memory_is_refused_before_it_starts(config, monkeypatch):
    monkeypatch.setattr(resources, "available_memory", lambda: 1000)
    [row] = cellgrow.sample_files(config, config.parent).to_dict("records")
    assert row["status"] == "failed"
    assert "memory" in row["message"]
    assert "draws" in row["message"]


def test_the_seed_decides_the_draws():
    again = cellgrow.sample(growth_config(), growth_table())[
        "exponential"
    ]  # beside another law, on fewer cores
    other = cellgrow.sample(growth_config() | {"sampler": {"seed": 2}}, growth_table(), law="exponential")
    xr.testing.assert_identical(again["posterior"].to_dataset(), growth_fit()["posterior"].to_dataset())
    assert not np.array_equal(other["posterior"]["k"], again["posterior"]["k"])


def test_a_result_opens_in_plain_arviz_and_can_be_repeated(tmp_path):
    settings = cellgrow.load_config(ROOT / "configs" / "simulated_growth.toml")
    cellgrow.sample_files(
        settings.model_copy(update={"growth": settings.growth.model_copy(update={"laws": ["exponential"]})}),
        tmp_path,
    )
    path = tmp_path / "simulated_growth_exponential.nc"
    result = az.from_netcdf(path)
    assert path.stat().st_size < 50e6
    groups = "posterior sample_stats observed_data constant_data prior prior_predictive posterior_predictive"
    assert set(result.children) >= {*groups.split(), "log_likelihood", "log_prior", "excluded"}
    assert (result["posterior"]["a0"].attrs["unit"], result["posterior"]["k"].attrs["unit"]) == (
        "µm²",
        "1/min",
    )
    assert result["posterior"]["event"].values[[0, -1]].tolist() == ["1/1", "2/87"]
    assert (result.attrs["simulated"], result.attrs["cellgrow_format"]) == (1, 2)
    assert az.loo(result).n_data_points == 107
    assert len(az.summary(result, var_names=["pop_k", "mu_k"])) == 3
    replicates = result["posterior_predictive"]["size"]
    assert np.corrcoef(replicates.mean(("chain", "draw")), result["observed_data"]["size"])[0, 1] > 0.98

    config = json.loads(result.attrs["provenance"])["config"]
    config["data"]["path"] = str(ROOT / "data" / "simulated_growth.csv")
    np.testing.assert_array_equal(
        cellgrow.sample(config, law="exponential")["posterior"]["k"], result["posterior"]["k"]
    )


def test_a_large_value_keeps_its_small_spread():
    table = pd.DataFrame({"area": 1e6 + np.random.default_rng(0).normal(0, 0.01, 100)})
    mu = cellgrow.sample({"model": "egg_area", "data": {"size": "area"}}, table)["posterior"]["mu"]
    assert mu.std() == pytest.approx(table["area"].sem(), rel=0.1)


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        ("lognormal(4, 0.3)", stats.lognorm(0.3, scale=np.exp(4))),
        ("exponential(0.05)", stats.expon(scale=20)),
        ("gamma(9, 0.2)", stats.gamma(9, scale=5)),
        ("student_t(4, 40, 10)", stats.t(4, 40, 10)),
        ("cauchy(40, 5)", stats.cauchy(40, 5)),
    ],
    ids=lambda x: x if isinstance(x, str) else "",
)
def test_each_prior_family_means_in_stan_what_it_means_in_scipy(prior, reference):
    area = egg_table()["area"][:5]
    config = {
        "model": "egg_area",
        "data": {"size": "area"},
        "priors": {"mu": "normal(2000, 300)", "sigma": prior},
    }
    draws = cellgrow.sample(config, area.to_frame())["posterior"]["sigma"].squeeze()
    sigma = np.geomspace(5, 5000, 400)
    evidence = [stats.multivariate_normal.pdf(area, [2000] * 5, 300**2 + s**2 * np.eye(5)) for s in sigma]
    expected = np.average(np.log(sigma), weights=reference.pdf(sigma) * sigma * evidence)
    assert abs(np.log(draws).mean() - expected) < 4 * az.mcse(np.log(draws))
