"""The `prior` and `shrinkage` verbs, which need no fit; the report has the same sections."""

import os
from collections.abc import Callable

import pandas as pd

from cellgrow.config import Config, ConfigLike, load_config
from cellgrow.errors import InputError
from cellgrow.reporting import eggs, priors
from cellgrow.reporting.page import Chapter, Section, Table, number, page_path, shown, tabulated, write_page
from cellgrow.reporting.study import Fit, Study

type Out = str | os.PathLike[str] | None


def prior(config: ConfigLike, out: Out = None, table: pd.DataFrame | None = None) -> pd.DataFrame:
    """The share of impossible values that a config's priors imply; with `out`, also a page of figures."""
    study = _unfitted(load_config(config), table, out)
    shares = priors.impossible_shares(study)
    return _finished(shares, [_worst(shares)], study, prior_section, out)


def shrinkage(config: ConfigLike, out: Out = None, table: pd.DataFrame | None = None) -> pd.DataFrame:
    """The largest egg group's posterior means and sds, against the number of eggs, under two pairs of priors.

    The broad priors are the config's, and the sharp ones are made from them. With `out`, also a page.
    """
    config = load_config(config)
    if config.model != "egg_area":
        raise InputError(
            f"{config.where}: shrinkage is for the egg-area model, and this is a growth config.",
            "For growth, `cellgrow prior` shows the priors, and `cellgrow diagnose` how much they matter.",
        )
    study = _unfitted(config, table, out)
    found = eggs.shrink(study, None)
    notes = [_pull(study, found)]
    notes += [f"The {name} priors: {eggs.spelled(pair)}." for name, pair in found.priors.items()]
    return _finished(found.table(), notes, study, shrinkage_section, out)


def prior_section(study: Study) -> Section:
    shares = priors.impossible_shares(study)
    percent = shares.assign(share=shares["share"].map("{:.2%}".format))
    if study.is_growth:
        figures = [
            shown("Growth that the priors predict", priors.prior_curves, study),
            shown("Each parameter against its scale, under the priors", priors.prior_funnels, study),
        ]
    else:
        figures = [
            shown("Prior densities", eggs.egg_priors, study),
            shown("Eggs that the priors predict", eggs.egg_prior_predictive, study),
        ]
    tables = [tabulated("Share of impossible values", percent, folded=True), _priors_used(study)]
    return Section("Priors", [*figures, _worst(shares), *tables])


def shrinkage_section(study: Study) -> Section:
    found = eggs.shrink(study, None)
    blocks = [
        shown("Two pairs of priors", eggs.shrinkage_priors, study),
        shown("The posterior against the number of eggs", eggs.shrinkage, study),
    ]
    table = tabulated(f"Posterior means and sds ({study.size_unit})", found.table(), folded=True)
    return Section("Priors against data", [*blocks, _pull(study, found), table])


def _unfitted(config: Config, table: pd.DataFrame | None, out: Out) -> Study:
    from cellgrow.workflows.jobs import before_fitting, plan_jobs  # a report has no use for the engine

    if out is not None:
        page_path(out)
    return Study(config.name, [Fit(before_fitting(job)) for job in plan_jobs(config, table)])


def _finished(
    frame: pd.DataFrame, notes: list[str], study: Study, build: Callable[[Study], Section], out: Out
) -> pd.DataFrame:
    frame.attrs["notes"] = notes + ["The data are simulated."] * study.simulated
    if out is not None:
        section = build(study)
        blocks = [block for block in section.blocks if block != notes[0]]
        chapter = Chapter(study.name, study.simulated, notes[0], sections=[Section(section.title, blocks)])
        frame.attrs["notes"].append(f"The figures are in {write_page(study.name, [chapter], out)}.")
    return frame


def _worst(shares: pd.DataFrame) -> str:
    most = shares[shares["values"] == priors.NEGATIVE].groupby("quantity", sort=False)["share"].max()
    listed = ", ".join(f"{share:.2%} for {name}" for name, share in most.items())
    bound = "up to " * (len(shares) > 3)
    return f"Under the priors alone, the share of values that are zero or negative is {bound}{listed}."


def _pull(study: Study, found: eggs.Shrinkage) -> str:
    count = len(found.sizes)
    broad, sharp = (
        "mu {} ± {} and sigma {} ± {}".format(
            *(number(x) for name in ("mu", "sigma") for x in found.grids[strength, count].moments(name))
        )
        for strength in found.priors
    )
    return (
        f"With all {count:,} eggs of group {found.group}, the broad priors give {broad}, "
        f"and the sharp ones {sharp} ({study.size_unit}; posterior mean ± sd)."
    )


def _priors_used(study: Study) -> Table:
    rows = [
        {"condition": condition * (len(study.conditions) > 1 and study.is_growth), "parameter": name}
        | {"law": fit.name or "prior", "prior": text}
        for fit in study.fits
        for condition, spelled in fit.provenance.priors.items()
        for name, text in spelled.items()
    ]
    wide = pd.DataFrame(rows).pivot_table("prior", ["condition", "parameter"], "law", "first", sort=False)
    note = "Spelled as in Stan, in the data's units, and cut off at the ends of each parameter's range."
    return tabulated("The priors as used", wide.reset_index(), note, folded=True)
