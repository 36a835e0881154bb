"""One condition's finished fit."""

from dataclasses import dataclass

import numpy as np

from cellgrow.inference.runs import Run
from cellgrow.models.growth.model import HYPER, Events, Upper
from cellgrow.models.growth.specify import Condition


@dataclass(frozen=True)
class ConditionFit:
    condition: Condition
    upper: Upper
    events: Events
    stats: dict[str, np.ndarray]
    runs: list[Run]
    log_likelihood: np.ndarray

    @property
    def chains(self) -> int:
        return len(self.stats["lp"])

    @property
    def draws(self) -> int:
        return self.upper.n_draws // self.chains

    def posterior(self) -> dict[str, np.ndarray]:
        return named_draws(self.condition, self.upper, self.events, self.chains)


def named_levels(condition: Condition, upper: Upper, chains: int) -> dict[str, np.ndarray]:
    """One condition's parameters above the events, as (chain, draw, any), under the model's own names."""
    variables = {"top_k": upper.top_k, "top_a0": upper.top_a0}
    variables |= {HYPER[i]: upper.hyper[i, None] for i in condition.model.free}
    variables |= {"mu_k": upper.mu_k, "mu_a0": upper.mu_a0}
    return {name: by_chain(values, chains) for name, values in variables.items()}


def named_draws(condition: Condition, upper: Upper, events: Events, chains: int) -> dict[str, np.ndarray]:
    own = {"k": events.k, "a0": events.a0} | ({} if condition.model.shared_scale else {"sigma": events.sigma})
    return named_levels(condition, upper, chains) | {name: by_chain(x, chains) for name, x in own.items()}


def by_chain(values: np.ndarray, chains: int) -> np.ndarray:
    return np.moveaxis(values.reshape(len(values), chains, -1), 0, -1)
