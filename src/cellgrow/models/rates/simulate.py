"""Data from the rate model's own priors, for calibration. It steps forward in time, and uses no filter."""

from dataclasses import dataclass

import numpy as np

from cellgrow.models.rates.model import RateModel
from cellgrow.models.rates.parameters import Hyperparameters


@dataclass(frozen=True)
class Simulated:
    logs: np.ndarray  # of the hyperparameters
    coefficients: np.ndarray
    log_size: np.ndarray


def simulate_rates(model: RateModel, rng: np.random.Generator) -> Simulated:
    logs = model.priors.draw(1, rng)[0]
    hyper = Hyperparameters.from_logs(logs)
    coefficients = rng.normal(0, model.coefficient_sd(hyper))
    lineage = rng.normal(0, hyper.lineage_sd, model.n_lineages) if model.n_lineages else np.zeros(1)

    effect, last_u, log_size = np.zeros(model.n_cycles), np.zeros(model.n_cycles), np.zeros(len(model.time))
    for cycle in np.argsort(model.generation, kind="stable"):
        mother, frames = model.mother[cycle], slice(model.first[cycle], model.last[cycle] + 1)
        correlation = hyper.cycle_correlation if mother >= 0 else 0
        effect[cycle] = _next(effect[mother], correlation, hyper.cycle_sd, rng)
        u = _next(last_u[mother], np.exp(-model.gap[cycle] / hyper.memory), hyper.fluctuation_sd, rng)
        log_size[frames], last_u[cycle] = _fluctuation_and_errors(model.elapsed[frames], u, hyper, rng)
    steady_rate = model.rough_rate + effect + lineage[model.lineage]
    log_size += steady_rate[model.cycle] * model.elapsed + model.design() @ coefficients
    return Simulated(logs, coefficients, log_size)


def _fluctuation_and_errors(
    time: np.ndarray, u: float, hyper: Hyperparameters, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """What they add to the log size at each frame of one cycle, and the last fluctuation."""
    gained, slow = [0.0], [rng.normal(0, hyper.slow_error)]
    for lag in np.diff(time):
        later = _next(u, np.exp(-lag / hyper.memory), hyper.fluctuation_sd, rng)
        # The integral of an Ornstein-Uhlenbeck bridge between the two values.
        weight = hyper.memory * np.tanh(lag / hyper.memory / 2)
        variance = 2 * hyper.fluctuation_sd**2 * hyper.memory * max(lag - 2 * weight, 0)
        gained.append(gained[-1] + rng.normal(weight * (u + later), np.sqrt(variance)))
        slow.append(_next(slow[-1], np.exp(-lag / hyper.error_memory), hyper.slow_error, rng))
        u = later
    return np.add(gained, slow) + rng.normal(0, hyper.white_error, len(time)), u


def _next(value: float, correlation: float, sd: float, rng: np.random.Generator) -> float:
    return float(rng.normal(correlation * value, sd * np.sqrt(1 - correlation**2)))
