"""Figures of complete cell cycles, measured without any growth law."""

import numpy as np
import pandas as pd

from cellgrow.analysis.cycles import MEASURES
from cellgrow.analysis.moments import near_line
from cellgrow.analysis.size_control import SIZE_CONTROL
from cellgrow.figures.chart import Labels, chart, each_condition, groups, stacked
from cellgrow.figures.panel import Panel, View, density, new_panel
from cellgrow.figures.study import Study
from cellgrow.figures.style import ALERT, GREY, INK, MEASURED, evenly, nth_colour, nth_dash, with_unit

_STRATEGIES = {"sizer (0)": "dotted", "adder (1)": "dashed", "timer (2)": "dashdot"}
_ENDS = {"": "estimate", "_low": "low", "_high": "high"}
_MOST_POINTS = 5000
_FEW = 500
_FEWEST = 3


def _cycles(study: Study, condition: str) -> pd.DataFrame:
    table = pd.DataFrame(study.event_table)
    cycles = table[table["condition"] == condition].dropna(subset=list(MEASURES))
    return cycles if len(cycles) >= _FEWEST else cycles[:0]


def _estimate(study: Study, condition: str, quantity: str, column: str) -> dict[str, float]:
    """Columns that repeat one of `physiology`'s estimates, with its limits; NaN if it has none."""
    table = pd.DataFrame(study.physiology)  # without its notes, which pandas would copy at every step
    rows = table[(table["condition"] == condition) & (table["quantity"] == quantity)]
    return {column + ending: rows[end].iloc[0] if len(rows) else np.nan for ending, end in _ENDS.items()}


def _measures(study: Study, condition: str) -> pd.DataFrame:
    unit = study.choose(condition).units[0]
    frame_interval = study.data["frame_interval"][unit]
    return _cycles(study, condition)[["event", *MEASURES]].assign(frame_interval=frame_interval)


@chart("Complete cycles", each_condition(_measures), tabs=())
def cycle_distributions(rows: pd.DataFrame, label: Labels) -> View:
    """Sizes, times and rates of the cycles seen from birth to division, as measured. The histograms include
    measurement error; the CVs in the table of cycles are corrected for it.
    """
    panels, conditions = [], groups(rows, "condition")
    for name in MEASURES:
        panel = new_panel(label(name), "share of cycles", height=200)
        for n, (condition, part) in enumerate(conditions):
            values = part[name].to_numpy()
            bins: int | np.ndarray = int(np.clip(1.3 * np.sqrt(len(values)), 5, 40))
            if name == "cycle_time":  # whole frames to a bin, or the histogram would be a comb
                frame, (low, high) = part["frame_interval"].iloc[0], np.quantile(values, [0.001, 0.999])
                width = frame * max(np.ceil((high - low) / frame / bins), 1)
                bins = np.arange((np.floor(low / frame) - 0.5) * frame, high + width + frame / 2, width)
            colour, series = (nth_colour(n), condition) if len(conditions) > 1 else (MEASURED, "cycles")
            panel.histogram(*density(values, bins), colour, f"{series} (n = {len(part):,})", dash=nth_dash(n))
        panels.append(panel)
    return View(panels, 3)


def _end_sizes(study: Study, condition: str) -> pd.DataFrame:
    cycles = _cycles(study, condition)[["event", "birth_size", "division_size"]]
    slope = _estimate(study, condition, SIZE_CONTROL, "slope")
    outlier = np.zeros(len(cycles), bool)
    if np.isfinite(slope["slope"]):
        outlier = ~near_line(cycles["birth_size"].to_numpy(), cycles["division_size"].to_numpy())
    return cycles.assign(outlier=outlier, **slope)


