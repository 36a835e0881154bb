"""The route on which NUTS sees only cells and above: stan/integrated.stan.

With a0, k and sigma integrated out by quadrature, an event's log likelihood is a smooth function of its
cell's two means and the hyperparameters. Where the data pin those down, a low polynomial is that function,
and a cell's polynomials add up to one: the sampler's work no longer grows with the events.
"""

from itertools import product
from typing import Any

import numpy as np

from cellgrow.models.growth.compress import Compressed
from cellgrow.models.growth.conditional import FINE, QUICK, USUAL, Conditional, own_scale_estimate
from cellgrow.models.growth.coordinates import folds, hierarchy_data, hierarchy_start
from cellgrow.models.growth.model import (
    HYPER,
    MU_SIGMA,
    PERSISTENCE,
    RHO,
    SIGMA_A0,
    SIGMA_K,
    SIGMA_SIGMA,
    TAU_A0,
    Events,
    Upper,
)

# The sd over the posterior of the error in the whole log density. No posterior mean is off by more than
# this many posterior sds, which is the Monte Carlo error at the gate's least effective sample size.
MAX_ERROR = 0.05
_FARTHEST = 7.0  # posterior sds


class Integrated:
    name = program = "integrated"

    def __init__(
        self, compressed: Compressed, sketched: Upper, degree: int, rng: np.random.Generator, threads: int
    ) -> None:
        self.compressed, self.threads, self.degree = compressed, threads, degree
        self.series, self.model = compressed.tangent.series, compressed.tangent.model
        self.shared = [i for i in self.model.free if i < TAU_A0]
        hierarchy = hierarchy_data(compressed, sketched)
        self.knee = self._knees(hierarchy, sketched.hyper)
        values, means = self._straightened(sketched.hyper), np.array([sketched.mu_a0, sketched.mu_k])
        self.shared_centre, self.shared_scale = values.mean(1, keepdims=True), values.std(1, keepdims=True)
        self.cell_centre, self.cell_scale = means.mean(2, keepdims=True), means.std(2, keepdims=True)
        self.whitening = np.linalg.inv(np.linalg.cholesky(np.corrcoef(values) + 1e-9 * np.eye(len(values))))
        self.powers = self._powers()

        # One design serves all cells, each in its own standard units, so one inverse fits every event.
        count = 2 * len(self.powers) + 40
        # Most points are a little wider than the posterior; the far ones keep the polynomial tame.
        widening = np.where(np.arange(count) % 4, 1.3, np.linspace(1.3, 3.5, count))
        hyper = self._widened(sketched.hyper, widening, rng)
        x = np.clip(widening * rng.standard_normal((2, 1, count)), -_FARTHEST, _FARTHEST)
        design = Upper(hyper, x[0], x[1], *(self.cell_centre + self.cell_scale * x))
        exact = Conditional(compressed, design, threads).log_likelihood(QUICK if degree == 3 else USUAL)
        terms = _monomials(np.vstack([x[:, 0], self._shared_variables(hyper)]), self.powers)
        weight = 1 / np.sqrt(1 + (terms**2).mean(0) / 10)  # far points steer the fit less
        terms *= weight
        level = exact.mean(1, keepdims=True)
        inverse = np.linalg.solve(terms @ terms.T + 1e-9 * np.eye(len(terms)), terms)
        self.coefficients = ((exact - level) * weight) @ inverse.T  # (event, term)
        self.coefficients[:, 0] += level[:, 0]
        self.reach = self._reach(sketched.hyper, rng)
        self.data = hierarchy | self._polynomial_data()

    def start(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return hierarchy_start(self.data, rng)

    def events(
        self, upper: Upper, variables: dict[str, np.ndarray], rng: np.random.Generator, dtype: type = float
    ) -> Events:
        return Conditional(self.compressed, upper, self.threads).draw(rng, dtype)

    def error(self, upper: Upper) -> float:
        """The polynomial's error over these draws, against a finer quadrature than it was fitted to."""
        exact = Conditional(self.compressed, upper, self.threads).log_likelihood(FINE)
        return float((self.log_likelihood(upper) - exact).sum(0).std())

    def log_likelihood(self, upper: Upper, dtype: type = float) -> np.ndarray:
        """Per event and draw. Beyond the polynomial's reach, Stan's penalty is shared out among the events."""
        x = self._shared_variables(upper.hyper)
        radius = np.maximum(np.linalg.norm(self.whitening @ x, axis=0), self.reach)
        shared = _monomials(x * self.reach / radius, self.powers[:, 2:])
        cell_x = (np.array([upper.mu_a0, upper.mu_k]) - self.cell_centre) / self.cell_scale
        cell_radius = np.maximum(np.abs(cell_x).max(0), self.reach)
        penalty = (
            (radius - self.reach) ** 2 + ((cell_radius - self.reach) ** 2).sum(0)
        ) / self.series.n_events
        result: np.ndarray = np.empty((self.series.n_events, upper.n_draws), dtype)
        ends = np.searchsorted(self.series.cell, np.arange(self.series.n_cells + 1))
        for cell, events in enumerate(map(slice, ends, ends[1:])):
            terms = shared * _monomials(cell_x[:, cell] * self.reach / cell_radius[cell], self.powers[:, :2])
            result[events] = self.coefficients[events] @ terms - penalty
        return result

    def _reach(self, hyper: np.ndarray, rng: np.random.Generator) -> float:
        """How far out the polynomial keeps well below its peak, so that it has no false summit to trap a chain."""
        x = self._shared_variables(self._widened(hyper, np.linspace(1, 4, 1500), rng))
        radius = np.linalg.norm(self.whitening @ x, axis=0)
        shared = ~self.powers[:, :2].any(1)
        height = self.coefficients[:, shared].sum(0) @ _monomials(x, self.powers[shared, 2:])
        too_high = (radius > 4) & (height > np.quantile(height[radius < np.median(radius)], 0.9) - 2)
        return float(np.min(0.9 * radius[too_high], initial=_FARTHEST))

    def _knees(self, hierarchy: dict[str, Any], hyper: np.ndarray) -> np.ndarray:
        """A spread acts through its square plus the measurement's, so the log of that sum acts most simply."""
        noise = float(np.median(hyper[MU_SIGMA]))
        precision = float(np.median(own_scale_estimate(self.compressed, hyper)[1])) + 1
        knee = np.zeros(len(HYPER))
        knee[SIGMA_A0], knee[SIGMA_K] = (
            np.median(hierarchy[f"cell_{name}_variance"]) ** 0.5 for name in ("a0", "k")
        )
        on_log_scale = self.model.lognormal_scales or self.model.shared_scale
        knee[MU_SIGMA] = 1e-9 * noise * on_log_scale
        knee[SIGMA_SIGMA] = (1 if on_log_scale else noise) / np.sqrt(precision)
        return knee[self.shared, None]

    def _straightened(self, hyper: np.ndarray) -> np.ndarray:
        values = hyper[self.shared]
        return np.where(self.knee > 0, np.log(np.hypot(values, self.knee) + 1e-300), values)

    def _powers(self) -> np.ndarray:
        """Exponents (term, variable) of [mu_a0, mu_k, *shared]. The noise's pairs curve most, and get more."""
        powers = [()]
        for _ in range(2 + len(self.shared)):
            powers = [(*power, n) for power in powers for n in range(self.degree + 1 - sum(power))]  # type: ignore[misc]
        for pair in ((RHO, PERSISTENCE), (MU_SIGMA, SIGMA_SIGMA)):
            for exponents in product(range(self.degree + 4), repeat=2):
                of = dict(zip(pair, exponents, strict=True))
                power = (0, 0, *(of.get(i, 0) for i in self.shared))
                if self.degree < sum(power) == sum(exponents) <= self.degree + 3:
                    powers.append(power)  # type: ignore[arg-type]
        return np.array(sorted(powers, key=sum))

    def _widened(self, hyper: np.ndarray, widening: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """New draws like these, but each wider by its own factor."""
        count = len(widening)
        box = self.model.boxed(hyper)
        maps = folds(self.model, box).items()
        u = np.array([fold.coordinate(box[i]) for i, fold in maps])
        centred = u - u.mean(1, keepdims=True)
        blur = centred @ rng.standard_normal((u.shape[1], count)) / np.sqrt(u.shape[1])
        wide = u.mean(1, keepdims=True) + widening * (
            0.8 * centred[:, rng.integers(u.shape[1], size=count)] + 0.6 * blur
        )
        result = np.zeros((len(HYPER), count))
        for (i, fold), row in zip(maps, wide, strict=True):
            result[i] = fold.value(row)
        return self.model.unboxed(result)

    def _shared_variables(self, hyper: np.ndarray) -> np.ndarray:
        return (self._straightened(hyper) - self.shared_centre) / self.shared_scale

    def _polynomial_data(self) -> dict[str, Any]:
        by_cell, n_cells = self.series.by_cell(self.coefficients), self.series.n_cells
        of_cell = [(i, j) for i in range(self.degree + 1) for j in range(self.degree + 1 - i)]
        groups = [np.flatnonzero((self.powers[:, :2] == power).all(1)) for power in of_cell]
        monomials = [tuple(power) for power in self.powers[groups[0], 2:]]
        position = {monomial: i + 1 for i, monomial in enumerate(monomials)}
        factors = np.argmax(np.array(monomials) > 0, axis=1)
        parents = [
            position.get(tuple(power), 1)
            for power in monomials - np.eye(len(self.shared), dtype=int)[factors]
        ]
        shared_coefficients = by_cell[:, groups[0]].sum(0)
        shared_coefficients[0] = 0
        columns = [[position[tuple(power)] for power in self.powers[group, 2:]] for group in groups[1:]]
        coefficients = np.concatenate([by_cell[:, group].ravel() for group in groups[1:]])
        return {
            "n_shared": len(self.shared),
            "shared": np.add(self.shared, 1),
            "shared_knee": self.knee[:, 0],
            "shared_centre": self.shared_centre[:, 0],
            "shared_scale": self.shared_scale[:, 0],
            "whitening": self.whitening,
            "cell_centre": self.cell_centre[..., 0],
            "cell_scale": self.cell_scale[..., 0],
            "reach": self.reach,
            "n_monomials": len(monomials),
            "parent": parents,
            "factor": factors + 1,
            "shared_coefficients": shared_coefficients,
            "degree": self.degree,
            "n_coefficients": len(coefficients),
            "coefficients": coefficients,
            "column": np.concatenate([np.tile(row, n_cells) for row in columns]),
            "row_start": np.cumsum([1, *np.repeat([len(row) for row in columns], n_cells)]),
        }


def _monomials(x: np.ndarray, powers: np.ndarray) -> np.ndarray:
    terms = np.ones((len(powers), x.shape[1]))
    for variable, exponents in zip(x, powers.T, strict=True):
        terms *= np.vander(variable, exponents.max() + 1, increasing=True).T[exponents]
    return terms
