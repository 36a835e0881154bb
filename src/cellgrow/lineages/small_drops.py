"""Divisions that take only a small share of the size, as when a yeast mother loses her bud."""

import numpy as np

from cellgrow.lineages.steps import NOISE_SDS, Steps

_FRAMES = 3  # averaged on each side of a step
_SMALLEST = 0.03  # in log size
_EXPLAINED = 0.3  # of the growth; where large drops undo this much, small ones are not looked for
_FEWEST = 3  # in a condition


def small_drops(steps: Steps, large: np.ndarray) -> tuple[np.ndarray, float]:
    """Marks the first row after each such division, and gives the share of size that they usually take.

    A drop counts by its size against the noise. But over generations cells must lose what they gain, so
    small drops count only in a condition where they, and not the `large` ones, do that.
    """
    marks = np.zeros(len(large), bool)
    condition = steps.lineages.events.condition.to_numpy()[steps.event]
    gained = np.bincount(condition, np.nan_to_num(steps.rate * steps.dt))
    halved = np.bincount(condition, np.where(large[steps.rows], -np.nan_to_num(steps.step), 0))
    unexplained = (gained > 0) & (halved < _EXPLAINED * gained)
    if not unexplained.any():
        return marks, 0.0

    drop, error = _drops_in_mean(steps)
    found = (drop > np.maximum(NOISE_SDS * error, _SMALLEST)) & (steps.step < 0)
    for offset in range(1, _FRAMES):  # the deepest of neighbouring candidates
        found &= (drop >= np.roll(drop, offset)) & (drop > np.roll(drop, -offset))
    for number in np.flatnonzero(unexplained):
        rows = np.flatnonzero(found & (condition == number) & ~large[steps.rows])
        if len(rows) < _FEWEST:
            continue
        rows = rows[drop[rows] > np.quantile(drop[rows], 0.75) / 2]
        if 0.5 * gained[number] < drop[rows].sum() + halved[number] < 2 * gained[number]:
            marks[steps.rows[rows]] = True
    if not marks.any():
        return marks, 0.0
    usual_drop = np.median(drop[marks[steps.rows]])
    return marks, float(-np.expm1(-usual_drop))


def _drops_in_mean(steps: Steps) -> tuple[np.ndarray, np.ndarray]:
    """At each row, the mean level of the frames before less that of the frames from it on, and its error."""
    row = np.arange(len(steps.rows))
    track = np.cumsum(steps.first) - 1
    low = np.maximum(row - _FRAMES, np.flatnonzero(steps.first)[track])
    high = np.minimum(row + _FRAMES, np.flatnonzero(steps.last)[track] + 1)
    total = np.append(0, np.cumsum(steps.level))
    before, after = np.maximum(row - low, 1), high - row
    drop = (total[row] - total[low]) / before - (total[high] - total[row]) / after
    return np.where(steps.first, 0, drop), steps.noise * np.sqrt(1 / before + 1 / after)
