"""The `rates` verb: the rate model's answers, by condition, age, size, time, cycle or frame."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis.rate_curves import curve_rows
from cellgrow.analysis.rate_doses import dose_rows
from cellgrow.analysis.rate_features import GrowthPattern, law_of
from cellgrow.analysis.rate_words import law_clause, rate_sentences
from cellgrow.analysis.replicates import CORRELATION, NOT_NEGATIVE, UNBOUNDED, interval, pool
from cellgrow.analysis.reuse import reused
from cellgrow.config import nearest_names
from cellgrow.engine.progress import progress
from cellgrow.errors import InputError
from cellgrow.inference.rates.quantities import differs_from_zero
from cellgrow.models.rates.covariates import BETWEEN_FAMILIES
from cellgrow.results.findings import Findings
from cellgrow.results.rates import covariate_sds, has_rates, named_covariates, read_rates, stored_draws
from cellgrow.results.reader import (
    FittedCondition,
    about,
    any_law,
    cautions,
    design,
    fitted_conditions,
    is_simulated,
    one_result,
    result_name,
)
from cellgrow.results.spreadsheet import is_replaceable, write_csv
from cellgrow.results.store import Result

BY = ("condition", "age", "size", "time", "cycle", "frame")
_SDS = 1.96
# The quantities that vary between replicates by factors, and their units.
_POSITIVE = {
    "mean rate": "1/{time}",
    "speed": "{size}/{time}",
    "rate cv": "",
    "lineage cv": "",
    "fluctuation cv": "",
    "memory": "{time}",
    "white error": "",
    "slow error": "",
}
RATE_BOUNDS = {name: NOT_NEGATIVE for name in _POSITIVE if name not in ("mean rate", "speed")}
RATE_BOUNDS["inheritance"] = CORRELATION


@progress("summarising the growth rates")
def rates(
    result: Result | Iterable[Result],
    by: str = "condition",
    out: str | os.PathLike[str] | None = None,
    force: bool = False,
) -> Findings:
    """Growth rates from the rate model, which assumes no law of growth.

    Parameters
    ----------
    result : path, result, or what `sample` returns
        Every law's result holds the same rate model.
    by : {"condition", "age", "size", "time", "cycle", "frame"}
        One row for each quantity of each condition, for each point of a curve, or for each cycle or frame.
    out : path, optional
        A CSV file to write the rows to. Only an earlier table of the same kind is replaced.
    force : bool
        Replace any file at `out`.

    Returns
    -------
    Findings
        `condition`, `estimate`, and its 95% interval `low` to `high`; rates are relative, per unit of time.
        Further columns are `quantity` and `unit`; or `age`, `size` or `time`; or `replicate`, `cell` and
        `event`, with `time` and `size` for frames. By condition, `attrs["sentences"]` has the findings.

    Examples
    --------
    >>> fits = cellgrow.sample("mine.toml")
    >>> cellgrow.rates(fits, by="age").plot("age", "estimate")
    """
    if by not in BY:
        raise InputError(f"Rates cannot be given by {by!r}.", nearest_names(by, BY))
    tree = one_result(any_law(result), growth_only="growth rates")
    if not has_rates(tree):
        raise InputError(
            f"{result_name(tree)} was fitted without the rate model.",
            "Set rates = true under [growth], and fit it again with `cellgrow sample`.",
        )
    units, notes = fitted_conditions(tree), cautions(tree)
    more: dict[str, Any] = {}
    if by == "condition":
        rows, more = _quantities(tree, units), {"sentences": _sentences(tree)}
        count = len(more["sentences"])
        notes += [about(name, count, each) for name, own in more["sentences"].items() for each in own]
        notes += _covariate_notes(tree, rows) + _effects_of_fewer_replicates(tree, units)
    elif by in ("cycle", "frame"):
        rows = _by_cycle_or_frame(tree, units, by)
    else:
        rows = curve_rows(tree, units, by)
        if rows.empty:
            notes.append(f"These data have too few frames to show how the rate depends on {by}.")
    if out is not None:
        if not force and not is_replaceable(Path(out), list(rows.columns), at_least="high"):
            raise InputError(
                f"{out} exists, and is not cellgrow's table of rates by {by}, so it was left alone.",
                "Choose another name, or replace it with --force.",
            )
        write_csv(rows, Path(out))
        notes.append(f"Written to {out}.")
    return Findings.of(rows, notes, simulated=is_simulated(tree), **more)


def growth_in_words(tree: xr.DataTree) -> dict[str, list[str]]:
    """By condition, the rate model's sentences, that on the law first. Empty without the rate model."""
    said = _sentences(tree) if has_rates(tree) else {}
    return {name: sentences for name, sentences in said.items() if sentences}


def rate_draws(condition: FittedCondition) -> dict[str, np.ndarray]:
    """Draws of each quantity that the design shows in one unit; none if there is no rate model."""
    return named_draws(*stored_draws(condition))


