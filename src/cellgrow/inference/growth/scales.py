"""An event's noise scale, as log_scale = log(sigma) + log_innovation: its prior and its rough posterior."""

import numpy as np
from scipy import special

from cellgrow.models.growth.model import MU_SIGMA, PERSISTENCE, RHO, SIGMA_SIGMA, Model
from cellgrow.models.growth.noise import log_innovation


class ScalePrior:
    """The prior of log_scale at each draw of the hyperparameters."""

    def __init__(self, model: Model, hyper: np.ndarray) -> None:
        self.lognormal = model.lognormal_scales
        self.innovation = log_innovation(hyper[RHO], hyper[PERSISTENCE])
        self.mean, self.sd = hyper[MU_SIGMA], hyper[SIGMA_SIGMA]
        # The normal distribution most like it, as in stan/hierarchy/events.stan.
        typical = self.mean if self.lognormal else np.hypot(self.mean, self.sd)
        self.centre = np.log(typical) + self.innovation
        self.spread = self.sd if self.lognormal else self.sd / typical
        if not model.shared_scale:
            kept = 0 if self.lognormal else special.log_ndtr(self.mean / self.sd) + self.innovation
            self._constant = np.log(self.sd * np.sqrt(2 * np.pi)) + kept

    def sigma(self, log_scale: np.ndarray) -> np.ndarray:
        return np.exp(log_scale - self.innovation)

    def log_density(self, log_scale: np.ndarray) -> np.ndarray:
        if self.lognormal:
            return -0.5 * ((log_scale - self.centre) / self.sd) ** 2 - self._constant
        return -0.5 * ((self.sigma(log_scale) - self.mean) / self.sd) ** 2 + log_scale - self._constant

    def place(self, estimate: np.ndarray, precision: np.ndarray, z: np.ndarray | float) -> np.ndarray:
        """log_scale from standard normal z, noncentred on an estimate as well as the prior."""
        total = 1 + self.spread**2 * precision
        return self.centre + self.spread * (
            self.spread * precision * (estimate - self.centre) / total + z / np.sqrt(total)
        )

    def mode(
        self, squares: np.ndarray, freedom: np.ndarray, start: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Newton's way to the mode given squared residuals: the mode, the sd there, and a skew."""
        log_scale = start
        for _ in range(steps):
            misfit = squares * np.exp(-2 * log_scale)
            if self.lognormal:
                pull, stiffness = (self.centre - log_scale) / self.sd**2, 1 / self.sd**2
            else:
                sigma = self.sigma(log_scale)
                pull = 1 + sigma * (self.mean - sigma) / self.sd**2
                stiffness = sigma * np.maximum(sigma, 2 * sigma - self.mean) / self.sd**2 + 0.5
            variance = 1 / (2 * misfit + stiffness)
            log_scale = log_scale + np.clip((misfit - freedom + pull) * variance, -1, 1)
        sd = np.sqrt(variance)
        return log_scale, sd, np.minimum(4 / 3 * misfit * variance * sd, 0.2)


def scale_estimate(squares: np.ndarray, freedom: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log_scale as an event's own residuals have it, and the precision of that."""
    return 0.5 * np.log(squares / np.maximum(freedom, 0.1)), 2 * np.maximum(freedom - 0.5, 0)
