"""Integrating and drawing an event's own parameters, against brute force on a grid."""

from functools import cache

import numpy as np
import pytest
from fits import PUBLISHED
from growth_cases import compressed_pilot, condition_of, scipy_event
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special, stats

from cellgrow.inference.growth import quadrature
from cellgrow.inference.growth.gaussian import Message, Pair, Symmetric
from cellgrow.inference.growth.metropolis import MAX_UNMOVED, independence_metropolis, stratified_normal
from cellgrow.inference.growth.precision import in_single_precision_if_safe
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.inference.growth.rules import LADDER
from cellgrow.models.growth.synthetic import synthetic_table

CASES = {
    "default": ("exponential", None, {"frames": 25, "jitter": 0.3}),
    "sparse": ("exponential", None, {"frames": 5, "mu_sigma": 0.1, "rho": 0.2}),
    "flexible": ("flexible", None, {"frames": 15, "gaps": 0.2}),
    "published": ("linear", PUBLISHED, {"frames": 12}),
}


@cache
def case(name):
    law, growth, design = CASES[name]
    condition = condition_of(synthetic_table(events_per_cell=(10, 10), **design), law, growth)
    return condition, *compressed_pilot(condition)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("event", [0, 3], ids=["cut", "born"])
def test_integral_and_draws_equal_a_grid(name, event):
    condition, compressed, pilot = case(name)
    chosen, finest = (
        Quadrature.accurate_for(compressed, pilot),
        Quadrature.by_one_rule(compressed, LADDER[-2]),
    )
    samples = []
    for rules in (chosen, finest):
        drawn, unmoved = rules.draw_events(pilot.take(np.zeros(4000, int)), np.random.default_rng(0))
        samples.append((drawn["a0"][event], drawn["k"][event], np.log(drawn["sigma"][event])))
        assert unmoved <= MAX_UNMOVED

    axes = [x.mean() + x.std() * np.linspace(-9, 9, 73) for x in samples[0]]
    a0, k, log_sigma = np.meshgrid(*axes, indexing="ij")
    grid = scipy_event(condition, event, pilot.take(0), a0, k, np.exp(log_sigma)) + log_sigma
    integral = special.logsumexp(grid) + np.log([axis[1] - axis[0] for axis in axes]).sum()
    for rules in (chosen, *(Quadrature.by_one_rule(compressed, rule) for rule in LADDER[3:])):
        assert rules.log_likelihood(pilot.take([0]))[event, 0] == pytest.approx(integral, abs=0.005)

    for draws in samples:
        for i, (axis, x) in enumerate(zip(axes, draws, strict=True)):
            mass = special.softmax(grid).sum(tuple({0, 1, 2} - {i}))
            shares = np.interp(x, axis + (axis[1] - axis[0]) / 2, mass.cumsum())
            assert stats.kstest(shares, "uniform").pvalue > 1e-4


def test_draws_do_not_depend_on_the_number_of_threads(monkeypatch):
    _, compressed, pilot = case("sparse")
    rules, many, drawn = (
        Quadrature.by_one_rule(compressed, LADDER[0]),
        pilot.take(np.arange(25_000) % 100),
        [],
    )
    for threads in (1, 2):
        monkeypatch.setattr(quadrature, "usable_cores", lambda threads=threads: threads)
        drawn.append(rules.draw_events(many, np.random.default_rng(0))[0]["k"])
    np.testing.assert_array_equal(*drawn)


def test_metropolis_counts_the_draws_that_never_moved():
    """A proposal far narrower than its target leaves the draws that began in its tails where they were."""
    rng, target_sd = np.random.default_rng(0), np.array([[1.1], [30]])

    def proposer(active):
        def propose():
            z = rng.standard_normal((active.sum(), 4000))
            return np.array([z, 0.5 * z**2 * (1 - target_sd[active] ** -2)])

        return propose

    state, unmoved = independence_metropolis(proposer, 2, rng, most_steps=4)
    assert unmoved[0].mean() <= MAX_UNMOVED < unmoved[1].mean()
    assert state[0, 0].std() == pytest.approx(1.1, rel=0.04)


