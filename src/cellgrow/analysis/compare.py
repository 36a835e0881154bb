"""The `compare` verb: which law predicts a left-out event best, and whether the data can tell."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr

from cellgrow.analysis.contest import LEAST_LEAD, UNDECIDED, Entry, contest, doubts, joined, ranking
from cellgrow.analysis.loo import pointwise_loo
from cellgrow.analysis.quantities import gamma
from cellgrow.analysis.rates import growth_in_words
from cellgrow.engine.progress import progress
from cellgrow.errors import InputError
from cellgrow.results.findings import Findings
from cellgrow.results.reader import (
    about,
    cautions,
    design,
    fitted_conditions,
    is_simulated,
    one_result,
    open_results,
    provenance,
    result_name,
)
from cellgrow.results.store import Result

_GAMMA_OF = {"linear": 0, "exponential": 1}
_CLOSE_GAMMA = 0.3
_AS_ONE_CURVE = "With one curve for the whole cycle,"
_GAMMA_IS_BENT = (
    "gamma fits one curve to the whole cycle, so a lag after birth or a dip before division moves it far. "
    "The exponent is of the body of the cycle."
)
_METHOD = (
    "elpd is the log probability of each event when it is left out of the fit, summed; higher is better. "
    f"A lead counts if it exceeds {LEAST_LEAD} and its 95% interval excludes zero."
)


@progress("comparing the laws")
def compare(results: Result | Iterable[Result]) -> Findings:
    """Which growth law the data support, by leaving out one event at a time.

    Parameters
    ----------
    results : paths or DataTrees
        Two or more results for the same rows, or what `sample` returns.

    Returns
    -------
    Findings
        One row per condition and result, the best first. By condition, `attrs["verdicts"]` holds the law
        that predicts best or "undecided", `attrs["sentences"]` the answer in words, `attrs["contests"]` the
        part of it that is about these results, and `attrs["gamma"]` a flexible fit's estimate, low, high and
        the laws that it `excludes`.

    Examples
    --------
    >>> cellgrow.compare(cellgrow.sample("cells.toml")).attrs["verdicts"]
    {'all': 'exponential'}
    """
    trees, left_out = _comparable(
        [one_result(tree, "growth law to compare") for tree in open_results(results)]
    )
    layout = design(trees[0])  # the rows are the same, so the first result's names serve for all
    by_result = [_entries(tree, name) for tree, name in zip(trees, _names(trees), strict=True)]
    by_unit = dict(zip(layout.units, map(list, zip(*by_result, strict=True)), strict=True))
    gammas = _gammas(trees, layout.conditions)
    shapes = next(filter(None, map(growth_in_words, trees)), {})

    rows, by_replicate, verdicts, contests, sentences, warnings = [], [], {}, {}, {}, []
    for name in layout.conditions:
        units = layout.of(name)
        entries = [joined(list(parts)) for parts in zip(*(by_unit[unit] for unit in units), strict=True)]
        rows += [{"condition": name} | row for row in ranking(entries)]
        verdict, sentence = contest(entries)
        if len(units) > 1:
            own = {unit.replicate: contest(by_unit[unit]) for unit in units}
            by_replicate += [{"condition": name, "replicate": day, "verdict": own[day][0]} for day in own]
            verdict, sentence = _over_replicates(verdict, sentence, [found for found, _ in own.values()])
        if name in gammas and name not in shapes:
            sentence += f"; {_gamma_in_words(**gammas[name])}"
        verdicts[name], contests[name] = verdict, f"{sentence}."
        sentences[name] = contests[name]
        if name in shapes:
            on_the_law, *details = shapes[name]
            sentences[name] = f"{on_the_law} {_AS_ONE_CURVE} {sentence[0].lower()}{sentence[1:]}."
            warnings += [about(name, len(layout.conditions), detail) for detail in details]
        warnings += [about(name, len(layout.conditions), doubt) for doubt in doubts(entries)]

    first = cautions(*trees) + left_out
    answers = [about(name, len(sentences), text) for name, text in sentences.items()]
    if gammas and shapes:
        warnings.append(_GAMMA_IS_BENT)
    if not gammas and not shapes and set(verdicts.values()) != {UNDECIDED}:
        warnings.append('The better law may still be wrong. To test that, add "flexible" to [growth] laws.')
    gamma_rows = [
        {"condition": name} | row | {"excludes": ", ".join(row["excludes"])} for name, row in gammas.items()
    ]
    return Findings.of(
        rows,
        [*first, *answers, *warnings, _METHOD],
        {"gamma (0 is linear, 1 exponential), with 95% limits": gamma_rows, "By replicate": by_replicate},
        verdicts=verdicts,
        sentences=sentences,
        remarks=list(dict.fromkeys([*first, *warnings, _METHOD])),
        simulated=is_simulated(*trees),
        contests=contests,
        gamma=gammas,
    )


def _comparable(trees: list[xr.DataTree]) -> tuple[list[xr.DataTree], list[str]]:
    """The results that can be compared, and why any other cannot."""
    usable = [tree for tree in trees if "log_likelihood" in tree.children]
    left_out = [
        f"{result_name(tree)} is left out: its program gives no log likelihood for each event."
        for tree in trees
        if "log_likelihood" not in tree.children
    ]
    if left_out and len(usable) < 2:
        problem = " ".join([*left_out, "That leaves nothing to compare."])
        raise InputError(
            problem, "Compare results of the built-in laws, or read each with `cellgrow summary`."
        )
    _refuse_unlike(usable)
    return usable, left_out


def _entries(tree: xr.DataTree, name: str) -> list[Entry]:
    """One for each unit."""
    loo, runs = pointwise_loo(tree), provenance(tree).runs
    if not np.isfinite(loo["elpd"]).all():
        problem = f"{result_name(tree)} has log likelihoods that are not finite."
        raise InputError(problem, "Check it with `cellgrow diagnose`, and fit it again.")
    errors = {label: abs(tried[-1].level_error or 0) for label, tried in runs.items() if tried}
    return [
        Entry(name, _law(tree), _settings(tree), loo.iloc[unit.events], errors.get(unit.name, 0))
        for unit in fitted_conditions(tree)
    ]


def _over_replicates(verdict: str, sentence: str, own_verdicts: list[str]) -> tuple[str, str]:
    """The verdict on all events together, checked against each replicate's own."""
    count, wins = len(own_verdicts), Counter(found for found in own_verdicts if found != UNDECIDED)
    holds = wins.pop(verdict, 0)
    others = "".join(f"; {law} wins in {n} of {count} replicates" for law, n in wins.items())
    if verdict == UNDECIDED:
        return verdict, sentence + others
    sentence += f", which holds in {holds} of {count} replicates{others}"
    if wins and max(wins.values()) >= holds:
        return UNDECIDED, f"{sentence}, so the replicates disagree"
    return verdict, sentence


