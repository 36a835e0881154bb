"""One table with its columns' names, whatever it came from. Columns are read on demand."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellgrow.config import nearest_names
from cellgrow.errors import InputError, SetupError
from cellgrow.readers.values import name_key, split_unit
from cellgrow.resources import available_memory

MAX_ROWS = 50_000_000
_BYTES_PER_ROW = 400  # at the peak of reading and cutting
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
    rows: int = 0  # at most; known before any is parsed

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
        if not self.columns:
            remedy = "No table of numbers was found in it."
        elif isinstance(column, int) or not any(self.columns):
            remedy = f"It has {len(self.columns)} columns{'' if any(self.columns) else ' and no header'}: "
            remedy += "give a column's number, from 1, without quotes."
        else:
            remedy = nearest_names(column, filter(None, self.columns))
        raise InputError(f"{self.name}: no column {column!r} (for {key}).", remedy)

    def title(self, position: int) -> str:
        return repr(self.columns[position] or position + 1)

    def read(self, wanted: Mapping[int, bool], also: Iterable[int] = ()) -> pd.DataFrame:
        """The data rows of these columns: no empty rows, and no totals under the table.

        The columns in `also` come along, and have no say in which rows are data.
        """
        whole = self.parse({**dict.fromkeys(also, False), **wanted})
        frame = whole[sorted({whole.columns[0], *wanted})]
        blank = np.arange(len(frame))
        for j in sorted(frame.columns, key=lambda j: frame[j].dtype.kind == "O"):  # numbers are quicker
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


def _summary_word(frame: pd.DataFrame) -> str:
    for _, column in frame.items():
        word = column.iloc[-1]
        if isinstance(word, str) and _SUMMARY.fullmatch(word.strip(" :")) and (column == word).sum() == 1:
            return word
    return ""


def refuse_too_many(rows: int, name: str) -> None:
    remedy = "Fit the conditions separately, or keep fewer lineages."
    if rows > MAX_ROWS:
        raise InputError(
            f"{name}: more than {MAX_ROWS:,} rows, the most that one config may read.",
            remedy,
        )
    # A small table fits anywhere, and asking costs time for each of thousands of files.
    if rows * _BYTES_PER_ROW > 40e6 and rows * _BYTES_PER_ROW > (memory := available_memory()):
        raise SetupError(
            f"{name}: {rows:,} rows need about {rows * _BYTES_PER_ROW / 1e9:.1f} GB of memory, "
            f"and this job may use {memory / 1e9:.1f} GB.",
            remedy,
        )
