"""Fitting the growth model: sketch, compress, sample, check, and try again if need be."""

import logging
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from cellgrow.engine.resources import require, usable_cores
from cellgrow.fitting.effort import MOST_RUNS, Effort, curable
from cellgrow.models.growth import compress, integrated
from cellgrow.models.growth.coordinates import upper_draws
from cellgrow.models.growth.integrated import Integrated
from cellgrow.models.growth.pilot import SKETCH_DRAWS, Sketch, sketch_posterior
from cellgrow.models.growth.sampled import Sampled
from cellgrow.models.growth.specify import Condition, Study
from cellgrow.results.growth import ConditionFit, event_dtype

log = logging.getLogger("cellgrow")

FEWEST_TO_INTEGRATE = 40  # events; fewer leave the posterior too wide for a polynomial
_CHECKED_DRAWS = 24


def first_program(condition: Condition, events: str) -> str:
    """Events are integrated out where that may work, unless [sampler] events says to sample them."""
    integrate = events == "auto" and condition.series.n_events >= FEWEST_TO_INTEGRATE
    return Integrated.program if integrate else condition.model.law.name


def fit_study(study: Study, rng: np.random.Generator, label: str = "") -> list[ConditionFit]:
    sampler, dtype = study.config.sampler, event_dtype(study)
    effort, fits = Effort.first(sampler), {}
    # A condition that had to be lengthened sets the number of draws for all.
    while pending := [c for c in study.conditions if c.name not in fits or fits[c.name].draws < effort.draws]:
        condition = pending[0]
        name = f"{label} ({condition.name})" if len(study.conditions) > 1 else label
        fits[condition.name] = fit = fit_condition(
            condition, effort, sampler.events, rng.spawn(1)[0], name, dtype
        )
        effort = replace(effort, draws=fit.draws)
    return [fits[condition.name] for condition in study.conditions]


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
    runs: list[dict[str, Any]] = []
    care = 0
    with threadpool_limits(1, "blas"):  # the work is split by blocks, and must not depend on the core count
        sketch = pilot = sketch_posterior(series, model, rng)
        while True:
            compressed = compress.compress(series, model, sketch, care)
            route = _route(compressed, sketch, integrate, rng)
            if isinstance(route, Sampled):
                values = 3 * series.n_events * effort.chains * effort.draws * effort.thin
                require(
                    24 * values,
                    12 * values,
                    Path(gettempdir()),
                    label,
                    "Lower [sampler] draws, or fit fewer events.",
                )
            chains = effort.run(route.program, route.data, route.start, rng, label)
            upper = upper_draws(chains.variables, series.n_cells)

            # A few draws, spread over the chains, test the short cuts and sketch the next run if there is one.
            some = rng.choice(upper.n_draws, SKETCH_DRAWS, replace=upper.n_draws < SKETCH_DRAWS)
            picked = {
                name: values[np.divmod(some, effort.draws)] for name, values in chains.variables.items()
            }
            sketch = Sketch(upper.take(some), route.events(upper.take(some), picked, rng))
            checked = slice(_CHECKED_DRAWS)
            errors = {
                "compression": compressed.error(sketch.upper.take(checked), sketch.events.take(checked)),
                "integration": route.error(sketch.upper.take(checked)),
            }
            limits = {"compression": compress.MAX_ERROR, "integration": integrated.MAX_ERROR}
            inexact = {name for name in errors if not errors[name] <= limits[name]}
            if not compressed.table.covers(model, upper.hyper):
                inexact.add("compression")
            last = len(runs) + 1 == MOST_RUNS

            missed, worth_retrying = set(), True
            if last or not inexact:
                fit = ConditionFit(
                    condition,
                    upper,
                    route.events(upper, chains.variables, rng, dtype),
                    chains.stats,
                    runs,
                    route,
                )
                missed, worth_retrying = curable(fit.posterior(), chains.stats)
            runs.append(
                asdict(effort)
                | {
                    "events": route.name,
                    "nodes": len(compressed.node_age),
                    "fell_short": sorted(missed | inexact),
                }
                | {f"{name}_error": error for name, error in errors.items()}
            )
            if last or not worth_retrying:
                return fit
            log.info("%s: fell short (%s); running again", label, ", ".join(runs[-1]["fell_short"]))
            effort, care = effort.harder(missed), care + ("compression" in inexact)
            integrate = (
                isinstance(route, Integrated) and sum("integration" in run["fell_short"] for run in runs) < 2
            )
            if "integration" in inexact and (
                not integrate or "rhat" in curable({"lp": chains.stats["lp"]}, chains.stats)[0]
            ):
                sketch = pilot  # draws from a wrong polynomial say less than it did


def _route(
    compressed: compress.Compressed, sketch: Sketch, integrate: bool, rng: np.random.Generator
) -> Integrated | Sampled:
    for degree in (3, 4) if integrate else ():
        route = Integrated(compressed, sketch.upper, degree, rng, usable_cores())
        if route.error(sketch.upper.take(slice(_CHECKED_DRAWS))) < 0.7 * integrated.MAX_ERROR:
            return route
    return Sampled(compressed, sketch.upper, usable_cores())
