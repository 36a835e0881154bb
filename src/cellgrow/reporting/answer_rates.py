"""The part of the answer that comes from the rate model."""

import numpy as np

from cellgrow.analysis.rate_features import drift_of, non_growers
from cellgrow.analysis.rate_words import Observed, other_sentences
from cellgrow.analysis.reuse import reused
from cellgrow.figures.study import Study
from cellgrow.reporting.prose import doubles, interval, quoted
from cellgrow.results.rates import read_rates
from cellgrow.results.reader import about, fitted_conditions

_NOTABLE_SHARE = 0.02  # of events that do not grow; fewer hardly move the mean


def headline(study: Study, condition: str) -> str:
    sentences = [
        _mean_rate(study, condition),
        *on_the_law(study, condition)[:1],
        *_cautions(study, condition)[0][:1],
    ]
    return " ".join(filter(None, sentences))


def how_fast(study: Study, condition: str, is_in_headline: bool) -> str:
    """What the headline leaves unsaid of the rate."""
    rates, (serious, slight) = study.rates("condition"), _cautions(study, condition)
    found = {
        "Cells gain {}.": quoted(rates, condition, "speed"),
        "A cycle lasts {}.": quoted(study.estimates[0], condition, "cycle time"),
        "Cycles' rates vary with a CV of {}.": quoted(rates, condition, "rate cv"),
    }
    sentences = [sentence.format(value) for sentence, value in found.items() if value]
    if is_in_headline:
        return " ".join([*sentences, *serious[1:], *slight])
    return " ".join([_mean_rate(study, condition), *sentences, *serious, *slight])


def on_the_law(study: Study, condition: str) -> list[str]:
    """The sentences on the shape of growth: the condition's, then any of its replicates'."""
    serious, slight = _cautions(study, condition)
    return [
        each
        for each in study.rates("condition").attrs["sentences"][condition]
        if each not in serious + slight
    ]


def effects(study: Study) -> list[str]:
    table = study.rates("condition")
    rows = table[table["quantity"].str.startswith("effect of ")]
    return [
        about(
            row.condition,
            len(study.conditions),
            f"The {row.quantity} is {interval(row.estimate, row.low, row.high, '')} of the mean rate, per "
            "unit or level.",
        )
        for row in rows.itertuples()
    ]


def _mean_rate(study: Study, condition: str) -> str:
    table = study.rates("condition")
    rows = table[(table["condition"] == condition) & (table["quantity"] == "mean rate")]
    if rows.empty:
        return ""
    estimate, low, high, unit = rows[["estimate", "low", "high", "unit"]].iloc[0]
    doubling = ""
    if low > 0:
        doubling = interval(np.log(2) / estimate, np.log(2) / high, np.log(2) / low, study.time_unit)
    return f"The mean growth rate is {interval(estimate, low, high, unit)}, and {doubles(doubling)}."


@reused
def _cautions(study: Study, condition: str) -> tuple[list[str], list[str]]:
    """On a change during the experiment, or cells that do not grow: where the mean misleads, and the rest."""
    positions, units = study.choose(condition).units, fitted_conditions(study.tree)
    serious: list[str] = []
    slight: list[str] = []
    for position in positions:
        rates, seen = read_rates(units[position]), Observed.of(units[position])
        if not rates.draws:
            continue
        place = f"In {study.design.units[position].replicate}: " if len(positions) > 1 else ""
        changed = len(rates.trend.positions) and drift_of(rates.trend, seen.time)
        resting = non_growers(rates.cycle_rate[:, np.isfinite(rates.cycle_rate[0])]).mean()
        kind = serious if changed or resting >= _NOTABLE_SHARE else slight
        kind += [place + sentence for sentence in other_sentences(rates, seen)]
    return serious, slight
