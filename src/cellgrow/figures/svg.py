"""A view as one SVG picture at a journal's width: panels, legend and notes, with its text kept as text.

Bokeh draws only in a browser, and only after a page has been sent to print. This needs neither.
"""

import math
import re
import textwrap
from html import escape

import numpy as np

from cellgrow.figures.panel import Axis, Limits, Mark, Panel, View, round_numbers
from cellgrow.figures.style import FONT, GREY, GRID, INK, MEASURED
from cellgrow.figures.svg_marks import Scale, draw_mark

SINGLE_COLUMN, DOUBLE_COLUMN = 88.0, 180.0  # mm

_PIXELS_PER_MM = 96 / 25.4
_TEXT = 9.5  # pixels, which is 7 pt
_LINE = 13
_LETTER = 0.54 * _TEXT  # a generous mean width
_SHRINK = 0.72  # of heights and marks, from the screen's wider page
_LONGEST_NAME = 32
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

type Ticks = list[tuple[float, str]]


def picture(view: View, heading: str = "", width: float | None = None) -> str:
    """`width` is in mm; by default a double column, or a single one for a lone panel."""
    if width is None and len(view.panels) == 1 and view.columns > 1:
        width = SINGLE_COLUMN
    width = width or DOUBLE_COLUMN
    across = round(width * _PIXELS_PER_MM)
    columns = max(min(math.ceil(view.columns * width / DOUBLE_COLUMN), len(view.panels)), 1)

    header, top = _header(view, heading, across)
    parts = [f'<g class="header" data-height="{top}">{header}</g>']
    for start in range(0, len(view.panels), columns):
        row = view.panels[start : start + columns]
        drawn, height = _row(row, across / columns)
        for position, panel in enumerate(drawn):
            parts.append(f'<g transform="translate({position * across / columns:.0f} {top})">{panel}</g>')
        top += height
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}mm" height="{top * width / across:.1f}mm" '
        f'viewBox="0 0 {across} {top}" font-family="{FONT}" font-size="{_TEXT}" fill="{INK}">'
        f'<rect width="{across}" height="{top}" fill="#fff"/>{"".join(parts)}</svg>'
    )


def swatch(mark: Mark) -> str:
    """A mark's sample for a legend, as a picture of its own."""
    return f'<svg width="22" height="10" aria-hidden="true">{_sample(mark, 22, 1)}</svg>'


def _sample(mark: Mark, length: float, shrink: float) -> str:
    if mark.kind == "points":
        sample = Mark("points", [np.array([0.5])], [np.array([0.5])], mark.colour, size=8, marker=mark.marker)
    elif mark.kind == "areas":
        corners = [np.array([0, 1, 1, 0])], [np.array([0, 0, 1, 1])]
        sample = Mark("areas", *corners, mark.colour, alpha=min(1.5 * mark.alpha, 1))
    else:
        sample = Mark("horizontal", [], [np.array([0.5])], mark.colour, size=2.5, dash=mark.dash)
    return draw_mark(sample, Scale((0, 1), 0, length), Scale((0, 1), 10 * shrink, 0), shrink)


def _text(x: float, y: float, words: str, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}"{more}>{escape(_NOT_IN_XML.sub("?", words))}</text>'


def _wrapped(words: str, width: float) -> list[str]:
    return textwrap.wrap(words, max(int(width / _LETTER), 8))


def _header(view: View, heading: str, across: int) -> tuple[str, int]:
    """The heading, the legend and the note, and the height that they take."""
    parts, y = [], 0
    for line in _wrapped(heading, 0.9 * across):
        y += _LINE
        parts.append(_text(4, y, line, ' font-weight="bold"'))
    x: float = across
    for mark in view.legend():
        length = 20 + _LETTER * len(mark.series)
        if x + length > across:
            x, y = 4, y + _LINE
        parts.append(f'<g transform="translate({x:.0f} {y - 7})">{_sample(mark, 16, _SHRINK)}</g>')
        parts.append(_text(x + 20, y, mark.series))
        x += length + 12
    for line in _wrapped(view.note, across):
        y += _LINE
        parts.append(_text(4, y, line, f' fill="{MEASURED}"'))
    return "".join(parts), y + 6


