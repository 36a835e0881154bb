"""Sampling a cheap density of a few dimensions, with proposals from a mixture that is adapted to it.

The mixture is fitted by population Monte Carlo (Cappé et al. 2008, Stat. Comput. 18:447), and the chains
are independence Metropolis (Tierney 1994, Ann. Stat. 22:1701), so a poor mixture costs time and not truth.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

type LogDensity = Callable[[np.ndarray], np.ndarray]

_FREEDOM = 10  # of the components, which are Student's t so that they reach beyond the target's tails
_LEAST_EFFECTIVE = 0.15  # the share of a population that stays effective in one step of adaptation


@dataclass(frozen=True)
class Mixture:
    shares: np.ndarray
    centres: np.ndarray
    roots: np.ndarray  # Cholesky factors of the scale matrices

    @classmethod
    def standard(cls, dimensions: int) -> "Mixture":
        return cls(np.ones(1), np.zeros((1, dimensions)), np.eye(dimensions)[None])

    def widened(self, factor: float) -> "Mixture":
        return Mixture(self.shares, self.centres, factor * self.roots)

    def plus(self, other: "Mixture", share: float) -> "Mixture":
        shares = np.append((1 - share) * self.shares, share * other.shares)
        return Mixture(shares, np.vstack([self.centres, other.centres]), np.vstack([self.roots, other.roots]))

    def split(self, rng: np.random.Generator) -> "Mixture":
        """Twice the components, for `refitted` to move apart."""
        apart = 0.3 * (self.roots @ rng.normal(size=(*self.centres.shape, 1)))[..., 0]
        return Mixture(self.shares, self.centres + apart, self.roots).plus(
            Mixture(self.shares, self.centres - apart, self.roots), 0.5
        )

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        noise = rng.normal(size=(count, self.centres.shape[1]))
        noise *= np.sqrt(_FREEDOM / rng.chisquare(_FREEDOM, (count, 1)))
        parts = np.split(noise, np.cumsum(rng.multinomial(count, self.shares))[:-1])
        moved = [
            centre + part @ root.T for centre, root, part in zip(self.centres, self.roots, parts, strict=True)
        ]
        return np.vstack(moved)[rng.permutation(count)]

    def densities(self, x: np.ndarray) -> np.ndarray:
        """Each component's part of the density, up to a constant, as (component, point)."""
        inverses = np.linalg.inv(self.roots)
        whitened = inverses @ x.T - inverses @ self.centres[..., None]
        distance = np.einsum("kdn,kdn->kn", whitened, whitened)
        heights = self.shares / np.diagonal(self.roots, axis1=1, axis2=2).prod(axis=1)
        return heights[:, None] * (1 + distance / _FREEDOM) ** (-(_FREEDOM + x.shape[1]) / 2)

    def log_density(self, x: np.ndarray) -> np.ndarray:
        return np.log(self.densities(x).sum(axis=0))

    def refitted(self, x: np.ndarray, weights: np.ndarray) -> "Mixture":
        """One step of weighted EM. A component with few points keeps much of its shape."""
        densities = self.densities(x)
        belonging = weights * densities / densities.sum(axis=0) + 1e-30
        shares = belonging.sum(axis=1)
        belonging /= shares[:, None]
        centres = belonging @ x
        apart = x - centres[:, None]
        scatter = (apart * belonging[..., None]).mT @ apart
        effective = 1 / np.square(belonging).sum(axis=1)[:, None, None]
        trust = effective / (effective + x.shape[1])
        scales = trust * scatter + (1 - trust) * self.roots @ self.roots.mT
        shares = shares / shares.sum() + 0.01 / len(shares)
        return Mixture(shares / shares.sum(), centres, np.linalg.cholesky(scales))


def efficiency(log_weights: np.ndarray) -> float:
    """The effective share of an importance sample."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.mean() ** 2 / np.square(weights).mean())


def adapted(
    mixture: Mixture, target: LogDensity, count: int, rng: np.random.Generator, refits: int = 1
) -> tuple[Mixture, float]:
    """A mixture nearer to the target, and the efficiency of the old one. Uneven weights are tempered."""
    x = mixture.draw(count, rng)
    log_weights = tempered = target(x) - mixture.log_density(x)
    while efficiency(tempered) < _LEAST_EFFECTIVE:
        tempered = 0.7 * tempered
    weights = np.exp(tempered - tempered.max())
    matter = weights > 1e-3 * weights.mean()
    for _ in range(refits):
        mixture = mixture.refitted(x[matter], weights[matter])
    return mixture, efficiency(log_weights)


def resampled(mixture: Mixture, target: LogDensity, count: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct points that roughly follow the target."""
    x = mixture.draw(max(30 * count, 1000), rng)
    keys = target(x) - mixture.log_density(x) + rng.gumbel(size=len(x))
    return x[np.argsort(-keys)[:count]]


def metropolis_chain(
    mixture: Mixture, target: LogDensity, warmup: int, draws: int, thin: int, rng: np.random.Generator
) -> np.ndarray:
    x = mixture.draw(warmup + draws * thin, rng)
    log_weights = target(x) - mixture.log_density(x)
    states, state, current = [], 0, -np.inf
    for proposal, (weight, leeway) in enumerate(
        zip(log_weights.tolist(), rng.exponential(size=len(x)).tolist(), strict=True)
    ):
        if weight + leeway > current:
            state, current = proposal, weight
        states.append(state)
    return x[states[warmup::thin]]
