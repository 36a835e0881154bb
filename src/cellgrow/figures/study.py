"""Results grouped by config, with the tables of them that figures and pages share."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis.compare import compare
from cellgrow.analysis.contrasts import contrasts
from cellgrow.analysis.cycles import event_table
from cellgrow.analysis.physiology import physiology
from cellgrow.analysis.quantities import estimates
from cellgrow.analysis.rates import rates
from cellgrow.config import nearest_names
from cellgrow.errors import InputError
from cellgrow.figures.fit import Fit
from cellgrow.models.laws import LAWS
from cellgrow.results.rates import has_rates
from cellgrow.results.reader import Design, design, open_results
from cellgrow.results.store import Result

_SIZES = ("size", "birth_size", "division_size", "added_size", "a0", "a0_low", "a0_high", "mu", "sigma")
_RATES = ("rate", "rate_low", "rate_high", "relative_rate")


class NothingToDraw(InputError):
    """The figure does not apply to these results."""


class LeftOut(NothingToDraw):
    """The figure would apply, and a page should say why it is missing."""


@dataclass(frozen=True)
class Choice:
    """The conditions to draw: by name, and as the positions of their fitted units."""

    conditions: list[str]
    units: list[int]


@dataclass(eq=False)
class Study:
    """The fits of one config to one table: one for eggs, one per law for growth."""

    name: str
    fits: list[Fit]
    _rates: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def tree(self) -> xr.DataTree:
        return self.fits[0].tree

    @property
    def config(self) -> dict:
        return self.fits[0].provenance.config

    @property
    def title(self) -> str:
        return self.config.get("title") or self.name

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

    @property
    def column_units(self) -> dict[str, str]:
        """Of the columns that many figures' tables have."""
        return (
            dict.fromkeys(_SIZES, self.size_unit)
            | dict.fromkeys(("time", "age", "cycle_time"), self.time_unit)
            | dict.fromkeys(_RATES, f"1/{self.time_unit}")
            | {"absolute_rate": f"{self.size_unit}/{self.time_unit}"}
        )

    @cached_property
    def data(self) -> dict[str, np.ndarray]:
        """The constant data, their labels and the observed `size`."""
        constant = self.tree["constant_data"].variables
        return {str(name): variable.values for name, variable in constant.items()} | {
            "size": self.tree["observed_data"]["size"].values
        }

    @cached_property
    def excluded(self) -> pd.DataFrame:
        """The rows that were left out, each with its `reason`."""
        rows = self.tree["excluded"].to_dataset().to_dataframe()
        return rows.rename(columns=lambda name: name.removeprefix("row_"))

    @cached_property
    def design(self) -> Design:
        return design(self.tree)

    @property
    def conditions(self) -> list[str]:
        """The named conditions of a growth study, or the groups of eggs."""
        return list(self.design.conditions)

    @property
    def labels(self) -> list[str]:
        """Of the fitted units: each condition in each replicate."""
        return [unit.label for unit in self.design.units]

    @cached_property
    def starts(self) -> np.ndarray:
        """Each event's first row, then the number of rows."""
        return np.append(0, np.bincount(self.data["obs_event"]).cumsum())

    @property
    def durations(self) -> np.ndarray:
        return self.data["age"][self.starts[1:] - 1]

    @cached_property
    def comparison(self) -> pd.DataFrame | None:
        if len(self.fits) < 2 or any(fit.program or "posterior" not in fit.tree for fit in self.fits):
            return None
        return compare([fit.tree for fit in self.fits])

    @cached_property
    def contrasts(self) -> pd.DataFrame:
        return contrasts(self.tree)

    @cached_property
    def estimates(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Of each quantity that depends on no law: by condition, and by replicate."""
        return estimates(self.tree)

    @cached_property
    def physiology(self) -> pd.DataFrame:
        return physiology(self.tree)

    @cached_property
    def event_table(self) -> pd.DataFrame:
        return event_table(self.favoured_first(self.conditions[0])[0].tree)

    @property
    def has_rates(self) -> bool:
        return has_rates(self.tree)

    def rates(self, by: str) -> pd.DataFrame:
        if not self.has_rates:
            raise NothingToDraw(
                f"{self.name} was fitted without the rate model.", "Set rates = true under [growth]."
            )
        if by not in self._rates:
            self._rates[by] = rates(self.tree, by=by)
        return self._rates[by]

    def events_of(self, unit: int) -> np.ndarray:
        return np.flatnonzero(self.data["event_condition"] == unit)

    def favoured_first(self, condition: str) -> list[Fit]:
        """The law that the data favour, or else the fixed law that predicts best; then the others."""
        if self.comparison is None:
            return self.fits
        ranked = self.comparison.loc[self.comparison["condition"] == condition, "law"].tolist()
        verdict = self.comparison.attrs["verdicts"][condition]
        return sorted(
            self.fits, key=lambda fit: (fit.name != verdict, fit.law.shaped, ranked.index(fit.name))
        )

    def choose(self, name: str | None = None, most: int | None = None) -> Choice:
        """All conditions, or the one of this name, which may also be the label of one replicate of it."""
        units = self.design.units
        chosen = [i for i, unit in enumerate(units) if name in (None, unit.condition, unit.label)]
        if not chosen:
            problem = f"{self.name} has no {'condition' if self.is_growth else 'group'} {name!r}."
            raise InputError(problem, nearest_names(str(name), self.conditions))
        return Choice(list(dict.fromkeys(units[i].condition for i in chosen))[:most], chosen[:most])

    def require(self, *groups: str, unedited: bool = False) -> None:
        """Refuse to draw, for a user's edited program, what only the unedited model gives."""
        for fit in self.fits:
            if missing := [group for group in groups if group not in fit.tree.children]:
                raise LeftOut(f"The fit of {fit.program or fit.name} has no {missing[0]} group.")
            if unedited and fit.program:
                raise LeftOut(f"It needs the law's curve, which {fit.program} may have changed.")


type Results = Result | Iterable[Result] | Study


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
        raise NothingToDraw(problem, "See docs/report.md for each model's figures.")
    if fitted and "posterior" not in study.tree.children:
        raise NothingToDraw(f"{study.name} has no posterior.", "Fit it with `cellgrow sample`.")
    return study
