"""The egg-area model: per group, area ~ normal(mu, sigma)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cellgrow.config import Config
from cellgrow.errors import InputError
from cellgrow.lineages import Eggs
from cellgrow.models.overrides import checked_prior, user_priors
from cellgrow.models.priors import Prior

# The grid for log sigma: its points, its half-width (in log sigma, then in sds), and how often it is fitted.
_GRID_POINTS, _GRID_HALF_WIDTH, _GRID_ROUNDS = 400, 8, 3


@dataclass(frozen=True)
class EggModel:
    groups: list[str]
    group: np.ndarray  # per egg, its position in `groups`
    size: np.ndarray
    priors: dict[str, Prior]

    def statistics(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per group: the count, the mean, and the squared deviations from it."""
        count = np.bincount(self.group)
        mean = np.bincount(self.group, self.size) / count
        return count, mean, np.bincount(self.group, (self.size - mean[self.group]) ** 2)

    def log_likelihood(self, mu: np.ndarray, sigma: np.ndarray) -> np.ndarray:
        """Per egg, from parameters whose last axis is the group."""
        mu, sigma = mu[..., self.group], sigma[..., self.group]
        return -0.5 * ((self.size - mu) / sigma) ** 2 - np.log(sigma * np.sqrt(2 * np.pi))

    def draw_parameters(self, n_draws: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: prior.draw(rng, (n_draws, len(self.groups))) for name, prior in self.priors.items()}

    def draw_sizes(self, mu: np.ndarray, sigma: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.normal(mu[..., self.group], sigma[..., self.group])

    def _log_sigma_posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """Per group, the posterior mean and sd of log sigma. Mu is integrated out, under a normal prior."""
        count, mean, squares = self.statistics()
        centre, spread = self.priors["mu"].normal_approximation
        sample_sds = np.sqrt(squares[squares > 0] / count[squares > 0])
        guess = np.log(np.append(sample_sds, self.priors["sigma"].normal_approximation[0]))
        low, high = guess.min() - _GRID_HALF_WIDTH, guess.max() + _GRID_HALF_WIDTH
        grid = np.linspace(low, high, _GRID_POINTS)[:, None]
        for _ in range(_GRID_ROUNDS):
            variance = np.exp(2 * grid) / count + spread**2  # of the sample mean about mu's prior mean
            deviance = squares * np.exp(-2 * grid) + (mean - centre) ** 2 / variance + np.log(variance)
            # The likelihood gives sigma ** (1 - count), and the change to log sigma one more power.
            log_density = self.priors["sigma"].log_density(np.exp(grid)) + (2 - count) * grid - 0.5 * deviance
            weight = np.exp(log_density - log_density.max(0))
            middle = np.average(np.broadcast_to(grid, weight.shape), 0, weight)
            within_step = (grid[1] - grid[0]) ** 2 / 12  # keeps the sd above 0 if one point has all the mass
            scale = np.sqrt(np.average((grid - middle) ** 2, 0, weight) + within_step)
            grid = middle + scale * np.linspace(-_GRID_HALF_WIDTH, _GRID_HALF_WIDTH, _GRID_POINTS)[:, None]
        return middle, scale

    def stan_data(self) -> dict[str, Any]:
        count, mean, _ = self.statistics()
        middle, scale = self._log_sigma_posterior()  # these set the sampler's coordinates
        return {
            "n_eggs": len(self.size),
            "n_groups": len(count),
            "area": self.size[np.argsort(self.group, kind="stable")],
            "first": np.cumsum(count) - count + 1,
            "last": np.cumsum(count),
            "mu_prior": self.priors["mu"].for_stan,
            "sigma_prior": self.priors["sigma"].for_stan,
            "mean_area": mean,
            "count": count,
            "log_sigma_guess": middle,
            "log_sigma_error": scale,
            "mu_normal": list(self.priors["mu"].normal_approximation),
        }


def specify_eggs(config: Config, eggs: Eggs) -> EggModel:
    kept = eggs.rows[eggs.rows["excluded"] == ""]
    group, groups = pd.factorize(kept["group"].astype(str), sort=True)
    size = kept["size"].to_numpy(float)
    typical = float(np.median(np.abs(size)))
    priors = {"mu": Prior("normal", (typical, typical)), "sigma": Prior("normal", (0, typical / 2), lower=0)}
    for name, text in user_priors(config, priors).items():
        priors[name] = checked_prior(config, name, text, priors[name].lower, np.inf)
    model = EggModel(list(groups), group, size, priors)
    count, _, squares = model.statistics()
    for name in groups[(count > 1) & (squares == 0)]:
        problem = f"{config.where}: all eggs of group {name!r} have the same size."
        raise InputError(problem, "Check that [data] size names the measured column, or leave the group out.")
    return model
