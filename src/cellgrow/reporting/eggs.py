"""Figures of the egg-area model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from bokeh.models import LayoutDOM, Range1d
from bokeh.plotting import figure
from contourpy import contour_generator

from cellgrow.models.egg_grid import Grid, posterior_grid, sharpened
from cellgrow.models.priors import Prior
from cellgrow.reporting.priors import impossible_shares, priors_of
from cellgrow.reporting.study import Results, Study, one_study, spread
from cellgrow.reporting.style import (
    ALERT,
    EGG,
    GREY,
    INK,
    chosen,
    grid,
    keyed,
    panel,
    small,
    staircase,
    titled,
)

SAMPLE_SIZES = (0, 1, 10, 20, 30, 40, 50, 500, 5000)  # and the group's own
_SHARES = (0.95, 0.8, 0.5)
_DATA_SETS = 50
_MOST_GROUPS = 12
_STRENGTHS = {"broad": EGG, "sharp": "#b35806"}


@dataclass(frozen=True)
class Shrinkage:
    group: str
    sizes: np.ndarray
    priors: dict[str, dict[str, Prior]]
    grids: dict[tuple[str, int], Grid]  # by the priors' strength and the number of eggs

    def table(self) -> pd.DataFrame:
        rows = [(*key, *each.moments("mu"), *each.moments("sigma")) for key, each in self.grids.items()]
        return pd.DataFrame(rows, columns=["priors", "eggs", "mu", "mu_sd", "sigma", "sigma_sd"])


@lru_cache(maxsize=1)
def shrink(study: Study, group: str | None = None) -> Shrinkage:
    """Posteriors for ever more of one group's eggs: all of them in random order, then with replacement."""
    position = (
        int(np.bincount(study.data["obs_group"]).argmax()) if group is None else chosen(study, group)[0][0]
    )
    sizes = _sizes(study, position)
    rng = np.random.default_rng(study.fits[0].provenance.config["sampler"]["seed"])
    pool = np.append(rng.permutation(sizes), rng.choice(sizes, max(SAMPLE_SIZES)))
    priors = {"broad": priors_of(study), "sharp": sharpened(priors_of(study))}
    grids = {
        (strength, count): posterior_grid(pool[:count], pair)
        for strength, pair in priors.items()
        for count in sorted({*SAMPLE_SIZES, len(sizes)})
    }
    return Shrinkage(study.conditions[position], sizes, priors, grids)


def egg_priors(results: Results) -> LayoutDOM:
    """What was believed of the mean size (mu) and of the spread between eggs (sigma) before seeing any."""
    study = one_study(results, "egg_area", fitted=False)
    priors = priors_of(study)
    return keyed(study, _densities(study, {"broad": priors}), [(spelled(priors), EGG, "line")])


def egg_prior_predictive(results: Results, group: str | None = None) -> LayoutDOM:
    """Each thin line is the cumulative distribution (ECDF) of a data set of the real size, drawn from the
    priors alone. Sound priors surround the measured eggs and seldom reach the impossible sizes left of zero.
    """
    study = one_study(results, "egg_area", fitted=False)
    predicted = study.fits[0].draws("size", group="prior_predictive")
    positions, note = chosen(study, group, _MOST_GROUPS)
    panels = []
    for i in positions:
        plot = _ecdf_panel(study, i)
        xs, ys = zip(*map(staircase, predicted[:_DATA_SETS, study.data["obs_group"] == i]), strict=True)
        plot.multi_line(list(xs), list(ys), color=EGG, alpha=0.3)
        plot.vspan([0], color=ALERT, line_dash="dashed")
        plot.line(*staircase(_sizes(study, i)), color=INK, line_width=2.5)
        panels.append(plot)
    key = [
        (f"{min(len(predicted), _DATA_SETS)} data sets from the priors", EGG, "line"),
        ("measured", INK, "line"),
    ]
    share = impossible_shares(study).query("quantity == 'size'")["share"].iloc[0]
    note = f"{share:.2%} of predicted sizes are zero or negative. {note}"
    return keyed(study, _side_by_side(panels), [*key, ("zero", ALERT, "dashed")], note)


def egg_predictive(results: Results, group: str | None = None) -> LayoutDOM:
    """The measured eggs' cumulative distribution (ECDF), inside those of data sets simulated from the fit.
    If a normal distribution describes the eggs, the line stays mostly within the bands.
    """
    study = one_study(results, "egg_area")
    predicted = study.fits[0].draws("size", group="posterior_predictive")
    positions, note = chosen(study, group, _MOST_GROUPS)
    panels = []
    for i in positions:
        plot, ordered = _ecdf_panel(study, i), np.sort(predicted[:, study.data["obs_group"] == i], axis=1)
        for share in (0.95, 0.5):
            (left, y), (right, _) = map(
                staircase, np.quantile(ordered, [0.5 - share / 2, 0.5 + share / 2], 0)
            )
            plot.harea(left, right, y, color=EGG, alpha=0.22)
        plot.line(*staircase(_sizes(study, i)), color=INK, line_width=2)
        panels.append(plot)
    for plot in panels[1:]:
        plot.x_range = panels[0].x_range
    key = [("measured", INK, "line"), ("50% and 95% of simulated data sets", f"{EGG}66", "band")]
    return keyed(study, _side_by_side(panels), key, note)


