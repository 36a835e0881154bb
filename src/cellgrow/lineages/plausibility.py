"""Whether what was read is growth at all. A wrong column or a missing key gives a table that fails here."""

import re

import numpy as np
import pandas as pd

from cellgrow.lineages.lineages import Lineages, firsts, log_or_nan
from cellgrow.lineages.reasons import Reason
from cellgrow.readers.reading import Reading
from cellgrow.readers.refusals import DifferentScales, Implausible
from cellgrow.readers.values import words

LOGARITHM = re.compile(r"(^| )(log|ln|lg)( |$)|^(log|ln)(len|area|vol|size|mass)")
OVERRULE = "If the table is right as it is, set verify = false under [quality]."
_ROUGH = 0.15  # about what noise of 10% gives
_ROWS_SAMPLED = 20_000
_FASTEST_DOUBLING = 8  # minutes; no known cell is faster
# The factors by which files must differ before their units are doubted.
_INTERVALS_IN_A_CONDITION = 2.5
_INTERVALS_ACROSS_CONDITIONS = 40  # conditions may truly differ severalfold, and be filmed to match
_SIZES_IN_A_CONDITION = 8


def verify(reading: Reading, lineages: Lineages) -> None:
    """Refuse, naming the key that is likeliest to be wrong."""
    checks = [
        ("size", _no_size, "Name the column that holds each cell's length, area or volume as size."),
        ("cell", interleaved, "Add that column to cell."),
        (
            "cell",
            _leaping,
            "Check that size is a size, and that cell or track follows one cell from frame to frame.",
        ),
        (
            "parent",
            _scattered_families,
            "Check track and parent. If ids start again in each movie, name it as cell.",
        ),
        ("cell", _mostly_lost, "Check size, and the keys that say which rows form a cycle."),
    ]
    for key, check, remedy in checks:
        if cause := check(reading, lineages):
            raise Implausible(f"{reading.name}: {cause}.", f"{remedy} {OVERRULE}").blaming(key)
    first, last, count = lineages.span(kept=True)
    if np.mean((lineages.size[last] < lineages.size[first])[count > 1]) > 0.7:
        reading.notes.append("Size falls in most events. Unless these cells shrink, check size and time.")


def roughness(log_size: np.ndarray, track: np.ndarray) -> float:
    """The mean change in step between frames, for rows in order of track and time. Growth has little."""
    bend = np.abs(np.diff(log_size, 2))[(track[2:] == track[:-2]) & (track[2:] >= 0)]
    bend = np.sort(bend[np.isfinite(bend)])
    between_divisions = bend[: int(0.8 * len(bend))]  # the sharpest bends are divisions
    return float(between_divisions.mean()) if len(bend) >= 10 else np.nan


def _no_size(reading: Reading, lineages: Lineages) -> str:
    name = reading.titles["size"] or "the size"
    if LOGARITHM.search(words(name)):
        return f"{name!r} is, by its name, a logarithm"
    step = np.diff(lineages.size)[~firsts(lineages.event)[1:]]
    if len(step) and np.mean(step == 0) > 0.98:
        return f"{name!r} does not change from frame to frame, as after a spot detector"
    return ""


def untangles(log_size: np.ndarray, track: np.ndarray, label: np.ndarray) -> bool:
    """Whether a label tells apart cells that are read as one: within its values size is smooth, and rises."""
    codes, names = pd.factorize(label)
    if not 2 <= len(names) <= len(codes) / 10 or np.mean(np.diff(codes) != 0) < 0.1:
        return False
    order = np.lexsort((codes, track))
    finer = np.where(track < 0, -1, track * (len(names) + 1) + codes + 1)[order]
    if (np.diff(codes) != 0).sum() < 3 * len(np.unique(finer)):  # its values take turns, as cycles do
        return False
    step = np.diff(log_size[order])[np.diff(finer) == 0]
    rough = roughness(log_size, track)
    up, down = (step > 0).sum(), (step < 0).sum()
    rises = up > 1.3 * down and up - down > 3.5 * np.sqrt(up + down)
    return bool(rough > 0.02 and rises and roughness(log_size[order], finer) < 0.5 * rough)


def interleaved(reading: Reading, lineages: Lineages) -> str:
    """The cause to give, if one of the user's other columns tells apart cells that are read as one."""
    if "track" in reading.keys or "predecessor" in reading.keys:
        return ""
    rows = slice(_ROWS_SAMPLED)
    events, log = lineages.events, log_or_nan(lineages.size)[rows]
    # Events that were cut at drops in size may be pieces of the tangle.
    track = (events.cell if events.inferred.any() else events.index).to_numpy()[lineages.event[rows]]
    for name, column in reading.columns.iloc[lineages.source[rows]].items():
        is_label = column.dtype.kind != "f" or bool((column.dropna() % 1 == 0).all())
        if is_label and untangles(log, track, column.to_numpy()):
            return f"size leaps between the labels of column {name!r}, so several cells are read as one"
    return ""


