"""A polynomial that stands in for the hyperparameters' log likelihood: the data of stan/fast/integrated.stan.

It is a concave quadratic, plus higher terms in variables that level off, so that it cannot rise again far
from where it was fitted.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from cellgrow.inference.growth.coordinates import inflated
from cellgrow.inference.growth.marginal import marginal_log_likelihood
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.inference.growth.search import Density, random_walk
from cellgrow.inference.growth.standardiser import Standardiser
from cellgrow.inference.growth.working import (
    from_unbounded,
    from_working,
    log_posterior,
    to_unbounded,
    to_working,
)
from cellgrow.models.growth.model import Draws

_DEGREE = 6  # in one variable alone; the Stan program takes no higher
_RIDGE_ALONE, _RIDGE_MIXED, _RIDGE_AT_FIRST = 1e-3, 0.02, 30.0
_HALF_WEIGHT_DROP = 4.0  # below the median log likelihood

_FEW_EVENTS = 120  # the richer terms then cost next to nothing, and are needed
_MOST_ROUNDS = 6
_TEMPERING = 0.65  # so that trial points go further than NUTS will
_MOVES = 40
_GOOD_ENOUGH = 0.25  # the sd of the error at those points


@dataclass(frozen=True)
class Surrogate:
    standardiser: Standardiser
    gradient: np.ndarray
    curvature: np.ndarray
    # The higher terms, in variables h that level off: a quadratic form in [1, h, h², h³], and a cubic in h.
    in_pairs: np.ndarray
    in_triples: np.ndarray

    @classmethod
    def through(
        cls,
        standardiser: Standardiser,
        powers: np.ndarray,
        working: np.ndarray,
        values: np.ndarray,
        weight: np.ndarray,
    ) -> "Surrogate":
        """By weighted ridge regression; and again for the higher terms, once the quadratic is concave."""
        x, n = standardiser(working), len(working)
        left, right = np.triu_indices(n)
        quadratic, higher = np.vstack([x, x[left] * x[right]]), _terms(x, powers)
        n_factors = (powers[..., 1] > 0).sum(1)
        penalty = np.select([n_factors > 1, n_factors == 1], [_RIDGE_MIXED, _RIDGE_ALONE])
        design = np.vstack([quadratic, higher]) * weight
        normal, own = design @ design.T, slice(len(quadratic), None)
        # With the higher terms held back, as otherwise they and the quadratic can cancel in large amounts.
        held_back = np.append(np.zeros(len(quadratic)), (penalty > 0) * _RIDGE_AT_FIRST)
        first = np.linalg.solve(normal + np.diag(held_back + 1e-9), design @ (values * weight))

        upper = np.zeros((n, n))
        upper[left, right] = -first[n : len(quadratic)]
        sizes, directions = np.linalg.eigh(upper + upper.T)
        curvature = (directions * np.maximum(sizes, 0)) @ directions.T
        gradient, curvature = first[:n], (curvature + curvature.T) / 2
        rest = (values - _quadratic(gradient, curvature, x)) * weight
        coefficients = np.linalg.solve(normal[own, own] + np.diag(penalty + 1e-9), design[own] @ rest)
        return cls(standardiser, gradient, curvature, *_as_forms(n, powers, coefficients))

    def __call__(self, working: np.ndarray) -> np.ndarray:
        x = self.standardiser(working)
        n, held = len(x), _levelled(x)
        powers = np.vstack([np.ones(x.shape[1]), held, held * held, held * held * held])
        pairs = (powers * (self.in_pairs @ powers)).sum(0)
        triples = np.einsum(
            "ijp,ip,jp->p", (self.in_triples.reshape(-1, n) @ held).reshape(n, n, -1), held, held
        )
        return _quadratic(self.gradient, self.curvature, x) + pairs + triples

    def for_stan(self, order: list[int]) -> dict[str, Any]:
        """With the variables in the order in which the sampler has them."""
        n = len(order)
        powers = [0, *(1 + power * n + variable for power in range(3) for variable in order)]
        return self.standardiser.for_stan(order) | {
            "gradient": self.gradient[order],
            "curvature": self.curvature[np.ix_(order, order)],
            "in_pairs": self.in_pairs[np.ix_(powers, powers)],
            "has_triples": self.in_triples.any(),
            "in_triples": self.in_triples[np.ix_(order, order, order)].reshape(n * n, n),
        }


def fit_surrogate(
    quadrature: Quadrature, pilot: Draws, rng: np.random.Generator, strictness: int = 0
) -> tuple[Surrogate, Draws]:
    """Fitted about the pilot draws, tried where it puts the posterior, and refitted with those points.

    Also returns the last of those points, which reach further into the tails than the pilot draws.
    """
    model, few = quadrature.compressed.model, quadrature.compressed.series.n_events <= _FEW_EVENTS
    typical = to_working(model, pilot)
    standardiser = Standardiser.over(quadrature, typical)
    powers = _term_powers(len(typical), rich=few or strictness > 0)
    count = int((2 if few or strictness else 1.4) * len(powers)) + 20
    factors = np.where(np.arange(count) % 4, 1.25, np.linspace(1.25, 2.8, count))
    working = inflated(model, pilot, factors, rng)
    values = marginal_log_likelihood(quadrature, working)
    level = np.nanmedian(values)
    predicted = values = values - level

    def refit() -> Surrogate:
        # Low points matter little; but one that the surrogate took for a high one must pull it down.
        drop = np.maximum(-values, 0) / _HALF_WEIGHT_DROP
        weight = np.where(predicted > -_HALF_WEIGHT_DROP, 1 / np.hypot(1, drop), 1 / (1 + drop**2))
        finite = np.isfinite(values)
        return Surrogate.through(standardiser, powers, working[:, finite], values[finite], weight[finite])

    points = np.tile(to_unbounded(model, typical), 2 if few else 1)
    root = np.linalg.cholesky(np.cov(points) + 1e-12 * np.eye(len(points)))
    surrogate = refit()
    for attempt in range(_MOST_ROUNDS):
        density = _tempered(log_posterior(model, surrogate))
        points = random_walk(density, points, density(points), root, _MOVES, rng)
        tried = from_unbounded(model, points)[0]
        true, guessed = marginal_log_likelihood(quadrature, tried) - level, surrogate(tried)
        working, values, predicted = (
            np.hstack([working, tried]),
            np.append(values, true),
            np.append(predicted, guessed),
        )
        good = np.std(true - guessed) < _GOOD_ENOUGH
        if attempt and not good:  # by now there are points enough for the richer terms
            powers = _term_powers(len(typical), rich=True)
        surrogate = refit()
        if good:
            break
    return surrogate, from_working(model, tried)


def _tempered(log_density: Density) -> Density:
    return lambda points: _TEMPERING * log_density(points)


def _term_powers(n_variables: int, rich: bool) -> np.ndarray:
    """Each variable alone to a high degree, and pairs to the third; if rich, to the fourth, and triples.

    As (term, factor, its variable and its power).
    """
    none, pair_powers = (0, 0), [(1, 1), (2, 1), (1, 2)]
    if rich:
        pair_powers += [(2, 2), (3, 1), (1, 3)]
    terms = [[none] * 3]
    terms += [[(i, power), none, none] for i in range(n_variables) for power in range(1, _DEGREE + 1)]
    terms += [[(i, p), (j, q), none] for i, j in combinations(range(n_variables), 2) for p, q in pair_powers]
    if rich:
        terms += [[(i, 1) for i in triple] for triple in combinations(range(n_variables), 3)]
    return np.array(terms)


def _as_forms(n: int, powers: np.ndarray, coefficients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A surrogate's `in_pairs` and `in_triples`, which sum the terms several times faster than one by one."""
    in_pairs, in_triples = np.zeros((1 + 3 * n, 1 + 3 * n)), np.zeros((n, n, n))

    def entry(variable: int, power: int) -> int:
        return 1 + (power - 1) * n + variable if power else 0

    for ((i, p), (j, q), (k, r)), coefficient in zip(powers.tolist(), coefficients, strict=True):
        if r:
            in_triples[i, j, k] = coefficient
        elif q:
            in_pairs[entry(i, p), entry(j, q)] = coefficient
        else:
            in_pairs[entry(i, p // 2), entry(i, p - p // 2)] = coefficient
    return in_pairs, in_triples


def _levelled(x: np.ndarray) -> np.ndarray:
    return x / np.sqrt(4 + x * x / 4)


def _terms(x: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """(term, point)."""
    held = _levelled(x)
    table = np.concatenate([np.ones_like(held[None]), np.cumprod([held] * _DEGREE, axis=0)])
    first, second, third = (table[power, variable] for variable, power in powers.transpose(1, 2, 0))
    return first * second * third


def _quadratic(gradient: np.ndarray, curvature: np.ndarray, x: np.ndarray) -> np.ndarray:
    return gradient @ x - 0.5 * (x * (curvature @ x)).sum(0)
