"""Each event's own parameters given the levels above it: placed from Stan's z, integrated out, or drawn."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from cellgrow.inference.growth.compress import Compressed
from cellgrow.inference.growth.gaussian import Pooled
from cellgrow.inference.growth.scales import ScalePrior, scale_estimate
from cellgrow.models.growth.model import GAMMA, SIGMA_A0, SIGMA_K, Events, Upper

_BLOCK = 16_000  # events × draws at a time, to stay in the processor's cache
_UNMIXED = 0.005  # share of draws that may not have left their first proposal when Metropolis stops
_MOST_PROPOSALS = 40


class Rule(NamedTuple):
    """Gauss-Hermite nodes and weights: along the noise scale, and in the plane of (a0, k)."""

    line: np.ndarray
    plane: np.ndarray

    @classmethod
    def of(cls, along_scale: int, along_each: int) -> "Rule":
        (z, weight), (x, side) = hermegauss(along_scale), hermegauss(along_each)
        plane = [
            (a, b, p * q / (2 * np.pi))
            for a, p in zip(x, side, strict=True)
            for b, q in zip(x, side, strict=True)
        ]
        return cls(np.transpose([z, weight / np.sqrt(2 * np.pi)]), np.array(plane))


QUICK, USUAL, FINE = Rule.of(5, 2), Rule.of(5, 3), Rule.of(9, 4)


def own_scale_estimate(compressed: Compressed, hyper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per event, where its residuals put log_scale at typical hyperparameters, and how precisely."""
    tangent = compressed.tangent
    weights = tangent.table.weights(tangent.model, np.median(hyper, axis=1, keepdims=True))
    squares = np.maximum(tangent.table.forms[-1, -1] @ weights[:, 0], tangent.series.resolution**2)
    return scale_estimate(squares, tangent.reference.freedom)


