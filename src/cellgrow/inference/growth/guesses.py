"""Least-squares guesses by which the Stan programs noncentre each level. None changes the posterior."""

from typing import Any, NamedTuple

import numpy as np

from cellgrow.inference.growth.compress import Compressed
from cellgrow.inference.growth.conjugate import LeastSquares
from cellgrow.inference.growth.events import EventBlock
from cellgrow.inference.growth.marginal import upper_levels
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.inference.growth.rules import LADDER, LINEARISED
from cellgrow.inference.growth.scales import ScalePrior
from cellgrow.models.growth.model import Draws
from cellgrow.models.parameters import HYPERPARAMETERS


class CellGuesses(NamedTuple):
    """Where each cell's events put mu_a0, and then mu_k, as (cell, draw)."""

    mu_a0: np.ndarray
    mu_k: np.ndarray
    mu_k_per_a0: np.ndarray  # per cell: how the guess of mu_k moves with mu_a0
    data: dict[str, Any]  # their precisions and the means' priors, as both Stan programs take them


def typical_fit(compressed: Compressed, pilot: Draws) -> LeastSquares:
    """Each event's, as (event, 1), at the median hyperparameters."""
    typical = Draws({name: np.median(pilot[name], keepdims=True) for name in HYPERPARAMETERS})
    weights, scales = compressed.table.weights(typical), ScalePrior(compressed.model, typical)
    return EventBlock(
        compressed, np.arange(compressed.series.n_events), LINEARISED, typical, weights, scales
    ).fit


def cell_guesses(compressed: Compressed, draws: Draws) -> CellGuesses:
    """Each cell's message, summed up as that of so many alike events."""
    series, model = compressed.series, compressed.model
    levels = upper_levels(Quadrature.by_one_rule(compressed, LADDER[0]), draws)
    precision, slope, origin = levels.cells.precision, levels.cells.slope, levels.origin
    per_a0 = -precision.ak / precision.kk
    precision_a0 = np.maximum(precision.aa + per_a0 * precision.ak, 1e-6 / series.typical_size**2)
    step_a0 = (slope.a + per_a0 * slope.k) / precision_a0
    step_k = slope.k / precision.kk + per_a0 * step_a0

    data: dict[str, Any] = {"n_cells": series.n_cells, "population": int(model.cells_vary)}
    for name, own, counted in (
        ("a0", precision_a0, series.born),
        ("k", precision.kk, np.ones(series.n_events)),
    ):
        count = np.maximum(series.by_cell(counted.astype(float)), 1e-6)
        whole = count[:, None] / own
        data[f"{name}_count"] = count
        data[f"{name}_variance"] = np.median(
            np.maximum(whole - draws[f"sigma_{name}"] ** 2, 1e-9 * whole), axis=1
        )
        data[f"mean_{name}_prior"] = model.priors[f"pop_{name}"].for_stan
        data[f"mean_{name}_normal"] = list(model.priors[f"pop_{name}"].normal_approximation)
    return CellGuesses(origin.a + step_a0, origin.k + step_k, np.median(per_a0, axis=1), data)


def scattered_starts(data: dict[str, Any], n_scales: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The noncentred levels of both programs, up to two sds from their centres."""
    sizes = {"pop_a0": data["population"], "pop_k": data["population"], "sigma": n_scales}
    sizes |= dict.fromkeys(("mu_a0", "mu_k"), data["n_cells"]) | dict.fromkeys(("a0", "k"), data["n_events"])
    return {f"z_{name}": rng.uniform(-2, 2, size) for name, size in sizes.items()}