def _row(panels: list[Panel], width: float) -> tuple[list[str], int]:
    """Panels side by side, whose frames share a top and a bottom, and the row's height."""
    inner = round(max(panel.height for panel in panels) * _SHRINK) - 44
    y_ticks = [_ticks(panel.y, panel.limits("y"), inner / 30) for panel in panels]
    y_labels = [_wrapped(panel.y.label, inner + 30) for panel in panels]
    lefts = [
        10 + 11 * len(label) + _LETTER * max((len(text) for _, text in ticks), default=0)
        for ticks, label in zip(y_ticks, y_labels, strict=True)
    ]
    titles = [_wrapped(panel.title, 0.92 * (width - left)) for panel, left in zip(panels, lefts, strict=True)]
    top = 8 + 11 * max(map(len, titles))
    drawn, below = [], 0.0
    for panel, left, title, label, ticks in zip(panels, lefts, titles, y_labels, y_ticks, strict=True):
        across = max(width - left - 12, 20)
        frame, room = _frame(panel, across, inner, ticks)
        below = max(below, room)
        words = [_text(0, -5 - 11 * n, line, ' font-weight="bold"') for n, line in enumerate(title[::-1])]
        upright = ' transform="rotate(-90)" text-anchor="middle"'
        words += [_text(-inner / 2, 11 * (n + 1) - left, line, upright) for n, line in enumerate(label)]
        drawn.append(f'<g transform="translate({left:.0f} {top})">{frame}{"".join(words)}</g>')
    return drawn, round(top + inner + below)


def _frame(panel: Panel, width: float, height: int, y_ticks: Ticks) -> tuple[str, float]:
    """The marks within their axes, and the room that the x axis takes below."""
    x = Scale(panel.limits("x"), 0, width, panel.x.log)
    y = Scale(panel.limits("y"), height, 0, panel.y.log)
    x_ticks = _ticks(panel.x, x.limits, width / 50)
    grid = [f"M{x(at):.1f} 0V{height}" for at, _ in x_ticks] + [
        f"M0 {y(at):.1f}H{width:.0f}" for at, _ in y_ticks
    ]
    axes = [f"M0 0V{height}H{width:.0f}"]
    axes += [f"M{x(at):.1f} {height}v3" for at, _ in x_ticks] + [f"M0 {y(at):.1f}h-3" for at, _ in y_ticks]
    marks = "".join(draw_mark(mark, x, y, _SHRINK) for mark in panel.marks)
    parts = [
        f'<path d="{"".join(grid)}" stroke="{GRID}" stroke-width="0.7" fill="none"/>',
        f'<svg width="{width:.0f}" height="{height}" overflow="hidden">{marks}</svg>',
        f'<path d="{"".join(axes)}" stroke="{GREY}" stroke-width="0.8" fill="none"/>',
        *(_text(-5, y(at) + 3.3, text, ' text-anchor="end"') for at, text in y_ticks),
    ]
    longest = _LETTER * max((len(text) for _, text in x_ticks), default=0)
    slanted = bool(panel.x.names) and longest > width / len(x_ticks)
    for at, text in x_ticks:
        if slanted:
            turn = f' text-anchor="end" transform="translate({x(at) + 3:.1f} {height + 10}) rotate(-45)"'
            parts.append(_text(0, 0, text, turn))
        else:
            parts.append(_text(x(at), height + 13, text, ' text-anchor="middle"'))
    below = 10 + 0.71 * longest if slanted else 14
    for line in _wrapped(panel.x.label, width + 24):
        below += 12
        parts.append(_text(width / 2, height + below, line, ' text-anchor="middle"'))
    return "".join(parts), below + 8


def _ticks(axis: Axis, limits: Limits, most: float) -> Ticks:
    if axis.names:
        return [
            (at, name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…")
            for at, name in enumerate(axis.names)
        ]
    if not axis.numbered:
        return []
    low, high = sorted(limits)
    values = _log_ticks(low, high, most) if axis.log else []
    if len(values) < 2:
        values = round_numbers(low, high, max(most, 2.5))
    digits = next((n for n in range(6, 17) if len({f"{value:.{n}g}" for value in values}) == len(values)), 17)
    return [(value, f"{value:.{digits}g}".replace("-", "−")) for value in values]


def _log_ticks(low: float, high: float, most: float) -> list[float]:
    """Powers of ten; over a short span, three times each as well."""
    first, last = math.floor(math.log10(low)), math.floor(math.log10(high))
    powers = range(last, first - 1, -max(math.ceil((last - first) / most), 1))
    factors = (1, 3) if high < 300 * low else (1,)
    return sorted(
        tick for power in powers for factor in factors if low <= (tick := factor * 10.0**power) <= high
    )
