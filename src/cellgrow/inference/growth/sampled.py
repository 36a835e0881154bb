"""The route on which NUTS samples every parameter, from compressed rows: stan/fast/sampled.stan."""

from dataclasses import replace
from typing import Any

import numpy as np

from cellgrow.inference.effort import Effort
from cellgrow.inference.growth.compress import compress
from cellgrow.inference.growth.conjugate import Conjugate
from cellgrow.inference.growth.coordinates import hyper_data, regress
from cellgrow.inference.growth.events import EventBlock
from cellgrow.inference.growth.gaussian import Pair
from cellgrow.inference.growth.guesses import cell_guesses, scattered_starts, typical_fit
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.inference.growth.route import Completed, Variables, compression_errors, draws_last, upper_draws
from cellgrow.inference.growth.rules import LINEARISED
from cellgrow.inference.growth.scales import ScalePrior
from cellgrow.inference.growth.working import to_working
from cellgrow.inference.programs import sampled_program
from cellgrow.models.growth.model import Draws
from cellgrow.models.growth.specify import Condition
from cellgrow.models.parameters import HYPERPARAMETERS

_MANY_EVENTS = 400  # with more, a run of the usual length would miss R-hat by chance
_DRAWS_FOR_GUESSES = 48


class Sampled:
    name = "sampled"

    def __init__(self, condition: Condition, pilot: Draws, strictness: int = 0) -> None:
        self.series, self.model, self.strictness = condition.series, condition.model, strictness
        self.program = sampled_program(self.model.law.name)
        self.compressed = compress(self.series, self.model, pilot, strictness)
        self.noise_guess = typical_fit(self.compressed, pilot).noise_guess()
        self.data: dict[str, Any] = (
            hyper_data(self.compressed, pilot) | self._cell_data(pilot) | self._event_data()
        )

    def first_effort(self, effort: Effort) -> Effort:
        return replace(effort, thin=2) if self.series.n_events > _MANY_EVENTS else effort

    def start(self, rng: np.random.Generator) -> dict[str, Any]:
        starts = scattered_starts(self.data, self.data["n_scales"], rng)
        return starts | {"z_hyper": rng.uniform(-2, 2, self.data["n_free"])}

    def complete(self, variables: Variables, rng: np.random.Generator, dtype: type, label: str) -> Completed:
        draws = self.with_events(variables, dtype)
        quadrature = Quadrature.accurate_for(self.compressed, draws, self.strictness)
        compression, compression_level = compression_errors(self.compressed, draws)
        errors = {
            "compression_error": compression,
            "level_error": abs(quadrature.level_error(draws) + compression_level),
        }
        return Completed(draws, quadrature.log_likelihood(draws, dtype=dtype), errors, self.data["n_nodes"])

    def with_events(self, variables: Variables, dtype: type = float) -> Draws:
        """Stan writes only z, as writing a0, k and sigma too would take as long as sampling them."""
        draws = upper_draws(variables, self.model)
        z_a0, z_k = draws_last(variables["z_a0"]), draws_last(variables["z_k"])
        z_sigma = draws_last(variables["z_sigma"]) if "z_sigma" in variables else 0.0
        log_scale = ScalePrior(self.model, draws).noncentred(*self.noise_guess, z_sigma)

        def place(block: EventBlock) -> tuple[np.ndarray, ...]:
            own = block.events
            prior = block.prior(Pair(draws["mu_a0"], draws["mu_k"])[block.cell])
            conjugate, variance = Conjugate(block.fit, *prior), np.exp(2 * log_scale[own])
            mean, covariance = conjugate.posterior(variance, conjugate.inverse_determinant(variance))
            x = mean + covariance.root_times(z_a0[own], z_k[own])
            return x.a, x.k, block.scales.sigma(log_scale[own])

        a0, k, sigma = Quadrature.by_one_rule(self.compressed, LINEARISED).gather(
            draws, place, 3, dtype=dtype
        )
        return draws.plus(a0=a0, k=k, sigma=sigma)

    def _cell_data(self, pilot: Draws) -> dict[str, Any]:
        draws = pilot.spaced(_DRAWS_FOR_GUESSES)
        guesses, working = (
            cell_guesses(self.compressed, draws),
            np.zeros((len(HYPERPARAMETERS), draws.n_draws)),
        )
        for name, values in zip(self.model.hyperparameters, to_working(self.model, draws), strict=True):
            working[HYPERPARAMETERS.index(name)] = values
        return guesses.data | {
            "mu_a0_guess": regress(guesses.mu_a0, working),
            "mu_k_guess": regress(guesses.mu_k - guesses.mu_k_per_a0[:, None] * guesses.mu_a0, working),
            "mu_k_per_a0": guesses.mu_k_per_a0,
        }

    def _event_data(self) -> dict[str, Any]:
        series, model, compressed = self.series, self.model, self.compressed
        table, forms, reference = compressed.table, compressed.linearised, compressed.reference
        n_scales = 0 if model.shared_scale else series.n_events
        cut_mean, cut_sd = model.a0_prior(series.born, 0.0, 0.0)
        return {
            "n_events": series.n_events,
            "cell": series.cell + 1,
            "born": series.born,
            "cut_a0_mean": cut_mean,
            "cut_a0_sd": cut_sd,
            "n_scales": n_scales,
            "lognormal_scales": model.lognormal_scales,
            "n_frames": series.n_frames,
            "n_nodes": len(compressed.node_age),
            "node_age": compressed.node_age,
            "node_size": compressed.node_size,
            "n_terms": table.mixing.shape[1:],
            "noise_pad": table.pads,
            "window": table.window,
            "n_weights": len(table.mixing),
            "mixing": table.mixing.reshape(len(table.mixing), -1),
            "form": compressed.form,
            "log_determinant": table.log_determinant.sum(0),
            "reference_a0": reference.a0,
            "reference_k": reference.k,
            "reference_gamma": reference.gamma,
            "curvature": forms[[0, 0, 1], [0, 1, 1]],
            "gradient": forms[:2, -1],
            "n_shaped": 2 if model.law.shaped else 0,
            "per_gamma": -forms[:2, 2] if model.law.shaped else [],
            "log_scale_estimate": self.noise_guess[0][:n_scales, 0],
            "log_scale_precision": self.noise_guess[1][:n_scales, 0],
        }
