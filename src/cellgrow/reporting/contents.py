"""One config's chapter: the answer, then the evidence, then the methods."""

import pandas as pd

import cellgrow.figures as figures
from cellgrow.analysis.contrasts import BY_CONDITION
from cellgrow.analysis.reuse import reusing
from cellgrow.diagnostics.diagnose import diagnose
from cellgrow.engine.progress import progress
from cellgrow.figures.study import Study
from cellgrow.reporting import answer
from cellgrow.reporting.blocks import Block, Chapter, Finding, Section, Table, drawn
from cellgrow.reporting.methods import methods_section
from cellgrow.reporting.priors import prior_section, shrinkage_section
from cellgrow.reporting.trust import Checks
from cellgrow.results.reader import about

_TWO_COUNTS = (
    "“Events favouring” counts the events that a law predicts best of all those here. The count in the "
    "answer above is of a contest between two of them, so with three laws it is larger."
)


@reusing()
@progress("working out the answer")
def chapter_of(given: Study, most: int | None = None) -> Chapter:
    """`most` limits the conditions in the figures that have a tab for each."""
    reports = {fit: diagnose(fit.tree) for fit in given.fits}
    rows = pd.concat(
        [pd.DataFrame(found).assign(fit=fit.name) for fit, found in reports.items()], ignore_index=True
    )
    # A fit with draws that are not numbers, or never moved, has nothing to draw.
    study = Study(given.name, [fit for fit in given.fits if not reports[fit].attrs["broken"]])
    checks = Checks(study, rows)
    findings = [checks.finding(), Finding("Data", [" ".join(given.fits[0].provenance.notes)])]

    if not study.fits:
        headline, sections = "The fit failed, so it has no estimates.", [Section("Sampler", [_checks(rows)])]
    else:
        headline, findings = answer.headline(study, checks), answer.findings(study, checks) + findings
        sections = _growth(study, most) if study.is_growth else _eggs(study)
        sections += [_sampler(study, rows, most), methods_section(study)]
    sections = [section for section in sections if section.blocks]
    description = given.config.get("description") or ""
    return Chapter(given.title, given.simulated, headline, findings, sections, checks.converged, description)


def _eggs(study: Study) -> list[Section]:
    blocks = drawn(study, figures.egg_predictive, figures.egg_posterior)
    return [
        _conditions(study, "Groups"),
        Section("Fit", [*blocks, *_summary_tables(study), *_left_out(study)]),
        prior_section(study, None),
        shrinkage_section(study),
    ]


def _growth(study: Study, most: int | None) -> list[Section]:
    data = [*drawn(study, figures.tracks), *_left_out(study), *drawn(study, figures.event_browser)]
    estimates = (
        figures.condition_means,
        figures.event_estimates,
        figures.cell_means,
        figures.noise_level,
        figures.prior_and_posterior,
    )
    return [
        _conditions(study, "Conditions"),
        _rates(study),
        Section("Data and fits", data),
        _laws(study, most),
        _physiology(study, most),
        Section("Estimates", [*_summary_tables(study), *drawn(study, *estimates, most=most)]),
        prior_section(study, most),
    ]


def _conditions(study: Study, title: str) -> Section:
    if len(study.labels) < 2:
        return Section(title, [])
    by_condition, by_replicate = study.estimates
    blocks = drawn(study, figures.superplots, figures.contrast_ratios)
    if len(study.conditions) > 1:
        note = " ".join(study.contrasts.attrs["remarks"])
        blocks.append(Table("Contrasts, with 95% limits", study.contrasts, note, folded=True))
        for name, rows in study.contrasts.attrs["tables"].items():
            if name != BY_CONDITION:
                blocks.append(Table(name, pd.DataFrame(rows), folded=True))
    blocks.append(Table("Every quantity by condition, with 95% limits", by_condition, folded=True))
    if study.design.replicated:
        blocks.append(Table("Every quantity by replicate, with 95% limits", by_replicate, folded=True))
        blocks += drawn(study.tree, figures.power)
    return Section(title, blocks)


