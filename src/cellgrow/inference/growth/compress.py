"""Each event's rows, compressed to a quadratic form in the law's values at a few nodes.

The law's departure from an anchor curve is small and smooth, so a low polynomial through the nodes carries
it to every row, and the sums over rows are done once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cellgrow.inference.growth.table import Table, tabulate, window_around
from cellgrow.models.growth.model import Draws, Model, curves, rate_scale
from cellgrow.models.growth.noise import (
    Whitening,
    gaussian_log_likelihood,
    log_innovation,
    row_log_likelihood,
)
from cellgrow.models.growth.series import Series
from cellgrow.models.laws import Law

MAX_ERROR = 0.01  # in the whole log likelihood, between any two draws
_MOST_NODES = 16
# The number of nodes is chosen on trial draws. With few events the errors have long tails, so it takes more.
_TRIAL_DRAWS, _TRIAL_ROWS = (6, 32), 200_000


@dataclass(frozen=True)
class Curves:
    """A curve of the law for each event."""

    a0: np.ndarray
    k: np.ndarray
    gamma: Any

    @classmethod
    def typical_of(cls, draws: Draws) -> "Curves":
        return cls(*(np.median(draws[name], axis=-1) for name in ("a0", "k", "gamma")))

    def at(self, law: Law, age: np.ndarray) -> np.ndarray:
        return law.size(self.a0, self.k, self.gamma, age)

    def slopes(self, series: Series, law: Law, age: np.ndarray) -> np.ndarray:
        """Derivatives by a0, k and any gamma; exact, by the complex step (Squire and Trapp 1998)."""
        steps = 1e-30 * np.array([series.typical_size, rate_scale(series, law), 1])
        slopes = []
        for i in range(2 + law.shaped):
            point = [self.a0, self.k, self.gamma]
            point[i] = point[i] + 1j * steps[i]
            slopes.append(Curves(*point).at(law, age).imag / steps[i])
        return np.array(slopes)


@dataclass(frozen=True)
class Compressed:
    """The table's columns are one per node, then the anchor's residual."""

    series: Series
    model: Model
    node_age: np.ndarray  # (node, event)
    node_size: np.ndarray  # the anchor's
    table: Table
    reference: Curves  # where the law is linearised; at first the anchor

    @cached_property
    def form(self) -> np.ndarray:
        """The upper triangle by rows, signed and doubled so that `squares` only has to add it up."""
        last = len(self.node_age)
        left, right = np.triu_indices(last + 1)
        factor = np.where(left == right, 1, np.where(right == last, -2, 2))
        return factor[:, None, None] * self.table.forms[left, right]

    @cached_property
    def linearised(self) -> np.ndarray:
        """As the table's forms, for the columns of the reference's slopes and then its residual."""
        law = self.model.law
        slopes = self.reference.slopes(self.series, law, self.node_age)
        mix = np.zeros((len(slopes) + 1, len(self.node_age) + 1, self.series.n_events))
        mix[:-1, :-1] = slopes
        mix[-1, :-1], mix[-1, -1] = self.node_size - self.reference.at(law, self.node_age), 1
        return np.einsum("aie,ibew->abew", mix, np.einsum("bje,ijew->ibew", mix, self.table.forms))

    def squares(self, form: np.ndarray, at: Curves, events: Any = slice(None)) -> np.ndarray:
        """Weighted squared residuals (..., event, draw), given those events' form at the draws' weights."""
        entries = iter(form)
        ages, sizes = (x[:, events, None].astype(form.dtype) for x in (self.node_age, self.node_size))
        departure = [at.at(self.model.law, age) - size for age, size in zip(ages, sizes, strict=True)]
        total = form[-1]
        for i, first in enumerate(departure):
            row = next(entries) * first
            for other in departure[i + 1 :]:
                row += next(entries) * other
            row += next(entries)
            row *= first
            row += total
            total = row
        return total

    def errors(self, draws: Draws) -> np.ndarray:
        """At each draw, the whole log likelihood less that of the raw rows."""
        weights = self.table.weights(draws)
        squares = self.squares(self.form @ weights, Curves(draws["a0"], draws["k"], draws["gamma"]))
        log_scale = np.log(draws["sigma"]) + log_innovation(draws["rho"], draws["persistence"])
        ours = gaussian_log_likelihood(
            self.series.n_frames[:, None], log_scale, squares, self.table.log_determinant @ weights
        )
        raw = [row_log_likelihood(self.series, self.model, draws.take(i)).sum() for i in range(draws.n_draws)]
        return ours.sum(0) - raw


def compress(series: Series, model: Model, pilot: Draws, strictness: int = 0) -> Compressed:
    """With as few nodes as are accurate across the pilot draws. Each step of strictness is tenfold."""
    anchor, tolerance = Curves.typical_of(pilot), MAX_ERROR / 10**strictness
    trials = pilot.spaced(int(np.clip(_TRIAL_ROWS // len(series.age), *_TRIAL_DRAWS)))
    n_nodes = _fewest_nodes(series, model, anchor, trials, tolerance / 8)
    window = window_around(series, model, pilot, margin=3.0 + 2 * strictness)
    return compress_about(series, model, anchor, n_nodes, window, tolerance)


def widened(compressed: Compressed, draws: Draws, strictness: int) -> Compressed:
    """The same, with a table that covers these draws."""
    series, model, n_nodes = compressed.series, compressed.model, len(compressed.node_age)
    window = window_around(series, model, draws, margin=0.5)
    return compress_about(series, model, compressed.reference, n_nodes, window, MAX_ERROR / 10**strictness)


def compress_about(
    series: Series, model: Model, anchor: Curves, n_nodes: int, window: np.ndarray, tolerance: float
) -> Compressed:
    node_age, basis = _interpolation(series, model, anchor, n_nodes)
    residual = series.size - curves(series, model.law, anchor.a0, anchor.k, anchor.gamma)
    table = tabulate(series, model, np.vstack([basis, residual]), window, tolerance)
    return Compressed(series, model, node_age, anchor.at(model.law, node_age), table, anchor)


def _fewest_nodes(series: Series, model: Model, anchor: Curves, trials: Draws, tolerance: float) -> int:
    law = model.law
    if law.linear:
        return 2
    whiten = Whitening(series, float(np.median(trials["rho"])), float(np.median(trials["persistence"])))
    tried = Curves(trials["a0"].T, trials["k"].T, trials["gamma"][:, None])
    residual = series.size - curves(series, law, anchor.a0, anchor.k, anchor.gamma)
    exact = series.size - law.size(
        tried.a0[:, series.event], tried.k[:, series.event], tried.gamma, series.age
    )
    squares = series.by_event(whiten(exact) ** 2)
    scale = (trials["sigma"] * np.exp(log_innovation(trials["rho"], trials["persistence"]))).T

    most = min(_MOST_NODES, int(series.n_frames.max()))
    for n_nodes in range(3, most):
        node_age, basis = _interpolation(series, model, anchor, n_nodes)
        departure = tried.at(law, node_age[:, None]) - anchor.at(law, node_age)[:, None]
        carried = residual - sum(
            column * at_node[:, series.event] for column, at_node in zip(basis, departure, strict=True)
        )
        errors = (series.by_event(whiten(carried) ** 2) - squares) / (2 * scale**2)
        if max(np.abs(errors.sum(1)).max(), np.linalg.norm(errors, axis=1).max()) < tolerance:
            return n_nodes
    return most


def _interpolation(series: Series, model: Model, anchor: Curves, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (node, event), and the columns (node, row) that carry values at them to the rows."""
    node = np.arange(count)[:, None]
    chebyshev = np.sin(np.pi / 2 * node / (count - 1)) ** 2 * series.duration
    # An event with no more rows than nodes keeps its raw rows; spare nodes lie before it, and get no weight.
    own = series.age[np.minimum(series.first + node, series.last)]
    own = np.where(node < series.n_frames, own, -node / count * series.duration)
    node_age = np.where(series.n_frames <= count, own, chebyshev)

    # A change of a0 scales an exponential, so the polynomial rides on one; that saves a node or two.
    gain = anchor.slopes(series, model.law, series.duration)[0]
    rate = (np.log(np.maximum(gain, 0.05)) / series.duration)[series.event]
    distance = series.age - node_age[:, series.event]
    basis = np.empty_like(distance)
    for i in range(count):
        others = np.arange(count) != i
        spacing = (node_age[i] - node_age[others]).prod(0)
        basis[i] = distance[others].prod(0) / spacing[series.event] * np.exp(rate * distance[i])
    return node_age, basis
