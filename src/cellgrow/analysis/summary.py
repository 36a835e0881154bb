"""The `summary` verb: labelled estimates with their units and 95% intervals."""

from os import PathLike

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis import law_estimates
from cellgrow.analysis.contrasts import contrast_rows, pairs_to_contrast, scope
from cellgrow.analysis.cycles import export_events
from cellgrow.analysis.law_estimates import DoublingTime, law_quantities
from cellgrow.analysis.physiology import cycles_by_unit, physiology
from cellgrow.analysis.quantities import (
    MEAN_SIZE,
    RATE_MODEL,
    Quantity,
    Row,
    condition_rows,
    mean_and_limits,
    quantities,
    replicate_rows,
)
from cellgrow.analysis.rates import growth_in_words, rate_draws
from cellgrow.analysis.reuse import reusing
from cellgrow.engine.progress import progress
from cellgrow.models.laws import LAWS
from cellgrow.results.findings import Findings
from cellgrow.results.reader import (
    Design,
    FittedCondition,
    about,
    cautions,
    design,
    fitted_conditions,
    is_simulated,
    one_result,
    provenance,
)
from cellgrow.results.store import Result

_PHYSIOLOGY_TITLES = {
    "Complete cycles, as measured: means and CVs": ["mean"],
    "Size control and inheritance": ["size control", "inheritance"],
}
_SHARES = "Share of the variance that lies between cells; the rest is between events"
_NO_DOUBLING = (
    "These cells do not clearly grow to twice their size, "
    "so doubling time has no estimate and no upper limit."
)
_WITH_RATIOS = ("growth rate", "cycle time", MEAN_SIZE)  # `contrasts` gives every ratio
_LEAST_SHARE_OF_CV = 0.7  # k then has under half of the variance that is measured
_COLLAPSED_K = (
    "This law's k varies far less than the cycles' rates do, because its noise takes up their differences. "
    "Do not read sigma_k, or each event's k, as the cells' variation."
)


@reusing()
@progress("summarising the fit")
def summary(result: Result, events: str | PathLike[str] | None = None) -> Findings:
    """The headline estimates of each condition, or each group of eggs, with 95% limits.

    Parameters
    ----------
    result : path or DataTree
        One result.
    events : path, optional
        A CSV file to write `event_table` to.

    Returns
    -------
    Findings
        One row per condition and quantity; for growth, `source` names the model that it comes from.
        Further tables hold the contrasts, each replicate, the measured cycles and the law's parameters.

    Examples
    --------
    >>> cellgrow.summary("results/cells_exponential.nc").query("quantity == 'growth rate'")
    """
    tree = one_result(result)
    if events is not None:
        export_events(tree, events)
    found = _growth(tree) if tree.attrs["model"] == "growth" else _eggs(tree)
    notes = [*cautions(tree), *found.notes, *provenance(tree).notes]
    if events is not None:
        notes.append(f"Wrote one row per event to {events}.")
    return Findings.of(found, notes, found.attrs["tables"], simulated=is_simulated(tree))


def _between_conditions(found: dict[str, Quantity], tree: xr.DataTree) -> dict[str, list[Row]]:
    layout, pairs = design(tree), pairs_to_contrast(tree)
    return {
        "Contrasts": [row for pair in pairs for row in contrast_rows(found, *pair, _WITH_RATIOS)],
        "By replicate": replicate_rows(found, layout) if layout.replicated else [],
    }


def _scope(layout: Design) -> list[str]:
    return [scope(layout)] if len(layout.units) > 1 else []


def _eggs(tree: xr.DataTree) -> Findings:
    found, layout = quantities(tree), design(tree)
    counts = pd.Series(np.bincount(tree["constant_data"].dataset["obs_group"].values))
    counts = counts.groupby([unit.condition for unit in layout.units]).sum()
    rows = pd.DataFrame(condition_rows(found, layout)).rename(columns={"condition": "group"})
    tables = _between_conditions(found, tree)
    tables["By replicate"] = [{"group": row.pop("condition")} | row for row in tables["By replicate"]]
    centre = "medians" if layout.replicated else "means (medians of contrasts)"
    notes = [f"Estimates are posterior {centre}, with 95% limits.", *_scope(layout)]
    return Findings.of(rows.assign(n=rows["group"].map(counts)), notes, tables)


