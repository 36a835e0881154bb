"""The rate model on simulated cell biology, whose truth is known: the tables of docs/validation.md.

python benchmarks/rate_study.py [--sets 40] [--seed 0] [SCENARIO...] | --calibrate 200
"""

import argparse
import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from measure import show
from scipy.signal import savgol_filter

from cellgrow.analysis.rate_features import drift_of, non_growers, phases_of
from cellgrow.analysis.rates import named_draws
from cellgrow.config import load_config
from cellgrow.engine.executor import run_jobs
from cellgrow.inference.effort import Effort
from cellgrow.inference.rates.fit import fit_rates
from cellgrow.inference.rates.marginal import Marginal
from cellgrow.inference.rates.quantities import rates_of
from cellgrow.inference.rates.smoother import Smoother
from cellgrow.lineages import load_tracks
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells
from cellgrow.models.rates.curves import Knots
from cellgrow.models.rates.parameters import NAMES
from cellgrow.models.rates.specify import specify_rates
from cellgrow.workflows.calibrate import rank_tests
from cellgrow.workflows.rate_trials import run_rate_trial

CHAINS = Film(lineages=20, generations=20)
UNTIDY = replace(CHAINS, error=0.01, slow_error=0.01, error_cv=0.3, gaps=0.05, jitter=0.2)
SCENARIOS = {
    "exponential": (Biology(), CHAINS),
    "lag": (Biology(lag=0.5), CHAINS),
    "dip": (Biology(dip=0.5, division="sizer", cycle_cv=0.05), UNTIDY),
    "linear": (Biology(law="linear"), CHAINS),
    "linear-lag": (Biology(law="linear", lag=0.5, division="timer"), UNTIDY),
    "bilinear": (Biology(law="linear", bilinear=0.3, bilinear_age=0.6), CHAINS),
    "halving": (Biology(shift=0.5, shift_time=400), replace(CHAINS, duration=1000)),
    "covariates": (Biology(old_pole_effect=-0.05, fluorescence_effect=0.2), Film("colonies", 27, 4)),
}


def population(biology):
    """The true mean rate along lineages, and the CV of cycles' rates, from 20,000 cycles."""
    many = Film(lineages=1000, generations=20, interval=biology.cycle_time)
    cycles = film_cells(replace(biology, lineage_cv=0), many, seed=99).cycles
    mean = np.average(cycles["rate"], weights=cycles["cycle_time"])
    return {"mean rate": mean, "rate cv": cycles["rate"].std() / mean}


def ideal_smoother(model, biology, film):
    """The rate at each frame, from a smoother that is told the true mean, spreads, memory and error."""
    known = {
        "white_error": film.error,
        "fluctuation_sd": biology.rate_cv * biology.rate,
        "memory": biology.memory,
        "lineage_sd": biology.lineage_cv * biology.rate,
        "error_memory": 1,
        "inheritance_odds": 1,
    }
    logs = np.log([known.get(name, 1e-7) for name in NAMES])
    marginal = Marginal(
        replace(model, profile=Knots(), trend=Knots(), rough_rate=biology.rate, rate_scale=1e-9)
    )
    smoother = Smoother(marginal, 1, np.random.default_rng(0))
    smoother.add(logs, next(marginal.eliminate(logs[None])))
    return smoother.rates()[0][0]


def savitzky_golay_errors(model, truth):
    """For each window and degree. Cycles are joined along their lineage, so a window may span a division."""
    steps = np.diff(model.log_size, prepend=0)
    steps[model.first] = model.rough_rate * model.interval
    lineages = np.split(np.cumsum(steps), np.flatnonzero(np.diff(model.lineage[model.cycle])) + 1)
    for window in range(11, 100, 6):
        for degree in (2, 4):
            slopes = [savgol_filter(each, window, degree, deriv=1, delta=model.interval) for each in lineages]
            yield _rms(np.concatenate(slopes) - truth)


