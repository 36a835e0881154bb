"""The second stage: a quantity's estimates in each replicate, pooled into draws for each condition.

stan/replicates.stan defines the model. Given its two spreads it is Gaussian, so the spreads are put on a
grid and the rest is drawn exactly (Gelman et al. 2013, Bayesian Data Analysis, section 5.4).
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import special

from cellgrow.analysis.moments import Interval
from cellgrow.results.reader import Design

N_DRAWS = 8000
# Gamma priors, as shape and rate. Real days differ by 3 to 15% in rate. The residual's prior has a median of
# 5%; its mass near zero keeps a t-test's power, and its tail a t-test's rate of false differences. The shared
# part's has a median of 10%, so that large differences between days are not held against the pairing.
RESIDUAL_PRIOR, DAY_PRIOR = (0.4, 3.0), (0.7, 4.0)

type Bounds = tuple[float, float]
UNBOUNDED, NOT_NEGATIVE, CORRELATION = (-np.inf, np.inf), (0.0, np.inf), (-1.0, 1.0)

SPREADS = np.geomspace(1e-5, 10, 140)
_LEAST_ERROR = 1e-6
_CLEARLY_POSITIVE = 3  # sds above zero; nearer, a log is far from normal


@dataclass(frozen=True)
class Pooled:
    """One quantity. Draws of different conditions go together; those of different quantities do not."""

    draws: dict[str, np.ndarray]  # by condition
    spread: np.ndarray | None = None  # draws of the sd between replicates; None without replicates
    relative: bool = False  # whether the spreads are CVs, or in the quantity's unit
    residual: np.ndarray | None = None  # the part of `spread` that conditions on one day do not share


@dataclass(frozen=True)
class Posterior:
    """Draws of the parameters of stan/replicates.stan."""

    mu: np.ndarray  # (condition, draw)
    sd_day: np.ndarray
    sd_residual: np.ndarray


def pool(
    design: Design,
    draws: Mapping[str, np.ndarray],
    positive: bool = True,
    bounds: Bounds = UNBOUNDED,
    scale: float = 1.0,
) -> Pooled:
    """Draws of a quantity in each condition, from its draws in each unit (one condition in one replicate).

    Units that `draws` lacks are left out, as is a condition with none. `positive` is for rates, sizes, times
    and CVs, which vary by factors; slopes, correlations and exponents are not. The priors of the spreads
    are for pure numbers, so one of these that has a unit needs a `scale`: how much of it counts as 1.
    Pooled draws are kept within `bounds`. Without replicates, each condition has its unit's own draws.
    """
    units = [unit for unit in design.units if unit.label in draws]
    if not design.replicated:
        return Pooled({unit.condition: np.asarray(draws[unit.label]) for unit in units})
    units = [unit for unit in units if np.isfinite(draws[unit.label]).all()]
    if not units:
        return Pooled({})
    estimate = np.array([np.mean(draws[unit.label], dtype=float) for unit in units])
    error = np.array([np.std(draws[unit.label], dtype=float) for unit in units])
    on_log_scale = positive and bool((estimate > _CLEARLY_POSITIVE * error).all())
    if on_log_scale:
        estimate, error, scale = np.log(estimate), error / estimate, 1.0
    elif positive:
        scale = float(np.hypot(estimate, error).mean()) or 1.0

    condition, names = pd.factorize(np.array([unit.condition for unit in units]))
    on_day = shared_days([unit.replicate for unit in units])
    found = second_stage(estimate / scale, error / scale, condition, on_day)
    means = np.clip(np.exp(found.mu) if on_log_scale else scale * found.mu, *bounds)
    return Pooled(
        dict(zip(map(str, names), means, strict=True)),
        scale * np.hypot(found.sd_day, found.sd_residual),
        on_log_scale,
        scale * found.sd_residual,
    )


def shared_days(replicates: list[str]) -> np.ndarray:
    """Which replicate each unit is in, as (unit, replicate); no columns if none holds two units.

    A unit with no replicate's name shares its day with no other.
    """
    names = [name or f"\0{position}" for position, name in enumerate(replicates)]
    day, days = pd.factorize(np.array(names, dtype=object))
    return np.eye(len(days))[day] if len(days) < len(names) else np.zeros((len(names), 0))


def second_stage(
    estimate: np.ndarray, error: np.ndarray, condition: np.ndarray, on_day: np.ndarray
) -> Posterior:
    """Independent draws from stan/replicates.stan, whose data these are; the same each time."""
    in_condition = np.eye(condition.max() + 1)[condition]
    centre = estimate @ in_condition / in_condition.sum(axis=0)
    deviation = estimate - centre[condition]

    # The first axis runs over the grid of sd_residual. First the conditions' means are integrated out.
    weight = 1 / (np.maximum(error, _LEAST_ERROR) ** 2 + SPREADS[:, None] ** 2)
    precision = weight @ in_condition
    mean = (weight * deviation) @ in_condition / precision
    residual = deviation - mean[:, condition]
    log_evidence = (np.log(weight) - weight * residual**2).sum(1) / 2 - np.log(precision).sum(1) / 2

    # Then the days' effects, in the eigenvectors of their precision, where sd_day only adds to a diagonal.
    overlap = (in_condition.T * weight[:, None, :]) @ on_day  # (grid, condition, day)
    share = overlap / precision[:, :, None]
    day_precision = (weight @ on_day)[:, :, None] * np.eye(on_day.shape[1]) - overlap.mT @ share
    information, axes = np.linalg.eigh(day_precision)
    score = np.einsum("gd,gde->ge", (weight * residual) @ on_day, axes)
    sd_days = SPREADS if on_day.size else np.zeros(1)
    inflation = 1 + np.maximum(information, 0)[:, None, :] * sd_days[:, None] ** 2  # (grid, sd_day, day)
    variance = sd_days[:, None] ** 2 / inflation
    log_joint = (score[:, None, :] ** 2 * variance - np.log(inflation)).sum(2) / 2
    log_joint += (log_evidence + log_prior(*RESIDUAL_PRIOR))[:, None]
    if on_day.size:
        log_joint += log_prior(*DAY_PRIOR)

    # Each grid point is used with a deviate and its negative, which makes medians nearly exact.
    rng, half = np.random.default_rng(0), N_DRAWS // 2
    cumulative = np.cumsum(special.softmax(log_joint))
    chosen = np.tile(np.searchsorted(cumulative, (np.arange(half) + 0.5) / half), 2)
    at_residual, at_day = np.unravel_index(chosen, log_joint.shape)

    def deviates(count: int) -> np.ndarray:
        some = rng.standard_normal((half, count))
        return np.vstack([some, -some])

    mu = centre + mean[at_residual] + deviates(len(centre)) / np.sqrt(precision[at_residual])
    day_variance = variance[at_residual, at_day]
    day_effects = score[at_residual] * day_variance + np.sqrt(day_variance) * deviates(on_day.shape[1])
    for point in np.unique(at_residual) if on_day.size else ():
        here = np.flatnonzero(at_residual == point)
        mu[here] -= day_effects[here] @ (share[point] @ axes[point]).T
    order = rng.permutation(N_DRAWS)
    return Posterior(mu[order].T, sd_days[at_day][order], SPREADS[at_residual][order])


def log_prior(shape: float, rate: float) -> np.ndarray:
    """The log of the prior's mass about each point of the grid. The first holds all that lies below."""
    edges = np.concatenate([[0], np.sqrt(SPREADS[1:] * SPREADS[:-1]), [np.inf]])
    return np.log(-np.diff(special.gammaincc(shape, rate * edges)))


def draws_with_limits(limits: Interval, seed: int) -> np.ndarray:
    """Draws with this median and these 95% limits, normal on each side. Units need different seeds."""
    deviates = _shuffled_deviates(seed)
    margin = np.where(deviates < 0, limits.estimate - limits.low, limits.high - limits.estimate)
    return limits.estimate + margin * deviates


@lru_cache(maxsize=256)
def _shuffled_deviates(seed: int) -> np.ndarray:
    """Evenly spaced quantiles of the normal distribution whose 95% limits are ±1."""
    deviates = special.ndtri((np.arange(N_DRAWS) + 0.5) / N_DRAWS) / special.ndtri(0.975)
    return np.random.default_rng(seed).permutation(deviates)


def interval(draws: np.ndarray) -> dict[str, float]:
    """The median and 95% limits. With few replicates the tails are too heavy for a mean."""
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975], method="nearest").tolist()
    return {"estimate": middle, "low": low, "high": high}
