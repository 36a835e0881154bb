"""Figures of how the sampler behaved, and of calibration runs."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from cellgrow.errors import InputError
from cellgrow.figures.chart import Labels, Tabulate, chart, chart_of, each_fit, each_unit, groups, stacked
from cellgrow.figures.fit import Fit
from cellgrow.figures.panel import Axis, Look, Panel, View, new_panel
from cellgrow.figures.priors import against_scales, funnel_panels, with_divergent
from cellgrow.figures.study import Choice, Study
from cellgrow.figures.style import ALERT, GREY, evenly, law_colour, nth_colour, with_unit
from cellgrow.results import rates
from cellgrow.workflows.calibrate import FALSE_ALARMS, read_calibration

_BY_LAW = ("condition", "law")
_TRACE_DRAWS = 1200  # in all chains
_PARALLEL_DRAWS = 300
_RANK_BINS = 20
_RATE_MODEL = "rate model"
_RATE_PARAMETERS = ("mean_rate", "exponent", "rate_sd", "memory", "white_error", "slow_error")


@dataclass(frozen=True)
class _Chains:
    """One model's draws in one unit, by (chain, draw)."""

    parameters: dict[str, np.ndarray]
    units: dict[str, str]
    diverging: np.ndarray


def _of_law(fit: Fit, unit: int) -> _Chains:
    parameters = fit.hyperparameters(unit)
    return _Chains(parameters, {name: fit.unit(name) for name in parameters}, fit.diverging)


def _of_rate_model(study: Study, unit: int) -> _Chains:
    posterior = study.tree[rates.POSTERIOR].dataset
    draws = {name: posterior[name].values[..., unit] for name in _RATE_PARAMETERS if name in posterior}
    parameters = {name: values for name, values in draws.items() if np.ptp(values) > 0}
    diverging = np.zeros((posterior.sizes["chain"], posterior.sizes["draw"]), bool)
    if rates.STATS in study.tree.children:  # only its exact route uses NUTS
        diverging = study.tree[rates.STATS].dataset["diverging"].values[..., unit].astype(bool)
    return _Chains(
        parameters, {name: posterior[name].attrs.get("unit", "") for name in parameters}, diverging
    )


def _each_model(rows: Callable[[_Chains], pd.DataFrame]) -> Tabulate:
    """For each law, and then for the rate model."""

    def tabulate(study: Study, choice: Choice) -> pd.DataFrame:
        table = each_fit(lambda _, fit, unit: rows(_of_law(fit, unit)))(study, choice)
        if not study.has_rates:
            return table
        more = each_unit(lambda _, unit: rows(_of_rate_model(study, unit)))(study, choice)
        return pd.concat([table, more.assign(law=_RATE_MODEL)], ignore_index=True)

    return tabulate


def _traces(chains: _Chains) -> pd.DataFrame:
    some = with_divergent(chains.diverging.ravel(), _TRACE_DRAWS)
    chain, draw = np.unravel_index(some, chains.diverging.shape)
    columns = {"chain": chain, "draw": draw, "diverging": chains.diverging.ravel()[some]}
    tables = {
        name: pd.DataFrame(columns | {"value": draws.ravel()[some], "unit": chains.units[name]})
        for name, draws in chains.parameters.items()
    }
    return stacked(tables, "parameter")


@chart("Traces", _each_model(_traces), _BY_LAW, model=None)
def traces(rows: pd.DataFrame, label: Labels) -> View:
    """Each chain's draws in order, thinned to fit. Chains that have mixed overlap in one flat, fuzzy band,
    with no drift and no long pauses.
    """
    panels = []
    for name, part in groups(rows, "parameter", "unit"):
        panel, divergent = new_panel("draw", "", with_unit(*name), 165), part[part["diverging"]]
        for chain, each in groups(part, "chain"):
            panel.line(
                each["draw"], each["value"], nth_colour(chain), 0.7, alpha=0.7, series=f"chain {chain}"
            )
        panel.points(divergent["draw"], divergent["value"], ALERT, 8, marker="x", series="divergence")
        panels.append(panel)
    return View(panels, min(len(panels), 3), _divergences(rows))


def _rank_counts(chains: _Chains) -> pd.DataFrame:
    edges, tables = np.linspace(0, 1, _RANK_BINS + 1), {}
    for name, draws in chains.parameters.items():
        shares = (stats.rankdata(draws).reshape(draws.shape) - 0.5) / draws.size
        counts = [np.histogram(chain, edges)[0] * _RANK_BINS / len(chain) for chain in shares]
        columns = {"chain": np.repeat(np.arange(len(draws)), _RANK_BINS)}
        columns |= {"rank_from": np.tile(edges[:-1], len(draws)), "rank_to": np.tile(edges[1:], len(draws))}
        tables[name] = pd.DataFrame(columns | {"relative_count": np.concatenate(counts)})
    return stacked(tables, "parameter")