def _growth(tree: xr.DataTree) -> Findings:
    layout, free_of_law, of_law = design(tree), quantities(tree), law_quantities(tree)
    from_rate_model = _rate_model_headline(tree, free_of_law)
    headline = from_rate_model | {name: x for name, x in of_law.items() if name not in from_rate_model}
    rows = [row | {"source": headline[row["quantity"]].source} for row in condition_rows(headline, layout)]

    contrasted = headline | {name: x for name, x in free_of_law.items() if name == "cycle time"}
    tables = _between_conditions(contrasted, tree)
    measured = physiology(tree)
    for title, kinds in _PHYSIOLOGY_TITLES.items():
        chosen = measured[measured["kind"].isin(kinds)]
        tables[title] = chosen.drop(columns="kind").dropna(axis=1, how="all").to_dict("records")
    shares, share_notes = _shares(tree)
    measured_shares = measured[measured["kind"] == "between cells"]
    tables[_SHARES] = shares + measured_shares[["condition", "quantity", "estimate", "low", "high"]].to_dict(
        "records"
    )
    if from_rate_model:
        source = tree.attrs.get("program") or f"the {tree.attrs['law']} law"
        tables[f"Under {source} alone"] = condition_rows(of_law, layout)
    tables["Cells"] = law_estimates.cell_rows(tree)
    tables["Parameters"] = [
        row for unit in fitted_conditions(tree) for row in law_estimates.parameter_rows(unit)
    ]

    notes = [
        about(name, len(layout.conditions), sentence)
        for name, sentences in growth_in_words(tree).items()
        for sentence in sentences
    ]
    notes += _definitions(tree, layout, bool(from_rate_model))
    notes += [
        about(row["condition"], len(layout.conditions), _NO_DOUBLING) for row in rows if np.isinf(row["high"])
    ]
    return Findings.of(rows, [*notes, *_scope(layout), *share_notes, *measured.notes], tables)


def _rate_model_headline(tree: xr.DataTree, found: dict[str, Quantity]) -> dict[str, Quantity]:
    """The growth rate keeps the unit that it has under the result's law; the other kind of rate follows."""
    if "mean rate" not in found or found["mean rate"].source != RATE_MODEL:
        return {}
    rate = found["mean rate"]
    with np.errstate(divide="ignore"):
        times = {label: np.log(2) / np.maximum(draws, 0) for label, draws in rate.by_unit.items()}
    first, other = ("mean rate", "speed") if LAWS[tree.attrs["law"]].relative else ("speed", "mean rate")
    return {
        "growth rate": found[first],
        "doubling time": DoublingTime(rate.design, times, tree.attrs["time_unit"], source=RATE_MODEL),
        **{name: found[name] for name in (other, "rate cv", "exponent") if name in found},
    }


def _definitions(tree: xr.DataTree, layout: Design, has_rate_model: bool) -> list[str]:
    law, notes = LAWS[tree.attrs["law"]], []
    if has_rate_model:
        notes.append(
            "The rate model assumes no growth law. Its growth rate is the mean over whole cycles, its "
            "doubling time is ln 2 over the mean relative rate, and its exponent is 0 for linear and 1 for "
            "exponential growth."
        )
    if program := tree.attrs.get("program"):
        notes.append(
            f"This result was fitted with {program}, whose law cellgrow does not know, so no doubling time "
            "is computed from its parameters."
        )
    else:
        at_birth = ", the rate at birth" if law.shaped else ""
        notes.append(
            f"Under the {law.name} law, size = {law.formula}. Its growth rate is k{at_birth}. Its doubling "
            "time is what a cell with the mean a0 and k takes to double its size from birth."
        )
    centre = "medians" if layout.replicated else "medians (means of the law's parameters)"
    notes.append(
        f"Doubling time need not be the cycle time. Estimates are posterior {centre}, with 95% limits."
    )
    if "pop_k" not in tree["posterior"].dataset:
        notes.append(
            "With no population level, the law's rates and times are for the average of these very cells."
        )
    return notes


def _shares(tree: xr.DataTree) -> tuple[list[Row], list[str]]:
    """The law's shares of variance, by unit; but none for a k that varies far less than the cycles' rates."""
    rows, notes, cycles = [], [], cycles_by_unit(tree)
    measure = "relative rate" if LAWS[tree.attrs["law"]].relative else "absolute rate"
    for condition, measured in zip(fitted_conditions(tree), cycles, strict=True):
        draws = {name: law_estimates.shares(condition, name) for name in ("a0", "k")}
        least_cv = next((row.get("cv_low", 0) for row in measured.rows if row["quantity"] == measure), 0)
        if draws["k"] is not None and _has_collapsed(condition, draws["k"], least_cv):
            draws["k"] = None
            notes.append(about(condition.name, len(cycles), _COLLAPSED_K))
        if {"lineage cv", "rate cv"} <= (model := rate_draws(condition)).keys():
            between = model["lineage cv"] ** 2
            draws = {"rate, by the rate model": between / (between + model["rate cv"] ** 2)} | draws
        rows += [
            {"condition": condition.name, "quantity": name, **mean_and_limits(share)}
            for name, share in draws.items()
            if share is not None
        ]
    if rows and "rho" in tree["posterior"].dataset:
        notes.append(
            "a0 and k lie beneath the noise's slow drift, so events as measured vary more than they do."
        )
    return rows, notes


def _has_collapsed(condition: FittedCondition, share_between: np.ndarray, measured_cv: float) -> bool:
    whole_sd = np.median(condition.draws("sigma_k")) / np.sqrt(1 - np.median(share_between))
    return bool(whole_sd < _LEAST_SHARE_OF_CV * measured_cv * abs(condition.mean_draws("k").mean()))
