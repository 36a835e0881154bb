"""Figures of the egg-area model."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from contourpy import contour_generator

from cellgrow.figures.chart import Labels, chart, each_unit, groups, stacked
from cellgrow.figures.panel import Look, Panel, View, new_panel, share_axis, staircase
from cellgrow.figures.study import Choice, Study
from cellgrow.figures.style import ALERT, EGG, INK, evenly, nth_colour, with_unit
from cellgrow.models.egg_grid import Grid, posterior_grid
from cellgrow.models.priors import Prior, parse_prior
from cellgrow.results.reader import grouping

STRENGTHS = {"broad": EGG, "sharp": "#b35806"}

_REGIONS = (0.95, 0.8, 0.5)
_RING_POINTS = 90
_DATA_SETS = 50
_MOST_OVERLAID = 4
_MOST_PANELS = 24
_MOST_DRAWS = 1000


def priors_of(study: Study) -> dict[str, Prior]:
    texts = study.fits[0].provenance.priors["all"]
    return {"mu": parse_prior(texts["mu"]), "sigma": parse_prior(texts["sigma"], lower=0)}


def spelled(priors: Mapping[str, Prior]) -> str:
    return f"mu ~ {priors['mu']}, sigma ~ {priors['sigma']} above 0"


def sizes_of(study: Study, unit: int) -> np.ndarray:
    return study.data["size"][study.data["obs_group"] == unit]


def _of_groups(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    return table.assign(grouped_by=grouping(study.tree))


def _named(rows: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [(f"{part['grouped_by'].iloc[0]} = {name}", part) for name, part in groups(rows, "group")]


def prior_densities(study: Study, pairs: Mapping[str, Mapping[str, Prior]]) -> pd.DataFrame:
    tables = []
    for strength, pair in pairs.items():
        for name, prior in pair.items():
            x = np.linspace(*prior.quantile(np.array([0.0005, 0.9995])), 200)
            log = prior.log_density(x)
            columns = {"priors": strength, "spelled": spelled(pair), "parameter": name, "value": x}
            columns |= {"unit": study.size_unit, "relative_density": np.exp(log - log.max())}
            tables.append(pd.DataFrame(columns))
    return pd.concat(tables, ignore_index=True)


def density_panels(rows: pd.DataFrame) -> View:
    panels = []
    for name, part in groups(rows, "parameter", "unit"):
        panels.append(new_panel(with_unit(*name), "prior density / its peak", height=220))
        for (strength, words), each in groups(part, "priors", "spelled"):
            look = {"colour": STRENGTHS[strength], "series": words}
            panels[-1].band(each["value"], np.zeros(len(each)), each["relative_density"], alpha=0.15, **look)
            panels[-1].line(each["value"], each["relative_density"], **look)
    return View(panels)


def _prior_densities(study: Study, choice: Choice) -> pd.DataFrame:
    return prior_densities(study, {"broad": priors_of(study)})


@chart("Prior densities", _prior_densities, (), "egg_area", fitted=False)
def egg_priors(rows: pd.DataFrame, label: Labels) -> View:
    """What was believed of the mean size (mu) and of the spread between eggs (sigma) before seeing any."""
    return density_panels(rows)


def _prior_data_sets(study: Study, unit: int) -> pd.DataFrame:
    in_group = study.data["obs_group"] == unit
    predicted = study.fits[0].draws("size", group="prior_predictive")[:_DATA_SETS, in_group]
    sets = {f"prior {n + 1}": sizes for n, sizes in enumerate(predicted)}
    sets["measured"] = sizes_of(study, unit)
    return _of_groups(stacked({name: pd.DataFrame({"size": x}) for name, x in sets.items()}, "source"), study)


@chart("Eggs that the priors predict", each_unit(_prior_data_sets), (), "egg_area", fitted=False)
def egg_prior_predictive(rows: pd.DataFrame, label: Labels) -> View:
    """Each thin line is the cumulative distribution (ECDF) of a data set of the real size, drawn from the
    priors alone. Sound priors surround the measured eggs and seldom reach the impossible sizes left of zero.
    """
    panels = []
    for name, part in _named(rows)[:_MOST_PANELS]:
        curves = {source: staircase(each["size"], 60) for source, each in groups(part, "source")}
        panel, measured = new_panel(label("size"), "share of eggs below", name, 300), curves.pop("measured")
        look = {"alpha": 0.3, "size": 1, "series": f"{len(curves)} data sets from the priors"}
        xs, ys = zip(*curves.values(), strict=True)
        panel.add("lines", xs, ys, EGG, **look)
        panel.vertical(0, ALERT, dash="dashed", series="zero")
        panel.line(*measured, INK, 2.5, series="measured")
        panels.append(panel)
    return _side_by_side(panels, rows)


def _predicted_ecdf(study: Study, unit: int) -> pd.DataFrame:
    predicted = study.fits[0].draws("size", group="posterior_predictive")[:, study.data["obs_group"] == unit]
    ends = {"low": 0.025, "lower_quartile": 0.25, "upper_quartile": 0.75, "high": 0.975}
    limits = np.quantile(np.sort(predicted, axis=1), list(ends.values()), axis=0)
    columns = {"size": np.sort(sizes_of(study, unit)), **dict(zip(ends, limits, strict=True))}
    return _of_groups(pd.DataFrame(columns), study)


@chart("The eggs, and what the fit predicts", each_unit(_predicted_ecdf), (), "egg_area")
def egg_predictive(rows: pd.DataFrame, label: Labels) -> View:
    """Lines are the measured eggs' cumulative distributions (ECDFs), and bands hold 50% and 95% of those
    simulated from the fit. If a normal distribution describes the eggs, a line stays mostly within its bands.
    """
    named = _named(rows)[:_MOST_PANELS]
    panels: list[Panel] = []
    for n, (name, part) in enumerate(named):
        overlaid = len(named) <= _MOST_OVERLAID
        if not overlaid or not panels:
            panels.append(new_panel(label("size"), "share of eggs below", "" if overlaid else name, 320))
        look: Look = {"colour": nth_colour(n), "series": f"{name} (n = {len(part):,})"}
        for low, high in (("low", "high"), ("lower_quartile", "upper_quartile")):
            (left, y), (right, _) = staircase(part[low]), staircase(part[high])
            panels[-1].add(
                "areas", [np.append(left, right[::-1])], [np.append(y, y[::-1])], alpha=0.2, **look
            )
        panels[-1].line(*staircase(part["size"]), **look)
    share_axis(panels, "x")
    return _side_by_side(panels, rows)


def regions(posterior: Grid) -> pd.DataFrame:
    """The outlines of the highest-density regions, each with the probability that it holds."""
    tracer = contour_generator(posterior.mu, posterior.sigma, posterior.density, fill_type="OuterOffset")
    rings = [
        (share, points[evenly(offsets[1], _RING_POINTS)])
        for share, level in zip(_REGIONS, posterior.levels(_REGIONS), strict=True)
        for points, offsets in zip(*tracer.filled(level, np.inf), strict=True)
    ]
    return pd.concat(
        pd.DataFrame({"probability": share, "ring": n, "mu": ring[:, 0], "sigma": ring[:, 1]})
        for n, (share, ring) in enumerate(rings)
    )


def draw_regions(panel: Panel, rows: pd.DataFrame, colour: str, series: str) -> None:
    xs, ys = ([ring[name] for _, ring in groups(rows, "ring")] for name in ("mu", "sigma"))
    panel.add("lines", xs, ys, colour, series=series, size=1)
    panel.add("areas", xs, ys, colour, series=series, alpha=0.2)


def _exact_and_sampled(study: Study, unit: int) -> pd.DataFrame:
    draws = pd.DataFrame({name: study.fits[0].draws(name)[:, unit] for name in ("mu", "sigma")})
    exact = regions(posterior_grid(sizes_of(study, unit), priors_of(study)))
    return _of_groups(
        stacked({"exact": exact, "Stan": draws.iloc[evenly(len(draws), _MOST_DRAWS)]}, "source"), study
    )


@chart("The exact posterior, and Stan's draws", each_unit(_exact_and_sampled), (), "egg_area")
def egg_posterior(rows: pd.DataFrame, label: Labels) -> View:
    """The contours enclose the most probable 50%, 80% and 95% of the exact posterior, computed on a grid
    with no sampling. Stan's draws should fill them in those proportions.
    """
    panels = []
    for name, part in _named(rows)[:_MOST_PANELS]:
        panel, sources = new_panel(label("mu"), label("sigma"), name, 340), dict(groups(part, "source"))
        draw_regions(panel, sources["exact"], EGG, "exact posterior")
        panel.points(
            sources["Stan"]["mu"], sources["Stan"]["sigma"], INK, 2.5, alpha=0.4, series="Stan's draws"
        )
        panels.append(panel)
    return _side_by_side(panels, rows)


def _side_by_side(panels: list[Panel], rows: pd.DataFrame) -> View:
    note = ""
    if (count := rows["group"].nunique()) > _MOST_PANELS:
        note = f"The first {_MOST_PANELS} of {count} groups; this figure's function takes group= for another."
    return View(panels, 2 if len(panels) in (1, 2, 4) else 3, note)