@chart("Ranks", _each_model(_rank_counts), _BY_LAW, model=None)
def ranks(rows: pd.DataFrame, label: Labels) -> View:
    """All draws are ranked together, and each line counts one chain's ranks, relative to an even share.
    Chains that agree wander about 1; a chain that explored elsewhere slopes, or piles up at an end.
    """
    panels = []
    for name, part in groups(rows, "parameter"):
        y = Axis("count / even", (0, max(2, 1.05 * part["relative_count"].max())))
        panels.append(Panel(Axis("rank / draws"), y, name, 155))
        for chain, each in groups(part, "chain"):
            x = np.column_stack([each["rank_from"], each["rank_to"]]).ravel()
            panels[-1].line(
                x, each["relative_count"].repeat(2), nth_colour(chain), 1.3, series=f"chain {chain}"
            )
    return View(panels, min(len(panels), 4))


def _standardised(study: Study, fit: Fit, unit: int) -> pd.DataFrame:
    some = with_divergent(fit.diverging.ravel(), _PARALLEL_DRAWS)
    columns = {"draw": some, "diverging": fit.diverging.ravel()[some]}
    tables = {
        name: pd.DataFrame(columns | {"z": ((draws - draws.mean()) / draws.std()).ravel()[some]})
        for name, draws in fit.hyperparameters(unit).items()
    }
    return stacked(tables, "parameter")


@chart("Parallel coordinates", each_fit(_standardised), _BY_LAW, model=None)
def parallel_coordinates(rows: pd.DataFrame, label: Labels) -> View:
    """Each line is one draw, passing through its value of every parameter. Divergent draws that all crowd
    through the same low value of a scale show where the sampler is in trouble.
    """
    names = list(rows["parameter"].unique())
    panel = Panel(Axis(names=names), Axis("sds from the posterior mean"), height=260)
    looks: dict[bool, Look] = {
        False: {"colour": law_colour(rows["law"].iloc[0]), "alpha": 0.1, "series": "draw"},
        True: {"colour": ALERT, "alpha": 0.7, "series": "divergent draw"},
    }
    for diverging, part in rows.groupby("diverging"):
        lines = part.pivot(index="draw", columns="parameter", values="z")[names].to_numpy()
        panel.add("lines", [range(len(names))] * len(lines), lines, size=1, **looks[bool(diverging)])
    return View([panel], 1, _divergences(rows))


def _posterior_draws(study: Study, fit: Fit, unit: int) -> pd.DataFrame:
    return against_scales(study, fit, unit, "posterior")


@chart("Parameters against their scales", each_fit(_posterior_draws), _BY_LAW)
def funnels(rows: pd.DataFrame, label: Labels) -> View:
    """Posterior draws of the event and the cell with the least data, against the scale of their level.
    Divergences that gather where a cloud narrows would mean that the sampler cannot enter that neck.
    """
    return View(funnel_panels(rows), 3, _divergences(rows))


def _divergences(rows: pd.DataFrame) -> str:
    if not rows["diverging"].any():
        return "" if rows["law"].iloc[0] == _RATE_MODEL else "There were no divergences."
    return "" if rows["condition"].iloc[0] == "all" else "A draw is marked if it diverged in any condition."


def _rank_ecdfs(calibration: str | os.PathLike[str]) -> pd.DataFrame:
    found = read_calibration(calibration)
    if found.empty:
        raise InputError(f"{calibration} holds no finished trial.", "Run `cellgrow calibrate` again.")
    draws, tables = found.attrs["draws"], {}
    cuts = evenly(draws + 2, 101)
    share = cuts / (draws + 1)
    for name in found:
        rank = np.sort(found[name].dropna().to_numpy())
        # The pointwise level that holds for all points and panels at once, by Bonferroni's bound.
        low, high = stats.binom.interval(1 - FALSE_ALARMS / (len(cuts) * found.shape[1]), len(rank), share)
        counts = {"excess": np.searchsorted(rank, cuts), "low": low, "high": high}
        columns = {key: count / len(rank) - share for key, count in counts.items()}
        tables[str(name)] = pd.DataFrame({"rank": share} | columns)
    return stacked(tables, "parameter").assign(law=found.attrs["law"], trials=len(found), simulated=True)


@chart_of("Ranks of the truth", _rank_ecdfs)
def calibration_ranks(rows: pd.DataFrame, label: Labels) -> View:
    """Over data sets simulated from the model, the true value should rank evenly among the posterior draws.
    A line that stays in the band is calibrated; an arch out of it means bias, and an S a wrong width.
    """
    panels, band = [], f"holds all of a sound model's lines at least {1 - FALSE_ALARMS:.0%} of the time"
    for name, part in groups(rows, "parameter"):
        panels.append(new_panel("rank / draws", "ECDF − even", name, 170))
        panels[-1].band(part["rank"], part["low"], part["high"], GREY, series=band)
        panels[-1].line(part["rank"], part["excess"], law_colour(part["law"].iloc[0]), series="ranks")
    return View(panels, 4, f"{rows['trials'].iloc[0]:,} data sets.")
