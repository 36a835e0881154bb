"""The growth model run forward, from priors to sizes. It shares nothing with the Stan programs."""

from collections.abc import Mapping

import numpy as np
from scipy import special
from scipy.linalg import lapack

from cellgrow.errors import InputError
from cellgrow.models.growth.model import Draws, Model
from cellgrow.models.growth.noise import carry_over, drift_and_white
from cellgrow.models.growth.series import Series
from cellgrow.models.parameters import HYPERPARAMETERS

_MOST_REDRAWS = 2000


def draw_parameters(
    series: Series,
    model: Model,
    n_draws: int,
    rng: np.random.Generator,
    fixed: Mapping[str, float] | None = None,
) -> Draws:
    """Draws from the prior. `fixed` holds any of those that have a prior at a given value."""
    fixed = fixed or {}

    def draw(name: str) -> np.ndarray:
        highest_means = 1 if model.cells_vary else series.n_cells
        shape = (n_draws,) if name in HYPERPARAMETERS else (highest_means, n_draws)
        return np.full(shape, float(fixed[name])) if name in fixed else model.priors[name].draw(rng, shape)

    value = Draws(dict.fromkeys(HYPERPARAMETERS, np.zeros(n_draws)))
    value.update({name: draw(name) for name in model.priors if name != "cut_a0"})
    for _ in range(_MOST_REDRAWS):
        lowest, highest = model.persistence_range(value["rho"])
        beyond = value["persistence"] > highest + 1e-9
        if "persistence" not in fixed:
            beyond |= value["persistence"] < lowest
        if not model.correlated or not beyond.any():
            break
        value.update({name: np.where(beyond, draw(name), value[name]) for name in ("rho", "persistence")})
    else:
        problem = (
            f"rho + persistence × (1 − rho) must be below {model.drift_limit:.3f} for events of this length."
        )
        raise InputError(problem, "Lower the values or the priors of rho and persistence.")

    cells, events = (series.n_cells, n_draws), (series.n_events, n_draws)
    mu_a0 = rng.normal(value["pop_a0"], value["tau_a0"], cells)
    mu_k = rng.normal(value["pop_k"], value["tau_k"], cells)
    a0 = rng.normal(*model.a0_prior(series.born[:, None], mu_a0[series.cell], value["sigma_a0"]))
    k = rng.normal(mu_k[series.cell], value["sigma_k"])
    centre, spread = value["mu_sigma"], value["sigma_sigma"]
    if model.lognormal_scales or model.shared_scale:
        sigma = centre * np.exp(spread * rng.standard_normal(events))
    else:
        sigma = centre - spread * special.ndtri(rng.random(events) * special.ndtr(centre / spread))
    return value.plus(mu_a0=mu_a0, mu_k=mu_k, a0=a0, k=k, sigma=sigma)


def draw_sizes(series: Series, model: Model, draws: Draws, rng: np.random.Generator) -> np.ndarray:
    """Sizes at the series' own times: as (draw, row), or as rows alone for one draw of the parameters."""
    rho, persistence, gamma = (np.asarray(draws[name])[..., None] for name in ("rho", "persistence", "gamma"))
    a0, k, sigma = (draws[name].T[..., series.event] for name in ("a0", "k", "sigma"))
    drift, white = drift_and_white(rho, persistence)
    carry = carry_over(series, drift)
    fresh = np.sqrt(1 - carry**2) * rng.standard_normal(carry.shape)
    # wander[j] = carry[j] * wander[j - 1] + fresh[j], as one banded solve with the draws end to end.
    band = np.stack([np.ones(carry.size), -np.roll(carry.ravel(), -1)])
    wander = lapack.dtbtrs(band, fresh.reshape(-1, 1), uplo="L")[0].reshape(carry.shape)
    noise = np.sqrt(1 - white) * wander + np.sqrt(white) * rng.standard_normal(carry.shape)
    with np.errstate(over="ignore"):
        return model.law.size(a0, k, gamma, series.age) + sigma * noise
