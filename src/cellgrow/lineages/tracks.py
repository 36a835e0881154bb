"""Size over time, cut into events, for the growth model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellgrow.config import Config
from cellgrow.errors import InputError
from cellgrow.lineages.cutting import Cut, cut
from cellgrow.lineages.quality import apply_rules
from cellgrow.lineages.reasons import count_reasons, counted, describe_reasons, in_words
from cellgrow.lineages.trees import SPOT_ID
from cellgrow.readers.reading import read_table


@dataclass(frozen=True)
class Tracks:
    # Every data row, sorted by event and time: event (a position in `events`, or -1), time, size, and
    # excluded (the reason, or "" if the row is fitted).
    rows: pd.DataFrame
    # label, cell, condition, mother (a position, or -1), born and divided (whether the fitted frames
    # begin at a birth and end at a division), and excluded.
    events: pd.DataFrame
    time_unit: str
    size_unit: str
    frame_interval: float
    simulated: bool
    sources: dict[str, str]  # file name -> sha256
    notes: list[str]

    def exclusions(self) -> pd.DataFrame:
        """How many rows and events were left out, by reason."""
        return count_reasons(self.rows.excluded, self.events.excluded)

    def describe(self) -> list[str]:
        """A few lines on what was read and left out."""
        kept = self.events[self.events.excluded == ""]
        conditions = kept.condition.nunique()
        rows = counted(len(self.rows), "SIMULATED row" if self.simulated else "row")
        interval = f"{self.frame_interval:.4g} {self.time_unit}".strip()
        events = (
            f"{counted(len(kept), 'event')} ({(kept.born & kept.divided).sum():,} from birth to division)"
        )
        cells = counted(kept.cell.nunique(), "cell") + f" in {conditions} conditions" * (conditions > 1)
        read = f"Read {rows} (frame interval {interval}); kept {events} of {cells}."
        gone = self.events.condition[~self.events.condition.isin(kept.condition)].unique()
        lost = [f"Condition {name} has no event left, so it is not fitted." for name in gone]
        return [read, describe_reasons(self.exclusions()), *lost, *self.notes]


def load_tracks(config: Config, table: pd.DataFrame | None = None) -> Tracks:
    """The config's tracks, from its files or from `table`, cut into events and checked."""
    reading = read_table(config, table, None if config.data.edges is None else {"spot": [SPOT_ID]})
    pieces = cut(config, reading)
    lineages = pieces.lineages
    notes = reading.notes + apply_rules(lineages, config.quality.exclude)
    events = _event_table(pieces, bare=config.data.track is not None or config.data.edges is not None)
    strays = pieces.strays
    rows = pd.DataFrame(
        {
            "event": np.concatenate([np.full(len(strays), -1), lineages.event]),
            "time": np.concatenate([strays["time"], lineages.time]),
            "size": np.concatenate([strays["size"], lineages.size]),
            "excluded": in_words(np.concatenate([strays["reason"], lineages.reason])),
        },
        copy=False,
    )
    fitted = lineages.reason == 0
    if not fitted.any():
        left_out = describe_reasons(count_reasons(rows.excluded, events.excluded))
        raise InputError(
            f"{reading.name}: no event can be fitted. {left_out}",
            "An event needs sizes in at least two frames. Check that [data] names the right columns.",
        )
    interval = float(np.median(np.diff(lineages.time[fitted])[np.diff(lineages.event[fitted]) == 0]))
    units = reading.units["time"], reading.units["size"]
    return Tracks(rows, events, *units, interval, reading.simulated, reading.sources, notes)


def _event_table(pieces: Cut, bare: bool) -> pd.DataFrame:
    """The events as users see them, with the rows renumbered to match."""
    lineages = pieces.lineages
    events = lineages.events
    start = np.zeros(len(events)) if lineages.timed_by_age else lineages.time[lineages.span()[0]]
    order = np.lexsort((start, events.cell, events.condition))
    position = np.argsort(order)
    lineages.renumber(position)
    events = events.iloc[order].reset_index(drop=True)
    cell = pd.Series(_distinct(pieces.cells), dtype=str).iloc[events.cell].reset_index(drop=True)
    name = events["name"].astype(str)
    alone = (len(pieces.cells) == 1 or (bare and name.is_unique)) & (name != "")
    label = name.where(alone, cell + name.where(name.str.match(r"$| \("), "/" + name))
    return pd.DataFrame(
        {
            "label": _distinct(label.tolist()),
            "cell": cell,
            "condition": np.array(_distinct(pieces.conditions), dtype=object)[events.condition],
            "mother": np.append(position, -1)[events.mother],
            "born": events.born,
            "divided": events.divided,
            "excluded": np.asarray(in_words(events.reason.to_numpy()), dtype=object),
        }
    )


def _distinct(labels: list[str]) -> list[str]:
    """Labels that differ although their parts, once joined, read the same: a/b with c, and a with b/c."""
    seen: dict[str, None] = {}
    for label in labels:
        while label in seen:
            label += "'"
        seen[label] = None
    return list(seen)
