"""What stands out in a rate model's fit: the law, its departures, changes in time, and cells that rest.

A feature must be large as well as certain. Age depends on when a cycle ends, which bends even a flat profile
by about the square of the rate's CV, and a large experiment would find that.
"""

from dataclasses import dataclass
from enum import Enum

import numpy as np

from cellgrow.inference.rates.quantities import Curve

EXPONENT_TOLERANCE = 0.15
LEAST_DEPARTURE, LEAST_STEP, LEAST_CHANGE = 0.15, 0.12, 0.1  # as shares of the rate
_CERTAIN = 3.5  # posterior sds from zero; several places are searched
_ABRUPT = 0.9  # the share of a trend's variance that one step explains
_AGES = (np.arange(100) + 0.5) / 100
_BODY = (_AGES > 0.22) & (_AGES < 0.85)
_STEP_AGES = np.arange(30, 76) / 100  # where a change of phase is looked for


class GrowthPattern(Enum):
    EXPONENTIAL = "exponential"
    LINEAR = "linear"
    BETWEEN = "between linear and exponential"
    ABOVE = "faster than exponential"
    BELOW = "slower than linear"
    UNDECIDED = "undecided"


@dataclass(frozen=True)
class Change:
    """The rate is multiplied by `factor` (draws) at an age or a time."""

    at: float
    factor: np.ndarray


@dataclass(frozen=True)
class Phases:
    early: Change | None  # the rate up to that age, against the body's
    step: Change | None
    late: Change | None  # the rate from that age on


@dataclass(frozen=True)
class Drift:
    """Between two times, which are the same if the change is abrupt."""

    start: float
    end: float
    before: np.ndarray
    after: np.ndarray


def law_of(exponent: np.ndarray) -> GrowthPattern:
    low, middle, high = np.quantile(exponent, [0.025, 0.5, 0.975])
    linear, exponential = (low < value < high or abs(middle - value) < EXPONENT_TOLERANCE for value in (0, 1))
    if linear and exponential:
        return GrowthPattern.UNDECIDED
    if linear or exponential:
        return GrowthPattern.LINEAR if linear else GrowthPattern.EXPONENTIAL
    return GrowthPattern.BELOW if middle < 0 else GrowthPattern.BETWEEN if middle < 1 else GrowthPattern.ABOVE


def phases_of(profile: Curve) -> Phases:
    """Against a body in which the log of the rate is straight in age, as it nearly is under either law."""
    rate = profile.at(_AGES)
    rate /= rate.mean()
    log_rate = np.log(np.maximum(rate, 0.02))
    if rate[:, _BODY].std(axis=0).max() > 0.5:  # too uncertain for logarithms
        return Phases(None, None, None)

    age = _age_of_best_step(log_rate.mean(axis=0))
    coefficients, body = _fitted(log_rate, [age < _AGES], _BODY & (np.abs(_AGES - age) > 0.04))
    # With few knots, a bend cannot be told from a step.
    has_step = len(profile.positions) > 6 and _stands_out(np.expm1(coefficients[:, 2]), LEAST_STEP)
    if not has_step:
        body = _fitted(log_rate, [], _BODY)[1]
    tenths = rate.reshape(-1, 10, 10).mean(axis=2) / np.exp(body).reshape(-1, 10, 10).mean(axis=2)
    early, late = _departure(tenths), _departure(tenths[:, ::-1])
    step = Change(age, np.exp(coefficients[:, 2])) if has_step else None
    return Phases(early, step, late and Change(1 - late.at, late.factor))


def _fitted(
    log_rate: np.ndarray, columns: list[np.ndarray], ages: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A line in age plus `columns`, fitted at the marked ages: its coefficients, and its values at all."""
    design = np.column_stack([np.ones_like(_AGES), _AGES, *columns])
    coefficients = log_rate[..., ages] @ np.linalg.pinv(design[ages]).T
    return coefficients, coefficients @ design.T


def _age_of_best_step(log_rate: np.ndarray) -> float:
    def misfit(age: float) -> float:
        return float(np.square(log_rate - _fitted(log_rate, [age < _AGES], _BODY)[1])[_BODY].sum())

    return float(min(_STEP_AGES, key=misfit))


def _departure(tenths: np.ndarray) -> Change | None:
    """Of the first tenth, or the first two."""
    first, second = tenths[:, 0] - 1, tenths[:, 1] - 1
    goes_on = first.mean() * second.mean() > 0 and abs(second.mean()) > abs(first.mean()) / 3
    if goes_on and _stands_out((first + second) / 2, LEAST_DEPARTURE):
        return Change(0.2, 1 + (first + second) / 2)
    return Change(0.1, 1 + first) if _stands_out(first, LEAST_DEPARTURE) else None


def drift_of(trend: Curve, frame_times: np.ndarray) -> Drift | None:
    """The change between the fastest and the slowest eighth of the frames, if it stands out."""
    times = np.quantile(frame_times, (np.arange(200) + 0.5) / 200)
    rate = trend.at(times)
    mean, eighths = rate.mean(axis=0), rate.reshape(len(rate), 8, -1).mean(axis=2)
    first, second = sorted((eighths.mean(axis=0).argmin(), eighths.mean(axis=0).argmax()))
    if not _stands_out(
        (eighths[:, second] - eighths[:, first]) / np.abs(eighths.mean(axis=0)).max(), LEAST_CHANGE
    ):
        return None
    count = np.arange(1, len(mean))
    explained = np.cumsum(mean - mean.mean())[:-1] ** 2 / (count * count[::-1])
    split = int(explained.argmax()) + 1
    if explained.max() > _ABRUPT * mean.var():
        time = float(times[split - 1 : split + 1].mean())
        return Drift(time, time, rate[:, :split].mean(axis=1), rate[:, split:].mean(axis=1))
    middles = times.reshape(8, -1).mean(axis=1)
    return Drift(float(middles[first]), float(middles[second]), eighths[:, first], eighths[:, second])


def non_growers(cycle_rate: np.ndarray) -> np.ndarray:
    """Which cycles, given their rates' means and sds, have under a fifth of the rate of those that grow."""
    mean, sd = cycle_rate
    clearly_growing = mean > _CERTAIN * sd
    if clearly_growing.mean() < 0.1:
        return np.zeros(len(mean), bool)
    typical = np.median(mean[clearly_growing])
    return (mean < typical / 5) & (mean + 2 * sd < typical / 2)


def _stands_out(change: np.ndarray, least: float) -> bool:
    return bool(abs(change.mean()) > max(least, _CERTAIN * change.std()))
