"""The event browser: any one event's data, fits, residuals and parameters."""

from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import Button, Column, CustomJS, Div, LayoutDOM, Plot, Row, Select
from scipy.interpolate import barycentric_interpolate

from cellgrow.figures.chart import Labels, chart, groups, stacked
from cellgrow.figures.fit import Fit
from cellgrow.figures.interactive import without_tex
from cellgrow.figures.lineages import MOST_ROWS
from cellgrow.figures.panel import Look, Panel, View, new_panel
from cellgrow.figures.study import Choice, Study
from cellgrow.figures.style import GREY, INK, compact, evenly, law_colour, with_unit

# A curve travels as its values at Chebyshev points of the event's span, so the page needs no law's formula.
_NODES = (1 - np.cos(np.linspace(0, np.pi, 7))) / 2
_CURVE_DRAWS = 1000
_CLOUD_DRAWS = 40_000  # of all events and laws together
_EVENTS_AT_ONCE = 1000
_MOST_EVENTS = 20_000
_DECISIVE = 100  # events at each end of the evidence, which are never thinned away
_CLOUD = ("a0", "sigma_a0", "k", "sigma_k")
_ORDERS = ("as filmed", "most for the favoured law", "most against it")
_STEP = """
const at = choice.options.findIndex(([value]) => value === choice.value), count = choice.options.length
choice.value = choice.options[(at + by + count) % count][0]
"""


