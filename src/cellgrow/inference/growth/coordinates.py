"""The data of stan/hierarchy/: priors, and coordinates in which the sketched posterior is standard normal."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellgrow.inference.growth.compress import Compressed
from cellgrow.inference.growth.tangent import Collapsed
from cellgrow.models.growth.model import (
    GAMMA,
    HYPER,
    PERSISTENCE,
    RHO,
    SIGMA_A0,
    SIGMA_K,
    TAU_A0,
    Model,
    Upper,
)

_REAL, _POSITIVE, _INTERVAL = 1, 2, 3


@dataclass(frozen=True)
class Fold:
    """A hyperparameter's map from the real line, as in stan/functions/hyperparameters.stan."""

    support: int
    edge: float = 0.0
    span: float = 1.0

    def coordinate(self, value: np.ndarray) -> np.ndarray:
        x = (value - self.edge) / self.span
        if self.support == _INTERVAL:
            return np.arctanh(np.clip(x, 0, 1 - 1e-9))
        return np.arcsinh(x) if self.support == _POSITIVE else x

    def value(self, u: np.ndarray) -> np.ndarray:
        if self.support == _REAL:
            return u
        return self.edge + self.span * (np.sinh if self.support == _POSITIVE else np.tanh)(np.abs(u))

    def clearance(self, values: np.ndarray) -> float:
        """How many sds the draws lie from the edge."""
        u = self.coordinate(values)
        return np.inf if self.support == _REAL else float(u.mean() / (u.std() + 1e-12))


def folds(model: Model, box: np.ndarray) -> dict[int, Fold]:
    """For each free hyperparameter, the map under which its boxed draws look most normal."""

    def best(i: int) -> Fold:
        low, middle, high = np.quantile(box[i], [0.1, 0.5, 0.9])
        if i in (RHO, PERSISTENCE):
            # Not at the top of persistence: rho has no room there, so the density falls to zero.
            return Fold(_INTERVAL, 1.0, -1.0) if middle > 0.5 and i == RHO else Fold(_INTERVAL)
        if i == GAMMA:
            return Fold(_REAL)
        # Linear for a half-normal shape, whose high end is 2.4 medians; more logarithmic for a longer tail.
        knee = 0.5 if low > 0.45 * middle else np.clip(3 * (2.8 * middle / high) ** 3, 0.3, 3)
        return Fold(_POSITIVE, 0.0, float(knee * middle))

    return {i: best(i) for i in model.free}


