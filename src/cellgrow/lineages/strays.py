"""Rows that belong to no event, found before any is cut."""

import numpy as np
import pandas as pd

from cellgrow.lineages.reasons import counted
from cellgrow.readers.formats.protocol import UNTRACKED
from cellgrow.readers.reading import Reading
from cellgrow.readers.refusals import Implausible

_MOST_REPEATS = 0.01  # of the rows; more than this is a key that is missing, and no slip of the tracker
_DEBRIS = 0.1  # of the typical size


def untracked(reading: Reading) -> np.ndarray:
    """Trackers give the id -1 to detections that they take to be false."""
    ids = reading.labels.get("track") or reading.labels.get("cell")
    return np.asarray(ids[-1] == UNTRACKED) if ids else np.zeros(len(reading.line), bool)


def repeated(reading: Reading, order: np.ndarray, track: np.ndarray) -> np.ndarray:
    """Marks, in `order`, rows that share a track and a time. Of rows that also share a size, one stays."""
    time, size = reading.values["time"][order], reading.values["size"][order]
    repeats = np.flatnonzero((np.diff(track) == 0) & (np.diff(time) == 0))
    marks = np.zeros(len(order), bool)
    if not len(repeats):
        return marks
    one, other = order[repeats[0]], order[repeats[0] + 1]
    problem = (
        f"{reading.place(other)}: time {time[repeats[0]]:g} occurs twice in one track "
        f"(also at {reading.place(one)}; {counted(len(repeats), 'repeat')} in all)."
    )
    if len(repeats) > _MOST_REPEATS * len(order):
        remedy = "Add the column that tells these rows apart (position, movie, track, cycle) to cell or event"
        raise Implausible(problem, f"{remedy}, or remove the repeated rows.").blaming("cell")
    reading.notes.append(f"{problem} Such rows were left out.")
    marks[repeats + 1] = True
    marks[repeats[size[repeats] != size[repeats + 1]]] = True
    return marks


def specks(size: np.ndarray, track: np.ndarray, film: np.ndarray) -> np.ndarray:
    """Marks the rows of tracks that stay far smaller than the cells of their film, however many they are."""
    size = np.where(size > 0, size, 0)
    start = np.flatnonzero(np.diff(track, prepend=-1))
    count = np.diff(start, append=len(track))
    largest = np.maximum.reduceat(size, start)
    if not (largest < _DEBRIS * largest.max()).any():
        return np.zeros(len(size), bool)
    # A median weighted by width: neither a swarm of specks nor a few clumps can move it off the cells.
    mean = np.add.reduceat(size, start) / count
    tracks = pd.DataFrame({"film": film[start], "mean": mean, "weight": count * np.sqrt(mean)})
    tracks = tracks.sort_values("mean")
    weight = tracks.groupby("film")["weight"]
    typical = tracks[weight.cumsum() >= weight.transform("sum") / 2].groupby("film")["mean"].first()
    return np.repeat((largest > 0) & (largest < _DEBRIS * typical[film[start]].to_numpy()), count)
