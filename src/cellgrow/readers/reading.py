"""The columns that one [data] section names, gathered from all its files, in one unit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from cellgrow.config import Config, DataConfig, as_list
from cellgrow.errors import InputError
from cellgrow.readers import columns as other
from cellgrow.readers.clock import ClockKind, past_midnight
from cellgrow.readers.formats import Keys, Request
from cellgrow.readers.parts import VALUE_KEYS, Part
from cellgrow.readers.refusals import OWN_BLOCKS
from cellgrow.readers.scales import scale_and_unit, to_one_unit
from cellgrow.readers.sheets import refuse_too_many
from cellgrow.readers.sources import GROUP_KEYS, Source, file_sources, table_source
from cellgrow.readers.units import conversion
from cellgrow.readers.values import name_key, natural_key

_NOTES_SHOWN = 8


@dataclass
class Reading:
    """One entry per data row, in the order read."""

    values: dict[str, np.ndarray]  # time and size, scaled; division and rejected
    labels: dict[str, list[pd.Categorical]]  # each key's columns
    origin: pd.Categorical  # the row's file or sheet, as a short label
    line: np.ndarray
    columns: pd.DataFrame  # the user's other columns
    covariates: list[str]
    keys: Keys  # those of the config, and those that its format adds
    places: list[str]  # for each origin, how messages name it
    paths: list[Path | None]  # for each origin
    titles: dict[str, str]  # the time and size columns' names
    units: dict[str, str]
    clock: ClockKind | None
    format: str  # "" for a plain table
    all_divisions: bool
    simulated: bool
    sources: dict[str, str]
    notes: list[str]

    def place(self, row: int) -> str:
        return f"{self.places[self.origin.codes[row]]} {self.line[row]}"

    def origin_name(self, origin: int) -> str:
        return self.places[origin].rpartition(",")[0]

    @property
    def name(self) -> str:
        first = self.origin_name(0)
        return first if len(self.places) == 1 else f"{first} and {len(self.places) - 1} more"

    @property
    def grouping(self) -> list[pd.Categorical]:
        """The columns that say what is fitted by itself."""
        return [column for key in GROUP_KEYS for column in self.labels.get(key, [])]


def read_blocks(config: Config, table: pd.DataFrame | None) -> list[Reading]:
    """Each [[data]] block, in the units of the first. `table` stands in for a block's files."""
    blocks = config.blocks
    if table is not None and len(blocks) > 1 and sum(block.path is None for block in blocks) != 1:
        raise InputError(
            f"{config.where}: a table was passed, but there are {len(blocks)} [[data]] blocks.",
            "Leave out path in the one block that describes the table.",
        )
    readings = [
        read_table(config, block, table if len(blocks) == 1 or block.path is None else None)
        for block in blocks
    ]
    for reading in readings[1:]:
        for key in reading.units:
            _to_unit_of(readings[0], reading, key)
    # Where other blocks name their conditions or replicates, one that does not is named after its first file.
    for key in GROUP_KEYS:
        lacking = [reading for reading in readings if key not in reading.labels]
        for reading in lacking if len(lacking) < len(readings) else []:
            name = pd.Index([reading.origin.categories[0]], dtype=object)
            reading.labels[key] = [pd.Categorical.from_codes(np.zeros(len(reading.line), "i1"), name)]
    return readings


def _to_unit_of(first: Reading, reading: Reading, key: str) -> None:
    source, target = reading.units[key], first.units[key]
    factor = conversion(source, target)
    if factor is None:
        raise InputError(
            f"{key} is in {target or 'no stated unit'} in {first.name}, "
            f"but in {source or 'no stated unit'} in {reading.name}.",
            f"Give each [[data]] block a {key}_unit, and a {key}_scale where it counts frames or pixels.",
        )
    if not source:
        reading.notes.append(f"No [[data]] block gives a unit of {key}, so all are taken to have the same.")
    reading.values[key] *= factor
    reading.units[key] = target


