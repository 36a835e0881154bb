"""A growth fit as a DataTree, in the user's units and labels. docs/results.md lists its contents."""

import numpy as np
import xarray as xr

from cellgrow.inference.growth.draws import ConditionFit, by_chain
from cellgrow.inference.programs import LOG_LIKELIHOOD, REPLICATES, PlainProgram
from cellgrow.models.growth.model import Draws
from cellgrow.models.growth.simulate import draw_parameters, draw_sizes
from cellgrow.models.growth.specify import GrowthSpec
from cellgrow.models.parameters import PARAMETERS, names_at
from cellgrow.results.data import growth_data_groups
from cellgrow.results.edited import own_log_likelihood, own_parameters, own_replicates
from cellgrow.results.groups import PRIOR_DRAWS, Variables, draws_group, predictive_draws, with_units

_MOST_EVENTS_IN_FULL_PRECISION = 300
_PRIOR_VALUES = 500_000  # events × draws
_SIZES_AT_ONCE = 100_000


def event_dtype(spec: GrowthSpec) -> type:
    """Single precision halves large results, and its seven digits are far finer than any event's sd."""
    few = sum(condition.series.n_events for condition in spec.conditions) <= _MOST_EVENTS_IN_FULL_PRECISION
    offset = any(c.series.resolution < 1e-8 * c.series.typical_size for c in spec.conditions)
    return np.float64 if few or offset else np.float32


