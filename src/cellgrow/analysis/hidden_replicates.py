"""A warning for files or folders that behave as replicates, although the config names none."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import fdtrc

from cellgrow.results.reader import about, design, fitted_conditions

_CHANCE = 1e-3
_LEAST_CV = 0.02  # less would not change an interval by much
_MOST_LISTED = 6


def unnamed_replicates(tree: xr.DataTree, events_by_unit: list[pd.DataFrame]) -> list[str]:
    """A sentence for each condition whose folders or files differ in rate far more than its lineages do."""
    units, notes = design(tree).units, []
    for unit, condition, events in zip(units, fitted_conditions(tree), events_by_unit, strict=True):
        if unit.replicate:
            continue
        events = events.assign(file=condition.files).dropna(subset="relative_rate")
        # Rates over short pieces of cycles are noisy, so they count for little.
        events["rate_by_frames"] = events["relative_rate"] * events["frames"]
        lineages = events.groupby(["file", "cell"])[["rate_by_frames", "frames"]].sum()
        rates = (lineages["rate_by_frames"] / lineages["frames"]).droplevel("cell")
        for kind, group in _groupings(rates.index):
            if (means := _means_if_unlike(rates, group)) is not None:
                notes.append(about(unit.condition, len(units), _warning(kind, means)))
                break
    return notes


def _groupings(files: pd.Index) -> Iterator[tuple[str, np.ndarray]]:
    """By each level of folders from the top down, and then by file."""
    folders = [PurePath(file).parent.parts for file in files]
    for depth in range(1, max(map(len, folders), default=0) + 1):
        yield "folders", np.array(["/".join(parts[:depth]) for parts in folders])
    yield "files", files.to_numpy()


def _means_if_unlike(rates: pd.Series, group: np.ndarray) -> pd.Series | None:
    """The groups' means, if a one-way analysis of variance of the lineages finds them clearly different."""
    groups = rates.groupby(group)
    between_df, within_df = groups.ngroups - 1, len(rates) - groups.ngroups
    if between_df < 1 or within_df < 1 or rates.mean() <= 0:
        return None
    fitted = groups.transform("mean").to_numpy()
    between = ((fitted - rates.mean()) ** 2).sum() / between_df
    within = ((rates.to_numpy() - fitted) ** 2).sum() / within_df
    excess_variance = (between - within) * groups.ngroups / len(rates)
    large = excess_variance > (_LEAST_CV * rates.mean()) ** 2
    if large and (not within or fdtrc(between_df, within_df, between / within) < _CHANCE):
        return groups.mean()
    return None


def _warning(kind: str, means: pd.Series) -> str:
    if len(means) <= _MOST_LISTED:
        rates = ", ".join(f"{mean:.3g}" for mean in means)
    else:
        rates = f"from {means.min():.3g} to {means.max():.3g}"
    return (
        f"The {len(means)} {kind} differ far beyond their errors (mean relative rates {rates}), so the "
        "intervals here are too narrow. If they are days or other repeats, name them in [data] replicate."
    )
