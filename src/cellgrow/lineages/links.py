"""Rows that each name their predecessor. Two rows with one predecessor mark a division."""

import numpy as np
import pandas as pd

from cellgrow.lineages.lineages import roots
from cellgrow.readers.reading import Reading, combine
from cellgrow.readers.refusals import Implausible
from cellgrow.readers.values import natural_key

_NONE = ("0", "-1", "0-0")  # unless a row has this id, and no more successors than a mother has


def follow_predecessors(reading: Reading) -> tuple[np.ndarray, list[str], np.ndarray, np.ndarray]:
    """Each row's unbranched stretch, the stretches' names and mothers, and the rows with no link at all."""
    time, named = reading.values["time"], reading.labels["predecessor"][0]
    if "id" in reading.labels:
        ids, previous = np.asarray(reading.labels["id"][0], dtype=object), _by_id(reading)
    else:
        numbers = pd.to_numeric(pd.Series(named), errors="coerce").to_numpy(float, na_value=np.nan)
        ids, previous = reading.line, by_row_number(numbers, time, reading.origin.codes)
    for none in _NONE:
        if (claims := np.asarray(named == none) & (previous >= 0)).any():
            previous[claims & (np.bincount(previous[claims], minlength=len(time))[previous] > 2)] = -1
    previous[(previous >= 0) & ~(time[previous] < time)] = -1
    meant = np.asarray(named.notna() & ~named.isin(_NONE))
    if not (previous >= 0).any() or np.mean(previous[meant] < 0) > 0.2:
        row = int(np.argmax(meant & (previous < 0)))
        raise Implausible(
            f"{reading.place(row)}: the predecessor is not a row of an earlier frame, as in "
            f"{(meant & (previous < 0)).sum():,} of {len(time):,} rows.",
            "Check predecessor and time. If it holds ids and not row numbers, name their column as id.",
        ).blaming("predecessor")

    successors = np.bincount(previous[previous >= 0], minlength=len(time))
    head = stretch_heads(previous)
    heads = np.unique(head[pd.notna(ids)])
    names = [str(name) for name in ids[heads]]
    ranked = sorted(range(len(heads)), key=lambda i: natural_key(names[i]))
    stretch = np.full(len(time) + 1, -1)
    stretch[heads[ranked]] = np.arange(len(heads))
    stretch[:-1] = stretch[head]
    mothers = stretch[previous[heads[ranked]]]
    return stretch[:-1], [names[i] for i in ranked], mothers, (previous < 0) & (successors == 0)


def stretch_heads(previous: np.ndarray) -> np.ndarray:
    """For each row, the first row since the last division."""
    successors = np.bincount(previous[previous >= 0], minlength=len(previous))
    return roots(np.where(successors[previous] == 1, previous, -1))


def by_row_number(numbers: np.ndarray, time: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The rows meant, or -1. Rows count from 1, 0 or (under a header) 2: whichever puts them a frame back."""
    count = np.bincount(origin)
    start = (np.cumsum(count) - count)[origin]
    frame = pd.Series(time).groupby(origin).rank(method="dense").to_numpy()

    def counted_from(first: int) -> np.ndarray:
        inside = (numbers >= first) & (numbers < count[origin] + first)
        return np.where(inside, start + numbers - first, -1).astype(np.int64)

    return max(
        map(counted_from, (1, 0, 2)), key=lambda rows: np.sum((rows >= 0) & (frame[rows] == frame - 1))
    )


def is_file_per_frame(reading: Reading) -> bool:
    return bool(pd.Series(reading.values["time"]).groupby(reading.origin.codes).nunique().max() == 1)


def _by_id(reading: Reading) -> np.ndarray:
    ids, named = reading.labels["id"][0], reading.labels["predecessor"][0]
    files = [] if is_file_per_frame(reading) else [reading.origin]
    film = combine([*reading.grouping, *files, *reading.labels.get("cell", [])], len(ids))[0]
    wanted = np.append(ids.categories.get_indexer(named.categories), -1)[named.codes]
    own = pd.MultiIndex.from_arrays([film, ids.codes])
    sought = pd.MultiIndex.from_arrays([film, wanted])
    if own.duplicated().mean() > 0.2:  # objects are numbered afresh in each frame
        frame = pd.Series(reading.values["time"]).groupby(film).rank(method="dense").to_numpy()
        own = pd.MultiIndex.from_arrays([film, ids.codes, frame])
        sought = pd.MultiIndex.from_arrays([film, wanted, frame - 1])
    rows = np.flatnonzero(~own.duplicated() & (ids.codes >= 0))
    return np.append(rows, -1)[own[rows].get_indexer(sought)]
