"""Cutting rows into events, in the way that the config chose."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellgrow.config import Config
from cellgrow.errors import InputError
from cellgrow.lineages import trees
from cellgrow.lineages.lineages import Lineages, firsts
from cellgrow.lineages.reasons import Reason, counted, size_reasons
from cellgrow.lineages.replicates import condition_replicates
from cellgrow.lineages.steps import without_spikes
from cellgrow.readers.reading import Reading, as_list, combine

PER_CYCLE = re.compile(
    r"birth|newborn|doubling|at.?div|^[slav]_?[bd]($|[^a-z])|(^|[^a-z])(added|delta)[^a-z]"
    r"|(^|[^a-z])(gen(eration)?|cycle|(inter)?div(ision)?|initial|final).?(time|duration|size|len)",
    re.I,
)
NOT_TRACKS = (
    "cellgrow needs time series: one row for each cell in each frame, as the tracking software exports."
)


@dataclass(frozen=True)
class Cut:
    lineages: Lineages
    cells: list[str]
    conditions: pd.DataFrame  # label, name and replicate
    strays: pd.DataFrame  # time, size, reason and source of the rows that belong to no event


def cut(config: Config, reading: Reading) -> Cut:
    data, labels, rows = config.data, reading.labels, len(reading.line)
    time, size = reading.values["time"], reading.values["size"]
    name = reading.titles["size"]
    if PER_CYCLE.search(name):
        raise InputError(
            f"{reading.name}: {name!r} is measured once per cell cycle, so this is not a time series.",
            NOT_TRACKS,
        )
    condition, conditions = condition_replicates(reading, "condition")
    scope = _scope(reading)
    cell, cells = combine([*_grouping(reading), *scope], rows)
    named = zip(as_list(data.event), labels.get("event", []), strict=True)
    beyond_cell = [column for key, column in named if key not in as_list(data.cell)]
    own, names = combine(beyond_cell or labels.get("track", []), rows)
    if data.event is not None and not beyond_cell:
        names = [""]  # each cell is one event, and lends it its name
    links = None
    if data.edges is not None:
        own, names, links = trees.follow_edges(config, reading)
    reason = size_reasons(size, config.quality.exclude)
    reason[np.isnan(time)] = Reason.MISSING_TIME
    reason[(cell < 0) | (own < 0)] = Reason.MISSING_LABEL
    stray = (reason == Reason.MISSING_TIME) | (reason == Reason.MISSING_LABEL)
    if stray.all():
        raise InputError(
            f"{reading.name}: no row has both a time and its labels.", "Check the columns in [data]."
        )
    order = np.flatnonzero(~stray)
    key = pd.factorize((cell * len(names) + own)[order], sort=True)[0]
    if not ((np.diff(key) > 0) | ((np.diff(key) == 0) & (np.diff(time[order]) > 0))).all():
        by_time = np.lexsort((time[order], key))
        order, key = order[by_time], key[by_time]
    _refuse_repeats(reading, order, key, "event" if len(names) > 1 else "cell")

    head = order[firsts(key)]
    events = pd.DataFrame(
        {"cell": cell[head], "condition": condition[head], "film": reading.origin.codes[head]}
    )
    events["name"] = np.array(names, dtype=object)[own[head]]
    events = events.assign(mother=-1, born=np.nan, divided=np.nan, inferred=False, reason=np.int8(0))
    lineages = Lineages(key, time[order], size[order], reason[order], order, events)
    _refuse_scatter(reading, lineages)
    # The condition is part of a cell's name only where two conditions use the same one.
    short, short_names = combine(scope, rows)
    if scope and len(short_names) == len(cells):
        cells = [short_names[code] for code in pd.Series(short[cell >= 0]).groupby(cell[cell >= 0]).first()]

    if links is not None:
        cells = trees.link_spots(lineages, own[head], links, cells)
    elif data.track is not None:
        cells = trees.link_tracks(lineages, reading, order, cells)
    elif data.event is not None:
        _link_consecutive(lineages, data.cell is not None)
    elif data.division is not None:
        _cut_at_flags(lineages, reading, reading.values["division"][order])
    else:
        _cut_at_drops(lineages)
    strays = pd.DataFrame({"time": time[stray], "size": size[stray], "reason": reason[stray]})
    strays["source"] = np.flatnonzero(stray)
    return Cut(lineages, cells, conditions, strays.sort_values(["time", "size", "reason"]))


def _grouping(reading: Reading) -> list[pd.Categorical]:
    return [*reading.labels.get("condition", []), *reading.labels.get("replicate", [])]


def _scope(reading: Reading) -> list[pd.Categorical]:
    """The columns that tell cells apart. Files do too, unless one carries on where another stops."""
    columns, origin = reading.labels.get("cell", []), reading.origin
    if len(origin.categories) == 1:
        return columns
    own = columns or reading.labels.get("track", [])
    if not own:
        return [origin]
    key = combine([*_grouping(reading), *own], len(origin))[0]
    spans = (
        pd.Series(reading.values["time"])
        .groupby([key, origin.codes])
        .agg(["min", "max"])
        .drop(-1, errors="ignore")
    )
    spans = spans.droplevel(1).sort_values("min")
    if not (spans["min"] <= spans["max"].groupby(level=0).shift()).any():
        return columns
    if "event" in reading.labels and columns:  # one file per event, each timed from 0
        events = combine([*columns, *reading.labels["event"]], len(origin))[0]
        if pd.Series(origin.codes).groupby(events).nunique().max() == 1 and spans["min"].nunique() == 1:
            return columns
    reading.notes.append("The same labels occur in several files; they are taken as different cells.")
    return [origin, *columns]


def _refuse_repeats(reading: Reading, order: np.ndarray, key: np.ndarray, unit: str) -> None:
    time = reading.values["time"][order]
    repeats = np.flatnonzero((np.diff(key) == 0) & (np.diff(time) == 0))
    if len(repeats):
        one, other = order[repeats[0]], order[repeats[0] + 1]
        remedy = "Add the column that tells these rows apart (position, movie, track, cycle) to cell or event"
        remedy += ", or remove the repeated row."
        if PER_CYCLE.search(reading.titles["time"]):
            remedy = f"{reading.titles['time']!r} looks like a table with one row per cycle. {NOT_TRACKS}"
        raise InputError(
            f"{reading.place(other)}: time {time[repeats[0]]:g} occurs twice in one {unit} "
            f"(also at {reading.place(one)}; {counted(len(repeats), 'repeat')} in all).",
            remedy,
        )


def _refuse_scatter(reading: Reading, lineages: Lineages) -> None:
    """Refuse what has no frames: single rows, or unrelated sizes at haphazard times."""
    count, size = lineages.span()[2], lineages.size
    within = np.flatnonzero(~firsts(lineages.event[:10_000]))
    cause = "nearly every event has a single row" if (count == 1).sum() > 0.9 * count.sum() else ""
    if len(within) >= 50:
        short, long = np.quantile(lineages.time[within] - lineages.time[within - 1], [0.25, 0.75])
        sizes = pd.DataFrame({"now": size[within], "before": size[within - 1]})
        if long > 3.5 * short and sizes.corr("spearman").iloc[0, 1] < 0.3:
            cause = "times are not frames, and each size is unrelated to the one before"
    if cause:
        raise InputError(f"{reading.name}: {cause}, as in a table with one row per cell cycle.", NOT_TRACKS)


def _link_consecutive(lineages: Lineages, cells_given: bool) -> None:
    """Within a cell, an event's mother is the event just before it."""
    events = lineages.events
    first, last, _ = lineages.span()
    start, end, cell = lineages.time[first], lineages.time[last], events.cell.to_numpy()
    if lineages.timed_by_age:
        number = pd.to_numeric(events["name"], errors="coerce").to_numpy(float)
        follows = cells_given & ~firsts(cell) & (np.diff(number, prepend=np.nan) == 1)
        events["mother"] = np.where(follows, np.arange(len(events)) - 1, -1)
        return
    order = np.lexsort((start, cell))
    before = np.empty_like(order)
    before[order] = np.roll(order, 1)
    has_before = np.empty(len(order), bool)
    has_before[order] = ~firsts(cell[order])
    gap = start - end[before]
    # Events that run side by side are different cells of a colony, not one lineage.
    overlaps = np.bincount(cell, has_before & (gap < 0)) > 0.1 * np.bincount(cell)
    near = np.fmax(3.5 * events.frame.to_numpy(), 0.3 * lineages.cycle())
    follows = has_before & ~overlaps[cell] & (gap >= 0) & (gap <= near)
    events["mother"] = np.where(follows, before, -1)
    in_lineage = (np.bincount(cell, follows) > 0)[cell]
    events.loc[in_lineage & ~has_before, "born"] = 0.0
    events.loc[in_lineage & ~np.isin(np.arange(len(events)), before[has_before]), "divided"] = 0.0
    events.loc[follows, "born"] = 1.0
    events.loc[before[follows], "divided"] = 1.0