def test_stratified_values_are_standard_normal_and_unrelated_between_units():
    for z in stratified_normal(np.random.default_rng(0), (3, 4000, 110)):
        assert min(stats.kstest(z[:, draw], "norm").pvalue for draw in (0, 7, 109)) > 1e-3
        assert z.sum(0).var() == pytest.approx(4000, rel=0.4)
        assert z[:, :100].mean(1).std() < 0.02  # a tenth for independent values


def test_stratified_variables_are_independent_at_a_draw_and_balanced_along_the_draws():
    z = stratified_normal(np.random.default_rng(0), (3, 20_000, 100))
    cells = np.histogramdd(special.ndtr(z[..., 7].T), bins=5, range=[(0, 1)] * 3)[0]
    assert stats.chisquare(cells.ravel()).pvalue > 1e-3
    # What the folded R-hat sees of a0, which is a blend of the first two. Stratified apart, they give 0.08.
    distance = special.ndtri(2 * special.ndtr(np.abs(z[0] + z[1]) / np.sqrt(2) + 1e-4) - 1)
    assert distance.mean(1).std() < 0.05


@pytest.mark.parametrize("name", CASES)
def test_single_precision_gives_the_same_likelihood_and_draws(name):
    _, compressed, pilot = case(name)
    double = Quadrature.by_one_rule(compressed, LADDER[0])
    single = in_single_precision_if_safe(double, pilot)
    assert single.dtype is np.float32
    # A spread of the noise that is near zero magnifies any rounding.
    draws = pilot.plus(
        sigma_sigma=pilot["sigma_sigma"] * np.geomspace(1, 1e-4 if name != "published" else 1, 160)
    )
    assert 0 < np.abs(single.log_likelihood(draws) - double.log_likelihood(draws)).max() < 1e-3
    ours, exact = (
        rules.draw_events(draws, np.random.default_rng(0), most_steps=0)[0] for rules in (single, double)
    )
    for key in ("a0", "k", "sigma"):
        assert (np.abs(ours[key] - exact[key]).max(1) < 1e-3 * exact[key].std(1)).all()


@pytest.mark.parametrize("scale, offset", [(1e-15, 0), (1, 1e7)], ids=["tiny units", "large offset"])
def test_single_precision_is_refused_where_it_would_lose_digits(scale, offset):
    table = synthetic_table(events_per_cell=(10, 10), frames=12)
    table["size"] = table["size"] * scale + offset
    condition = condition_of(table, "linear", None)
    compressed, pilot = compressed_pilot(condition)
    assert in_single_precision_if_safe(Quadrature.accurate_for(compressed, pilot), pilot).dtype is float


@settings(max_examples=30)
@given(st.integers(0, 10_000))
def test_messages_follow_the_matrix_formulas(seed):
    rng = np.random.default_rng(seed)
    measured, between = (root @ root.T + 0.01 * np.eye(2) for root in rng.standard_normal((2, 2, 2)))
    estimate, mean = rng.standard_normal((2, 2))
    precision, prior = (Symmetric(x[0, 0], x[0, 1], x[1, 1]) for x in (np.linalg.inv(measured), between))
    message = Message(
        precision, precision @ Pair(*estimate), stats.multivariate_normal.logpdf(estimate, cov=measured)
    )
    upward = message.convolved(prior).shifted(Pair(*mean))
    assert upward.level == pytest.approx(stats.multivariate_normal.logpdf(estimate, mean, measured + between))
    assert message.convolved(prior).convolved(prior * -1).parts() == pytest.approx(message.parts(), rel=1e-5)
    centre, _ = message.posterior(prior)
    assert [centre.a, centre.k] == pytest.approx(between @ np.linalg.solve(measured + between, estimate))
