"""Fitting the growth model: sketch, compress, sample, check, and try again if need be."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import gettempdir

import numpy as np
from threadpoolctl import threadpool_limits

from cellgrow.engine.chains import Chains
from cellgrow.inference.effort import MOST_RUNS, Effort
from cellgrow.inference.growth import compress, integrated
from cellgrow.inference.growth.coordinates import upper_draws
from cellgrow.inference.growth.draws import ConditionFit, named_levels
from cellgrow.inference.growth.integrated import Integrated
from cellgrow.inference.growth.pilot import SKETCH_DRAWS, sketch_posterior
from cellgrow.inference.growth.sampled import Sampled
from cellgrow.inference.runs import Run
from cellgrow.models.growth.model import Sketch, Upper
from cellgrow.models.growth.specify import Condition
from cellgrow.resources import require, usable_cores

type Route = Integrated | Sampled

log = logging.getLogger("cellgrow")

FEWEST_TO_INTEGRATE = 40  # events; fewer leave the posterior too wide for a polynomial
# Sampling more events than this is slow, and a run of the usual length would miss R-hat by chance.
_MANY_EVENTS = 400


def first_program(condition: Condition, events: str) -> str:
    """Events are integrated out where that may work, unless [sampler] events says to sample them."""
    integrate = events == "auto" and condition.series.n_events >= FEWEST_TO_INTEGRATE
    return Integrated.program if integrate else condition.model.law.name


def fit_condition(
    condition: Condition,
    effort: Effort,
    events: str,
    rng: np.random.Generator,
    label: str = "",
    dtype: type = float,
) -> ConditionFit:
    """`events` is as under [sampler]. Every run is recorded, with what it fell short in."""
    series, model = condition.series, condition.model
    integrate = first_program(condition, events) == Integrated.program
    runs: list[Run] = []
    with threadpool_limits(1, "blas"):  # the work is split by blocks, and must not depend on the core count
        sketch = pilot = sketch_posterior(series, model, rng)
        while True:
            compressed = compress.compress(series, model, sketch, care=_times(runs, "compression"))
            route = _route(compressed, sketch, integrate, _times(runs, "integration"), rng)
            if isinstance(route, Sampled) and series.n_events > _MANY_EVENTS:
                effort = replace(effort, thin=max(effort.thin, 2))
            _require_room(route, effort, label)
            chains = effort.run(route.program, route.data, route.start, rng, label)
            upper = upper_draws(chains.variables, series.n_cells)
            sketch = _sketch_of(route, upper, chains, rng)
            errors, inexact = _test_short_cuts(route, upper, sketch)

            # Drawing the events is the costly part, so it waits until all else has passed.
            last = len(runs) + 1 == MOST_RUNS
            missed: set[str]
            if inexact:
                missed, worth_retrying = set(), True
            elif chains.stats["diverging"].any():
                missed, worth_retrying = {"divergences"}, True
            else:
                levels = named_levels(condition, upper, effort.chains)
                missed, worth_retrying = effort.judge(levels, chains.stats)
            if last or not worth_retrying:
                drawn = route.events(upper, chains.variables, rng, dtype)
                fit = ConditionFit(
                    condition, upper, drawn, chains.stats, runs, route.log_likelihood(upper, dtype)
                )
                missed, worth_retrying = effort.judge(fit.posterior(), chains.stats)
            runs.append(
                effort.record(missed | inexact, events=route.name, nodes=len(compressed.node_age), **errors)
            )
            if last or not worth_retrying:
                return fit

            log.info("%s: fell short (%s); running again", label, ", ".join(runs[-1].failed))
            effort = effort.harder(missed)
            tries = 3 if series.n_events > _MANY_EVENTS else 2
            integrate = isinstance(route, Integrated) and _times(runs, "integration") < tries
            if (
                "integration" in inexact
                and "rhat" in effort.judge({"lp": chains.stats["lp"]}, chains.stats)[0]
            ):
                sketch = pilot  # a chain was trapped, so these draws say less than the pilot did


def _times(runs: list[Run], shortfall: str) -> int:
    return sum(shortfall in run.failed for run in runs)


def _route(
    compressed: compress.Compressed, sketch: Sketch, integrate: bool, care: int, rng: np.random.Generator
) -> Route:
    if integrate and (route := Integrated(compressed, sketch.upper, usable_cores)).prepare(rng, care):
        return route
    return Sampled(compressed, sketch.upper, usable_cores)


def _require_room(route: Route, effort: Effort, label: str) -> None:
    series = route.compressed.tangent.series
    columns = 4 * series.n_cells + 3 * series.n_events * isinstance(route, Sampled)
    values = columns * effort.chains * effort.draws * effort.thin
    require(
        24 * values, 12 * values, Path(gettempdir()), label, "Lower [sampler] draws, or fit fewer events."
    )


def _sketch_of(route: Route, upper: Upper, chains: Chains, rng: np.random.Generator) -> Sketch:
    """A few draws from all over the chains, to test the short cuts on and to steer the next run."""
    some = rng.choice(upper.n_draws, SKETCH_DRAWS, replace=upper.n_draws < SKETCH_DRAWS)
    place = np.unravel_index(some, chains.stats["lp"].shape)
    picked = {name: values[place] for name, values in chains.variables.items()}
    return Sketch(upper.take(some), route.events(upper.take(some), picked, rng))


def _test_short_cuts(route: Route, upper: Upper, sketch: Sketch) -> tuple[dict[str, float], set[str]]:
    """The measured errors in the log density, and the short cuts whose error is too large."""
    compressed, checked = route.compressed, slice(integrated.CHECKED_DRAWS)
    compression = compressed.error(sketch.upper.take(checked), sketch.events.take(checked))
    covered = compressed.table.covers(compressed.tangent.model, upper.hyper)
    integration = route.error(upper)
    exact = {
        "compression": covered and compression <= compress.MAX_ERROR,
        "integration": integration <= integrated.MAX_ERROR,
    }
    errors = {"compression_error": compression, "integration_error": integration}
    return errors, {name for name, fine in exact.items() if not fine}
