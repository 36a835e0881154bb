"""Finding and sampling a smooth density of a few variables that is cheap only in batches of points."""

from collections.abc import Callable

import numpy as np

type Density = Callable[[np.ndarray], np.ndarray]  # logs, at points (variable, point)


def highest(log_density: Density, starts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Of the modes reached from these starts, the one with most mass, and a square root of its covariance."""
    modes = [_climb(log_density, start) for start in starts]
    if len(modes) == 1:
        return modes[0]
    return max(modes, key=lambda mode: log_density(mode[0][:, None])[0] + np.linalg.slogdet(mode[1])[1])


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
        if trials.max() - here[0] < 0.1:
            break
    return point, root


def scatter(centre: np.ndarray, root: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return centre[:, None] + root @ rng.standard_normal((len(centre), count))


def resample(
    log_density: Density,
    centre: np.ndarray,
    root: np.ndarray,
    count: int,
    moves: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draws by importance resampling from the normal approximation, then Metropolis moves into the tails."""
    points = scatter(centre, 1.1 * root, 2 * count, rng)
    density = log_density(points)
    log_ratio = density + 0.5 * (np.linalg.solve(1.1 * root, points - centre[:, None]) ** 2).sum(0)
    weights = np.nan_to_num(np.exp(log_ratio - log_ratio.max()), nan=1)
    weights = np.minimum(weights, np.sort(weights)[-10] + 1e-12)
    chosen = rng.choice(len(weights), count, p=weights / weights.sum())
    points, density = points[:, chosen], density[chosen]
    for _ in range(moves):
        proposed = points + scatter(0 * centre, 0.9 * root, count, rng)
        there = log_density(proposed)
        accepted = there - density > -rng.exponential(size=count)
        points, density = np.where(accepted, proposed, points), np.where(accepted, there, density)
    return points
