"""The model with its law made linear about a reference curve per event, where all levels are Gaussian.

It only ever steers: it finds the posterior roughly, and sets the coordinates in which it is sampled.
"""

from dataclasses import dataclass

import numpy as np

from cellgrow.inference.growth.gaussian import Message, Pooled
from cellgrow.inference.growth.scales import ScalePrior, scale_estimate
from cellgrow.inference.growth.table import Table
from cellgrow.models.growth.model import GAMMA, SIGMA_A0, SIGMA_K, TAU_A0, TAU_K, Events, Model, Upper, curves
from cellgrow.models.growth.noise import gaussian_log_likelihood
from cellgrow.models.growth.series import Series
from cellgrow.models.laws import Law


@dataclass(frozen=True)
class Reference:
    """A curve per event, the degrees of freedom that fitting it leaves, and the cells' means."""

    a0: np.ndarray
    k: np.ndarray
    gamma: float
    freedom: np.ndarray
    mu_a0: np.ndarray
    mu_k: np.ndarray

    def residual(self, series: Series, model: Model) -> np.ndarray:
        return series.size - curves(series, model.law, self.a0, self.k, self.gamma)

    def slopes(self, series: Series, model: Model, event: np.ndarray, age: np.ndarray) -> np.ndarray:
        """The law's derivatives by a0, k and, if it has one, gamma; taken by complex step, so exact."""
        point = [self.a0[event], self.k[event], self.gamma]
        steps = 1e-30 * np.array([series.typical_size, rate_scale(series, model.law), 1])
        moved = (
            [x + 1j * steps[i] if j == i else x for j, x in enumerate(point)]
            for i in range(2 + model.law.shaped)
        )
        return np.array(
            [
                model.law.size(a0, k, gamma, age).imag / step
                for (a0, k, gamma), step in zip(moved, steps, strict=False)
            ]
        )


def rate_scale(series: Series, law: Law) -> float:
    """The k that adds about one birth size in a typical event."""
    return (1 if law.relative else series.typical_size) / float(np.median(series.duration))


@dataclass(frozen=True)
class Tangent:
    """The table's columns are the reference's slopes, then its residual."""

    series: Series
    model: Model
    reference: Reference
    table: Table

    def message(self, weights: np.ndarray, gamma: np.ndarray, events: slice = slice(None)) -> Message:
        """Minus half the squared residuals, as a function of the step from the reference in (a0, k)."""
        forms = self.table.forms[:, :, events]
        aa, ak, kk, a, k, squares = (
            forms[i, j] @ weights for i, j in ((0, 0), (0, 1), (1, 1), (0, -1), (1, -1), (-1, -1))
        )
        if self.model.law.shaped:
            step = gamma - self.reference.gamma
            a, k = a - forms[0, 2] @ (weights * step), k - forms[1, 2] @ (weights * step)
            squares = squares + forms[2, 2] @ (weights * step**2) - 2 * forms[2, -1] @ (weights * step)
        return Message(aa, ak, kk, a, k, -0.5 * squares)


