"""The groups of a result that hold the data: what was fitted, how it is labelled, and what was left out."""

import re

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.lineages import Eggs, Tracks
from cellgrow.models.egg import EggModel
from cellgrow.models.growth.specify import GrowthSpec


def egg_data_groups(model: EggModel, eggs: Eggs) -> dict[str, xr.Dataset]:
    left_out = eggs.rows[eggs.rows["excluded"] != ""]
    units = eggs.rows.drop_duplicates("group").set_index("group").loc[model.groups]
    constant = {
        "obs_group": ("obs", model.group),
        "group_name": ("group", units["group_name"].to_numpy(str)),
        "group_replicate": ("group", units["replicate"].to_numpy(str)),
    }
    return {
        "observed_data": xr.Dataset({"size": ("obs", model.size)}),
        "constant_data": xr.Dataset(constant, {"group": model.groups}),
        "excluded": xr.Dataset(
            {
                "size": ("row", left_out["size"].to_numpy(float)),
                "row_group": ("row", left_out["group"].to_numpy(str)),
                "reason": ("row", left_out["excluded"].to_numpy(str)),
            }
        ),
    }


def growth_data_groups(study: GrowthSpec) -> dict[str, xr.Dataset]:
    tracks, every = study.tracks, [condition.series for condition in study.conditions]
    kept = tracks.events["excluded"] == ""
    events, position = (
        tracks.events[kept],
        np.append(np.where(kept, kept.cumsum() - 1, -1), -1).astype(np.int32),
    )
    fitted = tracks.rows["excluded"] == ""
    rows, left_out = tracks.rows[fitted], tracks.rows[~fitted]
    cell, cells = pd.factorize(events["cell"])
    condition, conditions = pd.factorize(events["condition"])
    units = events.drop_duplicates("condition")
    constant = {
        "condition_name": ("condition", units["condition_name"].to_numpy(str)),
        "condition_replicate": ("condition", units["replicate"].to_numpy(str)),
        "event_file": ("event", events["file"].to_numpy(str)),
        "generation": ("event", events["generation"].to_numpy(np.int32)),
        "time": ("obs", rows["time"].to_numpy()),
        "age": ("obs", np.concatenate([series.age for series in every])),
        "obs_event": ("obs", position[rows["event"]]),
        "event_cell": ("event", cell),
        "event_condition": ("event", condition),
        "mother": ("event", position[events["mother"]]),
        "born": ("event", events["born"].to_numpy(bool)),
        "divided": ("event", events["divided"].to_numpy(bool)),
        "cell_condition": ("cell", condition[np.unique(cell, return_index=True)[1]]),
        "frame_interval": ("condition", [series.interval for series in every]),
        "drift_limit": ("condition", [c.model.drift_limit for c in study.conditions]),
    }
    labels = {"event": events["label"], "cell": cells, "condition": conditions}
    owner = tracks.events.reindex(left_out["event"])[["label", "cell", "condition"]].astype(object).fillna("")
    excluded = {
        "time": left_out["time"].to_numpy(),
        "size": left_out["size"].to_numpy(),
        "reason": left_out["excluded"].to_numpy(str),
        "row_event": owner["label"].to_numpy(str),
        "row_cell": owner["cell"].to_numpy(str),
        "row_condition": owner["condition"].to_numpy(str),
    }
    return {
        "observed_data": xr.Dataset({"size": ("obs", rows["size"].to_numpy())}),
        "constant_data": xr.Dataset(
            constant, {dim: np.asarray(names, dtype=str) for dim, names in labels.items()}
        ),
        "excluded": xr.Dataset({name: ("row", values) for name, values in excluded.items()}),
        "columns": _event_columns(tracks).assign_coords(event=events["label"].to_numpy(str)),
    }


def _event_columns(tracks: Tracks) -> xr.Dataset:
    """The user's other columns for each fitted event: a number's mean over its frames, or the first text."""
    if tracks.columns.empty:
        return xr.Dataset()
    fitted = (tracks.rows["excluded"] == "").to_numpy()
    by_event = tracks.columns[fitted].groupby(tracks.rows["event"][fitted])
    variables: dict[str, tuple] = {}
    for name, dtype in tracks.columns.dtypes.items():
        column = by_event[name]
        if dtype.kind == "f":
            # A constant stays exact, so that an id or a dose still compares equal.
            values = column.mean().mask(column.min() == column.max(), column.first()).to_numpy()
        else:
            values = column.first().astype(object).fillna("").to_numpy(str)
        stored = re.sub(r"^\W+|[/\x00-\x1f]", "_", name)  # NetCDF forbids these in a name
        while stored in variables or stored == "event":
            stored += "_"
        variables[stored] = ("event", values, {"long_name": name})
    return xr.Dataset(variables)
