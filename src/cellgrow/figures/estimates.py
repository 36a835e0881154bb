"""Figures of the growth laws' parameters: events, cells, populations and noise."""

import numpy as np
import pandas as pd

from cellgrow.figures.chart import Labels, chart, each_fit, each_unit, groups, stacked
from cellgrow.figures.fit import Fit
from cellgrow.figures.panel import Axis, Look, Panel, View, new_panel, share_axis
from cellgrow.figures.study import NothingToDraw, Study
from cellgrow.figures.style import GREY, evenly, law_colour, with_unit
from cellgrow.results.reader import fitted_conditions

_DASHES = ("solid", "dashed", "dotted")
_PROBABILITIES = np.linspace(0.002, 0.998, 61)
_MOST_CELLS = 200
_MOST_EVENTS = 3000
_BINS = 24


def _event_intervals(study: Study, unit: int) -> pd.DataFrame:
    events, tables = study.events_of(unit), {}
    for fit in study.fits:
        a0, k = fit.events["a0"][:, events], fit.events["k"][:, events]
        columns = {"event": study.data["event"][events]}
        for name, draws in (("a0", a0), ("rate", k if fit.law.relative else k / a0), ("k", k)):
            ordered = np.sort(np.ascontiguousarray(draws.T))
            for ending, share in (("", 0.5), ("_low", 0.025), ("_high", 0.975)):
                columns[name + ending] = ordered[:, round(share * (len(draws) - 1))]
        tables[fit.name] = pd.DataFrame(columns).assign(k_unit=fit.unit("k"))
    return stacked(tables, "law")


@chart("Every event's size and rate, under each law", each_unit(_event_intervals))
def event_estimates(rows: pd.DataFrame, label: Labels) -> View:
    """Each cross is one event: the 95% intervals of its first size a0 and its rate, meeting at the medians.
    Laws are overlaid only as relative rates at the first frame; a k in other units has its own panel too.
    A law may pool its k far more strongly than the cells vary, so take their variation from the rate model.
    """
    panels, note = [new_panel(label("a0"), label("rate", "rate at the first frame"), height=380)], ""
    for law, part in groups(rows, "law"):
        if len(part) > _MOST_EVENTS:
            note = f"{_MOST_EVENTS:,} of the {len(part):,} events, evenly chosen."
            part = part.iloc[evenly(len(part), _MOST_EVENTS)]
        _crosses(panels[0], part, "rate", law)
        if not (unit := part["k_unit"].iloc[0]).startswith("1/"):
            panels[0].title = f"relative rate (k / a0 for {law})"
            panels.append(new_panel(label("a0"), with_unit("k", unit), f"{law} law, in its own unit", 380))
            _crosses(panels[-1], part, "k", law)
    return View(panels, len(panels), note)


def _crosses(panel: Panel, rows: pd.DataFrame, rate: str, law: str) -> None:
    look = {"colour": law_colour(law), "series": law}
    faint: Look = {"alpha": float(np.clip(6 / np.sqrt(len(rows)), 0.05, 0.7)), "size": 1}
    panel.add("segments", [rows["a0_low"], rows["a0_high"]], [rows[rate]] * 2, **look, **faint)
    panel.error_bars(rows["a0"], rows[f"{rate}_low"], rows[f"{rate}_high"], **look, **faint)
    size = 4 if len(rows) < 500 else 2.5
    panel.points(rows["a0"], rows[rate], size=size, labels=rows["event"].tolist(), are_events=True, **look)


def _quantiles(draws: np.ndarray, labels: list[str], unit: str) -> pd.DataFrame:
    """Of each column of draws, which `labels` name."""
    return pd.DataFrame(
        {
            "of": np.repeat(labels, len(_PROBABILITIES)),
            "probability": np.tile(_PROBABILITIES, len(labels)),
            "value": np.quantile(draws, _PROBABILITIES, axis=0).T.ravel(),
            "unit": unit,
        }
    )


def _cell_quantiles(study: Study, unit: int) -> pd.DataFrame:
    cells = np.flatnonzero(study.data["cell_condition"] == unit)
    cells = cells[evenly(len(cells), _MOST_CELLS)]

    def of(fit: Fit, name: str) -> pd.DataFrame:
        if name.startswith("pop_"):
            return _quantiles(fit.draws(name, unit)[:, None], ["population"], fit.unit(name))
        labels = [f"cell {cell}" for cell in study.data["cell"][cells]]
        return _quantiles(fit.draws(name)[:, cells], labels, fit.unit(name))

    names = ("mu_a0", "mu_k") if "mu_k" in study.tree["posterior"] else ("pop_a0", "pop_k")
    tables = {name: stacked({fit.name: of(fit, name) for fit in study.fits}, "law") for name in names}
    return stacked(tables, "parameter")


@chart("The cells' means", each_unit(_cell_quantiles))
def cell_means(rows: pd.DataFrame, label: Labels) -> View:
    """The posterior of each cell's mean first size and mean rate, as a cumulative curve and as a histogram.
    Cells whose curves lie apart differ; rates in different units have separate panels. Where a law has a
    gamma, k is its rate at birth only.
    """
    pairs = [_distributions(part, with_unit(*name)) for name, part in groups(rows, "parameter", "unit")]
    cells, note = rows["of"].unique(), ""
    if len(cells) > len(_DASHES):
        note = f"A curve for each of {len(cells)} cells (at most {_MOST_CELLS}); the histograms pool them."
    elif len(cells) > 1:
        note = "; ".join(f"{dash}: {cell}" for cell, dash in zip(cells, _DASHES, strict=False)) + "."
    return View([pair[row] for row in (0, 1) for pair in pairs], len(pairs), note)


