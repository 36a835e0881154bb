"""The `export` verb: a report's figures, tables and methods as files for a paper."""

import hashlib
import json
import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import pandas as pd
import vl_convert

from cellgrow.engine.executor import run_all
from cellgrow.engine.progress import progress
from cellgrow.errors import InputError
from cellgrow.figures.chart import file_name, heading, table_csv
from cellgrow.figures.study import Study, one_study, studies
from cellgrow.figures.svg import picture
from cellgrow.files import replacing, require_writable
from cellgrow.reporting.blocks import Bibliography, Chapter, Figure, Table
from cellgrow.reporting.contents import chapter_of
from cellgrow.results.findings import Findings
from cellgrow.results.store import Result

type Files = Iterator[tuple[str, str]]  # each one's name within the config's folder, and its text

_MANIFEST = ".cellgrow-export.json"
_WIDTHS = (50, 400)  # mm
_MOST_DPI = 1200
_SVG_SCALE = 72 / 96  # the converter takes a pixel for a point


def export(
    results: Result | Iterable[Result],
    out: str | os.PathLike[str] = "export",
    width: float | None = None,
    dpi: int = 300,
    force: bool = False,
) -> Findings:
    """Write every figure as SVG and PNG with its numbers as CSV, every table as CSV, and the methods.

    Parameters
    ----------
    results : paths or DataTrees
        Of one or more configs, each of which gets a folder in `out`.
    out : path
        The config's earlier export is replaced, but no file that was edited or put there since.
    width : float, optional
        Of every figure, in mm. By default 180, or 88 for a lone panel. Text is 7 pt at any width.
    dpi : int
        Of the PNG files; 0 writes none.
    force : bool
        Replace any file that is in the way.

    Returns
    -------
    Findings
        One row per `file` written, with its `config`.

    Examples
    --------
    >>> cellgrow.export(cellgrow.sample("cells.toml"), out="paper", width=88)
    """
    if width is not None and not _WIDTHS[0] <= width <= _WIDTHS[1]:
        raise InputError(
            f"A width of {width} mm is not between {_WIDTHS[0]} and {_WIDTHS[1]}.", "Journals use 88 and 180."
        )
    if not 0 <= dpi <= _MOST_DPI:
        raise InputError(
            f"dpi = {dpi} is not between 0 and {_MOST_DPI}.", "The SVG files suit any resolution."
        )
    waiting, rows, notes, names = studies(results), [], [], set[str]()
    require_writable(Path(out))
    while waiting:  # so that only one study's draws are in memory
        study = one_study(waiting.pop(0), None)
        folder, chapter = Path(out) / _unique(file_name(study.name), names), chapter_of(study)
        with progress("drawing the figures"):
            texts = dict(_files(study, chapter, width))
        written = _write(folder, texts, dpi, _owner(study), force)
        rows += [{"config": study.name, "file": str(folder / name)} for name in written]
        notes.append(f"Wrote {len(written):,} files to {folder}; its captions.txt describes the figures.")
        if not chapter.converged:
            notes.append(
                f"{study.name} has NOT CONVERGED, so do not rely on it. `cellgrow diagnose` says why."
            )
    return Findings.of(rows, notes)


def _files(study: Study, chapter: Chapter, width: float | None) -> Files:
    captions, names = [], set[str]()
    for figure in chapter.blocks(Figure):
        chart = figure.chart
        captions.append(f"{chart.__name__}: {chart.title}. {chart.reading}")
        yield f"figures/{chart.__name__}.csv", table_csv(figure.table)
        views = chart.views(figure.table)
        for tab, view in views.items():
            if not chapter.converged:
                view.note = f"NOT CONVERGED. {view.note}"
            name = _unique(file_name(chart.__name__, *(tab if len(views) > 1 else ())), names)
            yield f"figures/{name}.svg", picture(view, heading(tab), width)

    tables = {block.title: block.rows for block in chapter.blocks(Table)}
    if study.is_growth and chapter.blocks(Figure):
        tables["events"] = study.event_table
    for title, rows in tables.items():
        labelled = pd.DataFrame(rows).assign(simulated=study.simulated)
        labelled.attrs["units"] = rows.attrs.get("units", {})
        name = file_name(title.removesuffix(", with 95% limits").lower())
        yield f"tables/{_unique(name, names)}.csv", table_csv(labelled, exact=True)

    findings = [f"{finding.topic}: {' '.join(finding.sentences)}" for finding in chapter.findings]
    yield "answer.txt", _paragraphs([chapter.title, chapter.headline, *findings])
    yield "captions.txt", _paragraphs(captions)
    for section in chapter.sections:
        for bibliography in (block for block in section.blocks if isinstance(block, Bibliography)):
            paragraphs = [block for block in section.blocks if isinstance(block, str)]
            yield "methods.txt", _paragraphs([*paragraphs, "References", *bibliography.entries])
            yield "references.bib", bibliography.bibtex


