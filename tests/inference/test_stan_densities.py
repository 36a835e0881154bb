"""The plain programs against SciPy, and the accelerators against the plain programs, over all parameters."""

import json

import numpy as np
import pytest
from fits import PUBLISHED
from growth_cases import compressed_pilot, condition_of, scipy_model
from scipy import special, stats
from stan_density import constrained, log_density

from cellgrow.engine.programs import stan_folder
from cellgrow.inference.effort import Effort
from cellgrow.inference.growth.cells import draw_cells
from cellgrow.inference.growth.exact import Exact
from cellgrow.inference.growth.integrated import Integrated
from cellgrow.inference.growth.marginal import marginal_log_likelihood, upper_levels
from cellgrow.inference.growth.route import draws_last, upper_draws
from cellgrow.inference.growth.sampled import Sampled
from cellgrow.inference.growth.working import to_working
from cellgrow.inference.programs import current_digests, plain_program
from cellgrow.inference.rates.mixture import efficiency
from cellgrow.models.growth.noise import log_innovation
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.models.laws import LAWS

SMALL = synthetic_table(events_per_cell=(4, 3), frames=12, jitter=0.4, gaps=0.1, persistence=0.3)
PAIRS = synthetic_table(events_per_cell=(2,) * 8, frames=8, rho=0.3)  # sigma and tau in polar form
LOGNORMAL_PRIOR = {"priors": {"mu_a0": "lognormal(0.15, 0.15)"}}
CASES = {law: (SMALL, law, None, {}) for law in LAWS} | {
    "pairs": (PAIRS, "exponential", None, {}),
    "published": (SMALL, "exponential", PUBLISHED, LOGNORMAL_PRIOR),
    "shared": (SMALL, "linear", PUBLISHED | {"noise_scale": "shared"}, {}),
}
PLAIN_ORDER = """sigma_a0 sigma_k tau_a0 tau_k mu_innovation sigma_sigma rho persistence gamma
                 z_pop_a0 z_pop_k z_mu_a0 z_mu_k z_a0 z_k z_sigma""".split()  # noqa: SIM905
LEVELS = ("pop_a0", "pop_k", "mu_a0", "mu_k", "a0", "k", "sigma")


def case(name):
    table, law, growth, sections = CASES[name]
    condition = condition_of(table, law, growth, **sections)
    pilot = compressed_pilot(condition)[1]
    return condition, pilot, Exact(condition, pilot, plain_program(law))


def free_values(model, draws):
    """Every parameter that varies in its own right, as (parameter, draw)."""
    names = [*model.hyperparameters, *LEVELS[0 if model.cells_vary else 2 : 6 if model.shared_scale else 7]]
    return np.vstack([draws[name] for name in names])


def plain_density(plain, draws):
    """The plain program's density of the parameters themselves, up to a constant, as Stan computes it.

    Guesses of zero precision make its noncentring the textbook one, which is easy to undo.
    """
    model, data = plain.model, dict(plain.data)
    for name in ("a0_information", "k_information", "log_noise_precision"):
        data[name] = 0 * data[name]
    data["a0_count"] = data["k_count"] = np.full(data["n_cells"], 1e-100)
    cell, born = plain.series.cell, plain.series.born[:, None]
    z = {}

    def standardise(name, value, mean, sd):
        z[f"z_{name}"] = (value - mean) / sd

    for name in ("a0", "k"):
        above = data[f"mean_{name}_normal"]
        if model.cells_vary:
            standardise(f"pop_{name}", draws[f"pop_{name}"], *above)
            above = draws[f"pop_{name}"], draws[f"tau_{name}"]
        standardise(f"mu_{name}", draws[f"mu_{name}"], *above)
    standardise("a0", draws["a0"], *model.a0_prior(born, draws["mu_a0"][cell], draws["sigma_a0"]))
    standardise("k", draws["k"], draws["mu_k"][cell], draws["sigma_k"])
    if not model.shared_scale:
        typical = (
            draws["mu_sigma"] if model.lognormal_scales else np.hypot(draws["mu_sigma"], draws["sigma_sigma"])
        )
        spread = draws["sigma_sigma"] / (1 if model.lognormal_scales else typical)
        standardise("sigma", np.log(draws["sigma"]), np.log(typical), spread)

    innovation = log_innovation(draws["rho"], draws["persistence"])
    z |= {name: np.log(draws[name]) for name in model.hyperparameters if name != "gamma"}
    z["mu_innovation"] = z.pop("mu_sigma") + innovation
    if model.law.shaped:
        z["gamma"] = draws["gamma"]
    if model.correlated:
        lowest, highest = model.persistence_range(draws["rho"])
        z["rho"] = special.logit(draws["rho"] / model.drift_limit)
        z["persistence"] = special.logit((draws["persistence"] - lowest) / (highest - lowest))
    points = np.vstack([z[name] for name in PLAIN_ORDER if name in z]).T
    return log_density(plain.program, data, points, jacobian=False)


