"""A quick sketch of the posterior, from which the sampler's coordinates and the compression are derived."""

from typing import NamedTuple

import numpy as np

from cellgrow.inference.growth.compress import compress_about
from cellgrow.inference.growth.conditional import Conditional
from cellgrow.inference.growth.search import Density, highest, resample, scatter
from cellgrow.inference.growth.table import tabulate, window_around
from cellgrow.inference.growth.tangent import Collapsed, Reference, Tangent, rate_scale
from cellgrow.models.growth.model import GAMMA, HYPER, MU_SIGMA, PERSISTENCE, RHO, Model, Sketch
from cellgrow.models.growth.series import Series
from cellgrow.models.laws import Law

SKETCH_DRAWS = 160
_SCOUT_ROWS = 3000
_MOST_ROUNDS = 15
_FEWEST_TO_TILT = 30  # events
_BLOCK = 30_000  # events × draws at a time


class _Settled(NamedTuple):
    tangent: Tangent
    log_density: Density
    mode: np.ndarray  # of the hyperparameters, in the pilot's coordinates
    root: np.ndarray  # a square root of their covariance


def sketch_posterior(series: Series, model: Model, rng: np.random.Generator) -> Sketch:
    """Alternately make the law linear about each event's best curve, and fit that Gaussian model."""
    with np.errstate(all="ignore"):  # trial points may be wild; they are then not chosen
        tangent, log_density, mode, root = _settle(series, model, rng)
        moves = int(np.clip(1500 // series.n_events, 3, 20))  # few events: a skewed posterior, cheap moves
        points = resample(log_density, mode, root, SKETCH_DRAWS, moves, rng)
        upper, events, _ = Collapsed(tangent, _hyper(model, points)).descend(rng)
    return Sketch(upper, events)


def _settle(series: Series, model: Model, rng: np.random.Generator) -> _Settled:
    window, mode = np.array([[-3.5, 3.5], [-3.5, 3.5]]), None  # it grows if the posterior lies beyond
    stride = min(len(series.age) // _SCOUT_ROWS, series.n_events // 30, 12)
    if stride > 1 and model.correlated:  # tabulating a wide window is only cheap on a few events
        *_, mode, root = _settle(series.only(np.arange(series.n_events) % stride == 0), model, rng)
        window = window_around(model, _hyper(model, scatter(mode, root, SKETCH_DRAWS, rng)), margin=0.5)
    gamma = float(_hyper(model, mode[:, None])[GAMMA, 0]) if mode is not None else float(model.law.shaped)
    reference = through_ends(series, model.law, gamma)

    for step in range(_MOST_ROUNDS):
        slopes = reference.slopes(series, model, series.event, series.age)
        table = tabulate(series, model, np.vstack([slopes, reference.residual(series, model)]), window, 1)
        tangent = Tangent(series, model, reference, table)
        starts = ([] if mode is None else [mode]) + ([] if step else _first_guesses(tangent))
        tilted = step and series.n_events >= _FEWEST_TO_TILT
        log_density, before = _density(tangent, _tilt(tangent, starts[0]) if tilted else None), starts[0]
        mode, root = highest(log_density, starts)
        reference = _step(tangent, _hyper(model, mode[:, None]))
        around = _hyper(model, scatter(mode, root, SKETCH_DRAWS, rng))
        if step and table.covers(model, around) and np.abs(np.linalg.solve(root, mode - before)).max() < 0.35:
            break
        window = window_around(model, around, margin=1.5)
    return _Settled(tangent, log_density, mode, root)


def through_ends(series: Series, law: Law, gamma: float) -> Reference:
    """The curves through each event's first and last size."""
    a0 = np.maximum(series.size[series.first], 0.05 * series.typical_size)
    unit = rate_scale(series, law) * np.median(series.duration) / series.duration
    low, high = np.full((2, series.n_events), [[-2.0], [5.0]])
    for _ in range(30):
        middle = (low + high) / 2
        with np.errstate(over="ignore"):
            under = law.size(a0, unit * np.sinh(middle), gamma, series.duration) < series.size[series.last]
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    k, count = unit * np.sinh(low), series.by_cell(np.ones(series.n_events))
    return Reference(
        a0, k, gamma, series.n_frames - 2.0, series.by_cell(a0) / count, series.by_cell(k) / count
    )


def _step(tangent: Tangent, hyper: np.ndarray) -> Reference:
    """Gauss-Newton toward the events' modes, held to where the tangent still means something."""
    series, model, old = tangent.series, tangent.model, tangent.reference
    upper, events, freedom = Collapsed(tangent, hyper).descend(None)
    share = 1 / max(abs(hyper[GAMMA, 0] - old.gamma), 1)
    step_a0, step_k = share * (events.a0[:, 0] - old.a0), share * (events.k[:, 0] - old.k)
    held = 1 / np.maximum(np.abs(step_k) * series.duration * model.law.relative, 1)
    gamma = old.gamma + share * (hyper[GAMMA, 0] - old.gamma)
    a0, k = old.a0 + held * step_a0, old.k + held * step_k
    return Reference(a0, k, float(gamma), freedom, upper.mu_a0[:, 0], upper.mu_k[:, 0])


def _tilt(tangent: Tangent, point: np.ndarray) -> Density:
    """What the Gaussian model misses of the true log likelihood, to first order about a point.

    It is slight for one event but alike for all, so with many it would put the sketch many sds off.
    """
    series, model = tangent.series, tangent.model
    steps = 0.003 * np.eye(len(point))
    hyper = _hyper(model, point[:, None] + np.hstack([steps, -steps]))
    window = window_around(model, hyper, margin=0.1)
    compressed = compress_about(series, model, tangent.reference, 3 + 2 * model.law.shaped, window, 0.1)
    collapsed = Collapsed(compressed.tangent, hyper)
    upper = collapsed.descend(None)[0]
    missed = Conditional(compressed, upper).log_likelihood().sum(0) - collapsed.events_log_likelihood(upper)
    slope = np.nan_to_num(np.subtract(*np.split(missed, 2)) / 0.006, posinf=0, neginf=0)
    return lambda points: slope @ np.tanh(points - point[:, None])  # bounded, so that it cannot run away


def _first_guesses(tangent: Tangent) -> list[np.ndarray]:
    """Two, as a few wild events make two modes: one blames them on noise, the other on wide spreads."""
    series, model, reference = tangent.series, tangent.model, tangent.reference
    guesses = []
    for spread in (np.std, lambda x: 1.48 * np.median(np.abs(x - np.median(x)))):
        noise = reference.residual(series, model).std() + 1e-3 * series.typical_size
        spreads = [
            spread(reference.a0) + noise,
            spread(reference.k) + 0.01 * rate_scale(series, model.law),
        ] * 2
        scale_spread = 0.5 if model.lognormal_scales else noise / 2
        guesses.append(
            np.array([0, 0, reference.gamma, *np.log([noise, scale_spread, *spreads])])[model.free]
        )
    return guesses


def _hyper(model: Model, points: np.ndarray) -> np.ndarray:
    """Hyperparameters from the pilot's unbounded coordinates: logit, plain or log."""
    hyper = np.zeros((len(HYPER), points.shape[1]))
    for i, x in zip(model.free, points, strict=True):
        if i in (RHO, PERSISTENCE):
            hyper[i] = 1 / (1 + np.exp(-x))
        else:
            hyper[i] = x if i == GAMMA else np.exp(x)
    return model.unboxed(hyper)


def _density(tangent: Tangent, tilt: Density | None) -> Density:
    model, per_block = tangent.model, max(_BLOCK // tangent.series.n_events, 4)

    def log_density(points: np.ndarray) -> np.ndarray:
        hyper = _hyper(model, points)
        blocks = (hyper[:, start : start + per_block] for start in range(0, hyper.shape[1], per_block))
        total = np.concatenate([Collapsed(tangent, block).log_likelihood for block in blocks])
        total += np.log(model.rho_ceiling(hyper[PERSISTENCE])) + (tilt(points) if tilt else 0)
        for i, x in zip(model.free, points, strict=True):
            total += model.priors[HYPER[i]].log_density(hyper[i])
            total += x if i >= MU_SIGMA else 0 if i == GAMMA else x - 2 * np.logaddexp(0, x)
        return np.where(np.isfinite(total), total, -np.inf)

    return log_density
