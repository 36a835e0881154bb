"""Repairing wrong divisions, leaving out what is not growth, and telling whole cycles from parts."""

import numpy as np
import pandas as pd

from cellgrow.lineages.lineages import MOST_FRAMES_APART, Lineages, log_or_nan
from cellgrow.lineages.reasons import Reason, counted
from cellgrow.lineages.steps import MAD_TO_SD, NOISE_SDS, SMALLEST_DROP, Steps, without_spikes

# Cells that divide in two double in a cycle, or nearly, and their cycle times vary by under a third.
_LEAST_FOLD = 1.5
_DOUBTFUL_FOLD = 1.75
_WIDEST_CYCLE_SPREAD = 0.35
# In log size: how far an event's end must lie from the typical birth or division, to be taken for neither.
_LEAST_MISMATCH = 0.2
_LEAST_GROUP_MISMATCH = 0.15
_LEAST_GAIN = 0.1  # in log size, of an event that is taken to end in a division
# A filament, debris or a clump differs from the typical size by its factor, and by _ODD_SDS robust sds.
_FILAMENT_FACTOR, _DEBRIS_FACTOR, _CLUMP_FACTOR = 2, 2, 10
_ODD_SDS = 4


def apply_rules(lineages: Lineages, exclude: bool, ends_in_division: bool | None = None) -> list[str]:
    """Edit `lineages` in place. Returns a sentence for each kind of repair made."""
    notes = _repair(lineages) if exclude else []
    count = lineages.span(kept=True)[2]
    # The length of the event that the typical row is in: a swarm of fragments cannot shorten it.
    usual = np.zeros(len(count))
    for rows in lineages.events.groupby("condition").indices.values():
        ranked = np.sort(count[rows])
        usual[rows] = ranked[np.searchsorted(np.cumsum(ranked), ranked.sum() / 2)]
    _leave_out(lineages, count < (np.clip(usual / 4, 2, 5) if exclude else 2), Reason.FRAGMENT)
    unseen = lineages.events.divided.isna().to_numpy()
    _settle_ends(lineages)
    notes += _doubt_last_frames(lineages, unseen, ends_in_division)
    if exclude:
        _leave_out_odd_sizes(lineages)
    of_event = lineages.events.reason.to_numpy()[lineages.event]
    lineages.reason = np.where(lineages.reason == 0, of_event, lineages.reason)
    return notes


def _leave_out(lineages: Lineages, marked: np.ndarray, reason: Reason) -> None:
    events = lineages.events
    events.loc[marked & (events.reason == 0), "reason"] = np.int8(reason)


def _repair(lineages: Lineages) -> list[str]:
    notes = []
    steps = without_spikes(lineages)
    if (missed := steps.drops(expected=False)).any():
        lineages.split(missed, inferred=True)
        steps = Steps(lineages)
        notes.append(
            f"Cut at {counted(missed.sum(), 'missed division')}: a lasting drop in size inside an event."
        )
    false, joined = _false_divisions(lineages, steps)
    if joined.any():
        lineages.join(joined)
        notes.append(f"Joined the events at {counted(joined.sum(), 'false division')}: no drop in size.")
    if doubtful := (false & ~joined).sum():
        notes.append(
            f"{counted(doubtful, 'birth')} had no drop in size: used for growth rate, but not as births."
        )
    if missed.any() or joined.any():
        steps = without_spikes(lineages)

    events = lineages.events
    jumped = events.index.isin(steps.jumps())
    _leave_out(lineages, jumped, Reason.JUMP_IN_SIZE)
    # A drop next to a jump may be the same glitch ending or beginning, and no division.
    events.loc[events.inferred & np.append(jumped, False)[events.mother], "born"] = 0.0
    events.loc[events.mother[events.inferred & jumped], "divided"] = 0.0
    return notes


