"""One event under the linearised law, where a0 and k integrate out in closed form at any noise variance.

The least-squares estimate is normal about the prior's mean, with the sum of the two covariances (Lindley and
Smith 1972). Everything is elementwise over events and draws.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cellgrow.inference.growth.gaussian import Pair, Symmetric


@dataclass
class LeastSquares:
    """An event's generalised least-squares fit. Its information and covariance are for unit noise."""

    estimate: Pair
    information: Symmetric
    covariance: Symmetric
    squares: np.ndarray  # that remain
    degrees_of_freedom: np.ndarray

    @classmethod
    def about(
        cls, point: Pair, information: Symmetric, score: Pair, squares: Any, n_frames: Any, least: Any
    ) -> "LeastSquares":
        """From the normal equations at a point. At `least` so much of the squares remains."""
        covariance = information.inverse()
        step = covariance @ score
        remaining = np.maximum(squares - score.dot(step), least)
        return cls(point + step, information, covariance, remaining, n_frames - 2.0)

    def squares_at(self, x: Pair) -> np.ndarray:
        step, information = x - self.estimate, self.information
        mixed = information.aa * step.a + 2 * information.ak * step.k
        return self.squares + mixed * step.a + information.kk * step.k * step.k

    def noise_guess(self) -> tuple[np.ndarray, np.ndarray]:
        """log_scale as the event's own residuals have it, and the precision of that."""
        count = self.degrees_of_freedom
        return 0.5 * np.log(self.squares / np.maximum(count, 1)), 2 * np.maximum(count - 0.5, 0)


class Conjugate:
    """The estimate's covariance about the prior's mean is S = prior + variance × fit's."""

    def __init__(self, fit: LeastSquares, mean: Pair, prior: Symmetric) -> None:
        self.fit, self.mean, self.prior = fit, mean, prior
        self.gap = gap = fit.estimate - mean
        # The adjugate of S is linear in the variance, and its determinant quadratic: these are their terms.
        self._adjugates = prior.adjugate(), fit.covariance.adjugate()
        self._determinants = (
            prior.determinant(),
            self._adjugates[0].trace_with(fit.covariance),
            fit.covariance.determinant(),
        )
        self._slopes = self._adjugates[0] @ gap, self._adjugates[1] @ gap
        self._distances = gap.dot(self._slopes[0]), gap.dot(self._slopes[1])

    @property
    def constant(self) -> np.ndarray:
        """What `log_likelihood` leaves out, apart from the noise's own normalisation."""
        return 0.5 * np.log(self._determinants[2])

    def inverse_determinant(self, variance: np.ndarray) -> np.ndarray:
        first, second, third = self._determinants
        return 1 / (first + variance * (second + variance * third))

    def log_likelihood(self, log_scale: np.ndarray, variance: np.ndarray, inverse: np.ndarray) -> np.ndarray:
        distance = (self._distances[0] + variance * self._distances[1]) * inverse
        misfit = self.fit.squares / variance + distance - np.log(inverse)
        return -0.5 * misfit - self.fit.degrees_of_freedom * log_scale

    def derivatives(self, log_scale: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The log likelihood's gradient and curvature in log_scale, and the residuals' part of that."""
        variance = np.exp(2 * log_scale)
        inverse = self.inverse_determinant(variance)
        linear = variance * inverse
        quadratic = 2 * self._determinants[2] * variance * linear
        growth = self._determinants[1] * linear + quadratic  # of log |S|, in the log variance
        bend = growth + quadratic - growth * growth
        from_noise = self._distances[1] * linear
        distance = self._distances[0] * inverse + from_noise
        distance_growth = from_noise - distance * growth
        distance_bend = from_noise * (1 - growth) - distance_growth * growth - distance * bend
        residual = self.fit.squares / variance
        gradient = residual - self.fit.degrees_of_freedom - growth - distance_growth
        return gradient, 2 * (residual + bend + distance_bend), 2 * residual

    @cached_property
    def _pull_of_noise(self) -> Pair:
        return self.prior @ self._slopes[1]

    def posterior(self, variance: np.ndarray, inverse: np.ndarray) -> tuple[Pair, Symmetric]:
        """The mean and covariance of (a0, k)."""
        of_prior, _, of_fit = self._determinants
        linear = variance * inverse
        mean = self.mean + self.gap * (of_prior * inverse) + self._pull_of_noise * linear
        return mean, self.fit.covariance * (of_prior * linear) + self.prior * (of_fit * variance * linear)

    def sensitivity(
        self, weight: np.ndarray, variance: np.ndarray, inverse: np.ndarray
    ) -> tuple[Symmetric, Pair]:
        """The curvature and gradient in the prior's mean, of a mixture over variances (first axis)."""
        factors = inverse, variance * inverse
        means = [(weight * factor).sum(0) for factor in factors]
        gradient = self._slopes[0] * means[0] + self._slopes[1] * means[1]
        curvature = self._adjugates[0] * means[0] + self._adjugates[1] * means[1]
        if len(weight) > 1:
            # The components' gradients differ, which lowers the curvature; damped, so that it stays positive.
            own = self._slopes[0] * factors[0] + self._slopes[1] * factors[1] - gradient
            weighted = own * weight
            scatter = Symmetric(
                (weighted.a * own.a).sum(0), (weighted.a * own.k).sum(0), (weighted.k * own.k).sum(0)
            )
            curvature = curvature - scatter * (1 / (1 + curvature.inverse().trace_with(scatter)))
        return curvature, gradient
