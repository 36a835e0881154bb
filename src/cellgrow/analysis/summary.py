"""The `summary` verb: labelled estimates with their units and 95% intervals."""

from itertools import combinations
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis.cycles import export_events
from cellgrow.analysis.physiology import physiology
from cellgrow.models.laws import LAWS, Law
from cellgrow.results.reader import (
    FittedCondition,
    about,
    by_element,
    cautions,
    fitted_conditions,
    one_result,
    provenance,
)
from cellgrow.results.store import Result

_MOST_FOR_ALL_PAIRS = 5  # more conditions are each set against the first
_MOST_CELLS_LISTED = 12
_MEANINGS = {
    "pop_a0": "mean of a0, the law's size at the first frame",
    "pop_k": "mean of k, the law's rate",
    "tau_a0": "sd of a0 between cells",
    "tau_k": "sd of k between cells",
    "sigma_a0": "sd of a0 between events",
    "sigma_k": "sd of k between events",
    "sigma": "sd of the noise",
    "mu_sigma": "typical sd of the noise",
    "sigma_sigma": "its spread between events",
    "rho": "noise correlation of successive frames",
    "persistence": "slowness of the noise's drift",
}
_PHYSIOLOGY_TITLES = {
    "Complete cycles, as measured: means and CVs": ("mean",),
    "Size control and inheritance": ("size control", "inheritance"),
}
_SHARES = "Share of the variance that lies between cells; the rest is between events"

type Row = dict[str, Any]
type Quantities = dict[str, tuple[np.ndarray, str]]  # draws and their unit, by name


def summary(result: Result, events: str | PathLike[str] | None = None) -> pd.DataFrame:
    """The headline estimates, with further `attrs["tables"]`. `events` is a CSV to write `event_table` to."""
    tree = one_result(result)
    if events is not None:
        export_events(tree, events)
    frame = _growth(tree) if tree.attrs["model"] == "growth" else _eggs(tree)
    notes = [*cautions(tree), *frame.attrs["notes"], *provenance(tree).notes]
    notes += [f"Wrote one row per event to {events}."] * (events is not None)
    frame.attrs = {
        "notes": list(dict.fromkeys(notes)),
        "tables": {title: rows for title, rows in frame.attrs["tables"].items() if rows},
    }
    return frame


def doubling_time(law: Law, a0: np.ndarray, k: np.ndarray, gamma: np.ndarray) -> np.ndarray:
    """The age at which the law reaches twice a0, by bisection of its log; infinite if it never does."""
    low, high = np.full(np.shape(k), -70.0), np.full(np.shape(k), 70.0)
    with np.errstate(all="ignore"):
        for _ in range(45):
            middle = (low + high) / 2
            doubled = (law.size(a0, k, gamma, np.exp(middle)) >= 2 * a0) & (a0 > 0)
            low, high = np.where(doubled, low, middle), np.where(doubled, middle, high)
    return np.where(high < 70, np.exp(high), np.inf)


def _interval(draws: np.ndarray, median: bool = False) -> Row:
    low, middle, high = np.quantile(draws, [0.025, 0.5, 0.975], method="nearest").tolist()
    if median and np.isinf(high):
        middle = np.nan
    return {"estimate": middle if median else float(draws.mean()), "low": low, "high": high}


def _headline(level: str, groups: dict[str, Quantities]) -> pd.DataFrame:
    return pd.DataFrame(
        {level: group, "quantity": name, **_interval(draws, median=name == "doubling time"), "unit": unit}
        for group, quantities in groups.items()
        for name, (draws, unit) in quantities.items()
    )


def _contrasts(groups: dict[str, Quantities], with_ratio: str) -> list[Row]:
    names, rows = list(groups), []
    pairs = (
        combinations(names, 2) if len(names) <= _MOST_FOR_ALL_PAIRS else ((names[0], b) for b in names[1:])
    )
    for first, second in pairs:
        for name, (before, unit) in groups[first].items():
            after = groups[second][name][0]
            if not (finite := np.isfinite(before) & np.isfinite(after)).mean() > 0.975:
                continue  # a doubling time without an upper limit
            before, after = before[finite], after[finite]
            sign = {"p_greater": float((after > before).mean())}
            difference = _interval(after - before, median=name == "doubling time")
            rows.append(
                {"contrast": f"{second} − {first}", "quantity": name, **difference, "unit": unit} | sign
            )
            if name == with_ratio and np.quantile(before, 0.025) > 0:
                ratio = _interval(after / before, median=True)
                rows.append({"contrast": f"{second} / {first}", "quantity": name, **ratio, "unit": ""} | sign)
    return rows


