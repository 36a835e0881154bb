"""Real data against published values and independent calculations."""

import tomllib
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
from fits import SHARP_EGG_PRIORS
from real_datasets import DATASETS

import cellgrow
from cellgrow.results.reader import provenance

CONFIGS = Path(__file__).parents[2] / "configs"
# Posterior means and sds: the eggs' by quadrature, the cells' from 4,000 draws of plain Stan programs.
EGGS = {"low": [(2097.59, 20.78), (156.21, 15.13)], "high": [(1820.00, 20.07), (132.33, 14.76)]}
PUBLISHED = {
    "exponential": {
        "mu_a0": ([1.468, 1.4465], [0.031, 0.015]),
        "mu_k": ([0.00618, 0.00618], [0.00011, 0.00005]),
        "sigma_a0": (0.141, 0.0095),
        "sigma_k": (0.000473, 0.000035),
        "mu_sigma": (0.0246, 0.005),
        "sigma_sigma": (0.0260, 0.003),
    },
    "linear": {
        "mu_a0": ([1.417, 1.388], [0.032, 0.015]),
        "mu_k": ([0.01222, 0.01223], [0.00032, 0.00015]),
        "sigma_a0": (0.144, 0.010),
        "sigma_k": (0.00143, 0.00010),
        "mu_sigma": (0.0368, 0.0028),
        "sigma_sigma": (0.0227, 0.0021),
    },
}
# Read off the source analysis's plots, so good to about 2%.
SOURCE = {
    "exponential": {"mu_k": [0.0060, 0.0059], "mu_a0": [1.30, 1.29], "sigma": 0.0325},
    "linear": {"mu_k": [0.0105, 0.0101], "mu_a0": [1.26, 1.245], "sigma": 0.0340},
}


def shipped(name, dataset, root):
    """A config of configs/real, reading the test data."""
    config = tomllib.loads((CONFIGS / "real" / f"{name}.toml").read_text("utf-8"))
    config["data"]["path"] = DATASETS[dataset](root)["data"]["path"]
    return config


def assert_passes(result):
    checks = cellgrow.diagnose(result)
    assert checks.loc[checks["section"] == "convergence", "passed"].all(), checks


def assert_near(draws, mean, sd):
    """Within four Monte Carlo errors of two runs, plus the reference's rounding."""
    assert (np.abs(draws.mean(("chain", "draw")) - mean) < 0.2 * np.array(sd)).all(), draws.name
    np.testing.assert_allclose(draws.std(("chain", "draw")), sd, rtol=0.12, err_msg=draws.name)


@pytest.mark.parametrize("real", [True, False], ids=["real", "stand-in"])
def test_egg_posterior(real, request):
    result = cellgrow.sample(
        shipped("egg", "egg", request.getfixturevalue("real_data"))
        if real
        else CONFIGS / "simulated_eggs.toml"
    )
    assert_passes(result)
    assert result.attrs["simulated"] == (not real)
    for group, moments in EGGS.items():
        for name, (mean, sd) in zip(("mu", "sigma"), moments, strict=True):
            draws = result["posterior"][name].sel(group=group)
            assert abs(draws.mean() - mean) < 4 * az.mcse(draws)
            assert abs(draws.std() - sd) < 4 * az.mcse(draws, method="sd")


def test_egg_posterior_under_sharp_priors(real_data):
    result = cellgrow.sample(shipped("egg", "egg", real_data) | {"priors": SHARP_EGG_PRIORS})
    assert_near(result["posterior"]["mu"].sel(group="low"), 2127.57, 12.98)
    assert_near(result["posterior"]["sigma"].sel(group="low"), 96.34, 4.50)


@pytest.mark.parametrize("events", ["exact", "auto", "sampled"])
def test_published_model(real_data, events):
    fits = cellgrow.sample(
        shipped("caulobacter_published", "caulobacter", real_data) | {"sampler": {"events": events}}
    )
    assert_passes(fits)
    for law, reference in PUBLISHED.items():
        assert set(fits[law]["posterior"].data_vars) == {*reference, "a0", "k", "sigma"}
        assert provenance(fits[law]).runs["all"][-1].events == events.replace("auto", "integrated")
        for name, (mean, sd) in reference.items():
            assert_near(fits[law]["posterior"][name], mean, sd)


def test_source_analysis_on_its_own_segmentation(real_data):
    fits = cellgrow.sample(shipped("caulobacter_source", "caulobacter_source", real_data))
    assert_passes(fits)
    for law, reference in SOURCE.items():
        assert fits[law]["posterior"].sizes["event"] == 107
        for name, value in reference.items():
            np.testing.assert_allclose(fits[law]["posterior"][name].mean(("chain", "draw")), value, rtol=0.02)


@pytest.mark.parametrize(
    ("dataset", "better", "rate", "gamma"),
    [
        ("caulobacter", "exponential", 0.0062, (0.5, 1)),
        ("mtb_ph7", "linear", 0.072, (-0.3, 0.3)),
        ("ecoli_37C_ten", "exponential", 0.0255, (2, 3)),
    ],
)
def test_default_model_names_the_known_law(real_data, dataset, better, rate, gamma):
    fits = cellgrow.sample(
        DATASETS[dataset](real_data) | {"growth": {"laws": ["linear", "exponential", "flexible"]}}
    )
    assert_passes(fits)
    assert cellgrow.compare([fits["linear"], fits["exponential"]]).attrs["verdicts"] == {"all": better}
    assert fits[better]["posterior"]["pop_k"].mean() == pytest.approx(rate, rel=0.08)
    assert gamma[0] < fits["flexible"]["posterior"]["gamma"].mean() < gamma[1]


@pytest.mark.parametrize(("noise", "least", "most"), [("correlated", 0.9, 1), ("independent", 0.2, 0.45)])
def test_halves_of_an_event_agree_only_under_correlated_noise(real_data, noise, least, most):
    config = DATASETS["caulobacter"](real_data) | {"growth": {"noise": noise}, "quality": {"exclude": False}}
    del config["data"]["path"]
    table = pd.read_csv(real_data / "caulobacter" / "caulobacter_growth_events.csv")
    events = table.groupby(["bacterium", "growth event"])
    table["growth event"] = 2 * table["growth event"] + (
        2 * events.cumcount() >= events["bacterium"].transform("size")
    )
    k = cellgrow.sample(config, table, law="exponential")["posterior"]["k"].values.reshape(-1, 107, 2)
    low, high = np.quantile(k[..., 0] - k[..., 1], [0.025, 0.975], axis=0)
    agreement = np.mean((low < 0) & (high > 0))
    print(f"{noise}: {agreement:.0%} agree")
    assert least <= agreement <= most


@pytest.mark.parametrize(
    ("files", "law", "rate"),
    [
        ("caulobacter/bacterium_*.csv", "exponential", 0.0060),
        ("ecoli_tanouchi/25C/xy0[12]*.txt", "exponential", 0.0122),
        (
            "mtb_chung/(Christin*",
            "linear",
            0.147 * 1024 / 109.54 / 3,
        ),  # in pixels a slice, as the files have it
        ("trackmate/*.csv", "exponential", None),
        ("parent_links/input.csv", "exponential", None),
    ],
)
def test_files_as_labs_have_them_go_from_init_to_a_passing_fit(real_data, tmp_path, files, law, rate):
    result = cellgrow.sample(cellgrow.init(sorted(real_data.glob(files)), tmp_path / "lab.toml"), law=law)
    assert_passes(result)
    if rate:
        assert result["posterior"]["pop_k"].mean() == pytest.approx(rate, rel=0.08)
