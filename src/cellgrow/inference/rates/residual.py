"""What the emulator's probes miss, as a bounded function of the hyperparameters' logarithms.

Values come with their `trust`: 1 over the error that can be put up with at each.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

_RIDGE = 1.0
_CUBIC_SUFFICES = 0.09  # the sd of its error near the peak; at new points that is about twice as large
_MOST_BUMPS, _LEAST_TRUST = 1500, 0.35
_BUMP_WIDTH = 2.5  # in sds of the points, along a variable of typical relevance
_NUGGET = 1e-3

type Residual = Cubic | Bumps


def fit_residual(logs: np.ndarray, values: np.ndarray, trust: np.ndarray) -> Residual:
    """A cubic, which is cheap; or if that cannot follow the values, bumps, which improve with every point."""
    cubic = Cubic.through(logs, values, trust)
    if np.cov(values - cubic(logs), aweights=trust**4) < _CUBIC_SUFFICES**2:
        return cubic
    # Of many points, the most trusted alone would crowd around the peak, and leave the tails bare.
    near = np.argsort(-trust)[: max(np.count_nonzero(trust > _LEAST_TRUST), _MOST_BUMPS)]
    chosen = near[np.unique(np.linspace(0, len(near) - 1, _MOST_BUMPS).astype(int))]
    return Bumps.through(logs[chosen], values[chosen], trust[chosen], cubic)


@dataclass(frozen=True)
class Cubic:
    """In variables that level off, so that it cannot rise far."""

    centre: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray  # (term, term)

    @classmethod
    def through(cls, logs: np.ndarray, values: np.ndarray, trust: np.ndarray) -> "Cubic":
        """By ridge regression on the products of each variable, or its square, with another."""
        centre = np.average(logs, axis=0, weights=trust**2)
        scale = np.sqrt(np.average((logs - centre) ** 2, axis=0, weights=trust**2)) + 1e-9
        blank = cls(centre, scale, np.zeros((1 + 2 * len(centre),) * 2))
        terms = blank._terms(logs)
        left, right = np.triu_indices(terms.shape[1])
        left, right = left[left <= len(centre)], right[left <= len(centre)]
        design = terms[:, left] * terms[:, right] * trust[:, None]
        ridge = np.diag(np.where(right > 0, _RIDGE, 1e-9))
        blank.coefficients[left, right] = np.linalg.solve(
            design.T @ design + ridge, design.T @ (values * trust)
        )
        return blank

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        terms = self._terms(logs)
        return np.vecdot(terms @ self.coefficients, terms)

    def _terms(self, logs: np.ndarray) -> np.ndarray:
        x = (logs - self.centre) / self.scale
        held = x / np.sqrt(4 + x * x / 2)
        return np.hstack([np.ones((len(x), 1)), held, held * held])


@dataclass(frozen=True)
class Bumps:
    """A Gaussian process's mean: a bell at each point (Rasmussen and Williams 2006, chapter 2)."""

    origin: np.ndarray
    sharpness: np.ndarray  # per variable, 1 over the bells' width
    centres: np.ndarray  # (bump, variable), in those widths
    heights: np.ndarray

    @classmethod
    def through(cls, logs: np.ndarray, values: np.ndarray, trust: np.ndarray, cubic: Cubic) -> "Bumps":
        """The bells are narrow along the variables on which the cubic depends most."""
        rises = np.array([cubic(logs + step) for step in np.diag(0.1 * cubic.scale)]) - cubic(logs)
        relevance = np.average(rises**2, axis=1, weights=trust**2)
        sharpness = np.sqrt(relevance / relevance.mean()) / (_BUMP_WIDTH * cubic.scale)
        centres = (logs - cubic.centre) * sharpness
        covariance = _bells(centres, centres) + np.diag(_NUGGET / trust**3)
        heights = cho_solve(cho_factor(covariance), values - np.average(values, weights=trust**4))
        return cls(cubic.centre, sharpness, centres.astype(np.float32), heights.astype(np.float32))

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        x = ((logs - self.origin) * self.sharpness).astype(np.float32)
        return _bells(x, self.centres) @ self.heights


def _bells(x: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """exp(−distance² / 2), as (point, centre); the exponents come from one matrix product."""
    left = np.column_stack([x, -np.vecdot(x, x) / 2, np.ones_like(x[:, 0])])
    right = np.column_stack([centres, np.ones_like(centres[:, 0]), -np.vecdot(centres, centres) / 2])
    exponents = left @ right.T
    return np.exp(exponents, out=exponents)