def named_draws(stored: dict[str, np.ndarray], effects: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    if not stored:
        return {}
    mean = np.abs(stored["mean_rate"])
    names = {
        "mean rate": "mean_rate",
        "speed": "speed",
        "rate cv": "rate_sd",
        "lineage cv": "lineage_sd",
        "inheritance": "inheritance",
        "exponent": "exponent",
        "fluctuation cv": "fluctuation_sd",
        "memory": "memory",
        "white error": "white_error",
        "slow error": "slow_error",
    }
    draws = {name: stored[key] for name, key in names.items() if key in stored}
    if not differs_from_zero(stored["mean_rate"]):  # a share of it would mean nothing
        return {name: x for name, x in draws.items() if not name.endswith(" cv")} | effects
    return {name: x / mean if name.endswith(" cv") else x for name, x in draws.items()} | effects


def cycle_rates(condition: FittedCondition) -> pd.DataFrame:
    """Each event's mean rate from its first frame to its last: estimate, low and high."""
    return _with_limits(*read_rates(condition).cycle_rate)


def frame_rates(condition: FittedCondition) -> pd.DataFrame:
    """The instantaneous rate at each frame: estimate, low and high."""
    return _with_limits(*read_rates(condition).frame_rate)


def _with_limits(mean: np.ndarray, sd: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"estimate": mean, "low": mean - _SDS * sd, "high": mean + _SDS * sd})


def _by_cycle_or_frame(tree: xr.DataTree, units: list[FittedCondition], by: str) -> pd.DataFrame:
    constant = {name: values.values for name, values in tree["constant_data"].variables.items()}
    design_units = design(tree).units
    of_events = [design_units[position] for position in constant["event_condition"]]
    labels = pd.DataFrame(
        {
            "condition": [unit.condition for unit in of_events],
            "replicate": [unit.replicate for unit in of_events],
            "cell": constant["cell"][constant["event_cell"]],
            "event": constant["event"],
        }
    )
    if by == "frame":
        labels = labels.iloc[constant["obs_event"]].reset_index(drop=True)
        labels = labels.assign(time=constant["time"], size=tree["observed_data"].dataset["size"].values)
    estimates = pd.concat(map(cycle_rates if by == "cycle" else frame_rates, units), ignore_index=True)
    return pd.concat([labels, estimates], axis=1)


def _quantities(tree: xr.DataTree, units: list[FittedCondition]) -> pd.DataFrame:
    layout, draws = design(tree), {unit.name: rate_draws(unit) for unit in units}
    scales = {name: tree.attrs[f"{name}_unit"] or name for name in ("time", "size")}
    rows: dict[str, list[dict[str, Any]]] = {name: [] for name in layout.conditions}
    sds = covariate_sds(tree)
    for quantity in dict.fromkeys(name for own in draws.values() for name in own):
        having = {label: own[quantity] for label, own in draws.items() if quantity in own}
        unit = _POSITIVE.get(quantity, "").format(**scales)
        # An effect is pooled per sd of its covariate, so that the covariate's unit does not matter.
        bounds, scale = RATE_BOUNDS.get(quantity, UNBOUNDED), 1 / sds.get(quantity, 1)
        for name, pooled in pool(layout, having, quantity in _POSITIVE, bounds, scale).draws.items():
            rows[name].append({"condition": name, "quantity": quantity, **interval(pooled), "unit": unit})
    doses = dose_rows(tree, units, named_covariates(tree))
    return pd.DataFrame([row for own in (*rows.values(), doses) for row in own])


@reused
def _sentences(tree: xr.DataTree) -> dict[str, list[str]]:
    """With replicates: the law of their pooled exponent, and then each replicate's own findings."""
    layout, by_label = design(tree), {unit.name: unit for unit in fitted_conditions(tree)}
    draws = {label: rate_draws(unit) for label, unit in by_label.items()}
    exponents = {label: each["exponent"] for label, each in draws.items() if "exponent" in each}
    pooled, sentences = pool(layout, exponents, positive=False).draws, {}
    for name in layout.conditions:
        own = layout.of(name)
        if len(own) == 1:
            sentences[name] = rate_sentences(by_label[own[0].label], pooled.get(name))
            continue
        sentences[name] = [
            f"In {unit.replicate}: {each}" for unit in own for each in rate_sentences(by_label[unit.label])
        ]
        if name in pooled:
            law = law_of(pooled[name])
            holds = sum(law_of(exponents[unit.label]) is law for unit in own if unit.label in exponents)
            count = (
                "" if law is GrowthPattern.UNDECIDED else f"; this holds in {holds} of {len(own)} replicates"
            )
            sentences[name].insert(0, f"{law_clause(pooled[name], 'through the body of the cycle')}{count}.")
    return sentences


def _covariate_notes(tree: xr.DataTree, rows: pd.DataFrame) -> list[str]:
    effects = rows["quantity"][rows["quantity"].str.startswith("effect of ")]
    notes = [
        f"The covariate {name} has no effect listed, as it does not vary among the fitted events."
        for name in named_covariates(tree)
        if not effects.str.startswith(f"effect of {name}").any()
    ]
    if len(effects):
        notes.append(
            "An effect is the change in rate, as a share of the mean, for one unit of its covariate."
        )
    if effects.str.endswith(BETWEEN_FAMILIES).any():
        notes.append("Where an effect between families is listed, the plain one is that between sisters.")
    return notes


def _effects_of_fewer_replicates(tree: xr.DataTree, units: list[FittedCondition]) -> list[str]:
    layout, effects, notes = design(tree), {unit.name: stored_draws(unit)[1] for unit in units}, []
    for name in layout.conditions:
        own = layout.of(name)
        for effect in dict.fromkeys(effect for unit in own for effect in effects[unit.label]):
            if lacking := ", ".join(unit.replicate for unit in own if effect not in effects[unit.label]):
                sentence = f"The {effect} leaves out {lacking}, where it cannot be estimated."
                notes.append(about(name, len(layout.conditions), sentence))
    return notes
