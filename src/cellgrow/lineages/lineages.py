"""Rows sorted into linked events, and the two edits that all cutting and repair are made of."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MOST_FRAMES_APART = 3.5  # in frame intervals: between a mother and her daughter, two frames may be lost
_MOST_CYCLES_APART = 0.3  # the same gap as a share of the typical cycle, which counts where that is longer
_EVENTS_TO_TELL = 10


def roots(parent: np.ndarray) -> np.ndarray:
    """Each node's furthest ancestor, where -1 is no parent. In a loop, that ancestor has a parent."""
    root = np.where(parent < 0, np.arange(len(parent)), parent)
    for _ in range(len(parent).bit_length()):
        further = root[root]
        if np.array_equal(further, root):
            break
        root = further
    return root


def depths(parent: np.ndarray) -> np.ndarray:
    """How many ancestors each node has, by pointer jumping."""
    depth, above = (parent >= 0).astype(np.int64), np.where(parent < 0, np.arange(len(parent)), parent)
    for _ in range(len(parent).bit_length()):
        depth, above = depth + depth[above], above[above]
    return depth


def firsts(codes: np.ndarray) -> np.ndarray:
    """Marks the first of each run of equal codes."""
    return np.diff(codes, prepend=-1) != 0


def log_or_nan(size: np.ndarray) -> np.ndarray:
    """Log sizes, with NaN for those that are not positive."""
    return np.log(np.where(size > 0, size, np.nan))


def quantile_by(values: np.ndarray, codes: np.ndarray, groups: int, q: float = 0.5) -> np.ndarray:
    """Each group's median or other quantile, ignoring NaN; NaN for a group without values."""
    by = pd.Series(values).groupby(pd.Categorical.from_codes(codes, pd.RangeIndex(groups)), observed=False)
    return (by.median() if q == 0.5 else by.quantile(q)).to_numpy()


@dataclass
class Lineages:
    # Per row, sorted by event and time. Every event has a row.
    event: np.ndarray
    time: np.ndarray
    size: np.ndarray
    reason: np.ndarray
    source: np.ndarray  # the row's position in what was read
    # Per event: name, cell, condition, film, mother, reason; born and divided, which are 1, 0 or NaN for
    # not yet known; and inferred, for an event that begins at a drop in size and not where the table says.
    # Added here: frame, the typical time between frames; and timed_by_age, for time that starts again with
    # each event, and so says nothing of where the film begins.
    events: pd.DataFrame

    def span(self, kept: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each event's first row, last row and number of rows; with `kept`, of those not left out."""
        rows = np.flatnonzero(self.reason == 0) if kept else np.arange(len(self.event))
        count = np.bincount(self.event[rows], minlength=len(self.events))
        end = np.cumsum(count)
        rows = np.append(rows, 0)  # for events with no rows, whose first and last mean nothing
        return rows[end - count], rows[end - 1], count

    def typical(self, values: np.ndarray, among: np.ndarray | bool = True, q: float = 0.5) -> np.ndarray:
        """For each event, the median of `values` over the events of its condition."""
        condition = self.events.condition.to_numpy()
        return quantile_by(np.where(among, values, np.nan), condition, condition.max() + 1, q)[condition]

    def __post_init__(self) -> None:
        start = firsts(self.event)
        steps = np.where(start, np.nan, np.diff(self.time, prepend=0))
        # Files may be timed differently, so each that has enough events to tell is judged by itself.
        events = self.events
        films = events.groupby(["condition", "film"])
        enough = films["cell"].transform("size").to_numpy() >= _EVENTS_TO_TELL
        source = pd.factorize(np.where(enough, films.ngroup(), -1 - events.condition))[0]

        def by_source(values: np.ndarray, q: float) -> np.ndarray:
            return quantile_by(values, source, source.max() + 1, q)[source]

        events["frame"] = frame = by_source(quantile_by(steps, self.event, len(events)), 0.5)
        begins = self.time[start]
        at_zero = begins <= by_source(begins, 0.1) + 1.5 * frame
        events["timed_by_age"] = (np.bincount(source, at_zero) >= 0.8 * np.bincount(source))[source]

    def cycle(self, among: np.ndarray | bool = True, q: float = 0.5) -> np.ndarray:
        """The typical duration, nudged so that no share of it ties with a whole number of frames."""
        first, last, _ = self.span()
        return self.typical(self.time[last] - self.time[first], among, q) * (1 + 1e-6)

    def longest_gap(self) -> np.ndarray:
        """For each event, how long after its mother's last frame it may begin, and still follow from her."""
        return np.fmax(MOST_FRAMES_APART * self.events.frame.to_numpy(), _MOST_CYCLES_APART * self.cycle())

    def split(self, at: np.ndarray, inferred: bool = False, numbered: bool = False) -> None:
        """Begin a daughter event at each marked row. Pieces are named 1, 2, ... if `numbered`."""
        old_start = firsts(self.event)
        start = old_start | at
        source, is_new = self.event[start], ~old_start[start]
        pieces = self.events.iloc[source].reset_index(drop=True)
        last_piece = np.append(np.cumsum(np.bincount(source)) - 1, -1)
        position = np.arange(len(pieces))
        pieces["mother"] = np.where(is_new, position - 1, last_piece[pieces.mother])
        pieces.loc[is_new, ["born", "inferred"]] = [1.0, inferred]
        pieces.loc[position[is_new] - 1, "divided"] = 1.0
        number = position - position[~is_new][source] + 1
        pieces["name"] = [
            str(n) if numbered else name if n == 1 else f"{name} ({n})"
            for name, n in zip(pieces["name"].tolist(), number.tolist(), strict=True)
        ]
        self.event, self.events = np.cumsum(start) - 1, pieces

    def join(self, to_mother: np.ndarray) -> None:
        """Make each marked event the continuation of its mother."""
        events = self.events
        target = (np.cumsum(~to_mother) - 1)[roots(np.where(to_mother, events.mother, -1))]
        first, _, count = self.span()
        joined = events[~to_mother].reset_index(drop=True)
        joined["mother"] = np.append(target, -1)[joined.mother]
        joined["divided"] = events.divided.to_numpy()[pd.Series(self.time[first]).groupby(target).idxmax()]
        joined["name"] = events["name"].to_numpy()[pd.Series(count).groupby(target).idxmax()]
        self.events = joined
        self.renumber(target)

    def renumber(self, target: np.ndarray) -> None:
        """Move each event's rows to the event numbered `target`, keeping the rows sorted."""
        first, _, count = self.span()
        by_target = np.lexsort((self.time[first], target))
        count = count[by_target]
        order = np.repeat(first[by_target] - (np.cumsum(count) - count), count) + np.arange(len(self.event))
        self.event = target[self.event[order]]
        self.time, self.size, self.reason = self.time[order], self.size[order], self.reason[order]
        self.source = self.source[order]
