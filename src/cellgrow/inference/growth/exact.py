"""The route on which NUTS samples the plain Stan program, on the raw rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from cellgrow.inference.effort import Effort
from cellgrow.inference.growth.compress import compress
from cellgrow.inference.growth.gaussian import Symmetric
from cellgrow.inference.growth.guesses import cell_guesses, scattered_starts, typical_fit
from cellgrow.inference.growth.quadrature import MAX_LEVEL_ERROR, Quadrature
from cellgrow.inference.growth.route import Completed, Variables, compression_errors, draws_last, upper_draws
from cellgrow.inference.programs import PlainProgram
from cellgrow.models.growth.model import Draws
from cellgrow.models.growth.noise import log_innovation
from cellgrow.models.growth.specify import Condition
from cellgrow.models.parameters import HYPERPARAMETERS, PARAMETERS, names_at
from cellgrow.models.priors import Prior

_UNUSED_PRIOR = Prior("normal", (0, 1))  # for a parameter of length 0
_SCALARS = ("sigma_a0", "sigma_k")  # the others are vectors, which may be empty
_COORDINATES = ("innovation", "mu_innovation")


class Exact:
    name = "exact"

    def __init__(self, condition: Condition, pilot: Draws, plain: PlainProgram) -> None:
        self.series, self.model, self.pilot = condition.series, condition.model, pilot
        self.plain, self.program = plain, plain.program
        self.data = plain_data(condition, pilot)

    def first_effort(self, effort: Effort) -> Effort:
        """An edit may move the posterior far from the guesses, and then needs Stan's whole warm-up."""
        return replace(
            effort,
            adapt_metric=True,
            warmup=1000 if self.plain.edited else 200,
            max_depth=10,
            significant_figures=12,
        )

    def start(self, rng: np.random.Generator) -> dict[str, Any]:
        draw = self.pilot.take(rng.integers(self.pilot.n_draws))
        starts: dict[str, Any] = {
            name: draw[name] if name in _SCALARS else [draw[name]] for name in self.model.hyperparameters
        }
        starts["mu_innovation"] = starts.pop("mu_sigma")[0] * np.exp(
            log_innovation(draw["rho"], draw["persistence"])
        )
        return starts | scattered_starts(
            self.data, 0 if self.model.shared_scale else self.series.n_events, rng
        )

    def complete(self, variables: Variables, rng: np.random.Generator, dtype: type, label: str) -> Completed:
        sizes = dict.fromkeys(names_at("cell"), self.series.n_cells) | dict.fromkeys(
            names_at("event"), self.series.n_events
        )
        self.plain.require(
            variables, sizes | {name: 1 for name in self.model.hyperparameters if name in variables}
        )
        events = {name: draws_last(variables[name], dtype) for name in names_at("event")}
        draws = upper_draws(variables, self.model).plus(**events)
        if self.plain.edited:
            optional = [
                *self.model.hyperparameters,
                *(names_at("population") if self.model.cells_vary else ()),
            ]
            for name in set(optional) - set(variables):
                del draws[name]
            unknown = [name for name in variables if name not in (*PARAMETERS, *_COORDINATES)]
            extras = {name: variables[name] for name in unknown if not name.startswith("z_")}
            return Completed(draws, None, {}, extras=extras)

        # The draws are exact. The log likelihood, with each event's own parameters integrated out, is not.
        for strictness in range(3):
            compressed = compress(self.series, self.model, draws, strictness)
            quadrature = Quadrature.accurate_for(compressed, draws, strictness)
            level = abs(quadrature.level_error(draws) + compression_errors(compressed, draws)[1])
            if level <= MAX_LEVEL_ERROR:
                break
        return Completed(draws, quadrature.log_likelihood(draws, dtype=dtype), {"level_error": level})


def plain_data(condition: Condition, pilot: Draws) -> dict[str, Any]:
    """The data block of stan/growth_model.stan."""
    series, model = condition.series, condition.model
    compressed = compress(series, model, pilot)
    fit, cells = typical_fit(compressed, pilot), cell_guesses(compressed, pilot.spaced(16))
    log_noise, log_noise_precision = fit.noise_guess()
    # A curve's a0 and k trade off, so the prior of a0 says something about k too.
    typical = {
        name: np.median(pilot[name], axis=-1, keepdims=True) for name in ("mu_a0", "sigma_a0", "sigma")
    }
    innovation = np.median(log_innovation(pilot["rho"], pilot["persistence"]))
    mean_a0, sd_a0 = model.a0_prior(series.born[:, None], typical["mu_a0"][series.cell], typical["sigma_a0"])
    from_prior = np.square(typical["sigma"] * np.exp(innovation) / sd_a0)
    covariance = (fit.information + Symmetric(from_prior, 0, 0)).inverse()
    a0_per_k, step_k = (
        -fit.information.ak / fit.information.aa,
        covariance.ak * from_prior * (mean_a0 - fit.estimate.a),
    )
    per_event = {
        "a0_guess": fit.estimate.a + a0_per_k * step_k,
        "k_guess": fit.estimate.k + step_k,
        "a0_information": fit.information.aa,
        "k_information": 1 / covariance.kk,
        "a0_per_k": a0_per_k,
        "log_noise_guess": log_noise,
        "log_noise_precision": log_noise_precision,
    }
    return {
        "n_rows": len(series.size),
        "n_events": series.n_events,
        "size": series.size,
        "age": series.age,
        "event": series.event + 1,
        "cell": series.cell + 1,
        "n_born": int(series.born.sum()),
        "born": np.flatnonzero(series.born) + 1,
        "cut": np.flatnonzero(~series.born) + 1,
        "frame_interval": series.interval,
        "rounding": series.rounding,
        "correlated": int(model.correlated),
        "noise_scale": 0 if model.shared_scale else 2 if model.lognormal_scales else 1,
        "shaped": int(model.law.shaped),
        "drift_limit": model.drift_limit,
        **{
            f"{name}_prior": model.priors.get(name, _UNUSED_PRIOR).for_stan
            for name in (*HYPERPARAMETERS, "cut_a0")
        },
        **{name: values[:, 0] for name, values in per_event.items()},
        "mu_a0_guess": np.median(cells.mu_a0, axis=1),
        "mu_k_guess": np.median(cells.mu_k, axis=1),
        **cells.data,
    }
