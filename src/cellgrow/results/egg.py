"""An egg-area fit as a DataTree."""

import numpy as np
import xarray as xr

from cellgrow.inference.egg import EggFit
from cellgrow.lineages import Eggs
from cellgrow.models.egg import EggModel
from cellgrow.results.data import egg_data_groups
from cellgrow.results.groups import PRIOR_DRAWS, draws_group, predictive_draws, with_units


def egg_prior_groups(model: EggModel, eggs: Eggs, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    """What is known before any fit: the data, the prior and its predictions."""
    prior = model.draw_parameters(PRIOR_DRAWS, rng)
    count = predictive_draws(len(model.size))
    predicted = model.draw_sizes(prior["mu"][:count], prior["sigma"][:count], rng)
    groups = egg_data_groups(model, eggs) | {
        "prior": draws_group(
            {name: ("group", x[None]) for name, x in prior.items()}, {"group": model.groups}
        ),
        "prior_predictive": draws_group({"size": ("obs", predicted[None])}),
    }
    return with_units(groups, dict.fromkeys(("size", "mu", "sigma"), eggs.size_unit))


def egg_groups(model: EggModel, eggs: Eggs, fit: EggFit, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    coords = {"group": model.groups}
    mu, sigma = fit.draws["mu"], fit.draws["sigma"]
    some = slice(max(predictive_draws(len(model.size)) // len(mu), 1))
    log_prior = {name: ("group", model.priors[name].log_density(x)) for name, x in fit.draws.items()}
    groups = {
        "posterior": draws_group({name: ("group", x) for name, x in fit.draws.items()}, coords),
        "posterior_predictive": draws_group(
            {"size": ("obs", model.draw_sizes(mu[:, some], sigma[:, some], rng))}
        ),
        "sample_stats": draws_group({name: (None, x) for name, x in fit.stats.items()}),
    }
    return (
        with_units(groups, dict.fromkeys(("size", "mu", "sigma"), eggs.size_unit))
        | {"log_prior": draws_group(log_prior, coords)}
        | {"log_likelihood": draws_group({"size": ("obs", model.log_likelihood(mu, sigma))})}
        | egg_prior_groups(model, eggs, rng)
    )
