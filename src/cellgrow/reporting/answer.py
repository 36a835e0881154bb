"""The answer in words, from what `summary`, `compare` and `diagnose` found."""

import numpy as np
import pandas as pd

from cellgrow.analysis.compare import UNDECIDED
from cellgrow.lineages.reasons import counted
from cellgrow.reporting.methods import in_prose
from cellgrow.reporting.page import Finding, number
from cellgrow.reporting.study import Fit, Study
from cellgrow.results.reader import about

_MOST_IN_HEADLINE = 3
_MOST_IN_FINDINGS = 8


def headline(study: Study) -> str:
    conditions = study.conditions[:_MOST_IN_HEADLINE]
    if not study.is_growth:
        means = [
            f"{_estimate(study.fits[0], group, 'mean size (mu)')} in group {group}" for group in conditions
        ]
        return f"The mean egg size is {in_prose(means)}.{_others(study, _MOST_IN_HEADLINE)}"
    sentences = [
        about(
            condition,
            len(study.conditions),
            f"{_verdict(study, condition)} {_rate(_best(study, condition), condition)}".strip(),
        )
        for condition in conditions
    ]
    return "\n".join(sentences) + _others(study, _MOST_IN_HEADLINE)


def findings(study: Study) -> list[Finding]:
    """What the estimates say."""
    conditions, count = study.conditions[:_MOST_IN_FINDINGS], len(study.conditions)
    more = [_others(study, _MOST_IN_FINDINGS).strip()] * (count > _MOST_IN_FINDINGS)
    limits = "Ranges in brackets are 95% intervals."
    if not study.is_growth:
        fit = study.fits[0]
        spreads = [f"{_estimate(fit, group, 'sd of size (sigma)')} in group {group}" for group in conditions]
        found = [Finding("Spread", [f"The sd between eggs is {in_prose(spreads)}. {limits}", *more])]
        return found + _contrasts(fit, "mean size (mu)")

    if study.comparison is None:
        laws = [f"Only the {study.fits[0].name} law is here, so it was not tested against another."]
    else:
        laws = [about(name, count, study.comparison.attrs["sentences"][name]) for name in conditions]
        laws += ["elpd scores how well a law predicts events that it has not seen; ± is one standard error."]
    shown = study.fits if count == 1 else None
    rates = [
        about(name, count, _rate(fit, name)) for name in conditions for fit in shown or [_best(study, name)]
    ]
    rates += [f"Doubling is of size, from birth, and need not equal the cycle time. {limits}"]
    control = [about(name, count, study.physiology.attrs["sentences"][name]) for name in conditions]
    return [
        Finding("Which law", laws),
        Finding("How fast", rates + more),
        *_contrasts(_best(study, conditions[0]), "growth rate"),
        Finding("Size control", control),
    ]


def trust(study: Study, checks: pd.DataFrame) -> Finding:
    """From `diagnose`'s rows, with a column `fit` that names each one's law."""
    failed = checks[~checks["passed"]]
    gate, model = (failed[failed["section"] == section] for section in ("convergence", "model"))
    sentences = [
        f"{_the_fit(law).capitalize()} has NOT converged ({', '.join(rows['check'])}). "
        + rows["advice"].iloc[0]
        for law, rows in gate.groupby("fit", sort=False)
    ] or [f"The sampler passed every convergence check{' for every law' * (checks['fit'].nunique() > 1)}."]
    # That a rejected law misfits is no news, so only the laws behind the answer are spelled out.
    relied_on = {_best(study, condition).name for condition in study.conditions} if study.fits else set()
    doubts = model[model["fit"].isin(relied_on)]
    for row in doubts.head(_MOST_IN_FINDINGS).itertuples():
        advice = row.advice
        if study.is_growth and any(fit.law.shaped for fit in study.fits):
            advice = advice.partition(' Add "flexible"')[0]
        where = f" ({row.worst})" * (row.worst not in advice)
        sentences.append(f"{row.check.capitalize()} in {_the_fit(row.fit)}{where}. {advice}")
    if rest := len(model) - min(len(doubts), _MOST_IN_FINDINGS):
        passed = "The law behind the answer passed every model check. " * doubts.empty
        sentences.append(f"{passed}The table of checks, under Sampler, has {counted(rest, 'more finding')}.")
    elif not len(failed):
        sentences[0] += " No check of the model found fault."
    return Finding("Trust", sentences, warning=bool(len(gate) + len(doubts)))


