"""Sizes in groups, for the egg model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from cellgrow.config import Config
from cellgrow.errors import InputError
from cellgrow.lineages.reasons import Reason, count_reasons, counted, describe_reasons, in_words, size_reasons
from cellgrow.lineages.replicates import condition_replicates
from cellgrow.readers.reading import read_table


@dataclass(frozen=True)
class Eggs:
    rows: (
        pd.DataFrame
    )  # group, group_name, replicate, size, excluded ("" if fitted); sorted by group, then size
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
    reading = read_table(config, table)
    size = reading.values["size"]
    group, units = condition_replicates(reading, "group")
    reasons = size_reasons(size, config.quality.exclude)
    reasons[group < 0] = Reason.MISSING_LABEL
    order = np.lexsort((size, group))
    labels = {
        column: np.array([*units[key], ""], dtype=object)[group[order]]
        for column, key in (("group", "label"), ("group_name", "name"), ("replicate", "replicate"))
    }
    rows = pd.DataFrame(labels | {"size": size[order], "excluded": in_words(reasons[order])})
    eggs = Eggs(rows, reading.units["size"], reading.simulated, reading.sources, reading.notes)
    if reasons.all():
        raise InputError(
            f"{reading.name}: no usable size. {describe_reasons(eggs.exclusions())}",
            "Check that [data] names the right columns.",
        )
    return eggs
