"""The route on which NUTS sees only the hyperparameters: stan/fast/integrated.stan.

Stan samples a polynomial surrogate of their marginal likelihood. Each draw is then weighed by the likelihood
itself and resampled (Timonen et al. 2023), and the cells and events are drawn from their conditionals.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from cellgrow.engine.programs import Program, program
from cellgrow.engine.progress import progress
from cellgrow.inference.effort import ENOUGH_DRAWS, Effort
from cellgrow.inference.growth.cells import draw_cells
from cellgrow.inference.growth.compress import Compressed, compress, widened
from cellgrow.inference.growth.coordinates import hyper_data
from cellgrow.inference.growth.correction import finer_correction
from cellgrow.inference.growth.marginal import upper_levels, with_enough_sweeps
from cellgrow.inference.growth.precision import in_single_precision_if_safe
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.inference.growth.route import Completed, Variables, compression_errors, upper_draws
from cellgrow.inference.growth.surrogate import fit_surrogate
from cellgrow.inference.growth.working import to_working
from cellgrow.inference.resampling import importance_weights, systematic_resample
from cellgrow.models.growth.model import Draws
from cellgrow.models.growth.specify import Condition
from cellgrow.models.parameters import HYPERPARAMETERS

_EVENTS_PER_THINNING = 300  # drawing so many events costs about ten times what NUTS does
_FEW_EVENTS = 40  # one of them can sway its cell; their draws range too widely for single precision
_MOST_LENGTHENING = 4
_FEW_STORED = 2000  # draws, which must then be near independent to pass the gate
_FEW_PARAMETERS = 4  # NUTS is then so cheap that it runs longer for far fewer events


class Integrated:
    name = "integrated"

    def __init__(
        self, condition: Condition, pilot: Draws, rng: np.random.Generator, strictness: int = 0
    ) -> None:
        self.series, self.model, self.strictness = condition.series, condition.model, strictness
        self.program = Program.of(program("fast/integrated"))
        compressed = compress(self.series, self.model, pilot, strictness)
        self.quadrature = Quadrature.accurate_for(compressed, pilot, strictness)
        if self.series.n_events < _FEW_EVENTS:
            self.quadrature = with_enough_sweeps(self.quadrature, pilot)
        elif not strictness:
            self.quadrature = in_single_precision_if_safe(self.quadrature, pilot)
        self.surrogate, explored = fit_surrogate(self.quadrature, pilot, rng, strictness)
        self.centre_on(explored)

    @property
    def compressed(self) -> Compressed:
        return self.quadrature.compressed

    def centre_on(self, draws: Draws) -> None:
        """Standardise the sampler's coordinates over these draws."""
        coordinates = hyper_data(self.compressed, draws)
        order = [self.model.hyperparameters.index(HYPERPARAMETERS[i - 1]) for i in coordinates["free"]]
        self.data: dict[str, Any] = coordinates | self.surrogate.for_stan(order)

    def first_effort(self, effort: Effort) -> Effort:
        """NUTS runs long enough for the gate, or longer where it is the lesser cost, and is thinned."""
        per_thinning = _EVENTS_PER_THINNING
        if len(self.model.hyperparameters) <= _FEW_PARAMETERS:
            per_thinning //= 5 if self.model.law.linear else 10  # a linear law's events cost half as much
        total = ENOUGH_DRAWS * min(1 + self.series.n_events // per_thinning, _MOST_LENGTHENING)
        stored = effort.chains * effort.draws
        most = 2 if effort.for_ranks else 8 if stored <= _FEW_STORED else 4
        thin = np.clip(total / stored, 1, most)
        whole_halvings = 2 ** round(np.log2(thin))
        # Few stored draws leave little room above the gate for a chain that sticks in a tail.
        adapt_delta = 0.85 if effort.for_ranks or stored >= ENOUGH_DRAWS else 0.9
        balanced = tuple(self.model.hyperparameters)
        return replace(effort, thin=whole_halvings, adapt_delta=adapt_delta, balanced=balanced)

    def start(self, rng: np.random.Generator) -> dict[str, Any]:
        return {"z_hyper": rng.uniform(-2, 2, self.data["n_free"])}

    def complete(self, variables: Variables, rng: np.random.Generator, dtype: type, label: str) -> Completed:
        hyper, n_chains = upper_draws(variables, self.model), len(variables["z_hyper"])
        if not self.compressed.table.covers(hyper):  # NUTS went further into a tail than the pilot did
            wider = widened(self.compressed, hyper, self.strictness)
            self.quadrature = replace(self.quadrature, compressed=wider)
        passes = 3 * self.series.n_events * hyper.n_draws
        with progress(f"{label}: estimating each cycle", total=passes) as advance, np.errstate(all="ignore"):
            levels = upper_levels(self.quadrature, hyper, advance)
            cells = draw_cells(self.quadrature, levels, rng, dtype, advance)
            log_weight = levels.log_likelihood + cells.log_weight
            log_weight -= self.surrogate(to_working(self.model, hyper))
            correction, integration = finer_correction(self.model, cells, log_weight, rng)
            weight = importance_weights(log_weight + correction)

            kept = systematic_resample(weight.reshape(n_chains, -1), rng)
            for rows in np.array_split(cells.log_likelihood, 64):  # in place, as it is large
                rows[:] = rows[:, kept]
            # Events that are stored in double precision are drawn in it.
            rules = self.quadrature if dtype is np.float32 else replace(self.quadrature, dtype=float)
            draws, unmoved = rules.draw_events(cells.draws.take(kept), rng, dtype, advance=advance)
        compression, compression_level = compression_errors(self.compressed, draws)
        errors = {
            "compression_error": compression,
            "integration_error": integration,
            "surrogate_error": float(weight.std()),
            "level_error": abs(self.quadrature.level_error(draws) + compression_level),
            "unmoved": max(unmoved, cells.unmoved),
        }
        return Completed(draws, cells.log_likelihood, errors, len(self.compressed.node_age))
