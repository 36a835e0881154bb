"""`cellgrow init`: a commented config for a set of files, tried on them before it is written."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from cellgrow.config import load_config
from cellgrow.engine.progress import progress
from cellgrow.errors import InputError
from cellgrow.files import replacing
from cellgrow.lineages import load_eggs, load_tracks
from cellgrow.readers.files import find_files, short_labels
from cellgrow.readers.origins import file_origins, split_day
from cellgrow.readers.refusals import DifferentScales, Implausible, NotTimeSeries
from cellgrow.readers.units import conversion
from cellgrow.readers.values import natural_key
from cellgrow.workflows.init.grouping import from_paths, one_or_list
from cellgrow.workflows.init.kinds import Kind, sort_files
from cellgrow.workflows.init.roles import UNSET, Choice
from cellgrow.workflows.init.sections import Section, propose_section
from cellgrow.workflows.init.toml_text import comment, relative, render

type PathLikes = str | PathLike[str] | Iterable[str | PathLike[str]]

_SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm", ".xls", ".ods"}


@progress("reading the data")
def init(paths: PathLikes, out: str | PathLike[str] | None = None, force: bool = False) -> Path:
    """Write a config for some data files, with the reason for each choice in a comment.

    The config is tried on the files first. A key that cannot be settled, or whose tracks do not look like
    growth, is written as "?" with the reason, and the config is refused until that is replaced.

    Parameters
    ----------
    paths
        A file, folder or pattern, or several.
    out
        Where to write the config; `cellgrow.toml` by default.
    force
        Replace a file that is already there.

    Returns
    -------
    Path
        The config.

    Examples
    --------
    >>> cellgrow.check(cellgrow.init("tracks/"))
    """
    target = Path(out or "cellgrow.toml")
    if target.suffix.lower() != ".toml" or target.is_dir():
        raise InputError(f"{target}: not a name for a config.", "Give a file name that ends in .toml.")
    if target.exists() and not force:
        raise InputError(
            f"{target} already exists.", "Choose another name with --out, or replace it with --force."
        )
    notes: list[str] = []
    sections = _sections(sort_files(_expand(paths), notes), notes)
    verdict = _try(sections)
    home = target.resolve().parent
    for section in sections:
        section.choices["path"] = Choice(relative(section.files, home), "Relative to this file.")
        if section.edges:
            why = "TrackMate's links. A spot with two onward links divides."
            section.choices["edges"] = Choice(relative(section.edges, home), why)
    text = render(sections[0].model, [section.choices for section in sections])
    with replacing(target) as partial:
        partial.write_text(comment("\n".join([verdict, *notes])) + "\n" + text, "utf-8")
    return target


def _expand(paths: PathLikes) -> list[str]:
    names = []
    for path in map(Path, [paths] if isinstance(paths, str | PathLike) else paths):
        if path.is_dir():
            inside = [p for p in path.rglob("[!.~]*") if p.is_file() and _may_hold_data(p)]
            names += sorted(map(str, inside), key=natural_key)
        else:
            names.append(str(path))
    if not names:
        raise InputError("No table was given, or found in the folder.", "Name CSV, text or Excel files.")
    return find_files(names, Path())


def _may_hold_data(path: Path) -> bool:
    if path.suffix.lower() == ".xml" and os.access(path, os.R_OK):
        with path.open("rb") as file:
            return b"<TrackMate" in file.read(1000)
    return path.suffix.lower() in _SUFFIXES or re.fullmatch(r".*clist.*\.mat", path.name, re.I) is not None


def _sections(kinds: list[Kind], notes: list[str]) -> list[Section]:
    """A section for each kind of file that holds data. Folders often hold notes and summaries too."""
    sections, failures = [], []
    for kind in kinds:
        try:
            sections.append(propose_section(kind))
        except InputError as error:
            if kind.format:
                raise
            failures.append((kind.files, error))
    if not sections:
        raise failures[0][1]
    left = [(files, error.problem) for files, error in failures]
    if any(section.model == "growth" and "time" not in section.unsettled for section in sections):
        beside_tracker = any("format" in section.choices for section in sections)
        for section in list(sections):
            doubtful = "format" not in section.choices and beside_tracker and section.unsettled
            if section.model != "growth" or "time" in section.unsettled or doubtful:
                sections.remove(section)
                left.append((section.files, "No sizes over time were found there."))
    elif len({section.model for section in sections}) > 1:
        left += [(s.files, "No sizes were found there.") for s in sections if s.model == "growth"]
        sections = [section for section in sections if section.model != "growth"]
    for files, why in left:
        more = f" and {len(files) - 1} more like it" if len(files) > 1 else ""
        notes.append(f"Not used: {files[0]}{more}. {why}")
    if len(sections) > 1:
        _label_blocks(sections)
        _ask_for_units(sections)
    return sections


def _label_blocks(sections: list[Section]) -> None:
    """Conditions and replicates must be told across all the blocks, and not only within each."""
    files = [name for section in sections for name in section.files]
    conditions, replicates = from_paths(list(file_origins(files, Path()).values()))
    key = "condition" if sections[0].model == "growth" else "group"
    names = short_labels([Path(section.files[0]).absolute() for section in sections], stems=True)
    for section, name in zip(sections, names, strict=True):
        for role, found in ((key, conditions), ("replicate", replicates)):
            current = section.choices.get(role, UNSET)
            if found and (current.value is None or "{" in str(current.value)):
                found = [placeholder.replace("{folder}", "{folder1}") for placeholder in found]
                section.choices[role] = Choice(one_or_list(found), "From the files' paths.")
        if section.choices.get(key, UNSET).value is None and not replicates:
            section.choices.pop(key, None)
            if section.choices.get("replicate", UNSET).value == "{day}":
                name = re.sub(r" +(?=\))", "", split_day(name)[1])
            section.choices[f"{key}_name"] = Choice(name, "Blocks that are given the same name are pooled.")


def _ask_for_units(sections: list[Section]) -> None:
    """Tables of different layouts can be compared only in units that are known."""
    for key in ("time", "size") if sections[0].model == "growth" else ("size",):
        known = next((section.units[key] for section in sections if section.is_calibrated(key)), "")
        for section in sections:
            if not known or conversion(section.units.get(key, ""), known) is None:
                _ask_for_scale(section, key, known, "The blocks need a common unit.")


def _ask_for_scale(section: Section, key: str, unit: str, why: str) -> None:
    section.choices[f"{key}_scale"] = Choice("?", f"{why} Give what {key} must be multiplied by, or 1.")
    section.choices[f"{key}_unit"] = Choice(unit or "?", "The unit after that.")


def _try(sections: list[Section]) -> str:
    """Read the files as proposed, and say how that went. What proves wrong is marked "?"."""
    if not any(section.unsettled for section in sections):
        try:
            return "Proposed by `cellgrow init`. With these settings:\n" + "\n".join(_describe(sections))
        except NotTimeSeries:
            raise
        except DifferentScales as error:
            _split_by_scale(sections, error)
        except Implausible as error:
            _withdraw(sections, error)
        except InputError as error:
            return f"Not ready: with these settings the data are refused.\n{error}"
    unsettled = dict.fromkeys(key for section in sections for key in section.unsettled)
    return f'Not ready: replace the "?" given for {" and ".join(unsettled)}, then run `cellgrow check`.'


def _describe(sections: list[Section]) -> list[str]:
    blocks = [
        {key: choice.value for key, choice in section.choices.items()}
        | {"path": section.files, "edges": section.edges or None}
        for section in sections
    ]
    config = load_config({"model": sections[0].model, "data": blocks if len(blocks) > 1 else blocks[0]})
    return (load_tracks(config) if config.model == "growth" else load_eggs(config)).describe()


def _withdraw(sections: list[Section], error: Implausible) -> None:
    for section in sections:
        if len(sections) > 1:
            try:
                _describe([section])
                continue
            except Implausible as own:
                error = own
            except InputError:
                continue
        key = "size" if "format" in section.choices and error.key != "time_format" else error.key
        tried = section.choices.get(key, UNSET)
        others = [value for value in (tried.value, *tried.others) if value is not None]
        section.choices[key] = Choice("?", f"{error.problem} {error.remedy}", others)


def _split_by_scale(sections: list[Section], error: DifferentScales) -> None:
    """Put the files whose unit differs in a block of their own, and ask for the scales that are not known."""
    for section in list(sections):
        odd = [name for name in section.files if Path(os.path.abspath(name)) in error.files]  # noqa: PTH100
        if not odd:
            continue
        halves = [section]
        if len(odd) < len(section.files):
            halves.append(replace(section, files=odd, choices=dict(section.choices)))
            section.files = [name for name in section.files if name not in odd]
            sections.insert(sections.index(section) + 1, halves[1])
        # The first file's unit is the one that is known here; the others' is what differs.
        known = section.units[error.key] if section.is_calibrated(error.key) else ""
        for half in halves[-1:] if known else halves:
            _ask_for_scale(half, error.key, known, error.problem)
