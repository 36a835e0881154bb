"""Results grouped by config, with the views of them that figures share."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis.compare import compare
from cellgrow.analysis.physiology import physiology
from cellgrow.analysis.summary import summary
from cellgrow.errors import InputError
from cellgrow.models.laws import LAWS, Law
from cellgrow.results.provenance import Provenance
from cellgrow.results.reader import open_results, provenance
from cellgrow.results.store import Result

_EVENT_VALUES = 5_000_000  # events × draws held in memory, per parameter
_EVENTS_AT_ONCE = 2000
_UPPER = (
    "pop_a0",
    "pop_k",
    "mu_a0",
    "mu_k",
    "sigma_a0",
    "sigma_k",
    "tau_a0",
    "tau_k",
    "gamma",
    "mu_sigma",
    "sigma",
    "sigma_sigma",
    "rho",
    "persistence",
)


@dataclass(eq=False)
class Fit:
    """One result. Conditions, cells and events are given by position."""

    tree: xr.DataTree

    @cached_property
    def provenance(self) -> Provenance:
        return provenance(self.tree)

    @cached_property
    def summary(self) -> pd.DataFrame:
        return summary(self.tree)

    @property
    def name(self) -> str:
        return self.tree.attrs["law"]

    @property
    def law(self) -> Law:
        if self.name not in LAWS:
            problem = (
                f"{self.tree.attrs['name']} was fitted with the law {self.name!r}, which is unknown here."
            )
            raise InputError(problem, "Use the cellgrow that fitted it.")
        return LAWS[self.name]

    def unit(self, name: str) -> str:
        return self.tree["prior"][name.partition("[")[0]].attrs.get("unit", "")

    def draws(self, name: str, condition: int = 0, group: str = "posterior") -> np.ndarray:
        """Chains end to end; then the cells, groups or events, if the variable has them."""
        variable = self.tree[group].dataset[name]
        values = variable.values.reshape(-1, *variable.shape[2:])
        return values[:, condition] if "condition" in variable.dims else values

    def upper(self, condition: int, group: str = "posterior") -> dict[str, np.ndarray]:
        """The parameters above the events, by (chain, draw). Without a population, two cells' means."""
        variables, found = self.tree[group].data_vars, {}
        for name in (name for name in _UPPER if name in variables and "event" not in variables[name].dims):
            variable = variables[name]
            if "cell" not in variable.dims:
                found[name] = self.draws(name, condition, group).reshape(variable.shape[:2])
            elif "pop_k" not in variables:
                for cell in np.flatnonzero(self.tree["constant_data"]["cell_condition"].values == condition)[
                    :2
                ]:
                    found[f"{name}[{variable['cell'].values[cell]}]"] = variable.values[..., cell]
        return found

    @cached_property
    def kept(self) -> np.ndarray:
        """The draws that `events` holds: all, unless there are very many events."""
        sizes = self.tree["posterior"].sizes
        total = sizes["chain"] * sizes["draw"]
        return spread(total, max(_EVENT_VALUES // sizes["event"], 100))

    @cached_property
    def events(self) -> dict[str, np.ndarray]:
        """a0, k and sigma by (kept draw, event)."""
        posterior, found = self.tree["posterior"].dataset, {}
        count = posterior.sizes["event"]
        for name in ("a0", "k", "sigma"):
            if "event" not in posterior[name].dims:
                found[name] = self.by_event(name)
                continue
            parts = (
                posterior[name][..., start : start + _EVENTS_AT_ONCE].values
                for start in range(0, count, _EVENTS_AT_ONCE)
            )
            found[name] = np.hstack([part.reshape(-1, part.shape[-1])[self.kept] for part in parts])
        return found

    def by_condition(self, name: str) -> np.ndarray:
        """A condition's parameter by (kept draw, condition); zero if the model lacks it."""
        shape = len(self.kept), self.tree["constant_data"].sizes["condition"]
        if name not in self.tree["posterior"]:
            return np.zeros(shape)
        return np.column_stack([self.draws(name, i)[self.kept] for i in range(shape[1])])

    def by_event(self, name: str, events: slice = slice(None)) -> np.ndarray:
        return self.by_condition(name)[
            :, self.tree["constant_data"].dataset["event_condition"].values[events]
        ]

    @cached_property
    def diverging(self) -> np.ndarray:
        return self.tree["sample_stats"].dataset["diverging"].values.astype(bool)


@dataclass(eq=False)
class Study:
    """The fits of one config to one table: one for eggs, one per law for growth."""

    name: str
    fits: list[Fit]

    @property
    def trees(self) -> list[xr.DataTree]:
        return [fit.tree for fit in self.fits]

    @property
    def tree(self) -> xr.DataTree:
        return self.fits[0].tree

    @property
    def is_growth(self) -> bool:
        return self.tree.attrs["model"] == "growth"

    @property
    def simulated(self) -> bool:
        return bool(self.tree.attrs["simulated"])

    @property
    def size_unit(self) -> str:
        return self.tree.attrs["size_unit"] or "size unit"

    @property
    def time_unit(self) -> str:
        return self.tree.attrs["time_unit"] or "time unit"

    @cached_property
    def data(self) -> dict[str, np.ndarray]:
        """The constant data, their labels and the observed `size`."""
        constant = self.tree["constant_data"].variables
        return {str(name): variable.values for name, variable in constant.items()} | {
            "size": self.tree["observed_data"]["size"].values
        }

    @property
    def conditions(self) -> list[str]:
        """The conditions of a growth study, or the groups of eggs."""
        return [str(label) for label in self.data["condition" if self.is_growth else "group"]]

    @cached_property
    def starts(self) -> np.ndarray:
        """Each event's first row, then the number of rows."""
        return np.append(0, np.bincount(self.data["obs_event"]).cumsum())

    @property
    def durations(self) -> np.ndarray:
        return self.data["age"][self.starts[1:] - 1]

    @cached_property
    def comparison(self) -> pd.DataFrame | None:
        return compare(self.trees) if len(self.fits) > 1 else None

    @cached_property
    def physiology(self) -> pd.DataFrame:
        return physiology(self.tree)

    def events_of(self, condition: int) -> np.ndarray:
        return np.flatnonzero(self.data["event_condition"] == condition)

    def by_rate_unit(self) -> dict[str, list[Fit]]:
        """The fits whose k may share an axis."""
        groups = defaultdict(list)
        for fit in self.fits:
            groups[fit.unit("k")].append(fit)
        return groups


type Results = Result | Iterable[Result] | Study


def spread(count: int, most: int) -> np.ndarray:
    """Up to `most` evenly spaced positions among `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def studies(results: Result | Iterable[Result]) -> list[Study]:
    """Results of the same config and data together, in the order given. A repeated result counts once."""
    found: dict[str, Study] = {}
    seen = set()
    for fit in map(Fit, open_results(results)):
        attrs, config = fit.tree.attrs, fit.provenance.config
        name = attrs["name"].removesuffix(f"_{fit.name}") if fit.name else attrs["name"]
        model = {key: value for key, value in config.get("growth", {}).items() if key != "laws"}
        rows = zlib.crc32(fit.tree["observed_data"].dataset["size"].values.tobytes())
        key = json.dumps([name, rows, model, config["data"], config["priors"]], sort_keys=True)
        if (identity := (key, fit.name, attrs.get("fingerprint"))) in seen:
            continue
        seen.add(identity)
        while key in found and any(other.name == fit.name for other in found[key].fits):
            key += "+"
        if key not in found:
            namesakes = sum(json.loads(other.rstrip("+"))[0] == name for other in found)
            found[key] = Study(f"{name} ({namesakes + 1})" if namesakes else name, [])
        found[key].fits.append(fit)
    for study in found.values():
        if study.is_growth:
            study.fits.sort(key=lambda fit: list(LAWS).index(fit.law.name))
    return list(found.values())


def one_study(results: Results, model: str | None = "growth", fitted: bool = True) -> Study:
    """The study that a figure is asked to draw, if it can."""
    study, *others = [results] if isinstance(results, Study) else studies(results)
    if others:
        names = ", ".join(each.name for each in (study, *others))
        raise InputError(
            f"A figure shows one config's results, and these are of {names}.", "Pass one's only."
        )
    if model not in (None, study.tree.attrs["model"]):
        problem = f"This figure is for the {model} model, and {study.name} is of {study.tree.attrs['model']}."
        raise InputError(problem, "See docs/report.md for each model's figures.")
    if fitted and "posterior" not in study.tree.children:
        raise InputError(f"{study.name} has no posterior.", "Fit it with `cellgrow sample`.")
    return study
