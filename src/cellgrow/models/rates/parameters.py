"""The rate model's hyperparameters and their priors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri


class Hyperparameters(NamedTuple):
    """Arrays of one shape. Errors are in log size, sds of the rate are per time."""

    white_error: np.ndarray
    slow_error: np.ndarray
    error_memory: np.ndarray  # the time in which the slow error decays by a factor e
    fluctuation_sd: np.ndarray
    memory: np.ndarray  # the same for the fluctuation
    cycle_sd: np.ndarray  # of the effect that lasts for one cycle
    # (1 + r) / (1 - r), where r is the correlation of a mother's cycle effect with her daughter's.
    inheritance_odds: np.ndarray
    lineage_sd: np.ndarray
    profile_sd: np.ndarray  # of the random walk in age, over a whole cycle
    trend_sd: np.ndarray  # of the random walk in time, over the whole experiment

    @classmethod
    def from_logs(cls, logs: np.ndarray) -> "Hyperparameters":
        """From their logarithms, along the last axis."""
        return cls(*np.exp(np.moveaxis(logs, -1, 0)))

    @property
    def cycle_correlation(self) -> np.ndarray:
        return (self.inheritance_odds - 1) / (self.inheritance_odds + 1)


NAMES = Hyperparameters._fields
IS_SD = np.array([name.endswith(("_sd", "_error")) for name in NAMES])
# These shape only the priors of the lineage effects and the curves, so no pass through the frames needs them.
IS_UPPER = np.isin(NAMES, ("lineage_sd", "profile_sd", "trend_sd"))


@dataclass(frozen=True)
class Hyperpriors:
    """Truncated normal priors on the logarithms, in the order of NAMES."""

    centre: np.ndarray
    width: np.ndarray
    lower: np.ndarray
    upper: np.ndarray

    def from_standard(self, z: np.ndarray) -> np.ndarray:
        """The logarithms, from coordinates in which the prior is standard normal."""
        below, above = self._cut_off
        # Each half is measured from its own end, so that far tails keep their digits.
        tail = np.where(z < 0, below, above) + (1 - below - above) * ndtr(-np.abs(z))
        logs = self.centre + self.width * np.where(z < 0, 1, -1) * ndtri(tail)
        return np.clip(logs, self.lower, self.upper)

    def to_standard(self, logs: np.ndarray) -> np.ndarray:
        below, above = self._cut_off
        x = (logs - self.centre) / self.width
        lower_tail, upper_tail = ndtr(x) - below, ndtr(-x) - above
        tail = np.maximum(np.minimum(lower_tail, upper_tail) / (1 - below - above), 1e-15)
        return np.where(lower_tail < upper_tail, 1, -1) * ndtri(tail)

    @property
    def _cut_off(self) -> tuple[np.ndarray, np.ndarray]:
        """The normal's mass below the lower bounds, and above the upper."""
        return ndtr((self.lower - self.centre) / self.width), ndtr((self.centre - self.upper) / self.width)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.from_standard(rng.normal(size=(count, len(NAMES))))


def default_hyperpriors(rate: float, cycle_time: float, interval: float) -> Hyperpriors:
    """Weak, and on the data's own scales, so that a change of units changes nothing.

    Fast fluctuations of the rate cannot be told from slow errors of measurement. The bounds on the two
    memories settle it: what lasts under a frame or a tenth of a cycle is error, and errors do not outlast
    half a cycle.
    """
    shortest = max(interval, cycle_time / 10)
    longest_error = max(cycle_time / 2, 2 * interval)
    table = {  # median, sd of the logarithm, least, most
        "white_error": (0.015, 1.2, 1e-4, 2),
        "slow_error": (0.007, 1.2, 1e-5, 2),
        "error_memory": (np.sqrt(interval * longest_error), 1.0, interval / 2, longest_error),
        "fluctuation_sd": (0.1 * rate, 1.2, 1e-3 * rate, 20 * rate),
        "memory": (max(cycle_time / 2, shortest), 0.8, shortest, 100 * shortest),
        "cycle_sd": (0.04 * rate, 1.2, 1e-3 * rate, 20 * rate),
        "inheritance_odds": (1.5, 0.8, 0.05, 20),
        "lineage_sd": (0.04 * rate, 1.0, 1e-4 * rate, 20 * rate),
        "profile_sd": (0.15 * rate, 1.3, 1e-3 * rate, 20 * rate),
        "trend_sd": (0.05 * rate, 1.3, 1e-4 * rate, 20 * rate),
    }
    median, width, least, most = np.array([table[name] for name in NAMES]).T
    return Hyperpriors(np.log(median), width, np.log(least), np.log(most))
