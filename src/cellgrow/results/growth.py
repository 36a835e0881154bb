"""A growth fit as a DataTree, in the user's units and labels. docs/results.md lists its contents."""

import numpy as np
import xarray as xr

from cellgrow.inference.growth.draws import ConditionFit, by_chain, named_draws
from cellgrow.models.growth.model import Events, Upper
from cellgrow.models.growth.simulate import draw_parameters, draw_sizes
from cellgrow.models.growth.specify import GrowthSpec
from cellgrow.results.data import growth_data_groups
from cellgrow.results.groups import PRIOR_DRAWS, draws_group, predictive_draws, with_units

type Variables = dict[str, tuple[str | None, np.ndarray]]

_MOST_EVENTS_IN_FULL_PRECISION = 300
_PRIOR_VALUES = 500_000  # events × draws


def event_dtype(study: GrowthSpec) -> type:
    """Single precision halves large results, and its seven digits are far finer than any event's sd."""
    few = sum(condition.series.n_events for condition in study.conditions) <= _MOST_EVENTS_IN_FULL_PRECISION
    offset = any(c.series.resolution < 1e-8 * c.series.typical_size for c in study.conditions)
    return np.float64 if few or offset else np.float32


def growth_prior_groups(study: GrowthSpec, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    """What is known before any fit: the data, the prior and its predictions."""
    groups = growth_data_groups(study)
    sizes = groups["constant_data"].sizes
    n_draws = int(np.clip(_PRIOR_VALUES // sizes["event"], 50, PRIOR_DRAWS))
    drawn = [draw_parameters(c.series, c.model, n_draws, rng) for c in study.conditions]
    named = [
        named_draws(condition, *draws, chains=1)
        for condition, draws in zip(study.conditions, drawn, strict=True)
    ]
    some = np.arange(min(predictive_draws(sizes["obs"]), n_draws))
    groups["prior"] = draws_group(_joined(study, named), groups["constant_data"].coords)
    groups["prior_predictive"] = draws_group({"size": ("obs", _replicates(study, drawn, some, rng)[None])})
    return with_units(groups, units(study))


def growth_groups(
    study: GrowthSpec, fits: list[ConditionFit], rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    groups = growth_prior_groups(study, rng)
    coords, chains, draws = groups["constant_data"].coords, fits[0].chains, fits[0].draws
    per_chain = min(max(predictive_draws(groups["constant_data"].sizes["obs"]) // chains, 1), draws)
    some = (draws * np.arange(chains)[:, None] + np.arange(per_chain)).ravel()
    replicates = _replicates(study, [(fit.upper, fit.events) for fit in fits], some, rng)
    posteriors = [fit.posterior() for fit in fits]
    groups["posterior"] = draws_group(_joined(study, posteriors), coords)
    groups["posterior_predictive"] = draws_group({"size": ("obs", replicates.reshape(chains, per_chain, -1))})
    with_units(groups, units(study))

    log_priors = [
        {
            name: prior.log_density(posterior[name])
            for name, prior in fit.condition.model.priors.items()
            if name in posterior
        }
        for fit, posterior in zip(fits, posteriors, strict=True)
    ]
    by_event = [by_chain(fit.log_likelihood, chains) for fit in fits]
    groups["log_prior"] = draws_group(_joined(study, log_priors), coords)
    groups["log_likelihood"] = draws_group({"size": ("event", _end_to_end(by_event))}, coords)
    groups["sample_stats"] = draws_group(_sample_stats(fits), coords)
    return groups


def units(study: GrowthSpec) -> dict[str, str]:
    size, time = study.tracks.size_unit, study.tracks.time_unit
    sizes = ["size", "a0", "mu_a0", "pop_a0", "sigma_a0", "tau_a0", "sigma", "mu_sigma"]
    sizes += ["sigma_sigma"] * (study.config.growth.noise_scale == "normal")
    return (
        dict.fromkeys(sizes, size)
        | dict.fromkeys(["k", "mu_k", "pop_k", "sigma_k", "tau_k"], study.law.rate_unit(size, time))
        | dict.fromkeys(["time", "age", "frame_interval"], time)
    )


def _end_to_end(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def _joined(study: GrowthSpec, conditions: list[dict[str, np.ndarray]]) -> Variables:
    """All conditions' parameters, under the names and dimensions that users see."""
    variables: Variables = {}
    for name in conditions[0]:
        public, values = study.public_name(name), _end_to_end([condition[name] for condition in conditions])
        if name in ("a0", "k", "sigma"):
            variables[public] = "event", values
        elif public in ("mu_a0", "mu_k"):
            if study.has_cell_means:
                variables[public] = "cell", values
        elif len(conditions) > 1 or public in ("pop_a0", "pop_k", "gamma"):
            variables[public] = "condition", values
        else:
            variables[public] = None, values[..., 0]
    return variables


def _replicates(
    study: GrowthSpec, drawn: list[tuple[Upper, Events]], some: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    parts = [
        [draw_sizes(c.series, c.model, upper.hyper[:, i], events.take(i), rng) for i in some]
        for c, (upper, events) in zip(study.conditions, drawn, strict=True)
    ]
    limit = np.finfo(np.float32).max  # a prior's wildest curves can overflow
    return np.clip(np.hstack(parts), -limit, limit).astype(np.float32)


def _sample_stats(fits: list[ConditionFit]) -> Variables:
    """The conditions' runs taken as one: totals of what adds up, otherwise the worst."""
    combine = dict.fromkeys(("lp", "energy", "n_steps"), np.sum) | dict.fromkeys(
        ("step_size", "acceptance_rate"), np.min
    )
    stacked = {name: np.stack([fit.stats[name] for fit in fits], axis=-1) for name in fits[0].stats}
    stats: Variables = {name: (None, combine.get(name, np.max)(x, axis=-1)) for name, x in stacked.items()}
    if len(fits) > 1:
        stats["condition_energy"] = "condition", stacked["energy"]
    return stats
