"""One table, from a text file, a workbook's sheet or a DataFrame, with columns read on demand."""

import io
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import charset_normalizer
import pandas as pd

from cellgrow.config import nearest_names
from cellgrow.errors import InputError
from cellgrow.tables import layout
from cellgrow.tables.layout import SAMPLE_ROWS, SPACES, Grid, Layout, find_layout, is_comment, split_line
from cellgrow.tables.values import decimal_mark, name_key, split_unit

MAX_ROWS = 50_000_000
_WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}
_SUMMARY = re.compile(r"(grand )?totals?|sum|mean|average|median|s\.?d\.?|std|stdev|sem|count", re.I)


@dataclass(frozen=True)
class Sheet:
    name: str  # for messages
    columns: list[str]
    units: list[str]
    # From {position: whether it holds labels} to those columns, indexed by line number.
    parse: Callable[[Mapping[int, bool]], pd.DataFrame]
    tab: str = ""
    row_word: str = "row"
    decimal: str | None = None
    simulated: bool = False
    notes: list[str] = field(default_factory=list)

    def matches(self, column: str | int) -> list[int]:
        """The positions that fit a name: as typed, or else loosely, or else without its unit."""
        if isinstance(column, int):
            return [column - 1] if column <= len(self.columns) else []
        spellings: list[tuple[str, Callable[[str], str]]] = [
            (column, str),
            (name_key(column), name_key),
            (name_key(column), lambda name: name_key(split_unit(name)[0])),
        ]
        for typed, spell in spellings:
            if found := [j for j, name in enumerate(self.columns) if name and spell(name) == typed]:
                return found
        return [
            j for j, name in enumerate(self.columns) if name_key(name + self.units[j]) == name_key(column)
        ]

    def find(self, column: str | int, key: str) -> int:
        found = self.matches(column)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{self.name}: {key} = {column!r} fits columns {' and '.join(str(j + 1) for j in found)}.",
                "Give the number of the one you mean.",
            )
        if isinstance(column, int) or not any(self.columns):
            remedy = f"It has {len(self.columns)} columns{'' if any(self.columns) else ' and no header'}: "
            remedy += "give a column's number, from 1, without quotes."
        else:
            remedy = nearest_names(column, filter(None, self.columns))
        raise InputError(f"{self.name}: no column {column!r} (for {key}).", remedy)

    def title(self, position: int) -> str:
        return repr(self.columns[position] or position + 1)

    def read(self, wanted: Mapping[int, bool]) -> pd.DataFrame:
        """The data rows of these columns: no empty rows, and no totals under the table."""
        frame = self.parse(wanted)
        blank = pd.Series(True, frame.index)
        for _, column in sorted(frame.items(), key=lambda item: item[1].dtype.kind == "O"):
            rest = column[blank.to_numpy()]
            blank[blank.to_numpy()] = (
                (rest.isna() | (rest.astype(str).str.strip() == "")).to_numpy()
                if (rest.dtype.kind == "O")
                else rest.isna().to_numpy()
            )
        frame = frame[~blank.to_numpy()] if blank.any() else frame
        while len(frame) > 1 and (word := _summary_word(frame)):
            self.notes.append(
                f"{self.name}: {self.row_word} {frame.index[-1]} ({word!r}) is not a measurement."
            )
            frame = frame.iloc[:-1]
        if frame.empty:
            raise InputError(f"{self.name}: no data rows.", "Export the table again, or leave this file out.")
        return frame


def _summary_word(frame: pd.DataFrame) -> str:
    for _, column in frame.items():
        word = column.iloc[-1]
        if isinstance(word, str) and _SUMMARY.fullmatch(word.strip(" :")) and (column == word).sum() == 1:
            return word
    return ""


def refuse_too_many(rows: int, name: str) -> None:
    if rows > MAX_ROWS:
        raise InputError(
            f"{name}: more than {MAX_ROWS:,} rows, the most that one config may read.",
            "Fit the conditions separately, or keep fewer lineages.",
        )


def frame_sheet(table: pd.DataFrame) -> Sheet:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"The table is a {type(table).__name__}.", "Pass a pandas DataFrame.")
    refuse_too_many(len(table), "the table")
    simulated = bool(table.attrs.get("simulated"))
    levels = [name for name in table.index.names if name is not None and name not in table.columns]
    flat = table.reset_index(levels)
    if levels:  # last, so that column numbers stay as the user sees them
        flat = flat.iloc[:, [*range(len(levels), flat.shape[1]), *range(len(levels))]]
    names = [str(name).strip() for name in flat.columns]
    flat = flat.set_axis(range(len(names)), axis=1).set_axis(pd.RangeIndex(1, len(flat) + 1))
    units = [split_unit(name)[1] for name in names]
    return Sheet("the table", names, units, lambda wanted: flat[list(wanted)], simulated=simulated)


