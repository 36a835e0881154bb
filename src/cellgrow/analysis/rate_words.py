"""The rate model's findings in sentences."""

from dataclasses import dataclass, replace

import numpy as np

from cellgrow.analysis.rate_features import (
    Change,
    GrowthPattern,
    Phases,
    drift_of,
    law_of,
    non_growers,
    phases_of,
)
from cellgrow.inference.rates.quantities import Rates, differs_from_zero
from cellgrow.results.rates import read_rates
from cellgrow.results.reader import FittedCondition


@dataclass(frozen=True)
class Observed:
    """What the sentences need to know of one condition's frames."""

    time: np.ndarray
    size: np.ndarray
    share: np.ndarray  # of its cycle's duration, at each frame
    whole: bool  # whether any cycle is seen from birth to division
    time_unit: str
    size_unit: str

    @classmethod
    def of(cls, condition: FittedCondition) -> "Observed":
        series, attrs = condition.series, condition.tree.attrs
        time = condition.tree["constant_data"].dataset["time"].values[condition.rows]
        whole = bool((condition.constant("born") & condition.constant("divided")).any())
        share = series.age / series.duration[series.event]
        return cls(time, series.size, share, whole, attrs["time_unit"], attrs["size_unit"])

    def size_at(self, age: float) -> float:
        distance = np.abs(self.share - age)
        return float(np.median(self.size[distance <= np.quantile(distance, 0.1)]))


def rate_sentences(condition: FittedCondition, exponent: np.ndarray | None = None) -> list[str]:
    """On one unit of a result that has the rate model. The first is on the law.

    `exponent` takes the place of the unit's own draws, where it borrows other conditions' replicate spread.
    """
    rates, seen = read_rates(condition), Observed.of(condition)
    if not rates.draws:
        return ["No event has two positive sizes, so there is no relative growth rate."]
    if exponent is not None:
        rates = replace(rates, draws=rates.draws | {"exponent": exponent})
    return [*law_sentences(rates, seen), *other_sentences(rates, seen)]


def law_sentences(rates: Rates, seen: Observed) -> list[str]:
    mean = rates.draws["mean_rate"]
    if not differs_from_zero(mean):
        return ["The mean rate cannot be told from zero, so no law of growth can be named."]
    if mean.mean() < 0:
        return ["The cells shrink, so they follow no law of growth."]
    if "exponent" not in rates.draws:
        return ["With two frames to a cycle, the law of growth cannot be seen."]
    exponent, phases = rates.draws["exponent"], phases_of(rates.profile)
    law, span = law_of(exponent), "cycle" if seen.whole else "trace"
    if phases.step:
        size = f"{seen.size_at(phases.step.at):.3g} {seen.size_unit}".strip()
        body = (
            f"Growth has two phases (bilinear): at {phases.step.at:.0%} of the {span} and a size of "
            f"about {size}, the rate {_changes(phases.step)}"
        )
    else:
        body = law_clause(exponent, _extent(phases, span))
    sentences = [f"{body}{_departures(phases)}."]
    if law in (GrowthPattern.BETWEEN, GrowthPattern.ABOVE) and not phases.step:
        sentences.append(_offset(float(np.median(exponent)), seen))
    return sentences


def law_clause(exponent: np.ndarray, extent: str) -> str:
    law, figures = law_of(exponent), f"exponent {_with_interval(exponent, '.2f')}"
    if law is GrowthPattern.UNDECIDED:
        return f"These data cannot tell linear from exponential growth ({figures})"
    return f"Growth is {law.value} {extent} ({figures})"


def _extent(phases: Phases, span: str) -> str:
    return f"through the body of the {span}" if phases.early or phases.late else f"through the {span}"


def _departures(phases: Phases) -> str:
    clauses = []
    for change, end in ((phases.early, "first"), (phases.late, "last")):
        if change:
            part = "tenth" if abs(change.at - 0.5) > 0.35 else "fifth"
            excess = change.factor - 1
            way = "higher" if excess.mean() > 0 else "lower"
            amount = _with_interval(excess * np.sign(excess.mean()), ".0%", bracket=True)
            clauses.append(f"in the {end} {part} the rate is {amount} {way}")
    return "; " + ", and ".join(clauses) if clauses else ""


def _changes(change: Change) -> str:
    excess = change.factor - 1
    way = "rises" if excess.mean() > 0 else "falls"
    return f"{way} by {_with_interval(excess * np.sign(excess.mean()), '.0%', bracket=True)}"


def _offset(exponent: float, seen: Observed) -> str:
    """An exponential plus a constant has the exponent size / (size - constant)."""
    size = seen.size_at(0.5)
    offset = size * (1 - 1 / exponent)
    amount = f"{abs(offset):.2g} {seen.size_unit}".strip()
    return (
        f"Exponential growth would give this exponent if every size were measured {amount} too "
        f"{'large' if offset > 0 else 'small'}, which is {abs(offset) / size:.0%} of the size in mid-cycle."
    )


def other_sentences(rates: Rates, seen: Observed) -> list[str]:
    """On changes in time and on cells that do not grow."""
    sentences, per_time = [], f"per {seen.time_unit or 'unit of time'}"
    if len(rates.trend.positions) and (drift := drift_of(rates.trend, seen.time)):
        before, after = drift.before.mean(), drift.after.mean()
        start, end = (f"{time:.4g} {seen.time_unit}".strip() for time in (drift.start, drift.end))
        way = "rose" if after > before else "fell"
        if drift.start == drift.end:
            change = f"at about time {start} it {way} from {before:.3g} to {after:.3g} {per_time}"
        else:
            change = f"it {way} from {before:.3g} {per_time} around time {start} to {after:.3g} around {end}"
        sentences.append(
            f"The rate changed during the experiment: {change}. The mean rate averages over this."
        )
    cycle_rate = rates.cycle_rate[:, np.isfinite(rates.cycle_rate[0])]
    if (resting := non_growers(cycle_rate)).any():
        sentences.append(
            f"In {resting.sum():,} of {len(resting):,} events ({100 * resting.mean():.2g}%) the cell did "
            "not grow. The mean rate includes them; the others average "
            f"{cycle_rate[0, ~resting].mean():.3g} {per_time}."
        )
    if left_out := int(np.isnan(rates.frame_rate[0]).sum()):
        sentences.append(f"Relative rates leave out {left_out:,} rows, for sizes that are not positive.")
    return sentences


def _with_interval(draws: np.ndarray, style: str, bracket: bool = False) -> str:
    low, middle, high = (format(x, style) for x in np.quantile(draws, [0.025, 0.5, 0.975]))
    return f"{middle} ({low} to {high})" if bracket else f"{middle}, {low} to {high}"
