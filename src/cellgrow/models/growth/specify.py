"""From a config and its tracks to one model per condition: which parts it has, and the priors."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cellgrow.config import Config, GrowthConfig, nearest_names
from cellgrow.errors import InputError
from cellgrow.lineages import Tracks
from cellgrow.models.growth.model import Model, rate_scale, through_ends
from cellgrow.models.growth.series import Series
from cellgrow.models.laws import LAWS, Law
from cellgrow.models.overrides import checked_prior, user_priors
from cellgrow.models.parameters import PARAMETERS, DataScales
from cellgrow.models.priors import Prior

_LEAST_DRIFT_LIMIT = 10  # frames
_FEW_CELLS = 8
_FEW_REPEATS = 2.5  # in the cell of a typical event
_CELL_LEVEL = ("tau_a0", "tau_k")
_CORRELATION = ("rho", "persistence")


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
    # Per condition. Where each cell has one event, its series takes them all as the events of one cell.
    cell_counts: list[int]
    notes: list[str]

    @property
    def has_cell_means(self) -> bool:
        """Whether cells have means of their own, in any condition that has several; or all have just one."""
        return any(each.series.n_cells > 1 for each in self.conditions) or max(self.cell_counts) == 1

    def public_name(self, name: str) -> str:
        """What users call a parameter or a prior of the model."""
        if name == "mu_sigma" and self.config.growth.noise_scale == "shared":
            return "sigma"
        return name if self.config.growth.population else name.replace("pop_", "mu_")


def law_named(config: Config, name: str) -> Law:
    if name not in LAWS:
        raise InputError(
            f"{config.where}: there is no growth law called {name!r}.", nearest_names(name, LAWS)
        )
    return LAWS[name]


def specify(config: Config, tracks: Tracks, law_name: str) -> GrowthSpec:
    law, growth = law_named(config, law_name), config.growth
    every = _split(tracks)
    spec = GrowthSpec(config, tracks, law, [], [series.n_cells for series in every.values()], [])
    for name, series in every.items():
        absent, notes = _unidentified(series, growth)
        if growth.population and "tau_k" in absent:
            series = replace(series, cell=np.zeros_like(series.cell))
        if not growth.population or not series.born.any():
            series = replace(series, born=np.ones_like(series.born))
        # Drift slower than half an event cannot be told from that event's own a0 and k.
        slowest = max(np.median(series.duration) / series.interval / 2, _LEAST_DRIFT_LIMIT)
        drift_limit = float(np.exp(-1 / slowest))
        defaults = _default_priors(growth, series, law, drift_limit)
        priors = _overridden(spec, defaults)
        notes += _prior_notes(spec, priors, defaults, absent)
        if not law.shaped:
            absent.add("gamma")
        priors = {key: prior for key, prior in priors.items() if key not in absent}
        model = Model(
            law,
            priors,
            growth.noise_scale == "lognormal",
            drift_limit,
            _seldom_repeated(series) if "tau_k" in priors else (),
        )
        spec.conditions.append(Condition(name, series, model))
        spec.notes.extend(f"{name}: {note}" if len(every) > 1 else note for note in notes)
    return spec


def _unidentified(series: Series, growth: GrowthConfig) -> tuple[set[str], list[str]]:
    """The hyperparameters that these events cannot tell, which drop out; and sentences that say so."""
    absent: set[str] = set()
    notes = []
    if growth.population and series.n_cells == 1:
        absent.update(_CELL_LEVEL)
        notes.append("There is one cell, so pop_a0 and pop_k describe that cell alone.")
    elif growth.population and series.n_cells == series.n_events:
        absent.update(_CELL_LEVEL)
        notes.append(
            "Each cell has one event, so there is no cell level: sigma_a0 and sigma_k hold all spread."
        )
    if growth.population and not series.born.any():
        notes.append("No event starts at a birth, so a0 is the size when first seen.")
    # An event's curve takes two frames. Its noise shows in a third, and that noise's correlation in a fourth.
    if growth.noise == "correlated" and series.n_frames.max() < 4:
        absent.update(_CORRELATION)
        notes.append("No event has four frames, so the noise is taken as independent.")
    if growth.noise_scale != "shared" and series.n_frames.max() < 3:
        absent.add("sigma_sigma")
        notes.append("No event has three frames, so all share one sigma, which is hard to tell from sigma_k.")
    return absent, notes


def _seldom_repeated(series: Series) -> tuple[str, ...]:
    if series.n_cells < _FEW_CELLS:  # then tau is too vague for the total to be well known
        return ()
    counts = {"a0": series.by_cell(series.born.astype(float)), "k": np.bincount(series.cell)}
    return tuple(name for name, count in counts.items() if np.average(count, weights=count) < _FEW_REPEATS)


def _prior_notes(
    spec: GrowthSpec, priors: dict[str, Prior], defaults: dict[str, Prior], absent: set[str]
) -> list[str]:
    """The user's priors that go unused, and those so far from the data that their units are in doubt."""
    given = {name for name in priors if priors[name] != defaults[name]}
    notes = [f"The prior for {name} is not used: the model has no such part here." for name in given & absent]
    for name in given & {"pop_a0", "pop_k"}:
        centre, spread = priors[name].normal_approximation
        rough, leeway = defaults[name].normal_approximation
        if abs(centre - rough) > 4 * spread + leeway / 2:
            notes.append(
                f"CHECK THE PRIOR {spec.public_name(name)} = {priors[name]}: under the {spec.law.name} "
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


def _default_priors(growth: GrowthConfig, series: Series, law: Law, drift_limit: float) -> dict[str, Prior]:
    """For all that the settings ask for. They are weak, and on the data's own scale."""
    size = series.typical_size
    rates = [float(np.median(through_ends(series, law, gamma)[1])) for gamma in range(1 + law.shaped)]
    scales = DataScales(
        size,
        rate=float(np.mean(rates)),
        rate_spread=max(*np.abs(rates), np.log(2) * rate_scale(series, law)),
        noise_spread=1 / 3 if growth.noise_scale == "lognormal" else size / 30,
    )
    switched_off: list[str] = []
    if not growth.population:
        switched_off += _CELL_LEVEL
    if growth.noise == "independent":
        switched_off += _CORRELATION
    if growth.noise_scale == "shared":
        switched_off.append("sigma_sigma")
    priors = {
        name: replace(
            parameter.default_prior(scales),
            lower=parameter.lower,
            upper=drift_limit if name in _CORRELATION else parameter.upper,
        )
        for name, parameter in PARAMETERS.items()
        if parameter.default_prior and name not in switched_off
    }
    any_size = (float(series.size.mean()), max(1.5 * float(series.size.std()), size / 4))
    return priors | {"cut_a0": Prior("normal", any_size)}


def _overridden(spec: GrowthSpec, defaults: dict[str, Prior]) -> dict[str, Prior]:
    config, priors = spec.config, dict(defaults)
    keys = {spec.public_name(name): name for name in defaults}
    if not any(LAWS[law].shaped for law in (*config.growth.laws, spec.law.name) if law in LAWS):
        del keys["gamma"]
    # With a population, a prior for the cells' means is taken for the mean that they vary about.
    keys |= {"mu_a0": "pop_a0", "mu_k": "pop_k"}
    given = user_priors(config, keys, spec.law.name)
    for key, text in given.items():
        name = keys[key]
        if key != spec.public_name(name) and spec.public_name(name) in given:
            problem = (
                f"[priors] {key} and {spec.public_name(name)} are both priors for the population's mean."
            )
            raise InputError(f"{config.where}: {problem}", f"Remove {key}, or set population = false.")
        priors[name] = checked_prior(config, key, text, defaults[name].lower, defaults[name].upper)
    if priors["cut_a0"].family != "normal":
        raise InputError(
            f"{config.where}: [priors] cut_a0 must be normal.", 'Write it as "normal(mean, sd)".'
        )
    return priors
