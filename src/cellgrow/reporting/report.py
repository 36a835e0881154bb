"""The `report` verb: for each config the answer, then the evidence, then the methods."""

import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

import cellgrow.figures as figures
from cellgrow.diagnostics.diagnose import diagnose
from cellgrow.reporting import answer
from cellgrow.reporting.before import prior_section, shrinkage_section
from cellgrow.reporting.methods import methods_section
from cellgrow.reporting.page import Block, Chapter, Section, Table, page_path, shown, tabulated, write_page
from cellgrow.reporting.study import Study, one_study, studies
from cellgrow.results.store import Result

type File = str | os.PathLike[str]


def report(
    results: Result | Iterable[Result], out: File = "report.html", calibrations: File | Iterable[File] = ()
) -> Path:
    """Write one self-contained page. `calibrations` are files that `calibrate` wrote."""
    page_path(out)
    runs = [calibrations] if isinstance(calibrations, str | os.PathLike) else list(calibrations)
    calibrated = [
        Section(Path(run).stem, [shown("Ranks of the truth", figures.calibration_ranks, run)]) for run in runs
    ]
    waiting, chapters = studies(results), []
    while waiting:  # so that only one study's draws are in memory
        chapters.append(_chapter(one_study(waiting.pop(0), None)))
    title = f"{chapters[0].title}: cellgrow report" if len(chapters) == 1 else "cellgrow report"
    if calibrated:
        about = "Do fits of data simulated from a model recover the values that were put in?"
        chapters.append(Chapter("Calibration", True, about, sections=calibrated))
    return write_page(title, chapters, out)


def _chapter(given: Study) -> Chapter:
    checks = pd.concat([diagnose(fit.tree).assign(fit=fit.name) for fit in given.fits], ignore_index=True)
    converged = bool(checks.loc[checks["section"] == "convergence", "passed"].all())
    # A fit with draws that are not numbers, or never moved, has no model checks and nothing to draw.
    judged = set(checks.loc[checks["section"] == "model", "fit"])
    study = Study(given.name, [fit for fit in given.fits if fit.name in judged])
    always = [answer.trust(study, checks), answer.what_was_read(given)]
    if not study.fits:
        sections = [Section("Sampler", [_check_table(checks)])]
        return Chapter(
            given.name, given.simulated, "The fit failed, so it has no estimates.", always, sections, False
        )

    if study.is_growth:
        sections = [_data(study), _laws(study), _estimates(study), _physiology(study), prior_section(study)]
    else:
        sections = [_eggs(study), prior_section(study), shrinkage_section(study)]
    sections += [_sampler(study, checks), methods_section(study)]
    headline = "A fit has not converged, so do not rely on this. " * (not converged) + answer.headline(study)
    return Chapter(
        study.name, study.simulated, headline, answer.findings(study) + always, sections, converged
    )


def _eggs(study: Study) -> Section:
    blocks: list[Block] = [
        shown("The eggs, and what the fit predicts", figures.egg_predictive, study),
        shown("The exact posterior, and Stan's draws", figures.egg_posterior, study),
    ]
    return Section("Fit", [*blocks, *_summary_tables(study), *_left_out(study)])


def _data(study: Study) -> Section:
    blocks: list[Block] = [shown("The tracks", figures.tracks, study), *_left_out(study)]
    return Section("Data and fits", [*blocks, shown("Event browser", figures.event_browser, study)])


def _laws(study: Study) -> Section:
    blocks: list[Block] = [
        shown("Growth rate against cell age", figures.rate_by_age, study),
        shown("Residuals against cell age", figures.residuals_by_age, study),
    ]
    if any(fit.law.shaped for fit in study.fits):
        blocks.append(shown("The shape of growth, gamma", figures.gamma_posterior, study))
    if (table := study.comparison) is not None:
        said = tuple(table.attrs["sentences"].values())
        notes = " ".join(note for note in table.attrs["notes"] if not note.endswith(said))
        blocks.append(shown("Which law predicts each event", figures.event_comparison, study))
        blocks.append(tabulated("Leave-one-event-out cross-validation", _tidy(study, table), notes))
    return Section("Which law", blocks)


