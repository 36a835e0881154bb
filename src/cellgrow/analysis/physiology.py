"""Cell cycles per condition: their sizes and times, size control, and inheritance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.analysis import moments, size_control
from cellgrow.analysis.censoring import censoring_weights, share_beyond_view
from cellgrow.analysis.cycles import CONVENTIONS, MEASURES, measure_cycles, measure_units, measured
from cellgrow.analysis.hidden_replicates import unnamed_replicates
from cellgrow.analysis.replicates import (
    CORRELATION,
    NOT_NEGATIVE,
    UNBOUNDED,
    Bounds,
    draws_with_limits,
    interval,
    pool,
)
from cellgrow.analysis.reuse import reused
from cellgrow.analysis.size_control import FEWEST_FOR_SLOPES, SIZE_CONTROL, THROUGH_MOTHERS
from cellgrow.results.findings import Findings
from cellgrow.results.reader import (
    Design,
    Unit,
    about,
    cautions,
    design,
    fitted_conditions,
    is_simulated,
    one_result,
)
from cellgrow.results.store import Result

FEWEST_FOR_MEANS = 3
ESTIMATE, CV = ("estimate", "low", "high"), ("cv", "cv_low", "cv_high")

_COLUMNS = ["condition", "kind", "quantity", *ESTIMATE, "unit", *CV, "n"]
_BOUNDS = {"inheritance": CORRELATION, "between cells": (0.0, 1.0)}
_NEVER_NEGATIVE = ("cycle time", "birth size", "division size")
_INHERITED = ("relative_rate", "absolute_rate", "cycle_time")
_NOTABLE_SHARE = 0.05  # of cycles that outlast the longest complete one
_METHOD = (
    "Means and CVs are of complete cycles, weighted to stand also for those that the film cut off. CVs, "
    "slopes and correlations are corrected for frame-to-frame noise and for the frame interval. Slopes and "
    "correlations set outliers aside; n is what remains."
)
_WITHIN_REPLICATES = "Each is taken within a replicate, and its interval includes the variation between them."

type Row = dict[str, Any]


@dataclass(frozen=True)
class UnitCycles:
    """What was measured in one condition of one replicate."""

    unit: Unit
    events: pd.DataFrame  # from `measure_cycles`
    rows: list[Row]
    sentences: list[str]  # the first is on size control


def physiology(result: Result) -> Findings:
    """Sizes and times of the cell cycle, size control and inheritance, measured with no growth law.

    Parameters
    ----------
    result : path or DataTree
        One growth result.

    Returns
    -------
    Findings
        One row per condition and quantity, with 95% limits; the notes say why any is absent. `kind` is
        "mean" (these have a CV too), "size control", "inheritance" or "between cells". `attrs["sentences"]`
        says, by condition, what the slope means. With replicates, the table "By replicate" has each one's.

    Examples
    --------
    >>> cellgrow.physiology("results/cells_exponential.nc").query("quantity == 'cycle time'")
    """
    return _pooled_physiology(one_result(result, "cell cycles"))


@reused
def cycles_by_unit(tree: xr.DataTree) -> list[UnitCycles]:
    found = []
    for unit, condition in zip(design(tree).units, fitted_conditions(tree), strict=True):
        events = measure_cycles(condition)
        found.append(UnitCycles(unit, events, *cycle_statistics(events, measure_units(tree))))
    return found


@reused
def _pooled_physiology(tree: xr.DataTree) -> Findings:
    layout, by_unit = design(tree), cycles_by_unit(tree)
    own_rows = [
        {"condition": cycles.unit.condition, "replicate": cycles.unit.replicate} | row
        for cycles in by_unit
        for row in cycles.rows
    ]
    rows = _pooled_rows(layout, by_unit) if layout.replicated else own_rows
    sentences, notes = {}, unnamed_replicates(tree, [cycles.events for cycles in by_unit])
    for name in layout.conditions:
        units = [cycles for cycles in by_unit if cycles.unit.condition == name]
        sentences[name] = units[0].sentences[0]
        if layout.replicated:
            own = [row for row in rows if row["condition"] == name]
            sentences[name] = _size_control_over_replicates(own, units) or sentences[name]
        notes.append(about(name, len(layout.conditions), sentences[name]))
        notes += [about(c.unit.label, len(by_unit), said) for c in units for said in c.sentences[1:]]
    if rows:
        notes += [CONVENTIONS, f"{_METHOD} {_WITHIN_REPLICATES}" if layout.replicated else _METHOD]
    return Findings.of(
        pd.DataFrame(rows, columns=_COLUMNS),
        cautions(tree) + notes,
        {"By replicate": own_rows} if layout.replicated else {},
        sentences=sentences,
        simulated=is_simulated(tree),
    )


def unit_draws(by_unit: list[UnitCycles], quantity: str, columns: tuple[str, ...]) -> dict[str, np.ndarray]:
    """By unit, draws that have the limits of its row for the quantity. `columns` is ESTIMATE or CV."""
    return {
        cycles.unit.label: draws_with_limits(moments.Interval(*(row[name] for name in columns)), position)
        for position, cycles in enumerate(by_unit)
        for row in cycles.rows
        if row["quantity"] == quantity and columns[0] in row
    }


def bounds_of(quantity: str, columns: tuple[str, ...]) -> Bounds:
    """Of a mean or its CV. Rates and added sizes are negative where cells shrink."""
    return NOT_NEGATIVE if columns is CV or quantity in _NEVER_NEGATIVE else UNBOUNDED


def _pooled_rows(layout: Design, by_unit: list[UnitCycles]) -> list[Row]:
    rows: dict[str, dict[str, Row]] = {name: {} for name in layout.conditions}
    for cycles in by_unit:
        for row in cycles.rows:
            start = {"condition": cycles.unit.condition, **row, "n": 0}
            rows[cycles.unit.condition].setdefault(row["quantity"], start)["n"] += row["n"]
    kinds = {row["quantity"]: row["kind"] for cycles in by_unit for row in cycles.rows}
    for quantity, kind in kinds.items():
        for columns in (ESTIMATE, CV):
            bounds = _BOUNDS.get(kind, bounds_of(quantity, columns))
            pooled = pool(layout, unit_draws(by_unit, quantity, columns), kind == "mean", bounds)
            for name, draws in pooled.draws.items():
                rows[name][quantity] |= zip(columns, interval(draws).values(), strict=True)
    return [row for of_condition in rows.values() for row in of_condition.values()]


def _size_control_over_replicates(rows: list[Row], units: list[UnitCycles]) -> str:
    count = sum(any(row["quantity"] == SIZE_CONTROL for row in cycles.rows) for cycles in units)
    if not count:
        return ""
    complete = sum(cycles.events["complete"].sum() for cycles in units)
    replicates = f"{count} replicates" if count > 1 else "one replicate"
    return _size_control_in_words(rows, f"{complete:,} complete cycles, in {replicates}")


def _size_control_in_words(rows: list[Row], out_of: str) -> str:
    limits = {row["quantity"]: moments.Interval(*(row[name] for name in ESTIMATE)) for row in rows}
    used = next(row["n"] for row in rows if row["quantity"] == SIZE_CONTROL)
    return size_control.in_words(limits[SIZE_CONTROL], limits.get(THROUGH_MOTHERS), f"{used:,} of {out_of}")


def cycle_statistics(events: pd.DataFrame, units: dict[str, str]) -> tuple[list[Row], list[str]]:
    """Rows and sentences from one unit's `measure_cycles`. The first sentence is on size control."""
    events = events.assign(mother_size=events["division_size"].reindex(events["mother"]).to_numpy())
    cycles = events.dropna(subset=list(MEASURES))
    rows, said = [], []
    if lost := events["complete"].sum() - len(cycles):
        said.append(f"Complete cycles left out for an end size of zero or less: {lost:,}.")
    if len(cycles) >= FEWEST_FOR_MEANS:
        times, cut_off = cycles["cycle_time"].to_numpy(), events["cut_off_age"].dropna().to_numpy()
        weights = censoring_weights(times, cut_off)
        rows = [_mean(cycles, name, units[name], weights) for name in MEASURES]
        if (beyond := share_beyond_view(times, cut_off)) > _NOTABLE_SHARE:
            said.append(
                f"About {beyond:.0%} of cycles outlast the longest that was filmed whole ({times.max():.3g} "
                f"{units['cycle_time'] or 'time units'}), or never end. Cycle time is that of the others."
            )
    if len(cycles) < FEWEST_FOR_SLOPES:
        return rows, [
            f"Too few complete cycles ({len(cycles)} of {len(events):,} events): means of sizes and times "
            f"need {FEWEST_FOR_MEANS}, and size control and inheritance need {FEWEST_FOR_SLOPES}.",
            *said,
        ]
    with np.errstate(invalid="ignore", divide="ignore"):  # what comes out undefined is not reported
        if not (sentence := size_control.why_no_slope(cycles)):
            rows += [
                _row("size control", name, *found) for name, found in size_control.slopes(cycles).items()
            ]
            sentence = _size_control_in_words(rows, f"{len(cycles):,} complete cycles")
        inherited, notes = _inheritance(cycles)
        return rows + inherited + _between_cells(cycles), [sentence, *notes, *said]