class Conditional:
    """All events at a set of draws, worked through in blocks of events."""

    def __init__(self, compressed: Compressed, upper: Upper, threads: int = 1) -> None:
        self.compressed, self.upper, self.threads = compressed, upper, threads
        self.series, self.model = compressed.tangent.series, compressed.tangent.model
        self.weights = compressed.table.weights(self.model, upper.hyper)
        self.scales = ScalePrior(self.model, upper.hyper)
        self.scale_estimate = own_scale_estimate(compressed, upper.hyper)

    def place(self, z_a0: np.ndarray, z_k: np.ndarray, log_scale: np.ndarray, dtype: type = float) -> Events:
        """The events that the coordinates of stan/hierarchy/events.stan stand for."""

        def work(block: _Block) -> tuple[np.ndarray, ...]:
            here = block.events
            w_a0, w_k = block.pooled(np.exp(-2 * log_scale[here])).place(z_a0[here], z_k[here])
            return *block.values(w_a0, w_k), self.scales.sigma(log_scale[here])

        return Events(*self._gather(work, 3, dtype))

    def log_likelihood(self, rule: Rule = USUAL, dtype: type = float) -> np.ndarray:
        """Each event's log likelihood (event, draw) with its a0, k and sigma integrated out."""
        return self._gather(lambda block: (block.integral(rule),), 1, dtype)[0]

    def draw(self, rng: np.random.Generator, dtype: type = float) -> Events:
        seed = int(rng.integers(2**62))  # a stream per block, so that the threads' order does not matter
        return Events(
            *self._gather(
                lambda block: block.draw(np.random.default_rng([seed, block.events.start])), 3, dtype
            )
        )

    def _gather(
        self, work: Callable[["_Block"], tuple[np.ndarray, ...]], outputs: int, dtype: type
    ) -> np.ndarray:
        result: np.ndarray = np.empty((outputs, self.series.n_events, self.upper.n_draws), dtype)
        step = max(_BLOCK // self.upper.n_draws, 1)

        def fill(start: int) -> None:
            events = slice(start, start + step)
            with np.errstate(
                over="ignore", invalid="ignore"
            ):  # far nodes may overflow, and then count for nothing
                for output, values in zip(result, work(_Block(self, events)), strict=True):
                    output[events] = values

        pool = ThreadPoolExecutor(self.threads)
        try:
            list(pool.map(fill, range(0, self.series.n_events, step)))
        finally:
            pool.shutdown(cancel_futures=True)
        return result


class _Block:
    """Some events at all draws. The tangent's Gaussian posterior only proposes; the real law weighs."""

    def __init__(self, whole: Conditional, events: slice) -> None:
        series, upper, tangent = whole.series, whole.upper, whole.compressed.tangent
        self.whole, self.events, self.scales = whole, events, whole.scales
        self.n_frames = series.n_frames[events, None]
        self.gamma = upper.hyper[GAMMA]
        cell = series.cell[events]
        self.mean_a0, self.sd_a0 = whole.model.a0_prior(
            series.born[events, None], upper.mu_a0[cell], upper.hyper[SIGMA_A0]
        )
        self.mean_k, self.sd_k = upper.mu_k[cell], upper.hyper[SIGMA_K]
        self.message = tangent.message(whole.weights, self.gamma, events).moved(
            self.mean_a0 - tangent.reference.a0[events, None], self.mean_k - tangent.reference.k[events, None]
        )
        self.form = [entry @ whole.weights for entry in whole.compressed.form(events)]

    def pooled(self, precision: np.ndarray) -> Pooled:
        return Pooled(self.message, self.sd_a0, self.sd_k, precision)

    def values(self, w_a0: np.ndarray, w_k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.mean_a0 + self.sd_a0 * w_a0, self.mean_k + self.sd_k * w_k

    def squares(self, a0: np.ndarray, k: np.ndarray) -> np.ndarray:
        return self.whole.compressed.squares(self.form, a0, k, self.gamma, self.events)

    def scale_proposal(self) -> Callable[[Any], tuple[np.ndarray, np.ndarray]]:
        """A map from standard normal z to log_scale, close to its posterior, and the log weight of that."""
        scales = self.scales
        if self.whole.model.shared_scale:
            return lambda z: (scales.centre, -self.n_frames * scales.centre)
        estimate, precision = (part[self.events, None] for part in self.whole.scale_estimate)
        mode = scales.place(estimate, precision, 0)
        for _ in range(2):
            pooled = self.pooled(np.exp(-2 * mode))
            squares = np.maximum(self.squares(*self.values(*pooled.place(0, 0))), 0)
            mode, sd, skew = scales.mode(squares, self.n_frames - pooled.freedom, mode, steps=2)
        skew += 1e-6
        centre, log_sd = mode + skew * sd, np.log(sd * np.sqrt(2 * np.pi))

        def propose(z: Any) -> tuple[np.ndarray, np.ndarray]:
            bent = skew * z
            log_scale = centre + sd / skew * (np.exp(bent) - 1)
            return log_scale, scales.log_density(
                log_scale
            ) - self.n_frames * log_scale + log_sd + bent + z * z / 2

        return propose

    def weigh(self, pooled: Pooled, precision: np.ndarray, z_a0: Any, z_k: Any) -> tuple[np.ndarray, ...]:
        """a0 and k from standard normal z, and the log of what their true density has over that of z."""
        w_a0, w_k = pooled.place(z_a0, z_k)
        a0, k = self.values(w_a0, w_k)
        return (
            a0,
            k,
            0.5 * (z_a0 * z_a0 + z_k * z_k - w_a0 * w_a0 - w_k * w_k - self.squares(a0, k) * precision),
        )

    def integral(self, rule: Rule) -> np.ndarray:
        propose, terms = self.scale_proposal(), []
        for z, along in [(0.0, 1.0)] if self.whole.model.shared_scale else rule.line:
            log_scale, log_weight = propose(z)
            precision = np.exp(-2 * log_scale)
            pooled = self.pooled(precision)
            inner = np.array([self.weigh(pooled, precision, z_a0, z_k)[2] for z_a0, z_k, _ in rule.plane])
            terms.append(_log_sum(inner, rule.plane[:, 2]) + log_weight + pooled.log_jacobian + np.log(along))
        constant = self.whole.compressed.table.log_determinant[self.events] @ self.whole.weights
        return _log_sum(np.array(terms), np.ones(len(terms))) - 0.5 * (
            constant + self.n_frames * np.log(2 * np.pi)
        )

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Independence Metropolis, afresh at each draw, for as long as the hardest event here needs."""
        propose = self.scale_proposal()

        def proposal() -> tuple[np.ndarray, ...]:
            z_a0, z_k, z = rng.standard_normal((3, *self.mean_k.shape))
            log_scale, log_weight = propose(z)
            precision = np.exp(-2 * log_scale)
            pooled = self.pooled(precision)
            a0, k, inner = self.weigh(pooled, precision, z_a0, z_k)
            return a0, k, log_scale, np.fmax(inner + log_weight + pooled.log_jacobian, -1e300)

        state, stuck = proposal(), np.ones(len(self.n_frames))
        for _ in range(_MOST_PROPOSALS):
            new = proposal()
            accepted = new[3] - state[3] > -rng.standard_exponential(new[3].shape)
            state = tuple(np.where(accepted, there, here) for there, here in zip(new, state, strict=True))
            stuck *= 1 - accepted.mean(1)
            if stuck.max() < _UNMIXED:
                break
        return state[0], state[1], self.scales.sigma(state[2])


def _log_sum(terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
    np.fmax(terms, -1e300, out=terms)
    largest = terms.max(0)
    return largest + np.log(np.tensordot(weights, np.exp(terms - largest), 1))