@chart("Size control", each_condition(_end_sizes))
def size_control(rows: pd.DataFrame, label: Labels) -> View:
    """Division size against birth size. Cells that divide at a set size (sizers) give a slope of 0, after a
    set gain (adders) 1, and after a set time (timers, if they double exponentially) 2. The second
    panel shows the added size instead, where each slope is lower by 1.
    """
    rows, panels = rows.assign(added_size=rows["division_size"] - rows["birth_size"]), []
    kept, outliers = rows[~rows["outlier"]], rows[rows["outlier"]]
    x = np.linspace(kept["birth_size"].min(), kept["birth_size"].max(), 41)
    for name, less in (("division_size", 0), ("added_size", 1)):
        slopes = rows[[f"slope{ending}" for ending in _ENDS]].iloc[0].to_numpy(float) - less
        y_label = label("division_size", name.replace("_", " "))
        panel = new_panel(label("birth_size"), y_label, _titled("slope", slopes), 360)
        _cloud(panel, kept, "birth_size", name, "cycle")
        look = {"series": "outlier, set aside", "marker": "x", "are_events": True}
        panel.points(outliers["birth_size"], outliers[name], ALERT, 6, labels=list(outliers["event"]), **look)
        panel.y.limits = panel.limits("y")  # the cycles', which the steeper lines may leave

        def through_means(slope: float, name: str = name) -> np.ndarray:
            return kept[name].mean() + slope * (x - kept["birth_size"].mean())

        for slope, (strategy, dash) in enumerate(_STRATEGIES.items()):
            panel.line(x, through_means(slope - less), GREY, 1.5, series=strategy, dash=dash)
        if np.isfinite(slopes[0]):
            middle, low, high = map(through_means, slopes)
            panel.band(x, low, high, INK, 0.15, series="slope, with 95% limits")
            panel.line(x, middle, INK, 2.5, series="slope, with 95% limits")
        panels.append(panel)
    return View(panels)


def _pairs(study: Study, condition: str) -> pd.DataFrame:
    cycles = _cycles(study, condition).set_index("event")
    daughters, tables = cycles[cycles["mother"].isin(cycles.index)], {}
    if len(daughters) < _FEWEST:
        return pd.DataFrame()
    for name in ("relative_rate", "absolute_rate", "cycle_time"):
        words = name.replace("_", " ")
        columns = {"event": daughters.index, "mother": cycles.loc[daughters["mother"], name].to_numpy()}
        columns |= {"daughter": daughters[name].to_numpy(), "unit": study.column_units[name]}
        correlation = _estimate(study, condition, f"mother-daughter correlation of {words}", "r")
        tables[words] = pd.DataFrame(columns | correlation)
    return stacked(tables, "quantity")


@chart("Mothers and daughters", each_condition(_pairs))
def inheritance(rows: pd.DataFrame, label: Labels) -> View:
    """Each dot is a daughter against her mother. A cloud along the diagonal means a trait is inherited;
    the correlations r are corrected for measurement error and set outliers aside, while the dots are raw.
    """
    panels = []
    for (quantity, unit), part in groups(rows, "quantity", "unit"):
        x, y = (with_unit(f"{who}'s {quantity}", unit) for who in ("mother", "daughter"))
        correlation = part[[f"r{ending}" for ending in _ENDS]].iloc[0].to_numpy(float)
        panel = new_panel(x, y, _titled("r", correlation), 300)
        _cloud(panel, part, "mother", "daughter", "pair")
        ends = part["mother"].agg(["min", "max"])
        panel.line(ends, ends, GREY, 1, series="equal", dash="dashed")
        panels.append(panel)
    return View(panels, 3)


def _titled(name: str, interval: np.ndarray) -> str:
    if np.isnan(interval[0]):
        return f"{name} cannot be told"
    return "{} = {:.2f} ({:.2f} to {:.2f})".format(name, *interval).replace("-", "−")


def _cloud(panel: Panel, rows: pd.DataFrame, x: str, y: str, series: str) -> None:
    rows = rows.iloc[evenly(len(rows), _MOST_POINTS)]
    size, alpha = (5, 0.6) if len(rows) < _FEW else (3, max(10 / np.sqrt(len(rows)), 0.12))
    look = {"alpha": alpha, "series": series, "labels": list(rows["event"]), "are_events": True}
    panel.points(rows[x], rows[y], MEASURED, size, **look)
