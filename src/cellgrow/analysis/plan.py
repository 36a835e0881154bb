"""The `plan` verb: from a pilot, the replicates and cycles that `contrasts` needs to see a difference."""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from scipy import special

from cellgrow.analysis.quantities import MEAN_SIZE, Quantity, Row, quantities
from cellgrow.analysis.replicates import RESIDUAL_PRIOR, SPREADS, interval, log_prior
from cellgrow.config import nearest_names
from cellgrow.engine.progress import progress
from cellgrow.errors import InputError
from cellgrow.results.findings import Findings
from cellgrow.results.reader import any_law, cautions, fitted_conditions, is_simulated, result_name
from cellgrow.results.store import Result

REPLICATES = (*range(2, 21), 22, 25, 30, 35, 40, 50)
CYCLES = (25, 50, 100, 200, 500, 1000)
USUAL_DAY_CV = 0.05

_LEVELS = (np.arange(40) + 0.5) / 40  # the quantiles at which a distribution is averaged over


@progress("trying designs")
def plan(
    result: Result | Iterable[Result],
    effect: float = 0.05,
    quantity: str | None = None,
    power: float = 0.8,
    day_cv: float | None = None,
) -> Findings:
    """How many replicates, of how many cycles, show a given difference between two conditions.

    Parameters
    ----------
    result : path, DataTree, or several
        A pilot's result, or the results of one config.
    effect : float
        The relative difference to be seen: 0.05 is 5% more, and -0.05 is 5% less.
    quantity : str, optional
        One that `contrasts` gives a ratio of. By default the mean rate, or the mean size of eggs.
    power : float
        The chance that is wanted of a 95% interval that excludes no difference.
    day_cv : float, optional
        The CV between replicates. By default the pilot's, with its uncertainty, or 0.05 if it has none.

    Returns
    -------
    Findings
        For each count of `cycles` (or eggs) in a replicate, the fewest `replicates` of each condition that
        reach the power, and their `power`. `attrs["grid"]` has the power of every design that was tried.

    Examples
    --------
    >>> cellgrow.plan("results/pilot_exponential.nc", effect=0.1, quantity="cycle time")
    """
    _check(effect, power, day_cv)
    tree = any_law(result)
    name, pilot = _pilot_quantity(tree, quantity)
    spreads, paired, assumption = _day_to_day(pilot, day_cv)
    grid = power_grid(effect, _cv_of_one_cycle(tree, pilot), spreads, paired)
    rows = [fewest_replicates(grid, cycles, power) for cycles in CYCLES]

    counted = "cycles" if tree.attrs["model"] == "growth" else "eggs"
    aim = f"To see a difference of {effect * 100:g}% in {name} with a chance of {power:.0%}"
    if reached := [row for row in rows if row["replicates"] is not None]:
        best = min(reached, key=lambda row: row["replicates"])
        answer = f"{aim}: {best['replicates']} replicates of each condition, "
        answer += f"with {best['cycles']:,} {counted} in each."
    else:
        answer = f"{aim} takes over {REPLICATES[-1]} replicates of each condition."
    notes = [*cautions(tree), answer, assumption]
    if len(reached) < len(rows):
        notes.append(f"Where replicates is blank, the power is that of {REPLICATES[-1]}.")
    found = Findings.of(
        rows, notes, grid=grid, target=power, effect=effect, counted=counted, simulated=is_simulated(tree)
    )
    found["replicates"] = found["replicates"].astype("Int64")
    return found


def power_grid(
    effect: float, cycle_cv: float, spreads: np.ndarray, paired: bool, counts: Iterable[int] = CYCLES
) -> list[Row]:
    """Each design's power, averaged over draws of the spread between replicates."""
    spreads = np.quantile(spreads, _LEVELS)
    return [
        {"replicates": replicates, "cycles": cycles}
        | {"power": _power(abs(np.log1p(effect)), cycle_cv / np.sqrt(cycles), spreads, replicates, paired)}
        for cycles in counts
        for replicates in REPLICATES
    ]


def fewest_replicates(grid: list[Row], cycles: int, power: float) -> Row:
    designs = [row for row in grid if row["cycles"] == cycles]
    enough = next((row for row in designs if row["power"] >= power), designs[-1] | {"replicates": None})
    return {name: enough[name] for name in ("cycles", "replicates", "power")}


