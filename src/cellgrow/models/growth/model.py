"""What a growth model is: a law, its levels, its noise and its priors; and draws of its parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellgrow.models.growth.series import Series
from cellgrow.models.laws import Law
from cellgrow.models.parameters import HYPERPARAMETERS
from cellgrow.models.priors import Prior

_LEAST_WHITE_PERSISTENCE = 0.2  # as in stan/growth_model.stan


@dataclass(frozen=True)
class Model:
    """A hyperparameter without a prior is absent, and held at zero.

    The priors of `pop_a0` and `pop_k` are those of the highest means: the population's if the cells vary
    about one, otherwise each cell's. `cut_a0` is for events that start after birth. The priors of rho and
    persistence are cut off jointly, to `persistence_range`.
    """

    law: Law
    priors: dict[str, Prior]
    lognormal_scales: bool
    drift_limit: float
    # Those of a0 and k that a cell shows so seldom that the total spread is far better known than its parts.
    seldom_repeated: tuple[str, ...] = ()

    @property
    def hyperparameters(self) -> list[str]:
        return [name for name in HYPERPARAMETERS if name in self.priors]

    @property
    def correlated(self) -> bool:
        return "rho" in self.priors

    @property
    def shared_scale(self) -> bool:
        return "sigma_sigma" not in self.priors

    @property
    def cells_vary(self) -> bool:
        return "tau_k" in self.priors

    def persistence_range(self, rho: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The drift may not outlast its limit; nor, where it is weak, be so brief as to be white noise."""
        lowest = _LEAST_WHITE_PERSISTENCE * (1 - rho / self.drift_limit) ** 4
        return lowest, (self.drift_limit - rho) / (1 - rho)

    def a0_prior(
        self, born: np.ndarray, cell_mean: np.ndarray | float, sigma_a0: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mean and sd of a0: the cell's if the first frame is a birth, otherwise broad and fixed."""
        cut_mean, cut_sd = self.priors["cut_a0"].arguments
        return np.where(born, cell_mean, cut_mean), np.where(born, sigma_a0, cut_sd)


class Draws(dict[str, np.ndarray]):
    """Parameters by name. Each array's last axis runs over draws; cells or events come before it.

    Where cells do not vary about a population, `pop_a0` and `pop_k` repeat the cells' means.
    """

    @property
    def n_draws(self) -> int:
        return next(iter(self.values())).shape[-1]

    def take(self, index: Any) -> "Draws":
        return Draws({name: values[..., index] for name, values in self.items()})

    def plus(self, **more: np.ndarray) -> "Draws":
        return Draws(self, **more)

    def spaced(self, count: int) -> "Draws":
        """At most `count` of the draws, evenly spaced."""
        return self.take(np.linspace(0, self.n_draws - 1, min(count, self.n_draws)).astype(int))


def curves(series: Series, law: Law, a0: np.ndarray, k: np.ndarray, gamma: Any) -> np.ndarray:
    """The law at every row, from each event's a0 and k."""
    return law.size(a0[series.event], k[series.event], gamma, series.age)


def rate_scale(series: Series, law: Law) -> float:
    """The k that adds about one birth size in a typical event."""
    return (1 if law.relative else series.typical_size) / float(np.median(series.duration))


def through_ends(series: Series, law: Law, gamma: float) -> tuple[np.ndarray, np.ndarray]:
    """a0 and k of the curve through each event's first and last size, by bisection."""
    a0 = np.maximum(series.size[series.first], 0.05 * series.typical_size)
    unit = rate_scale(series, law) * np.median(series.duration) / series.duration
    low, high = np.full((2, series.n_events), [[-2.0], [5.0]])
    for _ in range(30):
        middle = (low + high) / 2
        with np.errstate(over="ignore"):
            under = law.size(a0, unit * np.sinh(middle), gamma, series.duration) < series.size[series.last]
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    return a0, unit * np.sinh(low)
