"""The answer in words, from what `summary`, `rates`, `contrasts` and `compare` found."""

from cellgrow.analysis.contest import UNDECIDED
from cellgrow.analysis.contrasts import scope
from cellgrow.analysis.quantities import MEAN_SIZE
from cellgrow.figures.fit import Fit
from cellgrow.figures.study import Study
from cellgrow.figures.style import number
from cellgrow.reporting import answer_rates
from cellgrow.reporting.blocks import Finding
from cellgrow.reporting.prose import doubles, in_prose, quoted
from cellgrow.reporting.trust import Checks
from cellgrow.results.reader import about, grouping

_MOST_IN_HEADLINE = 3
MOST_IN_FINDINGS = 8
_LIMITS = "Ranges in brackets are 95% intervals."


def headline(study: Study, checks: Checks) -> str:
    """A line for each of the first contrasts and conditions. It says nothing that a check denies."""
    conditions, count = study.conditions[:_MOST_IN_HEADLINE], len(study.conditions)
    if study.is_growth:
        lines = [about(name, count, _growth(study, checks, name)) for name in conditions]
    else:
        lines = [f"The mean egg size is {_by_group(study, MEAN_SIZE, conditions)}."]
    lines[-1] += _others(count, _MOST_IN_HEADLINE)
    contrasts = _contrasts(study)[:_MOST_IN_HEADLINE]
    lines = contrasts + lines if study.is_growth else lines + contrasts
    from_rate_model = study.has_rates  # which has priors of its own
    if not from_rate_model and any(
        checks.found(name, "prior conflict", "prior weight") for name in conditions
    ):
        lines.append("The priors pull some estimates away from the data: see Trust.")
    if not checks.converged:
        lines.insert(0, "A fit has not converged, so do not rely on this.")
    return "\n".join(lines)


def findings(study: Study, checks: Checks) -> list[Finding]:
    """What the estimates say, at more length."""
    conditions, count = study.conditions[:MOST_IN_FINDINGS], len(study.conditions)
    ending = _LIMITS + _others(count, MOST_IN_FINDINGS)
    differences = []
    if len(study.labels) > 1:
        sentences = [*_contrasts(study)[_MOST_IN_HEADLINE:MOST_IN_FINDINGS], scope(study.design)]
        differences = [Finding("Differences" if count > 1 else "Replicates", sentences)]
    if not study.is_growth:
        spreads = f"The sd between eggs is {_by_group(study, 'sd of size (sigma)', conditions)}."
        return [*differences, Finding("Spread", [spreads, ending])]

    rates = [about(name, count, sentence) for name in conditions for sentence in _how_fast(study, name)]
    rates.append(f"Doubling is of size, and need not equal the cycle time. {ending}")
    effects = answer_rates.effects(study)[:MOST_IN_FINDINGS] if study.has_rates else []
    shapes = []
    if study.has_rates and not study.design.replicated:  # the headline has the first sentences
        for position, name in enumerate(conditions):
            rest = answer_rates.on_the_law(study, name)[1 if position < _MOST_IN_HEADLINE else 0 :]
            shapes += [about(name, count, sentence) for sentence in rest]
    control = [about(name, count, study.physiology.attrs["sentences"][name]) for name in conditions]
    return [
        *differences,
        Finding("How fast", rates),
        Finding("Which law", shapes + _contest(study, checks, conditions)),
        *([Finding("Covariates", effects)] if effects else []),
        Finding("Size control", control),
    ]


def _growth(study: Study, checks: Checks, condition: str) -> str:
    if not study.has_rates:
        rate = _law_rate(study.favoured_first(condition)[0], condition)
        return f"{_verdict(study, checks, condition)} {rate}".strip()
    return answer_rates.headline(study, condition)


def _how_fast(study: Study, condition: str) -> list[str]:
    if study.has_rates:
        return [answer_rates.how_fast(study, condition, condition in study.conditions[:_MOST_IN_HEADLINE])]
    fits = study.favoured_first(condition)
    return [_law_rate(fit, condition) for fit in (fits if len(study.conditions) == 1 else fits[:1])]


def _contest(study: Study, checks: Checks, conditions: list[str]) -> list[str]:
    if program := study.fits[0].program:
        return [f"The law is that of {program}, and was not tested against another."]
    if study.comparison is None:
        return [f"Only the {study.fits[0].name} law was fitted to whole cycles, so it had no rival."]
    sentences = []
    for name in conditions:
        sentence = study.comparison.attrs["contests"][name]
        if checks.evidence_is_wrong(name):
            sentence = f"Do not quote this evidence, for the reason under Trust: “{sentence}”"
        sentences.append(about(name, len(study.conditions), sentence))
    meaning = "elpd scores how well a law predicts events that it has not seen; ± is one standard error."
    if study.has_rates:
        meaning = f"This contest fits one curve to each whole cycle, with its lag or pause. {meaning}"
    return [*sentences, meaning]


def _verdict(study: Study, checks: Checks, condition: str) -> str:
    if study.comparison is None:
        return ""
    if checks.evidence_is_wrong(condition):
        return (
            "This analysis takes the noise as independent, which it is not, so it cannot say which law holds "
            "and its intervals may be too narrow."
        )
    verdict, gamma = (study.comparison.attrs[name].get(condition) for name in ("verdicts", "gamma"))
    fixed = [fit.name for fit in study.fits if not fit.law.shaped]
    contestants = fixed if len(fixed) > 1 else [fit.name for fit in study.fits]
    rivals = in_prose([law for law in contestants if law != verdict])
    if verdict == UNDECIDED:
        sentence = f"The data cannot decide between {rivals} growth"
    else:
        sentence = f"The data favour {verdict} over {rivals} growth"
    if gamma and len(gamma["excludes"]) > 1:
        return f"{sentence}, though neither shape is exact (gamma {number(gamma['estimate'], 2)})."
    if checks.found(condition, "residual trend"):
        return f"{sentence}, though even the better law misses part of its shape."
    return f"{sentence}."


def _law_rate(fit: Fit, condition: str) -> str:
    rate = quoted(fit.summary, condition, "growth rate")
    if fit.program:
        return (
            f"Under {fit.program} the rate k is {rate}."
            if rate
            else f"The tables have the estimates of {fit.program}."
        )
    which = "rate at birth" if fit.law.shaped else "rate"
    doubling = quoted(fit.summary, condition, "doubling time")
    return f"Under the {fit.name} law the {which} is {rate}, and {doubles(doubling)}."


def _by_group(study: Study, quantity: str, groups: list[str]) -> str:
    estimates = [quoted(study.fits[0].summary, group, quantity) for group in groups]
    if len(study.conditions) == 1:
        return estimates[0]
    return in_prose(
        [
            f"{size} where {grouping(study.tree)} is {group}"
            for size, group in zip(estimates, groups, strict=True)
        ]
    )


def _contrasts(study: Study) -> list[str]:
    return list(study.contrasts.attrs["sentences"].values()) if len(study.conditions) > 1 else []


def _others(count: int, shown: int) -> str:
    return f" The tables have {count - shown:,} more." if count > shown else ""
