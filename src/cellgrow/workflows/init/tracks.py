"""Which columns of a plain table say how its rows form cells, cycles and families."""

import re

import numpy as np
import pandas as pd

from cellgrow.lineages.links import by_row_number, stretch_heads
from cellgrow.lineages.plausibility import roughness, untangles
from cellgrow.readers.values import words
from cellgrow.workflows.init.grouping import label_columns
from cellgrow.workflows.init.names import NAMES, Name
from cellgrow.workflows.init.roles import (
    DIVISION_STEP,
    MOTHER_ROW,
    STRETCH,
    Choice,
    Roles,
    flag,
    has_fractions,
)


def lineage_key(roles: Roles) -> list[Name]:
    """Choose condition, cell, and event or track and parent. Returns what identifies a track."""
    flags = roles.named("division", roles.flag_columns())
    ids = [name for name in roles.labels if roles.distinct[name] > 1 and name not in flags]
    key = _track(roles, ids, [name for name in roles.free if name not in flags])
    conditions = label_columns(roles)
    if not key and (events := roles.named("event", ids)):
        key = [max(events, key=roles.distinct.get)]
        roles.claim("event", key, "By its name.", [name for name in events if name not in key])
    places = roles.named("place", ids)
    unplaced = [] if "track" in roles.choices else [name for name in ids if name not in places]
    followed = _followed(
        roles, [n for n in unplaced if roles.named("cell", [n])], [*conditions, *places, *key]
    )
    own = roles.named("cell", followed)
    # An id that never repeats is no track, and trying the config will say so.
    own = own or [
        n
        for n in roles.free
        if not key and roles.distinct[n] == len(roles.table) and re.search(NAMES["cell"][0], words(n))
    ]
    own.sort(key=roles.distinct.get)
    cells = own[:1]

    def so_far() -> list[Name]:
        return [*conditions, *cells, *key]

    if not (own or "track" in roles.choices) or roles.repeats(so_far(), 0):
        cells = [*places, *cells]
    for finer in own[1:]:
        if not roles.repeats(so_far()):
            break
        if key:
            cells.append(finer)
        else:
            key = [finer]
            roles.claim("event", key, "Each of these is one track within a larger family.")
    why = "Track ids start again with each of these." if "track" in roles.choices else "By its name."
    unused = [name for name in ids if name in roles.free and name not in cells]
    if roles.repeats(so_far()):
        fixes = [name for name in unused if not roles.repeats([*so_far(), name])]
        if len(fixes) != 1:
            candidates = [[*cells, name] if cells else name for name in fixes or unused]
            roles.ask("cell", "Times repeat, so some columns must tell the cells apart.", candidates)
            return so_far()
        cells += fixes
        why = f"Times repeat, and only {fixes[0]!r} tells those rows apart."
    elif extra := _untangling(roles, so_far(), unused):
        cells += extra
        why = f"Size is smooth only within the labels of {extra[0]!r}."
    if cells:
        roles.claim("cell", cells, why)
    return so_far()


def _track(roles: Roles, ids: list[Name], among: list[Name]) -> list[Name]:
    """Choose a parent column by its name, and the track column as the one that its values point into."""
    for parent in roles.named("parent", among):
        values = roles.table[parent].dropna().drop_duplicates()
        values = values[~values.isin([0, -1])] if len(values) > 1 else values
        tracks = [name for name in ids if name != parent and roles.named("cell", [name])]
        tracks = _followed(roles, tracks, roles.named("place", ids))
        found = {name: values.isin(roles.table[name]).mean() for name in tracks}
        track = max(found, key=lambda name: (found[name], -roles.distinct[name]), default=None)
        if track is not None and found[track] >= 0.5 and not has_fractions(values):
            roles.claim("track", [track], "The parent ids are found in this column.")
            roles.claim("parent", [parent], "By its name. Each tree's founder counts as one cell.")
            return [track]
    return []


def doubt_untracked_labels(roles: Roles, key: list[Name]) -> None:
    """Segmentation numbers its objects afresh in each frame. Along such a label, size leaps about."""
    if not any(re.search(NAMES["cell"][1], words(name)) for name in key[-1:]):
        return
    table, carries_on = roles.ordered(key)
    size = table[roles.choices["size"].value]
    if size.diff()[carries_on].abs().median() > 0.7 * size.std():
        question = f"Size leaps about along {key[-1]!r}, which may not follow a cell from frame to frame."
        roles.ask(
            "cell", question, [roles.choices["cell"].value, *(n for n in roles.labels if n in roles.free)]
        )


