"""A cheap stand-in for the marginal likelihood, fitted to exact values of it.

A Gaussian log likelihood is a sum of terms -a log(v) - b / v, where v is the variance of one contrast of the
data; for a stationary series the contrasts are its frequencies (Whittle 1953, Ark. Mat. 2:423). Here each
v is that of a "probe": the spectra of all the model's parts at one frequency, in some proportions. Of many
random probes, non-negative least squares picks those that reproduce the exact values. Such a sum
follows the likelihood's curved ridges, which a polynomial would not, and falls away beyond them.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from cellgrow.inference.rates.residual import Residual, fit_residual
from cellgrow.models.rates.model import RateModel
from cellgrow.models.rates.parameters import IS_UPPER, Hyperparameters

_AT_ONCE = 1000  # points, so that the work stays in the processor's cache
_MOST_IN_SINGLE_PRECISION = 20_000  # contrasts, whose terms' rounding errors then add up to under 0.01


@dataclass(frozen=True)
class Probes:
    """Arrays over probes. Frequencies are angular, and variances are those of a rate."""

    interval: float
    inherits: bool  # whether any cycle has a mother
    # Three rows each: per frame for the errors, per time for the fluctuation, per generation for the cycles.
    frequency: np.ndarray
    leakage: np.ndarray  # a contrast of finite length sees other frequencies too
    weights: np.ndarray  # (part, probe): white, slow, fluctuation, cycle, lineage, profile, trend, constant
    contrasts: np.ndarray  # roughly how many of its kind the data hold

    @property
    def arrays(self) -> list[np.ndarray]:
        return [self.frequency, self.leakage, self.weights, self.contrasts]

    def take(self, which: np.ndarray | slice) -> "Probes":
        return Probes(self.interval, self.inherits, *(each[..., which] for each in self.arrays))

    def plus(self, other: "Probes") -> "Probes":
        return Probes(
            self.interval, self.inherits, *map(np.hstack, zip(self.arrays, other.arrays, strict=True))
        )

    def varied(self, rng: np.random.Generator) -> "Probes":
        """Each a little different, or a good deal."""
        step = np.exp(rng.uniform(np.log(0.05), 0, len(self.contrasts)))
        frequency, leakage, weights = (
            each * np.exp(step * rng.normal(size=each.shape)) for each in self.arrays[:-1]
        )
        return replace(self, frequency=frequency, leakage=leakage, weights=weights)

    def variances(self, logs: np.ndarray, dtype: type = float) -> np.ndarray:
        """As (point, probe). Only positive terms are summed, so single precision loses no digits."""
        hyper = Hyperparameters.from_logs(logs[:, None, :])

        def product(of_points: np.ndarray, of_probes: np.ndarray) -> np.ndarray:
            return of_points.astype(dtype) @ of_probes.astype(dtype)

        flat = np.hstack([hyper.white_error, hyper.lineage_sd, hyper.profile_sd, hyper.trend_sd]) ** 2
        total = product(np.hstack([flat, np.ones_like(hyper.memory)]), self.weights[[0, 4, 5, 6, 7]])

        # Each spectrum is weight × sd² over a sum of products, so that one matrix product gives the divisors.
        def autoregression(correlation: np.ndarray, row: int) -> tuple[np.ndarray, np.ndarray]:
            of_points = np.hstack([(1 - correlation) ** 2, (1 + correlation) ** 2, 1 - correlation**2])
            half = self.frequency[row] / 2
            of_probes = [np.cos(half) ** 2, np.sin(half) ** 2, self.leakage[row]]
            return of_points / (1 - correlation**2), np.array(of_probes)

        fluctuation = (
            np.hstack([1 / hyper.memory, hyper.memory, np.ones_like(hyper.memory)]) / 2,
            np.array([np.ones_like(self.contrasts), self.frequency[1] ** 2, self.leakage[1]]),
        )
        spectra = [
            (hyper.slow_error, *autoregression(np.exp(-self.interval / hyper.error_memory), 0)),
            (hyper.fluctuation_sd, *fluctuation),
            (hyper.cycle_sd, *autoregression(hyper.cycle_correlation * self.inherits, 2)),
        ]
        for weight, (sd, of_points, of_probes) in zip(self.weights[1:4], spectra, strict=True):
            total += weight.astype(dtype) / product(of_points / sd**2, of_probes)
        return total


def random_probes(model: RateModel, rng: np.random.Generator, count: int = 80) -> Probes:
    """Three kinds: contrasts within cycles, between cycles, and between lineages, ages or times."""
    interval, cycle = model.interval, model.typical_duration
    frames = cycle / interval + 1

    def log_uniform(low: float, high: float) -> np.ndarray:
        return np.exp(rng.uniform(np.log(low), np.log(high), count))

    kind = rng.choice(5, count, p=[0.3, 0.25, 0.15, 0.15, 0.15])
    within, between, lineages, ages, times = (kind == each for each in range(5))
    family_frequency = np.where(between, rng.uniform(0, np.pi, count), log_uniform(0.05, 2))
    frequency = np.where(
        within | ages, log_uniform(2 / (frames * interval), np.pi / interval), family_frequency / cycle
    )
    frequency = np.where(times & (rng.random(count) < 0.3), log_uniform(1, 12) / cycle, frequency)
    # Each cycle's errors and birth size are its own, so no contrast is slower than one cycle in them.
    error_frequency = np.minimum(np.hypot(frequency * interval, log_uniform(1, 4) / frames), np.pi)
    error = (2 - 2 * np.cos(error_frequency)) / interval
    cycle_share = np.where(
        frequency * cycle < np.pi, 1, log_uniform(1e-3, 1) * (np.pi / (frequency * cycle)) ** 2
    )
    cycle_share *= ~(within | ages) | (rng.random(count) < 0.4)
    most = model.n_cycles * cycle
    weights = np.array(
        [
            error,
            error,
            np.ones(count),
            cycle * cycle_share,
            lineages * log_uniform(cycle, 3 * most / max(model.n_lineages, 1)),
            ages * most * log_uniform(0.2, 2) / (frequency * cycle + 1) ** 2,
            (times | (lineages & (rng.random(count) < 0.3))) * most * log_uniform(3e-5, 0.3),
            (rng.random(count) < 0.1) * most * model.rate_scale**2 * log_uniform(1e-4, 1),
        ]
    )
    weights[4:7] *= model.active[IS_UPPER, None]
    counts = [len(model.time), model.n_cycles, model.n_lineages, model.profile.count, model.trend.count]
    contrasts = np.where(weights[-1] > 0, 1, np.maximum(counts, 1)[kind])
    inherits = bool((model.mother >= 0).any())
    # Unrelated cycles' mean rates are contrasts of one cycle's length and of no frequency.
    of_one_cycle = ~(within | ages) & (rng.random(count) < (0.3 if inherits else 0.9))
    frequency = np.where(of_one_cycle, 0.01 / cycle, frequency)
    windows = np.where(of_one_cycle, log_uniform(1.3, 2.5), log_uniform(0.02, 2))
    leakage = np.array([log_uniform(0.05, 2) / frames, windows / cycle, log_uniform(0.01, 1)])
    frequencies = np.array([error_frequency, frequency, family_frequency])
    return Probes(interval, inherits, frequencies, leakage, weights, contrasts.astype(float))


@dataclass(frozen=True)
class Emulator:
    probes: Probes  # scaled to variance 1 at the best point; the most influential first
    on_log: np.ndarray
    on_inverse: np.ndarray
    residual: Residual | None = None

    @classmethod
    def flat(cls, probes: Probes) -> "Emulator":
        return cls(probes, np.zeros_like(probes.contrasts), np.zeros_like(probes.contrasts))

    def log_likelihood(self, logs: np.ndarray) -> np.ndarray:
        """Up to a constant."""
        dtype = np.float32 if self.on_log.sum() < _MOST_IN_SINGLE_PRECISION else float
        on_log, on_inverse = self.on_log.astype(dtype), self.on_inverse.astype(dtype)
        values = np.empty(len(logs))
        for start in range(0, len(logs), _AT_ONCE):
            some = slice(start, start + _AT_ONCE)
            variances = self.probes.variances(logs[some], dtype)
            values[some] = -np.log(variances) @ on_log - (1 / variances - 1) @ on_inverse
            if self.residual:
                values[some] += self.residual(logs[some])
        return values

    def corrected(self, exact: "ExactValues") -> "Emulator":
        missed = exact.values - self.log_likelihood(exact.logs)
        return replace(self, residual=fit_residual(exact.logs, missed, exact.trust))


@dataclass(frozen=True)
class ExactValues:
    """The log likelihood at some points, to which an emulator is fitted."""

    logs: np.ndarray
    values: np.ndarray
    trust: np.ndarray  # 1 / the error that can be put up with at each point
    noiseless: bool  # then the likelihood still rises at the priors' lower bounds

    @property
    def peaks(self) -> np.ndarray:
        """Each probe has two terms, which peak at these multiples of its variance at the best point."""
        return np.array([0 if self.noiseless else 1 / 3, 3])

    def most_trusted(self, count: int) -> "ExactValues":
        kept = np.argsort(-self.trust)[:count]
        return ExactValues(self.logs[kept], self.values[kept], self.trust[kept], self.noiseless)

    def scaled(self, probes: Probes) -> Probes:
        return replace(probes, weights=probes.weights / probes.variances(self.logs[[np.argmax(self.trust)]]))

    def terms(self, probes: Probes, dtype: type = float) -> np.ndarray:
        """Of scaled probes, as (point, term)."""
        variances = probes.variances(self.logs, dtype)
        log, inverse = np.log(variances), 1 / variances
        return self.weighted(np.hstack([-log - peak * inverse for peak in self.peaks.tolist()]))

    def restraint(self, probes: Probes) -> np.ndarray:
        """Each term's ridge. A probe standing for far more contrasts than exist could raise a false peak."""
        return 1 / np.tile(probes.contrasts, len(self.peaks))

    def weighted(self, columns: np.ndarray) -> np.ndarray:
        trust = self.trust.astype(columns.dtype)
        return trust[:, None] * (columns - trust**2 @ columns / (trust @ trust))


