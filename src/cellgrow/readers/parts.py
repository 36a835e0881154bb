"""What one source contributes: its columns as numbers, flags and labels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cellgrow.config import DataConfig, as_list, is_placeholder
from cellgrow.errors import InputError
from cellgrow.readers import columns as other
from cellgrow.readers.clock import clock_kind, to_minutes
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.sources import GROUP_KEYS, Source
from cellgrow.readers.values import MISSING, NO_LABEL, to_flags, to_labels, to_numbers

NUMBER_KEYS = ("time", "size")
FLAG_KEYS = ("division", "rejected", "divided")
VALUE_KEYS = NUMBER_KEYS + FLAG_KEYS


class Part:
    """One source's converted columns. It keeps no reference to the sheet, which holds a whole file."""

    def __init__(self, source: Source, data: DataConfig, keep_others: bool) -> None:
        sheet, covariates = source.sheet, as_list(data.covariates)
        positions = _positions(source)
        wanted = {j: key not in NUMBER_KEYS for (key, _), j in positions.items()}
        others = _other_positions(sheet, covariates, wanted if keep_others else range(len(sheet.columns)))
        frame = sheet.read(wanted, also=others.values())
        line = frame.index.to_numpy()
        self.origins = source.origins
        self.origin = np.searchsorted(np.add(source.skipped[1:], len(sheet.above)), line)
        self.line = line - np.array(source.skipped)[self.origin]
        self.name, self.row_word, self.simulated = sheet.name, sheet.row_word, sheet.simulated
        self.keys, self.format, self.all_divisions = source.keys, source.format, source.all_divisions
        self.notes = sheet.notes

        numbers = {key: j for (key, _), j in positions.items() if key in NUMBER_KEYS}
        self.titles = {key: sheet.columns[j] for key, j in numbers.items()}
        self.units = {key: sheet.unit(j, key) for key, j in numbers.items()}
        self.clock = clock_kind(frame[numbers["time"]]) if "time" in numbers else None
        self.seconds_last = False
        if self.clock:
            stated = data.time_format or self.units["time"].casefold()
            self.seconds_last = ":s" in stated and "h" not in stated
            if self.clock == "two fields" and ":" in stated:
                self.clock = "clock"
            self.units["time"] = "min"

        self.columns = {
            key: [
                self._convert(sheet, frame, positions[key, name], key)
                if (key, name) in positions
                else self._placeholder(str(name))
                for name in names
            ]
            for key, names in source.keys.items()
        }
        for key in GROUP_KEYS:
            if (label := getattr(data, f"{key}_name")) is not None:
                self.columns[key] = [self._per_origin([label] * len(self.origins))]
        self.others = {name: other.numbers_or_labels(frame[j], sheet.decimal) for name, j in others.items()}
        for name in filter(is_placeholder, covariates):
            self.others[str(name)] = np.asarray(self._placeholder(str(name)), dtype=object)

    def _per_origin(self, labels: list[str]) -> pd.Categorical:
        codes, names = pd.factorize(np.array(labels, dtype=object))
        return pd.Categorical.from_codes(codes[self.origin], pd.Index(names, dtype=object))

    def _placeholder(self, text: str) -> pd.Categorical:
        return self._per_origin([origin.placeholder(text) for origin in self.origins])

    def _convert(self, sheet: Sheet, frame: pd.DataFrame, j: int, key: str) -> np.ndarray | pd.Categorical:
        column, place = frame[j], sheet.place(frame, j)
        if key == "time" and self.clock:
            return to_minutes(column, place, self.seconds_last)
        if key in NUMBER_KEYS:
            return to_numbers(column, sheet.decimal, place)
        if key in FLAG_KEYS:
            return to_flags(column, place)
        return to_labels(column, NO_LABEL if key in GROUP_KEYS else MISSING)


def _positions(source: Source) -> dict[tuple[str, str | int], int]:
    sheet = source.sheet
    positions = {
        (key, column): sheet.find(column, key)
        for key, columns in source.keys.items()
        for column in columns
        if key in VALUE_KEYS or not is_placeholder(column)
    }
    for (key, _), j in positions.items():
        for (second, _), k in positions.items():
            if j == k and key != second and key in (*VALUE_KEYS, "parent", "predecessor"):
                raise InputError(
                    f"{sheet.name}: {key} and {second} are both column {sheet.title(j)}.",
                    "Correct one of them.",
                )
    return positions


def _other_positions(sheet: Sheet, covariates: list, not_kept: Sequence[int] | dict) -> dict[str, int]:
    named = {
        other.covariate_name(name): sheet.find(name, "covariates")
        for name in covariates
        if not is_placeholder(name) and (name != other.GENERATION or sheet.matches(name))
    }
    unused = set(range(len(sheet.columns))) - set(not_kept) - set(named.values())
    return {other.column_name(sheet, j): j for j in sorted(unused)} | named
