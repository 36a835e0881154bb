"""Times written as dates, as durations or as times of day, in minutes."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from cellgrow.errors import InputError
from cellgrow.readers.values import MISSING, Place, to_labels

type ClockKind = Literal["date", "clock", "two fields"]

DAY = 24 * 60
_LONGEST_GAP = 3  # frame intervals; a longer gap is a pause in the film
_SHORTEST_BREAK = 120  # minutes between the times of day at which a film ends and begins
_YEAR_FIRST = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?")
_MONTH_NAME = re.compile(r"\b(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.*\d:\d\d", re.I)
_YEAR_LAST = re.compile(r"(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?:,? +(\d.*))?$")
# A spreadsheet shows a duration of a day or more as a date early in 1900.
_CLOCK = re.compile(
    r"^(?:(?P<days>\d+) days?,? |1900-01-(?P<serial>\d\d) ?|1899-12-3[01] ?)?"
    r"(?:(?P<first>\d+):(?P<second>[0-5]\d(?:\.\d+)?)(?::(?P<third>[0-5]\d(?:[.,]\d+)?))?)?"
    r" ?(?P<half>[AaPp][Mm])?$"
)


def clock_kind(column: pd.Series) -> ClockKind | None:
    """How times are written, if not as plain numbers: 2024-03-01 14:05, 1:05:00, or 1:05."""
    if column.dtype.kind in "iuf":
        return None
    texts = [
        text for value in column.dropna().head(200) if (text := str(value).strip()).casefold() not in MISSING
    ]
    text = next((text for text in texts if text not in ("0", "0.0")), "")
    if (clock := _CLOCK.match(text)) and (clock["first"] or clock["serial"]):
        return "clock" if clock["third"] or clock["half"] or clock["serial"] else "two fields"
    is_date = _YEAR_FIRST.match(text) or _MONTH_NAME.search(text) or (_YEAR_LAST.match(text) and ":" in text)
    return "date" if is_date else None


def to_minutes(column: pd.Series, place: Place, seconds_last: bool = False) -> np.ndarray:
    """Dates count from 1970. Two fields are h:mm, or m:ss if `seconds_last`."""
    labels = to_labels(column)
    texts = pd.Series(labels.categories, dtype=str)
    minutes = _dates(texts) if clock_kind(column) == "date" else _durations(texts, seconds_last)
    if minutes.hasnans:
        row = int(np.argmax(labels.codes == minutes.isna().argmax()))
        raise InputError(f"{place(row)}: {labels[row][:60]!r} is not a time.", "Write it like the others.")
    return np.append(minutes, np.nan)[labels.codes]


def _durations(texts: pd.Series, seconds_last: bool) -> pd.Series:
    fields = texts.replace("0", "0:00:00").str.extract(_CLOCK)
    half = fields.pop("half").str.lower()
    fields = fields.apply(lambda field: field.str.replace(",", ".")).astype(float)
    known, two = fields.notna().any(axis=1), fields["third"].isna() & half.isna()
    fields = fields.fillna(0)
    hours = fields["first"].where(half.isna(), fields["first"] % 12 + 12 * (half == "pm"))
    minutes = 60 * hours + fields["second"] + fields["third"] / 60
    if seconds_last:
        minutes = minutes.where(~two, minutes / 60)
    return (minutes + DAY * (fields["days"] + fields["serial"])).where(known)


def _dates(texts: pd.Series) -> pd.Series:
    def since_1970(dates: pd.Series) -> pd.Series:
        return (dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(minutes=1)

    if _YEAR_FIRST.match(texts[0]):
        return since_1970(pd.to_datetime(texts, format="ISO8601", utc=True, errors="coerce"))
    if _MONTH_NAME.search(texts[0]):
        return since_1970(pd.to_datetime(texts, format="mixed", utc=True, errors="coerce"))
    first, second, year, clock = (field for _, field in texts.str.extract(_YEAR_LAST).items())
    year = year.where(year.str.len() == 4, "20" + year)
    days = [
        since_1970(
            pd.to_datetime(year + "-" + month + "-" + day, format="%Y-%m-%d", utc=True, errors="coerce")
        )
        for month, day in ((first, second), (second, first))
    ]
    # Is 3/1 in March or January? The right order has no impossible date, and a film's days follow each other.
    # If no day follows another in either order, no film passes midnight and the order does not matter.
    best = max(days, key=lambda day: (day.count(), (np.diff(np.unique(day.dropna())) == DAY).sum()))
    return best + _durations(clock.fillna("0:00"), seconds_last=False)


def past_midnight(minutes: np.ndarray, film: np.ndarray, track: np.ndarray) -> np.ndarray:
    """Times of day as elapsed time, where a film passes midnight. Other times are returned as they are."""
    minutes = minutes.copy()
    for rows in pd.Series(minutes).groupby(film).indices.values():
        rows = rows[~np.isnan(minutes[rows])]
        times = np.unique(minutes[rows])
        if len(times) < 3 or times[-1] >= DAY:
            continue
        gaps = np.diff(times)
        pause, across_midnight = _LONGEST_GAP * np.median(gaps), times[0] + DAY - times[-1]
        if across_midnight > pause:
            continue
        if gaps.max() > max(_SHORTEST_BREAK, pause):  # under a day long: it began after the longest pause
            minutes[rows] += DAY * (minutes[rows] <= times[gaps.argmax()])
        else:  # round the clock: only the order of the rows tells the days apart
            step = pd.Series(minutes[rows]).groupby(track[rows]).diff().fillna(0)
            minutes[rows] -= DAY * (step / DAY).round().groupby(track[rows]).cumsum().to_numpy()
    return minutes
