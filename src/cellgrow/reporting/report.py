"""The `report` verb: one page, with a chapter for each config."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cellgrow.figures as figures
from cellgrow.figures.chart import MOST_TABS
from cellgrow.figures.study import Study, one_study, studies
from cellgrow.reporting.blocks import Chapter, Section, drawn
from cellgrow.reporting.contents import chapter_of
from cellgrow.reporting.page import page_path, write_page
from cellgrow.reporting.prose import in_prose
from cellgrow.results.store import Result

type File = str | os.PathLike[str]

_SETTINGS = ("noise", "noise_scale", "population", "program")


@dataclass(frozen=True)
class _Analysis:
    """A chapter, with what sets it apart from other analyses of the same data."""

    chapter: Chapter
    sources: frozenset[str]
    settings: dict[str, Any]
    has_rates: bool
    is_growth: bool

    @property
    def rank(self) -> tuple[bool, ...]:
        """The lower, the more there is to trust and to learn."""
        chapter = self.chapter
        return not chapter.converged, chapter.simulated, chapter.in_doubt, not self.has_rates


def report(
    results: Result | Iterable[Result],
    out: File = "report.html",
    calibrations: File | Iterable[File] = (),
    force: bool = False,
) -> Path:
    """Write one self-contained page: for each config the answer, the evidence and the methods.

    Parameters
    ----------
    results : paths or DataTrees
        Of one or more configs. The analysis with the fewest doubts comes first.
    out : path
        An earlier page of cellgrow's is replaced, and no other file.
    calibrations : paths, optional
        Files that `calibrate` wrote.
    force : bool
        Replace a page that cellgrow did not write.

    Returns
    -------
    Path
        The page.

    Examples
    --------
    >>> cellgrow.report(cellgrow.sample("cells.toml"), out="cells.html")
    """
    page_path(out, force)
    runs = [calibrations] if isinstance(calibrations, str | os.PathLike) else list(calibrations)
    calibrated = [Section(Path(run).stem, drawn(run, figures.calibration_ranks)) for run in runs]
    waiting, analyses = studies(results), []
    while waiting:  # so that only one study's draws are in memory
        analyses.append(_analysis(one_study(waiting.pop(0), None)))
    analyses.sort(key=lambda analysis: analysis.rank)
    chapters = [replace(analysis.chapter, advice=_advice(analysis, analyses)) for analysis in analyses]
    title = f"{chapters[0].title}: cellgrow report" if len(chapters) == 1 else "cellgrow report"
    if calibrated:
        about = "Do fits of data simulated from a model recover the values that were put in?"
        chapters.append(Chapter("Calibration", True, about, sections=calibrated))
    return write_page(title, chapters, out, force)


def _analysis(study: Study) -> _Analysis:
    config = study.config
    settings = {name: config.get("growth", {}).get(name) for name in _SETTINGS}
    settings |= {name: config.get(name) for name in ("priors", "quality", "data")}
    sources = frozenset(study.fits[0].provenance.sources.values())
    return _Analysis(chapter_of(study, MOST_TABS), sources, settings, study.has_rates, study.is_growth)


def _advice(analysis: _Analysis, ranked: list[_Analysis]) -> str:
    """Where several analyses read the same files: how they differ, and which to quote."""
    alike = [
        each for each in ranked if (each.sources, each.is_growth) == (analysis.sources, analysis.is_growth)
    ]
    if not analysis.sources or len(alike) < 2:
        return ""
    best = alike[0]
    if analysis is best:
        clearly = best.rank < alike[1].rank and best.chapter.converged and not best.chapter.in_doubt
        return f"Of the {len(alike)} analyses of these data, quote this one." if clearly else ""
    differences = [
        f"{name} = {str(value).lower()}" if name in _SETTINGS else f"other settings under [{name}]"
        for name, value in analysis.settings.items()
        if value != best.settings[name]
    ]
    how = f", with {in_prose(differences)}" if differences else ""
    return f"The same data as “{best.chapter.title}”{how}."
