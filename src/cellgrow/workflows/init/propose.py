"""`cellgrow init`: a commented config for a set of files."""

import os
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from cellgrow.config import load_config
from cellgrow.errors import InputError, SetupError
from cellgrow.lineages.cutting import NOT_TRACKS, PER_CYCLE
from cellgrow.lineages.trees import EDGE_ENDS, SPOT_ID
from cellgrow.readers.files import find_files, read_file
from cellgrow.readers.formats import open_sheets
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.values import (
    NO_LABEL,
    clock_kind,
    decimal_mark,
    is_number,
    natural_key,
    to_labels,
    to_minutes,
    to_numbers,
)
from cellgrow.workflows.check import check
from cellgrow.workflows.init.roles import Choice, Name, Roles, words
from cellgrow.workflows.init.toml_text import comment, relative, render

type PathLikes = str | PathLike[str] | Iterable[str | PathLike[str]]

_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm", ".xls", ".ods"}
_ROWS_INSPECTED = 30_000  # no further file is parsed once this many rows are in hand
_UNIT_WORDS = {
    "time": {
        "s": "s",
        "sec": "s",
        "seconds": "s",
        "min": "min",
        "minutes": "min",
        "h": "h",
        "hr": "h",
        "hours": "h",
    },
    "size": {"um": "µm", "um 2": "µm²", "um 3": "µm³", "px": "px", "fl": "fL"},
}


def init(paths: PathLikes, out: str | PathLike[str] | None = None, force: bool = False) -> Path:
    """Write a config for these files, folders or patterns, and return its path."""
    target = Path(out or "cellgrow.toml")
    if target.suffix.lower() != ".toml" or target.is_dir():
        raise InputError(f"{target}: not a name for a config.", "Give a file name that ends in .toml.")
    if target.exists() and not force:
        raise InputError(
            f"{target} already exists.", "Choose another name with --out, or replace it with --force."
        )
    model, choices = _propose(_expand(paths), target.resolve().parent)
    text = render(model, choices)
    text = comment(_verdict(text, choices, target)) + "\n" + text
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text, "utf-8")
    except OSError as error:
        raise SetupError(
            f"{target}: cannot be written ({error.strerror}).", "Choose another with --out."
        ) from None
    return target


def _expand(paths: PathLikes) -> list[str]:
    names = []
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        if path.is_dir():
            inside = [p for p in path.rglob("[!.~]*") if p.suffix.lower() in _SUFFIXES and p.is_file()]
            names += sorted(map(str, inside), key=natural_key)
        else:
            names.append(str(path))
    if not names:
        raise InputError("No table was given, or found in the folder.", "Name CSV, text or Excel files.")
    return find_files(names, Path())


def _propose(files: list[str], home: Path) -> tuple[str, dict[str, Choice]]:
    books = {name: open_sheets(read_file(name, Path(), {}), name) for name in files}
    edges = [name for name, sheets in books.items() if all(map(sheets[0].matches, EDGE_ENDS))]
    files = [name for name in files if name not in edges and (not edges or books[name][0].matches(SPOT_ID))]
    if not files:
        raise InputError(
            f"{edges[0]} holds TrackMate's edges, which have no sizes.", "Give the spots file too."
        )
    tables = [_data_sheets(books[name]) for name in files]
    sheets = [sheet for table in tables for sheet in table]
    roles = _inspect(sheets)
    choices = roles.choices
    if len(per_cycle := [name for name in roles.numbers if PER_CYCLE.search(str(name))]) > 1 and not (
        roles.named("size", [name for name in roles.numbers if name not in per_cycle])
    ):
        raise InputError(
            f"{files[0]} has one row per cell cycle, with columns such as {per_cycle[:3]}.", NOT_TRACKS
        )
    choices["path"] = Choice(relative(files, home), "Relative to this file.")
    folders = len({Path(name).resolve().parent for name in files})
    apart = "{folder}" if folders > 1 else "{sheet}" if len(tables[0]) > 1 else None
    if len(tables[0]) > 1:
        choices["sheet"] = Choice([sheet.tab for sheet in tables[0]], "These sheets have the same columns.")

    roles.measurement("size")
    if not roles.measurement("time") and _is_egg_table(roles, files):
        _egg_roles(roles, apart or ("{file}" if len(files) > 1 else None))
        _units(roles, "size")
        return "egg_area", choices
    if not edges and "TRACK_ID" in roles.free and SPOT_ID in roles.free:
        beside = [Path(name).with_name(Path(name).name.replace("spots", "edges")) for name in files]
        edges = [str(path) for path in beside if path.is_file() and "edges" in path.name]
        if not edges and roles.settled("time") and roles.repeats(["TRACK_ID"]):
            roles.ask(
                "edges", "These TrackMate tracks branch. Export the edges table too, and name it here.", []
            )
    if edges:
        choices["edges"] = Choice(
            relative(edges, home), "TrackMate's links. A spot with two onward links divides."
        )
    _growth_roles(roles)
    if len(files) > 1 and not {"cell", "track", "edges"} & set(choices):
        choices["cell"] = Choice("{file}", "No column names the cell, so each file is one cell's lineage.")
    if "condition" not in choices:
        spare = [*roles.spare_text(), *["{file}"] * (len(files) > 1)]
        why = f"Each {apart[1:-1]} is taken as a condition; remove this to pool them." if apart else ""
        choices["condition"] = Choice(
            apart, why or "To compare conditions, name their column or {folder}.", spare
        )
    _units(roles, "time")
    _units(roles, "size")
    return "growth", choices


