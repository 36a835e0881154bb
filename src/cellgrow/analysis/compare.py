"""The `compare` verb: which law predicts a left-out event best, and whether the data can tell."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from cellgrow.analysis.loo import pointwise_loo
from cellgrow.errors import InputError
from cellgrow.results.reader import (
    about,
    cautions,
    fitted_conditions,
    one_result,
    open_results,
    provenance,
    result_name,
)
from cellgrow.results.store import Result

LEAST_LEAD = 4  # in elpd; below it the standard error cannot be trusted
FEWEST_EVENTS = 5
UNDECIDED = "undecided"

_GAMMA_OF = {"linear": 0, "exponential": 1}
_CLOSE_GAMMA = 0.3
_METHOD = (
    "elpd is the log probability of each event when it is left out of the fit, summed; higher is better. "
    f"A lead counts if it exceeds {LEAST_LEAD} and its 95% interval excludes zero."
)


@dataclass(frozen=True)
class _Entry:
    """One result, in one condition."""

    name: str
    law: str
    settings: str
    loo: pd.DataFrame
    gamma: np.ndarray | None  # its mean and 95% limits

    @property
    def elpd(self) -> np.ndarray:
        return self.loo["elpd"].to_numpy()


def compare(results: Result | Iterable[Result]) -> pd.DataFrame:
    """One row per condition and result, the best first.

    By condition, `attrs["verdicts"]` holds a law's name or "undecided", `attrs["sentences"]` the answer in
    words, and `attrs["gamma"]` a flexible fit's estimate, low, high and the laws that it `excludes`.
    """
    trees = [one_result(tree, "growth law to compare") for tree in open_results(results)]
    _refuse_unlike(trees)
    by_condition: dict[str, list[_Entry]] = {}
    for tree, name in zip(trees, _names(trees), strict=True):
        loo = pointwise_loo(tree)
        if not np.isfinite(loo["elpd"]).all():
            problem = f"{result_name(tree)} has log likelihoods that are not finite."
            raise InputError(problem, "Check it with `cellgrow diagnose`, and fit it again.")
        # The rows are the same, so the first result's names serve for all.
        for label, condition in zip(
            trees[0]["constant_data"].dataset["condition"].values, fitted_conditions(tree), strict=True
        ):
            draws = condition.draws("gamma")
            gamma = np.append(draws.mean(), np.quantile(draws, [0.025, 0.975])) if draws.any() else None
            entry = _Entry(name, tree.attrs["law"], _settings(tree), loo.iloc[condition.events], gamma)
            by_condition.setdefault(str(label), []).append(entry)

    rows, verdicts, sentences, gammas, doubts = [], {}, {}, {}, []
    for label, entries in by_condition.items():
        entries.sort(key=lambda entry: -entry.elpd.sum())
        rows += [{"condition": label} | row for row in _rows(entries)]
        verdicts[label], sentence = _contest(entries)
        if (gamma := next((entry.gamma for entry in entries if entry.gamma is not None), None)) is not None:
            estimate, low, high = gamma.tolist()
            excludes = [law for law, value in _GAMMA_OF.items() if not low <= value <= high]
            gammas[label] = {"estimate": estimate, "low": low, "high": high, "excludes": excludes}
            sentence += f"; {_gamma_in_words(estimate, low, high, excludes)}"
        sentences[label] = f"{sentence}."
        doubts += [about(label, len(by_condition), doubt) for doubt in _doubts(entries)]

    notes = cautions(*trees) + [about(label, len(sentences), text) for label, text in sentences.items()]
    if not gammas and set(verdicts.values()) != {UNDECIDED}:
        doubts.append('The better law may still be wrong. To test that, add "flexible" to [growth] laws.')
    frame = pd.DataFrame(rows)
    shapes = [
        {"condition": label} | gamma | {"excludes": ", ".join(gamma["excludes"])}
        for label, gamma in gammas.items()
    ]
    frame.attrs = {
        "notes": [*notes, *doubts, _METHOD],
        "tables": {"gamma (0 is linear, 1 exponential), with 95% limits": shapes} if shapes else {},
        "verdicts": verdicts,
        "sentences": sentences,
        "gamma": gammas,
    }
    return frame


def clear_lead(differences: np.ndarray) -> bool:
    """Whether the events' differences in elpd sum to a lead that chance does not explain."""
    if (n := len(differences)) < FEWEST_EVENTS:
        return False
    margin = stdtrit(n - 1, 0.975) * np.sqrt(n) * differences.std(ddof=1)
    return bool(differences.sum() > max(LEAST_LEAD, margin))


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
    return f"{growth['noise']} noise, {growth['noise_scale']} scale" + ", no population" * (
        not growth["population"]
    )


