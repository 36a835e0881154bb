"""One self-contained HTML page, from chapters of words, tables and figures."""

import base64
import gzip
import inspect
import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from bokeh.embed import json_item
from bokeh.models import Column, LayoutDOM, Row, Tabs
from bokeh.resources import Resources
from jinja2 import Environment

from cellgrow import __version__
from cellgrow.errors import InputError
from cellgrow.files import replacing

_MOST_TABLE_ROWS = 400
_LINE_HEIGHT = 32  # of a key, a row of tabs or a widget


@dataclass(frozen=True)
class Figure:
    title: str
    reading: str
    name: str
    height: int  # reserved, so that the page stays still as figures are drawn
    packed: str


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]
    note: str = ""
    folded: bool = False


@dataclass(frozen=True)
class Levels:
    """A diagram of the hierarchy: each level's name and parameters, from the top."""

    levels: list[tuple[str, str]]


@dataclass(frozen=True)
class Finding:
    topic: str
    sentences: list[str]
    warning: bool = False


type Block = Figure | Table | Levels | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Chapter:
    title: str
    simulated: bool
    headline: str
    findings: list[Finding] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    converged: bool | None = None


def shown(title: str, draw: Callable[..., LayoutDOM], *arguments: Any) -> Figure:
    """A figure, captioned by its function's docstring. Packing it also keeps labels out of the markup."""
    layout = draw(*arguments)
    packed = gzip.compress(json.dumps(json_item(layout), separators=(",", ":")).encode(), 4, mtime=0)
    reading = " ".join((inspect.getdoc(draw) or "").split("\n\n")[0].split())
    return Figure(title, reading, draw.__name__, _height(layout), base64.b64encode(packed).decode())


def tabulated(title: str, frame: pd.DataFrame, note: str = "", folded: bool = False) -> Table:
    if len(frame) > _MOST_TABLE_ROWS:
        note += f" The first {_MOST_TABLE_ROWS} of {len(frame):,} rows."
    cells = frame.head(_MOST_TABLE_ROWS).astype(object).map(_cell)
    cells = cells.loc[:, (cells != "").any()]
    return Table(
        title, [str(name).replace("_", " ") for name in cells], cells.to_numpy().tolist(), note, folded
    )


def number(value: float, digits: int = 3) -> str:
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e9 else f"{value:#.{digits}g}"
    return "0" if value == 0 else text.replace("-", "−").replace("inf", "∞").rstrip(".")


def page_path(out: str | os.PathLike[str]) -> Path:
    """Where a page may be written: nowhere that holds anything but an earlier page."""
    path = Path(out)
    try:
        if not path.exists():
            return path
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(1024)
            if not start or re.match(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", start, re.IGNORECASE):
                return path
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}.", "Choose another file name.") from error
    raise InputError(
        f"{path} exists and is not an HTML page, so it is left alone.", "Choose another file name."
    )


def write_page(title: str, chapters: list[Chapter], out: str | os.PathLike[str]) -> Path:
    assets, path = files("cellgrow.reporting") / "assets", page_path(out)
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.tests["numeric"] = lambda cell: re.fullmatch(r"[-−+]?[\d∞][\d.,e+−%-]*", cell)
    page = environment.from_string((assets / "page.html").read_text("utf-8")).render(
        title=title,
        chapters=chapters,
        version=__version__,
        style=(assets / "page.css").read_text("utf-8"),
        script=(assets / "page.js").read_text("utf-8"),
        bokeh=Resources(mode="inline", components=["bokeh", "bokeh-widgets"], log_level="warn").render_js(),
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
    return path


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    return (
        number(value, 4)
        if isinstance(value, float)
        else f"{value:,}"
        if isinstance(value, int)
        else str(value)
    )


def _height(layout: Any) -> int:
    if isinstance(layout, Tabs):
        return _LINE_HEIGHT + max(_height(tab.child) for tab in layout.tabs)
    if isinstance(layout, Row):
        return max(map(_height, layout.children))
    if isinstance(layout, Column):
        return sum(_height(child) + 6 for child in layout.children) - 6
    return layout.height or _LINE_HEIGHT
