"""A polynomial per event, in its cell's two means and then the hyperparameters that all events share."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any, Self

import numpy as np

from cellgrow.models.growth.model import MU_SIGMA, PERSISTENCE, RHO, SIGMA_SIGMA


def exponents(shared: list[int], degree: int, truncated_scales: bool, small_cells: bool) -> np.ndarray:
    """Powers (term, variable), lowest first. Those that curve most get higher ones.

    They are the noise's two pairs, and the means of cells that have few events to pin them down.
    """
    powers: list[tuple[int, ...]] = [()]
    for _ in range(2 + len(shared)):
        powers = [(*power, n) for power in powers for n in range(degree + 2 - sum(power))]
    powers = [power for power in powers if sum(power) <= degree or (small_cells and sum(power[:2]) >= 3)]
    for pair, extra in (((RHO, PERSISTENCE), 1), ((MU_SIGMA, SIGMA_SIGMA), 2 if truncated_scales else 1)):
        for both in product(range(degree + extra + 1), repeat=2):
            of = dict(zip(pair, both, strict=True))
            power = (0, 0, *(of.get(i, 0) for i in shared))
            if degree < sum(power) == sum(both) <= degree + extra:
                powers.append(power)
    return np.array(sorted(powers, key=sum))


def monomials(x: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Terms (term, point) at points (variable, point)."""
    terms = np.ones((len(powers), x.shape[1]))
    for variable, own in zip(x, powers.T, strict=True):
        terms *= np.vander(variable, own.max() + 1, increasing=True).T[own]
    return terms


@dataclass(frozen=True)
class Polynomial:
    powers: np.ndarray
    coefficients: np.ndarray  # (event, term)

    @classmethod
    def fitted(
        cls, powers: np.ndarray, x: np.ndarray, weight: np.ndarray, design: np.ndarray, values: np.ndarray
    ) -> Self:
        """Weighted least squares through values (event, point) at the points x[design[event]]."""
        level = np.median(values, axis=1, keepdims=True)
        coefficients = np.empty((len(values), len(powers)))
        for number, points in enumerate(x):
            events, terms = design == number, monomials(points, powers)
            terms *= weight
            projected = terms @ ((values[events] - level[events]) * weight).T
            coefficients[events] = np.linalg.solve(terms @ terms.T + 1e-9 * np.eye(len(terms)), projected).T
        coefficients[:, :1] += level
        return cls(powers, coefficients)

    def for_stan(self, by_cell: Callable[[np.ndarray], np.ndarray]) -> dict[str, Any]:
        """Summed over each cell's events, and laid out as stan/integrated.stan describes."""
        cells, degree = by_cell(self.coefficients), int(self.powers[:, 0].max())
        of_cell = [(i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]
        shared, *groups = (np.flatnonzero((self.powers[:, :2] == power).all(1)) for power in of_cell)
        listed = self.powers[shared, 2:]
        position = {tuple(power): i + 1 for i, power in enumerate(listed)}
        factor = np.argmax(listed > 0, axis=1)
        columns = [[position[tuple(power)] for power in self.powers[group, 2:]] for group in groups]
        coefficients = np.concatenate([cells[:, group].ravel() for group in groups])
        return {
            "n_monomials": len(listed),
            "parent": [
                position.get(tuple(power), 1) for power in listed - np.eye(listed.shape[1], dtype=int)[factor]
            ],
            "factor": factor + 1,
            "shared_coefficients": cells[:, shared].sum(0)
            * listed.any(1),  # the constant would only cost digits
            "degree": degree,
            "n_coefficients": len(coefficients),
            "coefficients": coefficients,
            "column": np.concatenate([np.tile(row, len(cells)) for row in columns]),
            "row_start": np.cumsum([1, *np.repeat([len(row) for row in columns], len(cells))]),
        }
