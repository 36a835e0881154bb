from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cellgrow
from cellgrow.analysis.quantities import MEAN_SIZE, quantities
from cellgrow.analysis.replicates import DAY_PRIOR, RESIDUAL_PRIOR, interval, pool, second_stage, shared_days
from cellgrow.engine.chains import Nuts, run_chains
from cellgrow.engine.programs import program
from cellgrow.results.reader import Design, Unit

JOINT = Path(__file__).parents[1] / "programs" / "joint_replicates.stan"
PRIOR = {"day_prior": DAY_PRIOR, "residual_prior": RESIDUAL_PRIOR}
NUTS = Nuts(chains=4, draws=3000, warmup=500, seed=1, adapt_delta=0.95, adapt_metric=True)


def design_of(**days):
    """Each condition's replicates, a letter each."""
    return Design(tuple(Unit(f"{name} / {day}", name, day) for name in days for day in days[name]))


def unit_draws(design, estimates, error):
    deviates = np.random.default_rng(0).standard_normal(1000)
    deviates = (deviates - deviates.mean()) / deviates.std()
    return {unit.label: x + error * deviates for unit, x in zip(design.units, estimates, strict=True)}


def assert_same_distribution(ours, stans, within=0.025):
    levels = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
    below = (stans.ravel()[:, None] <= np.quantile(ours, levels)).mean(axis=0)
    assert below == pytest.approx(levels, abs=within)


@pytest.mark.parametrize("days", ["abcdefghi", "abcdabcae"], ids=["nested", "partly paired"])
def test_the_grid_gives_the_stan_programs_posterior(days):
    condition, on_day = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2]), shared_days(list(days))
    estimate = np.array([0.0, 0.11, -0.06, 0.03, 0.21, 0.35, 0.17, -0.1, -0.02])
    error = np.array([0.01, 0.03, 0.01, 0.08, 0.02, 0.01, 0.01, 0.02, 0.01])
    data = {"n_units": 9, "n_conditions": 3, "n_days": on_day.shape[1], "condition": condition + 1}
    data |= {"on_day": on_day, "estimate": estimate, "error": error} | PRIOR
    stan = run_chains(program("replicates"), data, [{}] * 4, NUTS).variables
    ours = second_stage(estimate, error, condition, on_day)
    for which in range(3):
        assert_same_distribution(ours.mu[which], stan["mu"][..., which])
    assert_same_distribution(ours.mu[1] - ours.mu[0], stan["mu"][..., 1] - stan["mu"][..., 0])
    # A step of the grid holds up to 13% of a spread's posterior.
    assert_same_distribution(ours.sd_residual, stan["sd_residual"], within=0.07)
    if on_day.size:
        assert_same_distribution(ours.sd_day, stan["sd_day"], within=0.07)


def test_two_stages_give_what_one_joint_program_does():
    rng = np.random.default_rng(0)
    condition, day = np.array([0, 0, 0, 0, 1, 1, 1]), np.array([0, 1, 2, 3, 0, 1, 2])
    means = 2000 * np.exp(0.1 * condition + rng.normal(0, 0.06, 4)[day] + rng.normal(0, 0.03, 7))
    unit = np.repeat(np.arange(7), [15, 30, 20, 25, 20, 15, 30])
    area = rng.normal(means[unit], 200)
    data = {"n_eggs": len(area), "n_units": 7, "n_conditions": 2, "n_days": 4, "area": area, "unit": unit + 1}
    data |= {"condition": condition + 1, "day": day + 1} | PRIOR
    start = {"mu": [7.6, 7.6], "sd_day": 0.05, "sd_residual": 0.05, "log_sigma": [5.3] * 7}
    joint = run_chains(JOINT, data, [start] * 4, NUTS).variables["mu"]

    table = pd.DataFrame({"food": condition[unit], "day": day[unit], "area": area})
    columns = {"size": "area", "group": "food", "replicate": "day", "simulated": True}
    fit = cellgrow.sample({"model": "egg_area", "data": columns}, table)
    ours = quantities(fit)[MEAN_SIZE].pooled.draws
    assert_same_distribution(ours["0"], np.exp(joint[..., 0]), within=0.035)
    assert_same_distribution(ours["1"] / ours["0"], np.exp(joint[..., 1] - joint[..., 0]), within=0.035)

    summary, ratio = cellgrow.summary(fit), cellgrow.contrasts(fit).iloc[1]
    assert summary[["group", "n"]][::2].values.tolist() == [["0", 90], ["1", 65]]
    assert summary["low"][0] == interval(ours["0"])["low"]
    assert (ratio["contrast"], ratio["high"]) == ("1 / 0", interval(ours["1"] / ours["0"])["high"])


def test_pairing_cancels_what_a_day_does_to_both_conditions():
    rates = [1.0, 1.2, 0.85, 1.1, 1.05, 1.26, 0.89, 1.155]
    ratios = {}
    for name, design in {
        "paired": design_of(a="wxyz", b="wxyz"),
        "nested": design_of(a="stuv", b="wxyz"),
    }.items():
        draws = pool(design, unit_draws(design, rates, 0.005)).draws
        ratios[name] = interval(draws["b"] / draws["a"])
    assert 1.02 < ratios["paired"]["low"] < 1.05 < ratios["paired"]["high"] < 1.08
    assert ratios["nested"]["low"] < 0.9


def test_a_condition_seen_once_borrows_the_others_spread():
    design = design_of(a="wxyz", b="v")
    found = interval(pool(design, unit_draws(design, [1.0, 1.2, 0.85, 1.1, 2.0], 0.005)).draws["b"])
    assert found["low"] < 1.6 < 2.5 < found["high"]


def test_without_replicates_the_draws_are_the_units_own():
    design = design_of(a="x", b="x")
    draws = unit_draws(design, [1, 2], 0.1)
    pooled = pool(design, draws)
    assert pooled.spread is None
    np.testing.assert_array_equal(pooled.draws["b"], draws["b / x"])


@settings(max_examples=40)
@given(
    st.lists(st.floats(-1, 3), min_size=5, max_size=5),
    st.sampled_from([0, 1e-4, 0.02, 1]),
    st.sampled_from([1e-6, 1e5]),
    st.sampled_from(["xy", "vw"]),
)
def test_the_answer_is_finite_and_does_not_depend_on_the_unit(estimates, error, factor, days):
    design = design_of(a="xyz", b=days)
    draws = unit_draws(design, np.round(estimates, 2) + 0.005, error)
    plain = pool(design, draws).draws
    scaled = pool(design, {label: factor * values for label, values in draws.items()}).draws
    for name in "ab":
        assert np.isfinite(plain[name]).all()
        assert np.median(scaled[name]) / factor == pytest.approx(np.median(plain[name]), rel=0.02, abs=0.02)