def cutting_by_drops(roles: Roles, key: list[Name]) -> None:
    """Find a flag that is set, or a label that changes, just where size drops."""
    table, carries_on = roles.ordered(key)
    size = table[roles.choices["size"].value]
    drops = (np.log(size.where(size > 0)).diff() < DIVISION_STEP).to_numpy() & carries_on

    def agreement(marks: np.ndarray) -> float:
        marks = marks & carries_on
        return float((marks & drops).sum() / max(marks.sum(), drops.sum(), 1))

    flags = roles.flag_columns()
    scores = {}
    for name in flags:
        marks = table[name].map(flag, na_action="ignore").eq(True).to_numpy()
        scores["division", name] = max(agreement(marks), agreement(np.roll(marks, 1)))
    for name in roles.labels:
        if name in roles.free and name not in flags:
            scores["event", name] = agreement(np.diff(pd.factorize(table[name])[0], prepend=-2) != 0)
    best = max(scores, key=lambda option: scores[option], default=None)
    if best and scores[best] > 0.5:
        does = "is set" if best[0] == "division" else "changes"
        roles.claim(best[0], [best[1]], f"It {does} where size drops ({scores[best]:.0%} agreement).")
    elif named := roles.named("division", flags):
        roles.claim("division", named[:1], "By its name.", named[1:])
    else:
        roles.choices["event"] = Choice(
            None, "No column marks the cycles, so tracks are cut where size drops."
        )


def _followed(roles: Roles, own: list[Name], within: list[Name]) -> list[Name]:
    """Without the ids along which size leaps about, as it does along those given afresh in each frame."""
    if len(own) < 2 or not roles.settled("size"):
        return own
    single = [name for name in own if not roles.repeats([*within, name])]
    rough = {name: roughness(*roles.log_sizes([*within, name])[1:]) for name in single}
    smoothest = min((value for value in rough.values() if value >= 0), default=np.nan)
    return [name for name in own if not rough.get(name, 0) > 1.5 * smoothest]


def _untangling(roles: Roles, key: list[Name], unused: list[Name]) -> list[Name]:
    """A label that tells apart cells whose times interleave, so that none repeats."""
    if not roles.settled("size"):
        return []
    table, log_size, track = roles.log_sizes(key)
    return sorted(
        (n for n in unused if untangles(log_size, track, table[n].to_numpy())), key=roles.distinct.get
    )[:1]


def find_predecessors(roles: Roles) -> bool:
    """Look for a column whose values point to rows of the frame before, by row number or by id."""
    table, rows = roles.table, len(roles.table)
    many = [name for name in roles.free if roles.distinct[name] > 0.3 * rows / (roles.origin.max() + 1)]
    many = [name for name in many if not has_fractions(table[name])][:12]
    repeats = {
        name: pd.MultiIndex.from_arrays([roles.origin, table[name]]).duplicated().mean() for name in many
    }
    ids = [name for name in many if repeats[name] == 0]
    times = [roles.choices["time"].value] if roles.settled("time") else roles.numbers[:20]
    for link in (name for name in many if 0 < repeats[name] < 0.4):
        for time in (table[name] for name in times if name != link):
            for own in [*ids, None]:
                if own is None and table[link].dtype.kind != "f":
                    continue
                if own is None:
                    previous = by_row_number(table[link].to_numpy(), time.to_numpy(), roles.origin)
                else:
                    known, sought = (pd.MultiIndex.from_arrays([roles.origin, table[n]]) for n in (own, link))
                    previous = known.get_indexer(sought)
                if _points_one_frame_back(previous, time, table[link]):
                    _claim_links(roles, link, own, time.name, previous)
                    return True
    return False


def _points_one_frame_back(previous: np.ndarray, time: pd.Series, link: pd.Series) -> bool:
    step = (time.to_numpy() - time.to_numpy()[previous])[previous >= 0]
    if len(step) < 0.6 * len(time) or not (usual := np.nanmedian(step)) > 0:
        return False
    # A column that counts frames points to such rows too, in a table that is sorted by time.
    counts_frames = link.groupby(time).nunique().max() == 1
    return not counts_frames and np.mean(np.abs(step / usual - 1) < 0.2) > 0.85


def _claim_links(roles: Roles, link: Name, own: Name | None, time: Name, previous: np.ndarray) -> None:
    if not roles.settled("time"):
        roles.claim(
            "time", [time], "No name says so, but it goes back one step from each row to its predecessor."
        )
    what = "row number" if own is None else "id"
    roles.claim(
        "predecessor", [link], f"It holds the {what} of the same cell, or its mother, one frame earlier."
    )
    if own is not None:
        roles.claim("id", [own], "The predecessors are found in this column.")
    times = roles.table[time].to_numpy()
    previous = np.where(times[previous] < times, previous, -1)
    head = stretch_heads(previous)
    roles.table[STRETCH] = head
    roles.table[MOTHER_ROW] = np.where(head == np.arange(len(head)), previous, -1)