def _gammas(trees: list[xr.DataTree], names: list[str]) -> dict[str, dict[str, Any]]:
    """By condition, from the first result of the flexible law."""
    tree = next((tree for tree in trees if _law(tree) == "flexible"), None)
    if tree is None:
        return {}
    shape, found = gamma(tree), {}
    for name, own_name in zip(names, design(tree).conditions, strict=True):
        limits = shape.limits(own_name)
        excludes = [law for law, value in _GAMMA_OF.items() if not limits["low"] <= value <= limits["high"]]
        found[name] = limits | {"excludes": excludes}
    return found


def _law(tree: xr.DataTree) -> str:
    """A user's own program need not follow the law that it was copied from."""
    return tree.attrs.get("program") or tree.attrs["law"]


def _refuse_unlike(trees: list[xr.DataTree]) -> None:
    first, *others = trees
    if not others:
        raise InputError(
            f"There is nothing to compare {result_name(first)} with.",
            "Give two or more results for the same data, such as its linear and exponential fits.",
        )
    rows = [
        "observed_data/size",
        *(f"constant_data/{name}" for name in ("age", "obs_event", "event_condition")),
    ]
    for other in others:
        if not all(np.array_equal(first[path].to_numpy(), other[path].to_numpy()) for path in rows):
            one, two = (
                f"{result_name(tree)} ({tree['constant_data'].sizes['obs']:,} rows in "
                f"{tree['constant_data'].sizes['event']:,} events)"
                for tree in (first, other)
            )
            raise InputError(
                f"{one} and {two} were fitted to different rows, so they cannot be compared.",
                "Fit them with the same files, and the same [data] and [quality] settings.",
            )


def _settings(tree: xr.DataTree) -> str:
    growth = provenance(tree).config["growth"]
    settings = f"{growth['noise']} noise, {growth['noise_scale']} scale"
    return settings if growth["population"] else f"{settings}, no population"


def _names(trees: list[xr.DataTree]) -> list[str]:
    """The plainest names that tell the results apart."""
    laws = [_law(tree) for tree in trees]
    noises = [f"{provenance(tree).config['growth']['noise']} noise" for tree in trees]
    options = [laws] + [
        [f"{law} ({detail})" for law, detail in zip(laws, details, strict=True)]
        for details in (noises, map(_settings, trees), map(result_name, trees), range(1, len(trees) + 1))
    ]
    return next(names for names in options if len(set(names)) == len(trees))


def _gamma_in_words(estimate: float, low: float, high: float, excludes: list[str]) -> str:
    gamma = f"gamma, {estimate:.2f} ({low:.2f} to {high:.2f}),"
    if len(excludes) < len(_GAMMA_OF):
        allowed = [law for law in _GAMMA_OF if law not in excludes]
        return (
            f"{gamma} allows {f'{allowed[0]} growth and excludes {excludes[0]}' if excludes else 'both laws'}"
        )
    shape = "faster than exponential" if low > 1 else "slower than linear" if high < 0 else "between the two"
    nearest = min(_GAMMA_OF, key=lambda law: abs(_GAMMA_OF[law] - estimate))
    if max(high - _GAMMA_OF[nearest], _GAMMA_OF[nearest] - low) < _CLOSE_GAMMA:
        shape += f", though close to {nearest}"
    return f"but {gamma} excludes both laws: growth is {shape}"
