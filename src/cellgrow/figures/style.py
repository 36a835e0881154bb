"""The colours and wording that all figures share. Every palette is safe for colour-blind readers."""

from typing import Any

import numpy as np
import pandas as pd

from cellgrow.models.laws import LAWS

INK, GREY, GRID = "#22272e", "#7d8590", "#eef0f2"
MEASURED = "#57606a"
EGG = "#5e3c99"
ALERT = "#c1121f"  # always with a shape of its own
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
DASHES = {"solid": (), "dashed": (6, 4), "dotted": (1.5, 3), "dashdot": (7, 3, 1.5, 3)}
MARKERS = ("circle", "square", "triangle", "diamond", "inverted_triangle")

_OKABE_ITO = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000")
_TOL_MUTED = ("#332288", "#cc6677", "#44aa99", "#999933", "#88ccee", "#882255", "#117733", "#ddcc77")


def law_colour(law: str) -> str:
    """The same in every figure. Eggs, which have no law, have a colour of their own."""
    return _OKABE_ITO[list(LAWS).index(law) % len(_OKABE_ITO)] if law in LAWS else EGG


def nth_colour(position: int) -> str:
    """For conditions, replicates and chains."""
    return _TOL_MUTED[position % len(_TOL_MUTED)]


def nth_marker(position: int) -> str:
    return MARKERS[position % len(MARKERS)]


def nth_dash(position: int) -> str:
    """Tells apart the lines that share a colour, once the palette has run out."""
    return list(DASHES)[position // len(_TOL_MUTED) % len(DASHES)]


def with_unit(name: str, unit: str | None) -> str:
    return name if pd.isna(unit) or not unit else f"{name} ({unit})"


def number(value: float, digits: int = 3) -> str:
    """For prose, so with a true minus sign and thousands set apart."""
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:#.{digits}g}"
    return "0" if value == 0 else text.replace("-", "−").replace("inf", "∞").rstrip(".")


def evenly(count: int, most: int) -> np.ndarray:
    """Up to `most` evenly spaced positions among `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def compact(values: Any) -> np.ndarray:
    """Single precision, which halves a page, unless an offset such as a clock's would use up its digits."""
    limit = np.finfo(np.float32).max
    values = np.asarray(values, float)
    finite = values[np.isfinite(values)]
    largest = np.abs(finite).max(initial=0)
    if largest > limit or (largest and 0 < np.ptp(finite) < 1e-3 * largest):
        return values
    return values.astype(np.float32)
