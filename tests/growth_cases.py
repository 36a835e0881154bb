"""Small growth problems, and their densities written the slow, plain way with SciPy."""

import numpy as np
from fits import growth_config
from scipy import stats

from cellgrow.config import load_config
from cellgrow.inference.growth.compress import compress
from cellgrow.inference.growth.pilot import pilot_draws
from cellgrow.workflows.jobs import plan_jobs


def condition_of(table, law="exponential", growth=None, **sections):
    config = growth_config(growth) | {"quality": {"exclude": False}} | sections
    return plan_jobs(load_config(config), table, [law])[0].model.conditions[0]


def compressed_pilot(condition, seed=0):
    pilot = pilot_draws(condition.series, condition.model, np.random.default_rng(seed))
    return compress(condition.series, condition.model, pilot), pilot


def correlation(age, interval, rho, persistence):
    lag = np.abs(age[:, None] - age) / interval
    drift = rho + persistence * (1 - rho)
    return np.where(lag == 0, 1, rho / drift * drift**lag) if rho else np.eye(len(age))


def scipy_likelihood(condition, event, draw, a0, k, sigma):
    """Of one event's raw rows; a0, k and sigma broadcast."""
    series = condition.series
    age, size = series.age[series.event == event], series.size[series.event == event]
    a0, k, sigma = (np.asarray(x)[..., None] for x in (a0, k, sigma))
    standard = (size - condition.model.law.size(a0, k, draw["gamma"], age)) / sigma
    normal = stats.multivariate_normal(
        cov=correlation(age, series.interval, draw["rho"], draw["persistence"])
    )
    return normal.logpdf(standard) - len(age) * np.log(sigma[..., 0])


def scipy_event(condition, event, draw, a0, k, sigma):
    """The likelihood times the event's priors, at one draw of the upper levels."""
    model, cell = condition.model, condition.series.cell[event]
    born = condition.series.born[event]
    birth = (draw["mu_a0"][cell], draw["sigma_a0"]) if born else model.priors["cut_a0"].arguments
    density = stats.norm.logpdf(a0, *birth) + stats.norm.logpdf(k, draw["mu_k"][cell], draw["sigma_k"])
    centre, spread = draw["mu_sigma"], draw["sigma_sigma"]
    if not model.shared_scale and model.lognormal_scales:
        density = density + stats.lognorm.logpdf(sigma, spread, scale=centre)
    elif not model.shared_scale:
        density = density + stats.truncnorm.logpdf(sigma, -centre / spread, np.inf, centre, spread)
    return density + scipy_likelihood(condition, event, draw, a0, k, sigma)


def scipy_model(condition, draw):
    """The joint density of the data and every parameter, at one draw."""
    model, total = condition.model, 0.0
    for name, prior in model.priors.items():
        total += 0 if name == "cut_a0" else prior.log_density(draw[name]).sum()
    for name in ("a0", "k") if model.cells_vary else ():
        total += stats.norm.logpdf(draw[f"mu_{name}"], draw[f"pop_{name}"], draw[f"tau_{name}"]).sum()
    own = zip(draw["a0"], draw["k"], draw["sigma"], strict=True)
    return total + sum(scipy_event(condition, event, draw, *values) for event, values in enumerate(own))
