"""The look that all figures share: colours, panels, keys and layouts."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from bokeh.layouts import column, row
from bokeh.models import (
    BasicTickFormatter,
    BoxZoomTool,
    Div,
    HoverTool,
    LayoutDOM,
    ResetTool,
    SaveTool,
    Spacer,
    TabPanel,
    Tabs,
    Title,
    Toolbar,
)
from bokeh.plotting import figure

from cellgrow.config import nearest_names
from cellgrow.errors import InputError
from cellgrow.models.laws import LAWS
from cellgrow.reporting.study import Study

INK, GREY, FAINT = "#22272e", "#7d8590", "#e9ebee"
ALERT = "#c1121f"  # always with a shape of its own
MEASURED = "#57606a"
EGG = "#5e3c99"
MOST_CONDITIONS = 6
_LAW_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")  # Okabe and Ito
_FONT = "Helvetica, Arial, sans-serif"
_SWATCHES = {
    "line": "━",
    "solid": "━",
    "dashed": "╍",
    "dotted": "┈",
    "dashdot": "─·",
    "dot": "●",
    "band": "█",
    "cross": "✕",
    "mark": "▼",
    "tick": "|",
}

type Key = Iterable[tuple[str, str, str]]  # label, colour, swatch


def colour(law: str) -> str:
    return _LAW_COLOURS[list(LAWS).index(law) % len(_LAW_COLOURS)] if law else EGG


def law_key(study: Study) -> list[tuple[str, str, str]]:
    return [(fit.name, colour(fit.name), "line") for fit in study.fits]


def plain(text: str) -> str:
    """Text that Bokeh will not take for TeX: an invisible joiner parts each delimiter."""
    return re.sub(r"(\$(?=\$)|\\(?=[\[(]))", "\\1\u2060", text)


def titled(name: str, unit: str) -> str:
    return f"{name} ({unit})" if unit else name


def small(values: Any) -> np.ndarray:
    """Single precision, which halves a page and is finer than any screen."""
    limit = np.finfo(np.float32).max
    return np.clip(np.asarray(values, float), -limit, limit).astype(np.float32)


def panel(x: str, y: str, title: str = "", height: int = 280, **options: Any) -> figure:
    return styled(figure(tools="", **options), x, y, height, title)


def styled(plot: figure, x: str, y: str, height: int, title: str = "") -> figure:
    plot.update(height=height, width=None, sizing_mode="stretch_width", outline_line_color=None)
    plot.update(
        toolbar_location="right",
        toolbar_inner=True,
        min_border_left=56,
        min_border_right=18,
        min_border_top=8,
    )
    plot.toolbar = Toolbar(tools=[BoxZoomTool(), ResetTool(), SaveTool()], autohide=True, logo=None)
    plot.title = Title(text=plain(title), text_font_size="12px", text_color=INK) if title else None
    plot.output_backend = "canvas"
    for grid_lines in plot.grid:
        grid_lines.grid_line_color = "#f1f2f4"
    for axis, label in ((plot.xaxis[0], x), (plot.yaxis[0], y)):
        axis.update(axis_label=plain(label), axis_label_text_font_style="normal", axis_label_text_color=INK)
        axis.update(axis_label_text_font_size="12px", major_label_text_font_size="11px")
        axis.update(axis_line_color=GREY, major_tick_line_color=GREY, minor_tick_line_color=None)
        axis.update(major_tick_in=0, major_tick_out=4)
        if isinstance(axis.formatter, BasicTickFormatter):
            axis.formatter.update(power_limit_low=-5, power_limit_high=6)
            axis.ticker.desired_num_ticks = 4 if axis is plot.xaxis[0] or height < 250 else 6
    return plot


def hover(plot: figure, renderer: Any, **fields: str) -> None:
    tips = [(name.replace("_", " "), field) for name, field in fields.items()]
    plot.add_tools(HoverTool(renderers=[renderer], tooltips=tips, visible=False))


def grid(panels: Sequence[LayoutDOM], columns: int) -> LayoutDOM:
    padded = [*panels, *(Spacer(sizing_mode="stretch_width") for _ in range(-len(panels) % columns))]
    rows = [row(padded[i : i + columns], sizing_mode="stretch_width") for i in range(0, len(padded), columns)]
    return stack(*rows)


def stack(*parts: LayoutDOM) -> LayoutDOM:
    return column(*parts, sizing_mode="stretch_width", spacing=6)


def text_line(markup: str) -> Div:
    styles = {"font": f"13px/1.6 {_FONT}", "color": INK}
    return Div(text=markup, disable_math=True, sizing_mode="stretch_width", styles=styles, margin=(2, 4))


def keyed(study: Study | None, body: LayoutDOM, key: Key = (), note: str = "") -> LayoutDOM:
    """A figure under its key, which also says when the data are simulated."""
    parts = [
        f'<span style="margin-right:14px;white-space:nowrap"><span style="color:{shade}">'
        f"{_SWATCHES[swatch]}</span> {escape(label)}</span>"
        for label, shade, swatch in key
    ]
    note = f"{'Simulated data. ' * bool(study and study.simulated)}{note}".strip()
    parts += [f'<span style="color:#59636e">{escape(note)}</span>'] * bool(note)
    return stack(text_line(" ".join(parts)), body) if parts else body


def tabs(pages: Mapping[str, LayoutDOM]) -> LayoutDOM:
    if len(pages) == 1:
        return next(iter(pages.values()))
    panels = [TabPanel(child=page, title=title) for title, page in pages.items()]
    return Tabs(tabs=panels, sizing_mode="stretch_width")


def chosen(study: Study, condition: str | None, most: int = MOST_CONDITIONS) -> tuple[list[int], str]:
    """The positions of the conditions to draw, and a note if that is not all that was asked for."""
    names, word = study.conditions, "condition" if study.is_growth else "group"
    if condition is not None:
        if condition not in names:
            raise InputError(f"{study.name} has no {word} {condition!r}.", nearest_names(condition, names))
        return [names.index(condition)], ""
    note = f"The first {most} of {len(names)} {word}s; this figure's function takes {word}= for another."
    return list(range(len(names)))[:most], note * (len(names) > most)


def per_condition(
    study: Study, condition: str | None, draw: Callable[[int], LayoutDOM], key: Key = (), note: str = ""
) -> LayoutDOM:
    """A tab for each condition."""
    positions, cut = chosen(study, condition)
    return keyed(study, tabs({study.conditions[i]: draw(i) for i in positions}), key, f"{note} {cut}")


def per_fit(
    study: Study, condition: str | None, draw: Callable[[Any, int], LayoutDOM], key: Key = (), note: str = ""
) -> LayoutDOM:
    """A tab for each law within each condition."""
    return per_condition(
        study, condition, lambda i: tabs({fit.name: draw(fit, i) for fit in study.fits}), key, note
    )


def outline(values: np.ndarray, bins: int | np.ndarray = 36) -> tuple[np.ndarray, np.ndarray]:
    """A histogram's outline, as a density; the extreme thousandths do not set its range."""
    counts, edges = np.histogram(values, bins, tuple(np.quantile(values, [0.001, 0.999], method="nearest")))
    density = counts / len(values) / np.diff(edges)
    return small(np.repeat(edges, 2)), small(np.concatenate([[0], np.repeat(density, 2), [0]]))


def histogram(plot: figure, values: np.ndarray, shade: str, bins: int | np.ndarray = 36, **line: Any) -> None:
    plot.patch(*outline(values, bins), color=shade, fill_alpha=0.16, line_width=1.5, **line)
    plot.y_range.start = 0
    plot.yaxis.major_label_text_font_size = "0px"
    plot.yaxis.major_tick_line_color = None


def staircase(values: np.ndarray, most: int = 200) -> tuple[np.ndarray, np.ndarray]:
    """An ECDF's corners, with at most `most` steps."""
    steps = min(len(values), most)
    x = np.quantile(values, (np.arange(steps) + 0.5) / steps, method="inverted_cdf")
    return small(np.repeat(x, 2)), small(np.repeat(np.arange(steps + 1) / steps, 2)[1:-1])
