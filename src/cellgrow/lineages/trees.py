"""Family trees, from track and parent ids or from TrackMate's edges. A tree's founder is its cell."""

import numpy as np
import pandas as pd

from cellgrow.config import Config
from cellgrow.errors import InputError
from cellgrow.lineages.lineages import Lineages, roots
from cellgrow.readers.files import find_files, read_file
from cellgrow.readers.formats import open_sheets
from cellgrow.readers.reading import Reading, as_list
from cellgrow.readers.values import natural_key, to_labels

SPOT_ID = "ID"
EDGE_ENDS = ("SPOT_SOURCE_ID", "SPOT_TARGET_ID")
_NO_PARENT = ("0", "-1")  # unless a track that could be the parent has this id


def link_tracks(lineages: Lineages, reading: Reading, order: np.ndarray, scopes: list[str]) -> list[str]:
    """Set each track's mother from its parent id. Returns the cells' names."""
    events, parents = lineages.events, reading.labels["parent"][0]
    first, last, _ = lineages.span()
    start, end = lineages.time[first], lineages.time[last]
    own = np.asarray(reading.labels["track"][-1][order[first]], dtype=object)
    # Some programs give the parent in a track's first row only, and 0 or nothing in the others.
    codes = np.where(parents.isin(_NO_PARENT), -1, parents.codes)[order]
    named = np.maximum.reduceat(codes, first)
    if (clash := (codes >= 0) & (codes != named[lineages.event])).any():
        row = int(clash.argmax())
        raise InputError(
            f"{reading.place(order[row])}: track {own[lineages.event[row]]!r} has two parents, "
            f"{parents.categories[codes[row]]!r} and {parents.categories[named[lineages.event[row]]]!r}.",
            "If ids start again in each position or movie, name that column as cell.",
        )
    parent = np.append(parents.categories.to_numpy(object), "")[
        np.where(named >= 0, named, parents.codes[order[first]])
    ]
    wanted = [name.removesuffix(a) + b for name, a, b in zip(events["name"], own, parent, strict=True)]
    tracks = pd.MultiIndex.from_arrays([events.cell, events["name"]])
    mother = tracks.get_indexer(pd.MultiIndex.from_arrays([events.cell, wanted]))
    mother[(parent == own) | (parent == "")] = -1
    placeholder = np.isin(parent, _NO_PARENT)
    # An id that stands for "no parent" gives itself away: its owner has it too, or has too early a child.
    too_early = placeholder & (mother >= 0) & ((start <= start[mother]) | (parent[mother] == parent))
    mother[placeholder & np.isin(mother, mother[too_early])] = -1
    if (looped := mother[roots(mother)] >= 0).any():
        row = order[first[roots(mother)[looped.argmax()]]]
        raise InputError(f"{reading.place(row)}: this track is its own ancestor.", "Correct the parent ids.")
    if (mother < 0).all():
        reading.notes.append("No parent id matches a track, so there are no mother-daughter links.")
    events["mother"] = mother
    has_parent = (mother >= 0) | ~(placeholder | (parent == "") | (parent == own))
    events["born"] = np.where(has_parent, 1.0, np.nan)
    events["divided"] = np.where(events.index.isin(mother), 1.0, np.nan)
    cells = _name_by_founder(lineages, scopes)

    # Where a mother keeps her id through a division, her track is cut at each daughter's birth.
    born_during = np.flatnonzero((mother >= 0) & (start > start[mother]) & (start < end[mother]))
    if len(born_during):
        rows = [
            first[m] + np.searchsorted(lineages.time[first[m] : last[m] + 1], t)
            for m, t in zip(mother[born_during], start[born_during], strict=True)
        ]
        lineages.split(np.isin(np.arange(len(order)), rows))
        lineages.events.loc[lineages.event[first[born_during]], "mother"] = lineages.event[np.array(rows) - 1]
    return cells


