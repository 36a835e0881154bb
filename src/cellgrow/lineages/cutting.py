"""Cutting rows into events, in the way that the config chose."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellgrow.errors import InputError
from cellgrow.lineages import links, strays, trees
from cellgrow.lineages.lineages import Lineages, firsts
from cellgrow.lineages.plausibility import interleaved
from cellgrow.lineages.reasons import Reason, size_reasons
from cellgrow.lineages.replicates import condition_replicates
from cellgrow.lineages.small_drops import small_drops
from cellgrow.lineages.steps import without_spikes
from cellgrow.readers.reading import Reading, combine
from cellgrow.readers.refusals import NotTimeSeries

PER_CYCLE = re.compile(
    r"birth|newborn|doubling|at.?div|^[slav]_?[bd]($|[^a-z])|(^|[^a-z])(added|delta)[^a-z]"
    r"|(^|[^a-z])(gen(eration)?|cycle|(inter)?div(ision)?|initial|final).?(time|duration|size|len)",
    re.I,
)
_MOST_FLAGGED = 0.6  # of the rows; a column that is set more often marks no divisions
_AFTER_A_FLAGGED_DIVISION = 0.85  # the most that is left of the size


@dataclass(frozen=True)
class Cut:
    lineages: Lineages
    cells: list[str]
    conditions: pd.DataFrame  # label, name and replicate
    strays: pd.DataFrame  # time, size, reason and source of the rows that belong to no event


def cut(reading: Reading, exclude: bool) -> Cut:
    """With `exclude`, rows that cannot be measurements of a cell are set aside."""
    keys, labels, rows = reading.keys, reading.labels, len(reading.line)
    time, size = reading.values["time"], reading.values["size"]
    condition, conditions = condition_replicates(reading, "condition")
    scope = _scope(reading)
    cell, cells = combine([*reading.grouping, *scope], rows)
    named = zip(keys.get("event", []), labels.get("event", []), strict=True)
    beyond_cell = [column for key, column in named if key not in keys.get("cell", [])]
    own, names = combine(beyond_cell or labels.get("track", []), rows)
    if "event" in keys and not beyond_cell:
        names = [""]  # each cell is one event, and lends it its name
    reason = size_reasons(size, exclude)
    if "rejected" in keys:
        reason[reading.values["rejected"]] = Reason.FLAGGED_BY_THE_TRACKER
    alone = strays.untracked(reading)
    if "predecessor" in keys:
        own, names, mothers, alone = links.follow_predecessors(reading)
    stray = np.select(
        [np.isnan(time), (cell < 0) | (own < 0), alone],
        [Reason.MISSING_TIME, Reason.MISSING_LABEL, Reason.UNTRACKED],
    ).astype(np.int8)
    order, key = _in_order(reading, cell * len(names) + own, condition, stray, exclude)

    head = order[firsts(key)]
    events = pd.DataFrame(
        {"cell": cell[head], "condition": condition[head], "film": reading.origin.codes[head]}
    )
    events["name"] = np.array(names, dtype=object)[own[head]]
    events = events.assign(mother=-1, born=np.nan, divided=np.nan, inferred=False, reason=np.int8(0))
    lineages = Lineages(key, time[order], size[order], reason[order], order, events)
    _refuse_cycle_table(reading, lineages)
    # The condition is part of a cell's name only where two conditions use the same one.
    short, short_names = combine(scope, rows)
    if scope and len(short_names) == len(cells):
        cells = [short_names[code] for code in pd.Series(short[cell >= 0]).groupby(cell[cell >= 0]).first()]

    if "predecessor" in keys:
        cells = trees.link_stretches(lineages, own[head], mothers, cells)
    elif "track" in keys:
        cells = trees.link_tracks(lineages, reading, order, cells)
    elif "event" in keys:
        _link_consecutive(lineages, "cell" in keys)
    elif "division" in keys:
        _cut_at_flags(lineages, reading, reading.values["division"][order])
    else:
        _cut_at_drops(lineages, reading)
    aside = np.flatnonzero(stray)
    left = pd.DataFrame({"time": time[aside], "size": size[aside], "reason": stray[aside], "source": aside})
    return Cut(lineages, cells, conditions, left.sort_values(["time", "size", "reason"]))


def _in_order(
    reading: Reading, track: np.ndarray, condition: np.ndarray, stray: np.ndarray, exclude: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The rows by track and time, and their tracks numbered from 0. Further strays are marked in `stray`."""
    time, size = reading.values["time"], reading.values["size"]
    order = np.flatnonzero(stray == 0)
    if not len(order):
        raise InputError(
            f"{reading.name}: no row has both a time and a track.", "Check the columns in [data]."
        )
    step = np.diff(track[order])
    if not ((step > 0) | ((step == 0) & (np.diff(time[order]) > 0))).all():
        order = order[np.lexsort((time[order], track[order]))]
    if (
        PER_CYCLE.search(reading.titles["time"])
        and pd.Series(time[order]).groupby(track[order]).diff().eq(0).any()
    ):
        raise NotTimeSeries(f"{reading.name}: {reading.titles['time']!r} is measured once per cell cycle.")
    stray[order[strays.repeated(reading, order, track[order])]] = Reason.REPEATED_TIME
    order = order[stray[order] == 0]
    if exclude:
        film = condition[order] * len(reading.places) + reading.origin.codes[order]
        stray[order[strays.specks(size[order], track[order], film)]] = Reason.DEBRIS
        order = order[stray[order] == 0]
    return order, np.cumsum(firsts(track[order])) - 1


