"""The measurements themselves, with divisions and what was left out."""

from typing import Any

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, CustomJS, LayoutDOM, Select
from bokeh.plotting import figure

from cellgrow.reporting.study import Results, Study, one_study, spread
from cellgrow.reporting.style import ALERT, INK, MEASURED, grid, hover, keyed, panel, small, stack, titled

MOST_ROWS = 600_000  # in one figure
_MOST_STACKED = 3
_CELLS_OVERLAID = 50
_CHOOSE = """
const page = Number(cb_obj.value)
for (const [shown, store, starts] of layers) {
  const cut = ([name, values]) => [name, values.slice(starts[page], starts[page + 1])]
  shown.data = Object.fromEntries(Object.entries(store.data).map(cut))
}
plot.reset.emit()
"""


def tracks(results: Results) -> LayoutDOM:
    """Every measurement, as it was read. Each rising stroke is one growth event; check that the divisions
    fall where the size drops, and that what was left out is not growth.
    """
    study = one_study(results, fitted=False)
    titles, layers = _pages(study)
    rows = np.bincount(layers[0]["page"], minlength=len(titles))
    pages = spread(len(titles), max(int(len(titles) * MOST_ROWS / rows.sum()), 1))
    note = f"{len(pages):,} of the {len(titles):,} panels, evenly chosen." * (len(pages) < len(titles))
    key = [
        ("kept", MEASURED, "line"),
        ("division", INK, "mark"),
        ("left out (point at it for the reason)", ALERT, "cross"),
    ]

    def sources(page: int) -> list[ColumnDataSource]:
        return [_source(layer[layer["page"] == page]) for layer in layers]

    if len(pages) <= _MOST_STACKED:
        return keyed(study, grid([_plot(study, sources(page), titles[page]) for page in pages], 1), key, note)
    shown, layers = sources(pages[0]), [layer[layer["page"].isin(pages)] for layer in layers]
    starts = [np.searchsorted(layer["page"], np.arange(len(titles) + 1)).tolist() for layer in layers]
    shown[0].name = "track"
    plot = _plot(study, shown, "", 320)
    choice = Select(options=[(str(page), titles[page]) for page in pages], value=str(pages[0]), name="cell")
    stores = [list(layer) for layer in zip(shown, map(_source, layers), starts, strict=True)]
    choice.js_on_change("value", CustomJS(args={"layers": stores, "plot": plot}, code=_CHOOSE))
    return keyed(study, stack(choice, plot), key, note)


def _pages(study: Study) -> tuple[list[str], list[pd.DataFrame]]:
    """Each panel's title; and the fitted rows, the divisions and the rows left out, each by panel."""
    data, excluded = study.data, study.tree["excluded"].to_dataset().to_dataframe()
    owners = pd.DataFrame(
        {
            "condition": np.append(data["condition"][data["event_condition"]], excluded["row_condition"]),
            "cell": np.append(data["cell"][data["event_cell"]], excluded["row_cell"]),
        }
    )
    count = len(data["event"])
    if len(data["cell"]) == count > _MOST_STACKED:  # no lineages to follow, so cells share panels
        first = owners.groupby("condition")["cell"].transform(lambda cells: pd.factorize(cells)[0])
        owners["cell"] = [f"cells, set {n + 1}" for n in first // _CELLS_OVERLAID]
    else:
        owners["cell"] = ("cell " + owners["cell"]).replace("cell ", "rows of no cell")
    names = owners["cell"] if len(study.conditions) == 1 else owners["condition"] + ": " + owners["cell"]
    page, titles = pd.factorize(names)

    breaks, last = study.starts[1:], (study.starts[1:] - 1)[data["divided"]]
    row_page = page[data["obs_event"]]
    lines = {name: np.insert(data[name], breaks, np.nan) for name in ("time", "size")}
    layers = [
        pd.DataFrame(lines | {"page": np.insert(row_page, breaks, page[:count])}),
        pd.DataFrame({"time": data["time"][last], "size": data["size"][last], "page": row_page[last]}),
        excluded[["time", "size", "reason", "row_event"]].assign(page=page[count:]),
    ]
    return list(titles), [layer.sort_values("page", kind="stable") for layer in layers]


def _source(layer: pd.DataFrame) -> ColumnDataSource:
    columns: dict[str, Any] = {
        name: layer[name].tolist() for name in ("reason", "row_event") if name in layer
    }
    return ColumnDataSource(columns | {"time": layer["time"].to_numpy(float), "size": small(layer["size"])})


def _plot(study: Study, sources: list[ColumnDataSource], title: str, height: int = 220) -> figure:
    plot = panel(titled("time", study.time_unit), titled("size", study.size_unit), title, height)
    plot.x_range.range_padding = 0.02
    plot.line("time", "size", source=sources[0], color=MEASURED, line_width=1.2)
    plot.scatter("time", "size", source=sources[1], marker="inverted_triangle", size=6, color=INK)
    left_out = plot.scatter("time", "size", source=sources[2], marker="x", size=6, color=ALERT)
    hover(plot, left_out, left_out_as="@reason", event="@row_event")
    return plot
