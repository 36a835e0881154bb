import numpy as np
import pandas as pd
import pytest
from fits import egg_fit, egg_table
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import cellgrow
from cellgrow.models.egg_grid import posterior_grid, sharpened
from cellgrow.models.priors import Prior

BROAD = {"mu": Prior("normal", (4000, 1200)), "sigma": Prior("normal", (0, 300), lower=0)}
SHARP = {"mu": Prior("normal", (4000, 100)), "sigma": Prior("normal", (0, 10), lower=0)}


def integrated(sizes, centre, spread, scale):
    """With normal priors mu integrates out: sigma's values and weights, and mu's conditional mean and sd."""
    n, sigma = len(sizes), np.geomspace(1e-4, 1e5, 200_000)
    log = stats.halfnorm.logpdf(sigma, 0, scale) + (2 - n) * np.log(sigma) - n * sizes.var() / (2 * sigma**2)
    log += stats.norm.logpdf(sizes.mean(), centre, np.sqrt(spread**2 + sigma**2 / n))
    weight, precision = np.exp(log - log.max()), n / sigma**2 + spread**-2
    mean = (n * sizes.mean() / sigma**2 + centre / spread**2) / precision
    return sigma, weight / weight.sum(), mean, precision**-0.5


def priors(centre, spread, scale):
    return {"mu": Prior("normal", (centre, spread)), "sigma": Prior("normal", (0, scale), lower=0)}


@settings(max_examples=40)
@given(
    st.sampled_from([1, 2, 10, 57, 5000]),
    st.floats(500, 8000),
    st.sampled_from([10, 100, 1200]),
    st.sampled_from([3, 10, 300, 3000]),
)
def test_moments_match_the_closed_form(count, centre, spread, scale):
    sizes = np.random.default_rng(count).normal(2100, 150, count)
    grid = posterior_grid(sizes, priors(centre, spread, scale))
    sigma, weight, mean, sd = integrated(sizes, centre, spread, scale)
    for name, values, extra in (("mu", mean, sd**2), ("sigma", sigma, 0)):
        expected = weight @ values
        width = np.sqrt(weight @ ((values - expected) ** 2 + extra))
        assert grid.moments(name) == pytest.approx((expected, width), abs=0.02 * width)


def test_a_second_mode_stays_on_the_grid():
    sizes = 2100 + 20 * stats.zscore(np.random.default_rng(0).normal(size=57))
    _, weight, mean, _ = integrated(sizes, 4000, 85, 1000)
    at_data = weight[mean < 3000].sum()
    assert 0.001 < at_data < 0.999  # one narrow mode at the data, one broad mode near the prior
    mu, mass = posterior_grid(sizes, priors(4000, 85, 1000)).marginal("mu")
    assert mass[mu < 3000].sum() == pytest.approx(at_data, rel=0.02)
    assert mass[(mu > 2200) & (mu < 2800)].sum() < 1e-6


def test_no_eggs_give_the_prior_even_with_heavy_tails():
    heavy = {"mu": Prior("cauchy", (4000, 500)), "sigma": Prior("cauchy", (0, 300), lower=0)}
    grid = posterior_grid(np.array([]), heavy)
    for name, quartile in (("mu", 4500), ("sigma", 300 * np.tan(3 * np.pi / 8))):
        values, mass = grid.marginal(name)
        assert mass[values < quartile].sum() == pytest.approx(0.75, abs=0.03)


def test_the_lessons_sharp_priors_come_from_its_broad_ones():
    assert sharpened(BROAD) == SHARP


@pytest.mark.parametrize("sharp", [False, True])
def test_grid_and_stan_agree(sharp):
    posterior = egg_fit(sharp)["posterior"]
    for group, sizes in egg_table().groupby("food")["area"]:
        grid = posterior_grid(sizes.to_numpy(), SHARP if sharp else BROAD)
        draws = {name: posterior[name].sel(group=group).values.ravel() for name in ("mu", "sigma")}
        for name, values in draws.items():
            mean, sd = grid.moments(name)
            assert (values.mean(), values.std()) == pytest.approx((mean, sd), abs=0.1 * sd)
        density = grid.density[grid.sigma.searchsorted(draws["sigma"]), grid.mu.searchsorted(draws["mu"])]
        inside = (density[:, None] > grid.levels((0.5, 0.8, 0.95))).mean(axis=0)
        assert inside == pytest.approx([0.5, 0.8, 0.95], abs=0.04)


def test_shrinkage_gives_the_reference_values_on_the_real_eggs(real_data):
    table = pd.read_csv(next((real_data / "egg").glob("*.csv")), comment="#")
    config = {
        "model": "egg_area",
        "data": {"size": table.columns[1], "group": "food"},
        "priors": {name: str(prior) for name, prior in BROAD.items()},
    }
    found = cellgrow.shrinkage(config, table=table).set_index(["priors", "eggs"])
    assert list(found.loc["sharp"].index) == [0, 1, 10, 20, 30, 40, 50, 57, 500, 5000]
    assert list(found.loc["broad", 57]) == pytest.approx([2097.59, 20.78, 156.21, 15.13], abs=0.02)
    assert list(found.loc["sharp", 57]) == pytest.approx([2127.57, 12.98, 96.34, 4.50], abs=0.02)
