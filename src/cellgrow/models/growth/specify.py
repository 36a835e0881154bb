"""From a config and its tracks to one model per condition: which levels there are, and the priors."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cellgrow.config import Config, nearest_names
from cellgrow.errors import InputError
from cellgrow.inference.growth.pilot import through_ends
from cellgrow.inference.growth.tangent import rate_scale
from cellgrow.lineages import Tracks
from cellgrow.models.growth.model import Model
from cellgrow.models.growth.series import Series
from cellgrow.models.laws import LAWS, Law
from cellgrow.models.overrides import checked_prior, user_priors
from cellgrow.models.priors import Prior

_LEAST_DRIFT_LIMIT = 10  # frames


@dataclass(frozen=True)
class Condition:
    """Conditions share nothing, so each is fitted alone."""

    name: str
    series: Series
    model: Model


@dataclass(frozen=True)
class GrowthSpec:
    """The conditions hold the kept events and rows of the tracks, in the tracks' order."""

    config: Config
    tracks: Tracks
    law: Law
    conditions: list[Condition]
    has_cell_means: bool
    notes: list[str]

    def public_name(self, name: str) -> str:
        """What users call a prior of the model."""
        if name == "mu_sigma" and self.config.growth.noise_scale == "shared":
            return "sigma"
        return name.replace("top_", "pop_" if self.config.growth.population else "mu_")


def law_named(config: Config, name: str) -> Law:
    if name not in LAWS:
        raise InputError(
            f"{config.where}: there is no growth law called {name!r}.", nearest_names(name, LAWS)
        )
    return LAWS[name]


def specify(config: Config, tracks: Tracks, law_name: str) -> GrowthSpec:
    law, growth = law_named(config, law_name), config.growth
    every = _split(tracks)
    cells_vary = growth.population and any(1 < series.n_cells < series.n_events for series in every.values())
    has_cell_means = (
        cells_vary or not growth.population or all(series.n_cells == 1 for series in every.values())
    )
    study = GrowthSpec(config, tracks, law, [], has_cell_means, [])

    for name, series in every.items():
        notes = _level_notes(series, cells_vary) if growth.population else []
        if not has_cell_means:
            series = replace(series, cell=0 * series.cell)
        if not growth.population or not series.born.any():
            series = replace(series, born=np.ones_like(series.born))
        # Drift slower than half an event cannot be told from that event's own a0 and k.
        slowest = max(np.median(series.duration) / series.interval / 2, _LEAST_DRIFT_LIMIT)
        drift_limit = float(np.exp(-1 / slowest))
        defaults = _default_priors(config, series, law, drift_limit)
        priors = _overridden(study, defaults)
        notes += _prior_notes(study, priors, defaults, cells_vary)
        absent = ("tau_a0", "tau_k") * (not cells_vary) + ("gamma",) * (not law.shaped)
        priors = {key: prior for key, prior in priors.items() if key not in absent}
        model = Model(law, priors, growth.noise_scale == "lognormal", drift_limit)
        study.conditions.append(Condition(name, series, model))
        study.notes.extend(f"{name}: {note}" if len(every) > 1 else note for note in notes)
    return study


def _level_notes(series: Series, cells_vary: bool) -> list[str]:
    notes = []
    if series.n_cells == 1:
        unknown = "lean on the priors of tau" if cells_vary else "describe that cell alone"
        notes.append(f"There is one cell, so pop_a0 and pop_k {unknown}.")
    elif not cells_vary:
        notes.append(
            "Each cell has one event, so there is no cell level: sigma_a0 and sigma_k hold all spread."
        )
    if not series.born.any():
        notes.append("No event starts at a birth, so a0 is the size when first seen.")
    return notes


