"""Size over time, cut into events, for the growth model."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellgrow.config import Config
from cellgrow.errors import InputError
from cellgrow.lineages.cutting import Cut, cut
from cellgrow.lineages.lineages import Lineages, depths, firsts
from cellgrow.lineages.quality import apply_rules
from cellgrow.lineages.reasons import count_reasons, counted, describe_reasons, in_words
from cellgrow.lineages.replicates import distinct
from cellgrow.lineages.trees import SPOT_ID
from cellgrow.readers.reading import read_table


@dataclass(frozen=True)
class Tracks:
    # Every data row, sorted by event and time: event (a position in `events`, or -1), time, size, and
    # excluded (the reason, or "" if the row is fitted).
    rows: pd.DataFrame
    # label, cell, condition, mother (a position, or -1), born and divided (whether the fitted frames
    # begin at a birth and end at a division), excluded, file and generation (0 for a founder).
    # A condition is what is fitted by itself: one condition_name in one replicate ("" if none is named).
    events: pd.DataFrame
    time_unit: str
    size_unit: str
    frame_interval: float
    simulated: bool
    sources: dict[str, str]  # file name -> sha256
    notes: list[str]
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)  # the user's others, aligned with `rows`
    # Names in `columns`; "generation", if it is not there, is the column of `events`.
    covariates: list[str] = field(default_factory=list)

    def exclusions(self) -> pd.DataFrame:
        """How many rows and events were left out, by reason."""
        return count_reasons(self.rows.excluded, self.events.excluded)

    def describe(self) -> list[str]:
        """A few lines on what was read and left out."""
        kept = self.events[self.events.excluded == ""]
        conditions = kept.condition_name.nunique()
        rows = counted(len(self.rows), "SIMULATED row" if self.simulated else "row")
        interval = f"{self.frame_interval:.4g} {self.time_unit}".strip()
        events = (
            f"{counted(len(kept), 'event')} ({(kept.born & kept.divided).sum():,} from birth to division)"
        )
        cells = counted(kept.cell.nunique(), "cell")
        if conditions > 1:
            cells += f" in {conditions} conditions"
        if (kept.replicate != "").any():
            cells += f", from {counted(kept.replicate.nunique(), 'replicate')}"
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
    files = np.asarray(reading.origin[lineages.source[lineages.span()[0]]], dtype=object)
    events = events.assign(file=files, generation=_generations(lineages, events))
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
    columns = reading.columns.take(np.concatenate([strays["source"], lineages.source])).reset_index(drop=True)
    return Tracks(
        rows, events, *units, interval, reading.simulated, reading.sources, notes, columns, reading.covariates
    )


def _event_table(pieces: Cut, bare: bool) -> pd.DataFrame:
    """The events as users see them, with the rows renumbered to match."""
    lineages = pieces.lineages
    events = lineages.events
    start = np.zeros(len(events)) if lineages.timed_by_age else lineages.time[lineages.span()[0]]
    order = np.lexsort((start, events.cell, events.condition))
    position = np.argsort(order)
    lineages.renumber(position)
    events = events.iloc[order].reset_index(drop=True)
    cell = pd.Series(distinct(pieces.cells), dtype=str).iloc[events.cell].reset_index(drop=True)
    units = pieces.conditions.iloc[events.condition]
    name = events["name"].astype(str)
    alone = (len(pieces.cells) == 1 or (bare and name.is_unique)) & (name != "")
    label = name.where(alone, cell + name.where(name.str.match(r"$| \("), "/" + name))
    return pd.DataFrame(
        {
            "label": distinct(label.tolist()),
            "cell": cell,
            "condition": units["label"].to_numpy(object),
            "condition_name": units["name"].to_numpy(object),
            "replicate": units["replicate"].to_numpy(object),
            "mother": np.append(position, -1)[events.mother],
            "born": events.born,
            "divided": events.divided,
            "excluded": np.asarray(in_words(events.reason.to_numpy()), dtype=object),
        }
    )


def _generations(lineages: Lineages, events: pd.DataFrame) -> np.ndarray:
    """Divisions since the founder. Along a single line of descent the count runs on across a gap."""
    first, last, _ = lineages.span()
    cell, mother = pd.factorize(events["cell"])[0], events["mother"].to_numpy()
    follows = ~firsts(cell)
    side_by_side = follows & (lineages.time[first] < np.roll(lineages.time[last], 1))
    resumes = follows & (mother < 0) & (np.bincount(cell, side_by_side) == 0)[cell]
    return depths(np.where(resumes, np.arange(len(events)) - 1, mother))
