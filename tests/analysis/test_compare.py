import json

import arviz as az
import numpy as np
import pytest
import xarray as xr
from fits import conditions_fit, egg_fit, growth_config, growth_fit, growth_table, published_fit
from growth_cases import compressed_pilot
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

import cellgrow
from cellgrow.analysis.contest import clear_lead
from cellgrow.analysis.loo import psis_loo
from cellgrow.errors import InputError
from cellgrow.inference.effort import Effort
from cellgrow.inference.growth.fit import fit_condition
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.models.growth.specify import Condition
from cellgrow.workflows.jobs import plan_jobs


def changed(fit, group, law=None, **values):
    fit = fit.copy()
    fit[group] = fit[group].to_dataset().assign(values)
    fit.attrs["law"] = law or fit.attrs["law"]
    return fit


def linear_trailing_by(leads):
    fit = growth_fit()
    return changed(fit, "log_likelihood", "linear", size=fit["log_likelihood"]["size"] - leads)


def flexible_with(gamma, spread):
    fit = growth_fit("flexible")
    draws = fit["posterior"]["gamma"]
    return changed(fit, "posterior", gamma=gamma + spread * (draws - draws.mean()) / draws.std())


def error_of_log_mean(log_values):
    """The Monte Carlo standard error, over four chains."""
    values = np.exp(log_values - log_values.max()).reshape(4, -1)
    return az.mcse(values / values.mean(), method="mean")


def test_the_table_equals_plain_arviz():
    fits = {law: growth_fit(law) for law in ("linear", "exponential", "flexible")}
    ours = cellgrow.compare(fits.values()).set_index("law")
    theirs = az.compare(fits, round_to="none")
    assert list(ours.index) == list(theirs.index)
    np.testing.assert_allclose(ours["elpd"], theirs["elpd"], atol=0.01, rtol=0)
    np.testing.assert_allclose(ours["difference"].abs(), theirs["elpd_diff"].abs(), atol=0.01)
    np.testing.assert_allclose(ours["se"], theirs["dse"], atol=0.01)
    assert ours["events_favouring"].sum() == 60

    loo, pointwise = az.loo(growth_fit(), pointwise=True), cellgrow.pointwise_loo(growth_fit())
    np.testing.assert_allclose(pointwise["elpd"], loo.elpd_i, atol=0.005, rtol=0)
    np.testing.assert_allclose(pointwise["pareto_k"], loo.pareto_k, atol=0.1)  # tails differ by a few draws


@settings(max_examples=20)
@given(st.integers(0, 999), st.floats(0.01, 5), st.floats(0.1, 2), st.sampled_from([100, 1000]))
def test_smoothing_equals_arviz_for_light_and_heavy_tails(seed, spread, efficiency, draws):
    values = -spread * np.random.default_rng(seed).standard_normal((3, draws)) ** 2
    log_weights, pareto_k = xr.DataArray(values, dims=("unit", "draw")).azstats.psislw(
        "draw", r_eff=efficiency
    )
    expected = logsumexp(log_weights.values + values, axis=1), pareto_k
    np.testing.assert_allclose(psis_loo(values, efficiency), expected, atol=1e-8)


def test_psis_agrees_with_real_refits():
    loo = cellgrow.pointwise_loo(growth_fit())
    config, rng = cellgrow.load_config(growth_config()), np.random.default_rng(0)
    (whole,) = plan_jobs(config, growth_table(), ["exponential"])[0].model.conditions
    quadrature = Quadrature.accurate_for(*compressed_pilot(whole))
    draws = growth_fit()["log_likelihood"]["size"].values.reshape(-1, len(loo))
    optimism = logsumexp(draws, axis=0, b=1 / len(draws)) - loo["elpd"]
    # The events that sway the fit most, where skipping the refit could go wrong.
    for event in optimism[loo["reliable"]].nlargest(2).index:
        rest = Condition("rest", whole.series.only(np.arange(len(loo)) != event), whole.model)
        upper = fit_condition(rest, Effort.first(config.sampler), "auto", rng).draws
        unseen = quadrature.log_likelihood(upper)[event]
        exact = logsumexp(unseen, b=1 / len(unseen))
        error = np.hypot(error_of_log_mean(unseen), error_of_log_mean(-draws[:, event]))
        assert abs(loo["elpd"][event] - exact) < min(3 * error, optimism[event] / 3)


def test_each_condition_gets_its_own_true_law():
    table = cellgrow.compare([conditions_fit("linear"), conditions_fit("exponential")])
    assert table.attrs["verdicts"] == {"fast": "linear", "slow": "exponential"}
    assert table["law"].tolist() == ["linear", "exponential", "exponential", "linear"]
    assert "SIMULATED" in table.attrs["notes"][0]


def test_the_flexible_law_is_not_crowned_for_a_tie():
    every = cellgrow.compare([growth_fit(law) for law in ("flexible", "linear", "exponential")]).attrs
    assert every["verdicts"] == {"all": "exponential"}
    assert every["gamma"]["all"]["excludes"] == ["linear"]
    assert cellgrow.compare([growth_fit("flexible"), growth_fit()]).attrs["verdicts"] == {"all": "undecided"}


