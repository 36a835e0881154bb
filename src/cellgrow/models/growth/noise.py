"""Noise that is correlated in time: a drift that decays, plus a white part.

Frames `lag` intervals apart correlate by rho * drift^(lag - 1), where the drift's own correlation lies a
share `persistence` of the way from rho (plain AR(1)) to 1.
"""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from cellgrow.models.growth.model import Draws, Model, curves
from cellgrow.models.growth.series import Series


def drift_and_white(rho: Any, persistence: Any) -> tuple[np.ndarray, np.ndarray]:
    """The drift's correlation at one frame interval, and the white part's share of the variance."""
    drift = rho + persistence * (1 - rho)
    return drift, (drift - rho) / np.maximum(drift, 1e-300)


def log_innovation(rho: Any, persistence: Any) -> np.ndarray:
    """The log of innovation_share() in stan/functions/noise.stan."""
    drift, _ = drift_and_white(rho, persistence)
    variance = 1 + drift**2 - 2 * rho * drift
    return 0.5 * np.log(0.5 * (variance + np.sqrt(variance**2 - 4 * (drift - rho) ** 2)))


def carry_over(series: Series, drift: Any) -> np.ndarray:
    """Per row, the share of the row before's drift that remains."""
    return np.exp(series.lag * np.log(np.maximum(drift, 1e-300)))


class Whitening:
    """The noise's correlation matrix R, in units of the innovation, factorised for all events at once.

    Subtracting the carried-over part of the row before leaves a tridiagonal covariance, for any gaps.
    """

    def __init__(self, series: Series, rho: float, persistence: float) -> None:
        drift, white = drift_and_white(rho, persistence)
        self.series = series
        self.carry = carry_over(series, float(drift))
        unit = np.exp(-2 * log_innovation(rho, persistence))
        diagonal = unit * (1 + (2 * white - 1) * self.carry**2)
        self.variance, self.factor, _ = lapack.dpttrf(diagonal, -unit * white * self.carry[1:])

    @property
    def log_determinant(self) -> np.ndarray:
        return self.series.by_event(np.log(self.variance))

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        """Columns (any number, rows) turned so that the noise in them would be independent."""
        turned = columns.copy()
        turned[:, 1:] -= self.carry[1:] * columns[:, :-1]
        if self.factor.any():
            band = np.zeros((len(self.carry), 2))
            band[:-1, 1] = self.factor
            turned = lapack.dtbtrs(band.T, turned.T, uplo="L", diag="U", overwrite_b=True)[0].T
        turned /= np.sqrt(self.variance)
        return turned


def row_log_likelihood(series: Series, model: Model, draw: Draws) -> np.ndarray:
    """Each event's log likelihood at one draw, from the raw rows."""
    noise = float(draw["rho"]), float(draw["persistence"])
    whiten = Whitening(series, *noise)
    residual = series.size - curves(series, model.law, draw["a0"], draw["k"], draw["gamma"])
    squares = series.by_event(whiten(residual[None])[0] ** 2) + series.rounding
    log_scale = np.log(draw["sigma"]) + log_innovation(*noise)
    return gaussian_log_likelihood(series.n_frames, log_scale, squares, whiten.log_determinant)


def gaussian_log_likelihood(
    n_frames: np.ndarray, log_scale: np.ndarray, squares: np.ndarray, log_determinant: np.ndarray
) -> np.ndarray:
    constant = log_determinant + n_frames * np.log(2 * np.pi)
    return -n_frames * log_scale - 0.5 * (squares * np.exp(-2 * log_scale) + constant)