def _prior_notes(
    study: GrowthSpec, priors: dict[str, Prior], defaults: dict[str, Prior], cells_vary: bool
) -> list[str]:
    """The user's priors that go unused, and those so far from the data that their units are in doubt."""
    given = [name for name in priors if priors[name] != defaults[name]]
    notes = [
        f"The prior for {name} is not used: there is no such level."
        for name in given
        if name.startswith("tau_") and not cells_vary
    ]
    for name in {"top_a0", "top_k"}.intersection(given):
        (centre, spread), (rough, leeway) = priors[name].outline, defaults[name].outline
        if abs(centre - rough) > 4 * spread + leeway / 2:
            notes.append(
                f"CHECK THE PRIOR {study.public_name(name)} = {priors[name]}: under the {study.law.name} "
                f"law the data put it near {rough:.3g}. Is its unit right? [priors.<law>] is for one law."
            )
    return sorted(notes)


def _split(tracks: Tracks) -> dict[str, Series]:
    kept = tracks.rows[tracks.rows["excluded"] == ""]
    event, time, size = (kept[column].to_numpy() for column in ("event", "time", "size"))
    every = {}
    for name, events in tracks.events[tracks.events["excluded"] == ""].groupby("condition", sort=False):
        rows = slice(*np.searchsorted(event, [events.index[0], events.index[-1] + 1]))
        _, first, n_frames = np.unique(event[rows], return_index=True, return_counts=True)
        age = time[rows] - np.repeat(time[rows][first], n_frames)
        interval = float(np.median(np.diff(age)[age[1:] > 0]))
        cell = pd.factorize(events["cell"])[0]
        every[str(name)] = Series(age, size[rows], n_frames, cell, events["born"].to_numpy(bool), interval)
    return every


def _default_priors(config: Config, series: Series, law: Law, drift_limit: float) -> dict[str, Prior]:
    """Weak, and on the data's own scale, so that a change of units changes nothing."""
    size = series.typical_size
    rates = [float(np.median(through_ends(series, law, gamma).k)) for gamma in range(1 + law.shaped)]
    rate = max(*np.abs(rates), np.log(2) * rate_scale(series, law))

    def with_mean(mean: float) -> Prior:
        return Prior("exponential", (1 / mean,), lower=0)

    priors = {
        "top_a0": Prior("normal", (size, size / 3)),
        "top_k": Prior("normal", (float(np.mean(rates)), rate / 2)),
        "sigma_a0": with_mean(size / 5),
        "sigma_k": with_mean(rate / 5),
        "mu_sigma": with_mean(size / 10),
        "gamma": Prior("normal", (0.5, 1.5)),
        "cut_a0": Prior("normal", (float(series.size.mean()), max(1.5 * float(series.size.std()), size / 4))),
    }
    growth = config.growth
    if growth.population:
        priors |= {"tau_a0": with_mean(size / 8), "tau_k": with_mean(rate / 8)}
    if growth.noise_scale != "shared":
        priors["sigma_sigma"] = with_mean(1 / 3 if growth.noise_scale == "lognormal" else size / 30)
    if growth.noise == "correlated":
        priors |= dict.fromkeys(("rho", "persistence"), Prior("beta", (1, 1), 0, drift_limit))
    return priors


def _overridden(study: GrowthSpec, defaults: dict[str, Prior]) -> dict[str, Prior]:
    config, priors = study.config, dict(defaults)
    keys = {study.public_name(name): name for name in defaults}
    if not any(LAWS[law].shaped for law in (*config.growth.laws, study.law.name) if law in LAWS):
        del keys["gamma"]
    # With a population, a prior for the cells' means is taken for the mean that they vary about.
    keys |= {"mu_a0": "top_a0", "mu_k": "top_k"}
    given = user_priors(config, keys, study.law.name)
    for key, text in given.items():
        name = keys[key]
        if key != study.public_name(name) and study.public_name(name) in given:
            problem = (
                f"[priors] {key} and {study.public_name(name)} are both priors for the population's mean."
            )
            raise InputError(f"{config.where}: {problem}", f"Remove {key}, or set population = false.")
        priors[name] = checked_prior(config, key, text, defaults[name].lower, defaults[name].upper)
    if priors["cut_a0"].family != "normal":
        raise InputError(
            f"{config.where}: [priors] cut_a0 must be normal.", 'Write it as "normal(mean, sd)".'
        )
    return priors
