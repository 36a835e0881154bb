"""Coordinates for the hyperparameters in which their posterior is near standard normal.

These are the data of stan/fast/hyper_data.stan.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellgrow.inference.growth.compress import Compressed
from cellgrow.inference.growth.working import share_names, share_pads, to_working
from cellgrow.models.growth.model import Draws, Model
from cellgrow.models.parameters import HYPERPARAMETERS

_REAL, _POSITIVE, _INTERVAL = 1, 2, 3
_HINGE_WIDTH = 0.7  # in sds: wider skews a spread that may be zero, and narrower gives it a long tail


@dataclass(frozen=True)
class Transform:
    """A map from the real line to a parameter's range, as constrained_jacobian() in Stan has it.

    Where Stan bends away from the edge, this reflects.
    """

    support: int
    edge: float = 0.0
    span: float = 1.0

    @classmethod
    def best_for(cls, model: Model, name: str, values: np.ndarray) -> "Transform":
        """The one under which these working values look most normal."""
        low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
        if name in share_names(model):
            # Not at the top of rho: persistence has no room there, so the density falls to zero.
            return cls(_INTERVAL, 1.0, -1.0) if middle > 0.5 and name != "rho" else cls(_INTERVAL)
        if name == "gamma":
            return cls(_REAL)
        if name.removeprefix("sigma_") in model.seldom_repeated:
            # A total's density falls to zero at zero, so it is logged, and the edge is never met.
            return cls(_POSITIVE, 0.0, float(1e-5 * middle))
        # Linear for a half-normal shape, whose high end is 2.4 medians; more logarithmic for a longer tail.
        linear_up_to = 0.5 if low > 0.45 * middle else np.clip(3 * (2.8 * middle / high) ** 3, 0.3, 3)
        return cls(_POSITIVE, 0.0, float(linear_up_to * middle))

    def unconstrained(self, value: np.ndarray) -> np.ndarray:
        x = (value - self.edge) / self.span
        if self.support == _INTERVAL:
            return np.arctanh(np.clip(x, 0, 1 - 1e-9))
        return np.arcsinh(x) if self.support == _POSITIVE else x

    def constrained(self, u: np.ndarray) -> np.ndarray:
        if self.support == _REAL:
            return u
        return self.edge + self.span * (np.sinh if self.support == _POSITIVE else np.tanh)(np.abs(u))

    def clearance(self, u: np.ndarray) -> float:
        """How many sds these unconstrained draws lie from the edge."""
        return np.inf if self.support == _REAL else float(u.mean() / (u.std() + 1e-12))


def _unconstrained(model: Model, draws: Draws) -> tuple[list[Transform], np.ndarray]:
    working = to_working(model, draws)
    transforms = [
        Transform.best_for(model, *pair) for pair in zip(model.hyperparameters, working, strict=True)
    ]
    return transforms, np.array(
        [each.unconstrained(row) for each, row in zip(transforms, working, strict=True)]
    )


def inflated(model: Model, draws: Draws, factors: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """New working values like the draws', each further from their centre by its own factor."""
    transforms, u = _unconstrained(model, draws)
    centre, count = u.mean(1, keepdims=True), len(factors)
    picked = (u - centre)[:, rng.integers(draws.n_draws, size=count)]
    blur = (u - centre) @ rng.standard_normal((draws.n_draws, count)) / np.sqrt(draws.n_draws)
    wide = centre + factors * (0.8 * picked + 0.6 * blur)
    return np.array([each.constrained(row) for each, row in zip(transforms, wide, strict=True)])


def hyper_data(compressed: Compressed, draws: Draws) -> dict[str, Any]:
    """Each is regressed on those before it. Those near their edge, which are the least normal, come first."""
    model = compressed.model
    transforms, u = _unconstrained(model, draws)
    order = sorted(range(len(u)), key=lambda i: transforms[i].clearance(u[i]))
    names, transforms, u = [model.hyperparameters[i] for i in order], [transforms[i] for i in order], u[order]
    (hinge, centre, scale), slope = np.zeros((3, len(u))), np.zeros((len(u), len(u)))
    for i, transform in enumerate(transforms):
        unbent = u[i]
        if transform.support != _REAL:
            hinge[i] = _HINGE_WIDTH * u[i].std() + 1e-12
            unbent = u[i] + hinge[i] * np.log(1e-9 - np.expm1(-u[i] / hinge[i]))
        centre[i], *slope[i, :i] = regress(unbent[None], u[:i])[0]
        scale[i] = (unbent - slope[i] @ u).std()
    # A broad rho or persistence is narrow somewhere, as each decides how much the other matters.
    scale = np.clip(scale, 1e-6, 0.8)
    scale = np.where(np.isin(names, ["rho", "persistence"]), scale / np.hypot(1, scale), scale)
    return {
        "n_free": len(names),
        "free": [HYPERPARAMETERS.index(name) + 1 for name in names],
        "hyper_prior": [model.priors[name].for_stan for name in names],
        "correlated": model.correlated,
        "drift_limit": model.drift_limit,
        "polar": [name in model.seldom_repeated for name in ("a0", "k")],
        "share_pad": share_pads(model, compressed.table.pads)[order],
        "support": [each.support for each in transforms],
        "hyper_edge": [each.edge for each in transforms],
        "hyper_span": [each.span for each in transforms],
        "hyper_hinge": hinge,
        "hyper_centre": centre,
        "hyper_scale": scale,
        "hyper_slope": slope,
    }


def regress(outcomes: np.ndarray, predictors: np.ndarray) -> np.ndarray:
    """Per outcome, its intercept and slopes over the draws; slightly shrunk, as the draws are few."""
    mean, sd = predictors.mean(1), predictors.std(1)
    sd[sd == 0] = np.inf
    x = (predictors - mean[:, None]) / sd[:, None]
    centred = outcomes - outcomes.mean(1, keepdims=True)
    slopes = np.linalg.solve(x @ x.T + np.eye(len(x)), x @ centred.T).T / sd
    return np.column_stack([outcomes.mean(1) - slopes @ mean, slopes])