def follow_edges(config: Config, reading: Reading) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Each spot's unbranched stretch, the stretches' names (their first spots), and their mothers."""
    spots, origin, time = reading.labels["spot"][0], reading.origin.codes, reading.values["time"]
    files = find_files(as_list(config.data.edges), config.folder)
    if len(files) != len(reading.places):
        raise InputError(
            f"{len(reading.places)} table(s) of spots, but {len(files)} of edges.",
            "List one edges file for each spots file, in the same order.",
        )
    ends = [
        _edge_rows(config, reading, name, np.flatnonzero((origin == i) & ~spots.isna()))
        for i, name in enumerate(files)
    ]
    source, target = np.concatenate(ends, axis=1)
    backward = time[source] > time[target]
    source, target = np.unique(np.where(backward, [target, source], [source, target]), axis=1)
    leaving, arriving = (np.bincount(end, minlength=len(time)) for end in (source, target))
    forward = time[source] < time[target]
    continues = (leaving[source] == 1) & (arriving[target] == 1) & forward
    previous = np.full(len(time), -1)
    previous[target[continues]] = source[continues]
    head = roots(previous)
    heads = np.flatnonzero((previous < 0) & ~spots.isna())
    names = np.asarray(spots[heads], dtype=object)
    ranked = sorted(range(len(heads)), key=lambda i: natural_key(str(names[i])))
    stretch = np.full(len(time), -1)
    stretch[heads[ranked]] = np.arange(len(heads))
    stretch = stretch[head]
    mothers = np.full(len(heads), -1)
    divides = (
        (leaving[source] > 1) & (arriving[target] == 1) & forward
    )  # two spots that merge have no daughter
    mothers[stretch[target[divides]]] = stretch[source[divides]]
    return stretch, names[ranked].tolist(), mothers


def _edge_rows(config: Config, reading: Reading, name: str, rows: np.ndarray) -> np.ndarray:
    """The spots' rows at the two ends of each edge in a file."""
    ids = pd.Index(np.asarray(reading.labels["spot"][0][rows], dtype=object))
    if ids.has_duplicates:
        twice = int(ids.duplicated().argmax())
        raise InputError(
            f"{reading.place(rows[twice])}: spot {ids[twice]} occurs twice.", "Export the spots again."
        )
    sheet = open_sheets(read_file(name, config.folder, reading.sources), name, EDGE_ENDS)[0]
    columns = [sheet.find(end, "edges") for end in EDGE_ENDS]
    frame = sheet.read(dict.fromkeys(columns, True))
    found = np.array([ids.get_indexer(np.asarray(to_labels(frame[j]), dtype=object)) for j in columns])
    if (lost := (found < 0).any(axis=0)).any():
        raise InputError(
            f"{name}, {sheet.row_word} {frame.index[lost.argmax()]}: this edge joins a spot that is "
            f"not among the spots ({lost.sum():,} of {len(lost):,} edges do).",
            "Export both tables from the same TrackMate session, and list the files in the same order.",
        )
    return rows[found]


def link_spots(lineages: Lineages, stretch: np.ndarray, mothers: np.ndarray, scopes: list[str]) -> list[str]:
    """Set each stretch's mother. Returns the cells' names."""
    events = lineages.events
    position = np.full(len(mothers) + 1, -1)
    position[stretch] = np.arange(len(events))
    mother, scope = position[mothers[stretch]], events.cell.to_numpy()
    events["mother"] = np.where(scope[mother] == scope, mother, -1)
    events["born"] = (events.mother >= 0).astype(float)
    events["divided"] = events.index.isin(events.mother).astype(float)
    return _name_by_founder(lineages, scopes)


def _name_by_founder(lineages: Lineages, scopes: list[str]) -> list[str]:
    events = lineages.events
    founders, cell = np.unique(roots(events.mother.to_numpy()), return_inverse=True)
    founded = zip(events.cell.to_numpy()[founders], events["name"].to_numpy()[founders], strict=True)
    events["cell"] = cell
    return [name if len(scopes) == 1 else f"{scopes[scope]}/{name}" for scope, name in founded]
