"""The growth model run forward, from priors to sizes. It shares nothing with the Stan programs."""

from collections.abc import Mapping

import numpy as np
from scipy import special
from scipy.linalg import lapack

from cellgrow.errors import InputError
from cellgrow.models.growth.model import HYPER, Events, Model, Upper, curves
from cellgrow.models.growth.noise import carry_over, drift_and_white
from cellgrow.models.growth.series import Series

_MOST_REDRAWS = 2000


def draw_parameters(
    series: Series,
    model: Model,
    n_draws: int,
    rng: np.random.Generator,
    fixed: Mapping[str, float] | None = None,
) -> tuple[Upper, Events]:
    """Draws from the prior. `fixed` holds any of those that have a prior at a given value."""
    value = dict.fromkeys(HYPER, np.zeros(n_draws))

    def draw(name: str) -> np.ndarray:
        shape = (model.n_top(series), n_draws) if name.startswith("top_") else (n_draws,)
        return np.full(shape, fixed[name]) if fixed and name in fixed else model.priors[name].draw(rng, shape)

    value |= {name: draw(name) for name in model.priors}
    for _ in range(_MOST_REDRAWS):
        if not (beyond := value["rho"] > model.rho_ceiling(value["persistence"]) + 1e-9).any():
            break
        value |= {name: np.where(beyond, draw(name), value[name]) for name in ("rho", "persistence")}
    else:
        problem = (
            f"rho + persistence × (1 − rho) must be below {model.drift_limit:.3f} for events of this length."
        )
        raise InputError(problem, "Lower the values or the priors of rho and persistence.")

    cells, events = (series.n_cells, n_draws), (series.n_events, n_draws)
    mu_a0 = rng.normal(value["top_a0"], value["tau_a0"], cells)
    mu_k = rng.normal(value["top_k"], value["tau_k"], cells)
    a0 = rng.normal(*model.a0_prior(series.born[:, None], mu_a0[series.cell], value["sigma_a0"]))
    k = rng.normal(mu_k[series.cell], value["sigma_k"])
    centre, spread = value["mu_sigma"], value["sigma_sigma"]
    if model.lognormal_scales or model.shared_scale:
        sigma = centre * np.exp(spread * rng.standard_normal(events))
    else:
        sigma = centre - spread * special.ndtri(rng.random(events) * special.ndtr(centre / spread))
    hyper = np.array([value[name] for name in HYPER])
    return Upper(hyper, value["top_a0"], value["top_k"], mu_a0, mu_k), Events(a0, k, sigma)


def draw_sizes(
    series: Series, model: Model, hyper: np.ndarray, events: Events, rng: np.random.Generator
) -> np.ndarray:
    """Sizes at the series' own times, for one draw of the parameters."""
    rho, persistence, gamma = hyper[:3]
    drift, white = drift_and_white(rho, persistence)
    carry = carry_over(series, float(drift))
    fresh = np.sqrt(1 - carry**2) * rng.standard_normal(len(carry))
    # wander[j] = carry[j] * wander[j - 1] + fresh[j], as one banded solve.
    band = np.stack([np.ones_like(carry), -np.roll(carry, -1)])
    wander = lapack.dtbtrs(band, fresh[:, None], uplo="L")[0][:, 0]
    noise = np.sqrt(1 - white) * wander + np.sqrt(white) * rng.standard_normal(len(carry))
    with np.errstate(over="ignore"):
        return curves(series, model.law, events.a0, events.k, gamma) + events.sigma[series.event] * noise