def read_table(config: Config, data: DataConfig, table: pd.DataFrame | None) -> Reading:
    if table is None and data.path is None:
        raise InputError(f"{config.where}: [data] path is missing.", "Name the table's file.")
    request = Request(data, config.folder, tracked=config.model == "growth")
    try:
        parts, whole = _parts(
            [table_source(table, request)] if table is not None else file_sources(request), request
        )
    except InputError:
        if table is not None or len(request.checksums) < 2:
            raise
        # Files that were read as one are read apart, so that the message names the right file and line.
        request = Request(data, config.folder, request.tracked)
        parts, whole = _parts(file_sources(request, joining=False), request)

    first, notes = parts[0], request.notes
    units = {key: to_one_unit(parts, key, data, notes) for key in first.titles}
    values, labels = {}, {}
    for key in first.columns:
        columns = list(zip(*(part.columns[key] for part in parts), strict=True))
        if key in VALUE_KEYS:
            values[key] = np.concatenate(columns[0])
        else:
            labels[key] = [union_categoricals(list(pieces)) for pieces in columns]
    before = np.cumsum([0] + [len(part.origins) for part in parts])
    origin = np.concatenate([part.origin + count for part, count in zip(parts, before, strict=False)])
    covariates = [other.covariate_name(column) for column in as_list(data.covariates)]
    others = _other_columns(parts, covariates, whole or not request.tracked, notes)
    notes = list(dict.fromkeys(notes + [note for part in parts for note in part.notes]))
    if len(notes) > _NOTES_SHOWN:
        notes[_NOTES_SHOWN - 1 :] = [f"There are {len(notes) - _NOTES_SHOWN + 1} more notes of these kinds."]
    reading = Reading(
        values=values,
        labels=labels,
        origin=pd.Categorical.from_codes(origin, [one.label for part in parts for one in part.origins]),
        line=np.concatenate([part.line for part in parts]),
        columns=others,
        covariates=covariates,
        keys=first.keys,
        places=[f"{one.name}, {part.row_word}" for part in parts for one in part.origins],
        paths=[one.path for part in parts for one in part.origins],
        titles=first.titles,
        units=units,
        clock=first.clock,
        format=first.format.name if first.format else "",
        all_divisions=first.all_divisions,
        simulated=data.simulated or any(part.simulated for part in parts),
        sources=request.checksums,
        notes=notes,
    )
    _check_labels(reading)
    if request.tracked:
        _settle_times(reading)
    for key in units:
        scale, units[key] = scale_and_unit(units[key], key, data, reading.name, notes)
        reading.values[key] *= scale
    return reading


def _parts(sources: Iterable[Source], request: Request) -> tuple[list[Part], bool]:
    """Each source's part, and whether there was room to keep all the user's other columns."""
    parts: list[Part] = []
    rows, room = 0, other.MAX_VALUES if request.tracked else -1
    for source in sources:
        sheet = source.sheet
        room = room - sheet.rows * len(sheet.columns) if len(sheet.columns) <= other.MAX_COLUMNS else -1
        part = Part(source, request.data, keep_others=room >= 0)
        parts.append(part)
        rows += len(part.line)
        refuse_too_many(rows, sheet.name)
        if _column_counts(part) != _column_counts(parts[0]):
            raise InputError(f"{part.name} is not laid out like {parts[0].name}.", OWN_BLOCKS)
    return parts, room >= 0


def _column_counts(part: Part) -> dict[str, int]:
    return {key: len(columns) for key, columns in part.keys.items()}


def _other_columns(parts: list[Part], covariates: list[str], whole: bool, notes: list[str]) -> pd.DataFrame:
    kept = [{name: v for name, v in part.others.items() if whole or name in covariates} for part in parts]
    others = other.stack_columns(kept, [len(part.line) for part in parts])
    if not whole:
        notes.append("The table is large, so of its other columns only [data] covariates go into the result.")
    for name in covariates:
        if name not in others and name != other.GENERATION:
            raise InputError(f"{parts[0].name}: covariate {name!r} is empty.", "Remove it from covariates.")
    return others


def _settle_times(reading: Reading) -> None:
    time, origin = reading.values["time"], reading.origin.codes
    timed = np.bincount(origin, ~np.isnan(time), len(reading.places))
    if not timed.all():
        raise InputError(
            f"{reading.origin_name(int(timed.argmin()))}: no row has a time.",
            "Check that its columns are in the same places as in the other files, or leave it out.",
        )
    if reading.clock == "date":  # each experiment from its own first frame
        time -= pd.Series(time).groupby(combine(reading.grouping, len(time))[0]).transform("min").to_numpy()
    elif reading.clock:
        track = combine([*reading.grouping, *reading.labels.get("cell", [])], len(time))[0]
        reading.values["time"] = past_midnight(time, origin, track)
        if not np.array_equal(reading.values["time"], time, equal_nan=True):
            reading.notes.append(
                "The times are times of day that pass midnight, and were counted on from there."
            )


def _check_labels(reading: Reading) -> None:
    for key, columns in reading.labels.items():
        for column in columns:
            if key not in ("parent", "predecessor") and column.isna().mean() > 0.5:
                raise InputError(
                    f"{reading.place(int(column.isna().argmax()))}: {key} is empty, as in most rows.",
                    "Every row needs its label: fill the column down, and unmerge merged cells.",
                )
            spellings: dict[str, str] = {}
            for code, label in enumerate(column.categories if key in GROUP_KEYS else []):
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