def growth_prior_groups(spec: GrowthSpec, rng: np.random.Generator) -> dict[str, xr.Dataset]:
    """What is known before any fit: the data, the prior and its predictions."""
    groups = growth_data_groups(spec)
    sizes = groups["constant_data"].sizes
    n_draws = int(np.clip(_PRIOR_VALUES // sizes["event"], 50, PRIOR_DRAWS))
    drawn = [draw_parameters(each.series, each.model, n_draws, rng) for each in spec.conditions]
    some = np.arange(min(predictive_draws(sizes["obs"]), n_draws))
    groups["prior"] = _parameter_group(spec, drawn, 1, groups["constant_data"])
    groups["prior_predictive"] = draws_group({"size": ("obs", _replicates(spec, drawn, some, rng)[None])})
    return with_units(groups, units(spec))


def growth_groups(
    spec: GrowthSpec, fits: list[ConditionFit], plain: PlainProgram, rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    """Nothing is computed from the shipped model for a program that was edited."""
    groups = _from_the_program(spec, fits, plain) if plain.edited else _from_the_model(spec, fits, rng)
    constant, every = groups["constant_data"], [each.series for each in spec.conditions]
    lengths = {
        "event": [s.n_events for s in every],
        "cell": spec.cell_counts,
        "obs": [len(s.size) for s in every],
    }
    groups["posterior"] = _parameter_group(spec, [fit.draws for fit in fits], fits[0].chains, constant)
    if own := own_parameters([fit.extras for fit in fits], lengths):
        groups["posterior"].update(draws_group(own, constant.coords))
    groups["sample_stats"] = draws_group(sample_stats(fits), constant.coords)
    measured = {name: group for name, group in groups.items() if not name.startswith("log_")}
    return groups | with_units(measured, units(spec))


def units(spec: GrowthSpec) -> dict[str, str]:
    size, time = spec.tracks.size_unit, spec.tracks.time_unit
    of_kind = {"size": size, "rate": spec.law.rate_unit(size, time)}
    if spec.config.growth.noise_scale == "normal":
        of_kind["noise spread"] = size
    of_parameters = {name: of_kind[each.unit] for name, each in PARAMETERS.items() if each.unit in of_kind}
    return of_parameters | {"size": size} | dict.fromkeys(["time", "age", "frame_interval"], time)


def _from_the_model(
    spec: GrowthSpec, fits: list[ConditionFit], rng: np.random.Generator
) -> dict[str, xr.Dataset]:
    groups = growth_prior_groups(spec, rng)
    constant, chains = groups["constant_data"], fits[0].chains
    draws = fits[0].draws.n_draws // chains
    per_chain = min(max(predictive_draws(constant.sizes["obs"]) // chains, 1), draws)
    some = (draws * np.arange(chains)[:, None] + np.arange(per_chain)).ravel()
    replicates = _replicates(spec, [fit.draws for fit in fits], some, rng)
    groups["posterior_predictive"] = draws_group({"size": ("obs", replicates.reshape(chains, per_chain, -1))})

    log_priors = []
    for fit in fits:
        priors = fit.condition.model.priors
        log_priors.append(
            Draws(
                (name, priors[name].log_density(fit.draws[name]) if name in priors else fit.draws[name])
                for name in names_at("population", "hyper")
            )
        )
    groups["log_prior"] = _parameter_group(spec, log_priors, chains, constant)
    by_event = [by_chain(fit.log_likelihood, chains) for fit in fits if fit.log_likelihood is not None]
    groups["log_likelihood"] = draws_group({"size": ("event", _end_to_end(by_event))}, constant.coords)
    return groups


def _from_the_program(
    spec: GrowthSpec, fits: list[ConditionFit], plain: PlainProgram
) -> dict[str, xr.Dataset]:
    groups = growth_data_groups(spec)
    constant = groups["constant_data"]
    if LOG_LIKELIHOOD in fits[0].extras:
        parts = [own_log_likelihood(fit.extras, fit.condition.series.event, plain.file_name) for fit in fits]
        groups["log_likelihood"] = draws_group({"size": ("event", _end_to_end(parts))}, constant.coords)
    if REPLICATES in fits[0].extras:
        rows = constant.sizes["obs"]
        parts = [
            own_replicates(fit.extras, len(fit.condition.series.size), rows, plain.file_name) for fit in fits
        ]
        groups["posterior_predictive"] = draws_group({"size": ("obs", _end_to_end(parts))})
    return groups


def _end_to_end(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


def _parameter_group(spec: GrowthSpec, drawn: list[Draws], chains: int, constant: xr.Dataset) -> xr.Dataset:
    """All conditions' parameters, under the names and dimensions that users see."""
    variables: Variables = {}
    absent: dict[str, list[int]] = {}
    for name, parameter in PARAMETERS.items():
        public = spec.public_name(name)
        lacking = [i for i, each in enumerate(spec.conditions) if name not in each.model.priors]
        if parameter.level == "hyper" and len(lacking) == len(drawn):
            continue
        if public in variables or any(name not in draws for draws in drawn):
            continue
        parts = [by_chain(draws[name], chains) for draws in drawn]
        if parameter.level == "event":
            variables[public] = "event", _end_to_end(parts)
        elif public in names_at("cell"):
            if spec.has_cell_means:  # cells of one event each, beside lineages, take the population's means
                shapes = [(*parts[0].shape[:2], count) for count in spec.cell_counts]
                variables[public] = "cell", np.dstack(list(map(np.broadcast_to, parts, shapes)))
        elif len(drawn) > 1 or public in ("pop_a0", "pop_k", "gamma"):
            variables[public] = "condition", _end_to_end(parts)
            absent[public] = lacking
        else:
            variables[public] = None, parts[0][..., 0]
    group = draws_group(variables, constant.coords)
    for name, places in absent.items():
        if places:
            group[name].attrs["absent"] = np.array(places)
    return group


def _replicates(
    spec: GrowthSpec, drawn: list[Draws], some: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    parts = []
    for each, draws in zip(spec.conditions, drawn, strict=True):
        step = max(_SIZES_AT_ONCE // len(each.series.size), 1)
        batches = (draws.take(some[start : start + step]) for start in range(0, len(some), step))
        parts.append(np.vstack([draw_sizes(each.series, each.model, batch, rng) for batch in batches]))
    limit = np.finfo(np.float32).max  # a prior's wildest curves can overflow
    return np.clip(np.hstack(parts), -limit, limit).astype(np.float32)


def sample_stats(fits: list[ConditionFit]) -> Variables:
    """The conditions' runs taken as one: totals of what adds up, otherwise the worst."""
    combine = dict.fromkeys(("lp", "energy", "n_steps"), np.sum) | dict.fromkeys(
        ("step_size", "acceptance_rate"), np.min
    )
    stacked = {name: np.stack([fit.stats[name] for fit in fits], axis=-1) for name in fits[0].stats}
    stats: Variables = {name: (None, combine.get(name, np.max)(x, axis=-1)) for name, x in stacked.items()}
    if len(fits) > 1:
        stats["condition_energy"] = "condition", stacked["energy"]
    return stats
