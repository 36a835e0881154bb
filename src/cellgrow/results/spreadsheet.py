"""Tables as CSV that is safe to open in a spreadsheet."""

import csv
import re
from pathlib import Path

import pandas as pd

from cellgrow.files import replacing

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which keeps it text."""
    safe = frame.copy(deep=False)
    safe.attrs = {}
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        safe[name] = _as_text(safe[name])
    safe.columns = _as_text(pd.Series(frame.columns))
    return safe.to_csv(index=False, lineterminator="\n")


def _as_text(values: pd.Series) -> pd.Series:
    """Each distinct value is searched once, as labels repeat down a long table."""
    values = values.astype(object)
    formulas = [value for value in values.unique() if isinstance(value, str) and _FORMULA.match(value)]
    guarded = values.isin(formulas)
    return values.mask(guarded, "'" + values[guarded])


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    with replacing(path) as partial:
        # The byte order mark is what makes Excel read µ.
        partial.write_text(as_csv(frame), "utf-8-sig", newline="")


def is_replaceable(path: Path, columns: list[str], at_least: str) -> bool:
    """Whether the file is absent, empty, or an export to which nobody has added a column.

    An export has the first of these columns, as far as `at_least` or further.
    """
    if not path.is_file():
        return not path.exists()
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        header = next(csv.reader([file.readline(100_000)]))
    theirs, ours = (
        [name.removeprefix("'").partition(" (")[0] for name in names] for names in (header, columns)
    )
    return not header or (at_least in theirs and theirs == ours[: len(theirs)])
