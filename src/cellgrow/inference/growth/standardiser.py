"""The surrogate's variables: the working values on scales where the likelihood is nearest to a quadratic.

A spread acts through its square plus the measurement's, so it becomes the log of their total. And mu_sigma is
known only as well as the events' noise sds agree, so it counts in units of their scatter.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cellgrow.inference.growth.marginal import marginal_log_likelihood
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.inference.growth.working import from_working, noise_of_shares, share_pads, stretched
from cellgrow.models.growth.model import Model
from cellgrow.models.growth.noise import log_innovation

_FLOOR_QUANTILE = 0.15
_LOWEST_FLOOR = 20  # times below that quantile


@dataclass(frozen=True)
class Standardiser:
    """Arrays have a row for each working value. stan/fast/integrated.stan does the same."""

    model: Model
    pads: np.ndarray  # zero for those that are no shares
    floor: np.ndarray  # the measurement's spread; zero for those that are no spreads
    noise_share: np.ndarray  # a further part of it, as a share of mu_sigma
    least_scatter: float  # the error of an event's log noise sd; zero unless those vary lognormally
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def over(cls, quadrature: Quadrature, working: np.ndarray) -> Self:
        """With mean 0 and sd 1 at these draws."""
        compressed, count = quadrature.compressed, len(working)
        model, (floor, noise_share) = compressed.model, np.zeros((2, count))
        pads = share_pads(model, compressed.table.pads)
        spreads = np.flatnonzero(~pads.any(1) & (np.array(model.hyperparameters) != "gamma"))
        floor[spreads] = _floors(quadrature, working, spreads)
        if model.correlated:  # a lasting drift passes for a different birth size
            noise_share[model.hyperparameters.index("sigma_a0")] = _share_of_noise_in_a0(quadrature, working)
        raw = cls(model, pads, floor, noise_share, 0, np.zeros(count), np.ones(count))
        centred = replace(raw, centre=raw(working).mean(1))
        if model.lognormal_scales and not model.shared_scale:
            degrees_of_freedom = max(float(np.median(compressed.series.n_frames)) - 2, 1)
            centred = replace(centred, least_scatter=(2 * degrees_of_freedom) ** -0.5)
        return replace(centred, scale=centred(working).std(1))

    def __call__(self, working: np.ndarray) -> np.ndarray:
        x, spreads, shares = working.copy(), self.floor > 0, self.pads.any(1)
        place = self.model.hyperparameters.index
        measured = self.floor[spreads, None] ** 2
        if self.model.correlated:  # the likelihood knows nothing of their limits, so not as shares of those
            x[:2] = noise_of_shares(self.model, working[:2])
            mu_sigma = working[place("mu_sigma")] / np.exp(log_innovation(*x[:2]))
            measured = measured + np.outer(self.noise_share[spreads], mu_sigma) ** 2
        x[spreads] = 0.5 * np.log(x[spreads] ** 2 + measured)
        x[shares] = stretched(x[shares], self.pads[shares])
        x = (x - self.centre[:, None]) / self.scale[:, None]
        if self.least_scatter:
            x[place("mu_sigma")] /= np.hypot(working[place("sigma_sigma")], self.least_scatter)
        return x

    def for_stan(self, order: list[int]) -> dict[str, Any]:
        return {
            "variable_floor": self.floor[order],
            "noise_share": self.noise_share[order],
            "least_scatter": self.least_scatter,
            "variable_centre": self.centre[order],
            "variable_scale": self.scale[order],
        }


def _floors(quadrature: Quadrature, working: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Where each spread stops mattering: at a low quantile, or lower if the likelihood falls on below that.

    From there to zero, each event's or cell's log likelihood falls by (quantile / measurement's spread)² / 2.
    """
    series, names = quadrature.compressed.series, np.array(quadrature.compressed.model.hyperparameters)
    counts = np.where(np.isin(names[spreads], ("tau_a0", "tau_k")), series.n_cells, series.n_events)
    low, each = np.quantile(working[spreads], _FLOOR_QUANTILE, axis=1), np.arange(len(spreads))
    lowest_draws = working[:, working[spreads].argmin(axis=1)]
    probes = np.stack([lowest_draws, lowest_draws], axis=1)
    probes[spreads, 0, each], probes[spreads, 1, each] = low, low / _LOWEST_FLOOR
    at_low, near_zero = marginal_log_likelihood(quadrature, probes.reshape(len(working), -1)).reshape(2, -1)
    ratio_squared = np.nan_to_num(2 * (at_low - near_zero) / counts, nan=np.inf)
    return low / np.sqrt(np.clip(ratio_squared, 1, _LOWEST_FLOOR**2))


def _share_of_noise_in_a0(quadrature: Quadrature, working: np.ndarray) -> float:
    """The standard error of a typical event's a0 over its noise sd, at the draw of most noise."""
    draws = from_working(quadrature.compressed.model, working)
    draw = draws.take([draws["mu_sigma"].argmax()])
    per_innovation = quadrature.gather(draw, lambda block: [np.sqrt(block.fit.covariance.aa)], 1)
    return float(np.median(per_innovation * np.exp(log_innovation(draw["rho"], draw["persistence"]))))
