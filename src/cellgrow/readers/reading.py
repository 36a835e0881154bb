"""The columns that a config names, gathered from all its files."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from cellgrow.config import Config, nearest_names
from cellgrow.errors import InputError
from cellgrow.readers import columns as other
from cellgrow.readers.files import find_files, read_file, short_labels
from cellgrow.readers.formats import frame_sheet, open_sheets
from cellgrow.readers.sheets import Sheet, refuse_too_many
from cellgrow.readers.values import (
    MISSING,
    NO_LABEL,
    clock_kind,
    name_key,
    natural_key,
    to_flags,
    to_labels,
    to_minutes,
    to_numbers,
)

type Keys = dict[str, list[str | int]]

_PLACEHOLDER = re.compile(r"\{(file|sheet|folder[1-9]?)\}")
_NUMBER_KEYS = ("time", "size")
_VALUE_KEYS = (*_NUMBER_KEYS, "division")
_GROUP_KEYS = ("condition", "group", "replicate")  # where "none" and "NA" are names: no drug, nutrient agar
_COLUMN_KEYS = (*_NUMBER_KEYS, *_GROUP_KEYS, "cell", "event", "division", "track", "parent")


@dataclass
class Reading:
    """One entry per data row, in the order read."""

    values: dict[str, np.ndarray]  # time and size, scaled, and division
    labels: dict[str, list[pd.Categorical]]  # each key's columns
    origin: pd.Categorical  # the row's file or sheet, as a short label
    line: np.ndarray
    places: list[str]  # for each origin, how messages name it
    titles: dict[str, str]  # the time and size columns' names
    units: dict[str, str]
    simulated: bool
    sources: dict[str, str]
    notes: list[str]
    columns: pd.DataFrame  # the user's other columns
    covariates: list[str]

    def place(self, row: int) -> str:
        return f"{self.places[self.origin.codes[row]]} {self.line[row]}"

    @property
    def name(self) -> str:
        first = self.places[0].rpartition(",")[0]
        return first if len(self.places) == 1 else f"{first} and {len(self.places) - 1} more"


def is_placeholder(column: str | int) -> bool:
    return _PLACEHOLDER.fullmatch(str(column)) is not None


def as_list[T](value: T | list[T] | None) -> list[T]:
    return [] if value is None else value if isinstance(value, list) else [value]


def read_table(config: Config, table: pd.DataFrame | None, extra: Keys | None = None) -> Reading:
    """Every column that [data] names, and the `extra` label columns."""
    data = config.data
    keys = {key: as_list(getattr(data, key)) for key in _COLUMN_KEYS} | (extra or {})
    keys = {key: columns for key, columns in keys.items() if columns}
    sources: dict[str, str] = {}
    sheets = [(frame_sheet(table), {})] if table is not None else _sheets(config, keys, sources)
    parts: list[_Part] = []
    rows, room = 0, other.MAX_VALUES if config.model == "growth" else -1
    for sheet, fixed in sheets:
        room = room - sheet.rows * len(sheet.columns) if len(sheet.columns) <= other.MAX_COLUMNS else -1
        parts.append(_Part(sheet, keys, fixed, as_list(data.covariates), keep_others=room >= 0))
        rows += len(parts[-1].line)
        refuse_too_many(rows, sheet.name)
    covariates = [other.covariate_name(column) for column in as_list(data.covariates)]
    others = other.stack_columns([part.others for part in parts], [len(part.line) for part in parts])

    values, labels, units = {}, {}, {}
    for key in keys:
        columns = list(zip(*(part.columns[key] for part in parts), strict=True))
        if key in _VALUE_KEYS:
            values[key] = np.concatenate(columns[0])
        else:
            labels[key] = [union_categoricals(list(pieces)) for pieces in columns]
    if parts[0].dated:
        values["time"] -= np.nanmin(values["time"])
    for key in parts[0].titles:
        scale, stated = getattr(data, f"{key}_scale"), _common_unit(parts, key)
        values[key] *= scale
        units[key] = getattr(data, f"{key}_unit") or (stated if scale == 1 else "")
    origin = np.repeat(np.arange(len(parts)), [len(part.line) for part in parts])
    notes = [note for part in parts for note in part.notes]
    if room < 0 and config.model == "growth":
        others = others[[name for name in others if name in covariates]]
        notes.append("The table is large, so of its other columns only [data] covariates go into the result.")
    for name in covariates:
        if name not in others and name != other.GENERATION:
            raise InputError(f"{parts[0].name}: covariate {name!r} is empty.", "Remove it from covariates.")
    reading = Reading(
        columns=others,
        covariates=covariates,
        values=values,
        labels=labels,
        origin=pd.Categorical.from_codes(origin, [part.origin for part in parts]),
        line=np.concatenate([part.line for part in parts]),
        places=[f"{part.name}, {part.row_word}" for part in parts],
        titles=parts[0].titles,
        units=units,
        simulated=data.simulated or any(part.simulated for part in parts),
        sources=sources,
        notes=notes
        if len(notes) <= 5
        else [*notes[:4], f"Rows were skipped in {len(notes) - 4} more places."],
    )
    _check_labels(reading)
    return reading


class _Part:
    """What one sheet contributes. It keeps no reference to the sheet, which holds a whole file."""

    def __init__(
        self, sheet: Sheet, keys: Keys, fixed: dict[str, str], covariates: list, keep_others: bool
    ) -> None:
        positions = _positions(sheet, keys, fixed)
        wanted = {j: key not in _NUMBER_KEYS for (key, _), j in positions.items()}
        others = {
            other.covariate_name(name): sheet.find(name, "covariates")
            for name in covariates
            if name not in fixed and (name != other.GENERATION or sheet.matches(name))
        }
        if keep_others:
            unused = set(range(len(sheet.columns))) - set(wanted) - set(others.values())
            others = {other.column_name(sheet, j): j for j in sorted(unused)} | others
        frame = sheet.read(wanted, also=others.values())
        self.others = {name: other.numbers_or_labels(frame[j], sheet.decimal) for name, j in others.items()}
        self.others |= {
            name: np.full(len(frame), fixed[name], object) for name in covariates if name in fixed
        }

        def column(key: str, name: str | int) -> np.ndarray | pd.Categorical:
            if (key, name) in positions:
                return _convert(sheet, frame, positions[key, name], key)
            return pd.Categorical.from_codes(np.zeros(len(frame), "i1"), pd.Index([fixed[str(name)]], object))

        self.columns = {key: [column(key, name) for name in names] for key, names in keys.items()}
        numbers = {key: j for (key, _), j in positions.items() if key in _NUMBER_KEYS}
        self.titles = {key: sheet.columns[j] for key, j in numbers.items()}
        self.units = {key: "min" if clock_kind(frame[j]) else sheet.units[j] for key, j in numbers.items()}
        self.dated = "time" in numbers and clock_kind(frame[numbers["time"]]) == "date"
        self.line, self.origin = frame.index.to_numpy(), fixed.get("{origin}", "all")
        self.name, self.row_word, self.notes, self.simulated = (
            sheet.name,
            sheet.row_word,
            sheet.notes,
            sheet.simulated,
        )


def _common_unit(parts: list[_Part], key: str) -> str:
    stating = [part for part in parts if part.units[key]]
    for part in stating:
        first = stating[0]
        if name_key(part.units[key]) != name_key(first.units[key]):
            raise InputError(
                f"{key} is in {first.units[key]} in {first.name}, but in {part.units[key]} in {part.name}.",
                "Convert the files to one unit.",
            )
    return stating[0].units[key] if stating else ""


def _sheets(config: Config, keys: dict[str, list], sources: dict[str, str]) -> Iterator[tuple[Sheet, dict]]:
    """Each table to read, with what the placeholders stand for in it."""
    data = config.data
    if data.path is None:
        raise InputError(f"{config.where}: [data] path is missing.", "Name the table's file.")
    columns = [column for named in keys.values() for column in named if not is_placeholder(column)]
    names = find_files(as_list(data.path), config.folder)
    paths = [Path(os.path.abspath(config.folder / name)) for name in names]  # noqa: PTH100
    files, folders = short_labels(paths, stems=True), short_labels([path.parent for path in paths])
    for name, path, file, folder in zip(names, paths, files, folders, strict=True):
        levels = {f"{{folder{n}}}": above.name for n, above in enumerate(path.parents, 1) if above.name}
        content = read_file(name, config.folder, sources)
        sheets = open_sheets(content, name, [c for c in columns if isinstance(c, str)], data.decimal)
        chosen = _choose_sheets(sheets, as_list(data.sheet), columns, name)
        for sheet in chosen:
            origin = file if len(chosen) == 1 else sheet.tab if len(names) == 1 else f"{file}/{sheet.tab}"
            named = {"{file}": file, "{folder}": folder, "{sheet}": sheet.tab or file, "{origin}": origin}
            yield sheet, named | levels


def _choose_sheets(sheets: list[Sheet], asked: list[str], columns: list, name: str) -> list[Sheet]:
    tabs = {sheet.tab.casefold(): sheet for sheet in sheets}
    if asked and sheets[0].tab:
        for tab in asked:
            if tab.casefold() not in tabs:
                raise InputError(f"{name}: no sheet {tab!r}.", nearest_names(tab, [s.tab for s in sheets]))
        return [sheet for tab, sheet in tabs.items() if tab in map(str.casefold, asked)]
    fitting = [sheet for sheet in sheets if all(map(sheet.matches, columns))]
    if len(fitting) > 1:
        raise InputError(
            f"{name}: the sheets {[sheet.tab for sheet in fitting]} all have the columns named.",
            'Choose with sheet = "name" under [data], or list several and set condition = "{sheet}".',
        )
    return fitting or [max(sheets, key=lambda s: (sum(bool(s.matches(c)) for c in columns), len(s.columns)))]


def _positions(sheet: Sheet, keys: dict[str, list], fixed: dict) -> dict[tuple[str, str | int], int]:
    positions = {
        (key, column): sheet.find(column, key)
        for key, columns in keys.items()
        for column in columns
        if column not in fixed or not is_placeholder(column) or key in _VALUE_KEYS
    }
    for (key, _), j in positions.items():
        for (second, _), k in positions.items():
            if j == k and key != second and key in (*_VALUE_KEYS, "parent"):
                raise InputError(
                    f"{sheet.name}: {key} and {second} are both column {sheet.title(j)}.",
                    "Correct one of them.",
                )
    return positions


def _convert(sheet: Sheet, frame: pd.DataFrame, j: int, key: str) -> np.ndarray | pd.Categorical:
    def place(row: int) -> str:
        return f"{sheet.name}, {sheet.row_word} {frame.index[row]}, column {sheet.title(j)}"

    column = frame[j]
    if key == "time" and clock_kind(column):
        return to_minutes(column, place)
    if key in _NUMBER_KEYS:
        return to_numbers(column, sheet.decimal, place)
    if key == "division":
        return to_flags(column, place)
    return to_labels(column, NO_LABEL if key in _GROUP_KEYS else MISSING)


def _check_labels(reading: Reading) -> None:
    for key, columns in reading.labels.items():
        for column in columns:
            if key != "parent" and column.isna().mean() > 0.5:
                raise InputError(
                    f"{reading.place(int(column.isna().argmax()))}: {key} is empty, as in most rows.",
                    "Every row needs its label: fill the column down, and unmerge merged cells.",
                )
            spellings: dict[str, str] = {}
            for code, label in enumerate(column.categories if key in _GROUP_KEYS else []):
                if (first := spellings.setdefault(name_key(label), label)) != label:
                    raise InputError(
                        f"{reading.place(int(np.argmax(column.codes == code)))}: {key} {label!r} differs "
                        f"from {first!r} only in letter case, spacing or punctuation.",
                        "Spell them alike if they are the same, or give them clearly different names.",
                    )


def combine(columns: Sequence[pd.Categorical], rows: int) -> tuple[np.ndarray, list[str]]:
    """A compound key as codes in natural order (-1 where a part is missing), and each code's label."""
    codes, labels = np.zeros(rows, np.int64), [""]
    for column in columns:
        names = column.categories.tolist()
        order = sorted(range(len(names)), key=lambda i: natural_key(names[i]))
        part = np.append(np.argsort(order), -1)[column.codes]
        known = (codes >= 0) & (part >= 0)
        packed, pairs = pd.factorize((codes * len(names) + part)[known], sort=True)
        codes = np.full(rows, -1)
        codes[known] = packed
        heads, tails = np.divmod(pairs, max(len(names), 1))
        labels = [
            f"{labels[h]}/{names[order[t]]}" if labels[h] else names[order[t]]
            for h, t in zip(heads, tails, strict=True)
        ]
    return codes, labels if columns else ["all"]
