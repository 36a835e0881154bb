"""A block of events at a set of draws: their own parameters integrated out, or drawn."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from cellgrow.inference.growth.compress import Compressed, Curves
from cellgrow.inference.growth.conjugate import Conjugate, LeastSquares
from cellgrow.inference.growth.gaussian import Message, Pair, Symmetric
from cellgrow.inference.growth.metropolis import LOG_OF_NOTHING, independence_metropolis, stratified_normal
from cellgrow.inference.growth.rules import Rule
from cellgrow.inference.growth.scales import ScalePrior
from cellgrow.models.growth.model import Draws

_MOST_SKEW = 0.2
_DIFFERENCE_STEP = 1e-3  # in sds, for the law's slopes


class EventBlock:
    """Arrays are (event, draw), with any nodes before them, and in the precision of the rule's nodes."""

    def __init__(
        self, compressed: Compressed, events: np.ndarray, rule: Rule, draws: Draws, weights: np.ndarray,
        scales: ScalePrior,
    ) -> None:  # fmt: skip
        self.compressed, self.events, self.rule = compressed, events, rule
        self.draws, self.weights, self.scales = draws, weights, scales
        self.model, series = compressed.model, compressed.series
        self.cell, self.born = series.cell[events], series.born[events, None]
        self.n_frames, self.rounding = self.cast(series.n_frames[events, None], series.rounding[events, None])
        self.curved = not self.model.law.linear and rule.plane is not None

    def cast(self, *arrays: Any) -> list[np.ndarray]:
        return [np.asarray(each, self.rule.nodes.dtype) for each in arrays]

    def _at_draws(self, entries: np.ndarray) -> np.ndarray:
        """The table's entries (entry, event, weight), of which the last is the residuals' squares."""
        values = np.matmul(*self.cast(entries, self.weights))
        # That one grows with the rows, and a rounded weight would put the same error into every event.
        values[-1] = entries[-1] @ self.weights
        return values

    def only(self, keep: np.ndarray) -> "EventBlock":
        return EventBlock(
            self.compressed, self.events[keep], self.rule, self.draws, self.weights, self.scales
        )

    @cached_property
    def fit(self) -> LeastSquares:
        """Of the law linearised at the reference."""
        reference, forms = self.compressed.reference, self.compressed.linearised[:, :, self.events]
        aa, ak, kk, a, k, squares = self._at_draws(forms[[0, 0, 1, 0, 1, -1], [0, 1, 1, -1, -1, -1]])
        if self.model.law.shaped:
            step = self.draws["gamma"] - reference.gamma
            by_a, by_k, by_gamma, score = forms[[0, 1, 2, -1], 2] @ (self.weights * step)
            a, k, squares = self.cast(a - by_a, k - by_k, squares + by_gamma * step - 2 * score)
        point = Pair(*self.cast(reference.a0[self.events, None], reference.k[self.events, None]))
        return LeastSquares.about(
            point, Symmetric(aa, ak, kk), Pair(a, k), squares, self.n_frames, self.rounding
        )

    def prior(self, cell_mean: Pair, uncertainty: Symmetric | None = None) -> tuple[Pair, Symmetric]:
        """The mean and covariance of (a0, k), given each event's cell's mean and any covariance of that."""
        mean_a0, sd_a0 = self.model.a0_prior(self.born, cell_mean.a, self.draws["sigma_a0"])
        covariance = Symmetric.of_sds(sd_a0, self.draws["sigma_k"])
        if uncertainty:
            covariance += Symmetric(uncertainty.aa * self.born, uncertainty.ak * self.born, uncertainty.kk)
        entries = self.cast(covariance.aa, covariance.ak, covariance.kk)
        return Pair(*self.cast(mean_a0, cell_mean.k)), Symmetric(*entries)

    def given(self, draws: Draws) -> "EventPosterior":
        """Given the cells' means in these draws."""
        return EventPosterior(self, *self.prior(Pair(draws["mu_a0"], draws["mu_k"])[self.cell]))

    def rough_log_scale(self) -> np.ndarray:
        return self.scales.noncentred(*self.fit.noise_guess())

    def rough_message(self, origin: Pair) -> Message:
        """What each event says of its cell's mean, with the law linearised and the noise held."""
        mean, prior = self.prior(origin)
        precision = (prior + self.fit.covariance * np.exp(2 * self.rough_log_scale())).inverse()
        return Message(precision, precision @ (self.fit.estimate - mean), 0.0).blind_to_a0(self.born)

    @cached_property
    def _form(self) -> np.ndarray:
        return self._at_draws(self.compressed.form[:, self.events])

    def squares(self, x: Pair) -> np.ndarray:
        [gamma] = self.cast(self.draws["gamma"])
        squares = self.compressed.squares(self._form, Curves(x.a, x.k, gamma), self.events)
        # The table's error must not make them negative.
        return np.maximum(squares, self.rounding, out=squares)

    def refit(self, point: Pair, covariance: Symmetric) -> LeastSquares:
        """Of the law linearised at a point of each draw's own."""
        law, gamma = self.model.law, self.draws["gamma"]
        age, anchor = (x[:, self.events, None] for x in (self.compressed.node_age, self.compressed.node_size))
        step = Pair(np.sqrt(covariance.aa), np.sqrt(covariance.kk)) * _DIFFERENCE_STEP
        here = law.size(point.a, point.k, gamma, age)
        by_a = (law.size(point.a + step.a, point.k, gamma, age) - here) / step.a
        by_k = (law.size(point.a, point.k + step.k, gamma, age) - here) / step.k
        forms = self.compressed.table.forms[:, :, self.events] @ self.weights
        residual = np.concatenate([anchor - here, np.ones_like(here[:1])])
        on_a, on_k = (np.einsum("ijed,jed->ied", forms[:-1, :-1], slope) for slope in (by_a, by_k))
        on_residual = np.einsum("ijed,jed->ied", forms, residual)
        information = Symmetric(_dot(by_a, on_a), _dot(by_a, on_k), _dot(by_k, on_k))
        score = Pair(_dot(by_a, on_residual[:-1]), _dot(by_k, on_residual[:-1]))
        return LeastSquares.about(
            point, information, score, _dot(residual, on_residual), self.n_frames, self.rounding
        )


