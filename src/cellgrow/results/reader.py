"""The one reader of results: each condition's rows and draws, and what to say of the fit."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xarray as xr

from cellgrow.config import as_list
from cellgrow.errors import InputError
from cellgrow.models.growth.series import Series
from cellgrow.results.provenance import Provenance
from cellgrow.results.store import Result, open_result

_VALUES_PER_READ = 2_000_000


@dataclass(frozen=True)
class Unit:
    """What is fitted apart: one condition, or one group of eggs, in one replicate."""

    label: str  # along the result's `condition` or `group` dimension
    condition: str
    replicate: str  # "" if none is named


@dataclass(frozen=True)
class Design:
    """Which condition and which replicate each unit of a result belongs to."""

    units: tuple[Unit, ...]

    @property
    def conditions(self) -> list[str]:
        return list(dict.fromkeys(unit.condition for unit in self.units))

    @property
    def replicated(self) -> bool:
        """Whether any condition was repeated, so that the variation between replicates can be seen."""
        return len(self.units) > len(self.conditions)

    @property
    def paired(self) -> bool:
        """Whether any replicate holds several conditions."""
        named = [unit.replicate for unit in self.units if unit.replicate]
        return len(set(named)) < len(named)

    def of(self, condition: str) -> list[Unit]:
        return [unit for unit in self.units if unit.condition == condition]


@dataclass(frozen=True)
class FittedCondition:
    """One unit of a growth result. `name` is its label in `design(tree)`."""

    tree: xr.DataTree
    name: str
    events: slice
    rows: slice
    series: Series

    def constant(self, name: str) -> np.ndarray:
        """Its events' values of a variable in constant_data."""
        return self.tree["constant_data"].variables[name].values[self.events]

    @property
    def files(self) -> np.ndarray:
        """The file that each of its events was read from; blank where the result does not say."""
        if "event_file" not in self.tree["constant_data"].dataset:
            return np.full(self.series.n_events, "")
        return self.constant("event_file")

    def has(self, name: str) -> bool:
        """Whether its model has this parameter, which may have dropped out of some units only."""
        posterior = self.tree["posterior"].dataset
        if name not in posterior:
            return False
        position = self.constant("event_condition")[0]
        return position not in np.atleast_1d(posterior[name].attrs.get("absent", []))

    def draws(self, name: str) -> np.ndarray:
        """A parameter of the whole condition; zero where the model lacks it."""
        posterior = self.tree["posterior"].dataset
        if name not in posterior:
            return np.zeros(posterior.sizes["chain"] * posterior.sizes["draw"])
        values = posterior.variables[name]
        if "condition" not in values.dims:
            return values.values.ravel()
        # All units' draws are read, and so kept: the file holds them in one chunk.
        position = posterior.get_index("condition").get_loc(self.name)
        return values.values.take(position, values.get_axis_num("condition")).ravel()

    def cell_draws(self, name: str) -> np.ndarray:
        """A parameter of its cells, as (cell, draw)."""
        cells = self.constant("event_cell")
        return by_element(self.tree["posterior"].dataset[name][..., cells.min() : cells.max() + 1])

    def mean_draws(self, name: str) -> np.ndarray:
        """The population's a0 or k; with no population level, the average of its cells'."""
        if f"pop_{name}" in self.tree["posterior"].dataset:
            return self.draws(f"pop_{name}")
        return self.cell_draws(f"mu_{name}").mean(axis=0)


def open_results(results: Result | Iterable[Result]) -> list[xr.DataTree]:
    """Results from paths, trees, and the tree of laws that `sample` returns; one or many."""
    given = [results] if isinstance(results, str | os.PathLike | xr.DataTree) else list(results)
    opened = [open_result(result) for result in given]
    trees = [
        leaf for tree in opened for leaf in ([tree] if "model" in tree.attrs else tree.children.values())
    ]
    if not trees or not all("model" in tree.attrs for tree in trees):
        raise InputError("No cellgrow results were given.", "Fit some with `cellgrow sample`.")
    return trees


def result_name(tree: xr.DataTree) -> str:
    """The file that a result was opened from, or else its own name."""
    return str(Path(tree.encoding.get("source") or tree.attrs.get("name") or "result"))


