"""Figures of the growth model's parameters: events, cells, populations and noise."""

import numpy as np
from bokeh.models import ColumnDataSource, LayoutDOM
from bokeh.plotting import figure

from cellgrow.reporting.study import Fit, Results, one_study, spread
from cellgrow.reporting.style import (
    GREY,
    colour,
    grid,
    histogram,
    hover,
    keyed,
    law_key,
    panel,
    per_condition,
    per_fit,
    plain,
    small,
    titled,
)
from cellgrow.results.reader import fitted_conditions

_DASHES = ("solid", "dashed", "dotted")
_SHARES = np.linspace(0.002, 0.998, 61)
_MOST_CELLS = 500
_MOST_LABELLED = 3000
_MOST_BARS = 20_000


def event_estimates(results: Results, condition: str | None = None) -> LayoutDOM:
    """Each cross is one event: the 95% intervals of its first size a0 and its rate, meeting at the medians.
    Laws are overlaid only as relative rates at the first frame; a k in other units has its own panel too.
    """
    study = one_study(results)
    note = f"At most {_MOST_BARS:,} events a condition, evenly chosen."

    def draw(i: int) -> LayoutDOM:
        events, x = study.events_of(i), titled("a0", study.size_unit)
        events = events[spread(len(events), _MOST_BARS)]
        absolute = [fit for fit in study.fits if not fit.law.relative]
        title = f"relative rate (k / a0 for {', '.join(fit.name for fit in absolute)})" if absolute else ""
        panels = [panel(x, f"rate at the first frame (1/{study.time_unit})", title, 380)]
        for fit in study.fits:
            a0, k = fit.events["a0"][:, events], fit.events["k"][:, events]
            _crosses(panels[0], fit, a0, k if fit.law.relative else k / a0, study.data["event"][events])
            if fit in absolute:
                panels.append(panel(x, titled("k", fit.unit("k")), f"{fit.name} law, in its own unit", 380))
                _crosses(panels[-1], fit, a0, k, study.data["event"][events])
        return grid(panels, len(panels))

    cut = np.bincount(study.data["event_condition"]).max() > _MOST_BARS
    return per_condition(study, condition, draw, law_key(study), note * bool(cut))


def cell_means(results: Results, condition: str | None = None) -> LayoutDOM:
    """The posterior of each cell's mean first size and mean rate, as a cumulative curve (above) and as a
    histogram (below). Cells whose curves lie apart differ; rates in different units have separate panels.
    Where a law has a gamma, k is its rate at birth only.
    """
    study = one_study(results)
    level = "mu" if "mu_k" in study.tree["posterior"] else "pop"
    few = np.bincount(study.data["cell_condition"]).max() <= len(_DASHES)

    def draw(i: int) -> LayoutDOM:
        cells = np.flatnonzero(study.data["cell_condition"] == i)
        cells, columns = cells[spread(len(cells), _MOST_CELLS)], []
        for name, fits in [("a0", study.fits), *(("k", fits) for fits in study.by_rate_unit().values())]:
            columns.append(_pair(titled(f"{level}_{name}", fits[0].unit(name))))
            for fit in fits:
                draws = fit.draws(f"{level}_{name}", i)
                if level == "pop":
                    _distribution(columns[-1], fit, draws[:, None], [study.conditions[i]])
                else:
                    _distribution(columns[-1], fit, draws[:, cells], study.data["cell"][cells].tolist())
        return grid([pair[row] for row in (0, 1) for pair in columns], len(columns))

    key, note = (
        law_key(study),
        "A curve for each cell (point at it for the name); histograms of over three are pooled.",
    )
    if level == "pop":
        note = "Each cell has one event, so these are the population's means."
    elif few and len(study.conditions) == 1:
        key += [(f"cell {cell}", GREY, dash) for cell, dash in zip(study.data["cell"], _DASHES, strict=False)]
        note = ""
    elif few:
        note = "A line style for each cell; point at a curve for the name."
    elif np.bincount(study.data["cell_condition"]).max() > _MOST_CELLS:
        note += f" {_MOST_CELLS} cells, evenly chosen."
    return per_condition(study, condition, draw, key, note)


def noise_level(results: Results, condition: str | None = None) -> LayoutDOM:
    """The typical scatter of measurements about each law's curve and, if fitted, its correlation from frame
    to frame (rho). A law that misses the shape needs more noise, but that is a hint and not a test.
    """
    study = one_study(results)
    variables = study.tree["posterior"]
    names = ["mu_sigma" if "mu_sigma" in variables else "sigma", *["rho"] * ("rho" in variables)]

    def draw(i: int) -> LayoutDOM:
        pairs = [_pair(titled(name, study.fits[0].unit(name))) for name in names]
        for pair, name in zip(pairs, names, strict=True):
            for fit in study.fits:
                _distribution(pair, fit, fit.draws(name, i)[:, None], [fit.name])
        return grid([plot for pair in pairs for plot in pair], 2)

    return per_condition(study, condition, draw, law_key(study))


