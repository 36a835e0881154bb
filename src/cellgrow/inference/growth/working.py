"""The hyperparameters as the fast routes work with them; the twin of stan/fast/hyper_values.stan.

rho and persistence become shares of their ranges, so that each spans 0 to 1 whatever the other is. mu_sigma
becomes its innovation, which the data fix whatever rho is. Where cells have few events, sigma and tau become
their total and its angle, as a share of a right angle. An array of working values has a row for each of
`model.hyperparameters`.
"""

import numpy as np
from scipy import special

from cellgrow.inference.growth.search import Density
from cellgrow.models.growth.model import Draws, Model
from cellgrow.models.growth.noise import log_innovation
from cellgrow.models.growth.series import Series
from cellgrow.models.parameters import HYPERPARAMETERS

_NOISE = ("rho", "persistence")
_ANGLE_PAD = 0.1


def share_names(model: Model) -> list[str]:
    """The hyperparameters whose working values lie between 0 and 1."""
    return [*_NOISE, *(f"tau_{name}" for name in model.seldom_repeated)]


def noise_shares(model: Model, draws: Draws) -> np.ndarray:
    lowest, highest = model.persistence_range(draws["rho"])
    persistence = (draws["persistence"] - lowest) / np.maximum(highest - lowest, 1e-12)
    return np.clip([draws["rho"] / model.drift_limit, persistence], 0, 1)


def noise_of_shares(model: Model, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rho = model.drift_limit * shares[0]
    lowest, highest = model.persistence_range(rho)
    return rho, lowest + (highest - lowest) * shares[1]


def to_working(model: Model, draws: Draws) -> np.ndarray:
    values = draws.plus(
        mu_sigma=draws["mu_sigma"] * np.exp(log_innovation(draws["rho"], draws["persistence"]))
    )
    values.update(zip(_NOISE, noise_shares(model, draws), strict=True))
    for name in model.seldom_repeated:
        sigma, tau = draws[f"sigma_{name}"], draws[f"tau_{name}"]
        values[f"sigma_{name}"], values[f"tau_{name}"] = (
            np.hypot(sigma, tau),
            np.arctan2(tau, sigma) / (np.pi / 2),
        )
    return np.array([values[name] for name in model.hyperparameters])


def from_working(model: Model, working: np.ndarray) -> Draws:
    draws = Draws(dict.fromkeys(HYPERPARAMETERS, np.zeros(working.shape[1])))
    draws.update(zip(model.hyperparameters, working, strict=True))
    if model.correlated:
        rho, persistence = noise_of_shares(model, np.array([draws[name] for name in _NOISE]))
        mu_sigma = draws["mu_sigma"] * np.exp(-log_innovation(rho, persistence))
        draws.update(rho=rho, persistence=persistence, mu_sigma=mu_sigma)
    for name in model.seldom_repeated:
        total, angle = draws[f"sigma_{name}"], np.pi / 2 * draws[f"tau_{name}"]
        draws[f"sigma_{name}"], draws[f"tau_{name}"] = total * np.cos(angle), total * np.sin(angle)
    return draws


def log_prior_of_working(model: Model, draws: Draws) -> np.ndarray:
    """The prior density of the draws' working values, up to a constant."""
    total = np.sum([model.priors[name].log_density(draws[name]) for name in model.hyperparameters], axis=0)
    if model.correlated:
        lowest, highest = model.persistence_range(draws["rho"])
        total += np.log(highest - lowest) - log_innovation(draws["rho"], draws["persistence"])
    for name in model.seldom_repeated:
        total += np.log(np.hypot(draws[f"sigma_{name}"], draws[f"tau_{name}"]))
    return total


def from_unbounded(model: Model, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Working values from logit, plain or log coordinates; and the log Jacobian."""
    working, log_jacobian = points.copy(), np.zeros(points.shape[1])
    for i, (name, x) in enumerate(zip(model.hyperparameters, points, strict=True)):
        if name in share_names(model):
            working[i] = special.expit(x)
            log_jacobian += x - 2 * np.logaddexp(0, x)
        elif name != "gamma":
            working[i] = np.exp(x)
            log_jacobian += x
    return working, log_jacobian


def to_unbounded(model: Model, working: np.ndarray) -> np.ndarray:
    return np.array(
        [
            special.logit(np.clip(x, 1e-9, 1 - 1e-9))
            if name in share_names(model)
            else x
            if name == "gamma"
            else np.log(x)
            for name, x in zip(model.hyperparameters, working, strict=True)
        ]
    )


def log_posterior(model: Model, log_likelihood: Density) -> Density:
    """The density of unbounded coordinates, from a likelihood of working values."""

    def log_density(points: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # trial points may be wild; they are then not chosen
            working, log_jacobian = from_unbounded(model, points)
            total = (
                log_likelihood(working)
                + log_prior_of_working(model, from_working(model, working))
                + log_jacobian
            )
        return np.where(np.isfinite(total), total, -np.inf)

    return log_density


def noise_pads(series: Series, model: Model) -> np.ndarray:
    """How far below 0 and above 1 each share (rows) could go before the noise's covariance is singular."""
    beyond_limit = 1 - model.drift_limit
    closest_frames = np.clip(series.lag.min(), 1e-5, 1)
    return np.array([[beyond_limit, beyond_limit * closest_frames], [0.3 * closest_frames, beyond_limit]])


def share_pads(model: Model, of_noise: np.ndarray) -> np.ndarray:
    """The surrogate's, for each working value (rows); zero for those that are no shares."""
    of_noise = of_noise * [1, 0]  # the surrogate takes rho and persistence themselves, which stay below 1
    pads = dict.fromkeys(share_names(model), np.full(2, _ANGLE_PAD)) | dict(
        zip(_NOISE, of_noise, strict=True)
    )
    return np.array([pads.get(name, np.zeros(2)) for name in model.hyperparameters])


def stretched(shares: np.ndarray, pads: np.ndarray) -> np.ndarray:
    """Shares (rows) on a padded logit scale, on which the likelihood is smooth."""
    return np.log((shares + pads[:, :1]) / (1 + pads[:, 1:] - shares))


def unstretched(values: np.ndarray, pads: np.ndarray) -> np.ndarray:
    return np.clip((1 + pads.sum(1, keepdims=True)) / (1 + np.exp(-values)) - pads[:, :1], 0, 1)
