"""The slope of division size on birth size, and what it says of how cells control their size."""

import numpy as np
import pandas as pd

from cellgrow.analysis import moments
from cellgrow.analysis.cycles import measured
from cellgrow.analysis.moments import Interval

FEWEST_FOR_SLOPES = 10
SIZE_CONTROL = "size control slope"
THROUGH_MOTHERS = "the same through the mothers' sizes"

_STRATEGIES = ("a sizer (0)", "an adder (1)", "a timer (2)")
_CLOSE_SLOPE = 0.15
_LEAST_EXPLAINED = 0.25  # so that the instrument at most doubles the interval
_LEAST_INSTRUMENT_F = 30  # a weaker instrument gives a biased slope with wrong limits
_LEAST_FOLD = 1.7  # cells that halve at division must double, on average, between divisions
_SLOPES_DISAGREE = 0.1


def why_no_slope(cycles: pd.DataFrame) -> str:
    """A sentence, or nothing if these complete cycles can give the slope."""
    kept = _near_line(cycles, "birth_size", "division_size")
    birth, noise, cell = measured(kept, "birth_size")
    if not moments.resolved(birth, noise):
        return "Size control cannot be told: birth size does not clearly vary by more than its error."
    if moments.mean(kept["added_size"].to_numpy(), cell).low <= 0:
        return "Size control cannot be told: the cells do not clearly grow."
    fold = (cycles["division_size"] / cycles["birth_size"]).median()
    if fold < _LEAST_FOLD and (cycles["mother"] < 0).all():
        return (
            "Size control cannot be told: no division links these traces, and they grow only "
            f"{fold:.2f}-fold, so they do not seem to run from birth to division. Their division size and "
            "cycle time are only the size at their end and their length."
        )
    return ""


def slopes(cycles: pd.DataFrame) -> dict[str, tuple[Interval, int]]:
    """The slope and its count of cycles; and the same through the mothers' sizes, where they can serve."""
    kept = _near_line(cycles, "birth_size", "division_size")
    birth, noise, cell = measured(kept, "birth_size")
    found = {SIZE_CONTROL: (moments.slope(birth, kept["division_size"].to_numpy(), noise, cell), len(kept))}
    if len(linked := _predicted_by_mothers(kept)):
        z, x, y = linked[["mother_size", "birth_size", "division_size"]].to_numpy().T
        found[THROUGH_MOTHERS] = moments.slope_through(z, x, y, linked["cell"].to_numpy()), len(linked)
    return found


def in_words(slope: Interval, through_mothers: Interval | None, rests_on: str) -> str:
    sentence = (
        f"The slope of division size on birth size is {_limits(slope)}, {_strategy(slope)}. "
        f"It rests on {rests_on}."
    )
    if through_mothers is None:
        return f"{sentence} Errors in size that last for many frames would flatten it."
    sentence += f" Through the mothers' sizes it is {_limits(through_mothers)}"
    apart = abs(through_mothers.estimate - slope.estimate) > _SLOPES_DISAGREE
    if apart and not slope.low <= through_mothers.estimate <= slope.high:
        return (
            f"{sentence}, {_strategy(through_mothers)}. The two disagree: errors in size that last for many "
            "frames flatten the first, and the second is wrong if a mother passes on more than her size."
        )
    return f"{sentence}, which agrees."


def _limits(slope: Interval) -> str:
    return f"{slope.estimate:.2f} ({slope.low:.2f} to {slope.high:.2f})"


def _predicted_by_mothers(cycles: pd.DataFrame) -> pd.DataFrame:
    """The cycles whose mother's size can be the instrument for birth size; none if it would be a weak one.

    An event's own rows cannot tell a lasting error from real size, but its mother's rows do not share it.
    """
    linked = cycles.dropna(subset="mother_size")
    if len(linked) < max(FEWEST_FOR_SLOPES, len(cycles) / 2):
        return linked[:0]
    linked = _near_line(linked, "mother_size", "birth_size")
    explained = linked["mother_size"].corr(linked["birth_size"]) ** 2
    clear = (len(linked) - 2) * explained > _LEAST_INSTRUMENT_F * (1 - explained)
    return linked if clear and explained > _LEAST_EXPLAINED else linked[:0]


def _near_line(cycles: pd.DataFrame, x: str, y: str) -> pd.DataFrame:
    return cycles[moments.near_line(cycles[x].to_numpy(), cycles[y].to_numpy())]


def _strategy(slope: Interval) -> str:
    if allowed := [name for value, name in enumerate(_STRATEGIES) if slope.low <= value <= slope.high]:
        return f"which fits {' or '.join(allowed)}"
    nearest = int(np.clip(round(slope.estimate), 0, 2))
    if abs(slope.estimate - nearest) < _CLOSE_SLOPE:
        return f"close to {_STRATEGIES[nearest]}"
    if 0 < slope.estimate < 2:
        return f"between {' and '.join(_STRATEGIES[int(slope.estimate) :][:2])}"
    return f"beyond {_STRATEGIES[nearest]}"
