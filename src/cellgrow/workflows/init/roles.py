"""Which column is which, from names and from what the values do. Every choice comes with its reason."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellgrow.lineages.cutting import PER_CYCLE
from cellgrow.lineages.lineages import log_or_nan
from cellgrow.lineages.plausibility import LOGARITHM
from cellgrow.readers.values import FLAGS, words
from cellgrow.workflows.init.names import Name, named

DIVISION_STEP = np.log(0.8)  # in log size; a step below this is taken for a division
# Columns that are added to a table whose rows name their predecessors.
STRETCH, MOTHER_ROW = "\0stretch", "\0mother"


@dataclass(frozen=True)
class Choice:
    value: object  # "?" if it could not be settled; None if it is optional and left unset
    why: str
    others: list = field(default_factory=list)


UNSET = Choice(None, "")


class Roles:
    """Fills `choices`, [data] key by key, for a table of numbers (floats) and text (anything else)."""

    def __init__(self, table: pd.DataFrame, origin: np.ndarray, units: dict[Name, str]) -> None:
        self.table, self.origin, self.units = table, origin, units
        self.choices: dict[str, Choice] = {}
        self.distinct = table.nunique()
        self.free: list[Name] = [name for name in table.columns if self.distinct[name] > 0]
        self.numbers = [n for n in self.free if table[n].dtype.kind == "f" and self.distinct[n] > 2]
        repeated = [name for name in self.free if self.distinct[name] <= 0.6 * len(table)]
        self.labels = [n for n in repeated if self.distinct[n] <= 12 or not has_fractions(table[n])]

    def named(self, role: str, among: list[Name]) -> list[Name]:
        """The unclaimed columns whose names best suit a role."""
        return named(role, [name for name in among if name in self.free])

    def claim(self, key: str, names: list[Name], why: str, others: list[Name] | None = None) -> None:
        self.choices[key] = Choice(names[0] if len(names) == 1 else names, why, others or [])
        self.free = [name for name in self.free if name not in names]

    def ask(self, key: str, question: str, candidates: list) -> None:
        self.choices[key] = Choice("?", question, candidates)

    def settled(self, key: str) -> bool:
        return key in self.choices and self.choices[key].value not in ("?", None)

    def measurement(self, key: str) -> bool:
        """Choose time or size by name. Several columns will do if they differ only in unit."""
        found = self.named(key, [name for name in self.numbers if not PER_CYCLE.search(str(name))])
        if not found and key == "size":  # such as "delta_area": trying the config will tell
            found = self.named(key, self.numbers)
        if not found:
            return False
        if len(found) > 1 and not (self.table[found].corr() > 0.9999).all(axis=None):
            self.ask(key, f"Several columns could be the {key}.", found)
            return True
        best = max(found, key=lambda name: (self.table[name].count(), bool(self.units[name])))
        why = "By its name." if len(found) == 1 else "By its name; the others are the same in other units."
        self.claim(key, [best], why, [name for name in found if name != best])
        self.free = [name for name in self.free if name not in found]
        return True

    def steady_columns(self) -> list[Name]:
        """Columns that mostly rise by one fixed step from row to row, as time does."""
        found = []
        for name in self.numbers:
            step = self.table[name].diff()
            steady = step.median() > 0 and np.isclose(step, step.median(), rtol=0.1).mean() > 0.7
            if steady and name in self.free and not self.named("cell", [name]):
                found.append(name)
        restarting = [name for name in found if self.distinct[name] < len(self.table)]
        return restarting or found

    def ordered(self, key: list[Name]) -> tuple[pd.DataFrame, np.ndarray]:
        """The table by track and time, and which rows carry on a track."""
        track = self.tracks(key)
        order = np.lexsort((self.table[self.choices["time"].value], track))
        return self.table.iloc[order], np.diff(track[order], prepend=-1) == 0

    def tracks(self, key: list[Name]) -> np.ndarray:
        return (
            self.table.groupby([self.origin, *(self.table[n] for n in key)], dropna=False).ngroup().to_numpy()
        )

    def repeats(self, key: list[Name], share: float = 0.01) -> bool:
        """Whether more than this share of rows repeat a time within their key."""
        pairs = pd.DataFrame({"track": self.tracks(key), "time": self.table[self.choices["time"].value]})
        return bool(pairs[self.is_tracked(key)].dropna().duplicated().mean() > share)

    def size_by_shape(self, key: list[Name]) -> None:
        """A size is positive, and grows in small steps; where it falls, it falls far."""
        table, carries_on = self.ordered(key)
        unfit = [n for n in self.numbers if named("not a size", [n]) or LOGARITHM.search(words(n))]
        usable = [n for n in self.numbers if n in self.free and n not in unfit]
        logs = {n: np.log(table[n].where(table[n] > 0)) for n in usable}
        logs = {name: log for name, log in logs.items() if log.notna().mean() > 0.9}
        files = pd.Series(self.origin).loc[table.index]  # each has its own brightness
        logs = {name: log - log.groupby(files).transform("mean") for name, log in logs.items()}
        steps = {name: log.diff()[carries_on] for name, log in logs.items()}
        found = [name for name in logs if _grows_steadily(logs[name], steps[name])]
        if "predecessor" in self.choices:  # a daughter is well short of her mother
            from_mother = {n: logs[n] - logs[n].reindex(table[MOTHER_ROW]).to_numpy() for n in found}
            found = [name for name in found if from_mother[name].median() < DIVISION_STEP]
        found = [name for name in found if (steps[name] < DIVISION_STEP).any()] or found
        totals = [
            total
            for total in found
            for size in found
            for mean in logs
            if size != total and mean not in found
            if (logs[total] - logs[size] - logs[mean]).std() < 0.7 * (logs[total] - logs[size]).std()
        ]
        sizes = [name for name in found if name not in totals]
        if len(sizes) != 1:
            question = "No name says which column is the size."
            if logarithms := [n for n in unfit if LOGARITHM.search(words(n))]:
                question += f" {logarithms[0]!r} is a logarithm; cellgrow needs the size itself."
            self.ask("size", question, found or list(logs))
            return
        why = "No name says so, but it grows steadily along each track."
        if totals:
            why += " The other column that does is this one times a third, as a total intensity is."
        self.claim("size", sizes, why, list(dict.fromkeys(totals)))

    def log_sizes(self, key: list[Name]) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """The table by track and time, its log sizes, and each row's track (-1 if it has none)."""
        table, carries_on = self.ordered(key)
        size = table[self.choices["size"].value].to_numpy()
        track = np.where(self.is_tracked(key).loc[table.index], np.cumsum(~carries_on), -1)
        return table, log_or_nan(size), track

    def is_tracked(self, key: list[Name]) -> pd.Series:
        return (self.table[key].notna() & (self.table[key] != -1)).all(axis=1)

    def flag_columns(self) -> list[Name]:
        few = [name for name in self.free if 0 < self.distinct[name] <= 2]
        return [n for n in few if all(flag(value) is not None for value in self.table[n].dropna().unique())]

    def spare_text(self) -> list[Name]:
        """Unclaimed columns of a few repeated words: perhaps groups."""
        few = [name for name in self.labels if name in self.free and 1 < self.distinct[name] <= 20]
        return [
            name for name in few if self.table[name].dtype.kind != "f" and name not in self.flag_columns()
        ]


def _grows_steadily(log: pd.Series, steps: pd.Series) -> bool:
    """Whether a column's log rises more often than it falls, in steps that are small against its spread."""
    rises = (steps > 0).sum() > 1.38 * (steps < 0).sum() and (steps > 0).mean() > 0.3
    return bool(rises and steps.abs().median() < 0.7 * log.std())


def has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def flag(value: object) -> bool | None:
    return FLAGS.get(str(value).removesuffix(".0").casefold())
