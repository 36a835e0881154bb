"""Lists and estimates as they are written in a sentence."""

import numpy as np
import pandas as pd


def in_prose(items: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def interval(estimate: float, low: float, high: float, unit: str) -> str:
    """With the digits that the interval's width earns: "0.00594 per min (0.00561 to 0.00630)"."""
    places = max(1 - int(np.floor(np.log10((high - low) or abs(estimate) or 1))), 0)
    middle, start, end = (
        (f"{x:,.{places}f}" if places < 9 else f"{x:.3e}").replace("-", "−") for x in (estimate, low, high)
    )
    unit = f"per {unit[2:]}" if unit.startswith("1/") else unit
    return f"{middle} {unit}".strip() + f" ({start} to {end})"


def quoted(table: pd.DataFrame, condition: str, quantity: str) -> str:
    """An estimate from a table whose first column names the condition; nothing if it has no finite one."""
    rows = table[(table.iloc[:, 0] == condition) & (table["quantity"] == quantity)] if len(table) else table
    if rows.empty or not np.isfinite(rows["high"].iloc[0]):
        return ""
    return interval(*rows[["estimate", "low", "high", "unit"]].iloc[0])


def doubles(time: str) -> str:
    return f"size doubles in {time}" if time else "the cells may never double in size"