def egg_posterior(results: Results, group: str | None = None) -> LayoutDOM:
    """The contours enclose the most probable 50%, 80% and 95% of the exact posterior, computed on a grid
    with no sampling. Stan's draws should fill them in those proportions.
    """
    study = one_study(results, "egg_area")
    mu, sigma = (study.fits[0].draws(name) for name in ("mu", "sigma"))
    positions, note = chosen(study, group, _MOST_GROUPS)
    some, panels = spread(len(mu), 1000), []
    for i in positions:
        plot = panel(
            titled("mu", study.size_unit), titled("sigma", study.size_unit), study.conditions[i], 340
        )
        _contours(plot, posterior_grid(_sizes(study, i), priors_of(study)), EGG)
        plot.scatter(
            small(mu[some, i]), small(sigma[some, i]), size=2.5, color=INK, alpha=0.4, line_color=None
        )
        panels.append(plot)
    key = [("exact posterior", f"{EGG}66", "band"), (f"{len(some):,} of Stan's draws", INK, "dot")]
    return keyed(study, _side_by_side(panels), key, note)


def shrinkage_priors(results: Results) -> LayoutDOM:
    """The config's priors (broad) and an overconfident pair (sharp), each scaled to its own peak."""
    study = one_study(results, "egg_area", fitted=False)
    priors = {"broad": priors_of(study), "sharp": sharpened(priors_of(study))}
    key = [(f"{name}: {spelled(pair)}", _STRENGTHS[name], "line") for name, pair in priors.items()]
    return keyed(study, _densities(study, priors), key)


def shrinkage(results: Results, group: str | None = None) -> LayoutDOM:
    """The 50%, 80% and 95% regions of the posterior as eggs are added, on common axes from 10 eggs on.
    Broad priors soon give way to the data; sharp ones that are wrong stay confidently wrong for far longer.
    """
    study = one_study(results, "egg_area", fitted=False)
    found = shrink(study, group)
    counts = sorted({count for _, count in found.grids})
    measured = np.array([found.sizes.mean(), found.sizes.std()])
    panels, corners = {}, {False: [measured], True: [measured]}
    for (strength, count), each in found.grids.items():
        title = f"{strength}, {count:,} egg{'s' * (count > 1)}" if count else f"{strength} prior"
        plot = panel(titled("mu", study.size_unit), titled("sigma", study.size_unit), title, 190)
        corners[count >= 10] += _contours(plot, each, _STRENGTHS[strength])
        plot.vspan(measured[:1], color=GREY, line_dash="dashed", level="underlay")
        plot.hspan(measured[1:], color=GREY, line_dash="dashed", level="underlay")
        plot.xaxis.ticker.desired_num_ticks = 3
        panels[strength, count] = plot
    for (_, count), plot in panels.items():
        low, high = np.min(corners[count >= 10], axis=0), np.max(corners[count >= 10], axis=0)
        plot.x_range, plot.y_range = map(Range1d, low - (high - low) / 20, high + (high - low) / 20)
    ordered = [panels[name, n] for part in (counts[:5], counts[5:]) for name in _STRENGTHS for n in part]
    key = [(f"{name} priors", shade, "band") for name, shade in _STRENGTHS.items()]
    note = f"Group {found.group}; beyond its {len(found.sizes):,} eggs, they are resampled with replacement."
    rows = [grid(ordered[:10], 5), grid(ordered[10:], len(counts) - 5)]
    return keyed(study, grid(rows, 1), [*key, ("mean and sd of the measured eggs", GREY, "dashed")], note)


def _sizes(study: Study, group: int) -> np.ndarray:
    return study.data["size"][study.data["obs_group"] == group]


def spelled(priors: Mapping[str, Prior]) -> str:
    return f"mu ~ {priors['mu']}, sigma ~ {priors['sigma']} above 0"


def _side_by_side(panels: Sequence[figure]) -> LayoutDOM:
    return grid(panels, 2 if len(panels) in (1, 2, 4) else 3)


def _ecdf_panel(study: Study, group: int) -> figure:
    title = f"{study.conditions[group]} (n = {len(_sizes(study, group)):,})"
    return panel(titled("size", study.size_unit), "share of eggs below", title, 300)


def _densities(study: Study, pairs: Mapping[str, Mapping[str, Prior]]) -> LayoutDOM:
    panels = []
    for name in ("mu", "sigma"):
        plot = panel(titled(name, study.size_unit), "prior density / its peak", height=220)
        for strength, pair in pairs.items():
            x = np.linspace(*pair[name].quantile(np.array([0.0005, 0.9995])), 300)
            log = pair[name].log_density(x)
            y = small(np.exp(log - log.max()))
            plot.varea(x, 0, y, color=_STRENGTHS[strength], alpha=0.15)
            plot.line(x, y, color=_STRENGTHS[strength], line_width=2)
        plot.y_range.start = 0
        panels.append(plot)
    return grid(panels, 2)


def _contours(plot: figure, posterior: Grid, shade: str) -> list[np.ndarray]:
    """Draw the highest-density regions, and give the corners of a box around them."""
    tracer = contour_generator(posterior.mu, posterior.sigma, posterior.density, fill_type="OuterOffset")
    rings = [
        points[: offsets[1]]
        for level in posterior.levels(_SHARES)
        for points, offsets in zip(*tracer.filled(level, np.inf), strict=True)
    ]
    xs, ys = ([small(ring[:, axis]) for ring in rings] for axis in (0, 1))
    plot.patches(xs, ys, color=shade, fill_alpha=0.2, line_width=1)
    return [np.vstack(rings).min(axis=0), np.vstack(rings).max(axis=0)]
