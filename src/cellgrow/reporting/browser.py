"""The event browser: any one event's data, fits, residuals and parameters."""

from importlib.resources import files
from typing import Any

import numpy as np
from bokeh.layouts import row
from bokeh.models import Button, ColumnDataSource, CustomJS, LayoutDOM, Select
from bokeh.plotting import figure

from cellgrow.reporting.study import Fit, Results, Study, one_study, spread
from cellgrow.reporting.style import (
    GREY,
    INK,
    colour,
    grid,
    keyed,
    law_key,
    panel,
    small,
    stack,
    text_line,
    titled,
)
from cellgrow.reporting.tracks import MOST_ROWS

# A curve travels as its values at Chebyshev points of the event's span, so the page needs no law's formula.
NODES = (1 - np.cos(np.linspace(0, np.pi, 7))) / 2
_CLOUD_BYTES = 2_000_000
_CURVE_DRAWS = 1000
_EVENTS_AT_ONCE = 1000
_MOST_EVENTS = 20_000
_FIRST = "if (!about.text) setTimeout(() => show.execute(cb_obj))"


def event_browser(results: Results) -> LayoutDOM:
    """Pick an event. A law that fits keeps nearly all the points in its pale band and leaves residuals with
    no arch; the dark band is the curve's own 95% interval. Below are the event's draws of a0 and k.
    """
    study = one_study(results)
    data, count = study.data, len(study.data["event"])
    events = spread(count, min(_MOST_EVENTS, max(count * MOST_ROWS // len(data["size"]), 1)))
    rows = np.isin(data["obs_event"], events)
    draws = int(np.clip(_CLOUD_BYTES // (2 * len(events) * len(study.fits)), 15, 300))

    size, age = study.size_unit, titled("age", study.time_unit)
    curves = [panel(age, titled("size", size), fit.name, 280) for fit in study.fits]
    residual = panel(age, titled("data − fit", size), "residuals", 280 if len(curves) == 1 else 230)
    residual.hspan([0], color=GREY)
    birth = panel(titled("a0", size), titled("sigma_a0", size), height=220)
    rates = {
        unit: panel(titled("k", unit), titled("sigma_k", unit), height=220) for unit in study.by_rate_unit()
    }
    laws = [
        _drawn(fit, curve, residual, birth, rates[fit.unit("k")]) | _stored(study, fit, events, draws)
        for fit, curve in zip(study.fits, curves, strict=True)
    ]
    first = {name: small(data[name][: study.starts[1]]) for name in ("age", "size")}
    points = ColumnDataSource(first, name="event points")
    for curve in curves:
        curve.scatter("age", "size", source=points, size=3.5, color=INK, alpha=0.8, line_color=None)
        curve.update(x_range=residual.x_range, y_range=curves[0].y_range)

    options = [(str(i), str(label)) for i, label in enumerate(data["event"][events])]
    choice, about = Select(options=options, value="0", name="event", min_width=160), text_line("")
    about.update(render_as_text=True, name="event caption", align="center")
    arguments = {
        "choice": choice,
        "about": about,
        "points": points,
        "laws": laws,
        "plots": [*curves, residual, birth, *rates.values()],
        "nodes": NODES.tolist(),
        "age": small(data["age"][rows]),
        "size": small(data["size"][rows]),
        "starts": np.append(0, np.diff(study.starts)[events].cumsum()).astype(np.int32),
        "condition": data["event_condition"][events].astype(np.int32),
        "conditions": study.conditions,
        "born": data["born"][events].astype(np.uint8),
        "divided": data["divided"][events].astype(np.uint8),
    }
    show = CustomJS(
        args=arguments, code=(files("cellgrow.reporting") / "assets/browser.js").read_text("utf-8")
    )
    choice.js_on_change("value", show)
    # The first event is drawn by the same code, once the figure has been laid out.
    residual.js_on_change("inner_width", CustomJS(args={"show": show, "about": about}, code=_FIRST))
    controls = row(_step(choice, -1), choice, _step(choice, 1), about, sizing_mode="stretch_width")
    fitted = (
        [grid(curves, min(len(curves), 3)), residual] if len(curves) > 1 else [grid([*curves, residual], 2)]
    )
    body = stack(controls, *fitted, grid([birth, *rates.values()], 1 + len(rates)))
    note = f"{len(events):,} of the {count:,} events, evenly chosen." * (len(events) < count)
    return keyed(study, body, [("measured", INK, "dot"), *law_key(study)], note)


def _step(choice: Select, by: int) -> Button:
    button = Button(label="Next" if by > 0 else "Previous")
    code = "const n = choice.options.length; choice.value = String((Number(choice.value) + by + n) % n)"
    button.js_on_click(CustomJS(args={"choice": choice, "by": by}, code=code))
    return button


def _drawn(fit: Fit, curve: figure, residual: figure, birth: figure, rate: figure) -> dict[str, Any]:
    """One law's marks, on sources that the page fills."""
    shade = colour(fit.name)
    columns = ("age", "mean", "low", "high", "lowest", "highest")
    band = ColumnDataSource({name: [] for name in columns}, name=f"{fit.name} band")
    left = ColumnDataSource({"age": [], "residual": []}, name=f"{fit.name} residuals")
    first = {name: fit.events[name][:1, 0] for name in ("a0", "k")}  # gives the axes a range to start from
    first |= {name: fit.by_event(name, slice(1))[0] for name in ("sigma_a0", "sigma_k")}
    cloud = ColumnDataSource(first, name=f"{fit.name} draws")
    curve.varea("age", "lowest", "highest", source=band, color=shade, alpha=0.14)
    curve.varea("age", "low", "high", source=band, color=shade, alpha=0.25)
    curve.line("age", "mean", source=band, color=shade, line_width=1.8)
    residual.line("age", "residual", source=left, color=shade, line_width=1.5, alpha=0.9)
    for plot, name in ((birth, "a0"), (rate, "k")):
        plot.scatter(name, f"sigma_{name}", source=cloud, size=4, color=shade, alpha=0.55, line_color=None)
    return {"band": band, "residuals": left, "cloud": cloud}


def _stored(study: Study, fit: Fit, events: np.ndarray, draws: int) -> dict[str, Any]:
    """Flat arrays, event by event: the curve's mean and sd at the nodes, the noise, and a few draws."""
    some, gamma = spread(len(fit.kept), _CURVE_DRAWS), fit.by_condition("gamma")
    means, sds = [], []
    for part in np.split(events, range(_EVENTS_AT_ONCE, len(events), _EVENTS_AT_ONCE)):
        a0, k = (fit.events[name][np.ix_(some, part)][..., None] for name in ("a0", "k"))
        shape = gamma[np.ix_(some, study.data["event_condition"][part])][..., None]
        curves = fit.law.size(a0, k, shape, study.durations[part, None] * NODES)
        means.append(curves.mean(axis=0))
        sds.append(curves.std(axis=0))
    stored = {
        "mean": small(np.vstack(means)).ravel(),
        "sd": small(np.vstack(sds)).ravel(),
        "noise": small(np.sqrt(np.mean(fit.events["sigma"][np.ix_(some, events)] ** 2, axis=0))),
    }
    few = spread(len(fit.kept), draws)
    for name in ("a0", "k"):
        values = fit.events[name][np.ix_(few, events)]
        low, step = values.min(axis=0), np.ptp(values, axis=0) / 255
        stored |= {
            name: np.round((values - low) / np.where(step, step, 1)).astype(np.uint8).T.ravel(),
            f"{name}_low": small(low),
            f"{name}_step": small(step),
            f"sigma_{name}": small(fit.by_condition(f"sigma_{name}")[few]).T.ravel(),
        }
    return stored | {"draws": len(few)}
