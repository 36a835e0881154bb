"""The user's other columns, which travel with the rows to the result."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from cellgrow.errors import InputError
from cellgrow.readers.sheets import Sheet
from cellgrow.readers.values import MISSING, NO_LABEL, is_number, to_labels, to_numbers

# Beyond either limit only the covariates are kept, so that a wide table costs no more than a narrow one.
MAX_COLUMNS = 100
MAX_VALUES = 20_000_000
GENERATION = "generation"  # a covariate that needs no column: it is counted along the family tree


def column_name(sheet: Sheet, position: int) -> str:
    """A column's header, or its number where that is empty or shared."""
    name = sheet.columns[position]
    return name if name and sheet.columns.count(name) == 1 else f"column {position + 1}"


def covariate_name(column: object) -> str:
    return column if isinstance(column, str) else f"column {column}"


def numbers_or_labels(column: pd.Series, decimal: str | None) -> np.ndarray:
    """Floats if every value is a number or missing, and otherwise text."""
    if column.dtype.kind in "iuf":
        return to_numbers(column, None, str)
    labels = to_labels(column, NO_LABEL)
    if all(is_number(label) or label.casefold() in MISSING for label in labels.categories):
        with suppress(InputError):
            return to_numbers(column, decimal, str)
    return np.asarray(labels, dtype=object)


def stack_columns(parts: Sequence[dict[str, np.ndarray]], lengths: Sequence[int]) -> pd.DataFrame:
    """Several tables' columns, one under another. Where a table lacks a column its values are missing."""
    stacked: dict[str, np.ndarray | pd.Categorical] = {}
    for name in dict.fromkeys(name for part in parts for name in part):
        pieces = [
            part[name] if name in part else np.full(length, np.nan)
            for part, length in zip(parts, lengths, strict=True)
        ]
        values = np.concatenate(pieces)
        if not pd.isna(values).all():
            stacked[name] = values if values.dtype.kind == "f" else to_labels(pd.Series(values), NO_LABEL)
    return pd.DataFrame(stacked, index=pd.RangeIndex(sum(lengths)), copy=False)
