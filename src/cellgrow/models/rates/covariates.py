"""The user's covariates as columns of the rate model.

A covariate may differ between families, between sisters and within a cycle. Each part gets an effect of its
own (Mundlak 1978, Econometrica 46:69), so that what sisters share cannot pass for an effect between them.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cellgrow.errors import InputError
from cellgrow.lineages import Tracks
from cellgrow.models.rates.model import Covariate, RateModel

MOST_LEVELS = 12
WITHIN_CYCLES, BETWEEN_FAMILIES = " within cycles", " between families"
_FEWEST_SISTERS = 10  # cycles that differ from their sisters, for the comparison to be made between them
_NEGLIGIBLE = 1e-6  # as a share of a covariate's sd


def ranked_levels(tracks: Tracks, rows: np.ndarray) -> dict[str, list[object]]:
    """Each category's levels in the fitted `rows` of the whole table, the best reference first.

    A unit can set levels only against one that it has, so that is the first that most units can compare.
    """
    unit = tracks.events["condition"].to_numpy()[tracks.rows["event"].to_numpy()[rows]]
    ranked = {}
    for name in tracks.covariates:
        if not pd.api.types.is_numeric_dtype(values := _at_rows(tracks, name, rows)):
            seen = pd.DataFrame({"unit": unit, "level": values.to_numpy(object)}).dropna().drop_duplicates()
            n_units = seen["unit"].duplicated(keep=False).groupby(seen["level"]).sum()
            ranked[name] = n_units.sort_values(ascending=False, kind="stable").index.tolist()
    return ranked


def with_covariates(
    model: RateModel, tracks: Tracks, rows: np.ndarray, levels: dict[str, list[object]]
) -> RateModel:
    """`rows` are the positions in the tracks of the model's frames, and `levels` is from `ranked_levels`."""
    event = tracks.rows["event"].to_numpy()[rows]
    # Sisters are known by their mother even if she is not fitted.
    mother = tracks.events["mother"].to_numpy()[event[model.first]]
    family = pd.factorize(np.where(mother < 0, -1 - np.arange(model.n_cycles), mother))[0]
    columns = []
    for name in tracks.covariates:
        for label, values in _as_numbers(name, _at_rows(tracks, name, rows), levels.get(name, [])):
            columns += _parts(label, values, model, family)
    return replace(model, covariates=columns)


def _at_rows(tracks: Tracks, name: str, rows: np.ndarray) -> pd.Series:
    if name in tracks.columns:
        return tracks.columns[name].iloc[rows]
    return tracks.events[name].iloc[tracks.rows["event"].to_numpy()[rows]]


def _as_numbers(name: str, values: pd.Series, ranked: list[object]) -> Iterator[tuple[str, np.ndarray]]:
    """A number as it is, and each level of a category against the first. Missing values are NaN."""
    if pd.api.types.is_numeric_dtype(values):
        yield name, values.to_numpy(float)
        return
    present = set(values.dropna().unique())
    levels = [level for level in ranked if level in present]
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f"[data] covariates: {name!r} has {len(levels):,} different values that are not numbers.",
            f"A covariate is a number, or a category with at most {MOST_LEVELS} levels.",
        )
    for level in levels[1:]:
        yield f"{name} ({level} against {levels[0]})", np.where(values.isna(), np.nan, values == level)


def _parts(name: str, values: np.ndarray, model: RateModel, family: np.ndarray) -> list[Covariate]:
    """A missing value is taken as its cycle's mean, or else its family's, or else the mean of all."""
    values = np.where(np.isfinite(values), values, np.nan)
    if np.isnan(values).all() or np.nanmin(values) == np.nanmax(values):
        return []
    of_cycle = pd.Series(values).groupby(model.cycle).mean()
    of_family = of_cycle.groupby(family).transform("mean")
    between_sisters = (of_cycle - of_family).fillna(0).to_numpy()
    sd, mean = float(np.nanstd(values)), float(of_cycle.mean())
    negligible = _NEGLIGIBLE * sd

    def per_frame(of_each_cycle: pd.Series) -> np.ndarray:
        return (of_each_cycle - of_each_cycle.mean()).fillna(0).to_numpy()[model.cycle]

    if (np.abs(between_sisters) > negligible).sum() >= _FEWEST_SISTERS:
        parts = {name: between_sisters[model.cycle], name + BETWEEN_FAMILIES: per_frame(of_family)}
    else:
        parts = {name: per_frame(of_cycle)}
    parts[name + WITHIN_CYCLES] = np.nan_to_num(values - of_cycle.to_numpy()[model.cycle])
    positive = np.nanmin(values) > 0
    return [
        Covariate(label, part, sd, mean if positive and label == name else np.nan)
        for label, part in parts.items()
        if part.std() > negligible
    ]
