"""Tables as CSV that is safe to open in a spreadsheet."""

import pandas as pd

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which keeps it text."""
    safe = frame.copy(deep=False)
    safe.attrs = {}
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        safe[name] = frame[name].astype(object).replace(_FORMULA, "'", regex=True)
    safe.columns = pd.Series(frame.columns, dtype=object).replace(_FORMULA, "'", regex=True)
    return safe.to_csv(index=False, lineterminator="\n")
