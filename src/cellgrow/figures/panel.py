"""What a figure is made of: panels of marks. `interactive` gives them to Bokeh, and `svg` prints them."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

type Kind = Literal["lines", "areas", "segments", "points", "vertical", "horizontal"]
type Look = dict[str, Any]  # fields of a Mark, shared by several
type Limits = tuple[float, float]

_PADDING = 0.05  # of the data's range, at each end of an axis


@dataclass
class Mark:
    """Lines and areas have an array each in `xs` and `ys`, segments one for each end, the others one."""

    kind: Kind
    xs: list[np.ndarray]
    ys: list[np.ndarray]
    colour: str
    series: str = ""  # its entry in the legend
    size: float = 1.5  # a line's width or a marker's diameter, in pixels
    alpha: float = 1.0
    dash: str = "solid"
    marker: str = "circle"
    labels: Sequence[str] | None = None  # shown on pointing at each line or point
    are_events: bool = False  # so that a click opens the labelled event in the event browser
    name: str | None = None  # of its Bokeh data source, for controls to find


@dataclass
class Axis:
    label: str = ""
    limits: Limits | None = None  # by default, those of the marks
    log: bool = False
    names: Sequence[str] = ()  # of the categories at 0, 1, 2...
    numbered: bool = True


@dataclass
class Panel:
    x: Axis
    y: Axis
    title: str = ""
    height: int = 280
    marks: list[Mark] = field(default_factory=list)

    def add(self, kind: Kind, xs: Iterable[Any], ys: Iterable[Any], colour: str, **look: Any) -> None:
        self.marks.append(Mark(kind, _arrays(xs), _arrays(ys), colour, **look))

    def line(self, x: Any, y: Any, colour: str, size: float = 2, **look: Any) -> None:
        self.add("lines", [x], [y], colour, size=size, **look)

    def band(self, x: Any, low: Any, high: Any, colour: str, alpha: float = 0.2, **look: Any) -> None:
        x, low, high = _arrays([x, low, high])
        x, low, high = (values[np.isfinite(low + high)] for values in (x, low, high))
        self.add("areas", [np.append(x, x[::-1])], [np.append(low, high[::-1])], colour, alpha=alpha, **look)

    def points(self, x: Any, y: Any, colour: str, size: float = 5, **look: Any) -> None:
        self.add("points", [x], [y], colour, size=size, **look)

    def error_bars(self, x: Any, low: Any, high: Any, colour: str, **look: Any) -> None:
        self.add("segments", [x, x], [low, high], colour, **look)

    def vertical(self, x: float, colour: str, **look: Any) -> None:
        self.add("vertical", [[x]], [], colour, **({"size": 1} | look))

    def horizontal(self, y: float, colour: str, **look: Any) -> None:
        self.add("horizontal", [], [[y]], colour, **({"size": 1} | look))

    def histogram(self, edges: Any, heights: Any, colour: str, series: str = "", **look: Any) -> None:
        x, y = np.repeat(edges, 2), np.concatenate([[0], np.repeat(heights, 2), [0]])
        self.add("areas", [x], [y], colour, series=series, alpha=0.16)
        self.line(x, y, colour, 1.5, series=series, **look)
        self.y.numbered = False

    def limits(self, direction: Literal["x", "y"]) -> Limits:
        axis = self.x if direction == "x" else self.y
        if axis.limits:
            return axis.limits
        if axis.names:
            return -0.5, len(axis.names) - 0.5
        arrays = [array for mark in self.marks for array in (mark.xs if direction == "x" else mark.ys)]
        return padded(np.concatenate([[], *arrays]), axis.log)


@dataclass
class View:
    """The panels that are seen together: a whole figure, or one of its tabs."""

    panels: list[Panel]
    columns: int = 2
    note: str = ""
    # Given the panels' Bokeh plots, makes the widgets that change what they show.
    controls: Callable[[list[Any]], Any] | None = None

    def legend(self) -> list[Mark]:
        """A mark to stand for each series: the last drawn, which lies on top."""
        marks = [mark for panel in self.panels for mark in panel.marks if mark.series]
        drawn = {mark.series for mark in marks if any(map(len, mark.xs + mark.ys))}
        if not self.controls:  # which may yet fill the empty ones
            marks = [mark for mark in marks if mark.series in drawn]
        return list({mark.series: mark for mark in marks}.values())


def new_panel(x: str, y: str, title: str = "", height: int = 280) -> Panel:
    return Panel(Axis(x), Axis(y), title, height)


def in_a_row(panels: list[Panel]) -> View:
    """Up to three panels across. A lone one takes half the width."""
    return View(panels, min(max(len(panels), 2), 3))


def padded(values: np.ndarray, log: bool = False) -> Limits:
    """Limits that leave a little room around the finite values."""
    if log:
        low, high = padded(np.log(values[values > 0]))
        return float(np.exp(low)), float(np.exp(high))
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    room = _PADDING * ((high - low) or abs(high) or 1)
    return low - room, high + room


def round_numbers(low: float, high: float, most: float) -> list[float]:
    """Multiples of 1, 2 or 5 times a power of ten within the limits: about `most`, and at least two."""
    decade = 10.0 ** math.floor(math.log10((high - low) / most))
    choices = [
        [n * step + 0.0 for n in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
        for step in (decade / 2, decade, 2 * decade, 5 * decade, 10 * decade)
    ]
    usable = [values for values in choices if len(values) >= 2]
    return next((values for values in usable if len(values) <= most + 1), usable[-1])


def share_axis(panels: Sequence[Panel], direction: Literal["x", "y"]) -> None:
    if panels:
        lows, highs = zip(*(panel.limits(direction) for panel in panels), strict=True)
        for panel in panels:
            getattr(panel, direction).limits = min(lows), max(highs)


def density(values: Any, bins: int | np.ndarray = 36) -> tuple[np.ndarray, np.ndarray]:
    """A histogram's edges and heights. The extreme thousandths do not set its range."""
    counts, edges = np.histogram(values, bins, tuple(np.quantile(values, [0.001, 0.999], method="nearest")))
    return edges, counts / len(values) / np.diff(edges)


def staircase(values: Any, most: int = 200) -> tuple[np.ndarray, np.ndarray]:
    """An ECDF's corners, with at most `most` steps."""
    steps = min(len(values), most)
    x = np.quantile(values, (np.arange(steps) + 0.5) / steps, method="inverted_cdf")
    return np.repeat(x, 2), np.repeat(np.arange(steps + 1) / steps, 2)[1:-1]


def _arrays(values: Iterable[Any]) -> list[np.ndarray]:
    return [np.asarray(each, float) for each in values]
