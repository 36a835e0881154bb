"""Figures of how the sampler behaved, and of calibration runs."""

import os
from collections.abc import Mapping

import arviz_plots
import numpy as np
import xarray as xr
from bokeh.models import LayoutDOM
from scipy import stats

from cellgrow.errors import InputError
from cellgrow.reporting.priors import against_scales, axis_type
from cellgrow.reporting.study import Fit, Results, Study, one_study, spread
from cellgrow.reporting.style import (
    ALERT,
    FAINT,
    GREY,
    colour,
    grid,
    keyed,
    panel,
    per_fit,
    plain,
    small,
    styled,
    titled,
)
from cellgrow.workflows.calibrate import FALSE_ALARMS, read_calibration

_CHAINS = ("#332288", "#88ccee", "#aa4499", "#999933")  # Tol's; none is a law's
_MOST_DRAWS = 1000  # a chain, in a trace
_MOST_DIVERGENT = 300
_RANK_BINS = 20


def traces(results: Results, condition: str | None = None) -> LayoutDOM:
    """Each chain's draws in order. Chains that have mixed overlap in one flat, fuzzy band, with no drift and
    no long pauses; ticks below the band mark divergences.
    """
    study = one_study(results, None)

    def draw(fit: Fit, i: int) -> LayoutDOM:
        draws = _parameters(study, fit, i)
        chains, length = fit.diverging.shape
        some = spread(length, _MOST_DRAWS)
        tree = _for_arviz(
            {name: x[:, some] for name, x in draws.items()},
            np.logical_or.reduceat(fit.diverging, some, axis=1),
            some,
        )
        visuals = {"trace": {"width": 0.6, "alpha": 0.7}, "divergence": {"color": ALERT, "size": 12}}
        plots = arviz_plots.plot_trace(
            tree,
            backend="bokeh",
            color=_chain_colours(chains),
            visuals=visuals | dict.fromkeys(("title", "xlabel", "ticklabels"), False),
        ).viz["plot"]
        panels = [
            styled(plots[f"v{n}"].item(), "draw", "", 160, _named(fit, name)) for n, name in enumerate(draws)
        ]
        return grid(panels, min(len(panels), 3))

    return per_fit(study, condition, draw, [*_chain_key(study), ("divergence", ALERT, "tick")], _count(study))


def ranks(results: Results, condition: str | None = None) -> LayoutDOM:
    """All draws are ranked together, and each line counts one chain's ranks, relative to an even share.
    Chains that agree wander about 1; a chain that explored elsewhere slopes, or piles up at an end.
    """
    study = one_study(results, None)

    def draw(fit: Fit, i: int) -> LayoutDOM:
        panels, edges = [], np.linspace(0, 1, _RANK_BINS + 1)
        for name, x in _parameters(study, fit, i).items():
            share = (stats.rankdata(x).reshape(x.shape) - 0.5) / x.size
            counts = [np.histogram(chain, edges)[0] * _RANK_BINS / len(chain) for chain in share]
            plot = panel("rank / draws", "", name, 150, y_range=(0, max(2, 1.05 * np.max(counts))))
            xs, ys = [small(np.repeat(edges, 2)[1:-1])] * len(x), [small(np.repeat(y, 2)) for y in counts]
            plot.multi_line(xs, ys, color=_chain_colours(len(x)), line_width=1.3)
            panels.append(plot)
        for plot in panels[::4]:
            plot.yaxis.axis_label = "count / even"
        return grid(panels, min(len(panels), 4))

    return per_fit(study, condition, draw, _chain_key(study))


def parallel_coordinates(results: Results, condition: str | None = None) -> LayoutDOM:
    """Each line is one draw, passing through its value of every parameter. Divergent draws that all crowd
    through the same low value of a scale show where the sampler is in trouble.
    """
    study = one_study(results, None)

    def draw(fit: Fit, i: int) -> LayoutDOM:
        draws, diverging = _parameters(study, fit, i), fit.diverging.ravel()
        some = np.union1d(spread(len(diverging), 400), _divergent(fit))
        standard = {name: ((x - x.mean()) / (x.std() or 1)).ravel()[None, some] for name, x in draws.items()}
        tree = _for_arviz(standard, diverging[None, some], some)
        looks = [(ALERT, 0.7) if bad else (colour(fit.name), 0.1) for bad in np.unique(diverging[some])]
        plots = arviz_plots.plot_parallel(
            tree,
            backend="bokeh",
            color=[shade for shade, _ in looks],
            alpha=[alpha for _, alpha in looks],
            visuals={"xticks": False},
        ).viz["plot"]
        plot = styled(plots.item(), "", "sds from the posterior mean", 260)
        plot.xaxis.ticker = list(range(len(draws)))
        plot.xaxis.major_label_overrides = dict(enumerate(map(plain, draws)))
        return plot

    return per_fit(study, condition, draw, [("divergent draw", ALERT, "line")], _count(study))


