"""Figures of complete cell cycles, measured without any growth law."""

from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import LayoutDOM, Slope
from bokeh.plotting import figure

from cellgrow.analysis.cycles import MEASURES, measure_cycles, measure_units
from cellgrow.analysis.moments import near_line
from cellgrow.analysis.physiology import SIZE_CONTROL
from cellgrow.reporting.page import number
from cellgrow.reporting.study import Results, Study, one_study, spread
from cellgrow.reporting.style import (
    ALERT,
    GREY,
    INK,
    MEASURED,
    grid,
    histogram,
    panel,
    per_condition,
    small,
    text_line,
    titled,
)
from cellgrow.results.reader import fitted_conditions

_STRATEGIES = {"sizer (0)": "dotted", "adder (1)": "dashed", "timer (2)": "dashdot"}
_MOST_POINTS = 12_000
_FEW = 500
_FEWEST = 3


def cycle_distributions(results: Results, condition: str | None = None) -> LayoutDOM:
    """Sizes, times and rates of the cycles seen from birth to division. The histograms include measurement
    error, and the CVs in the titles are corrected for it.
    """
    study = one_study(results)
    units = measure_units(study.tree)

    def draw(i: int) -> LayoutDOM:
        cycles, panels = _cycles(study, i), []
        if len(cycles) < _FEWEST:
            return text_line("Too few complete cycles.")
        for name in MEASURES:
            words, values = name.replace("_", " "), cycles[name].to_numpy()
            row, title = _row(study, i, words), ""
            if row is not None:
                title = f"mean {number(row['estimate'])}" + f", CV {row['cv']:.1%}" * bool(
                    pd.notna(row["cv"])
                )
            plot = panel(titled(words, units[name]), "share of cycles", title, 190)
            bins: int | np.ndarray = int(np.clip(1.5 * np.sqrt(len(values)), 5, 50))
            if name == "cycle_time":  # whole frames to a bin, or the histogram would be a comb
                frame, (low, high) = study.data["frame_interval"][i], np.quantile(values, [0.001, 0.999])
                width = frame * max(np.ceil((high - low) / frame / bins), 1)
                bins = np.arange((np.floor(low / frame) - 0.5) * frame, high + width + frame / 2, width)
            histogram(plot, values, MEASURED, bins)
            panels.append(plot)
        return grid(panels, 3)

    return per_condition(study, condition, draw)


def size_control(results: Results, condition: str | None = None) -> LayoutDOM:
    """Division size against birth size. Cells that divide at a set size (sizers) give a slope of 0, after a
    set gain (adders) 1, and after a set time (timers, if they double exponentially) 2. The right
    panel shows the added size instead, where each slope is lower by 1.
    """
    study = one_study(results)

    def draw(i: int) -> LayoutDOM:
        cycles = _cycles(study, i)
        if len(cycles) < _FEWEST:
            return text_line("Too few complete cycles.")
        birth, division = (cycles[name].to_numpy() for name in ("birth_size", "division_size"))
        row = _row(study, i, SIZE_CONTROL)
        kept, panels = np.ones(len(birth), bool) if row is None else near_line(birth, division), []
        for name, y, less in (("division size", division, 0), ("added size", division - birth, 1)):
            title = "no slope can be told" if row is None else f"slope {_interval(row, less)}"
            plot = panel(titled("birth size", study.size_unit), titled(name, study.size_unit), title, 360)
            fade = 1 if len(birth) < _FEW else 0.3
            _cloud(plot, birth[kept], y[kept])
            plot.scatter(small(birth[~kept]), small(y[~kept]), marker="x", size=6, color=ALERT, alpha=fade)
            centre = birth[kept].mean(), y[kept].mean()
            for slope, dash in enumerate(_STRATEGIES.values()):
                _through(plot, centre, slope - less, line_color=GREY, line_dash=dash, line_width=1.5)
            if row is not None:
                x = np.linspace(birth[kept].min(), birth[kept].max(), 41)
                low, middle, high = (
                    centre[1] + (row[end] - less) * (x - centre[0]) for end in ("low", "estimate", "high")
                )
                plot.varea(x, low, high, color=INK, alpha=0.15)
                plot.line(x, middle, color=INK, line_width=2.5)
            panels.append(plot)
        return grid(panels, 2)

    key = [
        ("cycle", MEASURED, "dot"),
        ("outlier in size, set aside", ALERT, "cross"),
        ("slope, with 95% limits", INK, "line"),
    ]
    return per_condition(
        study, condition, draw, key + [(name, GREY, dash) for name, dash in _STRATEGIES.items()]
    )


def inheritance(results: Results, condition: str | None = None) -> LayoutDOM:
    """Each dot is a daughter against her mother. A cloud along the diagonal means a trait is inherited;
    the correlations r are corrected for measurement error and set outliers aside, while the dots are raw.
    """
    study = one_study(results)
    units = measure_units(study.tree)

    def draw(i: int) -> LayoutDOM:
        cycles, panels = _cycles(study, i), []
        daughters = cycles[cycles["mother"].isin(cycles.index)]
        if len(daughters) < _FEWEST:
            return text_line("Too few mother-daughter pairs of complete cycles.")
        for name in ("relative_rate", "absolute_rate", "cycle_time"):
            words = name.replace("_", " ")
            row = _row(study, i, f"mother-daughter correlation of {words}")
            title = "no correlation can be told" if row is None else f"r = {_interval(row)}"
            x, y = (titled(f"{who}'s {words}", units[name]) for who in ("mother", "daughter"))
            plot = panel(x, y, title, 300)
            _cloud(plot, cycles.loc[daughters["mother"], name].to_numpy(), daughters[name].to_numpy())
            _through(plot, (0, 0), 1, line_color=GREY, line_dash="dashed")
            panels.append(plot)
        return grid(panels, 3)

    return per_condition(study, condition, draw, [("pair", MEASURED, "dot"), ("equal", GREY, "dashed")])


def _cycles(study: Study, condition: int) -> pd.DataFrame:
    events = measure_cycles(fitted_conditions(study.tree)[condition])
    return events.dropna(subset=list(MEASURES))


def _row(study: Study, condition: int, quantity: str) -> pd.Series | None:
    table = study.physiology
    rows = table[(table["condition"] == study.conditions[condition]) & (table["quantity"] == quantity)]
    return rows.iloc[0] if len(rows) else None


def _interval(row: pd.Series, less: float = 0) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(*(row[["estimate", "low", "high"]] - less)).replace("-", "−")


def _cloud(plot: figure, x: np.ndarray, y: np.ndarray) -> None:
    some = spread(len(x), _MOST_POINTS)
    size, alpha = (5, 0.6) if len(x) < _FEW else (3, max(10 / np.sqrt(len(some)), 0.12))
    plot.scatter(small(x[some]), small(y[some]), size=size, color=MEASURED, alpha=alpha, line_color=None)


def _through(plot: figure, point: tuple[float, float], slope: float, **look: Any) -> None:
    plot.add_layout(Slope(gradient=slope, y_intercept=point[1] - slope * point[0], **look))
