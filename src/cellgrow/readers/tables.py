"""Text files, workbooks and DataFrames as sheets."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
from bs4.dammit import UnicodeDammit

from cellgrow.errors import InputError
from cellgrow.readers.layout import (
    SAMPLE_ROWS,
    SPACES,
    Grid,
    find_layout,
    find_separator,
    is_comment,
    split_line,
)
from cellgrow.readers.sheets import Sheet, refuse_too_many
from cellgrow.readers.values import ASK_DECIMAL, decimal_mark, is_number, split_unit

_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}


def frame_sheet(table: pd.DataFrame, name: str = "the table") -> Sheet:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The table is a {type(table).__name__}.", "Pass a pandas DataFrame.")
    refuse_too_many(len(table), name)
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    flat = table.reset_index(drop=True).assign(
        **{str(name): table.index.get_level_values(name) for name in levels}
    )
    names = [str(name).strip() for name in flat.columns]
    flat = flat.set_axis(range(len(names)), axis=1).set_axis(pd.RangeIndex(1, len(flat) + 1))
    units = [split_unit(name)[1] for name in names]
    simulated = bool(table.attrs.get("simulated"))
    return Sheet(
        name,
        names,
        units,
        lambda wanted: flat[list(wanted)],
        simulated=simulated,
        rows=len(flat),
        above=[names],
    )


def open_sheets(
    content: bytes, name: str, wanted: Sequence[str] = (), decimal: str | None = None
) -> list[Sheet]:
    """A text file's table, or every sheet of a workbook. The `wanted` names help to find the header."""
    if not content.strip():
        raise InputError(f"{name}: the file is empty.", "Export the table again, or leave this file out.")
    # Instruments write text under the name .xls, so the content has the last word.
    if Path(name).suffix.lower() not in _WORKBOOKS or not content.startswith((b"PK", b"\xd0\xcf")):
        return [_text_sheet(content, name, wanted, decimal)]

    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        listed = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        sheets = {tab.name: book.get_sheet_by_name(tab.name, load_merged_cells=False) for tab in listed}
        tabs = {tab: sheet.to_python(skip_empty_area=False) for tab, sheet in sheets.items()}
    except CalamineError as error:
        raise InputError(
            f"{name}: cannot open this workbook ({error}).",
            "Save it again as .xlsx or CSV, with no password.",
        ) from None
    places = {tab: f"{name}, sheet {tab!r}" if len(tabs) > 1 else name for tab in tabs}
    hidden = {tab.name for tab in listed if tab.visible != SheetVisibleEnum.Visible}
    if not any(tabs.values()):
        raise InputError(f"{name}: the workbook is empty.", "Export the table again, or leave this file out.")
    return [
        replace(_workbook_sheet(cells, places[tab], tab, wanted, decimal), hidden=tab in hidden)
        for tab, cells in tabs.items()
        if cells
    ]


def _workbook_sheet(cells: list, name: str, tab: str, wanted: Sequence[str], decimal: str | None) -> Sheet:
    grid = [[str(cell).strip() for cell in row] for row in cells[:SAMPLE_ROWS]]
    found = find_layout(grid, wanted)
    notes = _skipped(name, found.below_header, "of names or units under the header")

    def parse(columns: Mapping[int, bool]) -> pd.DataFrame:
        body = pd.DataFrame(cells[found.start :], dtype=object, columns=range(len(cells[0])))
        body.index += found.start + 1
        comments = body[0].map(lambda first: is_comment([str(first)])).astype(bool)
        notes.extend(_skipped(name, comments.sum(), "starting with # among the data"))
        return body.loc[~comments, sorted({0, *columns})]

    return Sheet(
        name,
        found.names,
        found.units,
        parse,
        tab=tab,
        decimal=decimal,
        simulated=found.simulated,
        notes=notes,
        rows=len(cells),
        above=grid[: found.start],
        margin=found.margin,
    )


