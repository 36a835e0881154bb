"""Spikes, drops and jumps: steps in size that neither growth nor noise explains.

Everything here compares a frame with its neighbours, never with a fitted curve, so it favours no law.
"""

from functools import cached_property

import numpy as np

from cellgrow.lineages.lineages import Lineages, firsts, quantile_by
from cellgrow.lineages.reasons import Reason

# In log size, the least that counts, however clean the data.
SMALLEST_SPIKE = 0.1
SMALLEST_DROP = 0.22
NOISE_SDS = 5.0
_SURE_DROP = 0.33  # in log size, about half a halving: where divisions are expected, it is one in any noise
_FRAMES_FOR_OWN_SCALE = 10
MAD_TO_SD = 1.4826


class Steps:
    """The usable rows as log sizes, with the growth and noise that are usual around each."""

    def __init__(self, lineages: Lineages) -> None:
        self.lineages = lineages
        self._take_rows()
        own, usual = self._medians(self.step / self.dt)
        self.event_rate = np.nan_to_num(np.where(self.count >= _FRAMES_FOR_OWN_SCALE, own, usual))
        self._fastest = np.fmax(np.abs(usual), np.abs(self.event_rate))
        self.event_noise = self._noise(self.step)

    def _take_rows(self) -> None:
        lineages = self.lineages
        self.rows = np.flatnonzero((lineages.reason == 0) & (lineages.size > 0))
        self.event, self.size = lineages.event[self.rows], lineages.size[self.rows]
        self.time, self.log = lineages.time[self.rows], np.log(self.size)
        self.first = firsts(self.event)
        self.last = np.roll(self.first, -1)
        self.count = np.bincount(self.event, minlength=len(lineages.events))
        # From the previous frame; NaN at an event's first.
        self.dt = np.where(self.first, np.nan, np.diff(self.time, prepend=0))
        self.step = np.where(self.first, np.nan, np.diff(self.log, prepend=0))

    def leave_out(self, spikes: np.ndarray) -> None:
        """Mark these rows as spikes. Each event's rate and noise are medians, so they are not recomputed."""
        if len(spikes):
            self.lineages.reason[spikes] = Reason.SPIKE
            self._take_rows()
            for per_row in ("rate", "growth", "noise", "level", "_lasting_step"):
                self.__dict__.pop(per_row, None)

    @cached_property
    def rate(self) -> np.ndarray:
        return self.event_rate[self.event]

    @cached_property
    def growth(self) -> np.ndarray:
        """The expected growth since the previous frame. Rates vary, so it is added to each limit."""
        return np.where(self.first, 0, self._fastest[self.event] * self.dt)

    @cached_property
    def _noise_in_size(self) -> np.ndarray:
        return self._noise(np.where(self.first, np.nan, np.diff(self.size, prepend=0)))

    def _medians(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = quantile_by(values, self.event, len(self.count))
        return own, self.lineages.typical(own)

    def _noise(self, step: np.ndarray) -> np.ndarray:
        """Each event's noise sd, from how far frames lie off the line through their neighbours."""
        share = self.dt / (self.dt + np.roll(self.dt, -1))
        off = step - share * (step + np.roll(step, -1))
        own, usual = self._medians(MAD_TO_SD * np.abs(off) / np.sqrt(1 + share**2 + (1 - share) ** 2))
        return np.nan_to_num(np.where(self.count >= _FRAMES_FOR_OWN_SCALE, np.fmax(own, usual), usual))

    @cached_property
    def noise(self) -> np.ndarray:
        """Per row, in log size. Noise may be constant in size or in log size: the larger is taken."""
        level = np.exp(_median_of_three(self._near(self.log, -1), self.log, self._near(self.log, 1)))
        return np.maximum(self.event_noise[self.event], self._noise_in_size[self.event] / level)

    @cached_property
    def level(self) -> np.ndarray:
        """Log size with the usual growth taken out."""
        return self.log - self.rate * (self.time - self.time[self.first][np.cumsum(self.first) - 1])

    def _near(self, values: np.ndarray, offset: int) -> np.ndarray:
        """The value `offset` frames on, stopping at the event's ends."""
        for _ in range(abs(offset)):
            values = np.where(
                self.last if offset > 0 else self.first, values, np.roll(values, -np.sign(offset))
            )
        return values

    def spikes(self) -> np.ndarray:
        """Rows far from the median of the five frames around them, which a division leaves unmoved."""
        a, b, c, d = (self._near(self.level, offset) for offset in (-2, -1, 1, 2))
        low = np.maximum(np.minimum(a, b), np.minimum(c, d))
        high = np.minimum(np.maximum(a, b), np.maximum(c, d))
        off = np.abs(self.level - _median_of_three(low, high, self.level))
        growth = np.maximum(self.growth, np.roll(self.growth, -1))
        limit = np.maximum(SMALLEST_SPIKE, NOISE_SDS * self.noise) + growth
        # A spike goes away again; a newborn's fast first step does not.
        return self.rows[(off > limit) & (off > np.minimum(np.abs(d - a), np.abs(c - b)))]

    def end_spikes(self) -> np.ndarray:
        """First and last frames outside everything that the next two frames could lead to."""
        found = []
        for ends, inward in ((self.first, 1), (self.last, -1)):
            end = np.flatnonzero(ends & (self.count[self.event] >= 4))
            near, far = end + inward, end + 2 * inward
            steps_out = (self.time[end] - self.time[near]) / (self.time[near] - self.time[far])
            # No growth, the usual growth, and the last step continued in log size and in size.
            linear = self.size[near] + steps_out * (self.size[near] - self.size[far])
            expected = [
                self.log[near],
                self.log[near] + self.rate[end] * (self.time[end] - self.time[near]),
                self.log[near] + steps_out * (self.log[near] - self.log[far]),
                np.log(np.maximum(linear, 1e-3 * self.size[near])),
            ]
            above, below = self.log[end] - np.max(expected, axis=0), np.min(expected, axis=0) - self.log[end]
            off, growth = np.maximum(above, below), self.growth[np.maximum(end, near)]
            limit = np.maximum(SMALLEST_SPIKE, NOISE_SDS * self.noise[near]) + growth / 2
            found.append(self.rows[end[off > limit]])
        return np.concatenate(found)

    @cached_property
    def _lasting_step(self) -> np.ndarray:
        """The change in level at each frame, as far as the frames before and after bear it out."""
        level = self.level
        before = np.roll(_median_of_three(level, self._near(level, -1), self._near(level, -2)), 1)
        after = _median_of_three(level, self._near(level, 1), self._near(level, 2))
        return _median_of_three(np.nan_to_num(self.step - self.rate * self.dt), after - before, np.zeros(1))

    def edges(self) -> np.ndarray:
        """Log size at each event's first and last frame, each from three frames if it has six."""
        edges = np.full((2, len(self.count)), np.nan)
        for edge, ends, inward in zip(edges, (self.first, self.last), (1, -1), strict=True):
            end = np.flatnonzero(ends)
            stride = inward * (self.count[self.event[end]] >= 6)
            mean = (self.level[end] + self.level[end + stride] + self.level[end + 2 * stride]) / 3
            edge[self.event[end]] = self.log[end] + mean - self.level[end]
        return edges

    def _step_limit(self) -> np.ndarray:
        return np.maximum(
            SMALLEST_DROP, NOISE_SDS * np.sqrt(2) * np.minimum(self.noise, np.roll(self.noise, 1))
        )

    def drops(self, expected: bool) -> np.ndarray:
        """Marks the first row after each division. If they are `expected`, noise cannot hide a halving."""
        limit = np.minimum(self._step_limit(), _SURE_DROP) if expected else self._step_limit()
        dropped = (self._lasting_step < -limit) & (self.step < -SMALLEST_DROP / 2)
        dropped &= ~np.roll(dropped, 1)  # a drop spread over two frames is one division
        marks = np.zeros(len(self.lineages.event), bool)
        marks[self.rows[dropped]] = True
        return marks

    def jumps(self) -> np.ndarray:
        """The events in which size leaps and stays up, as when two cells are segmented as one."""
        return np.unique(self.event[self._lasting_step > self._step_limit() + 2 * self.growth])


def without_spikes(lineages: Lineages) -> Steps:
    """Mark the spikes in `lineages`, and return the steps between the other rows."""
    steps = Steps(lineages)
    steps.leave_out(steps.spikes())
    steps.leave_out(steps.end_spikes())
    return steps


def _median_of_three(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> np.ndarray:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