def numerical_log_jacobian(values_at, point):
    steps = 1e-5 * np.eye(len(point))
    values = values_at(np.vstack([point + steps, point - steps]))
    return np.linalg.slogdet(np.subtract(*np.split(values, 2, axis=1)))[1]


def test_the_recorded_digests_are_those_of_the_programs():
    """If this fails after you changed the model in Stan and Python: python -m cellgrow.inference.programs."""
    assert json.loads((stan_folder() / "digests.json").read_text()) == current_digests()


@pytest.mark.parametrize("name", CASES)
def test_the_plain_program_is_the_model_as_scipy_has_it(name):
    condition, pilot, plain = case(name)
    draws = pilot.spaced(6)
    stan = plain_density(plain, draws)
    assert np.ptp(stan) > 1
    assert np.ptp(stan - [scipy_model(condition, draws.take(i)) for i in range(6)]) < 1e-4


@pytest.mark.parametrize("name", ["exponential", "published"])
def test_the_plain_programs_noncentring_has_its_jacobian(name):
    """With the real guesses: Stan's density of z is that of the parameters, times the map's Jacobian."""
    _, _, plain = case(name)
    rng, offsets = np.random.default_rng(0), []
    for _ in range(3):
        start = {key: np.asarray(x, float) for key, x in plain.start(rng).items() if np.size(x)}
        keys = [key for key in PLAIN_ORDER if key in start]

        def draws_at(points, start=start, keys=keys):
            ends = np.cumsum([start[key].size for key in keys])[:-1]
            inits = [
                {key: x.reshape(start[key].shape) for key, x in zip(keys, np.split(point, ends), strict=True)}
                for point in points
            ]
            written = constrained(plain.program, plain.data, inits)
            events = {key: draws_last(written[key]) for key in ("a0", "k", "sigma")}
            return upper_draws(written, plain.model).plus(**events)

        point = np.concatenate([start[key].ravel() for key in keys])
        jacobian = numerical_log_jacobian(lambda points: free_values(plain.model, draws_at(points)), point)
        # With its Jacobians, less those of Stan's own bounds.
        draw = draws_at([point])
        bounds = sum(np.log(start[key]).sum() for key in keys if key.startswith(("sigma", "tau", "mu")))
        unbounded = {
            key: np.log(x) if key.startswith(("sigma", "tau", "mu")) else x for key, x in start.items()
        }
        if plain.model.correlated:
            lowest, highest = plain.model.persistence_range(start["rho"])
            shares = (
                start["rho"] / plain.model.drift_limit,
                (start["persistence"] - lowest) / (highest - lowest),
            )
            unbounded["rho"], unbounded["persistence"] = special.logit(shares)
            bounds += np.log(np.prod(shares) * np.prod(np.subtract(1, shares)) * (highest - lowest)).sum()
        stan = log_density(
            plain.program, plain.data, [np.concatenate([unbounded[key].ravel() for key in keys])]
        )
        offsets.append(stan[0] - bounds - jacobian - plain_density(plain, draw)[0])
    assert np.ptp(offsets) < 0.01