def _noise_quantiles(study: Study, unit: int) -> pd.DataFrame:
    variables = study.tree["posterior"].dataset
    scale = "mu_sigma" if "mu_sigma" in variables else "sigma"
    names = [name for name in (scale, "rho") if name in variables and "event" not in variables[name].dims]
    tables = {
        name: {
            fit.name: _quantiles(fit.draws(name, unit)[:, None], [fit.name], fit.unit(name))
            for fit in study.fits
        }
        for name in names
    }
    return stacked({name: stacked(laws, "law") for name, laws in tables.items()}, "parameter")


@chart("The noise", each_unit(_noise_quantiles))
def noise_level(rows: pd.DataFrame, label: Labels) -> View:
    """The typical scatter of measurements about each law's curve and, if fitted, its correlation from frame
    to frame (rho). A law that misses the shape needs more noise, but that is a hint and not a test.
    """
    pairs = [_distributions(part, with_unit(*name)) for name, part in groups(rows, "parameter", "unit")]
    return View([panel for pair in pairs for panel in pair])


def _distributions(rows: pd.DataFrame, label: str) -> tuple[Panel, Panel]:
    """The ECDF and the histogram of each set of quantiles; of many, thin ECDFs and one histogram."""
    pair = new_panel(label, "probability below", height=200), new_panel(label, "density", height=200)
    for law, part in groups(rows, "law"):
        colour, members = law_colour(law), dict(groups(part, "of"))
        curves = [(each["value"].to_numpy(), each["probability"].to_numpy()) for each in members.values()]
        if len(curves) > len(_DASHES):
            look = {"alpha": max(2 / np.sqrt(len(curves) + 4), 0.15), "size": 1, "labels": list(members)}
            xs, ys = zip(*curves, strict=True)
            pair[0].add("lines", xs, ys, colour, series=law, **look)
            pair[1].histogram(*_histogram(curves), colour, law)
            continue
        # The solid line last, so that it stands for the law in the legend.
        for name, curve, dash in list(zip(members, curves, _DASHES, strict=False))[::-1]:
            pair[0].line(*curve, colour, series=law, dash=dash, labels=[name])
            pair[1].histogram(*_histogram([curve]), colour, law, dash=dash)
    share_axis(pair, "x")
    return pair


def _histogram(curves: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Of the mixture of these cumulative curves."""
    edges = np.linspace(min(x[0] for x, _ in curves), max(x[-1] for x, _ in curves), _BINS + 1)
    below = np.mean([np.interp(edges, x, y) for x, y in curves], axis=0)
    with np.errstate(invalid="ignore"):  # a constant has no density
        return edges, np.diff(below) / np.diff(edges)


def _unit_means(study: Study, unit: int) -> pd.DataFrame:
    if len(study.labels) < 2:
        raise NothingToDraw(f"{study.name} has one condition.", "See `cell_means` for its estimates.")
    ends = {"low": 0.025, "lower_quartile": 0.25, "median": 0.5, "upper_quartile": 0.75, "high": 0.975}
    rows = []
    for fit in study.fits:
        condition = fitted_conditions(fit.tree)[unit]
        for name in ("a0", "k"):
            limits = dict(
                zip(ends, np.quantile(condition.mean_draws(name), list(ends.values())), strict=True)
            )
            rows.append({"parameter": f"mean {name}", "law": fit.name, **limits, "unit": fit.unit(name)})
    return pd.DataFrame(rows)


@chart("Each law's means, by condition", each_unit(_unit_means), tabs=())
def condition_means(rows: pd.DataFrame, label: Labels) -> View:
    """Each condition's mean first size and mean rate under each law, in each replicate if there are any:
    the median, with its 50% and 95% intervals.
    """
    names, panels = list(rows["condition"].unique())[::-1], []
    for name, part in groups(rows, "parameter", "unit"):
        panel = Panel(Axis(with_unit(*name)), Axis(names=names), height=110 + 36 * len(names))
        laws = groups(part, "law")
        for n, (law, each) in enumerate(laws):
            y = each["condition"].map(names.index).to_numpy(float) - 0.2 * (n - (len(laws) - 1) / 2)
            look = {"colour": law_colour(law), "series": law}
            panel.add("segments", [each["low"], each["high"]], [y, y], **look)
            panel.add("segments", [each["lower_quartile"], each["upper_quartile"]], [y, y], size=4, **look)
            panel.points(each["median"], y, size=7, **look)
        panels.append(panel)
    return View(panels, len(panels))


def _before_and_after(study: Study, fit: Fit, unit: int) -> pd.DataFrame:
    study.require("prior")
    priors, tables = fit.hyperparameters(unit, "prior"), {}
    for name, posterior in fit.hyperparameters(unit).items():
        if name in priors:
            parts = {"prior": priors[name], "posterior": posterior}
            tables[name] = pd.concat(
                _quantiles(x.reshape(-1, 1), [of], fit.unit(name)) for of, x in parts.items()
            )
    return stacked(tables, "parameter")


@chart("Prior against posterior", each_fit(_before_and_after), tabs=("condition", "law"))
def prior_and_posterior(rows: pd.DataFrame, label: Labels) -> View:
    """Cumulative distributions before and after seeing the data. A steep step inside a gentle prior means
    that the data decide; a posterior that follows its prior, or sits in its far tail, depends on it.
    """
    panels, colours = [], {"prior": GREY, "posterior": law_colour(rows["law"].iloc[0])}
    for name, part in groups(rows, "parameter", "unit"):
        panels.append(new_panel(with_unit(*name), "probability below", height=165))
        for of, each in groups(part, "of"):
            panels[-1].line(each["value"], each["probability"], colours[of], series=of)
    return View(panels, 4)