def funnels(results: Results, condition: str | None = None) -> LayoutDOM:
    """Posterior draws of the event and the cell with the least data, against the scale of their level.
    Divergences that gather where a cloud narrows would mean that the sampler cannot enter that neck.
    """
    study = one_study(results)

    def draw(fit: Fit, i: int) -> LayoutDOM:
        panels, some, bad = [], spread(fit.diverging.size, 800), _divergent(fit)
        for name, scale, values, label in against_scales(study, fit, i, "posterior"):
            x, y = small(values), small(fit.draws(scale, i))
            plot = panel(_named(fit, name), _named(fit, scale), label, 220, y_axis_type=axis_type(y))
            plot.scatter(x[some], y[some], size=3, color=colour(fit.name), alpha=0.4, line_color=None)
            if len(bad):
                plot.scatter(x[bad], y[bad], marker="x", size=8, color=ALERT, line_width=1.5)
            panels.append(plot)
        return grid(panels, 3)

    return per_fit(study, condition, draw, [("divergence", ALERT, "cross")], _count(study))


def calibration_ranks(calibration: str | os.PathLike[str]) -> LayoutDOM:
    """Over data sets simulated from the model, the true value should rank evenly among the posterior draws.
    A line that stays in the band is calibrated; an arch out of it means bias, and an S a wrong width.
    """
    found = read_calibration(calibration)
    if found.empty:
        raise InputError(f"{calibration} holds no finished trial.", "Run `cellgrow calibrate` again.")
    draws, panels = found.attrs["draws"], []
    cuts = spread(draws + 2, 101)
    share = cuts / (draws + 1)
    for name in found:
        rank = np.sort(found[name].dropna().to_numpy())
        # The pointwise level that holds for all points and panels at once, by Bonferroni's bound.
        band = stats.binom.interval(1 - FALSE_ALARMS / (len(cuts) * found.shape[1]), len(rank), share)
        plot = panel("rank / draws", "ECDF − even", str(name), 170)
        plot.varea(share, *(small(edge / len(rank) - share) for edge in band), color=FAINT)
        excess = np.searchsorted(rank, cuts) / len(rank) - share
        plot.line(share, small(excess), color=colour(found.attrs["law"]), line_width=2)
        panels.append(plot)
    key = [
        (
            f"holds all of a sound model's lines at least {1 - FALSE_ALARMS:.0%} of the time",
            f"{GREY}55",
            "band",
        )
    ]
    return keyed(None, grid(panels, 4), key, f"{len(found):,} simulated data sets.")


def _parameters(study: Study, fit: Fit, condition: int) -> dict[str, np.ndarray]:
    if study.is_growth:
        return fit.upper(condition)
    return {name: fit.tree["posterior"].dataset[name].values[..., condition] for name in ("mu", "sigma")}


def _named(fit: Fit, name: str) -> str:
    return titled(name, fit.unit(name))


def _for_arviz(draws: Mapping[str, np.ndarray], diverging: np.ndarray, numbers: np.ndarray) -> xr.DataTree:
    """Variables are numbered, as a tree allows only some names."""
    dims, coords = ("chain", "draw"), {"chain": np.arange(len(diverging)), "draw": numbers.astype(np.int32)}
    posterior = xr.Dataset({f"v{n}": (dims, small(x)) for n, x in enumerate(draws.values())}, coords)
    return xr.DataTree.from_dict(
        {"posterior": posterior, "sample_stats": xr.Dataset({"diverging": (dims, diverging)}, coords)}
    )


def _divergent(fit: Fit) -> np.ndarray:
    every = np.flatnonzero(fit.diverging)
    return every[spread(len(every), _MOST_DIVERGENT)]


def _count(study: Study) -> str:
    counts = {fit.name or "this fit": fit.diverging.sum() for fit in study.fits if fit.diverging.any()}
    if not counts:
        return "There were no divergences."
    shared = " A draw is marked if it diverged in any condition." * (
        study.is_growth and len(study.conditions) > 1
    )
    return f"Divergences: {', '.join(f'{count:,} in {name}' for name, count in counts.items())}.{shared}"


def _chain_colours(chains: int) -> list[str]:
    return [_CHAINS[chain % len(_CHAINS)] for chain in range(chains)]


def _chain_key(study: Study) -> list[tuple[str, str, str]]:
    chains = max(len(fit.diverging) for fit in study.fits)
    return [(f"chain {n}", shade, "line") for n, shade in enumerate(_CHAINS[:chains])]
