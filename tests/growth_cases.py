"""Small growth problems, and their densities written the slow, plain way with SciPy."""

import numpy as np
from fits import growth_config
from scipy import stats

from cellgrow.config import load_config
from cellgrow.inference.growth.compress import compress
from cellgrow.inference.growth.pilot import sketch_posterior
from cellgrow.models.growth.model import HYPER
from cellgrow.workflows.jobs import plan_jobs


def condition_of(table, law="exponential", growth=None, **sections):
    config = growth_config(growth) | {"quality": {"exclude": False}} | sections
    return plan_jobs(load_config(config), table, [law])[0].model.conditions[0]


def compressed_sketch(condition, seed=0):
    sketch = sketch_posterior(condition.series, condition.model, np.random.default_rng(seed))
    return compress(condition.series, condition.model, sketch), sketch


def correlation(age, interval, rho, persistence):
    lag = np.abs(age[:, None] - age) / interval
    drift = rho + persistence * (1 - rho)
    return np.where(lag == 0, 1, rho / drift * drift**lag) if rho else np.eye(len(age))


def plain_law(name, a0, k, gamma, age):
    if name == "flexible":
        return a0 * (1 + (np.exp(gamma * k * age) - 1) / gamma)
    return a0 + k * age if name == "linear" else a0 * np.exp(k * age)


def plain_likelihood(condition, event, hyper, a0, k, sigma):
    """Of one event's raw rows; a0, k and sigma broadcast."""
    series, (rho, persistence, gamma) = condition.series, hyper[:3]
    age, size = series.age[series.event == event], series.size[series.event == event]
    a0, k, sigma = (np.asarray(x)[..., None] for x in (a0, k, sigma))
    standard = (size - plain_law(condition.model.law.name, a0, k, gamma, age)) / sigma
    normal = stats.multivariate_normal(cov=correlation(age, series.interval, rho, persistence))
    return normal.logpdf(standard) - len(age) * np.log(sigma[..., 0])


def plain_joint(condition, event, upper, a0, k, sigma):
    """The likelihood times the event's priors, at one draw of the upper levels."""
    model, value, cell = (
        condition.model,
        dict(zip(HYPER, upper.hyper, strict=True)),
        condition.series.cell[event],
    )
    birth = (
        (upper.mu_a0[cell], value["sigma_a0"])
        if condition.series.born[event]
        else model.priors["cut_a0"].arguments
    )
    density = stats.norm.logpdf(a0, *birth) + stats.norm.logpdf(k, upper.mu_k[cell], value["sigma_k"])
    centre, spread = value["mu_sigma"], value["sigma_sigma"]
    if model.lognormal_scales:
        density = density + stats.lognorm.logpdf(sigma, spread, scale=centre)
    elif not model.shared_scale:
        density = density + stats.truncnorm.logpdf(sigma, -centre / spread, np.inf, centre, spread)
    return density + plain_likelihood(condition, event, upper.hyper, a0, k, sigma)