def _rates(study: Study) -> Section:
    if not study.has_rates:
        return Section("Growth rate", [])
    blocks = drawn(study, figures.rate_against_age, figures.rate_against_size, figures.rate_against_time)
    table = study.rates("condition")
    if study.design.replicated or len(study.conditions) > answer.MOST_IN_FINDINGS:
        count = len(study.conditions)
        blocks += [about(name, count, " ".join(said)) for name, said in table.attrs["sentences"].items()]
    note = "The exponent is 0 for linear and 1 for exponential growth. Errors are shares of the size."
    if table["quantity"].str.startswith("effect of ").any():
        note += " An effect is the change in rate, as a share of the mean, for one unit of its covariate."
    return Section(
        "Growth rate",
        [*blocks, Table("The rate model's estimates, with 95% limits", _tidy(study, table), note)],
    )


def _laws(study: Study, most: int | None) -> Section:
    charts = figures.rate_by_age, figures.residuals_by_age, figures.gamma_posterior, figures.event_comparison
    blocks = drawn(study, *charts, most=most)
    if (table := study.comparison) is not None:
        notes = list(table.attrs["remarks"])
        if len(study.fits) > 2:
            notes.append(_TWO_COUNTS)
        blocks.append(Table("Leave-one-event-out cross-validation", _tidy(study, table), " ".join(notes)))
    return Section("Which law", blocks)


def _physiology(study: Study, most: int | None) -> Section:
    table = study.physiology
    notes = " ".join(table.attrs["notes"])
    if table.empty:
        return Section("Physiology", [notes])
    charts = [figures.cycle_distributions, figures.size_control]
    if (study.data["mother"] >= 0).any():
        charts.append(figures.inheritance)
    named = table["quantity"].mask(
        table["kind"] == "between cells", "share between cells of " + table["quantity"]
    )
    rows = _tidy(study, table.drop(columns="kind").assign(quantity=named))
    return Section(
        "Physiology", [*drawn(study, *charts, most=most), Table("Cycles, with 95% limits", rows, notes)]
    )


def _sampler(study: Study, checks: pd.DataFrame, most: int | None) -> Section:
    charts = [figures.traces, figures.ranks]
    if study.is_growth:
        charts += [figures.parallel_coordinates, figures.funnels]
    return Section("Sampler", [_checks(checks), *drawn(study, *charts, most=most)])


def _checks(checks: pd.DataFrame) -> Table:
    rows = checks[["fit", "section", "check", "passed", "value", "limit", "worst", "advice"]]
    rows = rows.assign(**{name: rows[name].map("{:.5g}".format) for name in ("value", "limit")})
    failed = rows[(rows["section"] == "convergence") & ~rows["passed"]]
    return Table("Every check", rows.sort_values("passed", kind="stable"), folded=failed.empty)


def _summary_tables(study: Study) -> list[Block]:
    """Each of `summary`'s tables with all laws in it, apart from those that have sections of their own."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for fit in study.fits:
        tables = {"Estimates, with 95% limits": fit.summary, **fit.summary.attrs["tables"]}
        for title, rows in tables.items():
            frame = pd.DataFrame(rows).copy()
            if title not in ("Contrasts", "By replicate") and not (study.is_growth and "n" in frame):
                parts.setdefault(title, []).append(frame.assign(law=fit.name)[["law", *frame.columns]])
    return [
        Table(title, _tidy(study, pd.concat(frames, ignore_index=True)), folded=position > 0)
        for position, (title, frames) in enumerate(parts.items())
    ]


def _left_out(study: Study) -> list[Block]:
    rows = study.excluded
    if rows.empty:
        return []
    if not study.is_growth:
        return [Table("Left out", rows, folded=True)]
    counts = rows.groupby(["condition", "reason", "event"]).agg(rows=("time", "size"), start=("time", "min"))
    counts = counts.reset_index().rename(columns={"start": f"from time ({study.time_unit})"})
    return [
        Table("Rows left out, by event", _tidy(study, counts), f"{len(rows):,} rows in all.", folded=True)
    ]


def _tidy(study: Study, table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns="condition", errors="ignore") if len(study.labels) == 1 else table
