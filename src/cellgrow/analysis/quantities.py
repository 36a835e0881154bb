"""The quantities that describe a condition, each as draws: in every replicate, and pooled over them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis.cycles import measure_units
from cellgrow.analysis.physiology import CV, ESTIMATE, bounds_of, cycles_by_unit, unit_draws
from cellgrow.analysis.rates import RATE_BOUNDS, rate_draws
from cellgrow.analysis.replicates import NOT_NEGATIVE, UNBOUNDED, Bounds, Pooled, interval, pool
from cellgrow.analysis.reuse import reused
from cellgrow.analysis.size_control import SIZE_CONTROL
from cellgrow.results.reader import Design, FittedCondition, by_element, design, fitted_conditions

MEAN_SIZE = "mean size (mu)"
# The column of `event_table` that holds each cycle's value.
EVENT_COLUMNS = {
    "mean rate": "rate",
    "speed": "absolute_rate",
    "cycle time": "cycle_time",
    "birth size": "birth_size",
    "division size": "division_size",
    "added size": "added_size",
}
MEASURED, RATE_MODEL = "measured cycles", "rate model"

type Row = dict[str, Any]


@dataclass(frozen=True)
class Quantity:
    design: Design
    by_unit: dict[str, np.ndarray]  # draws, by the unit's label
    unit: str = ""  # of measurement
    positive: bool = True  # whether it varies by factors, so that ratios make sense
    source: str = ""
    has_mean: bool = False  # a fitted parameter, whose estimate without replicates is its posterior mean
    bounds: Bounds = UNBOUNDED

    @cached_property
    def pooled(self) -> Pooled:
        return pool(self.design, self.by_unit, self.positive, self.bounds)

    def limits(self, condition: str) -> Row:
        """Its estimate in a condition, with 95% limits."""
        draws = self.pooled.draws[condition]
        return mean_and_limits(draws) if self.has_mean and not self.design.replicated else interval(draws)


def mean_and_limits(draws: np.ndarray) -> Row:
    return interval(draws) | {"estimate": float(draws.mean())}


@reused
def quantities(tree: xr.DataTree) -> dict[str, Quantity]:
    """Those that depend on no growth law."""
    if tree.attrs["model"] != "growth":
        return _of_eggs(tree)
    layout, units, cycles = design(tree), measure_units(tree), cycles_by_unit(tree)

    def from_cycles(name: str, columns: tuple[str, ...], unit: str = "", positive: bool = True) -> Quantity:
        draws = unit_draws(cycles, name, columns)
        return Quantity(layout, draws, unit, positive, MEASURED, bounds=bounds_of(name, columns))

    sizes_and_times = ("cycle time", "birth size", "division size", "added size")
    found = {
        "mean rate": from_cycles("relative rate", ESTIMATE, units["relative_rate"]),
        "speed": from_cycles("absolute rate", ESTIMATE, units["absolute_rate"]),
        **{name: from_cycles(name, ESTIMATE, units[EVENT_COLUMNS[name]]) for name in sizes_and_times},
        "rate cv": from_cycles("relative rate", CV),
        "speed cv": from_cycles("absolute rate", CV),
        **{f"{name} cv": from_cycles(name, CV) for name in sizes_and_times},
        SIZE_CONTROL: from_cycles(SIZE_CONTROL, ESTIMATE, positive=False),
    }
    found |= of_rate_model(tree)
    return {name: quantity for name, quantity in found.items() if quantity.by_unit}


def of_rate_model(tree: xr.DataTree) -> dict[str, Quantity]:
    """Those that describe the cells. Empty if the result was fitted without it."""
    draws = {condition.name: rate_draws(condition) for condition in fitted_conditions(tree)}
    units = measure_units(tree)
    unit_of = {"mean rate": units["relative_rate"], "speed": units["absolute_rate"]}
    found = {}
    for name in ("mean rate", "speed", "rate cv", "lineage cv", "exponent"):
        if by_unit := {label: own[name] for label, own in draws.items() if name in own}:
            found[name] = Quantity(
                design(tree),
                by_unit,
                unit_of.get(name, ""),
                name != "exponent",
                RATE_MODEL,
                bounds=RATE_BOUNDS.get(name, UNBOUNDED),
            )
    return found


def of_law(
    tree: xr.DataTree, draws: Callable[[FittedCondition], np.ndarray], unit: str = "", positive: bool = True
) -> Quantity:
    """A quantity of the law that the result was fitted with."""
    by_unit = {condition.name: draws(condition) for condition in fitted_conditions(tree)}
    source = tree.attrs.get("program") or f"{tree.attrs['law']} law"
    return Quantity(design(tree), by_unit, unit, positive, source, has_mean=True)


def gamma(tree: xr.DataTree) -> Quantity:
    """The flexible law's shape."""
    return of_law(tree, lambda condition: condition.draws("gamma"), positive=False)


def _of_eggs(tree: xr.DataTree) -> dict[str, Quantity]:
    layout, posterior = design(tree), tree["posterior"].dataset
    labels = [unit.label for unit in layout.units]
    return {
        name: Quantity(
            layout,
            dict(zip(labels, by_element(posterior[parameter]), strict=True)),
            tree.attrs["size_unit"],
            has_mean=True,
            bounds=NOT_NEGATIVE,
        )
        for name, parameter in {MEAN_SIZE: "mu", "sd of size (sigma)": "sigma"}.items()
    }


def condition_rows(found: dict[str, Quantity], layout: Design) -> list[Row]:
    return [
        {"condition": condition, "quantity": name, **quantity.limits(condition), "unit": quantity.unit}
        for condition in layout.conditions
        for name, quantity in found.items()
        if condition in quantity.pooled.draws
    ]


def replicate_rows(found: dict[str, Quantity], layout: Design) -> list[Row]:
    return [
        {"condition": unit.condition, "replicate": unit.replicate, "quantity": name}
        | interval(quantity.by_unit[unit.label])
        | {"unit": quantity.unit}
        for unit in layout.units
        for name, quantity in found.items()
        if unit.label in quantity.by_unit
    ]


def estimates(tree: xr.DataTree) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Every quantity with its 95% limits: by condition, and by condition and replicate."""
    found, layout = quantities(tree), design(tree)
    columns = ["quantity", *ESTIMATE, "unit"]
    return (
        pd.DataFrame(condition_rows(found, layout), columns=["condition", *columns]),
        pd.DataFrame(replicate_rows(found, layout), columns=["condition", "replicate", *columns]),
    )
