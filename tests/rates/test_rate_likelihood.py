"""The fast route against a dense covariance matrix, and against stan/rates.stan."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rate_cases import dense_covariances, dense_log_likelihood, rate_model
from stan_density import log_density

from cellgrow.engine.programs import program
from cellgrow.inference.effort import Effort
from cellgrow.inference.rates.fit import fit_rates
from cellgrow.inference.rates.marginal import Marginal
from cellgrow.inference.rates.smoother import Smoother
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film
from cellgrow.models.rates.parameters import NAMES, Hyperparameters
from cellgrow.models.rates.simulate import simulate_rates

TREES = Film("colonies", 2, duration=75, interval=7, jitter=0.3, gaps=0.1)


def fast_log_likelihood(model, logs):
    passes = zip(Marginal(model).eliminate(logs), map(Hyperparameters.from_logs, logs[:, None]), strict=True)
    return np.concatenate([each.upper.log_likelihood(model, hyper, np.ones(1)) for each, hyper in passes])


@settings(max_examples=20)
@given(
    design=st.sampled_from(["chains", "colonies", "single"]),
    lineages=st.integers(1, 3),
    interval=st.floats(4, 15),
    jitter=st.sampled_from([0, 0.4]),
    seed=st.integers(0, 1000),
)
def test_the_marginal_likelihood_is_that_of_one_dense_normal(design, lineages, interval, jitter, seed):
    film = Film(design, lineages, 3, interval=interval, jitter=jitter)
    model = rate_model(Biology(), film, seed, covariates=["pole", "fluorescence"])
    logs = model.priors.draw(2, np.random.default_rng(seed))
    dense = [dense_log_likelihood(model, each) for each in logs]
    np.testing.assert_allclose(fast_log_likelihood(model, logs), dense, rtol=1e-6, atol=1e-4)


def test_the_smoother_gives_the_dense_normals_conditional_rates():
    model, rng = rate_model(Biology(), TREES, covariates=["fluorescence"]), np.random.default_rng(0)
    logs = model.priors.centre
    covariance, with_rate, variance = dense_covariances(model, logs)
    weights = np.linalg.solve(covariance, with_rate.T).T
    marginal = Marginal(model)
    smoother = Smoother(marginal, 6000, rng)
    smoother.add(logs, next(marginal.eliminate(logs[None])))
    (mean, sd), (cycle_mean, _) = smoother.rates()
    np.testing.assert_allclose(
        mean, model.rough_rate + weights @ model.excess_growth[model.elapsed > 0], rtol=1e-6
    )
    np.testing.assert_allclose(sd, np.sqrt(variance - (weights * with_rate).sum(axis=1)), rtol=0.05)
    averaged = [
        np.trapezoid(mean[model.cycle == i], model.time[model.cycle == i]) for i in range(model.n_cycles)
    ]
    np.testing.assert_allclose(cycle_mean, averaged / model.duration, rtol=0.03)


def test_the_calibration_simulator_has_the_dense_covariance():
    model, rng, whitened = rate_model(Biology(), TREES), np.random.default_rng(0), []
    for _ in range(150):
        truth = simulate_rates(model, rng)
        gained = truth.log_size - truth.log_size[model.first][model.cycle] - model.rough_rate * model.elapsed
        root = np.linalg.cholesky(dense_covariances(model, truth.logs)[0])
        whitened.append(np.linalg.solve(root, gained[model.elapsed > 0]))
    assert np.std(whitened) == pytest.approx(1, abs=4 / np.sqrt(2 * np.size(whitened)))


def test_the_plain_program_integrates_to_the_fast_routes_density():
    """Given the hyperparameters its density is Gaussian, so finite differences integrate it exactly."""
    model = rate_model(Biology(), TREES, covariates=["fluorescence"])
    priors, count = model.priors, model.basis.shape[1] + model.n_lineages + 2 * model.n_cycles
    logs = priors.from_standard(0.7 * np.random.default_rng(0).normal(size=(3, len(NAMES))))
    unit, (row, column) = np.eye(count), np.triu_indices(count)
    latent = np.vstack([np.zeros(count), unit, unit[row] + unit[column]])
    plain = []
    for point in logs:
        unconstrained = np.log(np.exp(point) - np.exp(priors.lower)) - np.log(
            np.exp(priors.upper) - np.exp(point)
        )
        points = np.hstack([np.tile(unconstrained, (len(latent), 1)), latent])
        values = log_density(program("rates"), model.stan_data(), points, jacobian=False)
        at_zero, single, pairs = values[0], values[1 : count + 1], values[count + 1 :]
        precision = np.zeros((count, count))
        precision[row, column] = precision[column, row] = single[row] + single[column] - pairs - at_zero
        gradient = single - at_zero + precision.diagonal() / 2
        gain = gradient @ np.linalg.solve(precision, gradient) - np.linalg.slogdet(precision)[1]
        plain.append(at_zero + gain / 2)
    log_prior = -(0.5 * np.square((logs - priors.centre) / priors.width) + logs).sum(axis=1)
    log_prior -= len(NAMES) * np.log(2 * np.pi) / 2  # which Stan keeps for the lognormal
    np.testing.assert_allclose(plain, fast_log_likelihood(model, logs) + log_prior, atol=1e-4)


def test_both_routes_give_one_posterior():
    model = rate_model(Biology(), Film(lineages=2, generations=3, interval=9, error=0.04))
    fast, plain = (
        fit_rates(model, Effort(4, 1000), np.random.default_rng(0), exact=exact) for exact in (False, True)
    )
    assert not fast.runs[-1].failed and not plain.runs[-1].failed
    assert plain.runs[-1].events == "exact"
    ours, stans = (
        np.dstack([fit.logs, fit.coefficients[..., :2]]).reshape(4000, -1) for fit in (fast, plain)
    )
    np.testing.assert_allclose((ours.mean(axis=0) - stans.mean(axis=0)) / stans.std(axis=0), 0, atol=0.15)
    np.testing.assert_allclose(ours.std(axis=0), stans.std(axis=0), rtol=0.15)
