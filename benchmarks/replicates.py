"""Contrasts over replicates, on SIMULATED experiments: python benchmarks/replicates.py STUDY [COUNT].

errors   false differences and power of the second stage, beside a t-test on the days' means
plan     how often a planned experiment sees the difference that it was planned for
whole    false differences from whole runs: simulated cells, their fits, and `contrasts`
measured the same for the quantities that need no fit, in many more experiments
colony   cycle time in a colony that is filmed for three generations
time     seconds to fit three conditions on three days, of 500 cycles each
"""

import sys
import time
from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

import cellgrow
from cellgrow.analysis.contrasts import contrast_rows
from cellgrow.analysis.physiology import cycles_by_unit
from cellgrow.analysis.plan import fewest_replicates, power_grid
from cellgrow.analysis.quantities import quantities
from cellgrow.analysis.replicates import Posterior, second_stage, shared_days
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells
from cellgrow.workflows.jobs import before_fitting, plan_jobs

# The share of a day's variance that its two conditions have in common; None if they are on different days.
DESIGNS = {"nested": None, "paired": 1.0, "paired, half shared": 0.5, "paired, none shared": 0.0}
CYCLE_CV, CYCLES = 0.2, 200  # so that a day's standard error is 1.4%


def two_conditions(
    days: int, day_cv: float, shared: float | None, rng: np.random.Generator
) -> tuple[np.ndarray, Posterior]:
    """Log rates as (condition, day), with no true difference, and the second stage's answer."""
    error = CYCLE_CV / np.sqrt(CYCLES) * rng.uniform(0.7, 1.3, (2, days))
    common = shared or 0
    day = np.sqrt(common) * rng.normal(size=days) + np.sqrt(1 - common) * rng.normal(size=(2, days))
    rates = day_cv * day + rng.normal(0, error)
    names = [str(unit if shared is None else unit % days) for unit in range(2 * days)]
    return rates, second_stage(rates.ravel(), error.ravel(), np.repeat([0, 1], days), shared_days(names))


def limits(posterior: Posterior) -> np.ndarray:
    return np.quantile(posterior.mu[1] - posterior.mu[0], [0.025, 0.975])


def t_limits(rates: np.ndarray, paired: bool) -> np.ndarray:
    days = rates.shape[1]
    variance = np.var(rates[1] - rates[0], ddof=1) if paired else rates.var(axis=1, ddof=1).sum()
    margin = stats.t.ppf(0.975, days - 1 if paired else 2 * days - 2) * np.sqrt(variance / days)
    return rates[1].mean() - rates[0].mean() + np.array([-margin, margin])


def errors(experiments: int = 1000) -> pd.DataFrame:
    """A true difference only shifts both intervals, so one experiment serves for every size of it.

    Power is given at the differences that the t-test finds in 50% and in 80% of the same experiments.
    """
    rng, rows = np.random.default_rng(0), []
    for design, days, day_cv in product(DESIGNS, (2, 3, 4, 6), (0, 0.02, 0.05, 0.1)):
        if DESIGNS[design] in (0, 0.5) and not day_cv:
            continue  # the same as "paired"
        runs = (two_conditions(days, day_cv, DESIGNS[design], rng) for _ in range(experiments))
        both = np.array([(limits(fit), t_limits(rates, design != "nested")) for rates, fit in runs])
        false, t_false = ((both[..., 0] > 0) | (both[..., 1] < 0)).mean(axis=0)
        row = {"design": design, "days": days, "day cv": day_cv, "false": false, "t-test's false": t_false}
        for power in (0.5, 0.8):
            difference = -np.quantile(both[:, 1, 0], 1 - power)
            row[f"power at {power:.0%}"] = (both[:, 0, 0] + difference > 0).mean()
        rows.append(row)
    return pd.DataFrame(rows)


def plan(pilots: int = 200) -> pd.DataFrame:
    """Each pilot of four days plans for 80%, and its experiment is then run five times."""
    rng, rows, effect = np.random.default_rng(0), [], 0.1
    for design, day_cv in product(("nested", "paired, half shared"), (0.02, 0.05, 0.1)):
        shared, outcomes = DESIGNS[design], []
        for _ in range(pilots):
            pilot = two_conditions(4, day_cv, shared, rng)[1]
            grid = power_grid(effect, CYCLE_CV, pilot.sd_residual, shared is not None, [CYCLES])
            planned = fewest_replicates(grid, CYCLES, 0.8)
            days = planned["replicates"] or grid[-1]["replicates"]
            lows = np.array([limits(two_conditions(days, day_cv, shared, rng)[1])[0] for _ in range(5)])
            outcomes.append((days, planned["power"], (lows + np.log1p(effect) > 0).mean()))
        means = dict(zip(("days", "promised", "seen"), np.mean(outcomes, axis=0), strict=True))
        rows.append({"design": design, "day cv": day_cv} | means)
    return pd.DataFrame(rows)


