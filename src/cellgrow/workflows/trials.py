"""One trial of simulation-based calibration: draw the truth, simulate, fit, and rank the truth."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cellgrow.errors import InputError
from cellgrow.inference.effort import Effort, ended_well
from cellgrow.inference.egg import fit_eggs
from cellgrow.inference.growth.fit import fit_condition
from cellgrow.inference.runs import Run
from cellgrow.models.egg import EggModel
from cellgrow.models.growth.model import Draws
from cellgrow.models.growth.noise import row_log_likelihood
from cellgrow.models.growth.specify import Condition, GrowthSpec
from cellgrow.models.parameters import names_at
from cellgrow.workflows.jobs import Job
from cellgrow.workflows.simulate import simulate_condition, simulate_eggs

RANKED_DRAWS = 199  # so that ranks 5 to 194 are the central 95%
_STRIDE = 250_007  # a prime above the most events, so that trials visit every event in turn

type Compared = dict[str, tuple[Any, np.ndarray]]  # a quantity's true value, and its draws


@dataclass(frozen=True)
class Trial:
    """Data are simulated from `true` and fitted with `fitted`. Both keep the priors of the real data."""

    fitted: Job
    true: Job
    number: int


def run_trial(trial: Trial) -> dict[str, Any]:
    job = trial.fitted
    if job.plain.edited:
        problem = (
            f"{job.plain.file_name} is not the shipped model, which is all that cellgrow can simulate from."
        )
        raise InputError(problem, "Calibrate a config that uses the shipped program.")
    rng = np.random.default_rng([job.config.sampler.seed, zlib.crc32(job.law.encode()), trial.number + 1])
    effort = Effort(chains=2, draws=500, for_ranks=RANKED_DRAWS)
    label = f"{job.name}, trial {trial.number + 1}"
    run = _growth_trial if isinstance(job.model, GrowthSpec) else _egg_trial
    return run(trial, effort, rng, label)


def _growth_trial(trial: Trial, effort: Effort, rng: np.random.Generator, label: str) -> dict[str, Any]:
    job, spec = trial.fitted, trial.fitted.model
    assert isinstance(spec, GrowthSpec) and isinstance(trial.true.model, GrowthSpec)
    compared: Compared = {}
    runs = []
    for condition, source in zip(spec.conditions, trial.true.model.conditions, strict=True):
        truth, size = simulate_condition(source, rng)
        condition = replace(condition, series=replace(condition.series, size=size))
        fit = fit_condition(condition, effort, job.config.sampler.events, rng, label, plain=job.plain)
        true = _quantities(spec, condition, truth, trial.number)
        drawn = _quantities(spec, condition, fit.draws.spaced(RANKED_DRAWS), trial.number)
        compared |= {name: (true[name], drawn[name]) for name in true}
        runs.append(fit.runs)
    return trial_record(compared, runs)


def _egg_trial(trial: Trial, effort: Effort, rng: np.random.Generator, label: str) -> dict[str, Any]:
    job = trial.fitted
    assert isinstance(job.model, EggModel) and isinstance(trial.true.model, EggModel)
    truth, size = simulate_eggs(trial.true.model, rng)
    model = replace(job.model, size=size)
    fit = fit_eggs(model, effort, rng, label, job.plain)
    draws = {name: x.reshape(-1, x.shape[-1])[spaced(x[..., 0].size)] for name, x in fit.draws.items()}
    compared: Compared = {
        f"{name}[{group}]": (truth[name][i], draws[name][:, i])
        for name in draws
        for i, group in enumerate(model.groups)
    }
    compared["log likelihood"] = model.log_likelihood(**truth).sum(), model.log_likelihood(**draws).sum(1)
    return trial_record(compared, [fit.runs])


def trial_record(compared: Compared, runs: list[list[Run]]) -> dict[str, Any]:
    """What a calibration file keeps of one trial, given each of its fits' runs."""
    return {
        "ranks": {name: int((x < true).sum()) for name, (true, x) in compared.items()},
        "converged": ended_well(runs),
        "runs": [f"{run.events}: {', '.join(run.failed) or 'fine'}" for attempts in runs for run in attempts],
    }


def spaced(n_draws: int) -> np.ndarray:
    """The positions of RANKED_DRAWS evenly spaced draws, far enough apart to be independent."""
    return np.linspace(0, n_draws - 1, RANKED_DRAWS).astype(int)


def _quantities(spec: GrowthSpec, condition: Condition, draws: Draws, number: int) -> dict[str, np.ndarray]:
    """Every parameter above the cells, one cell's and one event's, and the log likelihood of the raw rows.

    Each trial takes another event, and that event's cell, so that all kinds are ranked.
    """
    series, model = condition.series, condition.model
    event = number * _STRIDE % series.n_events
    cell = series.cell[event]
    named = {spec.public_name(name): draws[name] for name in model.hyperparameters}
    for name in names_at("population"):
        named[spec.public_name(name)] = draws[name][0 if model.cells_vary else cell]
    if model.cells_vary:
        named |= {name: draws[name][cell] for name in names_at("cell")}
    named |= {name: draws[name][event] for name in names_at("event")}
    named["log likelihood"] = np.array(
        [row_log_likelihood(series, model, draws.take(i)).sum() for i in range(draws.n_draws)]
    )
    suffix = f"[{condition.name}]" if len(spec.conditions) > 1 else ""
    return {name + suffix: x for name, x in named.items()}
