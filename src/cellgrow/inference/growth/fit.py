"""Fitting a law to one condition: pilot draws, a route, NUTS, the checks, and another run if one fails."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from threadpoolctl import threadpool_limits

from cellgrow.engine.programs import Program, program
from cellgrow.engine.progress import progress
from cellgrow.inference.effort import ENOUGH_DRAWS, MOST_RUNS, Effort
from cellgrow.inference.growth.draws import ConditionFit, free_parameters
from cellgrow.inference.growth.exact import Exact
from cellgrow.inference.growth.integrated import Integrated
from cellgrow.inference.growth.pilot import PILOT_DRAWS, pilot_draws
from cellgrow.inference.growth.route import Route, upper_draws
from cellgrow.inference.growth.sampled import Sampled
from cellgrow.inference.programs import PlainProgram, parameters_among, plain_program, sampled_program
from cellgrow.inference.runs import Run, in_words
from cellgrow.models.growth.model import Draws
from cellgrow.models.growth.specify import Condition
from cellgrow.resources import require, reuse_freed_memory

log = logging.getLogger("cellgrow")

# By [sampler] events. A route gives way to the next when its approximations keep missing their bounds.
_ROUTES = {"auto": ("integrated", "sampled", "exact"), "sampled": ("sampled", "exact"), "exact": ("exact",)}
_MOST_MISSES = 3
_HOPELESS_WEIGHTS = 3.0  # their sd; such a miss counts twice
_COLLAPSED_WEIGHTS = 7.0  # likewise; one draw in fifty is then effective
_FEW_ROWS = 2000  # the plain program is then quick, and its adaptation copes with more than the accelerator's
_SHORT_STEPS = 0.95  # as adapt_delta: what defeats the approximations on few rows also makes NUTS diverge


def routes(events: str, plain: PlainProgram) -> tuple[str, ...]:
    """The accelerators know only the shipped model, so an edited program is always sampled as written."""
    return _ROUTES["exact" if plain.edited else events]


def first_program(events: str, plain: PlainProgram) -> Program:
    route = routes(events, plain)[0]
    if route == "integrated":
        return Program.of(program("fast/integrated"))
    return sampled_program(plain.program.name) if route == "sampled" else plain.program


def fit_condition(
    condition: Condition,
    effort: Effort,
    events: str,
    rng: np.random.Generator,
    label: str = "",
    dtype: type = float,
    plain: PlainProgram | None = None,
) -> ConditionFit:
    """`events` is as under [sampler]. Every run is recorded, with the checks that it failed."""
    plain = plain or plain_program(condition.model.law.name)
    reuse_freed_memory()
    with threadpool_limits(1, "blas"):  # the work is split by blocks, and must not depend on the core count
        with progress(f"{label}: finding a first estimate"):
            attempts = _Attempts(
                condition, plain, pilot_draws(condition.series, condition.model, rng), rng, label, dtype
            )
        *accelerated, last = routes(events, plain)
        if is_small := events == "auto" and len(condition.series.size) <= _FEW_ROWS:
            accelerated = accelerated[:1]
        for route in accelerated:
            if fit := attempts.by(route, effort):
                return fit
            log.info("%s: an approximation was not accurate enough; using a slower method", label)
            if is_small:
                effort = replace(effort, adapt_delta=_SHORT_STEPS)
            if not effort.for_ranks:  # NUTS needs this many draws to pass the gate for every event
                effort = replace(effort, draws=max(effort.draws, -(-ENOUGH_DRAWS // effort.chains)))
        fit = attempts.by(last, effort)
    assert fit
    return fit


class _Attempts:
    def __init__(
        self,
        condition: Condition,
        plain: PlainProgram,
        pilot: Draws,
        rng: np.random.Generator,
        label: str,
        dtype: type,
    ) -> None:
        self.condition, self.plain, self.pilot = condition, plain, pilot
        self.rng, self.label, self.dtype = rng, label, dtype
        self.runs: list[Run] = []

    def by(self, name: str, effort: Effort) -> ConditionFit | None:
        """The fit, converged or not; None if this route's approximations cannot meet their bounds."""
        model, rng, misses = self.condition.model, self.rng, 0
        route = self._route(name, strictness=0)
        effort = route.first_effort(effort)
        for attempt in range(1, MOST_RUNS + 1):
            self._require_room(route, effort)
            chains = effort.run(route.program, route.data, route.start, rng, self.label)
            upper = upper_draws(chains.variables, model)
            written = {
                key: x
                for key, x in free_parameters(model, upper, effort.chains).items()
                if key in chains.variables
            }
            failed, curable = effort.judge(written or {"lp": chains.stats["lp"]}, chains.stats)

            # The lower levels are the costly part, so a run that must be repeated gets few draws of them.
            whole = attempt == MOST_RUNS or not curable
            step = 1 if whole else max(effort.chains * effort.draws // PILOT_DRAWS, 1)
            done = route.complete(
                {key: x[:, ::step] for key, x in chains.variables.items()}, rng, self.dtype, self.label
            )
            inexact = set() if name == "exact" else done.beyond_bounds - (set() if whole else {"unmoved"})
            if whole and not inexact:
                judged = free_parameters(model, done.draws, effort.chains) | parameters_among(done.extras)
                failed, curable = effort.judge(judged, chains.stats)
            self.runs.append(effort.record(failed | inexact, events=name, nodes=done.nodes, **done.errors))
            if not inexact and whole and (attempt == MOST_RUNS or not curable):
                return ConditionFit(
                    self.condition, done.draws, done.log_likelihood, chains.stats, self.runs, done.extras
                )

            weights_sd = done.errors.get("surrogate_error", 0)
            # A trapped chain says less than the pilot, and so do copies of a few draws.
            is_poor = (inexact and "rhat" in failed) or weights_sd > _COLLAPSED_WEIGHTS
            if not is_poor and not self.plain.edited:
                self.pilot = done.draws.spaced(PILOT_DRAWS) if whole else done.draws
            if inexact:
                misses += 2 if weights_sd > _HOPELESS_WEIGHTS else 1
            if misses >= _MOST_MISSES or attempt == MOST_RUNS:
                break
            log.info("%s: %s; sampling again", self.label, in_words(failed | inexact))
            del done, chains
            if isinstance(route, Integrated) and not inexact:
                route.centre_on(upper)
            elif name != "exact":
                route = self._route(name, strictness=min(misses, attempt))
            effort = effort.harder(failed - {"rhat", "ess"} if inexact else failed)
            if name == "integrated":  # its coordinates were just standardised, as a metric would be
                effort = replace(effort, adapt_metric=False, warmup=min(effort.warmup, 300))
        return None

    def _route(self, name: str, strictness: int) -> Route:
        with progress(f"{self.label}: preparing to sample"):
            if name == "integrated":
                return Integrated(self.condition, self.pilot, self.rng, strictness)
            if name == "sampled":
                return Sampled(self.condition, self.pilot, strictness)
            return Exact(self.condition, self.pilot, self.plain)

    def _require_room(self, route: Route, effort: Effort) -> None:
        series = self.condition.series
        per_event = {"integrated": 0, "sampled": 3, "exact": 6}[route.name]
        values = per_event * (series.n_events + series.n_cells) * effort.chains * effort.draws * effort.thin
        remedy = "Lower [sampler] draws, or fit fewer events."
        require(24 * values, 16 * values, Path(gettempdir()), self.label, remedy)
