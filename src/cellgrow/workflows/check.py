"""`cellgrow check`: what was understood of the data, without sampling."""

import numpy as np
import pandas as pd

from cellgrow.config import ConfigLike, load_config
from cellgrow.engine.progress import progress
from cellgrow.lineages.eggs import Eggs, load_eggs
from cellgrow.lineages.tracks import Tracks, load_tracks
from cellgrow.results.findings import Findings

_EVENTS_LISTED = 20


@progress("reading the data")
def check(config: ConfigLike, table: pd.DataFrame | None = None) -> Findings:
    """Read a config's data, and show what was understood and what was left out. Nothing is sampled.

    Parameters
    ----------
    config
        A TOML file, or a dict of the same shape.
    table
        A DataFrame to read in place of the config's files.

    Returns
    -------
    Findings
        One row for each condition (or group of eggs) in each replicate. Its notes say what was read and
        repaired, and its tables what was left out.

    Examples
    --------
    >>> cellgrow.check("cellgrow.toml")["whole cycles"]
    """
    config = load_config(config)
    data = load_tracks(config, table) if config.model == "growth" else load_eggs(config, table)
    frame = _conditions(data) if isinstance(data, Tracks) else _groups(data)
    tables = {"Left out": data.exclusions()}
    if isinstance(data, Tracks):
        out = data.events.loc[data.events.excluded != "", ["label", "excluded"]]
        title = "Events left out" + (f" (the first {_EVENTS_LISTED})" if len(out) > _EVENTS_LISTED else "")
        tables[title] = out.head(_EVENTS_LISTED).set_axis(["event", "reason"], axis=1)
    records = {title: part.to_dict("records") for title, part in tables.items()}
    return Findings.of(frame, data.describe(), records, simulated=data.simulated)


def _with_unit(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def _groups(eggs: Eggs) -> pd.DataFrame:
    rows = eggs.rows[eggs.rows.group != ""]
    sizes = rows["size"].where(rows.excluded == "").groupby(rows.group, sort=False)
    columns = {"rows": sizes.size(), "rows kept": sizes.count()}
    columns |= {_with_unit(name, eggs.size_unit): sizes.agg(name) for name in ("min", "median", "max")}
    return pd.DataFrame(columns).reset_index()


def _conditions(tracks: Tracks) -> pd.DataFrame:
    rows = tracks.rows[tracks.rows.event >= 0]
    fitted = rows[rows.excluded == ""]
    time, size = fitted.groupby("event").time, fitted.groupby("event")["size"]
    events = tracks.events.assign(
        rows=np.bincount(rows.event),
        frames=time.size(),
        interval=time.diff().groupby(fitted.event).median(),
        duration=time.last() - time.first(),
        start=size.first(),
        end=size.last(),
    )
    every = events.groupby("condition", sort=False)
    events = events[events.excluded == ""]
    kept, whole = events.groupby("condition"), events[events.born & events.divided].groupby("condition")
    counts = {
        "rows": every.rows.sum(),
        "rows kept": kept.frames.sum(),
        "cells": kept.cell.nunique(),
        "events": every.size(),
        "events kept": kept.size(),
        "whole cycles": whole.size(),
    }
    medians = {
        _with_unit("frame interval", tracks.time_unit): kept.interval.median(),
        _with_unit("median duration", tracks.time_unit): whole.duration.median(),
        _with_unit("median first size", tracks.size_unit): whole.start.median(),
        _with_unit("median last size", tracks.size_unit): whole.end.median(),
    }
    frame = pd.DataFrame(counts, index=counts["rows"].index).fillna(0).astype(int)
    return frame.assign(**medians).reset_index()