def one_result(result: Result, growth_only: str = "") -> xr.DataTree:
    """`growth_only` names what is asked for, if an egg result does not have it."""
    tree, *others = open_results(result)
    if others:
        raise InputError("Several laws' results were given.", 'Choose one, as in fits["exponential"].')
    if "posterior" not in tree.children:
        raise InputError(f"{result_name(tree)} has no posterior draws.", "Fit it with `cellgrow sample`.")
    if growth_only and tree.attrs["model"] != "growth":
        raise InputError(
            f"{result_name(tree)} is a fit of egg areas, which has no {growth_only}.",
            "`cellgrow summary` alone gives its estimates, and compares its groups.",
        )
    return tree


def any_law(results: Result | Iterable[Result]) -> xr.DataTree:
    """One result, for an answer that is the same under every law that was fitted to the same data."""
    first, *others = trees = [one_result(tree) for tree in open_results(results)]
    for other in others:
        sizes = (tree["observed_data"].dataset["size"].values for tree in (first, other))
        if not np.array_equal(*sizes) or design(first) != design(other):
            raise InputError(
                f"{result_name(first)} and {result_name(other)} were fitted to different data.",
                "Give one result. To compare experiments, give each a [[data]] block in one config.",
            )
    return next((tree for tree in trees if tree.attrs["converged"]), first)


def event_columns(tree: xr.DataTree) -> dict[str, np.ndarray]:
    """The user's other columns, per event and under their own names."""
    columns = tree["columns"].dataset.data_vars if "columns" in tree.children else {}
    return {values.attrs.get("long_name", name): values.values for name, values in columns.items()}


def fitted_conditions(tree: xr.DataTree) -> list[FittedCondition]:
    constant, size = tree["constant_data"].dataset, tree["observed_data"].dataset["size"].values
    age, cell, born = (constant[name].values for name in ("age", "event_cell", "born"))
    n_frames, names = np.bincount(constant["obs_event"].values), constant["condition"].values
    event_edges = np.searchsorted(constant["event_condition"].values, np.arange(len(names) + 1))
    row_edges = np.append(0, np.cumsum(n_frames))[event_edges]
    conditions = []
    for i, (name, interval) in enumerate(zip(names, constant["frame_interval"].values, strict=True)):
        events, rows = slice(*event_edges[i : i + 2]), slice(*row_edges[i : i + 2])
        own_cell = cell[events] - cell[events.start]
        series = Series(age[rows], size[rows], n_frames[events], own_cell, born[events], float(interval))
        conditions.append(FittedCondition(tree, str(name), events, rows, series))
    return conditions


def design(tree: xr.DataTree) -> Design:
    """Of a growth or an egg result. In one that names no replicates, each unit is a condition."""
    constant = tree["constant_data"].dataset
    level = "condition" if tree.attrs["model"] == "growth" else "group"
    labels = constant[level].values
    names = constant[f"{level}_name"].values if f"{level}_name" in constant else labels
    replicates = (
        constant[f"{level}_replicate"].values if f"{level}_replicate" in constant else [""] * len(labels)
    )
    return Design(tuple(Unit(*map(str, unit)) for unit in zip(labels, names, replicates, strict=True)))


def by_element(values: xr.DataArray) -> np.ndarray:
    """Draws as (element, draw), with the chains end to end."""
    return np.ascontiguousarray(values.values.reshape(values.shape[0] * values.shape[1], -1).T)


def slabs(values: xr.DataArray) -> Iterator[np.ndarray]:
    """`by_element`, for a few megabytes of the elements at a time."""
    step = max(_VALUES_PER_READ // (values.shape[0] * values.shape[1]), 1)
    for start in range(0, values.shape[-1], step):
        yield by_element(values[..., start : start + step])


def provenance(tree: xr.DataTree) -> Provenance:
    return Provenance.model_validate_json(tree.attrs["provenance"])


def grouping(tree: xr.DataTree) -> str:
    """What the groups of eggs are groups of, such as "food": the name of the column that tells them apart."""
    names = as_list(as_list(provenance(tree).config["data"])[0].get("group"))
    return ", ".join(name for name in names if isinstance(name, str) and "{" not in name) or "group"


def is_simulated(*trees: xr.DataTree) -> bool:
    return any(tree.attrs["simulated"] for tree in trees)


def cautions(*trees: xr.DataTree) -> list[str]:
    """What must be said before any number from these results."""
    simulated = ["These data are SIMULATED."] if is_simulated(*trees) else []
    return simulated + [
        f"{result_name(tree)} has NOT CONVERGED, so do not rely on it. `cellgrow diagnose` says why."
        for tree in trees
        if not tree.attrs["converged"]
    ]


def about(condition: str, count: int, sentence: str) -> str:
    """A sentence, under its condition's name if the count of conditions is above one."""
    return f"{condition}: {sentence}" if count > 1 else sentence