def _events(study: Study, choice: Choice) -> pd.DataFrame:
    """Each row is a `part`: an "event", a "frame", a node of a law's "curve", or a "draw"."""
    study.require(unedited=True)
    data, about = study.data, _evidence(study)
    every = np.flatnonzero(np.isin(data["event_condition"], choice.units))
    most = min(_MOST_EVENTS, max(len(data["event"]) * MOST_ROWS // len(data["size"]), 1))
    ranked = every[np.argsort(about["elpd_gain"].to_numpy()[every])]
    events = np.union1d(every[evenly(len(every), most)], [*ranked[:_DECISIVE], *ranked[-_DECISIVE:]])

    rows = np.isin(data["obs_event"], events)
    frames = {
        "event": data["event"][data["obs_event"][rows]],
        "age": data["age"][rows],
        "size": data["size"][rows],
    }
    draws = int(np.clip(_CLOUD_DRAWS // (len(events) * len(study.fits)), 12, 150))
    parts = {
        "event": about.iloc[events],
        "frame": pd.DataFrame(frames),
        "curve": stacked({fit.name: _curves(study, fit, events) for fit in study.fits}, "law"),
        "draw": stacked({fit.name: _draws(study, fit, events, draws) for fit in study.fits}, "law"),
    }
    table = stacked(parts, "part")
    table.attrs["units"] = dict.fromkeys(("sd", "noise", "sigma_a0"), study.size_unit)
    if len(events) < len(every):
        table.attrs["selection"] = (
            f"{len(events):,} of the {len(every):,} events: the most decisive, and an even choice."
        )
    return table


def _evidence(study: Study) -> pd.DataFrame:
    """Each event's labels, and how far it favours its condition's best law over the next."""
    data = study.data
    about = pd.DataFrame({name: data[name] for name in ("event", "born", "divided")})
    about = about.assign(**{level: data[level][data[f"event_{level}"]] for level in ("cell", "condition")})
    about = about.assign(contest="", elpd_gain=np.nan)
    for position, unit in enumerate(study.design.units if study.comparison is not None else ()):
        own, (best, rival, *_) = study.events_of(position), study.favoured_first(unit.condition)
        about.loc[own, "contest"] = f"{best.name} over {rival.name}"
        about.loc[own, "elpd_gain"] = (best.loo["elpd"] - rival.loo["elpd"]).to_numpy()[own]
    return about


def _curves(study: Study, fit: Fit, events: np.ndarray) -> pd.DataFrame:
    some, gamma = evenly(len(fit.kept), _CURVE_DRAWS), fit.by_unit("gamma")
    ages, means, sds = study.durations[:, None] * _NODES, [], []
    for part in np.split(events, range(_EVENTS_AT_ONCE, len(events), _EVENTS_AT_ONCE)):
        a0, k = (fit.events[name][np.ix_(some, part)][..., None] for name in ("a0", "k"))
        shape = gamma[np.ix_(some, study.data["event_condition"][part])][..., None]
        curves = fit.law.size(a0, k, shape, ages[part])
        means.append(curves.mean(axis=0))
        sds.append(curves.std(axis=0))
    noise = np.sqrt(np.mean(fit.events["sigma"][np.ix_(some, events)] ** 2, axis=0))
    columns = {"event": study.data["event"][events].repeat(len(_NODES)), "age": ages[events].ravel()}
    columns |= {
        "size": np.vstack(means).ravel(),
        "sd": np.vstack(sds).ravel(),
        "noise": noise.repeat(len(_NODES)),
    }
    return pd.DataFrame(columns)


def _draws(study: Study, fit: Fit, events: np.ndarray, count: int) -> pd.DataFrame:
    few, units = evenly(len(fit.kept), count), study.data["event_condition"][events]
    columns = {"event": study.data["event"][events].repeat(len(few)), "k_unit": fit.unit("k")}
    for name in ("a0", "k"):
        columns[name] = fit.events[name][np.ix_(few, events)].T.ravel()
        columns[f"sigma_{name}"] = fit.by_unit(f"sigma_{name}")[np.ix_(few, units)].T.ravel()
    return pd.DataFrame(columns)


@chart("Event browser", _events, tabs=())
def event_browser(rows: pd.DataFrame, label: Labels) -> View:
    """Pick an event here, or click one in another figure. A law that fits keeps nearly all the points in its
    pale band and leaves residuals with no arch; the dark band is the curve's own 95% interval. The last
    panels have the event's draws of a0 and k.
    """
    parts = dict(groups(rows, "part"))
    event = parts["event"]["event"].iloc[0]
    first = {name: part[part["event"] == event] for name, part in parts.items()}
    age, size = (first["frame"][name].to_numpy() for name in ("age", "size"))
    times, curves = np.linspace(0, age[-1], 41), []

    residual = new_panel(label("age"), label("size", "data − fit"), "residuals")
    residual.horizontal(0, GREY)
    for law, nodes in groups(first["curve"], "law"):
        panel, look = new_panel(label("age"), label("size"), f"{law}: event {event}"), _look(law)
        mean, variance = (
            barycentric_interpolate(nodes["age"], y, times) for y in (nodes["size"], nodes["sd"] ** 2)
        )
        for noise, alpha in ((nodes["noise"].iloc[0], 0.14), (0, 0.25)):
            margin = 1.96 * np.sqrt(np.maximum(variance, 0) + noise**2)
            panel.band(
                times,
                mean - margin,
                mean + margin,
                alpha=alpha,
                name=f"{law} band {len(panel.marks)}",
                **look,
            )
        panel.line(times, mean, name=f"{law} curve", **look)
        panel.points(age, size, INK, 3.5, alpha=0.8, series="measured", name=f"{law} points")
        left = size - barycentric_interpolate(nodes["age"], nodes["size"], age)
        residual.line(age, left, size=1.5, name=f"{law} residuals", **look)
        curves.append(panel)

    births = new_panel(label("a0"), label("sigma_a0", "sigma_a0"))
    rates: dict[str, Panel] = {}
    for (law, unit), draws in groups(first["draw"], "law", "k_unit"):
        of_unit = rates.setdefault(unit, new_panel(with_unit("k", unit), with_unit("sigma_k", unit)))
        for panel, name in ((births, "a0"), (of_unit, "k")):
            panel.points(
                draws[name], draws[f"sigma_{name}"], size=4, alpha=0.55, name=f"{law} {name}", **_look(law)
            )
    panels = [*curves, residual, births, *rates.values()]
    for panel in panels:
        panel.height = 250
    return View(panels, 3 if len(curves) > 1 else 2, controls=partial(_controls, parts))


def _look(law: str) -> Look:
    return {"colour": law_colour(law), "series": law}


def _controls(parts: dict[str, pd.DataFrame], plots: list[Plot]) -> LayoutDOM:
    events, frames = parts["event"], parts["frame"]
    labels, cells = events["event"].tolist(), pd.factorize(events["cell"])
    order = Select(title="Order", options=list(_ORDERS), value=_ORDERS[0])
    order.visible = bool(events["elpd_gain"].notna().any())
    cell = Select(
        title="Cell", options=[("", "all"), *((str(n), name) for n, name in enumerate(cells[1]))], value=""
    )
    choice = Select(title="Event", options=[(str(n), name) for n, name in enumerate(labels)], value="0")
    about = Div(render_as_text=True, disable_math=True, sizing_mode="stretch_width")
    captions = [_caption(event) for event in events.itertuples()]
    about.text = captions[0]

    sources = {each.data_source.name: each.data_source for plot in plots for each in plot.renderers}
    laws = [
        {"name": law, "title": plot.title}
        | {name: compact(curve[name]) for name in ("size", "sd", "noise")}
        | {name: compact(draws[name]) for name in _CLOUD}
        for (law, curve), (_, draws), plot in zip(
            groups(parts["curve"], "law"), groups(parts["draw"], "law"), plots, strict=False
        )
    ]
    arguments = {
        **{"order": order, "cell": cell, "choice": choice, "about": about, "plots": plots, "laws": laws},
        **{"labels": labels, "titles": list(map(without_tex, labels)), "captions": captions},
        "sources": {name: source for name, source in sources.items() if name},
        "cells": cells[0].astype(np.int32),
        "gains": compact(events["elpd_gain"]),
        "nodes": _NODES.tolist(),
        "age": compact(frames["age"]),
        "size": compact(frames["size"]),
        "starts": np.append(0, frames.groupby("event", sort=False).size().cumsum()).astype(np.int32),
    }
    code = (files("cellgrow.figures") / "assets/events.js").read_text("utf-8")
    show = CustomJS(args=arguments, code=code, name="show event")
    for select in (order, cell, choice):
        select.js_on_change("value", show)
        select.update(max_width=220)
    widgets = Row(order, cell, choice, _step(choice, -1), _step(choice, 1), sizing_mode="stretch_width")
    widgets.styles = {"flex-wrap": "wrap"}
    return Column(widgets, about, sizing_mode="stretch_width")


def _caption(event: Any) -> str:
    where = "" if event.condition == "all" else f", condition {event.condition}"
    ends = f"birth {'seen' if event.born else 'not seen'}, division {'seen' if event.divided else 'not seen'}"
    evidence = "" if np.isnan(event.elpd_gain) else f"; elpd of {event.contest} {event.elpd_gain:+.1f}"
    return f"Event {event.event}{where}: {ends}{evidence}."


def _step(choice: Select, by: int) -> Button:
    button = Button(label="Next" if by > 0 else "Previous", align="end")
    button.js_on_click(CustomJS(args={"choice": choice, "by": by}, code=_STEP))
    return button
