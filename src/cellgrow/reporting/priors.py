"""What the priors imply, before any fit: figures of the growth model, and impossible values of both."""

from typing import Literal

import numpy as np
import pandas as pd
from bokeh.models import LayoutDOM, Range1d
from scipy import special

from cellgrow.models.priors import Prior, parse_prior
from cellgrow.reporting.study import Fit, Results, Study, one_study, spread
from cellgrow.reporting.style import ALERT, INK, colour, grid, panel, per_condition, per_fit, small, titled

_NEMATODE_EGG = (np.pi * 1**2, np.pi * 50**2)  # µm²: from a bacterium to a tenth of a worm across
_CURVES = 100
_ROWS = 1000
_GOLDEN = (5**0.5 - 1) / 2  # pairs two sets of quantiles into an even lattice
NEGATIVE = "zero or negative"


def impossible_shares(study: Study) -> pd.DataFrame:
    """The priors' share of values that are not above zero: by quadrature for eggs, from draws for growth."""
    if not study.is_growth:
        return _egg_shares(study)
    rows, data = [], study.data
    for fit in study.fits:
        a0, k = (fit.draws(name, group="prior") for name in ("a0", "k"))
        for i, label in enumerate(study.conditions):
            seen = np.flatnonzero(data["event_condition"][data["obs_event"]] == i)
            seen, events = seen[spread(len(seen), _ROWS)], study.events_of(i)
            curves, sigma = _curves(study, fit, seen), fit.draws("sigma", i, "prior")
            sigma = sigma[:, data["obs_event"][seen]] if sigma.ndim > 1 else sigma[:, None]
            shares = {"k": k[:, events] <= 0, "a0": a0[:, events] <= 0, "size": special.ndtr(-curves / sigma)}
            rows += [(fit.name, label, name, NEGATIVE, float(x.mean()), len(x)) for name, x in shares.items()]
    return pd.DataFrame(rows, columns=["law", "condition", "quantity", "values", "share", "draws"])


def priors_of(study: Study) -> dict[str, Prior]:
    """An egg study's priors."""
    texts = study.fits[0].provenance.priors["all"]
    return {"mu": parse_prior(texts["mu"]), "sigma": parse_prior(texts["sigma"], lower=0)}


def _egg_shares(study: Study) -> pd.DataFrame:
    priors = priors_of(study)
    shares = (np.arange(200_000) + 0.5) / 200_000
    mu, sigma = priors["mu"].quantile(shares), priors["sigma"].quantile(shares * _GOLDEN * len(shares) % 1)

    def below(size: float) -> float:
        return float(special.ndtr((size - mu) / sigma).mean())

    rows = [("mu", NEGATIVE, float(np.mean(mu <= 0))), ("size", NEGATIVE, below(0))]
    if study.size_unit == "µm²":
        least, most = _NEMATODE_EGG
        rows.append(("size", "under 2 or over 100 µm across", below(least) + 1 - below(most)))
    return pd.DataFrame(rows, columns=["quantity", "values", "share"])


def _curves(study: Study, fit: Fit, rows: np.ndarray) -> np.ndarray:
    """The law at some rows of one condition, by (prior draw, row)."""
    events = study.data["obs_event"][rows]
    a0, k = (fit.draws(name, group="prior")[:, events] for name in ("a0", "k"))
    condition = study.data["event_condition"][events[0]]
    gamma = fit.draws("gamma", condition, "prior")[:, None] if fit.law.shaped else 0.0
    with np.errstate(over="ignore"):
        return fit.law.size(a0, k, gamma, study.data["age"][rows])


def axis_type(values: np.ndarray) -> Literal["log", "linear"]:
    return "log" if values.min() > 0 and values.max() > 100 * values.min() else "linear"


def prior_funnels(results: Results, condition: str | None = None) -> LayoutDOM:
    """Draws from the priors alone: each parameter against the scale of its level. A fan that narrows towards
    small scales is expected of a hierarchy; the draws should fill it smoothly and seldom fall below zero.
    """
    study = one_study(results, fitted=False)

    def draw(fit: Fit, i: int) -> LayoutDOM:
        panels = []
        for name, scale, values, _ in against_scales(study, fit, i, "prior"):
            plot = panel(
                titled(name, fit.unit(name)),
                titled(scale, fit.unit(scale)),
                height=230,
                x_axis_type=axis_type(values) if name == "sigma" else "linear",
                y_axis_type="log",
            )
            spreads = fit.draws(scale, i, "prior")
            plot.scatter(
                small(values), small(spreads), size=3, color=colour(fit.name), alpha=0.45, line_color=None
            )
            if name != "sigma":
                plot.vspan([0], color=ALERT, line_dash="dashed")
            panels.append(plot)
        return grid(panels, 3)

    return per_fit(study, condition, draw, [("zero", ALERT, "dashed")])


def against_scales(
    study: Study, fit: Fit, condition: int, group: str
) -> list[tuple[str, str, np.ndarray, str]]:
    """Per level: the parameter, its scale, and the draws and label of the member with the least data."""
    events = study.events_of(condition)
    frames = np.diff(study.starts)[events]
    event = events[np.lexsort((frames, ~study.data["born"][events]))[0]]
    cells, counts = np.unique(study.data["event_cell"][events], return_counts=True)
    member = {"event": event, "cell": cells[counts.argmin()]}
    pairs = {"a0": "sigma_a0", "k": "sigma_k", "sigma": "sigma_sigma", "mu_a0": "tau_a0", "mu_k": "tau_k"}
    found = []
    for name, scale in pairs.items():
        if scale in fit.tree[group] and name in fit.tree[group]:
            variable = fit.tree[group].dataset[name]
            level = str(variable.dims[-1])
            label = f"{level} {study.data[level][member[level]]}"
            found.append((name, scale, variable[..., member[level]].values.ravel(), label))
    return found


def prior_curves(results: Results, condition: str | None = None) -> LayoutDOM:
    """Growth of one typical event as the priors alone imagine it, before noise. Sound priors surround the
    measured event generously, without much weight on sizes that are absurd or below zero.
    """
    study = one_study(results, fitted=False)

    def draw(i: int) -> LayoutDOM:
        events = study.events_of(i)
        event = events[np.argsort(study.durations[events])[len(events) // 2]]
        rows = np.arange(*study.starts[event : event + 2])
        knots = spread(len(rows), 25)
        age, size, panels = small(study.data["age"][rows]), study.data["size"][rows], []
        for fit in study.fits:
            curves = small(_curves(study, fit, rows[knots])[:_CURVES])
            low, high = np.quantile(curves, [0.01, 0.98])
            limits = Range1d(min(low, -0.1 * size.max()), max(min(high, 20 * size.max()), 1.2 * size.max()))
            title = f"{fit.name}: {len(curves)} draws"
            plot = panel(
                titled("age", study.time_unit), titled("size", study.size_unit), title, y_range=limits
            )
            plot.multi_line([age[knots]] * len(curves), list(curves), color=colour(fit.name), alpha=0.3)
            plot.hspan([0], color=ALERT, line_dash="dashed")
            plot.line(age, small(size), color=INK, line_width=2.5)
            panels.append(plot)
        return grid(panels, min(max(len(panels), 2), 3))

    return per_condition(study, condition, draw, [("measured", INK, "line"), ("zero", ALERT, "dashed")])
