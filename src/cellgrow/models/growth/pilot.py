"""A quick sketch of the posterior, from which the sampler's coordinates and the compression are derived."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cellgrow.models.growth.gaussian import Message, Pooled
from cellgrow.models.growth.model import (
    GAMMA,
    HYPER,
    MU_SIGMA,
    PERSISTENCE,
    RHO,
    SIGMA_A0,
    SIGMA_K,
    Events,
    Model,
    Upper,
    curves,
)
from cellgrow.models.growth.noise import Whitening
from cellgrow.models.growth.series import Series
from cellgrow.models.growth.table import tabulate, window_around
from cellgrow.models.growth.tangent import Collapsed, Reference, Tangent, rate_scale
from cellgrow.models.laws import Law

SKETCH_DRAWS = 160
_SCOUT_ROWS = 3000
_BLOCK = 30_000  # events × draws at a time

type Density = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Sketch:
    """Joint draws that show roughly where the posterior lies: the pilot's, or some of an earlier run's."""

    upper: Upper
    events: Events


def sketch_posterior(series: Series, model: Model, rng: np.random.Generator) -> Sketch:
    """Alternately make the law linear about each event's best curve, and fit that Gaussian model."""
    with np.errstate(all="ignore"):  # trial points may be wild; they are then not chosen
        tangent, mode, root = _settle(series, model, rng)
        moves = int(
            np.clip(1500 // series.n_events, 3, 20)
        )  # few events make a skewed posterior, and cheap moves
        points = _resample(_density(tangent), mode, root, moves, rng)
        upper, events, _ = Collapsed(tangent, _hyper(model, points)).descend(rng)
    return Sketch(upper, events)


def _settle(series: Series, model: Model, rng: np.random.Generator) -> tuple[Tangent, np.ndarray, np.ndarray]:
    """The last tangent, the hyperparameters' mode under it, and a square root of their covariance."""
    window, mode = np.array([[-3.5, 3.5], [-3.5, 3.5]]), None  # it grows if the posterior lies beyond
    stride = min(len(series.age) // _SCOUT_ROWS, series.n_events // 30, 12)
    if stride > 1 and model.correlated:  # tabulating a wide window is only cheap on a few events
        _, mode, root = _settle(series.only(np.arange(series.n_events) % stride == 0), model, rng)
        window = window_around(model, _hyper(model, _scatter(mode, root, rng)), margin=0.5)
    gamma = float(_hyper(model, mode[:, None])[GAMMA, 0]) if mode is not None else float(model.law.shaped)
    reference = through_ends(series, model.law, gamma)

    for _ in range(15):
        residual = series.size - curves(series, model.law, reference.a0, reference.k, reference.gamma)
        columns = np.vstack([reference.slopes(series, model, series.event, series.age), residual])
        tangent = Tangent(series, model, reference, tabulate(series, model, columns, window, tolerance=1))
        if model.law.shaped and mode is not None:
            tangent = replace(tangent, tilt=_tilt(tangent, _hyper(model, mode[:, None])))
        before = _first_guess(tangent) if mode is None else mode
        mode, root = _climb(_density(tangent), before)
        reference = _step(tangent, _hyper(model, mode[:, None]))
        around = _hyper(model, _scatter(mode, root, rng))
        if tangent.table.covers(model, around) and np.abs(np.linalg.solve(root, mode - before)).max() < 0.5:
            break
        window = window_around(model, around, margin=1.5)
    return tangent, mode, root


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
    return Reference(a0, unit * np.sinh(low), gamma, series.n_frames - 2.0)


def _step(tangent: Tangent, hyper: np.ndarray) -> Reference:
    """Gauss-Newton toward the events' modes, held to where the tangent still means something."""
    series, model, old = tangent.series, tangent.model, tangent.reference
    _, events, freedom = Collapsed(tangent, hyper).descend(None)
    share = 1 / max(abs(hyper[GAMMA, 0] - old.gamma), 1)
    step_a0, step_k = share * (events.a0[:, 0] - old.a0), share * (events.k[:, 0] - old.k)
    held = 1 / np.maximum(np.abs(step_k) * series.duration * model.law.relative, 1)
    gamma = old.gamma + share * (hyper[GAMMA, 0] - old.gamma)
    return replace(
        old, a0=old.a0 + held * step_a0, k=old.k + held * step_k, gamma=float(gamma), freedom=freedom
    )


def _tilt(tangent: Tangent, hyper: np.ndarray) -> float:
    """As gamma moves, so do the slopes, and with them how much room each event's posterior has.

    The effect is slight for one event, but the same for all: left out, it puts gamma many sds off.
    """
    series, model, step = tangent.series, tangent.model, 0.01
    whiten = Whitening(series, hyper[RHO, 0], hyper[PERSISTENCE, 0])
    both = np.tile(hyper, 2)
    both[GAMMA] = tangent.reference.gamma + np.array([0, step])
    collapsed = Collapsed(tangent, both)
    events, precision = collapsed.descend(None)[1], np.exp(-2 * collapsed.log_scale[:, 0])
    sd_a0 = model.a0_prior(series.born, 0.0, hyper[SIGMA_A0])[1]
    room = []
    for i, gamma in enumerate(both[GAMMA]):
        moved = replace(tangent.reference, a0=events.a0[:, i], k=events.k[:, i], gamma=gamma)
        by_a0, by_k = whiten(moved.slopes(series, model, series.event, series.age)[:2])
        curvature = Message(*series.by_event(np.array([by_a0**2, by_a0 * by_k, by_k**2])), *np.zeros((3, 1)))
        room.append(Pooled(curvature, sd_a0, hyper[SIGMA_K], precision).log_jacobian.sum())
    return float(np.nan_to_num((room[1] - room[0]) / step, posinf=0, neginf=0))


def _first_guess(tangent: Tangent) -> np.ndarray:
    series, reference = tangent.series, tangent.reference
    residual = series.size - curves(series, tangent.model.law, reference.a0, reference.k, reference.gamma)
    noise = residual.std() + 1e-3 * series.typical_size
    spreads = [
        reference.a0.std() + noise,
        reference.k.std() + 0.01 * rate_scale(series, tangent.model.law),
    ] * 2
    scale_spread = 0.5 if tangent.model.lognormal_scales else noise / 2
    return np.array([0, 0, reference.gamma, *np.log([noise, scale_spread, *spreads])])[tangent.model.free]


def _hyper(model: Model, points: np.ndarray) -> np.ndarray:
    """Hyperparameters from the pilot's unbounded coordinates: logit, plain or log."""
    hyper = np.zeros((len(HYPER), points.shape[1]))
    for i, x in zip(model.free, points, strict=True):
        if i in (RHO, PERSISTENCE):
            hyper[i] = 1 / (1 + np.exp(-x))
        else:
            hyper[i] = x if i == GAMMA else np.exp(x)
    return model.unboxed(hyper)


def _density(tangent: Tangent) -> Density:
    model, per_block = tangent.model, max(_BLOCK // tangent.series.n_events, 4)

    def log_density(points: np.ndarray) -> np.ndarray:
        hyper = _hyper(model, points)
        blocks = (hyper[:, start : start + per_block] for start in range(0, hyper.shape[1], per_block))
        total = np.concatenate([Collapsed(tangent, block).log_likelihood for block in blocks])
        total += np.log(model.rho_ceiling(hyper[PERSISTENCE]))
        for i, x in zip(model.free, points, strict=True):
            total += model.priors[HYPER[i]].log_density(hyper[i])
            total += x if i >= MU_SIGMA else 0 if i == GAMMA else x - 2 * np.logaddexp(0, x)
        return np.where(np.isfinite(total), total, -np.inf)

    return log_density


def _climb(log_density: Density, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Damped Newton steps, each from one batch of finite differences, which is what makes this quick."""
    n, h = len(start), 0.003
    left, right = np.triu_indices(n, 1)
    axes = h * np.eye(n)
    probes = np.hstack([np.zeros((n, 1)), axes, -axes, axes[:, left] + axes[:, right]])
    lengths = np.array([0, 0.02, 0.1, 0.3, 0.6, 1, 1.6, 3])
    point, root = start, 0.1 * np.eye(n)
    for _ in range(40):
        here, ahead, behind, across = np.split(log_density(point[:, None] + probes), [1, n + 1, 2 * n + 1])
        hessian = np.diag(ahead + behind - 2 * here)
        hessian[left, right] = hessian[right, left] = across - ahead[left] - ahead[right] + here
        if not np.isfinite(hessian).all():
            break
        curvature, directions = np.linalg.eigh(-hessian / h**2)
        root = directions / np.sqrt(np.maximum(np.abs(curvature), 0.25))
        step = root @ np.clip(
            root.T @ (ahead - behind) / (2 * h), *np.multiply.outer([-1, 1], 1 / np.linalg.norm(root, axis=0))
        )
        trials = log_density(point[:, None] + step[:, None] * lengths)
        point = point + step * lengths[trials.argmax()]
        if trials.max() - here[0] < 0.3:
            break
    return point, root


def _scatter(
    centre: np.ndarray, root: np.ndarray, rng: np.random.Generator, count: int = SKETCH_DRAWS
) -> np.ndarray:
    return centre[:, None] + root @ rng.standard_normal((len(centre), count))


def _resample(
    log_density: Density, centre: np.ndarray, root: np.ndarray, moves: int, rng: np.random.Generator
) -> np.ndarray:
    """Draws by importance resampling from the normal approximation, then Metropolis moves into the tails."""
    points = _scatter(centre, 1.1 * root, rng, 2 * SKETCH_DRAWS)
    density = log_density(points)
    log_ratio = density + 0.5 * (np.linalg.solve(1.1 * root, points - centre[:, None]) ** 2).sum(0)
    weights = np.nan_to_num(np.exp(log_ratio - log_ratio.max()), nan=1)
    weights = np.minimum(weights, np.sort(weights)[-10] + 1e-12)
    chosen = rng.choice(len(weights), SKETCH_DRAWS, p=weights / weights.sum())
    points, density = points[:, chosen], density[chosen]
    for _ in range(moves):
        proposed = points + _scatter(0 * centre, 0.9 * root, rng)
        there = log_density(proposed)
        accepted = there - density > -rng.exponential(size=SKETCH_DRAWS)
        points, density = np.where(accepted, proposed, points), np.where(accepted, there, density)
    return points
