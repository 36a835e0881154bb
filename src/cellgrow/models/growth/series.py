"""The measurements of one condition, as the flat arrays that the numerics work on."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Series:
    """Rows are sorted by event and then age; events are sorted by cell."""

    age: np.ndarray  # per row: time since the event's first frame
    size: np.ndarray
    n_frames: np.ndarray  # per event
    cell: np.ndarray  # per event, counted from 0
    born: np.ndarray  # per event: its first frame is a birth
    interval: float  # the frame interval that rho refers to

    @property
    def n_events(self) -> int:
        return len(self.n_frames)

    @property
    def n_cells(self) -> int:
        return int(self.cell[-1]) + 1

    @cached_property
    def first(self) -> np.ndarray:
        return np.cumsum(self.n_frames) - self.n_frames

    @cached_property
    def last(self) -> np.ndarray:
        return np.cumsum(self.n_frames) - 1

    @cached_property
    def duration(self) -> np.ndarray:
        return self.age[self.last]

    @cached_property
    def event(self) -> np.ndarray:
        """Per row, its event."""
        return np.repeat(np.arange(self.n_events), self.n_frames)

    @cached_property
    def lag(self) -> np.ndarray:
        """Per row, the frame intervals since the row before; infinite at an event's start."""
        lag = np.diff(self.age, prepend=0) / self.interval
        lag[self.first] = np.inf
        return lag

    @cached_property
    def typical_size(self) -> float:
        first_sizes = self.size[self.first]
        births = first_sizes[self.born] if self.born.any() else first_sizes
        return float(np.median(np.abs(births)) or np.abs(self.size).max() or 1)

    @cached_property
    def resolution(self) -> float:
        """The least noise that is assumed, so that a perfectly fitted event leaves the posterior proper."""
        return 1e-6 * float(np.ptp(self.size) or self.typical_size)

    @cached_property
    def rounding(self) -> np.ndarray:
        """Per event, what is added to its squared residuals.

        Sizes on a perfect line, such as a pixel count that never changes, have had their noise rounded away,
        so they get the variance of that rounding.
        """
        slope = (self.size[self.last] - self.size[self.first]) / self.duration
        off_line = self.size - self.size[self.first][self.event] - slope[self.event] * self.age
        perfect = (self.by_event(np.abs(off_line)) < self.resolution) & (self.n_frames > 2)
        steps = np.diff(np.unique(self.size)) if perfect.any() else np.zeros(1)
        quantum = max(np.median(steps) if len(steps) else 0, 1000 * self.resolution)
        return self.n_frames * np.where(perfect, quantum**2 / 12, self.resolution**2)

    def by_event(self, rows: np.ndarray) -> np.ndarray:
        """Sums over each event's rows, along the last axis."""
        return np.add.reduceat(rows, self.first, axis=-1)

    def by_cell(self, events: np.ndarray) -> np.ndarray:
        """Sums over each cell's events, along the first axis."""
        return np.add.reduceat(events, np.flatnonzero(np.diff(self.cell, prepend=-1)), axis=0)

    def only(self, keep: np.ndarray) -> Self:
        """The events marked in a mask."""
        rows = keep[self.event]
        cell = np.unique(self.cell[keep], return_inverse=True)[1]
        return replace(
            self,
            age=self.age[rows],
            size=self.size[rows],
            n_frames=self.n_frames[keep],
            cell=cell,
            born=self.born[keep],
        )
