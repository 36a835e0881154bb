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

    def stan_data(self) -> dict[str, Any]:
        count, mean, squares = self.statistics()
        centre, spread = self.priors["mu"].normal_approximation
        # The posterior of log sigma, with mu's prior taken as normal, sets the sampler's coordinates.
        guess = np.log(
            np.append(
                np.sqrt(squares[squares > 0] / count[squares > 0]),
                self.priors["sigma"].normal_approximation[0],
            )
        )
        grid = np.linspace(guess.min() - 8, guess.max() + 8, 400)[:, None]
        for _ in range(3):
            variance = np.exp(2 * grid) / count + spread**2
            density = self.priors["sigma"].log_density(np.exp(grid)) + (2 - count) * grid
            density -= 0.5 * (
                squares * np.exp(-2 * grid) + (mean - centre) ** 2 / variance + np.log(variance)
            )
            weight = np.exp(density - density.max(0))
            middle = np.average(grid + 0 * weight, 0, weight)
            scale = np.sqrt(np.average((grid - middle) ** 2, 0, weight) + (grid[1] - grid[0]) ** 2 / 12)
            grid = middle + scale * np.linspace(-8, 8, 400)[:, None]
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
            "mu_normal": [centre, spread],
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
