"""The exact posterior of one egg group's mu and sigma, on a grid that finds its own range."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from cellgrow.models.priors import Prior

_POINTS = 120  # an axis has twice as many: half follow the mass, half reach into tails and minor modes
_ROUNDS = 4
_TEMPERING = 0.1
_NEGLIGIBLE = 1e-30
_MU_SHARPENING, _SIGMA_SHARPENING = 12, 30


@dataclass(frozen=True)
class Grid:
    """A normalised density, of shape (sigma, mu), on unevenly spaced axes."""

    mu: np.ndarray
    sigma: np.ndarray
    density: np.ndarray

    @property
    def mass(self) -> np.ndarray:
        return self.density * np.outer(_widths(self.sigma), _widths(self.mu))

    def marginal(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A parameter's values, and the probability around each."""
        return getattr(self, name), self.mass.sum(axis=0 if name == "mu" else 1)

    def moments(self, name: str) -> tuple[float, float]:
        """Mean and sd."""
        values, mass = self.marginal(name)
        mean = float(values @ mass)
        squares = np.square(values - mean)
        return mean, math.sqrt(squares.dot(mass))

    def levels(self, shares: tuple[float, ...]) -> np.ndarray:
        """The densities above which each share of the probability lies."""
        order = np.argsort(-self.density, axis=None)
        return np.interp(shares, self.mass.ravel()[order].cumsum(), self.density.ravel()[order])


def posterior_grid(sizes: np.ndarray, priors: Mapping[str, Prior]) -> Grid:
    """The posterior given these eggs; with none, the prior."""
    count = len(sizes)
    mean = float(sizes.mean()) if count else priors["mu"].normal_approximation[0]
    squares = count * float(sizes.var()) if count else 0.0

    def evaluate(mu: np.ndarray, sigma: np.ndarray) -> Grid:
        misfit = np.square(mu - mean)
        misfit = count * misfit + squares
        precision = np.square(sigma) ** -1
        log = priors["mu"].log_density(mu) - 0.5 * np.outer(precision, misfit)
        by_sigma = priors["sigma"].log_density(sigma) - count * np.log(sigma)
        log += by_sigma[:, None]
        log[~np.isfinite(log)] = -np.inf
        density = np.exp(log - log.max())
        return Grid(mu, sigma, density / (_widths(sigma) @ density @ _widths(mu)))

    grid = evaluate(*_first_axes(count, mean, squares, priors))
    for _ in range(_ROUNDS):
        grid = evaluate(_refined(*grid.marginal("mu")), _refined(*grid.marginal("sigma")))
    return grid


def sharpened(priors: Mapping[str, Prior]) -> dict[str, Prior]:
    """Overconfident priors: mu's far narrower, and sigma's far nearer to zero."""
    centre, spread = priors["mu"].normal_approximation
    scale = priors["sigma"].normal_approximation[0] / special.ndtri(0.75)
    return {
        "mu": Prior("normal", (float(f"{centre:.10g}"), float(f"{spread / _MU_SHARPENING:.3g}"))),
        "sigma": Prior("normal", (0, float(f"{scale / _SIGMA_SHARPENING:.3g}")), lower=0),
    }


def _first_axes(
    count: int, mean: float, squares: float, priors: Mapping[str, Prior]
) -> tuple[np.ndarray, np.ndarray]:
    """Axes that span wherever a mode can be: at the data, at the prior, or between them."""
    believed = priors["mu"].quantile(special.ndtr(np.linspace(-5, 5, 101)))
    centre = float(believed[50])
    low, usual, high = priors["sigma"].quantile(np.array([2e-4, 0.5, 1 - 1e-6])).tolist()
    seen = math.sqrt(squares / count) if squares else usual
    least = min(low, seen / 20)
    most = max(high, 20 * seen, 3 * abs(centre - mean))
    offsets = np.geomspace(least / math.sqrt(count + 1), 6 * most, 100)
    parts = [believed, np.linspace(mean, centre, 200), mean - offsets, mean + offsets]
    mu = np.concatenate(parts)
    return np.unique(mu), np.geomspace(least, most, 800)


def _refined(axis: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """A new axis: the quantiles of this marginal, and those of a tempered copy, which has heavier tails."""
    density = mass / _widths(axis)
    between = np.maximum(density[1:], density[:-1]) / density.max()
    between[between < _NEGLIGIBLE] = 0
    first, last = np.flatnonzero(between)[[0, -1]]
    axis, between = axis[first : last + 2], between[first : last + 1]
    parts = []
    for power in (1, _TEMPERING):
        weights = between**power * np.diff(axis)
        total = np.append(0, weights.cumsum())
        even = np.linspace(0, total[-1], _POINTS)
        parts.append(np.interp(even, total, axis))
    return np.union1d(*parts)


def _widths(axis: np.ndarray) -> np.ndarray:
    """The trapezoid rule's weights."""
    halves = np.diff(axis) / 2
    return np.convolve(halves, [1, 1])
