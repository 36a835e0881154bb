"""One table with its columns' names, whatever it came from. Columns are read on demand."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from cellgrow.config import nearest_names
from cellgrow.errors import InputError, SetupError
from cellgrow.readers.units import unit_in_name
from cellgrow.readers.values import name_key, split_unit, to_labels, to_numbers
from cellgrow.resources import available_memory

MAX_ROWS = 50_000_000
_BYTES_PER_ROW = 400  # at the peak of reading and cutting
_FITS_ANYWHERE = 40e6  # bytes; asking how much memory is free costs time for each of thousands of files
SUMMARY = re.compile(r"(grand )?totals?|sum|mean|average|median|s\.?d\.?|std|stdev|sem|count", re.I)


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
    rows: int = 0  # at most; known before any is parsed
    above: list[list[str]] = field(default_factory=list)  # every row above the data
    margin: int = 0  # empty columns to the left of the table
    separator: str = ""  # of a text file
    hidden: bool = False
    format: str = ""  # of a tracker's own file, which was no table

    @cached_property
    def _spellings(self) -> list[dict[str, list[int]]]:
        """Positions by name: as typed, loosely, without the unit, and with a unit from the row below."""
        spellings: list[dict[str, list[int]]] = [{}, {}, {}, {}]
        for j, (name, unit) in enumerate(zip(self.columns, self.units, strict=True)):
            forms = [name, name_key(name), name_key(split_unit(name)[0]), name_key(name + unit)]
            for positions, form in zip(spellings, forms if name else [], strict=False):
                positions.setdefault(form, []).append(j)
        return spellings

    def matches(self, column: str | int) -> list[int]:
        """The positions that fit a name: as typed, or else loosely, or else without its unit."""
        if isinstance(column, int):
            return [column - 1] if column <= len(self.columns) else []
        exact, *loose = self._spellings
        key = name_key(column)
        return exact.get(column) or next((positions[key] for positions in loose if key in positions), [])

    def has(self, *columns: str) -> bool:
        return all(map(self.matches, columns))

    def present(self, *columns: str) -> list[str]:
        """Those of these columns that it has, as it spells them."""
        return list(dict.fromkeys(self.columns[found[0]] for found in map(self.matches, columns) if found))

    def find(self, column: str | int, key: str) -> int:
        found = self.matches(column)
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{self.name}: {key} = {column!r} fits columns {' and '.join(str(j + 1) for j in found)}.",
                "Give the number of the one you mean.",
            )
        if not self.columns:
            remedy = "No table of numbers was found in it."
        elif isinstance(column, int) or not any(self.columns):
            remedy = f"It has {len(self.columns)} columns{'' if any(self.columns) else ' and no header'}: "
            remedy += "give a column's number, from 1, without quotes."
        else:
            remedy = nearest_names(column, filter(None, self.columns))
        if key in ("condition", "group", "replicate") and isinstance(column, str):
            remedy += f" To give all its rows this label, write {key}_name."
        raise InputError(f"{self.name}: no column {column!r} (for {key}).", remedy)

    def unit(self, position: int, key: str) -> str:
        """The unit of this column of times or sizes (as `key` says): stated, or else ending its name."""
        return self.units[position] or unit_in_name(self.columns[position], key)

    def title(self, position: int) -> str:
        return repr(self.columns[position] or position + 1)

    def read(self, wanted: Mapping[int, bool], also: Iterable[int] = ()) -> pd.DataFrame:
        """The data rows of these columns: no empty rows, and no totals under the table.

        The columns in `also` come along, and have no say in which rows are data.
        """
        whole = self.parse({**dict.fromkeys(also, False), **wanted})
        frame = whole[sorted({*sorted(whole.columns)[:1], *wanted})]
        blank = np.arange(len(frame))
        numbers_first = sorted(frame.dtypes.items(), key=lambda typed: typed[1].kind == "O")
        for j, _ in numbers_first:  # which are quicker to test than text
            if not len(blank):
                break
            cells = frame[j].iloc[blank]
            blank = blank[cells.isna() | (cells.dtype.kind == "O" and cells.astype(str).str.strip() == "")]
        frame = frame.drop(frame.index[blank]) if len(blank) else frame
        while len(frame) > 1 and (word := _summary_word(frame)):
            self.notes.append(
                f"{self.name}: {self.row_word} {frame.index[-1]} ({word!r}) is not a measurement."
            )
            frame = frame.iloc[:-1]
        if frame.empty:
            raise InputError(f"{self.name}: no data rows.", "Export the table again, or leave this file out.")
        return whole if len(frame) == len(whole) else whole.loc[frame.index]

    def take(self, numbers: Iterable[str | int] = (), labels: Iterable[str] = ()) -> pd.DataFrame:
        """These columns as floats and as text, under the names asked for, indexed by line."""
        kinds = dict.fromkeys(numbers, False) | dict.fromkeys(labels, True)
        positions = {name: self.find(name, "its format") for name in kinds}
        frame = self.read({positions[name]: is_label for name, is_label in kinds.items()})
        taken = {
            name: np.asarray(to_labels(frame[j]), dtype=object)
            if kinds[name]
            else to_numbers(frame[j], self.decimal, self.place(frame, j))
            for name, j in positions.items()
        }
        return pd.DataFrame(taken, index=frame.index)

    def place(self, frame: pd.DataFrame, j: int) -> Callable[[int], str]:
        return lambda row: f"{self.name}, {self.row_word} {frame.index[row]}, column {self.title(j)}"

    def with_columns(self, derived: pd.DataFrame) -> "Sheet":
        """Only the rows of `derived`, with its columns added, or put in place of those of the same name."""
        columns = self.columns + [name for name in derived if name not in self.columns]
        new = {columns.index(name): derived[name] for name in derived}

        def parse(wanted: Mapping[int, bool]) -> pd.DataFrame:
            frame = self.parse({j: is_label for j, is_label in wanted.items() if j not in new})
            frame = frame.loc[derived.index]
            for j in new.keys() & wanted.keys():
                frame[j] = new[j]
            return frame

        units = self.units + [""] * (len(columns) - len(self.columns))
        return replace(self, columns=columns, units=units, parse=parse)

    def with_units(self, units: Mapping[str, str]) -> "Sheet":
        known = {j: unit for name, unit in units.items() for j in self.matches(name)}
        return replace(self, units=[known.get(j, unit) for j, unit in enumerate(self.units)])

    def without_first(self, count: int) -> "Sheet":
        def parse(wanted: Mapping[int, bool]) -> pd.DataFrame:
            frame = self.parse({count: False} | {j + count: is_label for j, is_label in wanted.items()})
            return frame.drop(columns=0).rename(columns=lambda j: j - count)

        return replace(self, columns=self.columns[count:], units=self.units[count:], parse=parse)


def _summary_word(frame: pd.DataFrame) -> str:
    for column in (frame[j] for j, dtype in frame.dtypes.items() if dtype.kind == "O"):
        word = column.iloc[-1]
        if isinstance(word, str) and SUMMARY.fullmatch(word.strip(" :")) and (column == word).sum() == 1:
            return word
    return ""


def refuse_too_many(rows: int, name: str) -> None:
    remedy = "Fit the conditions separately, or keep fewer lineages."
    if rows > MAX_ROWS:
        raise InputError(
            f"{name}: more than {MAX_ROWS:,} rows, the most that one config may read.",
            remedy,
        )
    needed = rows * _BYTES_PER_ROW
    if needed > _FITS_ANYWHERE and needed > (memory := available_memory()):
        raise SetupError(
            f"{name}: {rows:,} rows need about {needed / 1e9:.1f} GB of memory, "
            f"and this job may use {memory / 1e9:.1f} GB.",
            remedy,
        )
