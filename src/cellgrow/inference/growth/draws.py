"""One condition's finished fit."""

from dataclasses import dataclass, field

import numpy as np

from cellgrow.inference.runs import Run
from cellgrow.models.growth.model import Draws, Model
from cellgrow.models.growth.specify import Condition
from cellgrow.models.parameters import names_at


@dataclass(frozen=True)
class ConditionFit:
    condition: Condition
    draws: Draws
    log_likelihood: np.ndarray | None  # (event, draw)
    stats: dict[str, np.ndarray]
    runs: list[Run]
    extras: dict[str, np.ndarray] = field(
        default_factory=dict
    )  # an edited program's own, as (chain, draw, ...)

    @property
    def chains(self) -> int:
        return len(self.stats["lp"])


def by_chain(values: np.ndarray, chains: int) -> np.ndarray:
    """From draws last to (chain, draw, element)."""
    return np.moveaxis(values.reshape(-1, chains, values.shape[-1] // chains), 0, -1)


def free_parameters(model: Model, draws: Draws, chains: int) -> dict[str, np.ndarray]:
    """Those of the draws' parameters that vary in their own right, as (chain, draw, element)."""
    names = [*model.hyperparameters, *names_at("cell"), "a0", "k"]
    if model.cells_vary:
        names += names_at("population")
    if not model.shared_scale:
        names.append("sigma")
    return {name: by_chain(draws[name], chains) for name in names if name in draws}