def _eggs(tree: xr.DataTree) -> pd.DataFrame:
    posterior, unit = tree["posterior"].dataset, tree.attrs["size_unit"]
    labels, mu, sigma = posterior["group"].values, by_element(posterior["mu"]), by_element(posterior["sigma"])
    groups = {
        str(group): {"mean size (mu)": (mu[i], unit), "sd of size (sigma)": (sigma[i], unit)}
        for i, group in enumerate(labels)
    }
    frame = _headline("group", groups)
    frame["n"] = np.repeat(np.bincount(tree["constant_data"].dataset["obs_group"].values), 2)
    frame.attrs = {
        "notes": ["Estimates are posterior means (medians of ratios), with 95% limits."],
        "tables": {"Contrasts": _contrasts(groups, "mean size (mu)")},
    }
    return frame


def _growth(tree: xr.DataTree) -> pd.DataFrame:
    law, conditions, cycles = LAWS[tree.attrs["law"]], fitted_conditions(tree), physiology(tree)
    groups = {condition.name: _growth_quantities(condition, law) for condition in conditions}
    frame = _headline("condition", groups)

    def records(kinds: tuple[str, ...]) -> list[Row]:
        rows = cycles[cycles["kind"].isin(kinds)].drop(columns="kind").dropna(axis=1, how="all")
        return rows.drop(columns=["unit", "n"] * ("between cells" in kinds), errors="ignore").to_dict(
            "records"
        )

    tables = {"Contrasts": _contrasts(groups, "growth rate")}
    tables |= {title: records(kinds) for title, kinds in _PHYSIOLOGY_TITLES.items()}
    tables[_SHARES] = [row for condition in conditions for row in _shares(condition)] + records(
        ("between cells",)
    )
    tables["Cells"] = _cells(tree)
    tables["Parameters"] = [row for condition in conditions for row in _parameters(condition)]

    notes = [
        f"Under the {law.name} law, size = {law.formula}. The growth rate is k"
        + (", the rate at birth. " if law.shaped else ". ")
        + "Doubling time is what a cell with the mean a0 and k takes to double its size from birth; it need "
        "not be the cycle time. Estimates are posterior means (medians of doubling times and ratios), with "
        "95% limits."
    ]
    if "pop_k" not in tree["posterior"].dataset:
        notes.append("With no population level, rates and times are for the average of these very cells.")
    for name in frame.loc[np.isinf(frame["high"]), "condition"]:
        sentence = (
            "These cells do not clearly grow to twice their size, so doubling time has no estimate and no "
            "upper limit."
        )
        notes.append(about(name, len(conditions), sentence))
    if tables[_SHARES] and "rho" in tree["posterior"].dataset:
        notes.append(
            "a0 and k lie beneath the noise's slow drift, so events as measured vary more than they do."
        )
    frame.attrs = {"notes": notes + cycles.attrs["notes"], "tables": tables}
    return frame


def _growth_quantities(condition: FittedCondition, law: Law) -> Quantities:
    tree, k, gamma = condition.tree, condition.mean_draws("k"), condition.draws("gamma")
    return {
        "growth rate": (k, tree["posterior"].dataset["k"].attrs["unit"]),
        "doubling time": (doubling_time(law, condition.mean_draws("a0"), k, gamma), tree.attrs["time_unit"]),
    } | ({"gamma": (gamma, "")} if law.shaped else {})


def _shares(condition: FittedCondition) -> list[Row]:
    if not 1 < condition.series.n_cells < condition.series.n_events:
        return []
    rows = []
    for name in ("a0", "k"):
        if f"tau_{name}" in condition.tree["posterior"].dataset:
            between = condition.draws(f"tau_{name}") ** 2
        else:
            between = condition.cell_draws(f"mu_{name}").var(axis=0, ddof=1)
        share = between / (between + condition.draws(f"sigma_{name}") ** 2)
        rows.append({"condition": condition.name, "quantity": name, **_interval(share)})
    return rows


def _cells(tree: xr.DataTree) -> list[Row]:
    posterior = tree["posterior"].dataset
    if "mu_k" not in posterior or not ("pop_k" in posterior) < posterior.sizes["cell"] <= _MOST_CELLS_LISTED:
        return []
    return [
        {"cell": str(cell), "parameter": name, **_interval(draws), "unit": posterior[name].attrs["unit"]}
        for name in ("mu_a0", "mu_k")
        for cell, draws in zip(posterior["cell"].values, by_element(posterior[name]), strict=True)
    ]


def _parameters(condition: FittedCondition) -> list[Row]:
    posterior = condition.tree["posterior"].dataset
    return [
        {"condition": condition.name, "parameter": name, **_interval(condition.draws(name))}
        | {"unit": posterior[name].attrs.get("unit", ""), "meaning": meaning}
        for name, meaning in _MEANINGS.items()
        if name in posterior and "event" not in posterior[name].dims
    ]