def promising(emulator: Emulator, candidates: Probes, exact: ExactValues, count: int) -> Probes:
    """Those that would each explain most of what the emulator's terms cannot: a step of forward selection."""
    variances = emulator.probes.variances(exact.logs)
    own = exact.weighted(-np.log(variances) * emulator.on_log - emulator.on_inverse / variances)
    basis = np.linalg.qr(own)[0].astype(np.float32)
    target = exact.weighted(exact.values[:, None])[:, 0]
    unexplained = target - basis @ (basis.T @ target)
    candidates = exact.scaled(candidates)
    terms = exact.terms(candidates, np.float32)
    terms -= basis @ (basis.T @ terms)
    gain = unexplained @ terms / np.hypot(np.linalg.norm(terms, axis=0), exact.restraint(candidates))
    return candidates.take(np.argsort(-gain.reshape(len(exact.peaks), -1).max(axis=0))[:count])


def fit_emulator(probes: Probes, exact: ExactValues) -> Emulator:
    probes, peaks = exact.scaled(probes), exact.peaks
    table = np.hstack([exact.terms(probes), exact.weighted(exact.values[:, None])])
    restraint = exact.restraint(probes)
    gram = table.T @ table
    norms = np.sqrt(gram.diagonal()[:-1] + restraint**2)
    scaled = (gram[:-1, :-1] + np.diag(restraint**2)) / np.outer(norms, norms)
    root = np.linalg.cholesky(scaled + 1e-11 * np.eye(len(norms)))
    target = solve_triangular(root, gram[:-1, -1] / norms, lower=True)
    influence = nnls(root.T, target, maxiter=100 * len(norms))[0].reshape(len(peaks), -1)
    amounts = influence / norms.reshape(influence.shape)
    used = np.argsort(-influence.sum(axis=0))[: max(np.count_nonzero(influence.any(axis=0)), 1)]
    return Emulator(probes.take(used), amounts.sum(axis=0)[used], (peaks @ amounts)[used])
