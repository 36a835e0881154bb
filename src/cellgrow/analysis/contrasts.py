"""The `contrasts` verb: differences and ratios between conditions, with the variation between replicates."""

import re
from collections.abc import Container, Iterable
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis.hidden_replicates import unnamed_replicates
from cellgrow.analysis.physiology import cycles_by_unit
from cellgrow.analysis.quantities import MEAN_SIZE, MEASURED, Quantity, Row, condition_rows, quantities
from cellgrow.analysis.replicates import interval
from cellgrow.analysis.reuse import reusing
from cellgrow.config import nearest_names
from cellgrow.engine.progress import progress
from cellgrow.errors import InputError
from cellgrow.results.findings import Findings
from cellgrow.results.reader import (
    Design,
    any_law,
    cautions,
    design,
    grouping,
    is_simulated,
    provenance,
    result_name,
)
from cellgrow.results.store import Result

_MOST_FOR_ALL_PAIRS = 5  # more conditions are each set against the first
BY_CONDITION = "Conditions"  # the title of a further table
_COLUMNS = ["contrast", "quantity", "estimate", "low", "high", "unit", "p_greater"]
_HEADLINES = {"mean rate": "mean rate", MEAN_SIZE: "mean size"}
_ALSO_IF_CLEAR = ("cycle time", "birth size", "added size")
_MANY_TESTS = "Of 20 contrasts with no true difference, one will exclude it by chance."


@reusing()
@progress("comparing the conditions")
def contrasts(result: Result | Iterable[Result], reference: str | None = None) -> Findings:
    """Differences and ratios between conditions, or between groups of eggs, in every quantity.

    Parameters
    ----------
    result : path, DataTree, or several
        A result, or the results of one config: no contrast depends on the growth law.
    reference : str, optional
        The condition to set the others against. By default the config's `[contrasts] reference`; without
        one, every pair is given, or each condition against the first if there are over five.

    Returns
    -------
    Findings
        One row per contrast ("B − A" or "B / A") and quantity, with its median, 95% limits, and `p_greater`,
        the probability that B exceeds A. `attrs["sentences"]` has the headline of each "B / A".

    Examples
    --------
    >>> table = cellgrow.contrasts("results/strains_exponential.nc", reference="wild type")
    >>> table.query("contrast == 'mutant / wild type'")
    """
    tree = any_law(result)
    layout = design(tree)
    if len(layout.conditions) < 2:
        key = "condition" if tree.attrs["model"] == "growth" else "group"
        problem = f"{result_name(tree)} has only one {key}, so there is nothing to contrast."
        raise InputError(problem, f"Name the column or folder that holds it in [data] {key}, and fit again.")
    pairs = pairs_to_contrast(tree, reference)
    found = quantities(tree)
    rows = {pair: contrast_rows(found, *pair, found) for pair in pairs}
    sentences = {
        f"{second} / {first}": _in_words(tree, first, second, rows[first, second]) for first, second in pairs
    }

    warnings = cautions(tree)
    if tree.attrs["model"] == "growth":
        warnings += unnamed_replicates(tree, [unit.events for unit in cycles_by_unit(tree)])
    remarks = [*_missing(found, layout), scope(layout), _MANY_TESTS]
    if "mean rate" in found and found["mean rate"].source == MEASURED:
        remarks.append(
            "This result has no rate model, so rates are those of its complete cycles, as measured."
        )
    return Findings.of(
        pd.DataFrame([row for of_pair in rows.values() for row in of_pair], columns=_COLUMNS),
        [*warnings, *sentences.values(), *remarks],
        {BY_CONDITION: condition_rows(found, layout), "Variation between replicates": _spreads(found)},
        sentences=sentences,
        remarks=[*warnings, *remarks],
        simulated=is_simulated(tree),
    )


def pairs_to_contrast(tree: xr.DataTree, reference: str | None = None) -> list[tuple[str, str]]:
    """The first of each pair is the one that is subtracted, or divided by."""
    names = design(tree).conditions
    if reference is None:
        reference = provenance(tree).config.get("contrasts", {}).get("reference")
    if reference is None and len(names) <= _MOST_FOR_ALL_PAIRS:
        return list(combinations(names, 2))
    first = names[0] if reference is None else str(reference)
    if first not in names:
        raise InputError(
            f"The reference {first!r} is not a condition of this result.", nearest_names(first, names)
        )
    return [(first, name) for name in names if name != first]


