"""Which law predicts one condition's left-out events best, and whether its lead is clear."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

LEAST_LEAD = 4  # in elpd; below it the standard error cannot be trusted
FEWEST_EVENTS = 5
UNDECIDED = "undecided"


@dataclass(frozen=True)
class Entry:
    """One result, in one condition or in one of its replicates."""

    name: str
    law: str
    settings: str
    loo: pd.DataFrame
    level_error: float  # the measured numerical error of its summed log likelihood

    @property
    def elpd(self) -> np.ndarray:
        return self.loo["elpd"].to_numpy()


def joined(parts: list[Entry]) -> Entry:
    """One result's entries in several replicates, as one."""
    loo = pd.concat([part.loo for part in parts])
    return replace(parts[0], loo=loo, level_error=sum(part.level_error for part in parts))


def clear_lead(differences: np.ndarray, numerical_error: float = 0) -> bool:
    """Whether the events' differences in elpd sum to a lead beyond chance and numerical error."""
    if (n := len(differences)) < FEWEST_EVENTS:
        return False
    margin = stdtrit(n - 1, 0.975) * np.sqrt(n) * differences.std(ddof=1)
    return bool(differences.sum() - numerical_error > max(LEAST_LEAD, margin))


def _ranked(entries: list[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: -entry.elpd.sum())


def _standard_error(values: np.ndarray) -> float:
    return float(np.sqrt(len(values) * values.var()))


def ranking(entries: list[Entry]) -> list[dict[str, Any]]:
    """A row for each entry, the best first."""
    entries = _ranked(entries)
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


def _finalists(entries: list[Entry]) -> tuple[Entry, Entry]:
    """The best pair that asks the plainest question: two fixed laws, and alike in all else, if there are."""
    pairs = [(ahead, behind) for i, ahead in enumerate(entries) for behind in entries[i + 1 :]]
    return min(
        pairs,
        key=lambda pair: (
            pair[0].law == pair[1].law,
            any(entry.law == "flexible" for entry in pair),
            pair[0].settings != pair[1].settings,
        ),
    )


def contest(entries: list[Entry]) -> tuple[str, str]:
    """The verdict, and its sentence without the full stop."""
    ahead, behind = _finalists(_ranked(entries))
    lead, reliable = ahead.elpd - behind.elpd, (ahead.loo["reliable"] & behind.loo["reliable"]).to_numpy()
    evidence = f"{lead.sum():,.1f} ± {_standard_error(lead):,.1f} in elpd"
    unclear = f"The data cannot tell {ahead.name} from {behind.name}"
    if len(lead) < FEWEST_EVENTS:
        return UNDECIDED, f"{unclear}: that takes at least {FEWEST_EVENTS} events"
    if not clear_lead(lead):
        return UNDECIDED, f"{unclear} (the lead is only {evidence})"
    if not clear_lead(lead, error := ahead.level_error + behind.level_error):
        return (
            UNDECIDED,
            f"{unclear}: the lead of {evidence} is not clear of a numerical error of {error:.2g}",
        )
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


def doubts(entries: list[Entry]) -> list[str]:
    every = pd.concat([entry.loo for entry in entries])
    events = every[~every["reliable"]].sort_values("pareto_k", ascending=False)["event"].unique()
    if not len(events):
        return []
    named = ", ".join(events[:3]) + (f" and {len(events) - 3:,} more" if len(events) > 3 else "")
    return [f"Pareto k is too high to trust the elpd of {named}. A verdict must hold with and without them."]
