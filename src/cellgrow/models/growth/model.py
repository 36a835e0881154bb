"""What a growth model is: a law, its levels, its noise and its priors; and draws of its parameters."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from cellgrow.models.growth.series import Series
from cellgrow.models.laws import Law
from cellgrow.models.priors import Prior

# In the order of `hyper` in stan/hierarchy/levels.stan.
HYPER = ("rho", "persistence", "gamma", "mu_sigma", "sigma_sigma", "sigma_a0", "sigma_k", "tau_a0", "tau_k")
RHO, PERSISTENCE, GAMMA, MU_SIGMA, SIGMA_SIGMA, SIGMA_A0, SIGMA_K, TAU_A0, TAU_K = range(len(HYPER))


@dataclass(frozen=True)
class Model:
    """A hyperparameter without a prior is absent, and held at zero.

    `top_a0` and `top_k` are the priors of the highest means: the population's if the cells vary about
    one (there is a prior for tau), otherwise each cell's. `cut_a0` is for events that start after birth.
    The priors of rho and persistence are cut off jointly, where the drift's correlation reaches its limit.
    """

    law: Law
    priors: dict[str, Prior]
    lognormal_scales: bool
    drift_limit: float

    @property
    def free(self) -> list[int]:
        return [i for i, name in enumerate(HYPER) if name in self.priors]

    @property
    def correlated(self) -> bool:
        return "rho" in self.priors

    @property
    def shared_scale(self) -> bool:
        return "sigma_sigma" not in self.priors

    @property
    def cells_vary(self) -> bool:
        return "tau_k" in self.priors

    @property
    def pad(self) -> float:
        """The finest scale on which the noise changes with the boxed rho and persistence, near their ends."""
        return min(0.01, (1 - self.drift_limit) ** 2)

    def boxed(self, hyper: np.ndarray) -> np.ndarray:
        """With rho and persistence as shares of what the drift's limit leaves them, so each spans 0 to 1."""
        box = hyper.copy()
        box[RHO] /= self.rho_ceiling(hyper[PERSISTENCE])
        box[PERSISTENCE] /= self.drift_limit
        return box

    def unboxed(self, box: np.ndarray) -> np.ndarray:
        hyper = box.copy()
        hyper[PERSISTENCE] *= self.drift_limit
        hyper[RHO] *= self.rho_ceiling(hyper[PERSISTENCE])
        return hyper

    def rho_ceiling(self, persistence: np.ndarray) -> np.ndarray:
        return np.maximum(self.drift_limit - persistence, 1e-12) / (1 - persistence)

    def n_top(self, series: Series) -> int:
        return 1 if self.cells_vary else series.n_cells

    def a0_prior(
        self, born: np.ndarray, cell_mean: np.ndarray | float, sigma_a0: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Mean and sd of a0: the cell's if the first frame is a birth, otherwise broad and fixed."""
        cut_mean, cut_sd = self.priors["cut_a0"].arguments
        return np.where(born, cell_mean, cut_mean), np.where(born, sigma_a0, cut_sd)


@dataclass(frozen=True)
class _Draws:
    """Arrays whose last axis runs over draws."""

    def take(self, index: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[..., index] for field in fields(self)))


@dataclass(frozen=True)
class Upper(_Draws):
    """Draws of everything above the events."""

    hyper: np.ndarray
    top_a0: np.ndarray
    top_k: np.ndarray
    mu_a0: np.ndarray
    mu_k: np.ndarray

    @property
    def n_draws(self) -> int:
        return self.hyper.shape[1]


@dataclass(frozen=True)
class Events(_Draws):
    """Draws of each event's own parameters."""

    a0: np.ndarray
    k: np.ndarray
    sigma: np.ndarray


@dataclass(frozen=True)
class Sketch:
    """Joint draws that show roughly where the posterior lies: the pilot's, or some of an earlier run's."""

    upper: Upper
    events: Events


def curves(series: Series, law: Law, a0: np.ndarray, k: np.ndarray, gamma: float) -> np.ndarray:
    """The law at every row, from each event's a0 and k."""
    return law.size(a0[series.event], k[series.event], gamma, series.age)
