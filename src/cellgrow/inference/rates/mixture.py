"""Sampling a cheap density of a few dimensions, with proposals from a mixture that is adapted to it.

The mixture is fitted by population Monte Carlo (Cappé et al. 2008, Stat. Comput. 18:447), and the chains
are independence Metropolis (Tierney 1994, Ann. Stat. 22:1701), so a poor mixture costs time and not truth.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

type LogDensity = Callable[[np.ndarray], np.ndarray]

_DEGREES_OF_FREEDOM = 10  # the components are Student's t, so that they reach beyond the target's tails
_STICKY = 30  # a point's weight over the mean, which is about how many steps a chain would stay there
_LARGE_SAMPLE, _MOST_PATCHES = 15_000, 5
_LEAST_EFFECTIVE = 0.15  # the share of a population that stays effective in one step of adaptation


@dataclass(frozen=True)
class Mixture:
    shares: np.ndarray
    centres: np.ndarray
    roots: np.ndarray  # Cholesky factors of the scale matrices

    @classmethod
    def standard(cls, dimensions: int) -> "Mixture":
        return cls(np.ones(1), np.zeros((1, dimensions)), np.eye(dimensions)[None])

    def inflated(self, factor: float) -> "Mixture":
        return Mixture(self.shares, self.centres, factor * self.roots)

    def defensive(self) -> "Mixture":
        """With wider parts, which find what it has missed and keep a chain from sticking there."""
        prior = Mixture.standard(self.centres.shape[1])
        return self.plus(self.inflated(1.7), 0.25).plus(prior, 0.01)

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
        noise *= np.sqrt(_DEGREES_OF_FREEDOM / rng.chisquare(_DEGREES_OF_FREEDOM, (count, 1)))
        parts = np.split(noise, np.cumsum(rng.multinomial(count, self.shares))[:-1])
        moved = [
            centre + part @ root.T for centre, root, part in zip(self.centres, self.roots, parts, strict=True)
        ]
        return np.vstack(moved)[rng.permutation(count)]

    def densities(self, x: np.ndarray) -> np.ndarray:
        """Each component's part of the density, up to a constant, as (component, point)."""
        # The squared distance is a quadratic form in (x, 1), so one matrix product gives all of them.
        inverses = np.linalg.inv(self.roots)
        affine = np.concatenate([inverses, -inverses @ self.centres[..., None]], axis=-1)
        row, column = np.triu_indices(x.shape[1] + 1)
        forms = (affine.mT @ affine)[:, row, column] * np.where(row == column, 1, 2) / _DEGREES_OF_FREEDOM
        extended = np.vstack([x.T, np.ones(len(x))])
        logs = np.log(1 + forms @ (extended[row] * extended[column])) * (
            -(_DEGREES_OF_FREEDOM + x.shape[1]) / 2
        )
        heights = self.shares / np.diagonal(self.roots, axis1=1, axis2=2).prod(axis=1)
        return heights[:, None] * np.exp(logs, out=logs)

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
    proposals = mixture.defensive()
    x = proposals.draw(count, rng)
    log_weights = tempered = target(x) - proposals.log_density(x)
    while efficiency(tempered) < _LEAST_EFFECTIVE:
        tempered = 0.7 * tempered
    weights = np.exp(tempered - tempered.max())
    matter = weights > 1e-3 * weights.mean()
    for _ in range(refits):
        mixture = mixture.refitted(x[matter], weights[matter])
    return mixture, efficiency(log_weights)


def patched(mixture: Mixture, target: LogDensity, rng: np.random.Generator) -> tuple[Mixture, float]:
    """With new components wherever a chain would stick, until a large sample finds no such place."""
    for _ in range(_MOST_PATCHES):
        proposals = mixture.defensive()
        x = proposals.draw(_LARGE_SAMPLE, rng)
        log_weights = target(x) - proposals.log_density(x)
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.mean()
        heaviest = np.argsort(-weights)[:4]
        sticky = x[heaviest[weights[heaviest] > _STICKY]]
        if not len(sticky):
            break
        matter = weights > 0.05
        mixture = mixture.refitted(x[matter], np.minimum(weights[matter], _STICKY))
        shapes = mixture.roots[mixture.densities(sticky).argmax(axis=0)]
        mixture = mixture.plus(
            Mixture(np.full(len(sticky), 1 / len(sticky)), sticky, shapes), 0.03 * len(sticky)
        )
    return mixture, efficiency(log_weights)


def resampled(mixture: Mixture, target: LogDensity, count: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct points that roughly follow the target."""
    x = mixture.draw(max(40 * count, 2000), rng)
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
