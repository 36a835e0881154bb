"""An egg-area fit as a DataTree."""

import numpy as np
import xarray as xr

from cellgrow.inference.egg import EggFit
from cellgrow.inference.programs import LOG_LIKELIHOOD, REPLICATES, PlainProgram
from cellgrow.lineages import Eggs
from cellgrow.models.egg import EggModel
from cellgrow.results.data import egg_data_groups
from cellgrow.results.edited import own_log_likelihood, own_parameters, own_replicates
from cellgrow.results.groups import PRIOR_DRAWS, Variables, draws_group, predictive_draws, with_units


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


def egg_groups(
    model: EggModel, eggs: Eggs, fit: EggFit, plain: PlainProgram, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    coords = {"group": model.groups}
    groups = (
        _from_the_program(model, eggs, fit, plain) if plain.edited else _from_the_model(model, eggs, fit, rng)
    )
    posterior: Variables = {name: ("group", x) for name, x in fit.draws.items()}
    groups["posterior"] = draws_group(
        posterior | own_parameters([fit.extras], {"group": [len(model.groups)]}), coords
    )
    groups["sample_stats"] = draws_group({name: (None, x) for name, x in fit.stats.items()})
    measured = {name: group for name, group in groups.items() if not name.startswith("log_")}
    return groups | with_units(measured, dict.fromkeys(("size", "mu", "sigma"), eggs.size_unit))


def _from_the_model(
    model: EggModel, eggs: Eggs, fit: EggFit, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    mu, sigma = fit.draws["mu"], fit.draws["sigma"]
    some = slice(max(predictive_draws(len(model.size)) // len(mu), 1))
    log_prior = {name: ("group", model.priors[name].log_density(x)) for name, x in fit.draws.items()}
    return egg_prior_groups(model, eggs, rng) | {
        "posterior_predictive": draws_group(
            {"size": ("obs", model.draw_sizes(mu[:, some], sigma[:, some], rng))}
        ),
        "log_prior": draws_group(log_prior, {"group": model.groups}),
        "log_likelihood": draws_group({"size": ("obs", model.log_likelihood(mu, sigma))}),
    }


def _from_the_program(model: EggModel, eggs: Eggs, fit: EggFit, plain: PlainProgram) -> dict[str, xr.Dataset]:
    groups, count = egg_data_groups(model, eggs), len(model.size)
    as_read = np.argsort(np.argsort(model.group, kind="stable"))  # Stan has the eggs sorted by group
    if LOG_LIKELIHOOD in fit.extras:
        values = own_log_likelihood(fit.extras, np.arange(count), plain.file_name)
        groups["log_likelihood"] = draws_group({"size": ("obs", values[..., as_read])})
    if REPLICATES in fit.extras:
        values = own_replicates(fit.extras, count, count, plain.file_name)
        groups["posterior_predictive"] = draws_group({"size": ("obs", values[..., as_read])})
    return groups
