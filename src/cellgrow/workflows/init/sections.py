"""The keys of one [data] section, for one kind of file."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from cellgrow.config import DataConfig
from cellgrow.errors import InputError
from cellgrow.lineages.cutting import PER_CYCLE
from cellgrow.readers.formats import WIDE, Format, Request, wide
from cellgrow.readers.refusals import NotTimeSeries
from cellgrow.readers.units import FRAME, parse_unit
from cellgrow.readers.values import words
from cellgrow.workflows.init import tracks
from cellgrow.workflows.init.grouping import add_from_paths, from_paths, label_columns
from cellgrow.workflows.init.kinds import Kind, inspect
from cellgrow.workflows.init.names import named
from cellgrow.workflows.init.roles import STRETCH, Choice, Roles


@dataclass
class Section:
    model: str
    files: list[str]
    choices: dict[str, Choice]
    units: dict[str, str] = field(default_factory=dict)  # of time and size, where the files state them
    edges: list[str] = field(default_factory=list)

    @property
    def unsettled(self) -> list[str]:
        return [key for key, choice in self.choices.items() if choice.value == "?"]

    def is_calibrated(self, key: str) -> bool:
        """Whether the files give this in a unit that converts, and not in frames or pixels."""
        unit = parse_unit(self.units.get(key, ""))
        return unit is not None and unit.kind not in (FRAME, "pixel")


def propose_section(kind: Kind) -> Section:
    section = _tracker_section(kind, kind.format) if kind.format else _plain_section(kind)
    tabs = {tuple(sheet.tab for sheet in book.sheets) for book in kind.books}
    if len(tabs) == 1 and len(shared := tabs.pop()) > 1:
        section.choices["sheet"] = Choice(list(shared), "These sheets are laid out alike.")
    for key in ("time", "size") if section.model == "growth" else ("size",):
        if not section.is_calibrated(key):
            source, unit = ("frames", "min") if key == "time" else ("pixels", "µm")
            if "area" in words(str(section.choices.get(key, Choice("", "")).value)):
                unit = "µm²"
            why = f"To convert {source}, multiply by:"
            section.choices[f"{key}_scale"] = Choice(
                None, why if section.units.get(key) else f"No unit is given. {why}", [1.0]
            )
            section.choices[f"{key}_unit"] = Choice(None, "", [unit])
    return section


def _tracker_section(kind: Kind, found: Format) -> Section:
    book = kind.books[0]
    data = DataConfig(edges=kind.edges or None)
    choices = {"format": Choice(found.name, f"Recognised: {found.title}. No columns need be named.")}
    section = Section("growth", kind.files, choices, edges=kind.edges)
    tracked = found.read(book.sheets[0], Request(data, Path(), file=Path(book.names[0]), files=kind.files))
    sheet = tracked.sheet
    sizes = sheet.take(tracked.sizes) if tracked.sizes else None
    varying = [name for name in tracked.sizes if sizes is not None and sizes[name].nunique() > 2]
    if not varying:
        why = (
            f"{tracked.sizes} never change, as after a spot detector."
            if tracked.sizes
            else "No column is a size."
        )
        choices["size"] = Choice("?", f"{why} Segment the cells, and export their areas or lengths.")
    elif found is not WIDE or varying != ["size"]:
        choices["size"] = Choice(varying[0], "The customary size.", varying[1:])
    for key, names in (("time", tracked.keys["time"]), ("size", varying)):
        section.units[key] = sheet.unit(sheet.find(names[0], key), key) if names else ""

    labels = [n for n in book.sheets[0].columns if named("condition", [n]) or named("replicate", [n])]
    labels = [name for name in labels if "group" not in words(name)]  # trackers group by film
    if found is WIDE:
        cells = sheet.take(labels=["cell", wide.TITLE]).drop_duplicates()[wide.TITLE].value_counts()
        if len(cells) > 1 and cells.min() > 1:
            choices["condition"] = Choice(wide.TITLE, "Each title stands above several cells.")
    elif labels:
        roles = inspect([(s, [0]) for book in kind.books for s in book.sheets], only=list(labels))
        label_columns(roles)
        choices |= roles.choices
    add_from_paths(choices, kind.origins, "condition", [])
    return section


def _plain_section(kind: Kind) -> Section:
    files, first = kind.files, kind.books[0].sheets[0]
    roles = inspect([(sheet, book.skipped) for book in kind.books for sheet in book.sheets])
    if not roles.numbers:
        raise InputError(
            f"{first.name}: no column holds measurements.", "Sizes must be plain numbers, one a row."
        )
    per_cycle = [name for name in roles.numbers if PER_CYCLE.search(str(name))]
    per_frame = [name for name in roles.numbers if name not in per_cycle]
    if len(per_cycle) > 1 and not roles.named("size", per_frame) and not roles.named("time", per_frame):
        raise NotTimeSeries(f"{files[0]} has one row per cell cycle, with columns such as {per_cycle[:3]}.")
    fixed = roles.named("size", [name for name in roles.free if roles.table[name].dtype.kind == "f"])
    if not roles.measurement("size") and fixed:
        roles.ask("size", f"{fixed[0]!r} hardly changes, so it is no measured size.", [])
    section = Section("growth", files, roles.choices)
    if not roles.measurement("time") and _is_egg_table(roles, files):
        section.model = "egg_area"
        _egg_roles(roles, kind)
    else:
        _growth_roles(roles)
        if len(files) > 1 and not {"cell", "track", "predecessor"} & set(roles.choices):
            roles.choices["cell"] = Choice(
                "{file}", "No column names the cell, so each file is one cell's lineage."
            )
        add_from_paths(roles.choices, kind.origins, "condition", roles.spare_text())
    for key in filter(roles.settled, ("time", "size")):
        name = roles.choices[key].value
        assert isinstance(name, str | int)
        section.units[key] = roles.units.get(name) or first.unit(first.find(name, key), key)
    return section


def _is_egg_table(roles: Roles, files: list[str]) -> bool:
    """No column of numbers is named as a time; is there anything else that could be one?"""
    others = [n for n in roles.numbers if n in roles.free and not roles.named("cell", [n])]
    others = [
        name for name in others if not roles.named("condition", [name]) + roles.named("replicate", [name])
    ]
    texts = [Path(files[0]).name, *roles.table.columns]
    mentions_eggs = any(re.search(r"\beggs?\b", words(text)) for text in texts)
    # Eggs may be numbered; but beside a steady count, sizes that run smoothly are a time series.
    steady = roles.steady_columns()
    if steady and any(roles.table[name].autocorr() > 0.6 for name in roles.numbers if name not in steady):
        return False
    untimed = len(others) <= (0 if roles.settled("size") else 1) and not roles.named("time", roles.free)
    return mentions_eggs or untimed


def _egg_roles(roles: Roles, kind: Kind) -> None:
    label_columns(roles, "group")
    if "size" not in roles.choices:
        sizes = [name for name in roles.numbers if not roles.named("cell", [name])] or roles.numbers
        if len(sizes) == 1:
            roles.claim("size", sizes, "The only column of measurements.")
        else:
            roles.ask("size", "No name says which column is the size.", sizes)
    groups = roles.named("condition", roles.free) or roles.spare_text()
    if len(groups) == 1:
        roles.claim("group", groups, "Its labels sort the rows into groups, each fitted by itself.")
    elif groups:
        roles.ask("group", "Several columns could be the group.", groups)
    elif len(kind.files) > 1 and not any(from_paths(kind.origins)):
        roles.choices["group"] = Choice(
            "{file}", "No column sorts the rows into groups, so each file is one."
        )
    add_from_paths(roles.choices, kind.origins, "group", [])


def _growth_roles(roles: Roles) -> None:
    if tracks.find_predecessors(roles):
        label_columns(roles)
        if "size" not in roles.choices:
            roles.size_by_shape([STRETCH])
        return
    if "time" not in roles.choices:
        if len(steady := roles.steady_columns()) == 1:
            roles.claim(
                "time", steady, "No name says so, but it alone rises by a fixed step from row to row."
            )
        else:
            question = 'No name says which column is the time. Sizes with no time need model = "egg_area".'
            roles.ask("time", question, steady or [name for name in roles.numbers if name in roles.free])
    if not roles.settled("time"):
        if "size" not in roles.choices:
            roles.ask("size", "No name says which column is the size.", roles.numbers)
        ids = [name for name in roles.labels if name in roles.free and roles.distinct[name] > 1]
        roles.choices["cell"] = Choice(None, "If there are several cells, name what tells them apart.", ids)
        return
    key = tracks.lineage_key(roles)
    if "size" not in roles.choices:
        roles.size_by_shape(key)
    if roles.settled("size") and roles.settled("cell") and "track" not in roles.choices:
        tracks.doubt_untracked_labels(roles, key)
    if roles.settled("size") and not {"event", "track"} & set(roles.choices):
        tracks.cutting_by_drops(roles, key)
