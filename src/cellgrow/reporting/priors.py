"""The `prior` and `shrinkage` verbs, which need no fit; the report has the same sections."""

import os
import re

import numpy as np
import pandas as pd
from scipy import special

import cellgrow.figures as figures
from cellgrow.analysis.reuse import reused, reusing
from cellgrow.config import Config, ConfigLike, load_config
from cellgrow.errors import InputError
from cellgrow.figures.chart import MOST_TABS
from cellgrow.figures.egg_shrinkage import Shrinkage, shrink
from cellgrow.figures.eggs import priors_of, spelled
from cellgrow.figures.fit import Fit
from cellgrow.figures.priors import prior_sizes
from cellgrow.figures.study import Study
from cellgrow.figures.style import evenly, number
from cellgrow.reporting.blocks import Block, Chapter, Section, Table, drawn
from cellgrow.reporting.page import page_path, write_page
from cellgrow.results.findings import Findings
from cellgrow.workflows.jobs import before_fitting, plan_jobs

type Out = str | os.PathLike[str] | None

_NEGATIVE = "zero or negative"
_NEMATODE_EGG = (np.pi * 1**2, np.pi * 50**2)  # µm²: from a bacterium to a tenth of a worm across
_ROWS = 1000
_GOLDEN = (5**0.5 - 1) / 2  # pairs two sets of quantiles into an even lattice


@reusing()
def prior(
    config: ConfigLike, out: Out = None, table: pd.DataFrame | None = None, force: bool = False
) -> Findings:
    """The share of impossible values that a config's priors imply. Nothing is fitted.

    Parameters
    ----------
    config : path, dict or Config
    out : path, optional
        A page of the priors' figures to write.
    table : DataFrame, optional
        Stands in for the config's files.
    force : bool
        Replace a page at `out` that cellgrow did not write.

    Returns
    -------
    Findings
        One row per quantity, with the `share` of its prior that is zero or negative.

    Examples
    --------
    >>> cellgrow.prior("cells.toml", out="priors.html")
    """
    study = _unfitted(load_config(config), table, out, force)
    shares = impossible_shares(study)
    notes = [_worst(shares), *_labelled(study)]
    if out is not None:
        notes.append(_write(study, prior_section(study, MOST_TABS), notes[0], out, force))
    return Findings.of(shares, notes)


def shrinkage(
    config: ConfigLike, out: Out = None, table: pd.DataFrame | None = None, force: bool = False
) -> Findings:
    """The largest egg group's exact posterior against the number of eggs, under two pairs of priors.

    Parameters
    ----------
    config : path, dict or Config
        Of the egg-area model. Its priors are the broad pair, and the sharp pair is made from them.
    out, table, force
        As for `prior`.

    Returns
    -------
    Findings
        The posterior means and sds of mu and sigma, by `priors` and number of `eggs`.

    Examples
    --------
    >>> cellgrow.shrinkage("eggs.toml").query("eggs == 10")
    """
    config = load_config(config)
    if config.model != "egg_area":
        raise InputError(
            f"{config.where}: shrinkage is for the egg-area model, and this is a growth config.",
            "For growth, `cellgrow prior` shows the priors, and `cellgrow diagnose` how much they matter.",
        )
    study = _unfitted(config, table, out, force)
    found = shrink(study)
    notes = [
        _in_words(study, found),
        *(f"The {name} priors: {spelled(pair)}." for name, pair in found.priors.items()),
    ]
    notes += _labelled(study)
    if out is not None:
        notes.append(_write(study, shrinkage_section(study), notes[0], out, force))
    return Findings.of(found.table(), notes)


def prior_section(study: Study, most: int | None) -> Section:
    if program := study.fits[0].program:
        return Section("Priors", [f"The priors are those written in {program}, so they are not drawn here."])
    if study.is_growth:
        blocks = drawn(study, figures.prior_curves, figures.prior_funnels, most=most)
    else:
        blocks = drawn(study, figures.egg_priors, figures.egg_prior_predictive)
    shares = impossible_shares(study)
    tables = [Table("Share of impossible values", shares, folded=True), _priors_used(study)]
    return Section("Priors", [*blocks, _worst(shares), *tables])


