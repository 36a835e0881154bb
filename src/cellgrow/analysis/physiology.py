"""Cell cycles per condition: their sizes and times, size control, and inheritance."""

from typing import Any

import numpy as np
import pandas as pd

from cellgrow.analysis import moments
from cellgrow.analysis.cycles import CONVENTIONS, MEASURES, measure_cycles, measure_units
from cellgrow.results.reader import about, cautions, fitted_conditions, one_result
from cellgrow.results.store import Result

FEWEST_FOR_MEANS = 3
FEWEST_FOR_SLOPES = 10
SIZE_CONTROL = "size control slope"
DIRECT_SLOPE = "the same without the mothers' sizes"

_COLUMNS = [
    "condition",
    "kind",
    "quantity",
    "estimate",
    "low",
    "high",
    "unit",
    "cv",
    "cv_low",
    "cv_high",
    "n",
]
_STRATEGIES = ("a sizer (0)", "an adder (1)", "a timer (2)")
_CLOSE_SLOPE = 0.15
_LEAST_EXPLAINED = 0.25  # so that the instrument at most doubles the interval
_LEAST_INSTRUMENT_F = 30  # a weaker instrument gives a biased slope with wrong limits
_INHERITED = ("relative_rate", "absolute_rate", "cycle_time")
_METHOD = (
    "Only complete cycles count. CVs, slopes and correlations are corrected for frame-to-frame noise and "
    "for the frame interval. Slopes and correlations set outliers aside; n is what remains."
)

type Row = dict[str, Any]


def physiology(result: Result) -> pd.DataFrame:
    """One row per condition and quantity, with 95% limits. The notes say why any is absent.

    `kind` is "mean" (these have a CV too), "size control", "inheritance" or "between cells".
    `attrs["sentences"]` says, by condition, what the slope means.
    """
    tree = one_result(result, "cell cycles")
    conditions, units = fitted_conditions(tree), measure_units(tree)
    rows, notes, sentences = [], [], {}
    for condition in conditions:
        found, said = cycle_statistics(measure_cycles(condition), units)
        rows += [{"condition": condition.name} | row for row in found]
        notes += [about(condition.name, len(conditions), sentence) for sentence in said]
        sentences[condition.name] = said[0]
    frame = pd.DataFrame(rows, columns=_COLUMNS)
    notes += [CONVENTIONS, _METHOD] if rows else []
    frame.attrs = {"notes": cautions(tree) + notes, "sentences": sentences}
    return frame


def cycle_statistics(events: pd.DataFrame, units: dict[str, str]) -> tuple[list[Row], list[str]]:
    """Rows and sentences from one condition's `measure_cycles`. The first sentence is on size control."""
    events = events.assign(mother_size=events["division_size"].reindex(events["mother"]).to_numpy())
    cycles = events.dropna(subset=list(MEASURES))
    lost = events["complete"].sum() - len(cycles)
    said = [f"Complete cycles left out for an end size of zero or less: {lost:,}."] * bool(lost)
    rows = [_mean(cycles, name, units[name]) for name in MEASURES] if len(cycles) >= FEWEST_FOR_MEANS else []
    if len(cycles) < FEWEST_FOR_SLOPES:
        return rows, [
            f"Too few complete cycles ({len(cycles)} of {len(events):,} events): means of sizes and times "
            f"need {FEWEST_FOR_MEANS}, and size control and inheritance need {FEWEST_FOR_SLOPES}.",
            *said,
        ]
    with np.errstate(invalid="ignore", divide="ignore"):  # what comes out undefined is not reported
        control, sentence = _size_control(cycles)
        inherited, notes = _inheritance(cycles)
        return rows + control + inherited + _between_cells(cycles), [sentence, *notes, *said]


def _row(kind: str, quantity: str, interval: moments.Interval, n: int, unit: str = "") -> Row:
    return {"kind": kind, "quantity": quantity.replace("_", " "), **interval._asdict(), "unit": unit, "n": n}


