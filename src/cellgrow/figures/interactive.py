"""Panels as Bokeh plots, which pan, zoom and name what is pointed at."""

import re
from collections.abc import Mapping
from html import escape
from typing import Any

from bokeh import models
from bokeh.layouts import column, row

from cellgrow.figures.panel import Axis, Limits, Mark, Panel, View
from cellgrow.figures.style import DASHES, FONT, GREY, GRID, INK, compact
from cellgrow.figures.svg import swatch

_OPEN_EVENT = """
const { data, inspected } = cb_data.source
const index = cb_data.source.selected.indices[0] ?? inspected.indices[0]
if (index !== undefined) dispatchEvent(new CustomEvent("cellgrow-event", { detail: data.label[index] }))
"""


def layout(view: View | Mapping[str, Any]) -> models.LayoutDOM:
    """One Bokeh layout for a notebook, from a view or from tabs of them, which may be nested."""
    if not isinstance(view, View):
        tabs = [models.TabPanel(child=layout(inner), title=title) for title, inner in view.items()]
        return models.Tabs(tabs=tabs, sizing_mode="stretch_width")
    plots, controls = plots_and_controls(view)
    for plot in plots:
        plot.toolbar_location = "right"
        plot.add_tools(models.ResetTool())
    cells = [*plots, *(models.Spacer(sizing_mode="stretch_width") for _ in range(-len(plots) % view.columns))]
    rows = [
        row(cells[start : start + view.columns], sizing_mode="stretch_width")
        for start in range(0, len(cells), view.columns)
    ]
    return column(_legend(view), *controls, *rows, sizing_mode="stretch_width")


def plots_and_controls(view: View) -> tuple[list[models.Plot], list[models.LayoutDOM]]:
    plots = [_plot(panel) for panel in view.panels]
    if view.controls is None:
        return plots, []
    for plot in plots:  # they follow what the controls choose, and can be saved as they then are
        plot.update(x_range=models.DataRange1d(range_padding=0.04), y_range=models.DataRange1d())
        plot.output_backend = "svg"
    return plots, [view.controls(plots)]


def without_tex(text: str) -> str:
    """Text that Bokeh will not take for TeX: an invisible joiner parts each delimiter."""
    return re.sub(r"(\$(?=\$)|\\(?=[\[(]))", "\\1\u2060", text)


def _legend(view: View) -> models.Div:
    entries = [
        f'<span style="margin-right:14px;white-space:nowrap">{swatch(mark)} {escape(mark.series)}</span>'
        for mark in view.legend()
    ]
    styles = {"font": f"13px/1.6 {FONT}", "color": INK}
    text = " ".join([*entries, escape(view.note)])
    return models.Div(text=text, disable_math=True, sizing_mode="stretch_width", styles=styles)


def _plot(panel: Panel) -> models.Plot:
    renderers = [_renderer(mark) for mark in panel.marks]
    x_axis, y_axis = _axis(panel.x, ticks=4), _axis(panel.y, ticks=4 if panel.height < 250 else 6)
    if sum(map(len, panel.x.names)) > 40:
        x_axis.major_label_orientation = 0.6
    title = models.Title(text=without_tex(panel.title), text_font_size="12px", text_color=INK)
    return models.Plot(
        title=title if panel.title else None,
        height=panel.height,
        width=None,
        sizing_mode="stretch_width",
        x_range=_range(panel.limits("x")),
        y_range=_range(panel.limits("y")),
        x_scale=models.LogScale() if panel.x.log else models.LinearScale(),
        y_scale=models.LogScale() if panel.y.log else models.LinearScale(),
        below=[x_axis],
        left=[y_axis],
        center=[
            models.Grid(dimension=dimension, ticker=axis.ticker, grid_line_color=GRID)
            for dimension, axis in enumerate((x_axis, y_axis))
        ],
        renderers=renderers,
        toolbar=_toolbar(panel, renderers),
        toolbar_location=None,
        outline_line_color=None,
        min_border_left=56,
        min_border_right=18,
        min_border_top=8,
    )


