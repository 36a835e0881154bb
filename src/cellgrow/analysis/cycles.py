"""Each event measured from its own rows, with no growth law and no pooling, and the table of events."""

import re
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from cellgrow.analysis.censoring import cut_off
from cellgrow.analysis.rates import cycle_rates
from cellgrow.errors import InputError
from cellgrow.lineages.lineages import depths
from cellgrow.models.growth.series import Series
from cellgrow.models.laws import LAWS
from cellgrow.results.findings import Findings
from cellgrow.results.rates import has_rates
from cellgrow.results.reader import (
    FittedCondition,
    cautions,
    design,
    event_columns,
    fitted_conditions,
    is_simulated,
    one_result,
    slabs,
)
from cellgrow.results.spreadsheet import is_replaceable, write_csv
from cellgrow.results.store import Result

MEASURES = ("birth_size", "division_size", "added_size", "cycle_time", "relative_rate", "absolute_rate")
CONVENTIONS = (
    "Birth and division are placed midway between the frames around them. Sizes there come from a line "
    "through the nearest sixth of the event's frames, whatever the law. Relative rate is "
    "ln(division size / birth size) / cycle time, and absolute rate is added size / cycle time."
)
COLUMNS = (
    *("event", "cell", "condition", "mother", "complete", "start_time", "frames"),
    *(measure + ending for measure in MEASURES for ending in ("", "_se")),
    *(name + ending for name in ("a0", "k") for ending in ("", "_low", "_high")),
    "simulated",
    *("replicate", "generation", "rate", "rate_low", "rate_high"),
)

_END_SHARE = 1 / 6
_LONGEST_GAP = 6  # frames; beyond it, mother and daughter are not timed by one clock
_POOLED_DEGREES_OF_FREEDOM = 4  # the weight of the condition's noise in an event's standard errors


def event_table(result: Result) -> Findings:
    """One row per fitted event: its labels, what was measured in it, and the models' estimates for it.

    Parameters
    ----------
    result : path or DataTree
        One growth result.

    Returns
    -------
    Findings
        `rate` is the cycle's mean relative rate: the rate model's, or else as measured. `a0` and `k` are the
        law's. The data's other columns come last. What was not seen is NaN. `attrs["units"]` has the units.

    Examples
    --------
    >>> events = cellgrow.event_table("results/cells_exponential.nc")
    >>> events.groupby("generation")["rate"].mean()
    """
    tree = one_result(result, "growth events")
    constant, posterior = tree["constant_data"].dataset, tree["posterior"].dataset
    parts = []
    for unit, condition in zip(design(tree).units, fitted_conditions(tree), strict=True):
        events = measure_cycles(condition).assign(condition=unit.condition, replicate=unit.replicate)
        events[["rate", "rate_low", "rate_high"]] = _rates_with_limits(condition, events)
        parts.append(events)
    table = pd.concat(parts, ignore_index=True)
    labels, mother = constant["event"].values, constant["mother"].values
    table["event"], table["mother"] = labels, np.append(labels, "")[mother]
    table["cell"] = constant["cell"].values[constant["event_cell"].values]
    table["generation"] = constant["generation"].values if "generation" in constant else depths(mother)
    units = measure_units(tree)
    units |= {"start_time": units["cycle_time"], "rate": units["relative_rate"]}
    for name in ("a0", "k"):
        if name in posterior:  # a user's own program need not have them
            limits = [_mean_and_limits(slab) for slab in slabs(posterior[name])]
            table[[name, f"{name}_low", f"{name}_high"]] = np.vstack(limits)
            units[name] = posterior[name].attrs.get("unit", "")
    table = table.assign(simulated=bool(tree.attrs["simulated"])).reindex(columns=list(COLUMNS))
    own_columns = {
        name if name not in COLUMNS else f"{name} in the data": values
        for name, values in event_columns(tree).items()
    }
    return Findings.of(
        pd.concat([table, pd.DataFrame(own_columns, index=table.index)], axis=1),
        [*cautions(tree), CONVENTIONS],
        simulated=is_simulated(tree),
        units={name: units.get(re.sub("_(se|low|high)$", "", name), "") for name in COLUMNS},
    )


def _rates_with_limits(condition: FittedCondition, events: pd.DataFrame) -> np.ndarray:
    if has_rates(condition.tree):
        return cycle_rates(condition).to_numpy()
    rate, margin = events["relative_rate"], ndtri(0.975) * events["relative_rate_se"]
    return np.column_stack([rate, rate - margin, rate + margin])


def export_events(result: Result, path: str | PathLike[str]) -> None:
    """Write `event_table` as CSV, with units in the header. Only an earlier export is replaced."""
    path = Path(path)
    table = event_table(result)
    if not is_replaceable(path, list(table.columns), at_least="simulated"):
        raise InputError(
            f"{path} exists, and is not a table of events as cellgrow wrote it, so it was left alone.",
            "Choose another name, or move it away.",
        )
    header = {name: f"{name} ({unit})" for name, unit in table.attrs["units"].items() if unit}
    write_csv(table.rename(columns=header), path)


def measure_units(tree: xr.DataTree) -> dict[str, str]:
    size, time = tree.attrs["size_unit"], tree.attrs["time_unit"]
    rates = [LAWS[law].rate_unit(size, time) for law in ("exponential", "linear")]
    return dict(zip(MEASURES, (size, size, size, time, *rates), strict=True))