def _scope(reading: Reading) -> list[pd.Categorical]:
    """The columns that tell cells apart. Files do too, unless one carries on where another stops."""
    columns, origin = reading.labels.get("cell", []), reading.origin
    if len(origin.categories) == 1:
        return columns
    if "predecessor" in reading.keys and not columns:
        return [] if links.is_file_per_frame(reading) else [origin]
    own = columns or reading.labels.get("track", [])
    if reading.format:  # a tracker writes a file for each film, and numbers each afresh
        return [origin, *(column for column in columns if not np.array_equal(column, origin))]
    if not own:
        return [origin]
    key = combine([*reading.grouping, *own], len(origin))[0]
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


def _refuse_cycle_table(reading: Reading, lineages: Lineages) -> None:
    """Refuse what has no frames: single rows, or unrelated sizes at haphazard times."""
    count, size = lineages.span()[2], lineages.size
    within = np.flatnonzero(~firsts(lineages.event[:10_000]))
    cause = "nearly every event has a single row" if (count == 1).sum() > 0.9 * count.sum() else ""
    if len(within) >= 50:
        short, long = np.quantile(lineages.time[within] - lineages.time[within - 1], [0.25, 0.75])
        related = pd.DataFrame({"now": size[within], "before": size[within - 1]}).corr("spearman").iloc[0, 1]
        if long > 3.5 * short and related < 0.3 and not interleaved(reading, lineages):
            cause = "times are not frames, and each size is unrelated to the one before"
    step = size[within] - size[within - 1]
    mostly_rises = (step > 0).sum() > 0.6 * (step != 0).sum() + 0.1 * (step == 0).sum()
    if PER_CYCLE.search(name := reading.titles["size"]) and not mostly_rises:
        cause = f"{name!r} does not rise from row to row"
    if cause:
        raise NotTimeSeries(f"{reading.name}: {cause}, as in a table with one row per cell cycle.")


def _link_consecutive(lineages: Lineages, cells_given: bool) -> None:
    """Within a cell, an event's mother is the event just before it."""
    events = lineages.events
    first, last, _ = lineages.span()
    start, end, cell = lineages.time[first], lineages.time[last], events.cell.to_numpy()
    order = np.lexsort((start, cell))
    before = np.empty_like(order)
    before[order] = np.roll(order, 1)
    has_before = np.empty(len(order), bool)
    has_before[order] = ~firsts(cell[order])
    gap = start - end[before]
    # Events that run side by side are different cells of a colony, not one lineage.
    overlaps = np.bincount(cell, has_before & (gap < 0)) > 0.1 * np.bincount(cell)
    aged = events.timed_by_age.to_numpy()
    follows = has_before & ~overlaps[cell] & (gap >= 0) & (gap <= lineages.longest_gap()) & ~aged
    events["mother"] = np.where(follows, before, -1)
    in_lineage = (np.bincount(cell, follows) > 0)[cell]
    events.loc[in_lineage & ~has_before, "born"] = 0.0
    events.loc[in_lineage & ~np.isin(np.arange(len(events)), before[has_before]), "divided"] = 0.0
    events.loc[follows, "born"] = 1.0
    events.loc[before[follows], "divided"] = 1.0
    if cells_given:  # where time starts again with each event, only their numbers say which is next
        number = pd.to_numeric(events["name"], errors="coerce").to_numpy(float)
        is_next = aged & ~firsts(cell) & (np.diff(number, prepend=np.nan) == 1)
        events.loc[is_next, "mother"] = np.flatnonzero(is_next) - 1


def _cut_at_flags(lineages: Lineages, reading: Reading, flags: np.ndarray) -> None:
    if flags.mean() > _MOST_FLAGGED:
        raise InputError(
            f"{reading.name}: the division flag is set in {flags.mean():.0%} of rows.",
            "It must be set in one frame per cycle. Check that [data] division names the right column.",
        )
    start, size = firsts(lineages.event), lineages.size
    fell = ~start & (size < _AFTER_A_FLAGGED_DIVISION * np.roll(size, 1))
    events = lineages.events
    events["born"], events["divided"] = flags[start].astype(float), 0.0
    if (np.roll(flags, 1) & fell).sum() > (flags & fell).sum():
        reading.notes.append("Size drops after each flag, so flags are taken to mark a cycle's last frame.")
        events["born"], events["divided"] = 0.0, flags[np.roll(start, -1)].astype(float)
        flags = np.roll(flags, 1)
    lineages.split(flags, numbered=True)


def _cut_at_drops(lineages: Lineages, reading: Reading) -> None:
    reason = lineages.reason.copy()
    steps = without_spikes(lineages)
    drops = steps.drops(expected=True)
    small, share = small_drops(steps, drops)
    if small.any():
        drops |= small
        reading.notes.append(
            f"Lasting drops of about {share:.0%} undo the growth between them, so they count as divisions."
        )
    lineages.reason = reason  # whether spikes are fitted is for the quality rules to say
    divides = np.bincount(lineages.event, drops) > 0
    # A table of single cycles has next to no drops; anywhere else, a track's two ends are open.
    usually_divides = lineages.typical(divides * 1.0, q=0.9) > 0.5
    lineages.events.loc[divides | usually_divides, ["born", "divided"]] = 0.0
    lineages.split(drops, inferred=True, numbered=True)