def _leaping(reading: Reading, lineages: Lineages) -> str:
    """The cause to give, if size is so rough that it shows no cycles of a plausible length."""
    events, log = lineages.events, log_or_nan(lineages.size)
    first, last, count = lineages.span()
    at_drops = events.inferred.to_numpy()
    rough = roughness(log, lineages.event)
    if at_drops.sum() >= max(10, len(events) / 2):
        frames = count[at_drops]
        haphazard = np.median(frames) < 8 and frames.std() > frames.mean() / 2 and rough > _ROUGH / 2
        if np.median(frames) < 3 or haphazard:
            return "size drops every few frames, too often and too irregularly for divisions"
    growth = (log[last] - log[first])[count >= 3]
    growth = growth[np.isfinite(growth)]
    if not rough > _ROUGH or not len(growth):
        return ""
    leaps = f"leaps about by {rough / 1.4:.0%} from frame to frame"
    # A tracker's own links cannot have been misread, so there any sign of growth will do.
    by_tracker = reading.format not in ("", "wide")
    if np.mean(growth > 0) < (0.6 if by_tracker else 0.8) or (np.median(count) < 8 and not by_tracker):
        return f"size {leaps}, and does not rise through cycles"
    reading.notes.append(f"Size {leaps}. Check the segmentation.")
    return ""


def _scattered_families(reading: Reading, lineages: Lineages) -> str:
    events = lineages.events
    mother = events.mother.to_numpy()
    linked = (mother >= 0) & ~events.timed_by_age.to_numpy()
    if "track" not in reading.keys or linked.sum() < 5:
        return ""
    first, last, _ = lineages.span()
    gap = lineages.time[first] - lineages.time[last[mother]]
    apart = np.mean(~(np.abs(gap) <= lineages.longest_gap())[linked])
    return f"{apart:.0%} of daughters do not begin where their mothers end" if apart > 0.5 else ""


def _mostly_lost(reading: Reading, lineages: Lineages) -> str:
    lost = np.isin(lineages.reason, [Reason.SPIKE, Reason.FRAGMENT, Reason.JUMP_IN_SIZE]).sum()
    share = lost / max(lost + (lineages.reason == 0).sum(), 100)
    return (
        f"{share:.0%} of the rows are spikes, fragments or in events whose size jumps" if share > 0.5 else ""
    )


def _growth(lineages: Lineages, by: np.ndarray) -> pd.DataFrame:
    """For each group of events: its rows, frame interval, growth rate and typical size."""
    first, last, count = lineages.span(kept=True)
    log, time = log_or_nan(lineages.size), lineages.time
    events = pd.DataFrame(
        {"rows": count, "steps": count - 1, "gain": log[last] - log[first], "span": time[last] - time[first]}
    ).assign(size=lineages.size[first], by=by)
    groups = events[count >= 2].dropna().groupby("by")
    sums = groups.sum()
    return sums.assign(
        interval=sums.span / sums.steps, rate=sums.gain / sums.span, size=groups["size"].median()
    )


def settle_two_fields(reading: Reading, lineages: Lineages, minutes_per_unit: float) -> None:
    """Times such as 0:05 were read as h:mm. That stands if, as m:ss, cells would grow impossibly fast."""
    rate = _growth(lineages, np.zeros(len(lineages.events)))["rate"].sum() / minutes_per_unit
    if not 60 * rate > np.log(2) / _FASTEST_DOUBLING:
        raise Implausible(
            f"{reading.name}: times such as 0:05 could be hours and minutes, or minutes and seconds.",
            'Say which under [data], with time_format = "h:mm" or "m:ss".',
        ).blaming("time_format")
    reading.notes.append("Times such as 0:05 are hours and minutes: as seconds, no cell could grow so fast.")


def verify_scales(blocks: list[tuple[Reading, Lineages, pd.DataFrame]]) -> None:
    """Refuse files whose units differ: they agree frame by frame but not in time, or not in size."""
    found = []
    for reading, lineages, units in blocks:
        films = len(reading.places)
        growth = _growth(lineages, (lineages.events.condition * films + lineages.events.film).to_numpy())
        unit, film = np.divmod(growth.index.to_numpy(int), films)
        names, paths = [reading.origin_name(i) for i in film], [reading.paths[i] for i in film]
        found.append(growth.assign(condition=units["name"].to_numpy()[unit], file=names, path=paths))
    files = pd.concat(found, ignore_index=True).query("rows >= 10")
    if files["file"].nunique() < 2:
        return
    within = [(group, _INTERVALS_IN_A_CONDITION) for _, group in files.groupby("condition")]
    for among, least in [*within, (files, _INTERVALS_ACROSS_CONDITIONS)]:
        first = among.iloc[0]
        apart = np.log(among["interval"] / first["interval"])
        per_frame = np.log(np.maximum(among["rate"] / (first["rate"] or np.nan), 1e-30)) + apart
        odd = (apart.abs() > np.log(least)) & (per_frame.abs() < apart.abs() / 3)
        key, column, what = "time", "interval", "grow alike from frame to frame, but the frame interval"
        if not odd.any() and among is not files:
            odd = np.log(among["size"] / first["size"]).abs() > np.log(_SIZES_IN_A_CONDITION)
            key, column, what = "size", "size", "are of one condition, but the typical size"
        odd &= among["file"] != first["file"]
        if odd.any() and (key == "time" or 0.02 < np.average(odd, weights=among["rows"]) < 0.98):
            other = among[odd].iloc[0]
            raise DifferentScales.of(
                f"The cells of {first['file']} and {other['file']} {what} is {first[column]:.3g} in one and "
                f"{other[column]:.3g} in the other, so their units of {key} differ.",
                key,
                among["path"][odd],
            )
