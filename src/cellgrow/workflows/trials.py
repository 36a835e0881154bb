"""One trial of simulation-based calibration: draw the truth, simulate, fit, and rank the truth."""

import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cellgrow.inference.effort import Effort, ended_well
from cellgrow.inference.egg import fit_eggs
from cellgrow.inference.growth.fit import fit_condition
from cellgrow.models.egg import EggModel
from cellgrow.models.growth.model import HYPER, Events, Upper
from cellgrow.models.growth.noise import row_log_likelihood
from cellgrow.models.growth.specify import Condition, GrowthSpec
from cellgrow.workflows.jobs import Job
from cellgrow.workflows.simulate import simulate_condition, simulate_eggs

RANKED_DRAWS = 199  # so that ranks 5 to 194 are the central 95%

type Compared = dict[str, tuple[Any, np.ndarray]]  # a quantity's true value, and its draws


@dataclass(frozen=True)
class Trial:
    """The models' priors stay as the real data set them, whatever is simulated."""

    fitted: Job
    true: Job
    number: int


def run_trial(trial: Trial) -> dict[str, Any]:
    job, sampler = trial.fitted, trial.fitted.config.sampler
    rng = np.random.default_rng([sampler.seed, zlib.crc32(job.law.encode()), trial.number + 1])
    effort, label = (
        Effort(chains=2, draws=500, for_ranks=RANKED_DRAWS),
        f"{job.name}, trial {trial.number + 1}",
    )
    compared: Compared = {}
    runs = []
    if isinstance(study := job.model, GrowthSpec):
        assert isinstance(trial.true.model, GrowthSpec)
        for condition, source in zip(study.conditions, trial.true.model.conditions, strict=True):
            truth, size = simulate_condition(source, rng)
            condition = replace(condition, series=replace(condition.series, size=size))
            fit = fit_condition(condition, effort, sampler.events, rng, label)
            some = _spaced(fit.upper.n_draws)
            true, drawn = (
                _quantities(study, condition, *truth),
                _quantities(study, condition, fit.upper.take(some), fit.events.take(some)),
            )
            compared |= {name: (true[name], drawn[name]) for name in true}
            runs.append(fit.runs)
    else:
        assert isinstance(trial.true.model, EggModel)
        values, size = simulate_eggs(trial.true.model, rng)
        model = replace(study, size=size)
        eggs = fit_eggs(model, effort, rng, label)
        draws = {name: x.reshape(-1, x.shape[-1])[_spaced(x[..., 0].size)] for name, x in eggs.draws.items()}
        compared = {
            f"{name}[{group}]": (values[name][i], draws[name][:, i])
            for name in draws
            for i, group in enumerate(model.groups)
        }
        compared["log likelihood"] = (
            model.log_likelihood(**values).sum(),
            model.log_likelihood(**draws).sum(1),
        )
        runs.append(eggs.runs)
    return {
        "ranks": {name: int((x < true).sum()) for name, (true, x) in compared.items()},
        "converged": ended_well(runs),
        "runs": [f"{run.events}: {', '.join(run.failed) or 'fine'}" for attempts in runs for run in attempts],
    }


def _spaced(n_draws: int) -> np.ndarray:
    """Draws far enough apart to be independent."""
    return np.linspace(0, n_draws - 1, RANKED_DRAWS).astype(int)


def _quantities(
    study: GrowthSpec, condition: Condition, upper: Upper, events: Events
) -> dict[str, np.ndarray]:
    """Every parameter above the cells, one cell's and one event's, and the log likelihood of the raw rows."""
    model = condition.model
    named = {HYPER[i]: upper.hyper[i] for i in model.free} | {
        "top_a0": upper.top_a0[0],
        "top_k": upper.top_k[0],
    }
    named = {study.public_name(name): x for name, x in named.items()}
    if model.cells_vary:
        named |= {"mu_a0": upper.mu_a0[0], "mu_k": upper.mu_k[0]}
    named |= {"a0": events.a0[0], "k": events.k[0], "sigma": events.sigma[0]}
    draws = range(upper.n_draws)
    named["log likelihood"] = np.array(
        [row_log_likelihood(condition.series, model, upper.hyper[:, i], events.take(i)).sum() for i in draws]
    )
    suffix = f"[{condition.name}]" if len(study.conditions) > 1 else ""
    return {name + suffix: x for name, x in named.items()}