def _names(trees: list[xr.DataTree]) -> list[str]:
    """The plainest names that tell the results apart."""
    laws = [tree.attrs["law"] for tree in trees]
    noises = [f"{provenance(tree).config['growth']['noise']} noise" for tree in trees]
    options = [laws] + [
        [f"{law} ({detail})" for law, detail in zip(laws, details, strict=True)]
        for details in (noises, map(_settings, trees), map(result_name, trees), range(1, len(trees) + 1))
    ]
    return next(names for names in options if len(set(names)) == len(trees))


def _standard_error(values: np.ndarray) -> float:
    return float(np.sqrt(len(values) * values.var()))


def _rows(entries: list[_Entry]) -> list[dict[str, Any]]:
    best_at = np.bincount(np.argmax([entry.elpd for entry in entries], axis=0), minlength=len(entries))
    return [
        {
            "law": entry.name,
            "elpd": entry.elpd.sum(),
            "difference": (entry.elpd - entries[0].elpd).sum(),
            "se": _standard_error(entry.elpd - entries[0].elpd),
            "events_favouring": count,
            "max_pareto_k": entry.loo["pareto_k"].max(),
            "unreliable": (~entry.loo["reliable"]).sum(),
        }
        for entry, count in zip(entries, best_at, strict=True)
    ]


def _finalists(entries: list[_Entry]) -> tuple[_Entry, _Entry]:
    """The best pair that asks the plainest question: two fixed laws, and alike in all else, if there are."""
    pairs = [(ahead, behind) for i, ahead in enumerate(entries) for behind in entries[i + 1 :]]
    return min(
        pairs,
        key=lambda pair: (
            pair[0].law == pair[1].law,
            any(entry.gamma is not None for entry in pair),
            pair[0].settings != pair[1].settings,
        ),
    )


def _contest(entries: list[_Entry]) -> tuple[str, str]:
    """The verdict, and its sentence without the full stop."""
    ahead, behind = _finalists(entries)
    lead, reliable = ahead.elpd - behind.elpd, (ahead.loo["reliable"] & behind.loo["reliable"]).to_numpy()
    evidence = f"{lead.sum():,.1f} ± {_standard_error(lead):,.1f} in elpd"
    unclear = f"The data cannot tell {ahead.name} from {behind.name}"
    if len(lead) < FEWEST_EVENTS:
        return UNDECIDED, f"{unclear}: that takes at least {FEWEST_EVENTS} events"
    if not clear_lead(lead):
        return UNDECIDED, f"{unclear} (the lead is only {evidence})"
    if not clear_lead(lead[reliable]):
        return UNDECIDED, f"{unclear}: the lead of {evidence} rests on events whose Pareto k is too high"
    sentence = (
        f"The data favour {ahead.name} over {behind.name} "
        f"(by {evidence}, and in {(lead > 0).sum():,} of {len(lead):,} events)"
    )
    if ahead.law == behind.law:
        return UNDECIDED, f"{sentence}, which says nothing about the law"
    if ahead.settings != behind.settings:
        return UNDECIDED, f"{sentence}, but their other settings differ too, so the law may not be the cause"
    return ahead.law, sentence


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


def _doubts(entries: list[_Entry]) -> list[str]:
    every = pd.concat([entry.loo for entry in entries])
    events = every[~every["reliable"]].sort_values("pareto_k", ascending=False)["event"].unique()
    if not len(events):
        return []
    named = ", ".join(events[:3]) + (f" and {len(events) - 3:,} more" if len(events) > 3 else "")
    return [f"Pareto k is too high to trust the elpd of {named}. A verdict must hold with and without them."]
