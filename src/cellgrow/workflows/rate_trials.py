"""One trial of simulation-based calibration for the rate model."""

from dataclasses import replace
from typing import Any

import numpy as np

from cellgrow.inference.effort import Effort
from cellgrow.inference.rates.fit import fit_rates
from cellgrow.models.rates.model import RateModel
from cellgrow.models.rates.parameters import NAMES
from cellgrow.models.rates.simulate import simulate_rates
from cellgrow.models.rates.specify import RateCondition
from cellgrow.workflows.trials import Compared, spaced, trial_record


def run_rate_trial(conditions: list[RateCondition], seed: int, number: int) -> dict[str, Any]:
    """Simulate each condition, fit it, and rank the truth. The design and priors are the real data's."""
    rng, runs = np.random.default_rng([seed, 0, number + 1]), []
    compared: Compared = {}
    for condition in conditions:
        truth = simulate_rates(condition.model, rng)
        model = replace(condition.model, log_size=truth.log_size)
        fit = fit_rates(model, Effort(chains=4, draws=1000), rng, f"trial {number + 1}")
        true = _quantities(model, truth.logs, truth.coefficients)
        drawn = _quantities(model, fit.logs, fit.coefficients)
        suffix = f"[{condition.name}]" if len(conditions) > 1 else ""
        for name, draws in drawn.items():
            compared[name + suffix] = true[name], draws.ravel()[spaced(draws.size)]
        runs.append(fit.runs)
    return trial_record(compared, runs)


def _quantities(model: RateModel, logs: np.ndarray, coefficients: np.ndarray) -> dict[str, np.ndarray]:
    """The hyperparameters, the mean rate, and the first term of the profile, the covariates and the trend."""
    named = {name: logs[..., i] for i, name in enumerate(NAMES) if model.active[i]}
    return named | {
        name: coefficients @ model.basis[terms.start]
        for name, terms in model.terms.items()
        if terms.stop > terms.start
    }