def widened(
    model: Model, hyper: np.ndarray, widening: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """New draws of the hyperparameters, each wider by its own factor, and their squared distances in sds."""
    box, count = model.boxed(hyper), len(widening)
    maps = folds(model, box)
    u = np.array([fold.coordinate(box[i]) for i, fold in maps.items()])
    centre = u.mean(1, keepdims=True)
    blur = (u - centre) @ rng.standard_normal((u.shape[1], count)) / np.sqrt(u.shape[1])
    wide = centre + widening * (0.8 * (u - centre)[:, rng.integers(u.shape[1], size=count)] + 0.6 * blur)
    result = np.zeros((len(HYPER), count))
    result[list(maps)] = [fold.value(row) for fold, row in zip(maps.values(), wide, strict=True)]
    folded = [
        row if fold.support == _REAL else np.abs(row) for fold, row in zip(maps.values(), wide, strict=True)
    ]
    step = np.array(folded) - centre
    return model.unboxed(result), (step * (np.linalg.pinv(np.cov(u)) @ step)).sum(0)


def hierarchy_data(compressed: Compressed, upper: Upper) -> dict[str, Any]:
    series, model = compressed.tangent.series, compressed.tangent.model
    return {
        "n_cells": series.n_cells,
        "n_top": model.n_top(series),
        "n_offsets": series.n_cells * model.cells_vary,
        "n_free": len(model.free),
        "drift_limit": model.drift_limit,
        **{f"{name}_prior": model.priors[name].for_stan for name in ("top_a0", "top_k")},
        **{f"{name}_outline": model.priors[name].outline for name in ("top_a0", "top_k")},
        **_hyper_coordinates(model, upper.hyper),
        **_cell_coordinates(compressed, upper.hyper[:, :48]),
    }


def hierarchy_start(data: dict[str, Any], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """A chain's starting point, spread wider than the posterior so that R-hat means something."""
    sizes = {
        "hyper": "n_free",
        "top_a0": "n_top",
        "top_k": "n_top",
        "cell_a0": "n_offsets",
        "cell_k": "n_offsets",
    }
    return {f"z_{name}": rng.uniform(-2, 2, data[size]) for name, size in sizes.items()}


def upper_draws(variables: dict[str, np.ndarray], n_cells: int) -> Upper:
    """From Stan's output, with the chains end to end."""
    hyper, a0, k = (chains_last(variables[name]) for name in ("hyper", "means_a0", "means_k"))
    return Upper(hyper, a0[:-n_cells], k[:-n_cells], a0[-n_cells:], k[-n_cells:])


def chains_last(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values.reshape(-1, values.shape[-1]).T)


def _hyper_coordinates(model: Model, hyper: np.ndarray) -> dict[str, Any]:
    """Those near their edge come first and follow no other, as a slope would be wrong beyond the fold."""
    box = model.boxed(hyper)
    maps = folds(model, box)
    order = sorted(maps, key=lambda i: maps[i].clearance(box[i]))
    u = np.array([maps[i].coordinate(box[i]) for i in order])
    centre, scale, slope = np.zeros(len(u)), np.zeros(len(u)), np.zeros((len(u), len(u)))
    for place, i in enumerate(order):
        clearance = maps[i].clearance(box[i])
        if clearance < 1.8:  # its posterior is one hump across the fold
            scale[place] = np.sqrt((u[place] ** 2).mean())
        else:
            followed = place if clearance > 4.5 else 0
            centre[place], *slope[place, :followed] = _regress(u[place, None], u[:followed])[0]
            scale[place] = (u[place] - slope[place] @ u).std()
    # A broad rho or persistence is narrow somewhere, as each decides how much the other matters.
    scale = np.clip(scale, 1e-6, 0.8)
    scale = np.where([i in (RHO, PERSISTENCE) for i in order], scale / np.hypot(1, 2 * scale), scale)
    return {
        "free": np.add(order, 1),
        "hyper_prior": [model.priors[HYPER[i]].for_stan for i in order],
        "support": [maps[i].support for i in order],
        "hyper_edge": [maps[i].edge for i in order],
        "hyper_span": [maps[i].span for i in order],
        "hyper_centre": centre,
        "hyper_scale": scale,
        "hyper_slope": slope,
        "mirror": [
            0 if maps[i].support == _REAL else -2 * u[place].mean() * bool(centre[place]) / scale[place]
            for place, i in enumerate(order)
        ],
    }


def _cell_coordinates(compressed: Compressed, hyper: np.ndarray) -> dict[str, np.ndarray]:
    """Each cell's message, split as a0 and then k given a0, and summed up as so many alike events."""
    series = compressed.tangent.series
    collapsed = Collapsed(compressed.tangent, hyper)
    cells, (origin_a0, origin_k) = collapsed.cells, collapsed.origin
    shear = -cells.ak / cells.kk
    precision_a0 = np.maximum(cells.aa + shear * cells.ak, 1e-6 / series.typical_size**2)
    estimate_a0 = origin_a0 + (cells.a + shear * cells.k) / precision_a0
    typical_shear = np.median(shear, axis=1, keepdims=True)
    estimate_k = (
        origin_k + cells.k / cells.kk + shear * (estimate_a0 - origin_a0) - typical_shear * estimate_a0
    )

    data = {"cell_k_shear": typical_shear[:, 0]}
    for name, estimate, precision, count, spread in (
        (
            "a0",
            estimate_a0,
            precision_a0,
            np.maximum(series.by_cell(series.born.astype(float)), 1e-6),
            hyper[SIGMA_A0],
        ),
        ("k", estimate_k, cells.kk, series.by_cell(np.ones(series.n_events)), hyper[SIGMA_K]),
    ):
        whole = count[:, None] / precision
        data[f"cell_{name}_estimate"] = np.pad(
            _regress(estimate, hyper[:TAU_A0]), [(0, 0), (0, len(HYPER) - TAU_A0)]
        )
        data[f"cell_{name}_count"] = count
        data[f"cell_{name}_variance"] = np.median(np.maximum(whole - spread**2, 1e-9 * whole), axis=1)
    return data


def _regress(outcomes: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Per outcome, its intercept and slopes over the draws; slightly shrunk, as the draws are few."""
    mean, sd = predictors.mean(1), predictors.std(1)
    sd[sd == 0] = np.inf
    x = (predictors - mean[:, None]) / sd[:, None]
    centred = outcomes - outcomes.mean(1, keepdims=True)
    slopes = np.linalg.solve(x @ x.T + np.eye(len(x)), x @ centred.T).T / sd
    return np.column_stack([outcomes.mean(1) - slopes @ mean, slopes])