def _measured(cycles: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A measure's values, their error variances and their cells."""
    return cycles[name].to_numpy(), cycles[f"{name}_noise"].to_numpy(), cycles["cell"].to_numpy()


def _ordinary(cycles: pd.DataFrame, name: str) -> pd.DataFrame:
    values, noise, _ = _measured(cycles, name)
    return cycles[moments.ordinary(values, least_sd=2 * np.sqrt(np.median(noise)))]


def _mean(cycles: pd.DataFrame, name: str, unit: str) -> Row:
    values, noise, cell = _measured(cycles, name)
    row = _row("mean", name, moments.mean(values, cell), len(cycles), unit)
    if row["low"] > 0:
        row |= zip(
            ("cv", "cv_low", "cv_high"), moments.coefficient_of_variation(values, noise, cell), strict=True
        )
    return row


def _size_control(cycles: pd.DataFrame) -> tuple[list[Row], str]:
    kept = _near_line(cycles, "birth_size", "division_size")
    birth, noise, cell = _measured(kept, "birth_size")
    if not moments.resolved(birth, noise):
        return [], "Size control cannot be told: birth size does not clearly vary by more than its error."
    if moments.mean(kept["added_size"].to_numpy(), cell).low <= 0:
        return [], "Size control cannot be told: the cells do not clearly grow."
    slope = moments.slope(birth, kept["division_size"].to_numpy(), noise, cell)
    rows = [_row("size control", SIZE_CONTROL, slope, len(kept))]
    method = "Errors in size that last for many frames would flatten it."
    if len(linked := _predicted_by_mothers(kept)):
        z, x, y = linked[["mother_size", "birth_size", "division_size"]].to_numpy().T
        slope = moments.slope_through(z, x, y, linked["cell"].to_numpy())
        rows = [_row("size control", SIZE_CONTROL, slope, len(linked)), rows[0] | {"quantity": DIRECT_SLOPE}]
        method = "The mothers' sizes were used to free it of errors that last for many frames."
    sentence = (
        f"The slope of division size on birth size is {slope.estimate:.2f} ({slope.low:.2f} to "
        f"{slope.high:.2f}), {_strategy(slope)}. It rests on {rows[0]['n']:,} of {len(cycles):,} complete "
        f"cycles. {method}"
    )
    return rows, sentence


def _predicted_by_mothers(cycles: pd.DataFrame) -> pd.DataFrame:
    """The cycles whose mother's size can be the instrument for birth size; none if it would be a weak one.

    An event's own rows cannot tell a lasting error from real size, but its mother's rows do not share it.
    """
    linked = cycles.dropna(subset="mother_size")
    if len(linked) < max(FEWEST_FOR_SLOPES, len(cycles) / 2):
        return linked[:0]
    linked = _near_line(linked, "mother_size", "birth_size")
    explained = linked["mother_size"].corr(linked["birth_size"]) ** 2
    clear = (len(linked) - 2) * explained > _LEAST_INSTRUMENT_F * (1 - explained)
    return linked if clear and explained > _LEAST_EXPLAINED else linked[:0]


def _near_line(cycles: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    return cycles[moments.near_line(cycles[x].to_numpy(), cycles[y].to_numpy())]


def _strategy(slope: moments.Interval) -> str:
    if allowed := [name for value, name in enumerate(_STRATEGIES) if slope.low <= value <= slope.high]:
        return f"which fits {' or '.join(allowed)}"
    nearest = int(np.clip(round(slope.estimate), 0, 2))
    if abs(slope.estimate - nearest) < _CLOSE_SLOPE:
        return f"close to {_STRATEGIES[nearest]}"
    if 0 < slope.estimate < 2:
        return f"between {' and '.join(_STRATEGIES[int(slope.estimate) :][:2])}"
    return f"beyond {_STRATEGIES[nearest]}"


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
            _measured(side, name) for side in (kept.loc[daughters["mother"]], daughters)
        )
        if moments.resolved(x, x_noise) and moments.resolved(y, y_noise):
            # A division that is timed late lengthens the mother's cycle and shortens the daughter's.
            shared = -daughters["birth_time_noise"].to_numpy() * (name == "cycle_time")
            interval = moments.correlation(x, y, (x_noise, y_noise, shared), cell)
            if np.isfinite(interval).all():
                rows.append(_row("inheritance", f"mother-daughter correlation of {name}", interval, len(x)))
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
        values, noise, cell = _measured(kept, name)
        if moments.resolved(values, noise) and moments.many_cells(cell):
            rest = (np.bincount(cell, values)[cell] - values) / (np.bincount(cell)[cell] - 1)
            share = moments.Interval(*np.clip(moments.slope(values, rest, noise, cell), 0, 1).tolist())
            rows.append(_row("between cells", f"measured {name}", share, len(kept)))
    return rows
