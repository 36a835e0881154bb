"""The rate model's groups of a result: writing them, and reading one condition's part back."""

import json
from collections.abc import Mapping

import numpy as np
import xarray as xr

from cellgrow.inference.rates.quantities import CURVE_DRAWS, Curve, Rates
from cellgrow.lineages import Tracks
from cellgrow.results.groups import draws_group, with_units
from cellgrow.results.reader import FittedCondition

POSTERIOR, STATS, ESTIMATES = "rate_posterior", "rate_sample_stats", "rate_estimates"
_CURVES = {"profile": "age_knot", "trend": "time_knot"}


def rate_groups(tracks: Tracks, fits: Mapping[str, Rates]) -> dict[str, xr.Dataset]:
    """`fits` has the conditions that have a rate model, by name."""
    events = tracks.events[tracks.events["excluded"] == ""]
    names = list(dict.fromkeys(events["condition"]))
    every = [fits.get(name) for name in names]
    posterior = _by_condition([fit.draws if fit else {} for fit in every], names)
    effects = [(i, name, x) for i, fit in enumerate(every) if fit for name, x in fit.effects.items()]
    if effects:
        owner, label, draws = zip(*effects, strict=True)
        posterior["effect"] = ("chain", "draw", "covariate"), np.stack(draws, axis=-1).astype(np.float32)
        sds = [fits[names[i]].covariate_sds[name] for i, name, _ in effects]
        posterior.coords.update(
            {
                "covariate": np.array(label),
                "effect_condition": ("covariate", list(owner)),
                "covariate_sd": ("covariate", sds),
            }
        )

    posterior.attrs["covariates"] = json.dumps(tracks.covariates)

    estimates = xr.Dataset(coords={"condition": names})
    rows_per_event = np.bincount(tracks.rows["event"][tracks.rows["excluded"] == ""])[events.index]
    for kind, dimension, weights in (
        ("frame", "obs", rows_per_event),
        ("cycle", "event", np.ones(len(events))),
    ):
        parts = [
            getattr(fit, f"{kind}_rate")
            if fit
            else np.full((2, int(weights[events["condition"] == name].sum())), np.nan)
            for name, fit in zip(names, every, strict=True)
        ]
        mean, sd = np.hstack(parts).astype(np.float32)
        estimates[f"{kind}_rate"], estimates[f"{kind}_rate_sd"] = (dimension, mean), (dimension, sd)
    for name, knot in _CURVES.items():
        positions, draws = _padded([getattr(fit, name) if fit else None for fit in every])
        estimates[f"{name}_position"] = ("condition", knot), positions
        estimates[name] = ("condition", "curve_draw", knot), draws

    groups = {POSTERIOR: posterior, ESTIMATES: estimates}
    if any(fit.stats for fit in fits.values()):
        groups[STATS] = _by_condition([fit.stats if fit else {} for fit in every], names)
    per_time = ["mean_rate", "rate_sd", "fluctuation_sd", "cycle_sd", "lineage_sd", "profile_sd", "trend_sd"]
    per_time += ["profile", "trend", "frame_rate", "frame_rate_sd", "cycle_rate", "cycle_rate_sd"]
    time, size = tracks.time_unit or "time", tracks.size_unit or "size"
    units = dict.fromkeys(per_time, f"1/{time}") | dict.fromkeys(
        ("memory", "error_memory", "trend_position"), time
    )
    return with_units(groups, units | {"speed": f"{size}/{time}"})


def _by_condition(draws: list[dict[str, np.ndarray]], conditions: list[str]) -> xr.Dataset:
    """What a condition lacks is 0, and the attribute `absent` lists the positions of such conditions."""
    examples = {name: values for own in draws for name, values in own.items()}
    variables = {
        name: ("condition", np.stack([own.get(name, np.zeros_like(example)) for own in draws], axis=-1))
        for name, example in examples.items()
    }
    group = draws_group(variables, {"condition": conditions})
    for name in examples:
        if absent := [i for i, own in enumerate(draws) if name not in own]:
            group[name].attrs["absent"] = absent
    return group


def _padded(curves: list[Curve | None]) -> tuple[np.ndarray, np.ndarray]:
    most = max([1, *(len(curve.positions) for curve in curves if curve)])
    positions = np.full((len(curves), most), np.nan)
    draws = np.full((len(curves), CURVE_DRAWS, most), np.nan, np.float32)
    for i, curve in enumerate(curves):
        if curve:
            positions[i, : len(curve.positions)], draws[i, :, : len(curve.positions)] = (
                curve.positions,
                curve.draws,
            )
    return positions, draws


def has_rates(tree: xr.DataTree) -> bool:
    return POSTERIOR in tree.children


def named_covariates(tree: xr.DataTree) -> list[str]:
    return json.loads(tree[POSTERIOR].attrs.get("covariates", "[]"))


def covariate_sds(tree: xr.DataTree) -> dict[str, float]:
    """For each effect, its covariate's sd within a unit, averaged over the units."""
    posterior = tree[POSTERIOR].variables
    if "covariate_sd" not in posterior:
        return {}
    effect, sd = posterior["covariate"].values, posterior["covariate_sd"].values
    return {str(name): float(sd[effect == name].mean()) for name in set(effect)}


def stored_draws(condition: FittedCondition) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Its draws and its covariates' effects, with the chains end to end. Empty if it has no rate model."""
    if not has_rates(condition.tree):
        return {}, {}
    posterior, position = condition.tree[POSTERIOR].variables, condition.constant("event_condition")[0]
    draws = {
        str(name): values.values[..., position].ravel()
        for name, values in posterior.items()
        if values.dims[1:] == ("draw", "condition")
        and position not in np.atleast_1d(values.attrs.get("absent", []))
    }
    own = np.flatnonzero(posterior["effect_condition"].values == position) if "effect" in posterior else []
    return draws, {
        str(posterior["covariate"].values[i]): posterior["effect"].values[..., i].ravel().astype(float)
        for i in own
    }


def read_rates(condition: FittedCondition) -> Rates:
    """Of a result that `has_rates`."""
    estimates, position = condition.tree[ESTIMATES].variables, condition.constant("event_condition")[0]

    def curve(name: str) -> Curve:
        positions = estimates[f"{name}_position"].values[position]
        used = np.isfinite(positions)
        return Curve(positions[used], estimates[name].values[position][:, used].astype(float))

    def mean_and_sd(name: str, own: slice) -> np.ndarray:
        return np.array([estimates[each].values[own] for each in (name, f"{name}_sd")], dtype=float)

    frames, cycles = mean_and_sd("frame_rate", condition.rows), mean_and_sd("cycle_rate", condition.events)
    return Rates(*stored_draws(condition), curve("profile"), curve("trend"), frames, cycles, {}, [], {})