def shrinkage_section(study: Study) -> Section:
    found = shrink(study)
    blocks: list[Block] = [
        *drawn(study, figures.shrinkage_priors, figures.shrinkage),
        _in_words(study, found),
    ]
    table = Table(f"Posterior means and sds ({study.size_unit})", found.table(), folded=True)
    return Section("Priors against data", [*blocks, table])


@reused
def impossible_shares(study: Study) -> pd.DataFrame:
    """The priors' share of values that are not above zero: by quadrature for eggs, from draws for growth."""
    if not study.is_growth:
        return _egg_shares(study)
    rows, data = [], study.data
    for fit in study.fits:
        a0, k = (fit.draws(name, group="prior") for name in ("a0", "k"))
        for unit, label in enumerate(study.labels):
            seen = np.flatnonzero(data["event_condition"][data["obs_event"]] == unit)
            seen, events = seen[evenly(len(seen), _ROWS)], study.events_of(unit)
            curves, sigma = prior_sizes(study, fit, seen), fit.draws("sigma", unit, "prior")
            sigma = sigma[:, data["obs_event"][seen]] if sigma.ndim > 1 else sigma[:, None]
            shares = {"k": k[:, events] <= 0, "a0": a0[:, events] <= 0, "size": special.ndtr(-curves / sigma)}
            rows += [
                (fit.name, label, name, _NEGATIVE, float(x.mean()), len(x)) for name, x in shares.items()
            ]
    return pd.DataFrame(rows, columns=["law", "condition", "quantity", "values", "share", "draws"])


def _egg_shares(study: Study) -> pd.DataFrame:
    priors = priors_of(study)
    shares = (np.arange(200_000) + 0.5) / 200_000
    mu, sigma = priors["mu"].quantile(shares), priors["sigma"].quantile(shares * _GOLDEN * len(shares) % 1)

    def below(size: float) -> float:
        return float(special.ndtr((size - mu) / sigma).mean())

    rows = [("mu", _NEGATIVE, float(np.mean(mu <= 0))), ("size", _NEGATIVE, below(0))]
    if study.size_unit == "µm²":
        least, most = _NEMATODE_EGG
        rows.append(("size", "under 2 or over 100 µm across", below(least) + 1 - below(most)))
    return pd.DataFrame(rows, columns=["quantity", "values", "share"])


def _unfitted(config: Config, table: pd.DataFrame | None, out: Out, force: bool) -> Study:
    if out is not None:
        page_path(out, force)
    return Study(config.name, [Fit(before_fitting(job)) for job in plan_jobs(config, table)])


def _labelled(study: Study) -> list[str]:
    return ["The data are simulated."] if study.simulated else []


def _write(study: Study, section: Section, headline: str, out: str | os.PathLike[str], force: bool) -> str:
    blocks = [block for block in section.blocks if not isinstance(block, str) or block != headline]
    chapter = Chapter(study.title, study.simulated, headline, sections=[Section(section.title, blocks)])
    return f"The figures are in {write_page(study.title, [chapter], out, force)}."


def _worst(shares: pd.DataFrame) -> str:
    negative = shares[shares["values"] == _NEGATIVE]
    most = negative.groupby("quantity", sort=False)["share"].max()
    listed = ", ".join(f"{share:.2%} for {name}" for name, share in most.items())
    bound = "up to " if len(negative) > len(most) else ""
    return f"Under the priors alone, the share of values that are zero or negative is {bound}{listed}."


def _in_words(study: Study, found: Shrinkage) -> str:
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


def _rounded(prior: str) -> str:
    return re.sub(r"\d+\.\d{6,}(e[+-]?\d+)?", lambda digits: f"{float(digits[0]):.5g}", prior)


def _priors_used(study: Study) -> Table:
    named = study.is_growth and len(study.labels) > 1
    rows = [
        {
            "condition": unit if named else "",
            "parameter": name,
            "law": fit.name or "prior",
            "prior": _rounded(text),
        }
        for fit in study.fits
        for unit, texts in fit.provenance.priors.items()
        for name, text in texts.items()
    ]
    wide = pd.DataFrame(rows).pivot_table("prior", ["condition", "parameter"], "law", "first", sort=False)
    note = "Spelled as in Stan, in the data's units, and cut off at the ends of each parameter's range."
    return Table("The priors as used", wide.reset_index(), note, folded=True)