@pytest.mark.parametrize("name", CASES)
def test_the_sampled_accelerator_has_the_plain_density(name):
    condition, pilot, plain = case(name)
    route, rng = Sampled(condition, pilot), np.random.default_rng(1)
    start = route.start(rng)
    keys = [key for key in ("z_hyper", *PLAIN_ORDER) if key in start and start[key].size]
    ends = np.cumsum([start[key].size for key in keys])

    def draws_at(points):
        inits = [dict(zip(keys, np.split(point, ends[:-1]), strict=True)) for point in points]
        return route.with_events(constrained(route.program, route.data, inits))

    points = rng.standard_normal((4, ends[-1]))
    jacobians = [
        numerical_log_jacobian(lambda x: free_values(route.model, draws_at(x)), point) for point in points
    ]
    fast = log_density(route.program, route.data, points)
    assert np.ptp(fast) > 1
    assert np.ptp(fast - jacobians - plain_density(plain, draws_at(points))) < 0.01


@pytest.mark.parametrize("name", CASES)
def test_the_integrated_accelerator_has_the_plain_density(name):
    """Its marginal likelihood is the plain density's integral over the lower levels."""
    condition, pilot, plain = case(name)
    model, rng = condition.model, np.random.default_rng(2)
    route = Integrated(condition, pilot, rng)

    def hyper_at(points):
        return upper_draws(constrained(route.program, route.data, [{"z_hyper": z} for z in points]), model)

    def hyper_values(points):
        draws = hyper_at(points)
        return np.array([draws[key] for key in model.hyperparameters])

    # Spread over the posterior's densities. The bounds are on its sd, which five chance draws tell poorly.
    chain = Effort(1, 200).run(route.program, route.data, route.start, rng, "")
    points = chain.variables["z_hyper"][0, np.argsort(chain.stats["lp"][0])[20::40]]
    hyper, working = hyper_at(points), to_working(model, hyper_at(points))
    stan = log_density(route.program, route.data, points) - [
        numerical_log_jacobian(hyper_values, z) for z in points
    ]
    weighted = stan + marginal_log_likelihood(route.quadrature, working) - route.surrogate(working)

    integrals = []
    for i in range(len(points)):
        levels = upper_levels(route.quadrature, hyper.take(np.full(3000, i)))
        cells = draw_cells(route.quadrature, levels, rng, float, lambda _: None)
        weighted[i] += special.logsumexp(cells.log_weight + cells.remainder(np.arange(3000)), b=1 / 3000)
        integrals.append(_integral(plain, route.quadrature.draw_events(cells.draws, rng)[0], rng))
    assert np.ptp(integrals) > 1
    assert np.std(weighted - integrals) < 0.06  # the integrals' own Monte Carlo error is up to 0.05
    assert np.std(stan - integrals) < 0.6


def _integral(plain, near, rng):
    """Of the plain density at one value of the hyperparameters, by importance sampling.

    In so many dimensions one point can take a tenth of a batch's weight, and then more batches are drawn.
    """
    log_weights = np.zeros(0)
    for _ in range(6):
        log_weights = np.append(log_weights, _log_weights(plain, near, rng))
        if efficiency(log_weights) * len(log_weights) > 400:
            break
    return special.logsumexp(log_weights, b=1 / len(log_weights))


def _log_weights(plain, near, rng, count=20_000):
    """`near` only shapes the Student-t proposal."""
    model, names = (
        plain.model,
        LEVELS[0 if plain.model.cells_vary else 2 : 6 if plain.model.shared_scale else 7],
    )
    x = np.vstack([np.log(near[name]) if name == "sigma" else near[name] for name in names])
    proposal = stats.multivariate_t(np.zeros(len(x)), np.corrcoef(x), df=30, seed=rng)
    standard = proposal.rvs(count)
    values = x.mean(1, keepdims=True) + x.std(1, keepdims=True) * standard.T
    draws = near.take(np.zeros(count, int))
    draws.update(
        zip(names, np.split(values, np.cumsum([len(near[name]) for name in names])[:-1]), strict=True)
    )
    log_jacobian = np.log(x.std(1)).sum()
    if not model.shared_scale:
        log_jacobian = log_jacobian + draws["sigma"].sum(0)
        draws["sigma"] = np.exp(draws["sigma"])
    return plain_density(plain, draws) + log_jacobian - proposal.logpdf(standard)