def _range(limits: Limits) -> models.Range1d:
    return models.Range1d(start=limits[0], end=limits[1])


def _axis(axis: Axis, ticks: int) -> models.Axis:
    if axis.names:
        made = models.LinearAxis(ticker=list(range(len(axis.names))))
        made.major_label_overrides = dict(enumerate(map(without_tex, axis.names)))
    elif axis.log:
        made = models.LogAxis()
    else:
        formatter = models.BasicTickFormatter(power_limit_low=-5, power_limit_high=6)
        made = models.LinearAxis(ticker=models.BasicTicker(desired_num_ticks=ticks), formatter=formatter)
    made.update(
        axis_label=without_tex(axis.label),
        axis_label_text_font_style="normal",
        axis_label_text_font_size="12px",
        axis_label_text_color=INK,
        axis_line_color=GREY,
        major_label_text_font_size="11px" if axis.numbered else "0px",
        major_tick_line_color=GREY if axis.numbered else None,
        major_tick_in=0,
        major_tick_out=4,
        minor_tick_line_color=None,
    )
    return made


def _renderer(mark: Mark) -> models.GlyphRenderer:
    xs, ys = list(map(compact, mark.xs)), list(map(compact, mark.ys))
    stroke = {"line_color": mark.colour, "line_width": mark.size, "line_alpha": mark.alpha}
    stroke |= {"line_dash": [round(length) for length in DASHES[mark.dash]]}
    fill = {"fill_color": mark.colour, "fill_alpha": mark.alpha, "line_color": None}
    data: dict[str, Any]
    match mark.kind:
        case "lines":
            data, glyph = {"xs": xs, "ys": ys}, models.MultiLine(line_join="round", **stroke)
        case "areas":
            data, glyph = {"xs": xs, "ys": ys}, models.Patches(**fill)
        case "segments":
            data, glyph = {"x0": xs[0], "x1": xs[1], "y0": ys[0], "y1": ys[1]}, models.Segment(**stroke)
        case "vertical":
            data, glyph = {"x": xs[0]}, models.VSpan(**stroke)
        case "horizontal":
            data, glyph = {"y": ys[0]}, models.HSpan(**stroke)
        case "points":
            look = stroke | {"line_width": 1.3} if mark.marker == "x" else fill
            data, glyph = {"x": xs[0], "y": ys[0]}, models.Scatter(size=mark.size, marker=mark.marker, **look)
    glyph.update(**{name: name for name in data})
    if mark.labels is not None:
        data["label"] = list(mark.labels)
    source = models.ColumnDataSource(data, name=mark.name)
    return models.GlyphRenderer(
        data_source=source, glyph=glyph, name=mark.series, selection_glyph=None, nonselection_glyph=None
    )


def _toolbar(panel: Panel, renderers: list[models.GlyphRenderer]) -> models.Toolbar:
    pan, wheel = models.PanTool(), models.WheelZoomTool(modifiers="ctrl")
    tools = [pan, models.BoxZoomTool(), wheel]
    pointable = [
        (mark, renderer)
        for mark, renderer in zip(panel.marks, renderers, strict=True)
        if mark.kind in ("lines", "points")
    ]
    place = [(panel.x.label or "x", "$snap_x"), (panel.y.label or "y", "$snap_y")]
    for labelled, tip in ((True, "@label"), (False, "$name")):
        if chosen := [renderer for mark, renderer in pointable if (mark.labels is not None) == labelled]:
            tips = [("", tip), *place]
            tools.append(
                models.HoverTool(
                    renderers=chosen, tooltips=tips, line_policy="interp", limit=1, visible=False
                )
            )
    if events := [renderer for mark, renderer in pointable if mark.are_events]:
        tools.append(models.TapTool(renderers=events, callback=models.CustomJS(code=_OPEN_EVENT)))
    return models.Toolbar(tools=tools, active_drag=pan, active_scroll=wheel, logo=None)
