"""The `simulate` verb: a data set like a config's or a fit's, from parameters that are known."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from cellgrow.config import Config, ConfigLike, load_config, nearest_names
from cellgrow.engine.progress import progress
from cellgrow.errors import InputError
from cellgrow.files import origin, replacing
from cellgrow.models.egg import EggModel
from cellgrow.models.growth.model import Draws
from cellgrow.models.growth.simulate import draw_parameters, draw_sizes
from cellgrow.models.growth.specify import Condition, GrowthSpec
from cellgrow.models.priors import Prior
from cellgrow.results.findings import Findings
from cellgrow.results.reader import any_law
from cellgrow.results.spreadsheet import as_csv
from cellgrow.workflows.jobs import plan_jobs
from cellgrow.workflows.simulate_cells import Values, simulate_cells, simulate_clutches

MARK = "# SIMULATED by cellgrow"
_MOST_TRIES = 1000


@dataclass(frozen=True)
class _Simulated:
    rows: pd.DataFrame
    truth: list[dict]
    about: str
    units: dict[str, str]
    source: Path | None = None  # the config or result that it was made from
    inputs: tuple[Path, ...] = ()  # the data that the config reads


@progress("simulating")
def simulate(
    config: ConfigLike | xr.DataTree | None = None,
    out: str | os.PathLike[str] | None = None,
    law: str | None = None,
    seed: int | None = None,
    values: Values | None = None,
    force: bool = False,
    table: pd.DataFrame | None = None,
) -> Findings:
    """SIMULATED data, from parameters that are known.

    Parameters
    ----------
    config : path, dict, Config or DataTree, optional
        A config gives sizes from the fitted model, at the config's own cells, events and times. A result
        gives a new experiment with cells or eggs like its own. Nothing gives cells like E. coli.
    out : path, optional
        A CSV file to write. Only an earlier simulation from the same config or result is replaced.
    law : str, optional
        The growth law. By default a config's last, or the one nearest to a result's cells.
    seed : int, optional
        By default a config's own, or else 0.
    values : dict, optional
        With a config, the model's parameters; the rest are drawn from their priors. Otherwise settings of
        the cells and the film, such as `lineages`, `generations`, `interval`, `replicates` or `lag`.
    force : bool
        Replace `out` whatever it holds.
    table : DataFrame, optional
        The config's data, in place of its files.

    Returns
    -------
    Findings
        The rows. The table "True values" has the parameters that were used.

    Examples
    --------
    >>> cellgrow.simulate("results/pilot_exponential.nc", values={"replicates": 4, "interval": 3})
    >>> cellgrow.simulate(values={"design": "colonies", "lineages": 5, "duration": 150, "lag": 0.5})
    """
    values = dict(values or {})
    if config is None or isinstance(config, xr.DataTree) or _names_a_result(config):
        made = _like_cells(
            config, values | ({"law": law} if law else {}), np.random.default_rng(abs(seed or 0))
        )
    else:
        made = _from_model(load_config(config), table, law, seed, values)
    notes = [f"Simulated {len(made.rows):,} rows of {made.about}."]
    if out is not None:
        _write(made, Path(out), force)
        notes.append(f"Written to {out}.")
    return Findings.of(made.rows, notes, {"True values": made.truth}, simulated=True)


def _names_a_result(config: object) -> bool:
    return isinstance(config, str | os.PathLike) and Path(config).suffix.lower() == ".nc"


def _like_cells(result: Any, values: Values, rng: np.random.Generator) -> _Simulated:
    if result is None:
        return _Simulated(*simulate_cells(None, values, rng), "growing cells", {"time": "min", "size": "µm"})
    fit, source = any_law(result), None if isinstance(result, xr.DataTree) else Path(result)
    units = {name: fit.attrs.get(f"{name}_unit", "") for name in ("time", "size")}
    if fit.attrs["model"] == "growth":
        return _Simulated(*simulate_cells(fit, values, rng), "cells like a fit's", units, source)
    return _Simulated(*simulate_clutches(fit, values, rng), "eggs like a fit's", units, source)


def _from_model(
    config: Config, table: pd.DataFrame | None, law: str | None, seed: int | None, values: Mapping[str, Any]
) -> _Simulated:
    job = plan_jobs(config, table, [law] if law else None)[-1]
    rng = np.random.default_rng(config.sampler.seed if seed is None else abs(seed))
    if isinstance(job.model, GrowthSpec):
        rows, truth = _growth(job.model, values, rng)
    else:
        rows, truth = _eggs(job.model, values, rng)
    units = {"time": getattr(job.data, "time_unit", ""), "size": job.data.size_unit}
    inputs = tuple(config.folder / name for name in job.data.sources)
    return _Simulated(
        rows, truth, f"{job.law} growth" if job.law else "egg areas", units, config.source, inputs
    )


def _write(made: _Simulated, path: Path, force: bool) -> None:
    signature = f"(source {origin(made.source, path.parent) or 'none'})"
    if path.exists() and not force and (objection := _why_not_replace(path, made, signature)):
        raise InputError(
            f"{path} {objection}, so it was left alone.", "Choose another --out, or pass --force."
        )
    header = {name: f"{name} ({unit})" for name, unit in made.units.items() if unit}
    text = as_csv(made.rows.rename(columns=header))
    with replacing(path) as partial:
        partial.write_text(f"{MARK}: {made.about} {signature}\n{text}", encoding="utf-8")


def _why_not_replace(path: Path, made: _Simulated, signature: str) -> str:
    if any(file.exists() and path.samefile(file) for file in made.inputs):
        return "is the config's own input"
    first_line = ""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        first_line = file.readline(1000)
    if not first_line.startswith(MARK):
        return "exists and is not simulated data"
    return "" if signature in first_line else "was simulated from something else"


def _redraw_until_positive[T](draw: Callable[[], tuple[T, np.ndarray]]) -> tuple[T, np.ndarray]:
    """Draws again until every size is positive. Choosing by the data alone leaves calibration exact."""
    for _ in range(_MOST_TRIES):
        truth, sizes = draw()
        if np.isfinite(sizes).all() and (sizes > 0).all():
            return truth, sizes
    problem = f"{_MOST_TRIES} simulated data sets in a row held sizes that were not positive."
    raise InputError(problem, "Look at the priors with `cellgrow prior`, and narrow them or the values set.")


def simulate_condition(
    condition: Condition, rng: np.random.Generator, fixed: Mapping[str, float] | None = None
) -> tuple[Draws, np.ndarray]:
    def draw() -> tuple[Draws, np.ndarray]:
        truth = draw_parameters(condition.series, condition.model, 1, rng, fixed)
        return truth, draw_sizes(condition.series, condition.model, truth.take(0), rng)

    return _redraw_until_positive(draw)


def simulate_eggs(
    model: EggModel, rng: np.random.Generator, fixed: Mapping[str, float] | None = None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    def draw() -> tuple[dict[str, np.ndarray], np.ndarray]:
        truth = {name: x[0] for name, x in model.draw_parameters(1, rng).items()}
        truth |= {name: np.full(len(model.groups), value) for name, value in (fixed or {}).items()}
        return truth, model.draw_sizes(truth["mu"], truth["sigma"], rng)

    return _redraw_until_positive(draw)


def _check(values: Mapping[str, float], priors: Mapping[str, Prior]) -> None:
    for name, value in values.items():
        if name not in priors:
            raise InputError(
                f"{name} is not a parameter of this model that can be set.", nearest_names(name, priors)
            )
        if isinstance(value, str):
            raise InputError(f"{name} cannot be {value!r}.", "Give a number.")
        if not (np.isfinite(value) and priors[name].lower <= value <= priors[name].upper):
            allowed = f"from {priors[name].lower:g} to {priors[name].upper:.3g}"
            raise InputError(f"{name} cannot be {value:g}.", f"Give a number {allowed}.")


def _eggs(
    model: EggModel, values: Mapping[str, float], rng: np.random.Generator
) -> tuple[pd.DataFrame, list[dict]]:
    _check(values, model.priors)
    truth, sizes = simulate_eggs(model, rng, values)
    frame = pd.DataFrame({"group": np.array(model.groups)[model.group], "size": sizes})
    return frame, pd.DataFrame({"group": model.groups} | truth).to_dict("records")


def _growth(
    spec: GrowthSpec, values: Mapping[str, float], rng: np.random.Generator
) -> tuple[pd.DataFrame, list[dict]]:
    sizes, truth = [], []
    for condition in spec.conditions:
        names = {spec.public_name(name): name for name in condition.model.priors if name != "cut_a0"}
        _check(values, {public: condition.model.priors[name] for public, name in names.items()})
        # Every event starts at a birth, so that the values set describe all that is simulated.
        condition = replace(
            condition, series=replace(condition.series, born=np.ones_like(condition.series.born))
        )
        drawn, size = simulate_condition(condition, rng, {names[name]: x for name, x in values.items()})
        truth += [
            {"condition": condition.name, "parameter": public, "value": float(x)}
            for public, name in names.items()
            for x in drawn[name].ravel()
        ]
        sizes.append(size)
    rows = spec.tracks.rows[spec.tracks.rows["excluded"] == ""]
    events = spec.tracks.events
    own_names = [
        label.removeprefix(f"{cell}/") for label, cell in zip(events["label"], events["cell"], strict=True)
    ]
    owner = events.assign(event=own_names).iloc[rows["event"]]
    labels = {name: owner[name].to_numpy() for name in ("cell", "event", "condition")}
    return pd.DataFrame({"time": rows["time"].to_numpy(), "size": np.concatenate(sizes)} | labels), truth
