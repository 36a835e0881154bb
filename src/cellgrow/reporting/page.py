"""One self-contained HTML page, from chapters of words, tables and figures."""

import os
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from bokeh.resources import Resources
from jinja2 import Environment

from cellgrow import __version__
from cellgrow.errors import InputError
from cellgrow.figures.svg import swatch
from cellgrow.files import replacing
from cellgrow.reporting.blocks import Chapter, Figure, Table
from cellgrow.reporting.embedding import embed

_MOST_TABLE_ROWS = 400
_OUR_MARK = b'<meta name="generator" content="cellgrow '
_HTML = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)


def page_path(out: str | os.PathLike[str], force: bool = False) -> Path:
    """Where a page may be written: over one of cellgrow's, or over any other page if forced."""
    path = Path(out)
    try:
        if not path.exists():
            return path
        start = None
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(1024)
    except OSError as error:
        raise InputError(f"Cannot use {path}: {error.strerror}.", "Choose another file name.") from error
    if start is not None and (not start or _OUR_MARK in start):
        return path
    if start is None or not (_HTML.match(start) or path.suffix.lower() in (".html", ".htm")):
        raise InputError(
            f"{path} exists and is not an HTML page, so it is left alone.", "Choose another file name."
        )
    if not force:
        problem = f"{path} exists and is not a page that cellgrow wrote, so it is left alone."
        raise InputError(problem, "Choose another file name, or replace it with --force.")
    return path


def write_page(title: str, chapters: list[Chapter], out: str | os.PathLike[str], force: bool = False) -> Path:
    assets, path = files("cellgrow.reporting") / "assets", page_path(out, force)
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"kind": lambda block: type(block).__name__, "swatch": swatch}
    environment.filters |= {"cells": _cells}
    environment.tests["numeric"] = lambda cell: re.fullmatch(r"-?(\d[\d.e+-]*|inf)", cell)
    page = environment.from_string((assets / "page.html").read_text("utf-8")).render(
        title=title,
        chapters=chapters,
        embedded=embed([figure for chapter in chapters for figure in chapter.blocks(Figure)]),
        version=__version__,
        style=(assets / "page.css").read_text("utf-8"),
        script="\n".join(
            (assets / name).read_text("utf-8") for name in ("figures.js", "saving.js", "page.js")
        ),
        bokeh=Resources(mode="inline", components=["bokeh", "bokeh-widgets"], log_level="warn").render_js(),
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="replace")
    return path


def _cells(table: Table) -> dict[str, Any]:
    cells = pd.DataFrame(table.rows).head(_MOST_TABLE_ROWS).astype(object).map(_cell)
    cells, note = cells.loc[:, (cells != "").any()], table.note
    if len(table.rows) > _MOST_TABLE_ROWS:
        note += f" The first {_MOST_TABLE_ROWS} of {len(table.rows):,} rows; `cellgrow export` writes all."
    return {
        "columns": [str(name).replace("_", " ") for name in cells],
        "rows": cells.to_numpy().tolist(),
        "note": note,
    }


def _cell(value: Any) -> str:
    """Numbers are spelled so that a spreadsheet or a script reads them when they are copied."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    if not isinstance(value, float):
        return str(value)
    return f"{value:.0f}" if value == 0 or 1e3 <= abs(value) < 1e9 else f"{value:#.4g}".rstrip(".")
