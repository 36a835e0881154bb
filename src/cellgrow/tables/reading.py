"""The columns that a config names, gathered from all its files."""

import glob
import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from cellgrow.config import Config, nearest_names
from cellgrow.errors import InputError
from cellgrow.tables.sheets import Sheet, frame_sheet, open_sheets, refuse_too_many
from cellgrow.tables.values import MISSING, NO_LABEL, name_key, natural_key, to_flags, to_labels, to_numbers

MAX_BYTES = 4_000_000_000
PLACEHOLDERS = ("{file}", "{folder}", "{sheet}")
_NUMBER_KEYS = ("time", "size")
_GROUP_KEYS = ("condition", "group")  # where "none" and "NA" are names: no drug, nutrient agar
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
    notes: list[str] = field(default_factory=list)

    def place(self, row: int) -> str:
        return f"{self.places[self.origin.codes[row]]} {self.line[row]}"

    @property
    def name(self) -> str:
        first = self.places[0].rpartition(",")[0]
        return first if len(self.places) == 1 else f"{first} and {len(self.places) - 1} more"


def as_list[T](value: T | list[T] | None) -> list[T]:
    return [] if value is None else value if isinstance(value, list) else [value]


def find_files(patterns: Sequence[str], folder: Path) -> list[str]:
    """The files that names and patterns stand for, relative to `folder` unless given in full."""
    found: dict[Path, str] = {}
    for pattern in patterns:
        pattern = str(Path(pattern).expanduser()) if pattern.startswith("~/") else pattern
        names = [pattern]
        if not os.path.lexists(folder / pattern):
            names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
            names = [name for name in names if not Path(name).name.startswith("~$")]  # Excel's lock files
        files = [name for name in sorted(names, key=natural_key) if (folder / name).is_file()]
        if not files:
            beside = (folder / pattern).parent
            remedy = f"Paths are relative to {folder.resolve()}."
            if names:
                remedy = f"For the files in a folder, write a pattern such as {pattern.rstrip('/')}/*.csv."
            elif os.path.isdir(beside) and (others := sorted(glob.glob("*", root_dir=beside))):  # noqa: PTH112, PTH207
                remedy += " " + nearest_names(Path(pattern).name, others)
            raise InputError(f"No file matches {pattern!r}.", remedy)
        for name in files:
            found.setdefault((folder / name).resolve(), name)
    if sum(path.stat().st_size for path in found) > MAX_BYTES:
        raise InputError(
            f"{patterns[0]}: over {MAX_BYTES / 1e9:g} GB, the most that one config may read.",
            "Export only the columns that are needed, or fit the conditions separately.",
        )
    return list(found.values())


def read_file(name: str, folder: Path, sources: dict[str, str]) -> bytes:
    """A file's content, whose checksum is added to `sources`."""
    try:
        content = (folder / name).read_bytes()
    except OSError as error:
        raise InputError(f"{name}: cannot be read ({error.strerror}).", "Check its permissions.") from None
    digest = hashlib.sha256(content).hexdigest()
    if digest in sources.values():
        twin = next(other for other in sources if sources[other] == digest)
        raise InputError(f"{name} is a copy of {twin}, so its cells would count twice.", "Leave one out.")
    sources[name] = digest
    return content


def read_table(
    config: Config, table: pd.DataFrame | None, extra: dict[str, list[str | int]] | None = None
) -> Reading:
    """Every column that [data] names, and the `extra` label columns."""
    data = config.data
    keys = {key: as_list(getattr(data, key)) for key in _COLUMN_KEYS} | (extra or {})
    keys = {key: columns for key, columns in keys.items() if columns}
    sources: dict[str, str] = {}
    sheets = [(frame_sheet(table), {})] if table is not None else _sheets(config, keys, sources)
    pieces: dict[str, list[list]] = {key: [] for key in keys}
    lines, places, origins, notes = [], [], [], []
    units: dict[str, dict[str, tuple[str, str]]] = {key: {} for key in _NUMBER_KEYS}
    titles, simulated = {}, data.simulated
    for sheet, fixed in sheets:
        positions = _positions(sheet, keys, fixed)
        frame = sheet.read({j: key not in _NUMBER_KEYS for (key, _), j in positions.items()})
        for key, columns in keys.items():
            pieces[key].append(
                [
                    _convert(sheet, frame, positions[key, column], key)
                    if (key, column) in positions
                    else pd.Categorical.from_codes(
                        np.zeros(len(frame), "i1"), pd.Index([fixed[column]], object)
                    )
                    for column in columns
                ]
            )
            if key in _NUMBER_KEYS:
                j = positions[key, columns[0]]
                titles[key] = sheet.columns[j]
                if unit := "min" if frame[j].dtype.kind in "mM" else sheet.units[j]:
                    units[key].setdefault(name_key(unit), (unit, sheet.name))
        lines.append(frame.index.to_numpy())
        places.append(f"{sheet.name}, {sheet.row_word}")
        origins.append(fixed.get("origin", "all"))
        notes += sheet.notes
        simulated |= sheet.simulated
        refuse_too_many(sum(map(len, lines)), sheet.name)

    values = {
        key: np.concatenate([p[0] for p in pieces.pop(key)])
        for key in (*_NUMBER_KEYS, "division")
        if key in keys
    }
    labels = {
        key: [union_categoricals(list(parts)) for parts in zip(*pieces[key], strict=True)] for key in pieces
    }
    origin = pd.Categorical.from_codes(
        np.repeat(np.arange(len(lines)), [len(part) for part in lines]), origins
    )
    reading = Reading(values, labels, origin, np.concatenate(lines), places, titles, {}, simulated, sources)
    reading.notes = notes if len(notes) <= 5 else [*notes[:4], f"Likewise in {len(notes) - 4} more places."]
    for key in titles:
        stated, scale = list(units[key].values()), getattr(data, f"{key}_scale")
        if len(stated) > 1:
            raise InputError(
                f"{key} is in {stated[0][0]} in {stated[0][1]}, but in {stated[1][0]} in {stated[1][1]}.",
                "Convert the files to one unit.",
            )
        values[key] = values[key] * scale
        reading.units[key] = getattr(data, f"{key}_unit") or (stated[0][0] if stated and scale == 1 else "")
    _check_labels(reading)
    return reading


