"""Figures in the form in which a page holds them."""

import base64
import gzip
import json
import re
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from bokeh import __version__ as bokeh_version
from bokeh.core.serialization import Serializer

from cellgrow.engine.executor import run_all
from cellgrow.engine.progress import progress
from cellgrow.figures.chart import MOST_TABS, Views, file_name, heading, nested, table_csv
from cellgrow.figures.interactive import plots_and_controls
from cellgrow.figures.panel import View
from cellgrow.figures.svg import picture
from cellgrow.reporting.blocks import Figure

_BOKEH_ID = re.compile(r'(?<="id":")p\d+')


@dataclass(frozen=True)
class Shown:
    """A view, twice: as a picture that prints and downloads, and packed for Bokeh to draw on the screen."""

    view: View
    name: str
    picture: str
    packed: str


@dataclass(frozen=True)
class Embedded:
    tabs: Shown | dict[str, Any]  # nested down to the views
    csv: str  # packed; empty for a figure with controls, as the page saves what they have chosen


def embed(figures: list[Figure]) -> dict[Figure, Embedded]:
    """Building Bokeh's models takes most of a report's time, so the tabs are drawn on every core."""
    views = {figure: figure.chart.views(figure.table, MOST_TABS) for figure in figures}
    tabs = [(figure, names, view) for figure in figures for names, view in views[figure].items()]

    def draw(number: int) -> tuple[str, str]:
        _, names, view = tabs[number]
        return picture(view, heading(names)), _packed(_bokeh_document(view, f"v{number}"))

    shown = {}
    with (
        progress("drawing the figures", total=sum(len(view.panels) for *_, view in tabs)) as advance,
        closing(run_all(draw, range(len(tabs)))) as drawn,
    ):
        for number, (svg, packed) in drawn:
            figure, names, view = tabs[number]
            shown[figure, names] = Shown(view, file_name(figure.chart.__name__, *names), svg, packed)
            advance(len(view.panels))
    return {
        figure: Embedded(
            nested({names: shown[figure, names] for names in its_views}), _csv(figure, its_views)
        )
        for figure, its_views in views.items()
    }


def _csv(figure: Figure, views: Views) -> str:
    return "" if any(view.controls for view in views.values()) else _packed(table_csv(figure.table))


def _bokeh_document(view: View, prefix: str) -> str:
    """Each plot is a root of its own, for CSS to arrange: Bokeh's layouts neither wrap nor resize fast."""
    plots, controls = plots_and_controls(view)
    document = {"version": bokeh_version, "roots": Serializer(deferred=False).encode([*plots, *controls])}
    text = json.dumps(document, separators=(",", ":"))
    # Each process counts its own models, so Bokeh's ids would clash, and differ from run to run.
    ids: dict[str, str] = {}
    return _BOKEH_ID.sub(lambda found: ids.setdefault(found[0], f"{prefix}_{len(ids)}"), text)


def _packed(text: str) -> str:
    """Packing also keeps labels out of the markup."""
    return base64.b64encode(gzip.compress(text.encode(errors="replace"), 4, mtime=0)).decode()