def one_set(name, seed):
    biology, film = SCENARIOS[name]
    experiment, rng = film_cells(biology, film, seed), np.random.default_rng(seed)
    table = experiment.table.assign(row=np.arange(len(experiment.table), dtype=float))
    data = {"covariates": ["pole", "fluorescence"]} if name == "covariates" else {}
    tracks = load_tracks(load_config(experiment.config(data=data)), table)
    (condition,), started = specify_rates(tracks), time.process_time()
    rates = rates_of(condition, fit_rates(condition.model, Effort(4, 1000), rng), rng)
    found = {
        "CPU s": time.process_time() - started,
        "runs": len(rates.runs),
        "passed": not rates.runs[-1].failed,
    }
    for quantity, draws in named_draws(rates.draws, rates.effects).items():
        ends = (quantity, f"{quantity} low", f"{quantity} high")
        found |= dict(zip(ends, np.quantile(draws, [0.5, 0.025, 0.975]), strict=True))

    model, phases = condition.model, phases_of(rates.profile)
    drift = drift_of(rates.trend, model.time) if model.trend.count else None
    found |= {"early": bool(phases.early), "late": bool(phases.late), "drift": bool(drift)}
    found |= {
        "step": phases.step.at if phases.step else np.nan,
        "resting": non_growers(rates.cycle_rate).any(),
    }
    found["shift time"] = drift.start if drift and drift.start == drift.end else np.nan
    rows = tracks.columns["row"][tracks.rows["excluded"] == ""].to_numpy(int)
    truth, (mean, sd) = experiment.frames["rate"].to_numpy()[rows], rates.frame_rate
    found |= {"frames covered": np.mean(np.abs(mean - truth) < 1.96 * sd), "error": _rms(mean - truth)}
    if name == "exponential":
        found["ideal error"] = _rms(ideal_smoother(model, biology, film) - truth)
        found["window error"] = min(savitzky_golay_errors(model, truth))
    return found


def summarised(name, sets):
    biology, _ = SCENARIOS[name]

    def covered(quantity, value):
        return ((sets[f"{quantity} low"] < value) & (value < sets[f"{quantity} high"])).mean()

    row = {"scenario": name, "CPU s": sets["CPU s"].median(), "first run": (sets["runs"] == 1).sum()}
    row |= {"passed": sets["passed"].sum(), "frames covered": sets["frames covered"].mean()}
    row |= {claim: sets[claim].sum() for claim in ("early", "late", "drift", "resting")}
    row["step"] = sets["step"].notna().sum()
    if name == "halving":
        miss = (sets["shift time"] - biology.shift_time).abs() / biology.cycle_time
        return row | {"shift placed": (miss < 0.25).sum(), "worst miss, cycles": miss.max()}
    if name == "covariates":
        effects = {"effect of pole (old against new)": np.log1p(biology.old_pole_effect)}
        effects["log-log slope on fluorescence"] = biology.fluorescence_effect
        for effect, value in effects.items():
            row |= {effect: sets[effect].mean(), f"{effect} covered": covered(effect, value)}
        return row
    true = population(biology)
    for quantity in ("mean rate", "rate cv"):
        error = sets[quantity] / true[quantity] - 1
        row |= {f"{quantity} bias": error.mean(), f"{quantity} worst": error.abs().max()}
        row[f"{quantity} covered"] = covered(quantity, true[quantity])
    if biology.bilinear:
        return row | {"step placed": ((sets["step"] - biology.bilinear_age).abs() < 0.1).sum()}
    error = sets["exponent"] - (biology.law == "exponential")
    row |= {"exponent bias": error.mean(), "exponent within 0.15": (error.abs() < 0.15).sum()}
    if name == "exponential":
        row |= {
            f"error / {rival}": (sets["error"] / sets[rival]).mean()
            for rival in ("ideal error", "window error")
        }
    return row


def calibration(trials):
    """Data from the model's own priors, on a small and untidy design of trees with a covariate."""
    experiment = film_cells(Biology(), Film("colonies", 4, duration=110, interval=5, gaps=0.1, jitter=0.2))
    config = load_config(experiment.config(data={"covariates": ["pole"]}))
    conditions = specify_rates(load_tracks(config, experiment.table))
    finished = dict(run_jobs(partial(run_rate_trial, conditions, 1), range(trials)))
    outcomes = [finished[number] for number in range(trials)]
    for outcome in outcomes:
        if isinstance(outcome, Exception):
            raise outcome
    rows, verdict = rank_tests("The rate model", outcomes)
    show(f"{verdict} Each has {conditions[0].model.n_cycles} cycles.", rows)
    print(f"{sum(len(each['runs']) == 1 for each in outcomes)} passed at the first run.")


def _rms(values):
    return float(np.sqrt(np.mean(np.square(values))))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--sets", type=int, default=40)
    parser.add_argument("--seed", type=int, default=0, help="of the first data set")
    parser.add_argument("--calibrate", type=int, metavar="TRIALS", help="calibrate it instead")
    options = parser.parse_args()
    if options.calibrate:
        raise SystemExit(calibration(options.calibrate))
    for scenario in options.scenarios or SCENARIOS:
        seeds = range(options.seed, options.seed + options.sets)
        sets = pd.DataFrame([one_set(scenario, seed) for seed in seeds])
        show(f"SIMULATED, {options.sets} data sets", [summarised(scenario, sets)])