def _cut_at_flags(lineages: Lineages, reading: Reading, flags: np.ndarray) -> None:
    if flags.mean() > 0.6:
        raise InputError(
            f"{reading.name}: the division flag is set in {flags.mean():.0%} of rows.",
            "It must be set in one frame per cycle. Check that [data] division names the right column.",
        )
    start, size = firsts(lineages.event), lineages.size
    fell = ~start & (size < 0.85 * np.roll(size, 1))
    events = lineages.events
    events["born"], events["divided"] = flags[start].astype(float), 0.0
    if (np.roll(flags, 1) & fell).sum() > (flags & fell).sum():
        reading.notes.append("Size drops after each flag, so flags are taken to mark a cycle's last frame.")
        events["born"], events["divided"] = 0.0, flags[np.roll(start, -1)].astype(float)
        flags = np.roll(flags, 1)
    lineages.split(flags, numbered=True)


def _cut_at_drops(lineages: Lineages) -> None:
    reason = lineages.reason.copy()
    drops = without_spikes(lineages).drops(expected=True)
    lineages.reason = reason  # whether spikes are fitted is for the quality rules to say
    divides = np.bincount(lineages.event, drops) > 0
    # A table of single cycles has next to no drops; anywhere else, a track's two ends are open.
    lineages.events.loc[divides | (divides.mean() > 0.1), ["born", "divided"]] = 0.0
    lineages.split(drops, inferred=True, numbered=True)