def _sheets(config: Config, keys: dict[str, list], sources: dict[str, str]) -> Iterator[tuple[Sheet, dict]]:
    """Each table to read, with what the placeholders stand for in it."""
    data = config.data
    if data.path is None:
        raise InputError(f"{config.source or 'config'}: [data] path is missing.", "Name the table's file.")
    columns = [column for named in keys.values() for column in named if column not in PLACEHOLDERS]
    names = find_files(as_list(data.path), config.folder)
    paths = [Path(os.path.abspath(config.folder / name)) for name in names]  # noqa: PTH100
    files, folders = _short_labels(paths, stems=True), _short_labels([path.parent for path in paths])
    for name, file, folder in zip(names, files, folders, strict=True):
        content = read_file(name, config.folder, sources)
        sheets = open_sheets(content, name, [c for c in columns if isinstance(c, str)], data.decimal)
        chosen = _choose_sheets(sheets, as_list(data.sheet), columns, name)
        for sheet in chosen:
            origin = file if len(chosen) == 1 else sheet.tab if len(names) == 1 else f"{file}/{sheet.tab}"
            yield sheet, {"{file}": file, "{folder}": folder, "{sheet}": sheet.tab or file, "origin": origin}


def _short_labels(paths: list[Path], stems: bool = False) -> list[str]:
    """The fewest trailing parts of each path that tell them apart."""
    bare = [path.with_suffix("") for path in paths] if stems else paths
    bare = bare if len(set(bare)) == len(set(paths)) else paths
    depth = 1
    while len({path.parts[-depth:] for path in bare}) < len(set(bare)):
        depth += 1
    return ["/".join(path.parts[-depth:]) for path in bare]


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
            'Choose with sheet = "name" under [data], or list several; "{sheet}" can then be cell or condition.',
        )
    return fitting or [max(sheets, key=lambda s: (sum(bool(s.matches(c)) for c in columns), len(s.columns)))]


def _positions(sheet: Sheet, keys: dict[str, list], fixed: dict) -> dict[tuple[str, str | int], int]:
    positions = {
        (key, column): sheet.find(column, key)
        for key, columns in keys.items()
        for column in columns
        if column not in fixed or column not in PLACEHOLDERS or key in (*_NUMBER_KEYS, "division")
    }
    for (key, _), j in positions.items():
        for (other, _), k in positions.items():
            if j == k and key != other and key in (*_NUMBER_KEYS, "division", "parent"):
                raise InputError(
                    f"{sheet.name}: {key} and {other} are both column {sheet.title(j)}.",
                    "Correct one of them.",
                )
    return positions


def _convert(sheet: Sheet, frame: pd.DataFrame, j: int, key: str) -> np.ndarray | pd.Categorical:
    def place(row: int) -> str:
        return f"{sheet.name}, {sheet.row_word} {frame.index[row]}, column {sheet.title(j)}"

    column = frame[j]
    if key == "time" and column.dtype.kind in "mM":
        column = (column - column.min() if column.dtype.kind == "M" else column) / pd.Timedelta(minutes=1)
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
                if (first := spellings.setdefault(label.casefold(), label)) != label:
                    raise InputError(
                        f"{reading.place(int(np.argmax(column.codes == code)))}: {key} {label!r} differs from "
                        f"{first!r} only in letter case.",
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
