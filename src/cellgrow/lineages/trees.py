"""Family trees, from track and parent ids or from linked rows. A tree's founder is its cell."""

import numpy as np
import pandas as pd

from cellgrow.errors import InputError
from cellgrow.lineages.lineages import Lineages, roots
from cellgrow.readers.reading import Reading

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
    parent_code = np.where(named >= 0, named, parents.codes[order[first]])
    parent = np.append(parents.categories.to_numpy(object), "")[parent_code]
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
    unlinked = 0.0 if reading.all_divisions and (mother >= 0).any() else np.nan
    events["born"] = np.where(has_parent, 1.0, unlinked)
    cells = _name_by_founder(lineages, scopes)

    # Where a mother keeps her id through a division, her track is cut at each daughter's birth.
    during = (mother >= 0) & (start > start[mother]) & (start < end[mother])
    if during.sum() > (mother >= 0).sum() / 2:  # that is this table's custom, so also at her last frame
        during |= (mother >= 0) & (start > start[mother]) & (start == end[mother])
    born_during = np.flatnonzero(during)
    if len(born_during):
        rows = [
            first[m] + np.searchsorted(lineages.time[first[m] : last[m] + 1], t)
            for m, t in zip(mother[born_during], start[born_during], strict=True)
        ]
        lineages.split(np.isin(np.arange(len(order)), rows))
        lineages.events.loc[lineages.event[first[born_during]], "mother"] = lineages.event[np.array(rows) - 1]
    events = lineages.events
    divided = events.index.isin(events.mother)
    if "divided" in reading.values:
        divided |= reading.values["divided"][lineages.source[lineages.span()[1]]]
    events["divided"] = np.where(divided, 1.0, unlinked)
    return cells


def link_stretches(
    lineages: Lineages, stretch: np.ndarray, mothers: np.ndarray, scopes: list[str]
) -> list[str]:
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
