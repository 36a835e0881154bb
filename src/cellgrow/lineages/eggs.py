"""Sizes in groups, for the egg model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellgrow.config import Config
from cellgrow.errors import InputError
from cellgrow.lineages.blocks import block_notes
from cellgrow.lineages.reasons import Reason, count_reasons, counted, describe_reasons, in_words, size_reasons
from cellgrow.lineages.replicates import condition_replicates
from cellgrow.readers.reading import Reading, read_blocks


@dataclass(frozen=True)
class Eggs:
    # group, group_name, replicate, size, excluded ("" if fitted); sorted by group, then size
    rows: pd.DataFrame
    size_unit: str
    simulated: bool
    sources: dict[str, str]  # file name -> sha256
    notes: list[str]

    def exclusions(self) -> pd.DataFrame:
        """How many rows were left out, by reason."""
        return count_reasons(self.rows.excluded)

    def describe(self) -> list[str]:
        """A few lines on what was read and left out."""
        kept = self.rows[self.rows.excluded == ""]
        read = f"Read {counted(len(self.rows), 'SIMULATED row' if self.simulated else 'row')}"
        fitted = f"kept {len(kept):,} in {counted(kept.group.nunique(), 'group')}."
        return [f"{read}; {fitted}", describe_reasons(self.exclusions()), *self.notes]


def load_eggs(config: Config, table: pd.DataFrame | None = None) -> Eggs:
    """The config's sizes, from its files or from `table`."""
    readings = read_blocks(config, table)
    rows = pd.concat([_rows(reading, config.quality.exclude) for reading in readings])
    by_group = np.lexsort((rows["size"], pd.factorize(rows["group"])[0]))
    return Eggs(
        rows.iloc[by_group].reset_index(drop=True),
        readings[0].units["size"],
        any(reading.simulated for reading in readings),
        {name: digest for reading in readings for name, digest in reading.sources.items()},
        block_notes(readings),
    )


def _rows(reading: Reading, exclude: bool) -> pd.DataFrame:
    size = reading.values["size"]
    group, units = condition_replicates(reading, "group")
    reasons = size_reasons(size, exclude)
    reasons[group < 0] = Reason.MISSING_LABEL
    labels = {
        column: np.array([*units[key], ""], dtype=object)[group]
        for column, key in (("group", "label"), ("group_name", "name"), ("replicate", "replicate"))
    }
    rows = pd.DataFrame(labels | {"size": size, "excluded": in_words(reasons)})
    if reasons.all():
        raise InputError(
            f"{reading.name}: no usable size. {describe_reasons(count_reasons(rows.excluded))}",
            "Check that [data] names the right columns.",
        )
    return rows.iloc[np.argsort(group, kind="stable")]