def _power(difference: float, error: float, spreads: np.ndarray, replicates: int, paired: bool) -> float:
    """That of the second stage, which in a balanced design sees only a difference and a sample variance."""
    degrees_of_freedom = replicates - 1 if paired else 2 * (replicates - 1)
    sd = np.hypot(spreads, error)[:, None]
    sample_sd = sd * np.sqrt(special.chdtri(degrees_of_freedom, _LEVELS) / degrees_of_freedom)
    knots = np.geomspace(sample_sd.min(), sample_sd.max(), 30)
    margin = np.interp(sample_sd, knots, _margins(knots, error, degrees_of_freedom))
    return float(special.ndtr((difference * np.sqrt(replicates / 2) - margin) / sd).mean())


def _margins(sample_sd: np.ndarray, error: float, degrees_of_freedom: int) -> np.ndarray:
    """For each sample sd, half the 95% interval of a difference, times sqrt(replicates / 2)."""
    sd = np.hypot(SPREADS, error)
    log_likelihood = -degrees_of_freedom * (np.log(sd) + (sample_sd[:, None] / sd) ** 2 / 2)
    posterior = special.softmax(log_prior(*RESIDUAL_PRIOR) + log_likelihood, axis=1)
    low, high = np.full(len(sample_sd), sd[0]), np.full(len(sample_sd), 2 * sd[-1])
    for _ in range(12):
        middle = np.sqrt(low * high)
        too_narrow = (posterior * special.ndtr(-middle[:, None] / sd)).sum(axis=1) > 0.025
        low, high = np.where(too_narrow, middle, low), np.where(too_narrow, high, middle)
    return np.sqrt(low * high)


def _check(effect: float, power: float, day_cv: float | None) -> None:
    if not -1 < effect < np.inf or effect == 0:
        raise InputError(f"The effect cannot be {effect:g}.", "Give a relative difference: 0.05 for 5%.")
    if not 0 < power < 1:
        raise InputError(f"The power cannot be {power:g}.", "Give a chance between 0 and 1, such as 0.8.")
    if day_cv is not None and not 0 <= day_cv <= 1:
        raise InputError(f"The day CV cannot be {day_cv:g}.", "Give a number from 0 to 1: 0.05 for 5%.")


def _pilot_quantity(tree: xr.DataTree, name: str | None) -> tuple[str, Quantity]:
    found = {name: quantity for name, quantity in quantities(tree).items() if quantity.positive}
    if not found:
        problem = f"{result_name(tree)} has too few complete cycles to plan from."
        raise InputError(problem, "Film a pilot with at least a few dozen.")
    name = name or ("mean rate" if tree.attrs["model"] == "growth" else MEAN_SIZE)
    if name not in found:
        raise InputError(
            f"{result_name(tree)} has no quantity {name!r} to plan for.", nearest_names(name, found)
        )
    if not all(interval(draws)["low"] > 0 for draws in found[name].by_unit.values()):
        problem = (
            f"The {name} of {result_name(tree)} is not clearly above zero, so it has no relative difference."
        )
        raise InputError(problem, "Plan for another quantity, or from a larger pilot.")
    return name, found[name]


def _cv_of_one_cycle(tree: xr.DataTree, pilot: Quantity) -> float:
    """The relative error of a replicate with one cycle, if errors fall as in independent samples."""
    if tree.attrs["model"] == "growth":
        counts = [
            (unit.series.born & unit.constant("divided")).sum() or unit.series.n_events
            for unit in fitted_conditions(tree)
        ]
    else:
        counts = list(np.bincount(tree["constant_data"].dataset["obs_group"].values))
    variances = [
        count * (draws.std() / draws.mean()) ** 2
        for unit, count in zip(pilot.design.units, counts, strict=True)
        if (draws := pilot.by_unit.get(unit.label)) is not None
    ]
    return max(float(np.sqrt(np.mean(variances))), 1e-6)


def _day_to_day(pilot: Quantity, day_cv: float | None) -> tuple[np.ndarray, bool, str]:
    """Draws of the spread that a contrast must overcome, whether it is a paired one, and that in words."""
    if day_cv is not None:
        return np.array([day_cv]), False, f"Replicates are taken to differ by {day_cv * 100:g}%, unpaired."
    if pilot.pooled.residual is None or not pilot.pooled.relative:
        return (
            np.array([USUAL_DAY_CV]),
            False,
            (
                f"The pilot does not show how replicates differ, so {USUAL_DAY_CV:.0%} is assumed. Real days "
                "differ by 3 to 15% in rate, and the answer depends on it: try others with --day-cv."
            ),
        )
    spread = "{estimate:.1%} ({low:.1%} to {high:.1%})".format(**interval(pilot.pooled.residual))
    if pilot.design.paired:
        sentence = (
            f"Each replicate is to hold both conditions, as in the pilot, where that left a CV of {spread}."
        )
    else:
        sentence = f"The pilot's replicates differ by a CV of {spread}."
    return pilot.pooled.residual, pilot.design.paired, f"{sentence} The power is averaged over that range."
