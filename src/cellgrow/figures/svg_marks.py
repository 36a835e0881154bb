"""Marks as SVG paths, kept small because a page holds every figure's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cellgrow.figures.panel import Limits, Mark
from cellgrow.figures.style import DASHES

_STEPS = 10  # in a pixel; coordinates are whole numbers of these
_FAR = 1e4  # pixels beyond the frame, where nothing can be seen
# One path does not darken where it overlaps itself, so translucent marks are dealt among several.
_LAYERS = 40
_CORNERS = {
    "square": [(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
    "triangle": [(0, -1.15), (1.1, 0.8), (-1.1, 0.8)],
    "inverted_triangle": [(0, 1.15), (1.1, -0.8), (-1.1, -0.8)],
    "diamond": [(0, -1.2), (0.9, 0), (0, 1.2), (-0.9, 0)],
}


@dataclass(frozen=True)
class Scale:
    """From data to pixels."""

    limits: Limits
    start: float
    end: float
    log: bool = False

    def __call__(self, values: Any) -> Any:
        low, high = self.limits
        with np.errstate(all="ignore"):
            share = np.log(values / low) / np.log(high / low) if self.log else (values - low) / (high - low)
        return np.clip(self.start + share * (self.end - self.start), -_FAR, _FAR)


def draw_mark(mark: Mark, x: Scale, y: Scale, shrink: float) -> str:
    xs, ys = [_STEPS * x(values) for values in mark.xs], [_STEPS * y(values) for values in mark.ys]
    size = _STEPS * shrink * mark.size
    dashes = " ".join(f"{_STEPS * shrink * length:.0f}" for length in DASHES[mark.dash]) or "none"
    stroke = f'fill="none" stroke="{mark.colour}" stroke-opacity="{mark.alpha:.2f}"'
    fill = f'fill="{mark.colour}" fill-opacity="{mark.alpha:.2f}"'
    look = f'{stroke} stroke-width="{size:.0f}" stroke-dasharray="{dashes}" stroke-linejoin="round"'
    match mark.kind:
        case "lines":
            shapes = list(map(_polyline, xs, ys))
        case "areas":
            shapes, look = list(map(_polyline, xs, ys)), fill
        case "segments":
            shapes = [f"M{x0} {y0}l{x1 - x0} {y1 - y0}" for x0, x1, y0, y1 in _whole(*xs, *ys)]
        case "vertical":
            shapes = [f"M{at} 0V{_STEPS * y.start:.0f}" for (at,) in _whole(*xs)]
        case "horizontal":
            shapes = [f"M0 {at}H{_STEPS * x.end:.0f}" for (at,) in _whole(*ys)]
        case "points":
            outline = _marker(mark.marker, round(size / 2))
            shapes = [f"M{across} {down}{outline}" for across, down in _whole(*xs, *ys)]
            look = {
                "circle": f'{stroke} stroke-width="{size:.0f}" stroke-linecap="round"',
                "x": f'{stroke} stroke-width="{_STEPS}"',
            }.get(mark.marker, fill)
    layers = min(len(shapes), _LAYERS if mark.alpha < 1 else 1)
    paths = "".join(f'<path d="{"".join(shapes[layer::layers])}"/>' for layer in range(layers))
    return f'<g transform="scale({1 / _STEPS})" {look}>{paths}</g>' if paths else ""


def _whole(*columns: np.ndarray) -> list[list[int]]:
    """The rows that have no missing value, rounded."""
    rows = np.column_stack(columns)
    return rows[~np.isnan(rows).any(axis=1)].round().astype(int).tolist()


def _polyline(x: np.ndarray, y: np.ndarray) -> str:
    """In steps from point to point, starting afresh after a missing value."""
    seen = ~np.isnan(x + y)
    fresh = np.append(True, ~seen[:-1])[: len(seen)][seen]
    steps = np.diff(np.column_stack([x[seen], y[seen]]).round().astype(int), axis=0, prepend=0)
    path = "".join(
        f"{'m' if starts else ' '}{across} {down}"
        for starts, (across, down) in zip(fresh.tolist(), steps.tolist(), strict=True)
    )
    return f"M0 0{path}".replace(" -", "-")


def _marker(name: str, radius: int) -> str:
    """Its outline, from its centre."""
    if name == "circle":
        return "h.1"  # a stroke with round ends and almost no length
    if name == "x":
        arm = round(0.75 * radius)
        return f"m-{arm}-{arm}l{2 * arm} {2 * arm}m0-{2 * arm}l-{2 * arm} {2 * arm}"
    steps = np.diff(radius * np.array(_CORNERS[name]), axis=0, prepend=0)
    return "m" + " ".join(f"{step:.0f}" for step in steps.ravel()) + "z"