def open_sheets(
    content: bytes, name: str, wanted: Sequence[str] = (), decimal: str | None = None
) -> list[Sheet]:
    """A text file's table, or every sheet of a workbook."""
    if not content.strip():
        raise InputError(f"{name}: the file is empty.", "Export the table again, or leave this file out.")
    # Instruments write text under the name .xls, so the content has the last word.
    if Path(name).suffix.lower() in _WORKBOOKS and content.startswith((b"PK", b"\xd0\xcf")):
        return _workbook_sheets(content, name, wanted, decimal)
    return [_text_sheet(content, name, wanted, decimal)]


def _is_simulated(grid: Grid, found: Layout) -> bool:
    return any(" ".join(row).startswith("# SIMULATED") for row in grid[: found.start])


def _notes(name: str, found: Layout) -> list[str]:
    skipped = f"{name}: skipped {found.below_header} row(s) of names or units under the header."
    return [skipped] if found.below_header else []


def _workbook_sheets(content: bytes, name: str, wanted: Sequence[str], decimal: str | None) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        tabs = {tab: book.get_sheet_by_name(tab).to_python(skip_empty_area=False) for tab in book.sheet_names}
    except CalamineError as error:
        raise InputError(
            f"{name}: cannot open this workbook ({error}).",
            "Save it again as .xlsx or CSV, with no password.",
        ) from None

    def as_sheet(tab: str, cells: list) -> Sheet:
        grid = [[str(cell).strip() for cell in row] for row in cells[:SAMPLE_ROWS]]
        found = find_layout(grid, wanted)
        body = pd.DataFrame(cells[found.start :], dtype=object, columns=range(len(grid[0]) if grid else 0))
        body.index += found.start + 1

        def parse(columns: Mapping[int, bool]) -> pd.DataFrame:
            comments = [is_comment([str(first)]) for first in body[0]]
            return body.loc[[not comment for comment in comments], sorted({0, *columns})]

        place = f"{name}, sheet {tab!r}" if len(tabs) > 1 else name
        names = found.names if found.has_numbers or len(tabs) == 1 else []
        simulated = _is_simulated(grid, found)
        return Sheet(place, names, found.units, parse, tab, "row", decimal, simulated, _notes(place, found))

    return [as_sheet(tab, cells) for tab, cells in tabs.items()]


def _text_sheet(content: bytes, name: str, wanted: Sequence[str], decimal: str | None) -> Sheet:
    decoded = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=9
    ).best()
    text = str(decoded or "\0").replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        raise InputError(f"{name}: not a text table or a workbook.", "Save it as CSV (UTF-8) or .xlsx.")
    refuse_too_many(text.count("\n") - SAMPLE_ROWS, name)
    lines = ["" if line.startswith("```") else line for line in text[:4_000_000].split("\n", SAMPLE_ROWS)]
    lines = lines[:SAMPLE_ROWS]
    separator = layout.find_separator(lines)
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
    if decimal is None and separator != ",":
        cells = [cell for row in rows[:50] for cell in row]
        commas = [cell for cell in cells if "," in cell and layout.is_number(cell)]
        # Spreadsheets separate with semicolons exactly where the comma is the decimal mark.
        decimal = decimal_mark(commas) or ("," if commas and separator == ";" else None)

    def blank_comment(line: re.Match[str]) -> str:
        return "\n" if "`" in line[0][:2] or is_comment(split_line(line[0][1:], separator)) else line[0]

    def parse(columns: Mapping[int, bool]) -> pd.DataFrame:
        body = re.sub(
            r"\n[#`].*", blank_comment, "\n" + "".join(text.split("\n", found.start)[found.start :])
        )
        # One column more than the header has, to catch rows with too many values.
        spare = len(names)
        try:
            frame = pd.read_csv(
                io.BytesIO((separator.join(map(str, range(spare + 1))) + body).encode()),
                sep=r"\s+" if separator == SPACES else separator,
                usecols=sorted({0, spare, *columns}),
                index_col=False,
                dtype={str(j): "category" for j, is_label in columns.items() if is_label},
                decimal=decimal or ".",
                keep_default_na=False,
                na_values={
                    str(j): ["", "NA", "NaN", "nan"][: 1 if columns.get(j) else 4] for j in range(spare + 1)
                },
                skip_blank_lines=False,
                skipinitialspace=True,
                float_precision="round_trip",
                low_memory=False,
            ).rename(columns=int)
        except pd.errors.ParserError as error:
            raise InputError(
                f"{name}: cannot be read as a table ({str(error).strip()}).", "Look for an unclosed quote."
            ) from None
        frame.index += found.start + 1
        if (line := frame.pop(spare).first_valid_index()) is not None:
            raise InputError(
                f"{name}, line {line}: more values than the table's {spare} columns.",
                "Name every column. A value that contains the separator, as with a decimal comma, needs quotes.",
            )
        return frame

    return Sheet(
        name, names, units, parse, "", "line", decimal, _is_simulated(grid, found), _notes(name, found)
    )
