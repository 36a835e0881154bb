"""Finding and sampling a smooth density of a few variables that is cheap only in batches of points."""

from collections.abc import Callable

import numpy as np

type Density = Callable[[np.ndarray], np.ndarray]  # logs, at points (variable, point)

_DIFFERENCE = 0.003
_STEP_LENGTHS = np.array([0, 0.02, 0.1, 0.3, 0.6, 1, 1.6, 3])
_LEAST_CURVATURE = 0.25
_LEAST_GAIN = 0.3  # in the log density, for another step to be worth taking


def highest_mode(
    log_density: Density, starts: list[np.ndarray], thorough: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The mode with most mass, and a square root of its covariance. Unless thorough, from the best start."""
    if not thorough or len(starts) == 1:
        return _climb(
            log_density, starts[0] if len(starts) == 1 else starts[log_density(np.transpose(starts)).argmax()]
        )
    modes = [_climb(log_density, start) for start in starts]
    return max(modes, key=lambda mode: log_density(mode[0][:, None])[0] + np.linalg.slogdet(mode[1])[1])


def _climb(log_density: Density, start: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Damped Newton steps, each from one batch of finite differences, which is what makes this quick."""
    n = len(start)
    left, right = np.triu_indices(n, 1)
    axes = _DIFFERENCE * np.eye(n)
    probes = np.hstack([np.zeros((n, 1)), axes, -axes, axes[:, left] + axes[:, right]])
    point, root = start, 0.1 * np.eye(n)
    for _ in range(40):
        here, ahead, behind, across = np.split(log_density(point[:, None] + probes), [1, n + 1, 2 * n + 1])
        hessian = np.diag(ahead + behind - 2 * here)
        hessian[left, right] = hessian[right, left] = across - ahead[left] - ahead[right] + here
        if not np.isfinite(hessian).all():
            break
        curvature, directions = np.linalg.eigh(-hessian / _DIFFERENCE**2)
        root = directions / np.sqrt(np.maximum(np.abs(curvature), _LEAST_CURVATURE))
        longest = 1 / np.linalg.norm(root, axis=0)  # at most one unit along each direction
        step = root @ np.clip(root.T @ (ahead - behind) / (2 * _DIFFERENCE), -longest, longest)
        trials = log_density(point[:, None] + step[:, None] * _STEP_LENGTHS)
        point = point + step * _STEP_LENGTHS[trials.argmax()]
        if trials.max() - here[0] < _LEAST_GAIN:
            break
    return point, root


def normal_draws(centre: np.ndarray, root: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return centre[:, None] + root @ rng.standard_normal((len(centre), count))


def resample(
    log_density: Density,
    centre: np.ndarray,
    root: np.ndarray,
    count: int,
    moves: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Importance resampling from a normal approximation, then Metropolis moves (Gilks and Berzuini 2001)."""
    # No moves are asked for where the density is costly and near normal, so fewer candidates do too.
    points = normal_draws(centre, 1.1 * root, 2 * count if moves else count, rng)
    density = log_density(points)
    log_ratio = density + 0.5 * (np.linalg.solve(1.1 * root, points - centre[:, None]) ** 2).sum(0)
    weights = np.nan_to_num(np.exp(log_ratio - log_ratio.max()), nan=1)
    weights = np.minimum(weights, np.sort(weights)[-count // 8] + 1e-12)  # so that no few take over
    chosen = rng.choice(len(weights), count, p=weights / weights.sum())
    return random_walk(log_density, points[:, chosen], density[chosen], root, moves, rng)


def random_walk(
    log_density: Density,
    points: np.ndarray,
    density: np.ndarray,
    root: np.ndarray,
    moves: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """The points after some Metropolis moves, given their log densities and a root of their covariance."""
    step = 2.4 / np.sqrt(len(points)) * root
    for _ in range(moves):
        proposed = points + step @ rng.standard_normal(points.shape)
        there = log_density(proposed)
        accepted = there - density > -rng.exponential(size=len(density))
        points, density = np.where(accepted, proposed, points), np.where(accepted, there, density)
    return points
