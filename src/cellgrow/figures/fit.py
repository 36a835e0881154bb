"""One result, with the views of its draws that figures share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis.loo import pointwise_loo
from cellgrow.analysis.summary import summary
from cellgrow.errors import InputError
from cellgrow.figures.style import evenly
from cellgrow.models.laws import LAWS, Law
from cellgrow.results.provenance import Provenance
from cellgrow.results.reader import provenance

_EVENT_VALUES = 5_000_000  # events × draws held in memory, per parameter
_EVENTS_AT_ONCE = 2000
_MOST_ELEMENTS = 2  # of a vector that has no population above it


@dataclass(eq=False)
class Fit:
    """One result. Its methods take fitted units, cells and events by position."""

    tree: xr.DataTree

    @cached_property
    def provenance(self) -> Provenance:
        return provenance(self.tree)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary(self.tree)

    @cached_property
    def loo(self) -> pd.DataFrame:
        return pointwise_loo(self.tree)

    @property
    def name(self) -> str:
        return self.tree.attrs["law"]

    @property
    def program(self) -> str:
        """The user's edited Stan program, if one was fitted."""
        return self.tree.attrs.get("program", "")

    @property
    def law(self) -> Law:
        if self.name not in LAWS:
            problem = (
                f"{self.tree.attrs['name']} was fitted with the law {self.name!r}, which is unknown here."
            )
            raise InputError(problem, "Use the cellgrow that fitted it.")
        return LAWS[self.name]

    def unit(self, name: str) -> str:
        group = self.tree["posterior" if "posterior" in self.tree.children else "prior"].dataset
        return group[name.partition("[")[0]].attrs.get("unit", "")

    def draws(self, name: str, unit: int = 0, group: str = "posterior") -> np.ndarray:
        """Chains end to end; then the cells, groups or events, if the variable has them."""
        variable = self.tree[group].dataset[name]
        values = variable.values.reshape(-1, *variable.shape[2:])
        return values[:, unit] if "condition" in variable.dims else values

    def hyperparameters(self, unit: int, group: str = "posterior") -> dict[str, np.ndarray]:
        """The parameters above the events, by (chain, draw). Without a population, two cells' means."""
        variables, found = self.tree[group].data_vars, {}
        for name, variable in variables.items():
            level = variable.dims[2] if variable.ndim == 3 else None
            if variable.ndim == 2:
                found[str(name)] = variable.values
            elif level in ("condition", "group"):
                found[str(name)] = variable.values[..., unit]
            elif level == "cell" and "pop_k" not in variables:
                cells = np.flatnonzero(self.tree["constant_data"]["cell_condition"].values == unit)
                for cell in cells[:_MOST_ELEMENTS]:
                    found[f"{name}[{variable['cell'].values[cell]}]"] = variable.values[..., cell]
        # A parameter that drops out of this unit is stored as a constant, or as missing.
        return {name: draws for name, draws in found.items() if np.ptp(draws) > 0}

    @cached_property
    def kept(self) -> np.ndarray:
        """The draws that `events` holds: all, unless there are very many events."""
        sizes = self.tree["posterior"].sizes
        return evenly(sizes["chain"] * sizes["draw"], max(_EVENT_VALUES // sizes["event"], 100))

    @cached_property
    def events(self) -> dict[str, np.ndarray]:
        """a0, k and sigma by (kept draw, event)."""
        posterior, found = self.tree["posterior"].dataset, {}
        for name in ("a0", "k", "sigma"):
            if name not in posterior or "event" not in posterior[name].dims:
                found[name] = self.by_unit(name)[:, self.tree["constant_data"]["event_condition"].values]
                continue
            parts = (
                posterior[name][..., start : start + _EVENTS_AT_ONCE].values
                for start in range(0, posterior.sizes["event"], _EVENTS_AT_ONCE)
            )
            found[name] = np.hstack([part.reshape(-1, part.shape[-1])[self.kept] for part in parts])
        return found

    def by_unit(self, name: str) -> np.ndarray:
        """A unit's parameter by (kept draw, unit); zero if the model lacks it."""
        shape = len(self.kept), self.tree["constant_data"].sizes["condition"]
        if name not in self.tree["posterior"]:
            return np.zeros(shape)
        return np.column_stack([self.draws(name, unit)[self.kept] for unit in range(shape[1])])

    @cached_property
    def diverging(self) -> np.ndarray:
        return self.tree["sample_stats"].dataset["diverging"].values.astype(bool)