def _false_divisions(lineages: Lineages, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    """Withdraw the births with no drop in size. Returns them, and those that continue their mother."""
    events, (first, last, count) = lineages.events, lineages.span(kept=True)
    mother = events.mother.to_numpy().copy()
    start, end = steps.edges()
    gap = lineages.time[first] - lineages.time[last[mother]]
    drop = end[mother] - start + steps.event_rate[mother] * np.maximum(gap, 0)
    drop[(mother < 0) | (count == 0) | (count[mother] == 0)] = np.nan
    # Of two daughters, the one closer to the mother's size may be the mother herself.
    heir = (pd.Series(np.abs(drop)).groupby(mother).rank(method="first") == 1).to_numpy()
    # Only where divisions show as drops at all: not in cells that bud, or do not grow.
    usual = lineages.typical(drop, heir, q=0.6)
    noise = np.sqrt(2) * np.maximum(steps.event_noise, steps.event_noise[mother])
    # False divisions crowd the low side, so the spread of true drops is taken from the high side.
    spread = np.fmax(lineages.typical(drop, heir, q=0.9) - usual, 0.6 * noise)
    limit = np.minimum(np.clip(3 * noise, usual / 3, usual / 2), np.maximum(usual - 4 * spread, noise))
    false = heir & (usual > np.maximum(SMALLEST_DROP, 4 * noise)) & (drop < limit)

    first, last, _ = lineages.span()
    begins, ends = lineages.time[first], lineages.time[last]
    continues = false & (begins > ends[mother]) & (drop > -np.maximum(SMALLEST_DROP, NOISE_SDS * noise))
    events.loc[mother[false], "divided"] = 0.0
    # Trackers often pick up the second daughter a few frames late, and hang her on her sister.
    others = np.isin(mother, mother[false]) & ~continues
    delay = begins - begins[mother]
    sister = others & ~false & ~false[mother] & (delay > 0) & (delay < lineages.cycle(q=0.75) / 4)
    prompt = sister & (delay < 2.5 * events.frame.to_numpy()) & (events.born.to_numpy()[mother] == 1)
    events.loc[others, "born"] = prompt[others].astype(float)
    events.loc[others, "mother"] = np.where(sister, mother[mother], -1)[others]
    return false, continues


def _deviation(lineages: Lineages, values: np.ndarray, among: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value's distance from its condition's median, and that condition's robust sd."""
    off = values - lineages.typical(values, among)
    return off, MAD_TO_SD * lineages.typical(np.abs(off), among)


def _log_ends(lineages: Lineages) -> tuple[np.ndarray, np.ndarray]:
    first, last, _ = lineages.span(kept=True)
    start, end = log_or_nan(lineages.size[[first, last]])
    return start, end


def _exceeds(lineages: Lineages, log_size: np.ndarray, unseen: pd.Series, seen: pd.Series) -> np.ndarray:
    """Marks the conditions' events where `log_size` is clearly higher among the `unseen` than the `seen`."""
    upper = [lineages.typical(log_size, among.to_numpy(), q=0.75) for among in (unseen, seen)]
    many = lineages.typical(seen.to_numpy(float), unseen | seen, q=0.8) > 0
    return many & (upper[0] > upper[1] + _LEAST_GROUP_MISMATCH)


def _settle_ends(lineages: Lineages) -> None:
    """Decide born and divided where the table does not say, and withdraw them where frames are missing."""
    events, time = lineages.events, lineages.time
    kept, mother = events.reason.to_numpy() == 0, events.mother.to_numpy()
    (first, last, _), (first_kept, last_kept, _) = lineages.span(), lineages.span(kept=True)
    start, end, frame = time[first], time[last], events.frame.to_numpy()
    cycle = lineages.cycle(kept)
    # Across a long gap, the division may lie anywhere.
    blurred = (mother >= 0) & (start - end[mother] > np.fmax(MOST_FRAMES_APART * frame, 0.05 * cycle))
    events.loc[blurred & (events.born == 1), "born"] = np.nan
    events.loc[events.index.isin(mother[blurred]) & (events.divided == 1), "divided"] = np.nan

    birth, final = _log_ends(lineages)
    birth_off, birth_sd = _deviation(lineages, birth, kept & (events.born != 0).to_numpy())
    final_off, final_sd = _deviation(lineages, final, kept & (events.divided != 0).to_numpy())
    # The shorter an event, the less odd its size need be to give it away as part of a cycle.
    sds = np.select([end - start < share * cycle for share in (0.5, 0.75)], [2, 3], np.nan)
    stub = end - start < cycle / 3
    late = stub | (birth_off > np.maximum(sds * birth_sd, _LEAST_MISMATCH))
    early = stub | (final_off < -np.maximum(sds * final_sd, _LEAST_MISMATCH)) | (final - birth < _LEAST_GAIN)
    film = [events.condition, events.film]
    opens = start <= events.assign(t=start).groupby(film).t.transform("min").to_numpy() + frame / 2
    closes = end >= events.assign(t=end).groupby(film).t.transform("max").to_numpy() - frame / 2
    # Cycles timed from their births differ in length. If most also end together, it was the film that ended.
    alone = events.groupby("cell").cell.transform("size").to_numpy() == 1
    filmed = alone & (lineages.typical(closes * 1.0, kept) > 0.5) | ~events.timed_by_age.to_numpy()
    late, early = late | (opens & filmed), early | (closes & filmed)
    # Where other events show what a birth or a division looks like, the unseen ends must, as a group, match.
    late |= _exceeds(
        lineages, birth, kept & ~late & events.born.isna(), kept & (events.born == 1) & ~events.inferred
    )
    early |= _exceeds(
        lineages,
        -final,
        kept & ~early & events.divided.isna(),
        kept & (events.divided == 1) & ~events.index.isin(mother[events.inferred]),
    )
    slack = np.fmin(2.5 * frame, 0.1 * cycle)
    start_lost, end_lost = time[first_kept] - start > slack, end - time[last_kept] > slack
    events["born"] = np.where(events.born.isna(), ~late, events.born == 1) & ~start_lost
    events["divided"] = np.where(events.divided.isna(), ~early, events.divided == 1) & ~end_lost


def _doubt_last_frames(lineages: Lineages, unseen: np.ndarray, ends_in_division: bool | None) -> list[str]:
    """Withdraw the assumed divisions of traces that grow too little for whole cycles, as until budding."""
    events = lineages.events
    has_daughter, divided = events.index.isin(events.mother), events.divided.to_numpy()
    if ends_in_division is False:
        events.loc[~has_daughter, "divided"] = False
    if ends_in_division is not None:
        return []
    birth, final = _log_ends(lineages)
    count = lineages.span(kept=True)[2]
    # Growth goes on for one more frame interval than the frames span.
    fold = np.exp(lineages.typical((final - birth) * count / np.maximum(count - 1, 1), divided))
    spread = _deviation(lineages, np.log(np.maximum(count, 1)), divided)[1]
    no_cycles = (fold < _LEAST_FOLD) | ((fold < _DOUBTFUL_FOLD) & (spread > _WIDEST_CYCLE_SPREAD))
    unlinked = lineages.typical(has_daughter * 1.0, q=0.9) < 0.5
    doubted = unseen & divided & unlinked & no_cycles
    if not doubted.any():
        return []
    events.loc[doubted, "divided"] = False
    return [
        f"The traces typically grow by only {np.median(fold[doubted]) - 1:.0%}, so they are not taken to end "
        "in divisions. If they do, set ends_in_division = true under [data]."
    ]


def _leave_out_odd_sizes(lineages: Lineages) -> None:
    events = lineages.events
    kept = events.reason.to_numpy() == 0
    birth, final = _log_ends(lineages)
    whole = kept & events.divided.to_numpy()
    known = np.bincount(events.condition, whole)[events.condition] >= 10
    # Where most cells hardly grow, those that do are no filaments.
    known &= lineages.typical(final - birth, kept, q=0.6) > np.log(1.3)

    def limit(factor: float, sd: np.ndarray) -> np.ndarray:
        return np.maximum(np.log(factor), _ODD_SDS * sd)

    off, sd = _deviation(lineages, final, whole)
    _leave_out(lineages, known & (off > limit(_FILAMENT_FACTOR, sd)), Reason.FILAMENT)
    off, sd = _deviation(lineages, birth, kept)
    _leave_out(lineages, known & (off + final - birth < -limit(_DEBRIS_FACTOR, sd)), Reason.DEBRIS)
    # This needs no divisions, so it also holds in a short film.
    _leave_out(lineages, off > limit(_CLUMP_FACTOR, sd), Reason.CLUMP)
