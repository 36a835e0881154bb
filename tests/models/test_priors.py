import numpy as np
import pytest
from fits import growth_config, growth_table
from growth_cases import condition_of
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from cellgrow.config import load_config
from cellgrow.errors import InputError
from cellgrow.models.priors import parse_prior
from cellgrow.workflows.jobs import plan_jobs

positive = st.floats(0.3, 20)
SCIPY = {
    "normal({0}, {1})": lambda a, b: stats.norm(a, b),
    "lognormal({0}, {1})": lambda a, b: stats.lognorm(b, scale=np.exp(a)),
    "exponential({0})": lambda a, b: stats.expon(scale=1 / a),
    "gamma({0}, {1})": lambda a, b: stats.gamma(a, scale=1 / b),
    "student_t({0}, 2, {1})": lambda a, b: stats.t(a, 2, b),
    "cauchy({0}, {1})": lambda a, b: stats.cauchy(a, b),
    "beta({0}, {1})": lambda a, b: stats.beta(a, b),
}


@given(st.sampled_from(list(SCIPY)), positive, positive, st.floats(0.02, 0.98))
def test_families_equal_scipy(spelling, a, b, share):
    prior = parse_prior(spelling.format(a, b), upper=1 if "beta" in spelling else np.inf)
    reference = SCIPY[spelling](a, b)
    x = reference.ppf(share)
    assert prior.quantile(np.array(share)) == pytest.approx(x, rel=1e-6, abs=1e-9)
    assert prior.log_density(np.array(x)) == pytest.approx(reference.logpdf(x), rel=1e-8, abs=1e-8)


def test_a_prior_is_truncated_to_its_parameter():
    prior = parse_prior("Normal(1, 2)", lower=0)
    assert integrate.quad(lambda x: np.exp(prior.log_density(np.array(x))), 0, 30)[0] == pytest.approx(1)
    assert prior.draw(np.random.default_rng(0), 1000).min() > 0
    assert parse_prior("half-normal(300)", lower=0) == parse_prior("normal(0, 300)", lower=0)


@pytest.mark.parametrize(
    ("priors", "cause"),
    [
        ({"sigma_kk": "normal(0, 1)"}, "Did you mean 'sigma_k'"),
        ({"sigma_k": "normal(0, -1)"}, "above zero"),
        ({"sigma_k": "normal(0)"}, r"normal\(mu, sigma\)"),
        ({"sigma_k": "uniform(0, 1)"}, "the families are"),
        ({"sigma_k": "normal(-9, 1)"}, "almost no weight"),
        ({"sigma_k": "beta(1, 1)"}, "between 0 and 1"),
        ({"pop_k": "normal(nan, 1)"}, "finite"),
        ({"pop_k": "__import__('os')"}, "plain numbers"),
        ({"gamma": "normal(0, 1)"}, "not a parameter"),
        ({"pop_k": "normal(0, 1)", "mu_k": "normal(0, 1)"}, "both priors"),
        ({"cubic": {"pop_k": "normal(0, 1)"}}, "not for one of the laws"),
    ],
)
def test_a_bad_prior_is_refused_with_its_cause(priors, cause):
    with pytest.raises(InputError, match=cause):
        plan_jobs(load_config(growth_config() | {"priors": priors}), growth_table())


def test_a_law_can_have_priors_of_its_own():
    priors = {"pop_k": "normal(1, 1)", "linear": {"pop_k": "normal(2, 1)"}}
    for law, centre in (("linear", 2), ("exponential", 1)):
        assert condition_of(growth_table(), law, priors=priors).model.priors["pop_k"].arguments == (centre, 1)


def test_a_prior_in_the_wrong_unit_is_pointed_out():
    config = growth_config() | {"priors": {"pop_k": "normal(0.006, 0.0005)"}}
    linear, exponential = plan_jobs(load_config(config), growth_table())
    assert "CHECK THE PRIOR pop_k" in linear.notes[0]
    assert not exponential.notes


def test_a_law_that_is_asked_for_by_name_takes_its_own_priors():
    config = load_config(growth_config() | {"priors": {"flexible": {"gamma": "normal(1, 0.1)"}}})
    (job,) = plan_jobs(config, growth_table(), ["flexible"])
    assert job.model.conditions[0].model.priors["gamma"].arguments == (1, 0.1)
