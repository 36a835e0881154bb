"""Each event's rows, compressed to a quadratic form in the law's values at a few nodes.

The law's departure from a reference curve is small and smooth, so a low polynomial through the nodes
carries it to every row, and the sums over rows are done once.
"""

from dataclasses import dataclass, replace

import numpy as np

from cellgrow.inference.growth.table import Table, tabulate, window_around
from cellgrow.inference.growth.tangent import Collapsed, Reference, Tangent
from cellgrow.models.growth.model import GAMMA, PERSISTENCE, RHO, Events, Model, Sketch, Upper, curves
from cellgrow.models.growth.noise import (
    Whitening,
    gaussian_log_likelihood,
    log_innovation,
    row_log_likelihood,
)
from cellgrow.models.growth.series import Series

MAX_ERROR = 0.01  # in the whole log likelihood, between any two draws
_MOST_NODES = 16


@dataclass(frozen=True)
class Compressed:
    """The table's columns are one per node, then the reference's residual."""

    node_age: np.ndarray  # (node, event)
    node_size: np.ndarray
    table: Table
    tangent: Tangent

    def form(self, events: slice = slice(None)) -> list[np.ndarray]:
        """The upper triangle by rows, signed and doubled so that `squares` only has to add it up."""
        last, forms = len(self.node_age), self.table.forms[:, :, events]
        pairs = zip(*np.triu_indices(last + 1), strict=True)
        return [(1 if i == j else -2 if j == last else 2) * forms[i, j] for i, j in pairs]

    def squares(
        self,
        form: list[np.ndarray],
        a0: np.ndarray,
        k: np.ndarray,
        gamma: np.ndarray,
        events: slice = slice(None),
    ) -> np.ndarray:
        """Weighted squared residuals (event, draw), given the form at those draws' weights."""
        law, entries = self.tangent.model.law, iter(form)
        nodes = zip(self.node_age[:, events, None], self.node_size[:, events, None], strict=True)
        departure = [law.size(a0, k, gamma, age) - size for age, size in nodes]
        total = form[-1]
        for i, first in enumerate(departure):
            row = next(entries) * first
            for other in departure[i + 1 :]:
                row += next(entries) * other
            row += next(entries)
            row *= first
            total = total + row
        return total

    def error(self, upper: Upper, events: Events) -> float:
        """How far the log likelihood's differences between these draws are from the raw rows'."""
        series, model, hyper = self.tangent.series, self.tangent.model, upper.hyper
        weights = self.table.weights(model, hyper)
        squares = self.squares([entry @ weights for entry in self.form()], events.a0, events.k, hyper[GAMMA])
        log_scale = np.log(events.sigma) + log_innovation(hyper[RHO], hyper[PERSISTENCE])
        ours = gaussian_log_likelihood(
            series.n_frames[:, None], log_scale, squares, self.table.log_determinant @ weights
        )
        raw = [
            row_log_likelihood(series, model, hyper[:, i], events.take(i)).sum() for i in range(upper.n_draws)
        ]
        return float(np.ptp(ours.sum(0) - raw))


def compress(series: Series, model: Model, sketch: Sketch, care: int = 0) -> Compressed:
    """With as few nodes as are accurate across the sketch. Each step of `care` is ten times as strict."""
    hyper, tolerance = sketch.upper.hyper, MAX_ERROR / 8 / 10**care
    reference = Reference(
        np.median(sketch.events.a0, axis=1),
        np.median(sketch.events.k, axis=1),
        float(np.median(hyper[GAMMA])),
        series.n_frames - 2.0,
        sketch.upper.mu_a0.mean(1),
        sketch.upper.mu_k.mean(1),
    )
    residual = reference.residual(series, model)
    whiten = Whitening(series, *np.median(hyper[[RHO, PERSISTENCE]], axis=1))
    trials = sketch.events.take(slice(6))
    gamma = hyper[GAMMA, :6]
    exact = whiten(
        series.size
        - np.array([curves(series, model.law, trials.a0[:, i], trials.k[:, i], gamma[i]) for i in range(6)])
    )
    scale = trials.sigma.T * np.exp(log_innovation(hyper[RHO, :6], hyper[PERSISTENCE, :6]))[:, None]

    for n_nodes in range(2, _MOST_NODES + 1):
        node_age, basis = _interpolation(series, model, reference, n_nodes)
        node_size = model.law.size(reference.a0, reference.k, reference.gamma, node_age)
        departure = (
            model.law.size(trials.a0.T, trials.k.T, gamma[:, None], node_age[:, None]) - node_size[:, None]
        )
        carried = residual - sum(
            column * at_node[:, series.event] for column, at_node in zip(basis, departure, strict=True)
        )
        errors = series.by_event(whiten(carried) ** 2 - exact**2) / (2 * scale**2)
        if (
            n_nodes >= series.n_frames.max()
            or max(np.abs(errors.sum(1)).max(), np.linalg.norm(errors, axis=1).max()) < tolerance
        ):
            break

    window = window_around(model, hyper, margin=3.0 + 2 * care)
    compressed = compress_about(series, model, reference, n_nodes, window, 8 * tolerance)
    freedom = Collapsed(compressed.tangent, np.median(hyper, axis=1, keepdims=True)).descend(None)[2]
    return replace(
        compressed, tangent=replace(compressed.tangent, reference=replace(reference, freedom=freedom))
    )


def compress_about(
    series: Series, model: Model, reference: Reference, n_nodes: int, window: np.ndarray, tolerance: float
) -> Compressed:
    node_age, basis = _interpolation(series, model, reference, n_nodes)
    table = tabulate(series, model, np.vstack([basis, reference.residual(series, model)]), window, tolerance)
    # The tangent's columns are those of the nodes, mixed by the law's slopes there.
    slopes = reference.slopes(series, model, np.arange(series.n_events), node_age)
    mix = np.zeros((len(slopes) + 1, n_nodes + 1, series.n_events))
    mix[:-1, :-1], mix[-1, -1] = slopes, 1
    forms = np.einsum("aie,ibew->abew", mix, np.einsum("bje,ijew->ibew", mix, table.forms))
    node_size = model.law.size(reference.a0, reference.k, reference.gamma, node_age)
    return Compressed(
        node_age, node_size, table, Tangent(series, model, reference, replace(table, forms=forms))
    )


def _interpolation(
    series: Series, model: Model, reference: Reference, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes (node, event), and the columns (node, row) that carry values at them to the rows."""
    node = np.arange(count)[:, None]
    chebyshev = np.sin(np.pi / 2 * node / (count - 1)) ** 2 * series.duration
    # An event with no more rows than nodes keeps its raw rows; spare nodes lie before it, and get no weight.
    own = series.age[np.minimum(series.first + node, series.last)]
    own = np.where(node < series.n_frames, own, -node / count * series.duration)
    node_age = np.where(series.n_frames <= count, own, chebyshev)

    # A change of a0 scales an exponential, so the polynomial rides on one; that saves a node or two.
    gain = reference.slopes(series, model, np.arange(series.n_events), series.duration)[0]
    rate = (np.log(np.maximum(gain, 0.05)) / series.duration)[series.event]
    distance = series.age - node_age[:, series.event]
    basis = np.empty_like(distance)
    for i in range(count):
        others = np.arange(count) != i
        spacing = (node_age[i] - node_age[others]).prod(0)
        basis[i] = distance[others].prod(0) / spacing[series.event] * np.exp(rate * distance[i])
    return node_age, basis
