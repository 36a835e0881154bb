"""Which column is which, from names and from what the values do. Every choice comes with its reason."""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from cellgrow.tables.cutting import PER_CYCLE
from cellgrow.tables.values import FLAGS, split_unit

type Name = str | int

# For each role, patterns for the words of a column's name; an earlier pattern outranks a later one.
_NAMES = {
    "time": [
        r"\b(time|elapsed)\b(?! ?(point|step|index))|^(position )?t( (s|sec|min|h|hr))?$|^(minutes?|min|hours?|seconds?)$",
        r"\b(frames?|slice|time ?(point|step|index)|age)\b",
    ],
    "size": [r"\b(areas?|length|len|volume|vol|size|mass)\b", r"\b(major|long axis|feret|pole to pole)\b"],
    "parent": [r"\b(parent|mother)"],
    "condition": [
        r"\b(condition|strain|treatment|medium|media|food|diet|genotype|drug|dose|temperature|group)\b"
    ],
    "event": [r"\b(event|cycle|generation|gen)\b"],
    "place": [
        r"\b(movie|position|pos|fov|field|lane|channel|chamber|trap|well|experiment|replicate|file)\b(?! [xyzt]$)"
    ],
    "cell": [
        r"\b(cell|bacterium|lineage|colony|track|trajectory|particle)\b",
        r"\b(id|label|object|roi|egg|no)\b",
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
        self.labels = [
            n
            for n in self.free
            if (table[n].dtype.kind != "f" or (table[n].dropna() % 1 == 0).all())
            and self.distinct[n] <= 0.6 * len(table)
        ]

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

    def repeats(self, key: list[Name]) -> bool:
        """Whether a time occurs twice in rows that share the key."""
        pairs = pd.DataFrame({"track": self.tracks(key), "time": self.table[self.choices["time"].value]})
        labelled = self.table[key].notna().all(axis=1)
        return bool(pairs[labelled].dropna().duplicated().mean() > 0.01)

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
        """Choose condition, cell, and event or track and parent, by name. Returns what identifies a track."""
        varying = [name for name in self.labels if self.distinct[name] > 1]
        flags = self.flag_columns()
        parents = self.named("parent", [n for n in self.free if n not in self.named("division", flags)])
        ids = [name for name in varying if name not in self.named("division", flags)]
        key: list[Name] = []
        for parent in parents:
            values = self.table[parent].dropna().drop_duplicates()
            tracks = [
                n
                for n in self.named("cell", [n for n in ids if n != parent])
                if values.isin(self.table[n]).mean() >= 0.5
            ]
            tracks = [n for n in tracks if self.distinct[n] > self.distinct[parent] - 2]
            if tracks and len(values) > 1:
                track = max(tracks, key=lambda name: values.isin(self.table[name]).mean())
                self.claim("track", [track], "The parent ids are found in this column.")
                self.claim("parent", [parent], "By its name. Each tree's founder counts as one cell.")
                key = [track]
                break
        if conditions := self.named("condition", varying):
            self.claim("condition", conditions, "By its name. Each condition gets its own population.")
        if not key and (events := self.named("event", ids)):
            key = [max(events, key=lambda name: self.distinct[name])]
            self.claim("event", key, "By its name.", [name for name in events if name not in key])
        cells = self.named("place", ids)
        if "track" not in self.choices:
            own = sorted(
                self.named("cell", [n for n in ids if n not in cells]), key=lambda n: self.distinct[n]
            )
            cells += own[:1]
            for name in own[1:]:
                if self.repeats([*conditions, *cells, *key]):
                    if key:
                        cells.append(name)
                    else:
                        key = [name]
                        self.claim("event", key, "Each of these is one track within a larger family.")
        why = "By name."
        if self.repeats([*conditions, *cells, *key]):
            unused = [name for name in ids if name in self.free and name not in cells]
            fixes = [name for name in unused if not self.repeats([*conditions, *cells, *key, name])]
            if len(fixes) != 1:
                candidates = [[*cells, name] if cells else name for name in fixes or unused]
                self.ask(
                    "cell", "Times repeat, so some column or columns must tell the cells apart.", candidates
                )
                return [*conditions, *cells, *key]
            cells += fixes
            why = f"Without {fixes[0]!r}, the only column that tells them apart, rows would share a time."
        if cells:
            self.claim(
                "cell", cells, why + (" Ids need only be unique within it." * ("track" in self.choices))
            )
        return [*conditions, *cells, *key]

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


def _flag(value: object) -> bool | None:
    return FLAGS.get(str(value).removesuffix(".0").casefold())
