"""Fitting the egg-area model."""

from dataclasses import dataclass

import numpy as np

from cellgrow.inference.effort import MOST_RUNS, Effort
from cellgrow.inference.runs import Run
from cellgrow.models.egg import EggModel


@dataclass(frozen=True)
class EggFit:
    draws: dict[str, np.ndarray]  # (chain, draw, group)
    stats: dict[str, np.ndarray]
    runs: list[Run]


def fit_eggs(model: EggModel, effort: Effort, rng: np.random.Generator, label: str = "") -> EggFit:
    data, runs = model.stan_data(), []

    def start(rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: rng.uniform(-2, 2, len(model.groups)) for name in ("z_mu", "z_sigma")}

    for _ in range(MOST_RUNS):
        chains = effort.run("egg_area", data, start, rng, label)
        draws = {"mu": data["mean_area"] + chains.variables["mu_excess"], "sigma": chains.variables["sigma"]}
        missed, worth_retrying = effort.judge(draws, chains.stats)
        runs.append(effort.record(missed))
        if not worth_retrying:
            break
        effort = effort.harder(missed)
    return EggFit(draws, chains.stats, runs)