def condition_means(results: Results) -> LayoutDOM:
    """Each condition's mean first size and mean rate: the median, with its 50% and 95% intervals."""
    study = one_study(results)
    count, panels = len(study.conditions), []
    for name, fits in [("a0", study.fits), *(("k", fits) for fits in study.by_rate_unit().values())]:
        plot = panel(titled(f"mean {name}", fits[0].unit(name)), "", height=90 + min(40 * count, 900))
        for offset, fit in zip(np.arange(len(fits)) - (len(fits) - 1) / 2, fits, strict=True):
            draws = np.column_stack([each.mean_draws(name) for each in fitted_conditions(fit.tree)])
            low, lower, middle, upper, high = np.quantile(draws, [0.025, 0.25, 0.5, 0.75, 0.975], axis=0)
            y, shade = -np.arange(count) - 0.2 * offset, colour(fit.name)
            plot.segment(low, y, high, y, color=shade, line_width=1.5)
            plot.segment(lower, y, upper, y, color=shade, line_width=4)
            plot.scatter(middle, y, size=7, color=shade)
        plot.y_range.update(start=0.5 - count, end=0.5)
        plot.yaxis.ticker = [-i for i in range(count)]
        plot.yaxis.major_label_overrides = {-i: plain(label) for i, label in enumerate(study.conditions)}
        panels.append(plot)
    return keyed(study, grid(panels, len(panels)), law_key(study))


def prior_and_posterior(results: Results, condition: str | None = None) -> LayoutDOM:
    """Cumulative distributions before (grey) and after seeing the data. A steep step inside a gentle prior
    means that the data decide; a posterior that follows its prior, or sits in its far tail, depends on it.
    """
    study = one_study(results)

    def draw(fit: Fit, i: int) -> LayoutDOM:
        before, panels = fit.upper(i, "prior"), []
        for name, after in fit.upper(i).items():
            plot = panel(titled(name, fit.unit(name)), "", height=150)
            xs = [small(np.quantile(draws, _SHARES)) for draws in (before[name], after)]
            plot.multi_line(xs, [small(_SHARES)] * 2, color=[GREY, colour(fit.name)], line_width=2)
            panels.append(plot)
        for plot in panels[::3]:
            plot.yaxis.axis_label = "probability below"
        return grid(panels, 3)

    return per_fit(study, condition, draw, [("prior", GREY, "line"), *law_key(study)])


def _crosses(plot: figure, fit: Fit, a0: np.ndarray, rate: np.ndarray, labels: np.ndarray) -> None:
    columns = {}
    for name, draws in (("x", a0), ("y", rate)):
        ordered = np.sort(np.ascontiguousarray(draws.T))
        for end, share in (("0", 0.025), ("", 0.5), ("1", 0.975)):
            columns[name + end] = small(ordered[:, round(share * (len(draws) - 1))])
    source, alpha = ColumnDataSource(columns), float(np.clip(6 / np.sqrt(len(labels)), 0.05, 0.7))
    for ends in (("x0", "y", "x1", "y"), ("x", "y0", "x", "y1")):
        plot.segment(*ends, source=source, color=colour(fit.name), alpha=alpha)
    if len(labels) <= _MOST_LABELLED:
        source.data["event"] = labels.tolist()
        dots = plot.scatter("x", "y", source=source, size=4, color=colour(fit.name), line_color=None)
        hover(plot, dots, event="@event")


def _pair(label: str) -> tuple[figure, figure]:
    cumulative = panel(label, "probability below", height=200)
    return cumulative, panel(label, "density", height=200, x_range=cumulative.x_range)


def _distribution(pair: tuple[figure, figure], fit: Fit, draws: np.ndarray, labels: list[str]) -> None:
    """The ECDF and the histogram of each column of draws; of many, thin ECDFs and one histogram."""
    shade, few = colour(fit.name), len(labels) <= len(_DASHES)
    curves = {"x": list(small(np.quantile(draws, _SHARES, axis=0)).T), "y": [small(_SHARES)] * len(labels)}
    curves |= {"label": labels, "dash": list(_DASHES[: len(labels)]) if few else ["solid"] * len(labels)}
    look = {"line_width": 2} if few else {"alpha": max(2 / np.sqrt(len(labels) + 4), 0.15)}
    lines = pair[0].multi_line(
        "x", "y", source=ColumnDataSource(curves), color=shade, line_dash="dash", **look
    )
    hover(pair[0], lines, of="@label")
    for values, dash in zip(draws.T if few else [draws.ravel()], _DASHES, strict=False):
        histogram(pair[1], values, shade, 28, line_dash=dash)
