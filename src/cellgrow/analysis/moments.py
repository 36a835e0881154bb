"""Means, spreads, slopes and correlations of noisy measurements, with jackknife intervals."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

OUTLYING_SDS = 3.5

_MAD_TO_SD = 1.4826
_BLOCKS = 20
_LARGEST_CELL_SHARE = 0.15
_LEAST_SIGNAL = 0.25  # of the observed variance; below it, correcting for noise is guesswork


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float


def many_cells(cell: np.ndarray) -> bool:
    """Whether there are enough cells, even enough in size, to be the units of the jackknife."""
    return bool(np.bincount(cell).max() <= _LARGEST_CELL_SHARE * len(cell))


def jackknife(
    statistic: Callable[..., np.ndarray], terms: Sequence[np.ndarray], cell: np.ndarray
) -> Interval:
    """A function of the terms' means, with its 95% interval.

    Relatives are alike, so whole cells are left out in turn; or, of few cells, runs of successive events.
    """
    n = len(cell)
    group = np.unique(cell if many_cells(cell) else np.arange(n) * _BLOCKS // n, return_inverse=True)[1]
    count = np.bincount(group)
    estimate = float(statistic(*(term.mean() for term in terms)))
    without = statistic(*((term.sum() - np.bincount(group, term)) / (n - count) for term in terms))
    margin = float(stdtrit(len(count) - 1, 0.975) * np.sqrt((len(count) - 1) * without.var()))
    return Interval(estimate, estimate - margin, estimate + margin)


def mean(x: np.ndarray, cell: np.ndarray, weights: np.ndarray | None = None) -> Interval:
    weights = np.ones(len(x)) if weights is None else weights
    return jackknife(lambda w, x: x / w, [weights, weights * x], cell)


def coefficient_of_variation(
    x: np.ndarray, noise: np.ndarray, cell: np.ndarray, weights: np.ndarray
) -> Interval:
    terms = [weights, weights * x, weights * (x * x - noise)]
    squared = jackknife(lambda w, x, xx: w * xx / x**2 - 1, terms, cell)
    return Interval(*np.sqrt(np.maximum(squared, 0) * len(x) / (len(x) - 1)).tolist())


def resolved(x: np.ndarray, noise: np.ndarray) -> bool:
    """Whether x varies by more than its noise: beyond chance, and by enough to correct for the noise."""
    if len(x) < 3 or not (variance := x.var(ddof=1)):
        return False
    usual = max(noise.mean(), 1e-12 * variance)
    log_error = np.sqrt(2 / (len(x) - 1) + noise.var() / usual**2 / len(x))
    return bool(variance / usual > max(np.exp(2.5 * log_error), 1 / (1 - _LEAST_SIGNAL)))


def slope(x: np.ndarray, y: np.ndarray, noise: np.ndarray, cell: np.ndarray) -> Interval:
    """Of y on the true x, which was measured with error variance `noise`."""
    x, y = x - x.mean(), y - y.mean()
    return jackknife(lambda x, y, xx, xy: (xy - x * y) / (xx - x * x), [x, y, x * x - noise, x * y], cell)


def slope_through(z: np.ndarray, x: np.ndarray, y: np.ndarray, cell: np.ndarray) -> Interval:
    """Of y on the part of x that the instrument z predicts, which holds none of x's error."""
    z = z - z.mean()
    return jackknife(lambda z, x, y, zx, zy: (zy - z * y) / (zx - z * x), [z, x, y, z * x, z * y], cell)


def correlation(x: np.ndarray, y: np.ndarray, noise: Sequence[np.ndarray], cell: np.ndarray) -> Interval:
    """Of the true values. `noise` holds the errors' variances in x and in y, and their covariance."""
    x, y = x - x.mean(), y - y.mean()
    terms = [x, y, x * x - noise[0], y * y - noise[1], x * y - noise[2]]
    raw = jackknife(lambda x, y, xx, yy, xy: (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y)), terms, cell)
    return Interval(*np.clip(raw, -1, 1).tolist())


def ordinary(x: np.ndarray, least_sd: float = 0) -> np.ndarray:
    """Marks the values that are no outliers. `least_sd` is for coarse values, of which most may be equal."""
    distance = np.abs(x - np.median(x))
    return distance <= OUTLYING_SDS * max(_MAD_TO_SD * np.median(distance), least_sd)


def near_line(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Marks the points that are ordinary in x and about the line. A limit on y would flatten the slope."""
    keep = inside = ordinary(x)
    if not np.ptp(x[inside]):
        return inside
    low, high = (inside & (sign * x >= np.quantile(sign * x[inside], 2 / 3)) for sign in (-1, 1))
    run = np.median(x[high]) - np.median(x[low])
    steepness = (np.median(y[high]) - np.median(y[low])) / run if run else 0
    for _ in range(3):
        keep = inside & ordinary(y - steepness * x)
        centred = x[keep] - x[keep].mean()
        steepness = centred @ y[keep] / (centred @ centred or 1)
    return keep
