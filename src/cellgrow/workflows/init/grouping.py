"""Conditions and replicates, from columns and from the names of folders, files and sheets."""

import re

import numpy as np
import pandas as pd

from cellgrow.readers.origins import DAY_FOLDER, DAY_IN_NAME, Origin, split_day
from cellgrow.workflows.init.names import Name
from cellgrow.workflows.init.roles import Choice, Roles

_PLACE = re.compile(
    r"(?<![a-z])(pos(ition)?|xy|fov|field|gl|lane|chamber|trap|movie|scene|cell)[ _-]?\d+", re.I
)
_IS_REPLICATE = "Estimates then include the variation between replicates."


def label_columns(roles: Roles, key: str = "condition") -> list[Name]:
    """Claim the columns that are named as conditions or replicates, and return them."""
    few = [name for name in roles.labels if roles.distinct[name] > 1]
    if conditions := roles.named("condition", few) if key == "condition" else []:
        roles.claim("condition", conditions, "By its name. Each condition gets its own population.")
    repeats = roles.named("replicate", [name for name in few if not _follows_the_clock(roles, name)])
    if repeats:
        roles.claim("replicate", repeats, f"By its name. {_IS_REPLICATE}")
    return conditions + repeats


def _follows_the_clock(roles: Roles, name: Name) -> bool:
    """Whether each value takes over where the last stopped, as the days of one long film do."""
    if not roles.named("replicate", [name]) or not roles.settled("time"):
        return False
    time = roles.table[roles.choices["time"].value]
    spans = time.groupby(roles.table[name]).agg(["min", "max"]).sort_values("min")
    gaps = (spans["min"] - spans["max"].shift()).dropna()
    return time.nunique() > 1 and bool(
        gaps.between(0, 3 * np.median(np.diff(np.unique(time.dropna())))).all()
    )


def from_paths(origins: list[Origin]) -> tuple[list[str], list[str]]:
    """The placeholders that stand for conditions, and those that stand for replicates."""
    paths = list(dict.fromkeys(origin.path for origin in origins if origin.path))
    conditions: list[str] = []
    replicates: list[str] = []
    depths = {len(path.parts) for path in paths}
    if len(depths) > 1:
        conditions.append("{folder}")
    else:
        levels = {n: {path.parts[-1 - n] for path in paths} for n in range(min(min(depths) - 1, 9), 0, -1)}
        varying = {n: names for n, names in levels.items() if len(names) > 1}
        for n, names in varying.items():
            placeholder = f"{{folder{n}}}" if len(varying) > 1 or n > 1 else "{folder}"
            dated = _are_days(names)
            if not dated and all(map(_PLACE.search, names)):
                continue
            # In medium/day/file, a day need not look like a date; but words that recur are a second factor.
            unique = len(names) == len({path.parts[:-n] for path in paths})
            numbered = all(re.fullmatch(r"\d\d?|[A-Fa-f]", name) for name in names)
            is_day = dated or (bool(conditions) and not replicates and (unique or numbered))
            (replicates if is_day else conditions).append(placeholder)

    split = pd.DataFrame([split_day(path.stem) for path in paths], columns=["day", "rest"])
    if not replicates and split["day"].all() and split["day"].nunique() > 1:
        days = split.groupby("rest")["day"].nunique()
        if not conditions and len(days) > 1 and days.min() > 1 and not days.index.map(_is_numbered).all():
            conditions.append("{name}")
        # Files whose names differ in more than dates and numbers may be different conditions.
        if conditions or split["rest"].str.replace(r"[\W\d_]", "", regex=True).str.casefold().nunique() == 1:
            replicates.append("{day}")
    if len(tabs := {origin.tab for origin in origins}) > 1 and len(origins) > len(paths):
        if _are_days(tabs):
            replicates.append("{sheet}")
        elif not all(map(_PLACE.search, tabs)):
            conditions.append("{sheet}")
    return conditions, replicates


def _are_days(names: set[str]) -> bool:
    """Whether they are dates or numbered repeats, and differ in nothing else."""
    dated = all(DAY_IN_NAME.search(name) or DAY_FOLDER.fullmatch(name) for name in names)
    return dated and len({split_day(name)[1] for name in names if DAY_IN_NAME.search(name)}) <= 1


def _is_numbered(name: str) -> bool:
    return bool(_PLACE.search(name) or re.search(r"(^|[ _-])\d+$", name))


def add_from_paths(choices: dict[str, Choice], origins: list[Origin], key: str, spare: list[Name]) -> None:
    """Fill in the condition (or the eggs' group, as `key` says) and replicate, where no column has."""
    conditions, replicates = from_paths(origins)
    several = ["{file}"] if len({origin.path for origin in origins}) > 1 else []
    if key not in choices:
        why = "Each of these is taken as a condition; remove this to pool them."
        if not conditions:
            why = f"To compare, name a column, or {{folder}}, as {key}."
        choices[key] = Choice(one_or_list(conditions), why, [*spare, *several])
    if "replicate" not in choices and (replicates or several):
        why = f"These look like days or repeats. {_IS_REPLICATE}"
        if not replicates:
            why = "If the files come from different days, name what tells the days apart."
        choices["replicate"] = Choice(one_or_list(replicates), why, several)


def one_or_list(placeholders: list[str]) -> str | list[str] | None:
    return placeholders[0] if len(placeholders) == 1 else placeholders or None
