"""Sampling a cheap density of a few dimensions, with proposals from a mixture that is adapted to it.

The mixture is fitted by population Monte Carlo (Cappé et al. 2008, Stat. Comput. 18:447), and the chains
are independence Metropolis (Tierney 1994, Ann. Stat. 22:1701), so a poor mixture costs time and not truth,
but for what the caller lets `Proposals.truncated` take away.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

type LogDensity = Callable[[np.ndarray], np.ndarray]

_DEGREES_OF_FREEDOM = 10  # the components are Student's t, so that they reach beyond the target's tails
_STICKY = 25  # steps for which a chain would stay at one point
_REFITTED = 12_000  # proposals at most
_AT_ONCE = 1000  # points, so that the work stays in the processor's cache
_LEAST_EFFECTIVE = 0.15  # the share of a population that stays effective in one step of adaptation


@dataclass(frozen=True)
class Mixture:
    shares: np.ndarray
    centres: np.ndarray
    roots: np.ndarray  # Cholesky factors of the scale matrices

    @classmethod
    def standard(cls, dimensions: int) -> "Mixture":
        return cls(np.ones(1), np.zeros((1, dimensions)), np.eye(dimensions)[None])

    @classmethod
    def pooled(cls, mixtures: list["Mixture"]) -> "Mixture":
        shares, centres, roots = map(np.concatenate, zip(*map(astuple, mixtures), strict=True))
        return cls(shares / len(mixtures), centres, roots)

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

    @cached_property
    def _forms(self) -> np.ndarray:
        """The squared distance is a quadratic form in (x, 1), so one matrix product gives all of them."""
        inverses = np.linalg.inv(self.roots)
        affine = np.concatenate([inverses, -inverses @ self.centres[..., None]], axis=-1)
        row, column = np.triu_indices(affine.shape[-1])
        return (affine.mT @ affine)[:, row, column] * np.where(row == column, 1, 2) / _DEGREES_OF_FREEDOM

    def densities(self, x: np.ndarray) -> np.ndarray:
        """Each component's part of the density, up to a constant, as (component, point)."""
        extended = np.vstack([x.T, np.ones(len(x))])
        products = np.vstack([first * extended[i:] for i, first in enumerate(extended)])
        heights = self.shares / np.diagonal(self.roots, axis1=1, axis2=2).prod(axis=1)
        distances = 1 + self._forms @ products
        # The power is a whole number or a half, and multiplying is several times faster than exp and log.
        power, odd = divmod(_DEGREES_OF_FREEDOM + x.shape[1], 2)
        divisors = np.sqrt(distances) if odd else np.ones_like(distances)
        for _ in range(power):
            divisors *= distances
        return heights[:, None] / divisors

    def log_density(self, x: np.ndarray) -> np.ndarray:
        parts = np.array_split(x, -(-len(x) // _AT_ONCE))
        return np.log(np.concatenate([self.densities(part).sum(axis=0) for part in parts]))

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


@dataclass(frozen=True)
class Proposals:
    """Points from a mixture's defensive form, with their log importance weights."""

    x: np.ndarray
    log_weights: np.ndarray
    lost: float = 0.0  # the share of all the weight that truncating took away

    @classmethod
    def of(cls, mixture: Mixture, target: LogDensity, count: int, rng: np.random.Generator) -> "Proposals":
        defensive = mixture.defensive()
        x = defensive.draw(count, rng)
        return cls(x, target(x) - defensive.log_density(x))

    @cached_property
    def stay(self) -> np.ndarray:
        """Each weight over the mean, which is about how many steps a chain would stay at its point."""
        weights = np.exp(self.log_weights - self.log_weights.max())
        return weights / weights.mean()

    def truncated(self, longest_stay: float) -> "Proposals":
        """With no weight above this multiple of the mean (Ionides 2008, J. Comput. Graph. Stat. 17:295)."""
        highest = self.log_weights.max() + np.log(longest_stay / self.stay.max())
        lost = float(np.maximum(self.stay - longest_stay, 0).mean())
        return Proposals(self.x, np.minimum(self.log_weights, highest), lost)

    @cached_property
    def sticky(self) -> np.ndarray:
        """The few points at which a chain would stay longest, if that is long."""
        heaviest = np.argsort(-self.stay)[:4]
        return self.x[heaviest[self.stay[heaviest] > _STICKY]]


def efficiency(log_weights: np.ndarray) -> float:
    """The effective share of an importance sample."""
    weights = np.exp(log_weights - log_weights.max())
    return float(weights.mean() ** 2 / np.square(weights).mean())


def adapted(
    mixture: Mixture, target: LogDensity, count: int, rng: np.random.Generator, refits: int = 1
) -> tuple[Mixture, float]:
    """A mixture nearer to the target, and the efficiency of the old one. Uneven weights are tempered."""
    proposals = Proposals.of(mixture, target, count, rng)
    tempered = proposals.log_weights
    while efficiency(tempered) < _LEAST_EFFECTIVE:
        tempered = 0.7 * tempered
    weights = np.exp(tempered - tempered.max())
    matter = weights > 1e-3 * weights.mean()
    for _ in range(refits):
        mixture = mixture.refitted(proposals.x[matter], weights[matter])
    return mixture, efficiency(proposals.log_weights)


def patched(mixture: Mixture, proposals: Proposals, rng: np.random.Generator) -> Mixture:
    """Refitted to its proposals, and with new components where a chain would stick."""
    # Light proposals stand in for each other: few are kept, each with the weight of those that are not.
    light = len(proposals.x) / _REFITTED
    matter, sticky = proposals.stay > light * rng.random(len(proposals.x)), proposals.sticky
    weights = np.maximum(np.minimum(proposals.stay[matter], _STICKY), light)
    mixture = mixture.refitted(proposals.x[matter], weights)
    if not len(sticky):
        return mixture
    shapes = mixture.roots[mixture.densities(sticky).argmax(axis=0)]
    return mixture.plus(Mixture(np.full(len(sticky), 1 / len(sticky)), sticky, shapes), 0.03 * len(sticky))


def resampled(mixture: Mixture, target: LogDensity, count: int, rng: np.random.Generator) -> np.ndarray:
    """Distinct points that roughly follow the target."""
    x = mixture.draw(max(20 * count, 2000), rng)
    keys = target(x) - mixture.log_density(x) + rng.gumbel(size=len(x))
    return x[np.argsort(-keys)[:count]]


def metropolis_chain(log_weights: np.ndarray, rng: np.random.Generator) -> list[int]:
    """At which proposal the chain is, after each."""
    leeways = rng.exponential(size=len(log_weights))
    states, state, current = [], 0, -np.inf
    for proposal, (weight, leeway) in enumerate(zip(log_weights.tolist(), leeways.tolist(), strict=True)):
        if weight + leeway > current:
            state, current = proposal, weight
        states.append(state)
    return states
