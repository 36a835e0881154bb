"""The prior of an event's noise, as log_scale: the log of sigma's innovation."""

import numpy as np
from scipy import special

from cellgrow.models.growth.model import Draws, Model
from cellgrow.models.growth.noise import log_innovation


class ScalePrior:
    """At each draw of the hyperparameters."""

    def __init__(self, model: Model, draws: Draws, dtype: type = float) -> None:
        self.lognormal = model.lognormal_scales
        self.innovation = log_innovation(draws["rho"], draws["persistence"]).astype(dtype)
        self.mean, self.sd = draws["mu_sigma"].astype(dtype), draws["sigma_sigma"].astype(dtype)
        # The normal distribution most like it, as in stan/functions/noncentring.stan.
        typical = self.mean if self.lognormal else np.hypot(self.mean, self.sd)
        self.centre = np.log(typical) + self.innovation
        self.spread = self.sd if self.lognormal else self.sd / typical
        if not model.shared_scale:
            truncation = 0 if self.lognormal else special.log_ndtr(self.mean / self.sd) + self.innovation
            self._constant = np.log(self.sd * (2 * np.pi) ** 0.5) + truncation

    def sigma(self, log_scale: np.ndarray) -> np.ndarray:
        return np.exp(log_scale - self.innovation)

    def log_density(self, start: np.ndarray, step: np.ndarray) -> np.ndarray:
        """At start + step. They come apart, as their sum's rounding would show under a narrow prior."""
        if self.lognormal:
            return np.square(start - self.centre + step) * (-0.5 / self.sd**2) - self._constant
        log_scale = start + step
        return np.square(self.sigma(log_scale) - self.mean) * (-0.5 / self.sd**2) + log_scale - self._constant

    def derivatives(self, log_scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log density's gradient, and a positive curvature that is close to its own near the mode."""
        precision = 1 / self.sd**2
        if self.lognormal:
            return (self.centre - log_scale) * precision, precision
        sigma = self.sigma(log_scale)
        curvature = sigma * np.maximum(sigma, 2 * sigma - self.mean) * precision + 0.2
        return 1 + sigma * (self.mean - sigma) * precision, curvature

    def noncentred(self, guess: np.ndarray, precision: np.ndarray, z: np.ndarray | float = 0.0) -> np.ndarray:
        """log_scale from standard normal z, as noncentred_jacobian() in Stan has it."""
        variance = self.spread**2 / (1 + self.spread**2 * precision)
        return self.centre + (guess - self.centre) * precision * variance + np.sqrt(variance) * z