def _estimates(study: Study) -> Section:
    blocks = [shown("The conditions", figures.condition_means, study)] if len(study.conditions) > 1 else []
    blocks += [
        shown("Every event's size and rate", figures.event_estimates, study),
        shown("The cells' means", figures.cell_means, study),
        shown("The noise", figures.noise_level, study),
        shown("Prior against posterior", figures.prior_and_posterior, study),
    ]
    return Section("Estimates", [*_summary_tables(study), *blocks])


def _physiology(study: Study) -> Section:
    table, blocks = study.physiology, []
    notes = " ".join(table.attrs["notes"])
    if table.empty:
        return Section("Physiology", [notes])
    blocks.append(shown("Complete cycles", figures.cycle_distributions, study))
    blocks.append(shown("Size control", figures.size_control, study))
    if (study.data["mother"] >= 0).any():
        blocks.append(shown("Mothers and daughters", figures.inheritance, study))
    named = table["quantity"].mask(
        table["kind"] == "between cells", "share between cells of " + table["quantity"]
    )
    rows = _tidy(study, table.drop(columns="kind").assign(quantity=named))
    return Section("Physiology", [*blocks, tabulated("Cycles, with 95% limits", rows, notes)])


def _sampler(study: Study, checks: pd.DataFrame) -> Section:
    blocks = [shown("Traces", figures.traces, study), shown("Ranks", figures.ranks, study)]
    if study.is_growth:
        blocks.append(shown("Parallel coordinates", figures.parallel_coordinates, study))
        blocks.append(shown("Parameters against their scales", figures.funnels, study))
    return Section("Sampler", [_check_table(checks), *blocks])


def _check_table(checks: pd.DataFrame) -> Table:
    rows = checks[["fit", "section", "check", "passed", "value", "limit", "worst", "advice"]]
    rows = rows.assign(**{name: rows[name].map("{:.5g}".format) for name in ("value", "limit")})
    failed = rows[(rows["section"] == "convergence") & ~rows["passed"]]
    return tabulated("Every check", rows.sort_values("passed", kind="stable"), folded=failed.empty)


def _summary_tables(study: Study) -> list[Table]:
    """Each of `summary`'s tables with all laws in it, apart from physiology, which has its own section."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for fit in study.fits:
        for title, rows in {"Estimates, with 95% limits": fit.summary, **fit.summary.attrs["tables"]}.items():
            frame = pd.DataFrame(rows).copy()
            if "n" not in frame or not study.is_growth:
                parts.setdefault(title, []).append(frame.assign(law=fit.name)[["law", *frame.columns]])
    note = "Rates in different units cannot be compared by their numbers." * (
        study.is_growth and len(study.by_rate_unit()) > 1
    )
    return [
        tabulated(title, _tidy(study, pd.concat(frames, ignore_index=True)), note * (i == 0), folded=i > 0)
        for i, (title, frames) in enumerate(parts.items())
    ]


def _left_out(study: Study) -> list[Table]:
    rows = study.tree["excluded"].to_dataset().to_dataframe()
    if rows.empty:
        return []
    if not study.is_growth:
        return [tabulated("Left out", rows.rename(columns={"row_group": "group"}), folded=True)]
    rows = rows.rename(columns=lambda name: name.removeprefix("row_"))
    counts = rows.groupby(["condition", "reason", "event"]).agg(rows=("time", "size"), start=("time", "min"))
    counts = counts.reset_index().rename(columns={"start": f"from time ({study.time_unit})"})
    return [tabulated(f"The {len(rows):,} rows left out, by event", _tidy(study, counts), folded=True)]


def _tidy(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=["condition"] * (len(study.conditions) == 1), errors="ignore")
