"""Figures of the evidence between growth laws."""

from collections.abc import Callable
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cellgrow.diagnostics.residuals import residuals
from cellgrow.figures.chart import Labels, chart, each_unit, groups, stacked
from cellgrow.figures.panel import Axis, Panel, View, density, in_a_row, new_panel, share_axis
from cellgrow.figures.study import Choice, NothingToDraw, Study
from cellgrow.figures.style import ALERT, GREY, INK, evenly, law_colour, nth_colour, nth_dash, with_unit

_MEASURED = "measured"
_MOST_BINS = 12
_MOST_POINTS = 5000

# From every row's size to two terms for each of some rows. A bin's value is the ratio of their sums.
type Terms = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class _AgeBins:
    """Some rows of one unit, binned by cell age."""

    def __init__(self, study: Study, unit: int, steps: bool) -> None:
        """The rows of whole cycles, unless these are few. With `steps`, those that have a next frame."""
        data, event = study.data, study.data["obs_event"]
        own = data["event_condition"] == unit
        whole = own & data["born"] & data["divided"]
        self.whole = bool(2 * whole.sum() >= own.sum())
        used, age = (whole if self.whole else own)[event], data["age"] / study.durations[event]
        self.rows = np.flatnonzero(used[1:] & (np.diff(event) == 0) if steps else used)
        age = (age[self.rows] + age[self.rows + 1]) / 2 if steps else age[self.rows]
        count = int(np.clip(np.median(np.diff(study.starts)[own]) // 2, 2, _MOST_BINS))
        self.bin = np.unique(np.minimum((age * count).astype(int), count - 1), return_inverse=True)[1]
        self.age = np.bincount(self.bin, age) / np.bincount(self.bin)
        self.event = event[self.rows]

    def ratio(self, above: np.ndarray, below: np.ndarray) -> np.ndarray:
        return np.bincount(self.bin, above) / np.bincount(self.bin, below)

    def measured(self, above: np.ndarray, below: np.ndarray) -> pd.DataFrame:
        """With a 95% interval from how the events differ, as an event's frames are not independent."""
        ratio = self.ratio(above, below)
        excess = pd.Series(above - ratio[self.bin] * below).groupby([self.bin, self.event]).sum()
        squares, events = ((excess**2).groupby(level=0).agg(how).to_numpy() for how in ("sum", "size"))
        degrees_of_freedom = np.where(events > 1, events - 1, np.nan)
        error = np.sqrt(squares * events / degrees_of_freedom) / np.bincount(self.bin, below)
        return self._rows(ratio, stdtrit(degrees_of_freedom, 0.975) * error)

    def predicted(self, terms: Terms, replicates: np.ndarray) -> pd.DataFrame:
        """A 95% prediction interval from the mean and sd, as a large fit stores few replicates."""
        values, count = np.array([self.ratio(*terms(sizes)) for sizes in replicates]), len(replicates)
        margin = stdtrit(count - 1, 0.975) * values.std(axis=0, ddof=1) * np.sqrt(1 + 1 / count)
        return self._rows(values.mean(axis=0), margin)

    def _rows(self, estimate: np.ndarray, margin: np.ndarray) -> pd.DataFrame:
        columns = {"relative_age": self.age, "whole_cycles": self.whole, "estimate": estimate}
        return pd.DataFrame(columns | {"low": estimate - margin, "high": estimate + margin})


def _rates_by_age(study: Study, unit: int) -> pd.DataFrame:
    bins = _AgeBins(study, unit, steps=True)
    before, after = bins.rows, bins.rows + 1
    step = study.data["age"][after] - study.data["age"][before]
    quantities: dict[str, Terms] = {
        "relative_rate": lambda size: (size[after] - size[before], step * (size[after] + size[before]) / 2),
        "absolute_rate": lambda size: (size[after] - size[before], step),
    }
    tables = {}
    for name, terms in quantities.items():
        sources = {
            fit.name: bins.predicted(terms, fit.draws("size", group="posterior_predictive"))
            for fit in study.fits
            if "posterior_predictive" in fit.tree.children
        }
        sources[_MEASURED] = bins.measured(*terms(study.data["size"]))
        tables[name.replace("_", " ")] = stacked(sources, "source").assign(unit=study.column_units[name])
    return stacked(tables, "quantity")


@chart("Measured rate against age, and each law's prediction", each_unit(_rates_by_age))
def rate_by_age(rows: pd.DataFrame, label: Labels) -> View:
    """How fast cells grew at each age, by differences between frames, over what each fitted law predicts.
    Bars and bands are 95% intervals. Exponential growth is level in the relative rate, and linear growth in
    the absolute. A stray first or last point more often shows how divisions were segmented.
    """
    return View([_by_age(part, name, "", 320) for name, part in groups(rows, "quantity")])


def _residuals_by_age(study: Study, choice: Choice) -> pd.DataFrame:
    study.require("posterior_predictive", unedited=True)
    curves = {fit: residuals(fit.tree)["fitted"].to_numpy() for fit in study.fits}

    def of_unit(study: Study, unit: int) -> pd.DataFrame:
        bins, tables = _AgeBins(study, unit, steps=False), {}
        for fit, curve in curves.items():

            def terms(size: np.ndarray, curve: np.ndarray = curve) -> tuple[np.ndarray, np.ndarray]:
                return size[bins.rows] - curve[bins.rows], np.ones(len(bins.rows))

            predicted = bins.predicted(terms, fit.draws("size", group="posterior_predictive"))
            sources = {fit.name: predicted, _MEASURED: bins.measured(*terms(study.data["size"]))}
            tables[fit.name] = stacked(sources, "source")
        return stacked(tables, "law").assign(unit=study.size_unit)

    return each_unit(of_unit)(study, choice)


@chart("Residuals against cell age", _residuals_by_age)
def residuals_by_age(rows: pd.DataFrame, label: Labels) -> View:
    """The mean of data minus fit at each age, over the 95% band that the law's own noise would give.
    A right law leaves the points in the band; a U means that growth speeds up more than the law allows.
    """
    panels = [_by_age(part, "mean residual", law, 250) for law, part in groups(rows, "law")]
    share_axis(panels, "y")
    return in_a_row(panels)


def _by_age(rows: pd.DataFrame, quantity: str, title: str, height: int) -> Panel:
    age = "cell age (0 birth, 1 division)" if rows["whole_cycles"].all() else "share of the event's duration"
    panel = Panel(Axis(age, (0, 1)), Axis(with_unit(quantity, rows["unit"].iloc[0])), title, height)
    for source, part in groups(rows, "source"):
        x, y, low, high = (part[name] for name in ("relative_age", "estimate", "low", "high"))
        if source == _MEASURED:
            panel.error_bars(x, low, high, INK, series=source, size=1)
            panel.points(x, y, INK, 7, series=source)
        else:
            panel.band(x, low, high, law_colour(source), series=source)
            panel.line(x, y, law_colour(source), series=source)
    return panel


def _gains(study: Study, unit: int) -> pd.DataFrame:
    if len(study.fits) < 2:
        problem = f"{study.name} has one law, and nothing to compare."
        raise NothingToDraw(problem, "Pass two or more laws' results.")
    study.require("log_likelihood")
    tables = []
    for first, second in combinations(study.fits, 2):
        one, two = (fit.loo.iloc[study.events_of(unit)] for fit in (first, second))
        columns = {"law": second.name, "rival": first.name, "event": two["event"]}
        columns |= {"elpd_gain": two["elpd"] - one["elpd"], "reliable": one["reliable"] & two["reliable"]}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


@chart("Which law predicts each event", each_unit(_gains))
def event_comparison(rows: pd.DataFrame, label: Labels) -> View:
    """Each event, left out of the fit, is predicted by two laws. Its dot has the colour of the better one,
    and its height is the gain in log probability (elpd). A sound verdict rests on many events, not a few.
    """
    panels = []
    for (law, rival), gains in groups(rows, "law", "rival"):
        gains = gains.sort_values("elpd_gain").assign(share=(np.arange(len(gains)) + 0.5) / len(gains))
        wins = int((gains["elpd_gain"] > 0).sum())
        title = f"{law} wins {wins:,}, {rival} {len(gains) - wins:,}"
        panel = new_panel("share of events, in order", f"elpd, {law} − {rival}", title, 290)
        panel.horizontal(0, GREY)
        doubtful, gains = gains[~gains["reliable"]], gains.iloc[evenly(len(gains), _MOST_POINTS)]
        for part, look in (
            (gains[gains["elpd_gain"] <= 0], {"colour": law_colour(rival), "series": f"favours {rival}"}),
            (gains[gains["elpd_gain"] > 0], {"colour": law_colour(law), "series": f"favours {law}"}),
            (doubtful, {"colour": ALERT, "series": "unreliable (Pareto k)", "marker": "x", "size": 9}),
        ):
            panel.points(
                part["share"], part["elpd_gain"], labels=part["event"].tolist(), are_events=True, **look
            )
        panels.append(panel)
    return in_a_row(panels)


def _gamma_draws(study: Study, unit: int) -> pd.DataFrame:
    shaped = [fit for fit in study.fits if fit.law.shaped]
    if not shaped:
        raise NothingToDraw(f"No result of {study.name} has a gamma.", 'Add "flexible" to [growth] laws.')
    return pd.DataFrame({"gamma": shaped[0].draws("gamma", unit)})


@chart("The flexible law's shape, gamma", each_unit(_gamma_draws), tabs=())
def gamma_posterior(rows: pd.DataFrame, label: Labels) -> View:
    """Where the whole cycle's growth lies from linear (0) through exponential (1) and beyond; bars are 95%
    intervals. A lag after birth or a pause at division also moves gamma, so read it with rate against age.
    """
    panel, conditions = new_panel("gamma", "density", height=240), groups(rows, "condition")
    tallest = max(density(part["gamma"])[1].max() for _, part in conditions)
    for n, (name, part) in enumerate(conditions):
        colour, series = (
            (nth_colour(n), name) if len(conditions) > 1 else (law_colour("flexible"), "flexible")
        )
        below = -0.04 * tallest * (n + 1)
        panel.add(
            "segments",
            part["gamma"].quantile([0.025, 0.975]).to_numpy()[:, None],
            [[below]] * 2,
            colour,
            series=series,
            size=4,
        )
        panel.histogram(*density(part["gamma"]), colour, series, dash=nth_dash(n))
    for value, (law, dash) in enumerate((("linear", "dashed"), ("exponential", "dotted"))):
        panel.vertical(value, law_colour(law), series=law, dash=dash, size=2)
    return View([panel])
