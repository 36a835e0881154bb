"""Tables for people and for scripts. A frame's attrs may hold more "tables", by title, and "notes"."""

from __future__ import annotations

import json
import math
import re
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

type Records = Sequence[Mapping[str, Any]]

# Control characters, marks that reverse the direction of text, and a file name's undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CHECK_COLUMNS = ("check", "value", "limit", "worst", "advice")


def printable(text: str, lines: bool = False) -> str:
    """Text that cannot steer a terminal. Line breaks are kept only if `lines`."""
    return _UNPRINTABLE.sub(lambda m: m[0] if lines and m[0] == "\n" else ascii(m[0])[1:-1], text)


def show(frame: pd.DataFrame, as_json: bool, below: str = "") -> None:
    """Print a frame and its attrs. The column `below` holds sentences, which go under their rows."""
    if as_json:
        show_json(frame)
    else:
        _print_blocks([_table(_records(frame), below), *_extras(frame)])


def show_json(frame: pd.DataFrame) -> None:
    tables, notes = frame.attrs.get("tables", {}), frame.attrs.get("notes", [])
    document = _plain({"rows": _records(frame), "tables": tables, "notes": notes})
    print(json.dumps(document, indent=2, allow_nan=False, default=str))


def show_checks(frame: pd.DataFrame, every: bool = False) -> None:
    """Print a line for each result, and under it the checks that failed, or `every` check."""
    lines = []
    for result, checks in frame.groupby("result", sort=False):
        in_gate, failed = checks["section"] == "convergence", ~checks["passed"]
        verdict = "NOT CONVERGED" if (failed & in_gate).any() else "converged"
        if (failed & ~in_gate).any():
            verdict += "; model checks have notes, for information"
        lines.append(printable(f"{result}: {verdict}"))
        listed = checks.assign(status="ok")
        listed.loc[failed, "status"] = in_gate[failed].map({True: "FAIL", False: "note"})
        rows = [
            {"": row.pop("status"), **{name: row.get(name) for name in _CHECK_COLUMNS}}
            for row in _records(listed if every else listed[failed])
        ]
        if rows:
            table = _table(rows, "advice", digits=5)  # enough to tell an R-hat from its limit
            lines.append(textwrap.indent(table, "  "))
    _print_blocks(["\n".join(lines), *_extras(frame)])


def _print_blocks(blocks: Sequence[str]) -> None:
    print("\n\n".join(filter(None, blocks)))


def _extras(frame: pd.DataFrame) -> list[str]:
    tables = frame.attrs.get("tables", {})
    return [
        *(f"{printable(title)}\n{_table(_plain(rows))}" for title, rows in tables.items() if rows),
        "\n".join(_wrap(printable(note)) for note in frame.attrs.get("notes", [])),
    ]


def _records(frame: pd.DataFrame) -> list[dict[str, Any]]:
    return _plain((frame.reset_index() if any(frame.index.names) else frame).to_dict("records"))


def _plain(value: Any) -> Any:
    """Built-in values only, with None for what is missing or infinite."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _table(rows: Records, below: str = "", digits: int = 4) -> str:
    """Aligned columns, numbers to the right. Columns with nothing in them are left out."""
    columns = []
    for name in dict.fromkeys(name for row in rows for name in row if name != below):
        values = [row.get(name) for row in rows]
        cells = [printable(name), *(_cell(value, digits) for value in values)]
        if any(cells[1:]):
            align = str.rjust if any(type(value) in (int, float) for value in values) else str.ljust
            width = max(map(len, cells))
            columns.append([align(cell, width) for cell in cells])
    lines = []
    for cells_of_row, row in zip(zip(*columns, strict=True), [{}, *rows], strict=False):
        lines.append("  ".join(cells_of_row).rstrip())
        lines += [_wrap(line, " " * 6) for line in printable(row.get(below) or "", lines=True).splitlines()]
    return "\n".join(lines)


def _cell(value: Any, digits: int) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.{digits}g}"
    return "" if value is None else printable(str(value))


def _wrap(text: str, indent: str = "") -> str:
    width = min(shutil.get_terminal_size((100, 0)).columns, 110) - 2
    return textwrap.fill(
        text,
        width,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