def _paragraphs(texts: list[str]) -> str:
    return "\n\n".join(texts) + "\n"


def _unique(name: str, taken: set[str]) -> str:
    """Labels that differ only in case or punctuation would otherwise share a file."""
    numbered = (name if n == 1 else f"{name}_{n}" for n in range(1, len(taken) + 2))
    chosen = next(candidate for candidate in numbered if candidate.casefold() not in taken)
    taken.add(chosen.casefold())
    return chosen


def _owner(study: Study) -> str:
    """Tells apart two configs of one name: by where the config is, or else by what it reads."""
    source = study.tree.attrs.get("origin") or json.dumps(study.config["data"], sort_keys=True)
    return _digest(source.encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _write(folder: Path, texts: dict[str, str], dpi: int, owner: str, force: bool) -> list[str]:
    """Whatever is in the way is found before anything is written."""
    rasters = {
        name.removesuffix("svg") + "png": text
        for name, text in texts.items()
        if dpi and name.endswith(".svg")
    }
    names, ours = [*texts, *rasters], _untouched(folder, owner)
    if not force and (others := [name for name in names if name not in ours and (folder / name).exists()]):
        raise InputError(
            f"{folder / others[0]} was edited, or is not from an export of this config, so nothing was "
            "written there.",
            "Choose another folder, move the file away, or replace it with --force.",
        )
    try:
        with (
            progress(f"Writing {folder}", total=len(names)) as advance,
            closing(_contents(texts, rasters, dpi)) as contents,
        ):
            for name, content in contents:
                with replacing(folder / name) as unfinished:
                    unfinished.write_bytes(content)
                ours[name] = _digest(content)
                advance()
        for stale in set(ours) - set(names):
            (folder / stale).unlink()
            del ours[stale]
    finally:  # so that an interrupted export is known for this config's own
        with replacing(folder / _MANIFEST) as unfinished:
            unfinished.write_text(json.dumps({"owner": owner, "files": ours}, indent=1), "utf-8")
    return names


def _contents(texts: dict[str, str], rasters: dict[str, str], dpi: int) -> Generator[tuple[str, bytes]]:
    """Each file's name and bytes. The PNG files take most of the time, so they are drawn on every core."""
    for name, text in texts.items():
        # The byte order mark is what makes Excel read µ.
        yield name, text.encode("utf-8-sig" if name.endswith(".csv") else "utf-8", "replace")
    names, draw = list(rasters), partial(vl_convert.svg_to_png, scale=_SVG_SCALE, ppi=dpi)
    with closing(run_all(draw, rasters.values())) as drawn:
        for index, content in drawn:
            yield names[index], content


def _untouched(folder: Path, owner: str) -> dict[str, str]:
    """The files of this config's earlier export that are still as it wrote them, with their digests."""
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        listed = dict(manifest["files"]) if manifest["owner"] == owner else {}
    except (OSError, ValueError, KeyError, TypeError):
        return {}
    # Found by looking in the folder, so that a manifest cannot name a file outside it.
    present = {file.relative_to(folder).as_posix(): file for file in folder.rglob("*") if file.is_file()}
    return {
        name: digest
        for name, digest in listed.items()
        if name in present and _digest(present[name].read_bytes()) == digest
    }
