"""The route on which NUTS sees only cells and above: stan/integrated.stan.

With a0, k and sigma integrated out by quadrature, an event's log likelihood is a smooth function of its
cell's two means and the hyperparameters. Where the data pin those down, a low polynomial is that function,
and a cell's polynomials add up to one: the sampler's work no longer grows with the events.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from cellgrow.inference.growth.compress import Compressed
from cellgrow.inference.growth.conditional import FINE, QUICK, USUAL, Conditional, Rule, own_scale_estimate
from cellgrow.inference.growth.coordinates import hierarchy_data, hierarchy_start, widened
from cellgrow.inference.growth.polynomial import Polynomial, exponents, monomials
from cellgrow.models.growth.model import (
    HYPER,
    MU_SIGMA,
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
CHECKED_DRAWS = 24
_REACH = 13.0  # sketched sds: a skewed posterior has a tail far beyond a normal one


class Integrated:
    name = program = "integrated"

    def __init__(self, compressed: Compressed, sketched: Upper, threads: Callable[[], int]) -> None:
        self.compressed, self.sketched, self.threads = compressed, sketched, threads
        self.series, self.model = compressed.tangent.series, compressed.tangent.model
        self.hierarchy = hierarchy_data(compressed, sketched)
        self.shared = [i for i in self.model.free if i < TAU_A0]
        self._small_cells = self.series.n_events < 10 * self.series.n_cells
        self.knee = self._knees()
        values, means = self._straightened(sketched.hyper), np.array([sketched.mu_a0, sketched.mu_k])
        self.shared_centre, self.shared_scale = values.mean(1, keepdims=True), values.std(1, keepdims=True)
        self.cell_centre, self.cell_scale = means.mean(2, keepdims=True), means.std(2, keepdims=True)

    def prepare(self, rng: np.random.Generator, care: int = 0) -> bool:
        """Fit the cheapest polynomial that is accurate across the sketch. False if there is none.

        Each step of `care` skips a degree.
        """
        checked, error = self._yardstick(self.sketched)
        rule = QUICK
        if not error(self._quadrature(checked, QUICK)) < 0.3 * MAX_ERROR:
            coarseness = error(self._quadrature(checked, USUAL))
            # The finest rule is some ten times better than the usual; beyond this it is no yardstick.
            if not coarseness < 2 * MAX_ERROR:
                return False
            rule = USUAL if coarseness < 0.3 * MAX_ERROR else FINE

        # Cells share a design, each in its own standard units; but not too many, or their misfits would add
        # up in step. Most points are a little wider than the posterior; far ones keep the polynomial tame.
        n_designs = min(-(-self.series.n_cells // 6), 24)
        design = np.arange(self.series.n_cells) % n_designs
        x, values = np.empty((n_designs, 2 + len(self.shared), 0)), np.empty((self.series.n_events, 0))
        weight = np.empty(0)
        degrees = self._degrees()
        for degree in degrees[min(care, len(degrees) - 1) :]:
            powers = exponents(self.shared, degree, not self.model.lognormal_scales, self._small_cells)
            count = 2 * len(powers) + 20 - x.shape[-1]
            widening = np.where(np.arange(count) % 4, 1.3, np.linspace(1.3, 3, count))
            hyper, distance = widened(self.model, self.sketched.hyper, widening, rng)
            weight = np.append(weight, 1 / (1 + (distance / (len(self.model.free) + 15)) ** 3))
            far = self._small_cells & (np.arange(count) % 8 == 1)  # a small cell's means have long tails
            cell_x = np.where(far, 2.5, 1.4) * rng.standard_normal((n_designs, 2, count))
            x = np.dstack([x, [np.vstack([own, self._shared_variables(hyper)]) for own in cell_x]])
            values = np.hstack(
                [values, self._quadrature(self._at(hyper, cell_x[design].swapaxes(0, 1)), rule)]
            )
            self.polynomial = Polynomial.fitted(powers, x, weight, design[self.series.cell], values)
            missed_by = error(self.log_likelihood(checked))
            if missed_by < (0.6 if degree < degrees[-1] else 0.9) * MAX_ERROR:
                return True
            if not missed_by < 20 * MAX_ERROR:
                break
        return False

    @property
    def data(self) -> dict[str, Any]:
        return (
            self.hierarchy
            | self.polynomial.for_stan(self.series.by_cell)
            | {
                "n_shared": len(self.shared),
                "shared": np.add(self.shared, 1),
                "shared_knee": self.knee[:, 0],
                "shared_centre": self.shared_centre[:, 0],
                "shared_scale": self.shared_scale[:, 0],
                "cell_centre": self.cell_centre[..., 0],
                "cell_scale": self.cell_scale[..., 0],
                "reach": _REACH,
            }
        )

    def start(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return hierarchy_start(self.hierarchy, rng)

    def events(
        self, upper: Upper, variables: dict[str, np.ndarray], rng: np.random.Generator, dtype: type = float
    ) -> Events:
        return Conditional(self.compressed, upper, self.threads()).draw(rng, dtype)

    def error(self, upper: Upper) -> float:
        """The sd over the draws of the polynomial's error in the whole log density."""
        checked, error = self._yardstick(upper)
        return error(self.log_likelihood(checked))

    def log_likelihood(self, upper: Upper, dtype: type = float) -> np.ndarray:
        powers = self.polynomial.powers
        shared = monomials(self._shared_variables(upper.hyper), powers[:, 2:])
        cell_x = (np.array([upper.mu_a0, upper.mu_k]) - self.cell_centre) / self.cell_scale
        result: np.ndarray = np.empty((self.series.n_events, upper.n_draws), dtype)
        ends = np.searchsorted(self.series.cell, np.arange(self.series.n_cells + 1))
        for cell, events in enumerate(map(slice, ends, ends[1:])):
            terms = shared * monomials(cell_x[:, cell], powers[:, :2])
            result[events] = self.polynomial.coefficients[events] @ terms
        return result

    def _yardstick(self, upper: Upper) -> tuple[Upper, Callable[[np.ndarray], float]]:
        """Some draws, and how far log likelihoods at them are from the finest quadrature's.

        The farthest twentieth, where a polynomial is most likely wrong, is sampled more densely.
        """
        x = self._shared_variables(upper.hyper)
        order = np.argsort((x * (np.linalg.pinv(x @ x.T) @ x)).sum(0))
        shares = np.append(
            np.linspace(0, 0.95, CHECKED_DRAWS, endpoint=False), 0.95 + (np.arange(10) + 0.5) / 200
        )
        some, weights = upper.take(order[(shares * len(order)).astype(int)]), np.diff(shares, append=1)
        exact = self._quadrature(some, FINE)
        return some, lambda values: float(np.sqrt(np.cov((values - exact).sum(0), aweights=weights)))

    def _degrees(self) -> tuple[int, ...]:
        """Few events leave a posterior too wide for a cubic; a quintic pays only if cells have many."""
        if self.series.n_events <= 400:
            return (4,)
        return (3, 4) if self._small_cells else (3, 4, 5)

    def _quadrature(self, upper: Upper, rule: Rule) -> np.ndarray:
        return Conditional(self.compressed, upper, self.threads()).log_likelihood(rule)

    def _at(self, hyper: np.ndarray, cell_x: np.ndarray) -> Upper:
        mu_a0, mu_k = self.cell_centre + self.cell_scale * cell_x
        return Upper(hyper, mu_a0, mu_k, mu_a0, mu_k)

    def _knees(self) -> np.ndarray:
        """A spread acts through its square plus the measurement's, so the log of that sum is simplest."""
        hyper = self.sketched.hyper
        noise = float(np.median(hyper[MU_SIGMA]))
        precision = float(np.median(own_scale_estimate(self.compressed, hyper)[1])) + 1
        knee = np.zeros(len(HYPER))
        knee[[SIGMA_A0, SIGMA_K]] = [
            np.median(self.hierarchy[f"cell_{name}_variance"]) ** 0.5 for name in ("a0", "k")
        ]
        on_log_scale = self.model.lognormal_scales or self.model.shared_scale
        knee[MU_SIGMA] = 1e-9 * noise * on_log_scale
        knee[SIGMA_SIGMA] = (1 if on_log_scale else noise) / np.sqrt(precision)
        return knee[self.shared, None]

    def _straightened(self, hyper: np.ndarray) -> np.ndarray:
        values = hyper[self.shared]
        return np.where(self.knee > 0, np.log(np.hypot(values, self.knee) + 1e-300), values)

    def _shared_variables(self, hyper: np.ndarray) -> np.ndarray:
        return (self._straightened(hyper) - self.shared_centre) / self.shared_scale