def measure_cycles(condition: FittedCondition) -> pd.DataFrame:
    """Per event, each measure with its `_se`, and its error variance `_noise`: rougher, but unbiased.

    `cut_off_age` is the age at which the end of the film cut a cycle off, and NaN for the others.
    """
    series, born, divided = condition.series, condition.series.born, condition.constant("divided")
    start = condition.tree["constant_data"].dataset["time"].values[condition.rows][series.first]
    mother = condition.constant("mother") - condition.events.start
    mother = np.where((mother >= 0) & (mother < series.n_events), mother, -1)
    gap_before, gap_after = _gaps(series, start, mother)
    gap_before, gap_after = gap_before * born, gap_after * divided
    span = series.duration + (gap_before + gap_after) / 2

    window = np.clip(np.round(series.n_frames * _END_SHARE), 3, None)[series.event]
    row = np.arange(len(series.age))
    first = _EndLine(series, row - series.first[series.event] < window, -gap_before / 2)
    last = _EndLine(series, series.last[series.event] - row < window, series.duration + gap_after / 2)
    rise = float(np.clip(last.usual_noise / (first.usual_noise or 1), 1, 4))
    positive = (first.size > 0) & (last.size > 0)
    birth, division = np.where(positive, [first.size, last.size], np.nan)
    added, one = last.size - first.size, np.ones(series.n_events)
    # An end may lie anywhere in its gap. That blurs sizes and times, but hardly their ratio, the rate.
    early, late = gap_before**2 / 12, gap_after**2 / 12
    short, long = early * first.slope**2, late * last.slope**2
    complete, every = born & divided, one > 0
    measures = {  # where it is seen, its value, its derivatives in the two sizes, its variance from timing
        "birth_size": (born, first.size, 1, 0, short),
        "division_size": (divided, last.size, 0, 1, long),
        "added_size": (complete, added, -1, 1, short + long),
        "cycle_time": (complete, span, 0, 0, early + late),
        "relative_rate": (every, np.log(division / birth) / span, -1 / birth / span, 1 / division / span, 0),
        "absolute_rate": (every, added / span, -1 / span, 1 / span, 0),
    }
    table = {"cell": series.cell, "mother": mother, "complete": complete, "start_time": start}
    table |= {"frames": series.n_frames, "birth_time_noise": early}
    for name, (seen, value, by_first, by_last, timing) in measures.items():
        noise, steadier = (
            timing + by_first**2 * first.variance(pooling, rise) + by_last**2 * last.variance(pooling, rise)
            for pooling in (1e-9, _POOLED_DEGREES_OF_FREEDOM)
        )
        columns = {name: value, f"{name}_noise": noise, f"{name}_se": np.sqrt(steadier)}
        table |= {key: np.where(seen, values, np.nan) for key, values in columns.items()}
    events = pd.DataFrame(table)
    events["cut_off_age"] = np.where(
        cut_off(events, start + series.duration, condition.files, series.interval), span, np.nan
    )
    return events


def measured(cycles: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A measure's values, their error variances and their cells."""
    return cycles[name].to_numpy(), cycles[f"{name}_noise"].to_numpy(), cycles["cell"].to_numpy()


class _EndLine:
    """Per event, the least-squares line through the marked rows, read at the age `at`."""

    def __init__(self, series: Series, marked: np.ndarray, at: np.ndarray) -> None:
        count = series.by_event(marked.astype(float))
        mean_age, mean_size = (series.by_event(marked * x) / count for x in (series.age, series.size))
        age = marked * (series.age - mean_age[series.event])
        size = marked * (series.size - mean_size[series.event])
        spread = series.by_event(age**2)
        self.slope = series.by_event(age * size) / spread
        self.size = mean_size + self.slope * (at - mean_age)
        weight = marked / count[series.event] + age * ((at - mean_age) / spread)[series.event]
        self.leverage = series.by_event(weight**2)
        self.squares = series.by_event((size - self.slope[series.event] * age) ** 2) * (count > 2)
        self.degrees_of_freedom = count - 2
        self.usual_noise = self.squares.sum() / max(self.degrees_of_freedom.sum(), 1)
        # How far from the rows' middle the error in `size` arises, as a share of the way to the other end.
        self.offset = series.by_event(weight**2 * age) / self.leverage / ((1 - _END_SHARE) * series.duration)

    def variance(self, pooling: float, rise: float) -> np.ndarray:
        """Of `size`, from the scatter about the line and `pooling` degrees of freedom of all events'.

        Noise often grows with size: its variance is `rise` times larger at division than at birth.
        """
        noise = (self.squares + pooling * self.usual_noise) / (self.degrees_of_freedom + pooling)
        return self.leverage * noise * rise**self.offset


def _gaps(series: Series, start: np.ndarray, mother: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The time unseen around each event's birth and its division: one frame, unless a link shows more."""
    gap = start - (start + series.duration)[mother]
    linked = (
        (mother >= 0)
        & series.born
        & (gap > -1e-6 * series.interval)
        & (gap <= _LONGEST_GAP * series.interval)
    )
    after = np.full(series.n_events, np.inf)
    np.minimum.at(after, mother[linked], gap[linked])
    return np.where(linked, gap, series.interval), np.where(np.isfinite(after), after, series.interval)


def _mean_and_limits(draws: np.ndarray) -> np.ndarray:
    ranks = np.round(np.array([0.025, 0.975]) * (draws.shape[1] - 1)).astype(int)
    return np.column_stack([draws.mean(axis=1, dtype=float), np.sort(draws, axis=1)[:, ranks]])