@pytest.mark.parametrize(
    ("gamma", "spread", "words"),
    [
        (2.4, 0.1, "excludes both laws: growth is faster than exponential."),
        (0.5, 0.05, "excludes both laws: growth is between the two."),
        (0.1, 0.01, "though close to linear"),
        (0.5, 1, "allows both laws"),
    ],
)
def test_the_sentence_says_what_gamma_excludes(gamma, spread, words):
    fits = [growth_fit("linear"), growth_fit(), flexible_with(gamma, spread)]
    table = cellgrow.compare(fit.drop_nodes(["rate_posterior", "rate_estimates"]) for fit in fits)
    assert words in table.attrs["sentences"]["all"]
    assert "favour exponential over linear" in table.attrs["sentences"]["all"]


@pytest.mark.parametrize(
    ("leads", "verdict"),
    [
        (np.tile([0.0, 1.0], 30), "exponential"),
        (np.tile([0.0, -1.0], 30), "linear"),
        (np.full(60, 0.05), "undecided"),  # steady, but too small
        (np.tile([-3.0, 4.0], 30), "undecided"),  # large, but within chance
        (np.eye(60)[0] * 500, "undecided"),  # one event's doing
    ],
)
def test_a_lead_must_be_large_and_clear(leads, verdict):
    attrs = cellgrow.compare([growth_fit(), linear_trailing_by(leads)]).attrs
    assert attrs["verdicts"] == {"all": verdict}
    assert ("cannot tell" in attrs["sentences"]["all"]) == (verdict == "undecided")


def test_a_lead_that_rests_on_unreliable_events_does_not_count():
    leads = np.zeros((4, 1000, 60))
    leads[..., :20] = 5 * np.random.default_rng(0).standard_exponential((4, 1000, 20))
    table = cellgrow.compare([growth_fit(), linear_trailing_by(leads)])
    assert table["unreliable"].iloc[1] >= 20
    assert table.attrs["verdicts"] == {"all": "undecided"}
    assert "Pareto k" in table.attrs["sentences"]["all"]


@pytest.mark.parametrize("n", [2, 5, 10, 100])
def test_equal_laws_are_seldom_told_apart_however_few_the_events(n):
    differences = 10 * np.random.default_rng(n).standard_normal((4000, n))
    assert np.mean([clear_lead(row) for row in differences]) < 0.033  # 2.5%, and three binomial sds


def test_noise_models_are_compared_without_a_verdict_on_the_law():
    table = cellgrow.compare([published_fit(), growth_fit()])
    assert table["law"].tolist() == ["exponential (correlated noise)", "exponential (independent noise)"]
    assert table.attrs["verdicts"] == {"all": "undecided"}
    unlike = cellgrow.compare([published_fit(), growth_fit("linear")]).attrs
    assert unlike["verdicts"] == {"all": "undecided"}
    assert cellgrow.compare([published_fit(), growth_fit("linear"), growth_fit()]).attrs["verdicts"] == {
        "all": "exponential"
    }
    assert cellgrow.compare([growth_fit(), growth_fit()])["difference"].tolist() == [0, 0]


def test_a_fit_that_has_not_converged_is_named():
    fit = growth_fit("linear").copy()
    fit.attrs["converged"] = 0
    assert "config_linear has NOT CONVERGED" in cellgrow.compare([fit, growth_fit()]).attrs["notes"][1]


def test_what_cannot_be_compared_is_refused():
    size = growth_fit()["observed_data"]["size"]
    one_row_off = changed(growth_fit("linear"), "observed_data", size=size + (np.arange(size.size) == 7))
    for results, words in [
        ([growth_fit()], "nothing to compare"),
        ([growth_fit(), conditions_fit()], "different rows"),
        ([growth_fit(), one_row_off], "different rows"),
        ([egg_fit(), egg_fit(sharp=True)], "egg areas"),
        ([growth_fit(), linear_trailing_by(np.nan)], "not finite"),
    ]:
        with pytest.raises(InputError, match=words):
            cellgrow.compare(results)


def test_a_lead_within_the_numerical_error_does_not_count():
    linear = linear_trailing_by(np.tile([0.0, 1.0], 30))
    record = json.loads(linear.attrs["provenance"])
    record["runs"]["all"][-1]["level_error"] = 27
    linear.attrs["provenance"] = json.dumps(record)
    attrs = cellgrow.compare([growth_fit(), linear]).attrs
    assert attrs["verdicts"] == {"all": "undecided"}
    assert "numerical error" in attrs["sentences"]["all"]


def test_a_users_program_is_not_taken_for_the_law_it_was_copied_from():
    posterior = growth_fit()["posterior"]
    own = changed(growth_fit(), "posterior", lag=posterior["pop_k"].isel(condition=0, drop=True) + 1)
    own.attrs["program"] = "mine.stan"
    assert cellgrow.compare([own, growth_fit("linear")]).attrs["verdicts"] == {"all": "mine.stan"}

    del own["log_likelihood"]
    summary = cellgrow.summary(own)
    assert "mine.stan" not in summary.query("quantity == 'doubling time'")["source"].tolist()
    assert "whose law cellgrow does not know" in " ".join(summary.notes)
    assert "lag" in summary.tables["Parameters"]["parameter"].tolist()
    three = cellgrow.compare([own, growth_fit(), growth_fit("linear")])
    assert len(three) == 2
    assert "gives no log likelihood" in " ".join(three.notes)
    for call in (lambda: cellgrow.compare([own, growth_fit()]), lambda: cellgrow.pointwise_loo(own)):
        with pytest.raises(InputError, match="no log likelihood"):
            call()
