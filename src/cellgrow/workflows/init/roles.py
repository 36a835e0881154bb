"""Which column is which, from names and from what the values do. Every choice comes with its reason."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellgrow.lineages.cutting import PER_CYCLE
from cellgrow.readers.values import FLAGS, split_unit

type Name = str | int

# A label's name ends with what it labels: "cell id" is one, and "cell width" is not.
_LABEL = r"\b({})s?( ?(id|no|nr|num|number|index|idx|name|label|type))*$"
# For each role, patterns for the words of a column's name; an earlier pattern outranks a later one.
_NAMES = {
    "time": [
        r"^(time|t|position t)( (s|sec|min|h|hr))?$|^(min|minutes|hours|seconds)$",
        r"\b(time|elapsed)\b(?! ?(point|step|index))",
        r"\b(frames?|slice|image number|time ?(point|step|index))\b",
        r"\bage\b",
    ],
    "size": [
        r"^(cell )?(areas?|length|len|volume|vol|size|mass)( (um|px|fl)( [23])?)?$",
        r"\b(areas?|length|len|volume|vol|size|(?<!of )mass)\b",
        r"\b(major|long axis|feret|pole to pole)\b",
    ],
    "parent": [r"\b(parent|mother)"],
    "condition": [
        _LABEL.format("condition|strain|treatment|medium|media|food|diet|genotype|drug|dose|group")
    ],
    "event": [_LABEL.format("event|cycle|generation|gen")],
    "place": [_LABEL.format("movie|position|pos|fov|field|lane|channel|chamber|trap|well|replicate|file")],
    "cell": [
        _LABEL.format("cell|bacterium|lineage|colony|track|trajectory|particle") + "|^track objects label",
        _LABEL.format("id|label|object|roi|egg|no"),
    ],
    "division": [r"\b(div|divi\w+|birth|born|flag)\b"],
}
_HALVED = np.log(0.8)


@dataclass(frozen=True)
class Choice:
    value: object  # "?" if it could not be settled; None if it is optional and left unset
    why: str
    others: list = field(default_factory=list)


def words(name: Name) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", split_unit(str(name))[0])
    return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


class Roles:
    """Fills `choices`, [data] key by key, for a table of numbers (floats) and text (anything else)."""

    def __init__(self, table: pd.DataFrame, origin: np.ndarray, units: dict[Name, str]) -> None:
        self.table, self.origin, self.units = table, origin, units
        self.choices: dict[str, Choice] = {}
        self.distinct = table.nunique()
        self.free: list[Name] = [name for name in table.columns if self.distinct[name] > 0]
        self.numbers = [n for n in self.free if table[n].dtype.kind == "f" and self.distinct[n] > 2]
        repeated = [name for name in self.free if self.distinct[name] <= 0.6 * len(table)]
        self.labels = [n for n in repeated if self.distinct[n] <= 12 or not _has_fractions(table[n])]

    def named(self, role: str, among: list[Name]) -> list[Name]:
        """The unclaimed columns whose names best suit a role."""
        for pattern in _NAMES[role]:
            if found := [name for name in among if name in self.free and re.search(pattern, words(name))]:
                return found
        return []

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
        labelled = self.table[key].notna().all(axis=1)
        return bool(pairs[labelled].dropna().duplicated().mean() > share)

    def size_by_shape(self, key: list[Name]) -> None:
        """A size is positive, and grows in small steps; where it falls, it falls far."""
        table, carries_on = self.ordered(key)
        logs = {n: np.log(table[n].where(table[n] > 0)) for n in self.numbers if n in self.free}
        logs = {name: log for name, log in logs.items() if log.notna().mean() > 0.9}
        steps = {name: log.diff()[carries_on] for name, log in logs.items()}
        found = [
            n for n in logs if (steps[n] > 0).mean() > 0.58 and steps[n].abs().median() < 0.7 * logs[n].std()
        ]
        found = [name for name in found if (steps[name] < _HALVED).any()] or found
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
            self.ask("size", "No name says which column is the size.", found or list(logs))
            return
        why = "No name says so, but it grows steadily along each track."
        if totals:
            why += " The other column that does is this one times a third, as a total intensity is."
        self.claim("size", sizes, why, list(dict.fromkeys(totals)))

    def lineage_key(self) -> list[Name]:
        """Choose condition, cell, and event or track and parent. Returns what identifies a track."""
        flags = self.named("division", self.flag_columns())
        ids = [name for name in self.labels if self.distinct[name] > 1 and name not in flags]
        key = self._track(ids, [name for name in self.free if name not in flags])
        if conditions := self.named("condition", ids):
            self.claim("condition", conditions, "By its name. Each condition gets its own population.")
        if not key and (events := self.named("event", ids)):
            key = [max(events, key=self.distinct.get)]
            self.claim("event", key, "By its name.", [name for name in events if name not in key])
        places = self.named("place", ids)
        own = [] if "track" in self.choices else self.named("cell", [n for n in ids if n not in places])
        # An id that never repeats is no track, and trying the config will say so.
        own = own or [
            n
            for n in self.free
            if not key and self.distinct[n] == len(self.table) and re.search(_NAMES["cell"][0], words(n))
        ]
        own.sort(key=self.distinct.get)
        cells = own[:1]
        if not (own or "track" in self.choices) or self.repeats([*conditions, *cells, *key], 0):
            cells = [*places, *cells]
        for finer in own[1:]:
            if self.repeats([*conditions, *cells, *key]) and key:
                cells.append(finer)
            elif self.repeats([*conditions, *cells, *key]):
                key = [finer]
                self.claim("event", key, "Each of these is one track within a larger family.")
        why = "Track ids start again with each of these." if "track" in self.choices else "By its name."
        if self.repeats([*conditions, *cells, *key]):
            unused = [name for name in ids if name in self.free and name not in cells]
            fixes = [name for name in unused if not self.repeats([*conditions, *cells, *key, name])]
            if len(fixes) != 1:
                candidates = [[*cells, name] if cells else name for name in fixes or unused]
                self.ask("cell", "Times repeat, so some columns must tell the cells apart.", candidates)
                return [*conditions, *cells, *key]
            cells += fixes
            why = f"Times repeat, and only {fixes[0]!r} tells those rows apart."
        if cells:
            self.claim("cell", cells, why)
        return [*conditions, *cells, *key]

    def _track(self, ids: list[Name], among: list[Name]) -> list[Name]:
        """Choose a parent column by its name, and the track column as the one that its values point into."""
        for parent in self.named("parent", among):
            values = self.table[parent].dropna().drop_duplicates()
            tracks = [name for name in ids if name != parent and self.named("cell", [name])]
            found = {name: values.isin(self.table[name]).mean() for name in tracks}
            track = max(found, key=lambda name: (found[name], -self.distinct[name]), default=None)
            if track is not None and found[track] >= 0.5 and not _has_fractions(values):
                self.claim("track", [track], "The parent ids are found in this column.")
                self.claim("parent", [parent], "By its name. Each tree's founder counts as one cell.")
                return [track]
        return []

    def doubt_untracked_labels(self, key: list[Name]) -> None:
        """Segmentation numbers its objects afresh in each frame. Along such a label, size leaps about."""
        if not any(re.search(_NAMES["cell"][1], words(name)) for name in key[-1:]):
            return
        table, carries_on = self.ordered(key)
        size = table[self.choices["size"].value]
        if size.diff()[carries_on].abs().median() > 0.7 * size.std():
            question = f"Size leaps about along {key[-1]!r}, which may not follow a cell from frame to frame."
            self.ask(
                "cell", question, [self.choices["cell"].value, *(n for n in self.labels if n in self.free)]
            )

    def flag_columns(self) -> list[Name]:
        few = [name for name in self.free if 0 < self.distinct[name] <= 2]
        return [n for n in few if all(_flag(value) is not None for value in self.table[n].dropna().unique())]

    def cutting_by_drops(self, key: list[Name]) -> None:
        """Find a flag that is set, or a label that changes, just where size drops."""
        table, carries_on = self.ordered(key)
        size = table[self.choices["size"].value]
        drops = (np.log(size.where(size > 0)).diff() < _HALVED).to_numpy() & carries_on

        def agreement(marks: np.ndarray) -> float:
            marks = marks & carries_on
            return float((marks & drops).sum() / max(marks.sum(), drops.sum(), 1))

        flags = self.flag_columns()
        scores = {}
        for name in flags:
            marks = table[name].map(_flag, na_action="ignore").eq(True).to_numpy()
            scores["division", name] = max(agreement(marks), agreement(np.roll(marks, 1)))
        for name in self.labels:
            if name in self.free and name not in flags:
                scores["event", name] = agreement(np.diff(pd.factorize(table[name])[0], prepend=-2) != 0)
        best = max(scores, key=lambda option: scores[option], default=None)
        if best and scores[best] > 0.5:
            does = "is set" if best[0] == "division" else "changes"
            self.claim(best[0], [best[1]], f"It {does} where size drops ({scores[best]:.0%} agreement).")
        elif named := self.named("division", flags):
            self.claim("division", named[:1], "By its name.", named[1:])
        else:
            self.choices["event"] = Choice(
                None, "No column marks the cycles, so tracks are cut where size drops."
            )

    def spare_text(self) -> list[Name]:
        """Unclaimed columns of a few repeated words: perhaps groups."""
        few = [name for name in self.labels if name in self.free and 1 < self.distinct[name] <= 20]
        return [
            name for name in few if self.table[name].dtype.kind != "f" and name not in self.flag_columns()
        ]


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def _flag(value: object) -> bool | None:
    return FLAGS.get(str(value).removesuffix(".0").casefold())
