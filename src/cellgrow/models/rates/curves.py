"""Piecewise-linear curves, by which the rate depends on age and on time."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Knots:
    """Evenly spaced knots. A curve is a sum of hat functions, each 1 at its own knot and 0 at the others.

    With no knots there is no curve.
    """

    start: float = 0.0
    end: float = 1.0
    count: int = 0

    @property
    def positions(self) -> np.ndarray:
        return np.linspace(self.start, self.end, self.count)

    @property
    def spacing(self) -> float:
        return (self.end - self.start) / max(self.count - 1, 1)

    def offset(self, x: np.ndarray) -> np.ndarray:
        """How many spacings x lies beyond the first knot."""
        return (x - self.start) / self.spacing

    def hats(self, x: np.ndarray, knot: np.ndarray) -> np.ndarray:
        """The hat of each knot, by number, at x. The two broadcast."""
        return np.maximum(1 - np.abs(self.offset(x) - knot), 0)

    def hat_integrals(self, x: np.ndarray, knot: np.ndarray) -> np.ndarray:
        """An antiderivative of `hats`."""
        z = np.clip(self.offset(x) - knot, -1, 1)
        return self.spacing * z * (1 - np.abs(z) / 2)

    def average_hats(self, x: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each hat's weighted average over the points x."""
        if not self.count:
            return np.zeros(0)
        offset = self.offset(x)
        left = np.clip(offset.astype(int), 0, self.count - 2)
        to_right = weights * (offset - left)
        total = np.bincount(left, weights - to_right, self.count) + np.bincount(
            left + 1, to_right, self.count
        )
        return total / weights.sum()

    def local_means(self, x: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The mean of the values under each hat, or 0 if it covers none."""
        lifted = values - values.min() + 1  # weights must be positive
        covered, total = self.average_hats(x, np.ones_like(x)), self.average_hats(x, lifted) * lifted.mean()
        return np.where(covered > 0, total / np.maximum(covered, 1e-300) + values.min() - 1, 0)

    def random_walk(self) -> np.ndarray:
        """The values at the knots (rows) for each step (columns) of a walk whose whole course has sd 1."""
        steps = max(self.count - 1, 0)
        return np.tri(self.count, steps, -1) / np.sqrt(max(steps, 1))
