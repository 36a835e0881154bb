"""Sorting files into kinds, each of which one [data] section can describe."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from cellgrow.errors import InputError
from cellgrow.readers.books import Book, open_book, open_books
from cellgrow.readers.clock import clock_kind, to_minutes
from cellgrow.readers.formats import WIDE, Format, recognise, trackmate, wide
from cellgrow.readers.origins import Origin, file_origins
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.sources import aligned, visible_sheets
from cellgrow.readers.values import NO_LABEL, decimal_mark, is_number, name_key, to_labels, to_numbers
from cellgrow.workflows.init.names import Name, has_role, named
from cellgrow.workflows.init.roles import Roles

_ROWS_INSPECTED = 30_000  # no further file is parsed once this many rows are in hand
_COLUMNS_INSPECTED = 100  # of those whose names say nothing, and as many of the others
_FILES_INSPECTED = 20  # about; of more than twice as many, whole files are taken, evenly spread


@dataclass
class Kind:
    format: Format | None
    books: list[Book]  # with only their sheets of data
    edges: list[str] = field(default_factory=list)  # TrackMate's

    @property
    def files(self) -> list[str]:
        return [name for book in self.books for name in book.names]

    @property
    def origins(self) -> list[Origin]:
        found = file_origins(self.files, Path())
        return [
            replace(found[name], tab=s.tab) for book in self.books for name in book.names for s in book.sheets
        ]


def sort_files(files: list[str], notes: list[str]) -> list[Kind]:
    kinds: list[Kind] = []
    edges = []
    files = trackmate.spot_files(files, notes)
    for book in open_books(files, Path(), {}, open_book, lambda sheet: recognise(sheet) is not None):
        if book.sheets[0].has(*trackmate.EDGE_ENDS):
            edges += book.names
            continue
        found, sheets = _data_sheets(visible_sheets(book, []), joined=len(book.names) > 1)
        book = replace(book, sheets=sheets)
        alike = (k for k in kinds if k.format is found and _alike(k.books[0].sheets[0], sheets[0], found))
        if kind := next(alike, None):
            kind.books.append(book)
        else:
            kinds.append(Kind(found, [book]))
    if not kinds:
        raise InputError(
            f"{edges[0]} holds TrackMate's edges, which have no sizes.", "Give the spots file too."
        )
    for kind in kinds:
        if edges and kind.format is None and kind.books[0].sheets[0].has("ID"):
            kind.format = trackmate.FORMAT
        kind.edges = edges if kind.format is trackmate.FORMAT else []
        kind.books = aligned(kind.books)
    return kinds


def _data_sheets(sheets: list[Sheet], joined: bool) -> tuple[Format | None, list[Sheet]]:
    """The sheets that are like the largest one, and their format."""
    filled = [sheet for sheet in sheets if sheet.columns] or sheets[:1]
    formats = [None if joined else recognise(sheet) for sheet in filled]
    largest = max(range(len(filled)), key=lambda i: filled[i].rows * len(filled[i].columns))
    found = formats[largest]
    like = [
        s
        for s, f in zip(filled, formats, strict=True)
        if f is found and (found or _alike(filled[largest], s, None))
    ]
    return found, like


def _alike(one: Sheet, other: Sheet, found: Format | None) -> bool:
    """Whether two plain tables have mostly the same columns, and the same time and a size among them."""
    if found:
        return found is not WIDE or wide.quantities(one) == wide.quantities(other)
    if not any(one.columns) or not any(other.columns):
        widths = {len(sheet.columns) - sheet.margin for sheet in (one, other)}
        return any(one.columns) == any(other.columns) and len(widths) == 1
    if one.columns == other.columns:
        return True
    ours, theirs = ({name_key(name): name for name in sheet.columns if name} for sheet in (one, other))
    shared: list[Name] = [name for key, name in ours.items() if key in theirs]
    keeps = all(named(role, shared) or not named(role, [*ours.values()]) for role in ("time", "size"))
    return keeps and len(shared) >= len(ours.keys() | theirs.keys()) / 2


def inspect(tables: list[tuple[Sheet, list[int]]], only: list[Name] | None = None) -> Roles:
    """The columns that all the tables share, as numbers where possible. Each has its `Book.skipped`."""
    first = tables[0][0]
    names: list[Name] = [
        n if n and len(first.matches(n)) == 1 else j + 1 for j, n in enumerate(first.columns)
    ]
    if any(first.columns) and not first.columns[0] and len(names) > 1:
        names = names[1:]  # a data frame's index
    if only is None and len(names) > _COLUMNS_INSPECTED:
        only = [*names[:_COLUMNS_INSPECTED], *list(filter(has_role, names))[:_COLUMNS_INSPECTED]]
    names = [
        n for n in names if (only is None or n in only) and all(len(s.matches(n)) == 1 for s, _ in tables)
    ]
    units = {name: first.units[first.matches(name)[0]] for name in names}
    parts, origins, files = [], [], 0
    # The last file comes second, so that a label which differs only between files is seen to vary.
    for sheet, skipped in [tables[0], *tables[:0:-1]]:
        frame = sheet.read({sheet.matches(name)[0]: False for name in names})
        columns = {name: frame[sheet.matches(name)[0]] for name in names}
        parts.append(pd.DataFrame({name: _typed(column, sheet) for name, column in columns.items()}))
        units |= {name: "min" for name, column in columns.items() if clock_kind(column)}
        origins.append(files + np.searchsorted(np.add(skipped[1:], len(sheet.above)), frame.index))
        files += len(skipped)
        if len(parts) > 1 and sum(map(len, parts)) > _ROWS_INSPECTED:
            break
    table, origin = pd.concat(parts, ignore_index=True), np.concatenate(origins)
    if files > 2 * _FILES_INSPECTED:
        kept = origin % (files // _FILES_INSPECTED) == 0
        table, origin = table[kept].reset_index(drop=True), pd.factorize(origin[kept])[0]
    return Roles(table, origin, units)


def _typed(column: pd.Series, sheet: Sheet) -> np.ndarray:
    if column.dtype.kind in "iuf":
        return to_numbers(column, None, str)
    if clock_kind(column):
        with suppress(InputError):
            return to_minutes(column, str)
    labels = to_labels(column, NO_LABEL)
    numeric = np.array([is_number(label) for label in labels.categories] + [False])[labels.codes]
    if numeric.sum() <= 0.8 * labels.notna().sum() or not numeric.any():
        return np.asarray(labels, dtype=object)
    try:
        # An ambiguous mark does not change which column is which; trying the config brings it up.
        mark = sheet.decimal if sheet.decimal in (".", ",") else decimal_mark(labels.categories) or ","
        return to_numbers(column.where(numeric), mark, str)
    except InputError:
        return np.asarray(labels, dtype=object)
