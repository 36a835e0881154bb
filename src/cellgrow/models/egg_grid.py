"""The exact posterior of one egg group's mu and sigma, on a grid that finds its own range."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import special

from cellgrow.models.priors import Prior

_POINTS = 120  # an axis has twice as many: half follow the mass, half reach into tails and minor modes
_ROUNDS = 4
_TEMPERING = 0.1
_NEGLIGIBLE = 1e-30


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
        return mean, float(np.sqrt((values - mean) ** 2 @ mass))

    def levels(self, shares: tuple[float, ...]) -> np.ndarray:
        """The densities above which each share of the probability lies."""
        order = np.argsort(-self.density, axis=None)
        return np.interp(shares, self.mass.ravel()[order].cumsum(), self.density.ravel()[order])


def posterior_grid(sizes: np.ndarray, priors: Mapping[str, Prior]) -> Grid:
    """The posterior given these eggs; with none, the prior."""
    count = len(sizes)
    mean = float(sizes.mean()) if count else priors["mu"].outline[0]
    squares = float(((sizes - mean) ** 2).sum())

    def evaluate(mu: np.ndarray, sigma: np.ndarray) -> Grid:
        log = priors["mu"].log_density(mu) - np.outer(0.5 / sigma**2, squares + count * (mu - mean) ** 2)
        log += (priors["sigma"].log_density(sigma) - count * np.log(sigma))[:, None]
        log[~np.isfinite(log)] = -np.inf
        density = np.exp(log - log.max())
        return Grid(mu, sigma, density / (_widths(sigma) @ density @ _widths(mu)))

    grid = evaluate(*_first_axes(count, mean, squares, priors))
    for _ in range(_ROUNDS):
        grid = evaluate(_refined(*grid.marginal("mu")), _refined(*grid.marginal("sigma")))
    return grid


def sharpened(priors: Mapping[str, Prior]) -> dict[str, Prior]:
    """Overconfident priors: mu's 12 times narrower, and sigma's 30 times nearer to zero."""
    centre, spread = priors["mu"].outline
    scale = priors["sigma"].outline[0] / special.ndtri(0.75)
    return {
        "mu": Prior("normal", (float(f"{centre:.10g}"), float(f"{spread / 12:.3g}"))),
        "sigma": Prior("normal", (0, float(f"{scale / 30:.3g}")), lower=0),
    }


def _first_axes(
    count: int, mean: float, squares: float, priors: Mapping[str, Prior]
) -> tuple[np.ndarray, np.ndarray]:
    """Axes that span wherever a mode can be: at the data, at the prior, or between them."""
    believed = priors["mu"].quantile(special.ndtr(np.linspace(-5, 5, 101)))
    spreads = priors["sigma"].quantile(np.array([2e-4, 0.5, 1 - 1e-6]))
    seen = np.sqrt(squares / count) if squares else spreads[1]
    least = min(spreads[0], seen / 20)
    most = max(spreads[2], 20 * seen, 3 * abs(believed[50] - mean))
    offsets = np.geomspace(least / np.sqrt(count + 1), 6 * most, 100)
    mu = np.concatenate([believed, np.linspace(mean, believed[50], 200), mean - offsets, mean + offsets])
    return np.unique(mu), np.geomspace(least, most, 800)


def _refined(axis: np.ndarray, mass: np.ndarray) -> np.ndarray:
    density = mass / _widths(axis)
    between = np.maximum(density[1:], density[:-1]) / density.max()
    between[between < _NEGLIGIBLE] = 0
    first, last = np.flatnonzero(between)[[0, -1]]
    axis, between = axis[first : last + 2], between[first : last + 1]
    parts = []
    for power in (1, _TEMPERING):
        total = np.append(0, np.cumsum(between**power * np.diff(axis)))
        parts.append(np.interp(np.linspace(0, total[-1], _POINTS), total, axis))
    return np.unique(np.concatenate(parts))


def _widths(axis: np.ndarray) -> np.ndarray:
    """The trapezoid rule's weights."""
    return np.diff(np.concatenate([axis[:1], (axis[1:] + axis[:-1]) / 2, axis[-1:]]))