def _data_sheets(sheets: list[Sheet]) -> list[Sheet]:
    """The sheets that have the columns of the longest one."""
    if len(filled := [sheet for sheet in sheets if sheet.columns]) < 2:
        return filled or sheets[:1]
    longest = max(filled, key=lambda sheet: len(sheet.parse({0: True})))
    return [sheet for sheet in filled if sheet.columns == longest.columns]


def _inspect(sheets: list[Sheet]) -> Roles:
    """The columns that all the tables share, as numbers where they are numbers."""
    first = sheets[0]
    names: list[Name] = [
        n if n and len(first.matches(n)) == 1 else j + 1 for j, n in enumerate(first.columns)
    ]
    if any(first.columns) and not first.columns[0] and len(names) > 1:
        names = names[1:]  # a data frame's index
    for sheet in sheets:
        shared = [name for name in names if len(sheet.matches(name)) == 1]
        if len(shared) < min(2, len(names)):
            raise InputError(
                f"{sheet.name} does not have the columns of {first.name}.", "Give each its own config."
            )
        names = shared
    parts: list[pd.DataFrame] = []
    units = {name: first.units[first.matches(name)[0]] for name in names}
    for sheet in sheets:
        frame = sheet.read({sheet.matches(name)[0]: False for name in names})
        parts.append(pd.DataFrame({name: _typed(frame[sheet.matches(name)[0]], sheet) for name in names}))
        units |= {name: "min" for name in names if clock_kind(frame[sheet.matches(name)[0]])}
        if sum(map(len, parts)) > _ROWS_INSPECTED:
            break
    origin = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    roles = Roles(pd.concat(parts, ignore_index=True), origin, units)
    if not roles.numbers:
        raise InputError(
            f"{first.name}: no column holds measurements.", "Sizes must be plain numbers, one a row."
        )
    return roles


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


def _is_egg_table(roles: Roles, files: list[str]) -> bool:
    """No column of numbers is named as a time; is there anything else that could be one?"""
    others = [n for n in roles.numbers if n in roles.free and not roles.named("cell", [n])]
    others = [name for name in others if not roles.named("condition", [name])]
    mentions_eggs = any("egg" in words(text) for text in [Path(files[0]).name, *roles.table.columns])
    untimed = len(others) <= (0 if roles.settled("size") else 1) and not roles.named("time", roles.free)
    return mentions_eggs or untimed


def _egg_roles(roles: Roles, apart: str | None) -> None:
    if "size" not in roles.choices:
        sizes = [name for name in roles.numbers if not roles.named("cell", [name])] or roles.numbers
        if len(sizes) == 1:
            roles.claim("size", sizes, "The only column of measurements.")
        else:
            roles.ask("size", "No name says which column is the size.", sizes)
    groups = roles.named("condition", roles.free) or roles.spare_text()
    if len(groups) == 1:
        roles.claim("group", groups, "Its labels sort the rows into groups, each fitted by itself.")
    elif groups:
        roles.ask("group", "Several columns could be the group.", groups)
    else:
        roles.choices["group"] = Choice(apart, "No column sorts the rows into groups.")


def _growth_roles(roles: Roles) -> None:
    if "time" not in roles.choices:
        if len(steady := roles.steady_columns()) == 1:
            roles.claim(
                "time", steady, "No name says so, but it alone rises by a fixed step from row to row."
            )
        else:
            question = 'No name says which column is the time. Sizes with no time need model = "egg_area".'
            roles.ask("time", question, steady or [name for name in roles.numbers if name in roles.free])
    if not roles.settled("time"):
        if "size" not in roles.choices:
            roles.ask("size", "No name says which column is the size.", roles.numbers)
        ids = [name for name in roles.labels if name in roles.free and roles.distinct[name] > 1]
        roles.choices["cell"] = Choice(None, "If there are several cells, name what tells them apart.", ids)
        return
    key = [] if "edges" in roles.choices else roles.lineage_key()
    if "size" not in roles.choices:
        roles.size_by_shape(key)
    if roles.settled("size") and roles.settled("cell") and "track" not in roles.choices:
        roles.doubt_untracked_labels(key)
    if roles.settled("size") and not {"event", "track", "edges"} & set(roles.choices):
        roles.cutting_by_drops(key)


def _units(roles: Roles, key: str) -> None:
    name = roles.choices[key].value
    if not isinstance(name, str | int) or roles.units.get(name):
        return
    known = [unit for word, unit in _UNIT_WORDS[key].items() if f" {words(name)}".endswith(f" {word}")]
    if known:
        roles.choices[f"{key}_unit"] = Choice(known[0], "From the column's name.")
        return
    source, unit = ("frames", "min") if key == "time" else ("pixels", "µm")
    roles.choices[f"{key}_scale"] = Choice(
        None, f"No unit is given. To convert {source}, multiply by:", [1.0]
    )
    roles.choices[f"{key}_unit"] = Choice(None, "", [unit])


def _verdict(text: str, choices: dict[str, Choice], target: Path) -> str:
    """Try the config, and say how that went."""
    if unsettled := [key for key, choice in choices.items() if choice.value == "?"]:
        return f'Not ready: replace the "?" given for {" and ".join(unsettled)}, then run `cellgrow check`.'
    raw = tomllib.loads(text)
    home = target.resolve().parent
    for key in {"path", "edges"} & set(raw["data"]):  # the config's folder may not exist yet
        names = raw["data"][key] if isinstance(raw["data"][key], list) else [raw["data"][key]]
        raw["data"][key] = [os.path.relpath(home / name) for name in names]
    try:
        return "Proposed by `cellgrow init`. With these settings:\n" + "\n".join(
            check(load_config(raw)).attrs["notes"]
        )
    except InputError as error:
        if error.remedy == NOT_TRACKS:
            raise
        return f"Not ready: with these settings the data are refused.\n{error}"