def _row(kind: str, quantity: str, limits: moments.Interval, n: int, unit: str = "") -> Row:
    return {"kind": kind, "quantity": quantity.replace("_", " "), **limits._asdict(), "unit": unit, "n": n}


def _ordinary(cycles: pd.DataFrame, name: str) -> pd.DataFrame:
    values, noise, _ = measured(cycles, name)
    return cycles[moments.ordinary(values, least_sd=2 * np.sqrt(np.median(noise)))]


def _mean(cycles: pd.DataFrame, name: str, unit: str, weights: np.ndarray) -> Row:
    values, noise, cell = measured(cycles, name)
    row = _row("mean", name, moments.mean(values, cell, weights), len(cycles), unit)
    if row["low"] > 0:
        row |= zip(CV, moments.coefficient_of_variation(values, noise, cell, weights), strict=True)
    return row


def _inheritance(cycles: pd.DataFrame) -> tuple[list[Row], list[str]]:
    if (pairs := cycles["mother"].isin(cycles.index).sum()) < FEWEST_FOR_SLOPES:
        return [], [
            f"Too few mother-daughter pairs of complete cycles ({pairs}) for correlations, "
            f"which need {FEWEST_FOR_SLOPES}."
        ]
    rows, notes = [], []
    for name in _INHERITED:
        kept = _ordinary(cycles, name)
        daughters = kept[kept["mother"].isin(kept.index)]
        (x, x_noise, _), (y, y_noise, cell) = (
            measured(side, name) for side in (kept.loc[daughters["mother"]], daughters)
        )
        if moments.resolved(x, x_noise) and moments.resolved(y, y_noise):
            # A division that is timed late lengthens the mother's cycle and shortens the daughter's.
            shared = -daughters["birth_time_noise"].to_numpy() if name == "cycle_time" else np.zeros(len(x))
            limits = moments.correlation(x, y, (x_noise, y_noise, shared), cell)
            if np.isfinite(limits).all():
                rows.append(_row("inheritance", f"mother-daughter correlation of {name}", limits, len(x)))
                continue
        notes.append(
            f"No mother-daughter correlation of {name.replace('_', ' ')}: it does not clearly vary by more "
            "than its error."
        )
    return rows, notes


def _between_cells(cycles: pd.DataFrame) -> list[Row]:
    """The covariance of an event with the rest of its cell is the variance between cells."""
    rows = []
    for name in ("birth_size", "relative_rate"):
        kept = _ordinary(cycles, name)
        kept = kept[kept["cell"].duplicated(keep=False)]
        values, noise, cell = measured(kept, name)
        if moments.resolved(values, noise) and moments.many_cells(cell):
            rest = (np.bincount(cell, values)[cell] - values) / (np.bincount(cell)[cell] - 1)
            share = moments.Interval(*np.clip(moments.slope(values, rest, noise, cell), 0, 1).tolist())
            rows.append(_row("between cells", f"measured {name}", share, len(kept)))
    return rows
