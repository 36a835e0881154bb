"""What one growth law's own fit estimates: its rate, its doubling time, its parameters and its cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from cellgrow.analysis.quantities import Quantity, Row, gamma, mean_and_limits, of_law
from cellgrow.analysis.replicates import Pooled, interval, pool
from cellgrow.models.laws import LAWS, Law
from cellgrow.models.parameters import PARAMETERS
from cellgrow.results.reader import FittedCondition, by_element, fitted_conditions

_MOST_CELLS_LISTED = 12
_MEANS_AND_SPREADS = ("pop_a0", "pop_k", "tau_a0", "tau_k", "sigma_a0", "sigma_k")
_NOISE = ("sigma", "mu_sigma", "sigma_sigma", "rho", "persistence")
_MEANINGS = {name: PARAMETERS[name].meaning for name in (*_MEANS_AND_SPREADS, *_NOISE, "gamma")}  # as listed


@dataclass(frozen=True)
class DoublingTime(Quantity):
    """It is infinite where cells do not grow, so it is its inverse that is pooled."""

    @cached_property
    def pooled(self) -> Pooled:
        inverse = pool(self.design, {label: 1 / times for label, times in self.by_unit.items()})
        with np.errstate(divide="ignore"):
            return Pooled({name: 1 / np.maximum(draws, 0) for name, draws in inverse.draws.items()})

    def limits(self, condition: str) -> Row:
        limits = interval(self.pooled.draws[condition])
        return limits | {"estimate": np.nan} if np.isinf(limits["high"]) else limits


def doubling_time(law: Law, a0: np.ndarray, k: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """The age at which the law reaches twice a0, by bisection of its log; infinite if it never does."""
    low, high = np.full(np.shape(k), -70.0), np.full(np.shape(k), 70.0)
    with np.errstate(all="ignore"):
        for _ in range(45):
            middle = (low + high) / 2
            doubled = (law.size(a0, k, gamma, np.exp(middle)) >= 2 * a0) & (a0 > 0)
            low, high = np.where(doubled, low, middle), np.where(doubled, middle, high)
    return np.where(high < 70, np.exp(high), np.inf)


def law_quantities(tree: xr.DataTree) -> dict[str, Quantity]:
    """Growth rate, doubling time and gamma. A user's own program has only those that it samples."""
    law, posterior = LAWS[tree.attrs["law"]], tree["posterior"].dataset
    found = {}
    if "pop_k" in posterior or "mu_k" in posterior:
        unit = law.rate_unit(tree.attrs["size_unit"], tree.attrs["time_unit"])
        found["growth rate"] = of_law(tree, lambda condition: condition.mean_draws("k"), unit)
    if not tree.attrs.get("program"):
        times = {
            unit.name: doubling_time(law, unit.mean_draws("a0"), unit.mean_draws("k"), unit.draws("gamma"))
            for unit in fitted_conditions(tree)
        }
        rate = found["growth rate"]
        found["doubling time"] = DoublingTime(rate.design, times, tree.attrs["time_unit"], source=rate.source)
    if "gamma" in posterior:
        found["gamma"] = gamma(tree)
    return found


def shares(condition: FittedCondition, name: str) -> np.ndarray | None:
    """Draws of the share of the variance of a0 or k that lies between cells, if there are both levels."""
    has_levels = condition.has(f"mu_{name}") and condition.has(f"sigma_{name}")
    if not has_levels or not 1 < condition.series.n_cells < condition.series.n_events:
        return None
    if condition.has(f"tau_{name}"):
        between = condition.draws(f"tau_{name}") ** 2
    else:
        between = condition.cell_draws(f"mu_{name}").var(axis=0, ddof=1)
    return between / (between + condition.draws(f"sigma_{name}") ** 2)


def cell_rows(tree: xr.DataTree) -> list[Row]:
    """Each cell's mean a0 and k, if the cells are few."""
    posterior = tree["posterior"].dataset
    fewest = 2 if "pop_k" in posterior else 1
    if "mu_k" not in posterior or not fewest <= posterior.sizes["cell"] <= _MOST_CELLS_LISTED:
        return []
    return [
        {"cell": str(cell), "parameter": name, **mean_and_limits(draws)}
        | {"unit": posterior[name].attrs.get("unit", "")}
        for name in ("mu_a0", "mu_k")
        if name in posterior
        for cell, draws in zip(posterior["cell"].values, by_element(posterior[name]), strict=True)
    ]


def parameter_rows(condition: FittedCondition) -> list[Row]:
    """Those that have one value for the whole unit, with any that a user's own program adds."""
    posterior = condition.tree["posterior"].dataset
    names = dict.fromkeys(
        [*(name for name in _MEANINGS if name in posterior), *map(str, posterior.data_vars)]
    )
    return [
        {"condition": condition.name, "parameter": name, **mean_and_limits(condition.draws(name))}
        | {"unit": posterior[name].attrs.get("unit", ""), "meaning": _MEANINGS.get(name, "")}
        for name in names
        if condition.has(name) and set(posterior[name].dims) <= {"chain", "draw", "condition"}
    ]