def contrast_rows(
    found: dict[str, Quantity], first: str, second: str, with_ratios: Container[str]
) -> list[Row]:
    """Each quantity's difference, and the ratios of those named that are clearly positive."""
    rows = []
    for name, quantity in found.items():
        draws = quantity.pooled.draws
        if first not in draws or second not in draws:
            continue
        count = min(len(draws[first]), len(draws[second]))
        before, after = draws[first][:count], draws[second][:count]
        if not (finite := np.isfinite(before) & np.isfinite(after)).mean() > 0.975:
            continue  # a doubling time without an upper limit
        before, after = before[finite], after[finite]
        common = {"quantity": name, "p_greater": float((after > before).mean())}
        rows.append(
            {"contrast": f"{second} − {first}", **common, **interval(after - before), "unit": quantity.unit}
        )
        if name in with_ratios and quantity.positive and np.quantile(before, 0.025) > 0:
            with np.errstate(divide="ignore", invalid="ignore"):
                ratio = interval(np.nan_to_num(after / before, nan=1))
            rows.append({"contrast": f"{second} / {first}", **common, **ratio, "unit": ""})
    return [{column: row[column] for column in _COLUMNS} for row in rows]


def ratio_labels(labels: Iterable[str]) -> set[str]:
    """Those of ratios. Where a condition's name has a minus, a ratio is known by its difference's label."""
    distinct = set(labels)
    divided = {
        f"{label[: minus.start()]} / {label[minus.end() :]}"
        for label in distinct
        for minus in re.finditer(" − ", label)
    }
    return {label for label in distinct if label in divided or " − " not in label}


def scope(layout: Design) -> str:
    """What the contrasts of this design can and cannot claim."""
    if not layout.replicated:
        return (
            "No condition has replicates, so these contrasts are between these samples, and cannot tell an "
            "effect of the condition from one of the day. If the experiment was repeated, name the repeats "
            "in [data] replicate."
        )
    sentence = "Intervals include the variation between replicates."
    if layout.paired:
        sentence += " Conditions that share a replicate's name are compared within it."
    if once := [name for name in layout.conditions if len(layout.of(name)) == 1]:
        sentence += f" With one replicate, {', '.join(once)} is taken to vary as the others do."
    return sentence


def _in_words(tree: xr.DataTree, first: str, second: str, rows: list[Row]) -> str:
    ratios = {row["quantity"]: row for row in rows if row["contrast"] == f"{second} / {first}"}
    name = next((name for name in _HEADLINES if name in ratios), None)
    if name is None:
        return f"{second} and {first} have no ratio: one has too few cycles, or does not clearly grow."
    ratio, what = ratios[name], _HEADLINES[name]
    layout, a, b = design(tree), first, second
    if name == MEAN_SIZE:
        a, b = (f"{grouping(tree)} = {group}" for group in (first, second))
    if layout.replicated:
        counts = f"{len(layout.of(second))} and {len(layout.of(first))} replicates"
        sentence = f"Over {counts}, the {what} in {b} is {_times(ratio)} that in {a}"
    else:
        sentence = f"The {what} in this sample of {b} is {_times(ratio)} that in this sample of {a}"
    sentence += "." if _is_clear(ratio) else ": no clear difference."
    others = [
        f"{name} {_times(ratios[name])}"
        for name in _ALSO_IF_CLEAR
        if name in ratios and _is_clear(ratios[name])
    ]
    if others:
        sentence += f" Clear differences in the cycle: {', '.join(others)}."
    return sentence


def _is_clear(ratio: Row) -> bool:
    return not ratio["low"] <= 1 <= ratio["high"]


def _times(ratio: Row) -> str:
    digits = 2 if ratio["high"] - ratio["low"] > 0.1 else 3
    return f"{ratio['estimate']:.{digits}f} times ({ratio['low']:.{digits}f} to {ratio['high']:.{digits}f})"


def _missing(found: dict[str, Quantity], layout: Design) -> list[str]:
    notes = []
    expected = {name: x for name, x in found.items() if name != "lineage cv"}  # single cycles have none
    for condition in layout.conditions:
        if lacking := [name for name, quantity in expected.items() if condition not in quantity.pooled.draws]:
            notes.append(f"{condition} has no {', '.join(lacking)}. `cellgrow summary` says why.")
    return notes


def _spreads(found: dict[str, Quantity]) -> list[Row]:
    return [
        {"quantity": name, "as": "CV" if quantity.pooled.relative else "sd", **interval(spread)}
        | {"unit": "" if quantity.pooled.relative else quantity.unit}
        for name, quantity in found.items()
        if (spread := quantity.pooled.spread) is not None
    ]
