"""What the three routes to a posterior have in common."""

import math
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from cellgrow.engine.programs import Program
from cellgrow.inference.effort import Effort
from cellgrow.inference.growth import compress
from cellgrow.inference.growth.metropolis import MAX_UNMOVED
from cellgrow.inference.growth.quadrature import CHECKED_DRAWS, MAX_ERROR, MAX_LEVEL_ERROR
from cellgrow.inference.resampling import MAX_WEIGHTS_SD
from cellgrow.models.growth.model import Draws, Model
from cellgrow.models.parameters import HYPERPARAMETERS

type Variables = dict[str, np.ndarray]  # Stan's output, as (chain, draw, ...)

# Each measured error of `Run`, its bound, and what missing it is called.
_BOUNDS = {
    "compression_error": (compress.MAX_ERROR, "compression"),
    "integration_error": (MAX_ERROR, "integration"),
    "surrogate_error": (MAX_WEIGHTS_SD, "surrogate"),
    "level_error": (MAX_LEVEL_ERROR, "level"),
    "unmoved": (MAX_UNMOVED, "unmoved"),
}
APPROXIMATIONS = tuple(name for _, name in _BOUNDS.values())


@dataclass(frozen=True)
class Completed:
    """A run's draws of every level."""

    draws: Draws
    log_likelihood: np.ndarray | None  # (event, draw)
    errors: dict[str, float]
    nodes: int = 0
    extras: Variables = field(default_factory=dict)  # what else an edited program wrote

    @property
    def beyond_bounds(self) -> set[str]:
        return {_BOUNDS[name][1] for name, error in self.errors.items() if not error <= _BOUNDS[name][0]}


class Route(Protocol):
    name: str
    program: Program
    data: dict[str, Any]

    def first_effort(self, effort: Effort) -> Effort:
        """The sampler's settings that suit it."""

    def start(self, rng: np.random.Generator) -> dict[str, Any]:
        """A chain's starting point, spread wider than the posterior so that R-hat means something."""

    def complete(self, variables: Variables, rng: np.random.Generator, dtype: type, label: str) -> Completed:
        """All that Stan left out, and the errors of the approximations at its draws."""


def draws_last(values: np.ndarray, dtype: type = float) -> np.ndarray:
    """From (chain, draw, ...), with the chains end to end."""
    return np.ascontiguousarray(np.moveaxis(values.reshape(-1, *values.shape[2:]), 0, -1), dtype)


def upper_draws(variables: Variables, model: Model) -> Draws:
    """What Stan wrote of the levels above the events. An absent hyperparameter is zero."""
    n_draws = math.prod(next(iter(variables.values())).shape[:2])
    draws = Draws(dict.fromkeys(HYPERPARAMETERS, np.zeros(n_draws)))
    draws.update({name: variables[name].ravel() for name in model.hyperparameters if name in variables})
    for name in ("a0", "k"):
        if f"mu_{name}" in variables:
            draws[f"mu_{name}"] = draws_last(variables[f"mu_{name}"])
            highest = variables.get(f"pop_{name}", variables[f"mu_{name}"])
            draws[f"pop_{name}"] = draws_last(highest).reshape(-1, n_draws)
    return draws


def compression_errors(compressed: compress.Compressed, draws: Draws) -> tuple[float, float]:
    """How far the error of the log likelihood ranges over the draws, and its mean."""
    errors = compressed.errors(draws.spaced(CHECKED_DRAWS))
    return float(np.ptp(errors)) if compressed.table.covers(draws) else np.inf, float(errors.mean())