def experiment(conditions: int, film: Film, day_cv: float, seed: int) -> tuple[dict, pd.DataFrame]:
    """A config and its table, for conditions that are all alike, on three days each."""
    rng, tables = np.random.default_rng(seed), []
    for condition, day in product(range(conditions), range(3)):
        cells = film_cells(Biology(rate=0.02 * np.exp(day_cv * rng.normal())), film, rng)
        tables.append(cells.table.assign(strain=f"strain{condition}", day=f"day{condition}.{day}"))
    return cells.config(data={"condition": "strain", "replicate": "day"}), pd.concat(
        tables, ignore_index=True
    )


def whole(experiments: int = 20) -> pd.DataFrame:
    """Two conditions that are alike, each on three days of 100 cycles; days differ by 6% in rate."""
    found = []
    for seed in range(experiments):
        config, table = experiment(2, Film(lineages=10, generations=10, interval=2), 0.06, seed)
        rows = cellgrow.contrasts(cellgrow.sample(config, table, law="exponential"))
        found.append(rows[rows["contrast"].str.contains("−")])
    return false_differences(pd.concat(found))


def measured(experiments: int = 200) -> pd.DataFrame:
    """The experiments of `whole`, unfitted."""
    rows = []
    for seed in range(experiments):
        config, table = experiment(2, Film(lineages=10, generations=10, interval=2), 0.06, seed)
        tree = before_fitting(plan_jobs(cellgrow.load_config(config), table, ["exponential"])[0])
        rows += contrast_rows(quantities(tree), "strain0", "strain1", with_ratios=())
    return false_differences(pd.DataFrame(rows))


def false_differences(rows: pd.DataFrame) -> pd.DataFrame:
    false = (rows["low"] > 0) | (rows["high"] < 0)
    return false.groupby(rows["quantity"], sort=False).agg(false="sum", of="count").reset_index()


def colony(experiments: int = 40) -> pd.DataFrame:
    """Against every cycle that began during the film, whether or not its end was seen."""
    biology, rows = Biology(cycle_cv=0.15, division_cv=0.2), []
    for seed in range(experiments):
        cells = film_cells(biology, Film("colonies", 30, duration=3 * biology.cycle_time), seed)
        job = plan_jobs(cellgrow.load_config(cells.config()), cells.table, ["exponential"])[0]
        (unit,) = cycles_by_unit(before_fitting(job))
        ours = next(row for row in unit.rows if row["quantity"] == "cycle time")
        true, complete = cells.cycles.query("birth_time > 0")["cycle_time"], unit.events["cycle_time"]
        true_cv = true.std() / true.mean()
        rows.append(
            {
                "mean / true": ours["estimate"] / true.mean(),
                "cv / true": ours["cv"] / true_cv,
                "covers the mean": ours["low"] < true.mean() < ours["high"],
                "unweighted mean / true": complete.mean() / true.mean(),
                "unweighted cv / true": complete.std() / complete.mean() / true_cv,
            }
        )
    return pd.DataFrame(rows).mean().to_frame().T


def three_by_three(repeats: int = 2) -> pd.DataFrame:
    """With the default laws and the rate model. The first repeat may include compiling."""
    config, table = experiment(3, Film(lineages=25, generations=20), 0.06, 0)
    rows = []
    for _ in range(repeats):
        start = time.perf_counter()
        fits = cellgrow.sample(config, table)
        fitted = time.perf_counter()
        cellgrow.contrasts(fits)
        rows.append({"sample (s)": fitted - start, "contrasts (s)": time.perf_counter() - fitted})
    return pd.DataFrame(rows)


STUDIES = {
    "errors": errors,
    "plan": plan,
    "whole": whole,
    "measured": measured,
    "colony": colony,
    "time": three_by_three,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in STUDIES:
        sys.exit(__doc__)
    print(STUDIES[sys.argv[1]](*map(int, sys.argv[2:3])).round(3).to_string(index=False))