def decode(content: bytes) -> str:
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _text_sheet(content: bytes, name: str, wanted: Sequence[str], decimal: str | None) -> Sheet:
    text = decode(content)
    if "\0" in text:
        raise InputError(f"{name}: not a text table or a workbook.", "Save it as CSV (UTF-8) or .xlsx.")
    length = text.count("\n")
    refuse_too_many(length - SAMPLE_ROWS, name)
    sampled = SAMPLE_ROWS + text.count("\n#", 0, 200_000)
    lines = text[:4_000_000].split("\n", sampled)[:sampled]
    separator = find_separator(lines)
    grid = [split_line(line, separator) for line in lines]
    found = find_layout(grid, wanted, spaced=separator == SPACES)
    rows = [row for row in grid[found.start :] if any(row) and not is_comment(row)]
    names, units = found.names, found.units
    if any(names) and rows:
        if separator != "," and lines[found.start].startswith('"') and len(rows[0]) == len(names) + 1:
            names, units = ["", *names], ["", *units]  # R gives its row names no header
        if separator == SPACES and len(names) > max(map(len, rows)):
            raise InputError(
                f"{name}: the header has {len(names)} words, but the rows have {len(rows[0])} values.",
                "Put names that contain spaces in quotes, or save the table with commas or tabs.",
            )
    decimal = decimal or _file_decimal(rows[:50], separator)
    notes = _skipped(name, found.below_header, "of names or units under the header")

    def parse(columns: Mapping[int, bool]) -> pd.DataFrame:
        body = "\n" + "".join(text.split("\n", found.start)[found.start :])
        comments = []

        def blank_comment(line: re.Match[str]) -> str:
            comments.append(is_comment(split_line(line[1], separator)))
            return "\n" if comments[-1] else line[0]

        body = re.sub(r"\n([#`].*)", blank_comment, body)
        notes.extend(_skipped(name, sum(comments), "starting with # among the data"))
        try:
            frame = _parse(body, separator, decimal, len(names), columns)
        except pd.errors.ParserError as error:
            raise InputError(
                f"{name}: cannot be read as a table ({str(error).strip()}).", "Look for an unclosed quote."
            ) from None
        frame.index += found.start + 1
        if (line := frame.pop(len(names)).first_valid_index()) is not None:
            raise InputError(
                f"{name}, line {line}: more values than the table's {len(names)} columns.",
                "Name every column. A value that holds the separator, such as a decimal comma, needs quotes.",
            )
        return frame

    return Sheet(
        name,
        names,
        units,
        parse,
        row_word="line",
        decimal=decimal,
        simulated=found.simulated,
        notes=notes,
        rows=length,
        above=grid[: found.start],
        margin=found.margin,
        separator=separator,
    )


def _parse(
    body: str, separator: str, decimal: str | None, width: int, columns: Mapping[int, bool]
) -> pd.DataFrame:
    """The first column and those asked for, and one past the last, which catches rows that are too long."""
    used = sorted({0, width, *columns})
    header = separator.join(map(str, range(width + 1)))
    missing = ["", "NA", "NaN", "nan"]
    missing_by_column = {str(j): [""] if columns.get(j) else missing for j in used}  # "NA" may be a label
    return pd.read_csv(
        io.BytesIO((header + body).encode()),
        sep=r"\s+" if separator == SPACES else separator,
        usecols=used,
        index_col=False,
        dtype={str(j): "category" for j in used if columns.get(j)} or None,
        decimal="," if decimal == "," else ".",
        keep_default_na=False,
        na_values=missing_by_column if any(columns.values()) else missing,
        skip_blank_lines=False,
        skipinitialspace=True,
        low_memory=False,
    ).rename(columns=int)


def _file_decimal(rows: Grid, separator: str) -> str | None:
    """The decimal mark of a whole file; None leaves it to each column, and ASK_DECIMAL to the user."""
    numbers = [cell for row in rows for cell in row[:200] if is_number(cell)]
    commas, points = ([cell for cell in numbers if mark in cell] for mark in ",.")
    if decimal_mark(points) == ".":
        return None if decimal_mark(commas) == "," else "."
    if separator == ";":  # spreadsheets choose it where the comma is the decimal mark
        if commas:
            return ","
        return ASK_DECIMAL if points else None
    return decimal_mark(commas) if not points else None


def _skipped(name: str, rows: int, what: str) -> list[str]:
    noun = "row" if rows == 1 else "rows"
    return [f"{Path(name).name}: skipped {rows} {noun} {what}."] if rows else []
