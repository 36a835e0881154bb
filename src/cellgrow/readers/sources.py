"""The tables that one [data] section stands for, each with the keys that apply to it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from cellgrow.config import DataConfig, as_list, is_placeholder, nearest_names
from cellgrow.errors import InputError
from cellgrow.readers.books import Book, open_book, open_books
from cellgrow.readers.files import find_files
from cellgrow.readers.formats import WIDE, Format, Keys, Request, named_format, recognise, trackmate
from cellgrow.readers.origins import Origin, file_origins
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.tables import frame_sheet

GROUP_KEYS = ("condition", "group", "replicate")  # where "none" and "NA" are names: no drug, nutrient agar
_MOST_COLUMNS_OF_ONE_CELL = 6
_COLUMN_KEYS = (
    "time",
    "size",
    *GROUP_KEYS,
    "cell",
    "event",
    "division",
    "track",
    "parent",
    "id",
    "predecessor",
)


@dataclass(frozen=True)
class Source:
    sheet: Sheet
    keys: Keys
    origins: list[Origin]
    skipped: list[int] = field(default_factory=lambda: [0])  # as in Book
    format: Format | None = None
    all_divisions: bool = False  # whether a track without daughters is known not to have divided


def named_keys(data: DataConfig) -> Keys:
    return {key: as_list(getattr(data, key)) for key in _COLUMN_KEYS if getattr(data, key) is not None}


def table_source(table: pd.DataFrame, request: Request) -> Source:
    return _source(frame_sheet(table), [Origin("the table")], [0], request)


def file_sources(request: Request, joining: bool = True) -> Iterator[Source]:
    """Each table to read. With `joining`, a run of small files that are alike is one source."""
    data = request.data
    names = find_files(as_list(data.path), request.folder)
    if request.tracked and not data.is_plain_table:
        names = trackmate.spot_files(names, request.notes)
    origins = file_origins(names, request.folder)
    request = replace(request, files=names)
    columns = [name for named in named_keys(data).values() for name in named if not is_placeholder(name)]
    open_one = partial(open_book, wanted=[c for c in columns if isinstance(c, str)], decimal=data.decimal)

    def stands_alone(sheet: Sheet) -> bool:
        return not joining or _format(sheet, request) is not None

    books = list(open_books(names, request.folder, request.checksums, open_one, stands_alone))
    books = aligned([replace(book, sheets=_choose_sheets(book, columns, request)) for book in books])
    while books:
        book = books.pop(0)  # so that a file's text is let go once it is read
        for sheet in book.sheets:
            found = [origins[name] for name in book.names]
            if sheet.tab:
                several = sheet.tab if len(names) == 1 else f"{found[0].file}/{sheet.tab}"
                label = found[0].file if len(book.sheets) == 1 else several
                found = [replace(found[0], name=sheet.name, tab=sheet.tab, label=label)]
            yield _source(sheet, found, book.skipped, request)


def aligned(books: list[Book]) -> list[Book]:
    """Without the empty columns that only some tables begin with, so that a column has one number in all."""
    every = [sheet for book in books for sheet in book.sheets]
    margin, width = min(sheet.margin for sheet in every), min(len(sheet.columns) for sheet in every)

    def align(sheet: Sheet) -> Sheet:
        extra = min(sheet.margin - margin, len(sheet.columns) - width)
        return sheet.without_first(extra) if extra > 0 and not any(sheet.columns[:extra]) else sheet

    return [replace(book, sheets=list(map(align, book.sheets))) for book in books]


def _format(sheet: Sheet, request: Request) -> Format | None:
    data = request.data
    if not request.tracked or data.is_plain_table:
        return None
    if data.format is not None or data.edges is not None:
        return named_format(data.format or trackmate.FORMAT.name)
    return recognise(sheet, wide_too=data.size is None)


def _source(sheet: Sheet, origins: list[Origin], skipped: list[int], request: Request) -> Source:
    keys, found = named_keys(request.data), _format(sheet, request)
    if found is None:
        for key in ("time", "size") if request.tracked else ():
            if key not in keys:
                raise InputError(
                    f"{sheet.name}: not in a format that is recognised, and [data] {key} is missing.",
                    "Name the time and size columns. `cellgrow init` proposes them.",
                )
        may_be_wide = len(sheet.columns) > _MOST_COLUMNS_OF_ONE_CELL and not request.data.is_plain_table
        format_unstated = request.tracked and request.data.format is None
        if format_unstated and (unused := recognise(sheet, wide_too=may_be_wide)):
            request.notes.append(
                f"This looks like the format {unused.name!r} ({unused.title}), but only the config's "
                "columns are read. `cellgrow init` writes a config that reads it as that format."
            )
        return Source(sheet, keys, origins, skipped)
    tracked = found.read(sheet, replace(request, file=Path(origins[0].name if origins[0].path else "")))
    if found is WIDE:
        keys.pop("time", None)  # it has served to find the columns of times
    if "size" not in keys and not tracked.sizes:
        raise InputError(
            f"{sheet.name}: this table from {found.title} has no column of sizes.",
            "Export it again with each object's area, length or volume, or name such a column as size.",
        )
    merged: Keys = {**tracked.keys, "size": [*tracked.sizes[:1]], **keys}
    if cells := list(dict.fromkeys([*keys.get("cell", []), *tracked.keys.get("cell", [])])):
        merged["cell"] = cells
    return Source(tracked.sheet, merged, origins, skipped, found, "track" in tracked.keys)


def _choose_sheets(book: Book, columns: list, request: Request) -> list[Sheet]:
    name, asked = book.names[0], as_list(request.data.sheet)
    if asked and book.sheets[0].tab:
        tabs = {sheet.tab.casefold(): sheet for sheet in book.sheets}
        for tab in asked:
            if tab.casefold() not in tabs:
                raise InputError(
                    f"{name}: no sheet {tab!r}.", nearest_names(tab, [s.tab for s in book.sheets])
                )
        return [sheet for tab, sheet in tabs.items() if tab in map(str.casefold, asked)]
    sheets = visible_sheets(book, request.notes)
    if len(sheets) == 1:
        return sheets
    if tracked := [s for s in sheets if (found := _format(s, request)) and found.recognises(s)]:
        if len(tracked) < len(sheets):
            others = [sheet.tab for sheet in sheets if sheet.tab not in [one.tab for one in tracked]]
            request.notes.append(f"{name}: no tracks were found in the sheets {others}.")
        return tracked
    fitting = [sheet for sheet in sheets if all(map(sheet.matches, columns))]
    if len(fitting) > 1 and columns:
        raise InputError(
            f"{name}: the sheets {[sheet.tab for sheet in fitting]} all have the columns named.",
            'Choose with sheet = "name" under [data], or list several and set condition = "{sheet}".',
        )
    return [max(sheets, key=lambda s: (sum(bool(s.matches(c)) for c in columns), len(s.columns)))]


def visible_sheets(book: Book, notes: list[str]) -> list[Sheet]:
    sheets = [sheet for sheet in book.sheets if not sheet.hidden]
    if sheets:
        notes += [f"{sheet.name} is hidden, and was not read." for sheet in book.sheets if sheet.hidden]
    return sheets or book.sheets