def what_was_read(study: Study) -> Finding:
    return Finding("Data", [" ".join(study.fits[0].provenance.notes)])


def _the_fit(law: str) -> str:
    return f"the {law} fit" if law else "the fit"


def _others(study: Study, shown: int) -> str:
    left = len(study.conditions) - shown
    return f" The tables have {left:,} more." * (left > 0)


def _best(study: Study, condition: str) -> Fit:
    """The law that the data favour; if they cannot tell, the fixed law that predicts best."""
    if study.comparison is None:
        return study.fits[0]
    ranked = study.comparison.loc[study.comparison["condition"] == condition, "law"].tolist()
    verdict = study.comparison.attrs["verdicts"][condition]
    return min(study.fits, key=lambda fit: (fit.name != verdict, fit.law.shaped, ranked.index(fit.name)))


def _verdict(study: Study, condition: str) -> str:
    if study.comparison is None:
        return ""
    verdict, gamma = (
        study.comparison.attrs["verdicts"][condition],
        study.comparison.attrs["gamma"].get(condition),
    )
    fixed = [fit.name for fit in study.fits if not fit.law.shaped]
    rivals = in_prose(
        [law for law in (fixed if len(fixed) > 1 else [f.name for f in study.fits]) if law != verdict]
    )
    sentence = (
        f"The data cannot decide between {rivals} growth"
        if verdict == UNDECIDED
        else f"The data favour {verdict} over {rivals} growth"
    )
    if gamma and len(gamma["excludes"]) > 1:
        sentence += f", though neither shape is exact (gamma {number(gamma['estimate'], 2)})"
    return f"{sentence}."


def _rate(fit: Fit, condition: str) -> str:
    rate, doubling = (_estimate(fit, condition, quantity) for quantity in ("growth rate", "doubling time"))
    ending = f"size doubles in {doubling}" if doubling else "the cells may never double in size"
    return f"Under the {fit.name} law the rate{' at birth' * fit.law.shaped} is {rate}, and {ending}."


def _estimate(fit: Fit, condition: str, quantity: str) -> str:
    table = fit.summary
    row = table[(table.iloc[:, 0] == condition) & (table["quantity"] == quantity)].iloc[0]
    return interval(row["estimate"], row["low"], row["high"], row["unit"]) if np.isfinite(row["high"]) else ""


def interval(estimate: float, low: float, high: float, unit: str) -> str:
    """With the digits that the interval's width earns: "0.00594 per min (0.00561 to 0.00630)"."""
    places = max(1 - int(np.floor(np.log10((high - low) or abs(estimate) or 1))), 0)
    middle, start, end = (
        (f"{x:,.{places}f}" if places < 9 else f"{x:.3e}").replace("-", "−") for x in (estimate, low, high)
    )
    unit = f"per {unit[2:]}" if unit.startswith("1/") else unit
    return f"{middle} {unit}".strip() + f" ({start} to {end})"


def _contrasts(fit: Fit, quantity: str) -> list[Finding]:
    rows = [row for row in fit.summary.attrs["tables"].get("Contrasts", []) if row["quantity"] == quantity]
    sentences = [
        f"{row['contrast']}: {interval(row['estimate'], row['low'], row['high'], row['unit'])}"
        for row in rows[:_MOST_IN_FINDINGS]
    ]
    lead = f"In {quantity}" + f", under the {fit.name} law" * bool(fit.name)
    return [Finding("Differences", [f"{lead}:", *sentences])] if rows else []
