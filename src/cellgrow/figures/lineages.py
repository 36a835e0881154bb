"""The measurements themselves, with divisions, what was left out, and the rate at each frame."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import CustomJS, Plot, Select

from cellgrow.figures.chart import Labels, chart, groups
from cellgrow.figures.interactive import without_tex
from cellgrow.figures.panel import Panel, View, new_panel, round_numbers
from cellgrow.figures.study import Choice, Study
from cellgrow.figures.style import ALERT, INK, MEASURED, compact, evenly

MOST_ROWS = 600_000  # in one figure

_MOST_STACKED = 3
_CELLS_OVERLAID = 50
_VIRIDIS = ("#440154", "#46327e", "#365c8d", "#277f8e", "#1fa187", "#4ac16d", "#a0da39", "#e3c800")
_CHOOSE = """
const page = Number(cb_obj.value)
for (const { source, columns, starts } of marks) {
  const cut = (values) => values.slice(starts[page], starts[page + 1])
  const shaped = (name, values) => (name.endsWith("s") ? [values] : values) // lines come in lists
  const shown = Object.entries(columns).map(([name, values]) => [name, shaped(name, cut(values))])
  source.data = Object.fromEntries(shown)
}
plot.title.text = titles[page]
plot.reset.emit()
"""


def _frames(study: Study, choice: Choice) -> pd.DataFrame:
    data, event = study.data, study.data["obs_event"]
    last_of_event = np.append(np.diff(event) != 0, True)
    fitted = pd.DataFrame(
        {
            "condition": pd.Categorical.from_codes(data["event_condition"][event], data["condition"]),
            "cell": pd.Categorical.from_codes(data["event_cell"][event], data["cell"]),
            "event": pd.Categorical.from_codes(event, data["event"]),
            "time": data["time"],
            "size": data["size"],
            "divides": last_of_event & data["divided"][event],
        }
    )
    if study.has_rates:
        fitted["rate"] = study.rates("frame")["estimate"].to_numpy()
    excluded = study.excluded[["condition", "cell", "event", "time", "size", "reason"]].assign(divides=False)
    if len(choice.units) < len(study.labels):
        chosen = [study.labels[unit] for unit in choice.units]
        fitted, excluded = (rows[rows["condition"].isin(chosen)] for rows in (fitted, excluded))

    cells, selection = fitted["cell"].unique(), ""
    if len(fitted) > MOST_ROWS:
        some = cells[evenly(len(cells), max(len(cells) * MOST_ROWS // len(fitted), 1))]
        fitted, excluded = (rows[rows["cell"].isin(some)] for rows in (fitted, excluded))
        selection = f"{len(some):,} of the {len(cells):,} cells, evenly chosen."
    table = pd.concat([fitted.assign(reason=""), excluded], ignore_index=True).rename(
        columns={"reason": "left_out"}
    )
    table.attrs["selection"] = selection
    return table


@chart("The tracks", _frames, tabs=(), fitted=False)
def tracks(rows: pd.DataFrame, label: Labels) -> View:
    """Every measurement, as it was read, coloured by the instantaneous growth rate where that was fitted.
    Each rising stroke is one growth event; check that the divisions fall where the size drops, and that
    what was left out is not growth.
    """
    rows = rows.assign(page=_pages(rows))
    classes = _rate_classes(rows, label)
    panels = [_track(part, title, classes, label) for title, part in groups(rows, "page")]
    if len(panels) <= _MOST_STACKED:
        return View(panels, 1)
    fullest = int((rows["left_out"] == "").groupby(rows["page"], sort=False).sum().argmax())
    panels[fullest].height = 320
    return View([panels[fullest]], 1, f"One of {len(panels):,} panels.", partial(_chooser, panels, fullest))


def _pages(rows: pd.DataFrame) -> pd.Series:
    """The title of each row's panel."""
    cell = rows["cell"].astype(str)
    if rows["cell"].nunique() == rows["event"].nunique() > _MOST_STACKED:  # no lineages to follow
        position = cell.groupby(rows["condition"], observed=True).transform(
            lambda cells: pd.factorize(cells)[0]
        )
        titles = "cells, set " + (position // _CELLS_OVERLAID + 1).astype(str)
    else:
        titles = ("cell " + cell).replace("cell ", "rows of no cell")
    several = rows.loc[rows["condition"] != "", "condition"].nunique() > 1
    return rows["condition"].astype(str) + ": " + titles if several else titles


def _rate_classes(rows: pd.DataFrame, label: Labels) -> list[tuple[float, float, str, str]]:
    """Each class's limits, colour and entry in the legend."""
    low, high = rows["rate"].quantile([0.02, 0.98]) if "rate" in rows else (0, 0)
    if not high > low:
        return []
    edges = round_numbers(low, high, len(_VIRIDIS) - 2)[: len(_VIRIDIS) - 1]
    names = [f"{label('rate')} under {edges[0]:g}", *(f"{a:g} to {b:g}" for a, b in pairwise(edges))]
    names = [name.replace("-", "−") for name in (*names, f"over {edges[-1]:g}")]
    colours = [_VIRIDIS[n] for n in evenly(len(_VIRIDIS), len(names))]
    return list(zip([-np.inf, *edges], [*edges, np.inf], colours, names, strict=True))


def _track(
    rows: pd.DataFrame, title: str, classes: list[tuple[float, float, str, str]], label: Labels
) -> Panel:
    panel, is_kept = new_panel(label("time"), label("size"), title, 220), (rows["left_out"] == "").to_numpy()
    time, size, event, divides = (
        rows[name].to_numpy()[is_kept] for name in ("time", "size", "event", "divides")
    )
    joined = event[1:] == event[:-1]  # for each step between frames
    if classes:
        rate = rows["rate"].to_numpy()[is_kept]
        middle = (rate[1:] + rate[:-1]) / 2
        panel.line(*_strokes(time, size, joined & np.isnan(middle)), MEASURED, 1.2)
        for low, high, colour, name in classes:
            panel.line(
                *_strokes(time, size, joined & (low <= middle) & (middle < high)), colour, 1.6, series=name
            )
    else:
        panel.line(*_strokes(time, size, joined), MEASURED, 1.2, series="kept")
    ends = {"labels": event[divides].tolist(), "are_events": True, "marker": "inverted_triangle"}
    panel.points(time[divides], size[divides], INK, 6, series="division", **ends)
    left_out = rows[~is_kept]
    reasons = [
        f"{reason}, in {event}" for reason, event in zip(left_out["left_out"], left_out["event"], strict=True)
    ]
    panel.points(left_out["time"], left_out["size"], ALERT, 6, series="left out", marker="x", labels=reasons)
    return panel


def _strokes(time: np.ndarray, size: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The marked steps between frames as one line, broken by NaN."""
    frames = np.flatnonzero(np.append(steps, False) | np.append(False, steps))
    breaks = np.flatnonzero(~np.append(steps, False)[frames]) + 1
    return np.insert(time[frames], breaks, np.nan), np.insert(size[frames], breaks, np.nan)


def _chooser(panels: list[Panel], first: int, plots: list[Plot]) -> Select:
    """Every panel's marks travel end to end, and the choice cuts out its own."""
    marks = []
    for position, renderer in enumerate(plots[0].renderers):
        every = [panel.marks[position] for panel in panels]
        x, y = ("xs", "ys") if every[0].kind == "lines" else ("x", "y")
        columns: dict[str, Any] = {
            x: compact(np.concatenate([mark.xs[0] for mark in every])),
            y: compact(np.concatenate([mark.ys[0] for mark in every])),
        }
        if every[0].labels is not None:
            columns["label"] = [label for mark in every for label in mark.labels or ()]
        starts = np.cumsum([0, *(len(mark.xs[0]) for mark in every)], dtype=np.int32)
        marks.append({"source": renderer.data_source, "columns": columns, "starts": starts})
    titles = [panel.title for panel in panels]
    choice = Select(
        title="Cell", options=[(str(n), title) for n, title in enumerate(titles)], value=str(first)
    )
    arguments = {"marks": marks, "plot": plots[0], "titles": list(map(without_tex, titles))}
    choice.js_on_change("value", CustomJS(args=arguments, code=_CHOOSE))
    return choice
