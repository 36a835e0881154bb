"""What a format is: it recognises a table, and says how that table's rows form cells and families."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cellgrow.config import DataConfig
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.values import words

# From a key of [data] to its columns. A format may also give two columns of flags: "rejected", on rows that
# are no measurement of a whole cell, and "divided", on tracks that divide though no daughter may be listed.
type Keys = dict[str, list[str | int]]

UNTRACKED = "-1"  # as a track's id: an object that belongs to no track


@dataclass(frozen=True)
class Request:
    """What was asked for, and where to note what else was read or noticed."""

    data: DataConfig
    folder: Path
    tracked: bool = True  # false for eggs
    file: Path = Path()  # the one being read, relative to `folder`
    files: list[str] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Tracked:
    """The canonical table: one row for each cell in each frame, with units, and the keys that read it."""

    sheet: Sheet
    keys: Keys
    sizes: list[str]  # the customary one first


@dataclass(frozen=True)
class Format:
    name: str  # as in [data] format
    title: str
    recognises: Callable[[Sheet], bool]
    read: Callable[[Sheet, Request], Tracked]
    # For a file that is no table: from its content and name to one, or None if it is not such a file.
    open: Callable[[bytes, str], Sheet | None] | None = None


def size_columns(sheet: Sheet, *customary: str) -> list[str]:
    """The customary sizes that the table has, and then any other column that is named like a size."""
    named = [name for name in sheet.columns if re.search(r"\b(area|length|volume|vol|size)\b", words(name))]
    return list(dict.fromkeys(sheet.present(*customary) + named))