class EventPosterior:
    """A block's a0, k and sigma under a normal prior. The linearised law proposes; the real law weighs."""

    def __init__(self, block: EventBlock, mean: Pair, prior: Symmetric) -> None:
        self.block, self.rule, self.scales = block, block.rule, block.scales
        self.shared = block.model.shared_scale
        self.conjugate = Conjugate(block.fit, mean, prior)
        self.centre = block.rough_log_scale()
        for _ in range(block.rule.relinearisations if block.curved else 0):
            self._find_mode(1)
            self.conjugate = Conjugate(block.refit(*self.linearised_posterior()), mean, prior)
        self._find_mode(block.rule.newton_steps)

    def linearised_posterior(self) -> tuple[Pair, Symmetric]:
        """Of a0 and k, at the mode of the noise."""
        variance = np.exp(2 * self.centre)
        return self.conjugate.posterior(variance, self.conjugate.inverse_determinant(variance))

    def log_likelihood(self) -> np.ndarray:
        """With a0, k and sigma integrated out."""
        return self._integrate(False).level

    def message(self) -> Message:
        """The same, with its gradient and curvature in the prior's mean."""
        return self._integrate(True)

    def draw(self, rng: np.random.Generator, most_steps: int) -> tuple[np.ndarray, ...]:
        """a0, k, sigma, and whether each draw is still at its first proposal."""

        def proposer(keep: np.ndarray) -> Callable[[], np.ndarray]:
            own = self if keep.all() else EventPosterior(self.block.only(keep), *self._prior_of(keep))
            return lambda: own._propose(rng)

        (a0, k, log_scale, _), unmoved = independence_metropolis(
            proposer, len(self.block.events), rng, most_steps
        )
        return a0, k, self.scales.sigma(log_scale), unmoved

    def _prior_of(self, keep: np.ndarray) -> tuple[Pair, Symmetric]:
        prior = self.conjugate.prior
        return self.conjugate.mean[keep], Symmetric(*np.broadcast_arrays(prior.aa, prior.ak, prior.kk))[keep]

    def _find_mode(self, steps: int) -> None:
        """Newton's method for log_scale, which also gives its sd and the skew of a log-gamma like it."""
        if self.shared:
            return
        for _ in range(steps):
            gradient, curvature, of_residuals = self.conjugate.derivatives(self.centre)
            prior_gradient, prior_curvature = self.scales.derivatives(self.centre)
            variance = 1 / np.maximum(curvature + prior_curvature, 0.5 * (of_residuals + prior_curvature))
            self.centre = self.centre + np.clip((gradient + prior_gradient) * variance, -1, 1)
        self.sd = np.sqrt(variance)
        self.skew = np.minimum(2 / 3 * of_residuals * variance * self.sd, _MOST_SKEW)

    def _at(self, node: np.ndarray) -> tuple[np.ndarray, ...]:
        """log_scale, the variance, 1 / |S|, and the linearised log density of the nodes."""
        if self.shared:
            log_scale, log_density = self.centre[None], 0.0
        else:
            step, slope = self._stretched(node)
            log_scale = self.centre + step
            log_density = self.scales.log_density(self.centre, step) + np.log(slope)
        variance = np.exp(
            2 * np.clip(log_scale, self.centre - 30, self.centre + 30) if self.rule.spacing else 2 * log_scale
        )
        inverse = self.conjugate.inverse_determinant(variance)
        return (
            log_scale,
            variance,
            inverse,
            log_density + self.conjugate.log_likelihood(log_scale, variance, inverse),
        )

    def _stretched(self, node: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far from the mode of log_scale the nodes lie, and the slope of that."""
        if self.rule.spacing:
            return self.sd * np.sinh(node), self.sd * np.cosh(node)
        # (exp(skew × node) − 1) / skew to the third order, which still rises everywhere.
        square, skew = node * node, self.skew
        step = node + skew * (1 + square / 2 + skew * (square * node / 6))
        return self.sd * step, self.sd * (1 + skew * (node + skew * (square / 2)))

    def _log_excess(self, x: Pair, variance: np.ndarray) -> np.ndarray:
        """The real law's log likelihood less the linearised law's."""
        return (self.conjugate.fit.squares_at(x) - self.block.squares(x)) * (0.5 / variance)

    def _integrate(self, with_derivatives: bool) -> Message:
        block, conjugate = self.block, self.conjugate
        _, variance, inverse, terms = self._at(self.rule.nodes[:, None, None])
        if not self.shared:
            terms += self.rule.log_weights[:, None, None]
        if block.curved and self.rule.coupled:
            correction, shift = self._correction(variance, inverse)
            level, weight = _normalised(terms + correction)
            shift = Pair(*(np.where(weight > 0, weight * part, 0).sum(0) for part in (shift.a, shift.k)))
        else:
            level, weight = _normalised(terms)
            if block.curved:
                typical = _dot(weight, variance)
                correction, shift = self._correction(typical, conjugate.inverse_determinant(typical))
                level += correction
        of_noise = block.compressed.table.log_determinant[block.events] @ block.weights
        # Not in place, so that the sum is in double precision.
        level = level + conjugate.constant - 0.5 * (of_noise + block.n_frames * np.log(2 * np.pi))
        if not with_derivatives:
            return Message(Symmetric(0, 0, 0), Pair(0, 0), level)
        curvature, gradient = conjugate.sensitivity(weight, variance, inverse)
        return Message(
            curvature, gradient + conjugate.prior.inverse() @ shift if block.curved else gradient, level
        )

    def _correction(self, variance: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, Pair]:
        """What the law's curvature adds to the log likelihood, and to the mean of (a0, k)."""
        assert self.rule.plane is not None
        z_a0, z_k, weights = self.rule.plane
        mean, covariance = self.conjugate.posterior(variance, inverse)
        nodes = np.s_[(..., *[None] * variance.ndim)]
        excess = self._log_excess(mean + covariance.root_times(z_a0[nodes], z_k[nodes]), variance)
        excess += np.log(weights)[nodes]
        correction, share = _normalised(excess.reshape(weights.size, *excess.shape[weights.ndim :]))
        standard = np.reshape(np.broadcast_arrays(z_a0, z_k), (2, -1))
        return correction, covariance.root_times(*np.tensordot(standard, share, 1))

    @cached_property
    def _grid_shares(self) -> np.ndarray:
        """A little of the probability is spread evenly, as the linearised law may underrate a node."""
        shares = _normalised(self._at(self.rule.nodes[:, None, None])[-1])[1]
        return 0.98 * shares + 0.02 / len(shares)

    def _propose(self, rng: np.random.Generator) -> np.ndarray:
        """a0, k, log_scale, and the log of their true density over the proposal's."""
        z_a0, z_k, node = stratified_normal(rng, (3, *self.centre.shape), self.centre.dtype.type)
        log_proposal: Any = 0.0
        if self.rule.spacing and not self.shared:
            cumulative = np.cumsum(self._grid_shares, axis=0)
            chosen = (cumulative[:-1] < special.ndtr(node)).sum(0)
            node = self.rule.nodes[chosen] + self.rule.spacing * (rng.random(node.shape) - 0.5)
            log_proposal = np.log(np.take_along_axis(self._grid_shares, chosen[None], 0))
        elif not self.shared:
            log_proposal = -0.5 * node * node
        log_scale, variance, inverse, log_weight = self._at(node[None])
        mean, covariance = self.conjugate.posterior(variance, inverse)
        x = mean + covariance.root_times(z_a0, z_k)
        if self.block.curved:
            log_weight += self._log_excess(x, variance)
        return np.concatenate([x.a, x.k, log_scale, log_weight - log_proposal])


def _dot(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("i...,i...->...", left, right)


def _normalised(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log of the sum of exp(terms) over the first axis, and each one's share. Overflows count as zero."""
    np.fmax(terms, LOG_OF_NOTHING, out=terms)
    largest = terms.max(0)
    terms -= largest
    np.exp(terms, out=terms)
    total = terms.sum(0)
    terms *= 1 / total
    return largest + np.log(total), terms
