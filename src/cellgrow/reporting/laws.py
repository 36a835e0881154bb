"""Figures of the evidence between growth laws."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from bokeh.models import ColumnDataSource, Label, LayoutDOM
from bokeh.plotting import figure
from scipy.special import stdtrit

from cellgrow.analysis.loo import pointwise_loo
from cellgrow.diagnostics.residuals import residuals
from cellgrow.errors import InputError
from cellgrow.reporting.study import Results, Study, one_study
from cellgrow.reporting.style import (
    ALERT,
    GREY,
    INK,
    colour,
    grid,
    histogram,
    hover,
    law_key,
    panel,
    per_condition,
    small,
    titled,
)

_AGE = "cell age (0 birth, 1 division)"
_MOST_BINS = 12

type Statistic = Callable[[np.ndarray], np.ndarray]  # from every row's size to a value per age


def rate_by_age(results: Results, condition: str | None = None) -> LayoutDOM:
    """How fast cells grew at each age, over what each fitted law predicts (95% bands). Exponential growth is
    level on the left and linear growth is level on the right; points outside a band count against that law.
    A stray first or last point more often shows how divisions were segmented.
    """
    study = one_study(results)
    data = study.data
    replicates = [fit.draws("size", group="posterior_predictive") for fit in study.fits]

    def draw(i: int) -> LayoutDOM:
        used, age, label = _ages(study, i)
        rows = np.flatnonzero(used[1:] & (np.diff(data["obs_event"]) == 0))
        middle = (age[rows] + age[rows + 1]) / 2
        step, total = data["age"][rows + 1] - data["age"][rows], _summer(study, i, middle)
        x = total(middle) / total(np.ones(len(rows)))

        def absolute(size: np.ndarray) -> np.ndarray:
            return total(size[rows + 1] - size[rows]) / total(step)

        def relative(size: np.ndarray) -> np.ndarray:
            return total(size[rows + 1] - size[rows]) / total(step * (size[rows + 1] + size[rows]) / 2)

        panels = []
        for statistic, unit in ((relative, "1"), (absolute, study.size_unit)):
            y = f"{statistic.__name__} rate ({unit}/{study.time_unit})"
            plot = panel(label, y, height=320, x_range=(0, 1))
            for fit, sizes in zip(study.fits, replicates, strict=True):
                _predicted(plot, x, statistic, sizes, colour(fit.name))
            _measured(plot, x, statistic(data["size"]))
            panels.append(plot)
        return grid(panels, 2)

    return per_condition(study, condition, draw, [("measured", INK, "dot"), *law_key(study)])


def residuals_by_age(results: Results, condition: str | None = None) -> LayoutDOM:
    """The mean of data minus fit at each age, over the 95% band that the law's own noise would give.
    A right law leaves the points in the band; a U means that growth speeds up more than the law allows.
    """
    study = one_study(results)
    fitted = [residuals(fit.tree)["fitted"].to_numpy() for fit in study.fits]

    def draw(i: int) -> LayoutDOM:
        used, age, label = _ages(study, i)
        total, panels = _summer(study, i, age[used]), []

        def mean(values: np.ndarray) -> np.ndarray:
            return total(values[used]) / total(np.ones(used.sum()))

        for fit, curve in zip(study.fits, fitted, strict=True):
            plot = panel(label, titled("mean residual", study.size_unit), fit.name, 250, x_range=(0, 1))
            replicates = fit.draws("size", group="posterior_predictive")
            _predicted(plot, mean(age), mean, replicates - curve, colour(fit.name))
            _measured(plot, mean(age), mean(study.data["size"] - curve))
            panels.append(plot)
            plot.y_range = panels[0].y_range
        return grid(panels, min(max(len(panels), 2), 3))

    return per_condition(study, condition, draw, [("measured", INK, "dot"), *law_key(study)])


def event_comparison(results: Results, condition: str | None = None) -> LayoutDOM:
    """Each event, left out of the fit, is predicted by two laws. Its dot has the colour of the better one,
    and its height is the gain in log probability (elpd). A sound verdict rests on many events, not a few.
    """
    study = one_study(results)
    if len(study.fits) < 2:
        raise InputError(
            f"{study.name} has one law, and nothing to compare.", "Pass two or more laws' results."
        )
    loo = {fit.name: pointwise_loo(fit.tree) for fit in study.fits}

    def draw(i: int) -> LayoutDOM:
        panels = []
        for first, second in combinations(loo, 2):
            one, two = (loo[law].iloc[study.events_of(i)] for law in (first, second))
            gains = two.assign(gain=two["elpd"] - one["elpd"], reliable=one["reliable"] & two["reliable"])
            gains = gains.sort_values("gain").assign(share=(np.arange(len(gains)) + 0.5) / len(gains))
            ahead = gains["gain"] > 0
            title = f"{second} wins {ahead.sum():,}, {first} {(~ahead).sum():,}"
            plot = panel("share of events, in order", f"elpd, {second} − {first}", title, 290)
            plot.hspan([0], color=GREY)
            for law, part in ((first, gains[~ahead]), (second, gains[ahead])):
                columns = {
                    "x": small(part["share"]),
                    "y": small(part["gain"]),
                    "event": part["event"].tolist(),
                }
                dots = plot.scatter("x", "y", source=ColumnDataSource(columns), size=4, color=colour(law))
                hover(plot, dots, event="@event", difference="@y{0.0}")
            doubtful = gains[~gains["reliable"]]
            plot.scatter(small(doubtful["share"]), small(doubtful["gain"]), marker="x", size=9, color=ALERT)
            panels.append(plot)
        return grid(panels, min(max(len(panels), 2), 3))

    key = [(f"favours {law}", colour(law), "dot") for law in loo]
    return per_condition(study, condition, draw, [*key, ("unreliable (Pareto k)", ALERT, "cross")])


def gamma_posterior(results: Results, condition: str | None = None) -> LayoutDOM:
    """Where growth lies from linear (0) through exponential (1) and beyond; the bar is the 95% interval.
    If it covers neither mark, neither law is exactly right, whichever wins the comparison.
    """
    study = one_study(results)
    shaped = [fit for fit in study.fits if fit.law.shaped]
    if not shaped:
        raise InputError(f"No result of {study.name} has a gamma.", 'Add "flexible" to [growth] laws.')

    def draw(i: int) -> LayoutDOM:
        every = np.concatenate([[-0.3, 1.3], *(np.quantile(fit.draws("gamma", i), [0, 1]) for fit in shaped)])
        plot = panel("gamma", "density", height=220, x_range=(every.min() - 0.1, every.max() + 0.1))
        for fit in shaped:
            histogram(plot, fit.draws("gamma", i), colour(fit.name))
            low, high = np.quantile(fit.draws("gamma", i), [0.025, 0.975])
            plot.segment([low], [0], [high], [0], color=INK, line_width=7)
        for value, law in enumerate(("linear", "exponential")):
            plot.vspan([value], color=colour(law), line_dash="dashed", line_width=2)
            plot.add_layout(
                Label(x=value, y=150, y_units="screen", x_offset=6, text=law, text_font_size="12px")
            )
        return plot

    return per_condition(study, condition, draw, [(fit.name, colour(fit.name), "line") for fit in shaped])


def _ages(study: Study, condition: int) -> tuple[np.ndarray, np.ndarray, str]:
    """The rows to use (whole cycles, unless these are few), each row's age from 0 to 1, and its label."""
    data = study.data
    own = data["event_condition"] == condition
    whole = own & data["born"] & data["divided"]
    used, label = (whole, _AGE) if 2 * whole.sum() >= own.sum() else (own, "share of the event's duration")
    return used[data["obs_event"]], data["age"] / study.durations[data["obs_event"]], label


def _summer(study: Study, condition: int, age: np.ndarray) -> Statistic:
    """Sums values by bins of these ages, leaving out empty bins."""
    count = int(np.clip(np.median(np.diff(study.starts)[study.events_of(condition)]) // 2, 2, _MOST_BINS))
    bins = np.unique(np.minimum((age * count).astype(int), count - 1), return_inverse=True)[1]
    return lambda values: np.bincount(bins, values)


def _predicted(plot: figure, x: np.ndarray, statistic: Statistic, replicates: np.ndarray, shade: str) -> None:
    """A prediction interval from the mean and sd, as a large fit stores few replicates."""
    values, n = np.array([statistic(sizes) for sizes in replicates]), len(replicates)
    mean, margin = (
        values.mean(axis=0),
        stdtrit(n - 1, 0.975) * values.std(axis=0, ddof=1) * np.sqrt(1 + 1 / n),
    )
    plot.varea(x, mean - margin, mean + margin, color=shade, alpha=0.2)
    plot.line(x, mean, color=shade, line_width=2)


def _measured(plot: figure, x: np.ndarray, y: np.ndarray) -> None:
    plot.line(x, y, color=INK, line_width=0.8)
    plot.scatter(x, y, size=7, color=INK)