class Collapsed:
    """At draws of the hyperparameters, the messages that pass up from events to cells to the top."""

    def __init__(self, tangent: Tangent, hyper: np.ndarray) -> None:
        series, model, reference = tangent.series, tangent.model, tangent.reference
        self.tangent, self.hyper = tangent, hyper
        weights = tangent.table.weights(model, hyper)
        born, n_frames = series.born[:, None], series.n_frames[:, None]

        # Each noise scale is held at its mode, and counted by Laplace's method.
        unit, self.scales = tangent.message(weights, hyper[GAMMA]), ScalePrior(model, hyper)
        self.log_scale = np.tile(self.scales.centre, (series.n_events, 1))
        self.log_scale_sd = counted = np.zeros(1)
        if not model.shared_scale:
            self.log_scale, self.log_scale_sd = self._scale_mode(unit, weights)
            counted = self.scales.log_density(self.log_scale) + np.log(self.log_scale_sd)
        precision = np.exp(-2 * self.log_scale)
        fit = gaussian_log_likelihood(
            n_frames, self.log_scale, -2 * unit.c, tangent.table.log_determinant @ weights
        )
        self.events = Message._make([*(part * precision for part in unit[:5]), fit + counted])

        # Above the events, the origin is one point for all.
        self.origin = float(np.median(reference.a0)), float(np.median(reference.k))
        mean_a0, sd_a0 = model.a0_prior(born, self.origin[0], hyper[SIGMA_A0])
        up = self.events.widened(sd_a0, hyper[SIGMA_K])
        up = up.moved(mean_a0 - reference.a0[:, None], self.origin[1] - reference.k[:, None])
        up = up._replace(aa=up.aa * born, ak=up.ak * born, a=up.a * born)
        self.cells = top = Message._make(series.by_cell(part) for part in up)
        if model.cells_vary:
            top = Message._make(
                part.sum(0, keepdims=True) for part in top.widened(hyper[TAU_A0], hyper[TAU_K])
            )
        self.top_mean, self.top_sd = np.transpose(
            [model.priors[name].outline for name in ("top_a0", "top_k")]
        )
        self.top = top.moved(*(self.top_mean - self.origin))

    def _scale_mode(self, unit: Message, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mode and sd of each log_scale, with the cells' means held at the reference's."""
        series, model, reference = self.tangent.series, self.tangent.model, self.tangent.reference
        floor = series.resolution**2
        squares = np.maximum(self.tangent.table.forms[-1, -1] @ weights, floor)
        mode = self.scales.place(*scale_estimate(squares, reference.freedom[:, None]), 0)
        mean_a0, sd_a0 = model.a0_prior(
            series.born[:, None], reference.mu_a0[series.cell, None], self.hyper[SIGMA_A0]
        )
        unit = unit.moved(
            mean_a0 - reference.a0[:, None], (reference.mu_k[series.cell] - reference.k)[:, None]
        )
        pooled = Pooled(unit, sd_a0, self.hyper[SIGMA_K], np.exp(-2 * mode))
        w_a0, w_k = pooled.place(0, 0)
        squares = np.maximum(-2 * unit.moved(sd_a0 * w_a0, self.hyper[SIGMA_K] * w_k).c, floor)
        return self.scales.mode(squares, series.n_frames[:, None] - pooled.freedom, mode, steps=2)[:2]

    @property
    def log_likelihood(self) -> np.ndarray:
        return self.top.widened(*self.top_sd).c.sum(0)

    def events_log_likelihood(self, upper: Upper) -> np.ndarray:
        """Summed over events, given the cells' means."""
        series, reference = self.tangent.series, self.tangent.reference
        mean_a0, sd_a0 = self.tangent.model.a0_prior(
            series.born[:, None], upper.mu_a0[series.cell], self.hyper[SIGMA_A0]
        )
        up = self.events.widened(sd_a0, self.hyper[SIGMA_K])
        return up.moved(
            mean_a0 - reference.a0[:, None], upper.mu_k[series.cell] - reference.k[:, None]
        ).c.sum(0)

    def descend(self, rng: np.random.Generator | None) -> tuple[Upper, Events, np.ndarray]:
        """Each level drawn given the one above, or without `rng` at its mode; and the events' freedom."""
        series, model, reference, hyper = (
            self.tangent.series,
            self.tangent.model,
            self.tangent.reference,
            self.hyper,
        )

        def noise(like: np.ndarray) -> np.ndarray:
            return rng.standard_normal(like.shape) if rng else np.zeros(like.shape)

        def below(pooled: Pooled, mean: tuple, sd: tuple) -> tuple[np.ndarray, np.ndarray]:
            w_a, w_k = pooled.place(noise(pooled.l_22), noise(pooled.l_22))
            return mean[0] + sd[0] * w_a, mean[1] + sd[1] * w_k

        top = below(Pooled(self.top, *self.top_sd), tuple(self.top_mean), tuple(self.top_sd))
        tau = hyper[TAU_A0], hyper[TAU_K]
        mu = below(Pooled(self.cells.moved(top[0] - self.origin[0], top[1] - self.origin[1]), *tau), top, tau)
        mean_a0, sd_a0 = model.a0_prior(series.born[:, None], mu[0][series.cell], hyper[SIGMA_A0])
        mean, sd = (mean_a0, mu[1][series.cell]), (sd_a0, hyper[SIGMA_K])
        pooled = Pooled(
            self.events.moved(mean[0] - reference.a0[:, None], mean[1] - reference.k[:, None]), *sd
        )
        sigma = self.scales.sigma(self.log_scale + self.log_scale_sd * noise(self.log_scale))
        freedom = series.n_frames - pooled.freedom.mean(1)
        return Upper(hyper, *top, *mu), Events(*below(pooled, mean, sd), sigma), freedom
