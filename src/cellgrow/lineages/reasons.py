"""Why a row or an event is left out."""

from enum import IntEnum

import numpy as np
import pandas as pd


class Reason(IntEnum):
    KEPT = 0
    MISSING_LABEL = 1
    MISSING_TIME = 2
    MISSING_SIZE = 3
    ZERO_OR_NEGATIVE_SIZE = 4
    SPIKE = 5
    FRAGMENT = 6
    JUMP_IN_SIZE = 7
    FILAMENT = 8
    DEBRIS = 9
    UNTRACKED = 10
    REPEATED_TIME = 11
    FLAGGED_BY_THE_TRACKER = 12
    CLUMP = 13


_WORDS = [reason.name.lower().replace("_", " ") if reason else "" for reason in Reason]


def in_words(codes: np.ndarray) -> pd.Categorical:
    return pd.Categorical.from_codes(codes, _WORDS)


def size_reasons(size: np.ndarray, exclude: bool) -> np.ndarray:
    reasons = np.where(np.isnan(size), Reason.MISSING_SIZE, Reason.KEPT).astype(np.int8)
    if exclude:
        reasons[size <= 0] = Reason.ZERO_OR_NEGATIVE_SIZE
    return reasons


def count_reasons(rows: pd.Series, events: pd.Series | None = None) -> pd.DataFrame:
    """One line for each reason that occurs: reason, rows, events."""
    counts = pd.DataFrame({"rows": rows.value_counts().reindex(_WORDS[1:], fill_value=0)})
    counts["events"] = 0 if events is None else events.value_counts().reindex(_WORDS[1:], fill_value=0)
    return counts[counts.any(axis=1)].rename_axis("reason").reset_index().astype({"reason": str})


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def describe_reasons(counts: pd.DataFrame) -> str:
    parts = [
        f"{reason} ({counted(events, 'event') + ', ' if events else ''}{counted(rows, 'row')})"
        for reason, rows, events in counts.itertuples(index=False)
    ]
    return f"Left out: {'; '.join(parts)}." if parts else "Nothing was left out."
