"""Size over time, cut into events, for the growth model."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellgrow.config import Config
from cellgrow.errors import InputError
from cellgrow.lineages import plausibility
from cellgrow.lineages.blocks import block_notes, merge_blocks
from cellgrow.lineages.cutting import Cut, cut
from cellgrow.lineages.lineages import Lineages, depths, firsts
from cellgrow.lineages.quality import apply_rules
from cellgrow.lineages.reasons import count_reasons, counted, describe_reasons, in_words
from cellgrow.lineages.replicates import distinct
from cellgrow.readers.reading import Reading, read_blocks
from cellgrow.readers.units import conversion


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
    readings = read_blocks(config, table)
    verifying = config.quality.exclude and config.quality.verify
    cuts = []
    for data, reading in zip(config.blocks, readings, strict=True):
        cuts.append(cut(reading, config.quality.exclude))
        lineages = cuts[-1].lineages
        reading.notes += apply_rules(lineages, config.quality.exclude, data.ends_in_division)
        _refuse_empty(reading, cuts[-1])
        if verifying:
            plausibility.verify(reading, lineages)
        if reading.clock == "two fields" and (minutes := conversion(reading.units["time"], "min")):
            plausibility.settle_two_fields(reading, lineages, minutes)
    if verifying:
        plausibility.verify_scales(
            [(r, c.lineages, c.conditions) for r, c in zip(readings, cuts, strict=True)]
        )

    blocks = [_tables(reading, pieces) for reading, pieces in zip(readings, cuts, strict=True)]
    rows, events, columns = blocks[0] if len(blocks) == 1 else merge_blocks(blocks)
    fitted = rows[rows.excluded == ""]
    return Tracks(
        rows=rows,
        events=events,
        time_unit=readings[0].units["time"],
        size_unit=readings[0].units["size"],
        frame_interval=float(np.median(np.diff(fitted.time)[np.diff(fitted.event) == 0])),
        simulated=any(reading.simulated for reading in readings),
        sources={name: digest for reading in readings for name, digest in reading.sources.items()},
        notes=block_notes(readings),
        columns=columns,
        covariates=list(dict.fromkeys(name for reading in readings for name in reading.covariates)),
    )


def _refuse_empty(reading: Reading, pieces: Cut) -> None:
    if pieces.lineages.reason.all():
        reasons = pd.Series(in_words(np.concatenate([pieces.strays["reason"], pieces.lineages.reason])))
        raise InputError(
            f"{reading.name}: no event can be fitted. {describe_reasons(count_reasons(reasons))}",
            "An event needs sizes in at least two frames. Check that [data] names the right columns.",
        )


def _tables(reading: Reading, pieces: Cut) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """One block's rows, events and other columns."""
    lineages, strays = pieces.lineages, pieces.strays
    events = _event_table(pieces, bare="track" in reading.keys or "predecessor" in reading.keys)
    files = np.asarray(reading.origin[lineages.source[lineages.span()[0]]], dtype=object)
    events = events.assign(file=files, generation=_generations(lineages, events))
    rows = pd.DataFrame(
        {
            "event": np.concatenate([np.full(len(strays), -1), lineages.event]),
            "time": np.concatenate([strays["time"], lineages.time]),
            "size": np.concatenate([strays["size"], lineages.size]),
            "excluded": in_words(np.concatenate([strays["reason"], lineages.reason])),
        },
        copy=False,
    )
    source = np.concatenate([strays["source"], lineages.source])
    return rows, events, reading.columns.take(source).reset_index(drop=True)


def _event_table(pieces: Cut, bare: bool) -> pd.DataFrame:
    """The events as users see them, with the rows renumbered to match."""
    lineages = pieces.lineages
    events = lineages.events
    start = np.where(events.timed_by_age, 0, lineages.time[lineages.span()[0]])
    order = np.lexsort((start, events.cell, events.condition))
    position = np.argsort(order)
    lineages.renumber(position)
    events = events.iloc[order].reset_index(drop=True)
    cell = pd.Series(distinct(pieces.cells), dtype=str).iloc[events.cell].reset_index(drop=True)
    units = pieces.conditions.iloc[events.condition]
    name = events["name"].astype(str)
    alone = (len(pieces.cells) == 1 or (bare and name.is_unique)) & (name != "")
    unnamed = name.str.match(r"$| \(")  # empty, or only a piece's number, as in " (2)"
    label = name.where(alone, cell + name.where(unnamed, "/" + name))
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
