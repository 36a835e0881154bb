"""What the growth model's priors imply, before any fit."""

import numpy as np
import pandas as pd

from cellgrow.figures.chart import Labels, chart, each_fit, each_unit, groups, stacked
from cellgrow.figures.fit import Fit
from cellgrow.figures.panel import Axis, Panel, View, in_a_row
from cellgrow.figures.study import Study
from cellgrow.figures.style import ALERT, INK, evenly, law_colour, with_unit

_CURVES = 100
_KNOTS = 16
_MOST_DRAWS = 600
_MOST_DIVERGENT = 300
_SCALES = {"a0": "sigma_a0", "k": "sigma_k", "sigma": "sigma_sigma", "mu_a0": "tau_a0", "mu_k": "tau_k"}


def prior_sizes(study: Study, fit: Fit, rows: np.ndarray) -> np.ndarray:
    """The law at some rows of one unit, by (prior draw, row)."""
    events = study.data["obs_event"][rows]
    a0, k = (fit.draws(name, group="prior")[:, events] for name in ("a0", "k"))
    unit = study.data["event_condition"][events[0]]
    gamma = fit.draws("gamma", unit, "prior")[:, None] if fit.law.shaped else 0.0
    with np.errstate(over="ignore"):
        return fit.law.size(a0, k, gamma, study.data["age"][rows])


def against_scales(study: Study, fit: Fit, unit: int, group: str) -> pd.DataFrame:
    """Per level, draws of the member with the least data, and of the scale that it is drawn with."""
    events = study.events_of(unit)
    frames = np.diff(study.starts)[events]
    cells, counts = np.unique(study.data["event_cell"][events], return_counts=True)
    member = {
        "event": events[np.lexsort((frames, ~study.data["born"][events]))[0]],
        "cell": cells[counts.argmin()],
    }
    variables, scales = fit.tree[group].dataset, fit.hyperparameters(unit, group)
    count = variables.sizes["chain"] * variables.sizes["draw"]
    diverging = fit.diverging.ravel() if group == "posterior" else np.zeros(count, bool)
    some, tables = with_divergent(diverging, _MOST_DRAWS), {}
    for name, scale in _SCALES.items():
        if scale in scales and name in variables and (level := variables[name].dims[-1]) in member:
            tables[name] = pd.DataFrame(
                {
                    "of": f"{level} {study.data[str(level)][member[str(level)]]}",
                    "value": variables[name][..., member[str(level)]].values.ravel()[some],
                    "unit": fit.unit(name),
                    "scale": with_unit(scale, fit.unit(scale)),
                    "scale_value": scales[scale].ravel()[some],
                    "diverging": diverging[some],
                }
            )
    return stacked(tables, "parameter")


def with_divergent(diverging: np.ndarray, most: int) -> np.ndarray:
    """An even selection of the draws, and the divergent ones."""
    divergent = np.flatnonzero(diverging)
    return np.union1d(evenly(len(diverging), most), divergent[evenly(len(divergent), _MOST_DIVERGENT)])


def funnel_panels(rows: pd.DataFrame) -> list[Panel]:
    panels = []
    for (name, unit), part in groups(rows, "parameter", "unit"):
        x = Axis(with_unit(name, unit), log=_spans_decades(part["value"]))
        y = Axis(part["scale"].iloc[0], log=_spans_decades(part["scale_value"]))
        panel, divergent = Panel(x, y, part["of"].iloc[0], 230), part[part["diverging"]]
        panel.points(
            part["value"], part["scale_value"], law_colour(part["law"].iloc[0]), 3, alpha=0.45, series="draw"
        )
        panel.points(divergent["value"], divergent["scale_value"], ALERT, 8, marker="x", series="divergence")
        panels.append(panel)
    return panels


def _spans_decades(values: pd.Series) -> bool:
    return bool(values.min() > 0 and values.max() > 100 * values.min())


def _prior_draws(study: Study, fit: Fit, unit: int) -> pd.DataFrame:
    study.require("prior")
    return against_scales(study, fit, unit, "prior")


@chart(
    "Each parameter against its scale, under the priors",
    each_fit(_prior_draws),
    ("condition", "law"),
    fitted=False,
)
def prior_funnels(rows: pd.DataFrame, label: Labels) -> View:
    """Draws from the priors alone: each parameter against the scale of its level. A fan that narrows towards
    small scales is expected of a hierarchy; the draws should fill it smoothly and seldom fall below zero.
    """
    panels = funnel_panels(rows)
    for panel in panels:
        panel.title = ""
        if not panel.x.log:
            panel.vertical(0, ALERT, dash="dashed", series="zero")
    return View(panels, 3)


def _prior_curves(study: Study, unit: int) -> pd.DataFrame:
    study.require("prior", unedited=True)
    events = study.events_of(unit)
    event = events[np.argsort(study.durations[events])[len(events) // 2]]
    rows = np.arange(*study.starts[event : event + 2])
    knots, tables = rows[evenly(len(rows), _KNOTS)], {}
    for fit in study.fits:
        curves = prior_sizes(study, fit, knots)[:_CURVES]
        columns = {"draw": np.repeat(np.arange(len(curves)), len(knots))}
        columns |= {"age": np.tile(study.data["age"][knots], len(curves)), "size": curves.ravel()}
        tables[fit.name] = pd.DataFrame(columns)
    tables["measured"] = pd.DataFrame({name: study.data[name][rows] for name in ("age", "size")})
    return stacked(tables, "source")


@chart("Growth that the priors predict", each_unit(_prior_curves), fitted=False)
def prior_curves(rows: pd.DataFrame, label: Labels) -> View:
    """Growth of one typical event as the priors alone imagine it, before noise. Sound priors surround the
    measured event generously, without much weight on sizes that are absurd or below zero.
    """
    sources, panels = dict(groups(rows, "source")), []
    measured = sources.pop("measured")
    largest = measured["size"].max()
    for law, part in sources.items():
        curves = part.pivot(index="draw", columns="age", values="size")
        low, high = np.quantile(curves, [0.01, 0.98], method="nearest")
        limits = min(low, -0.1 * largest), max(min(high, 20 * largest), 1.2 * largest)
        panel = Panel(Axis(label("age")), Axis(label("size"), limits), f"{law}: {len(curves)} draws")
        ages = [curves.columns] * len(curves)
        panel.add("lines", ages, curves.to_numpy(), law_colour(law), series=law, alpha=0.3, size=1)
        panel.horizontal(0, ALERT, dash="dashed", series="zero")
        panel.line(measured["age"], measured["size"], INK, 2.5, series="measured")
        panels.append(panel)
    return in_a_row(panels)
