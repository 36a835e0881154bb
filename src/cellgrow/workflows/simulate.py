"""The `simulate` verb: a data set like the config's own, from parameters that are known."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cellgrow.config import ConfigLike, load_config, nearest_names
from cellgrow.errors import InputError
from cellgrow.files import replacing
from cellgrow.models.egg import EggModel
from cellgrow.models.growth.model import HYPER, Events, Upper
from cellgrow.models.growth.simulate import draw_parameters, draw_sizes
from cellgrow.models.growth.specify import Condition, GrowthSpec
from cellgrow.models.priors import Prior
from cellgrow.results.spreadsheet import as_csv
from cellgrow.workflows.jobs import plan_jobs

MARK = "# SIMULATED by cellgrow"
_MOST_TRIES = 1000


def simulate(
    config: ConfigLike,
    out: str | os.PathLike[str] | None = None,
    law: str | None = None,
    seed: int | None = None,
    values: Mapping[str, float] | None = None,
    force: bool = False,
    table: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Sizes simulated at the config's own cells, events and times, and written to `out` if given.

    Parameters come from `values`, or else from their priors; `attrs["tables"]` has those used. The law is
    the config's last unless one is named.
    """
    config, values = load_config(config), dict(values or {})
    job = plan_jobs(config, table, [law] if law else None)[-1]
    rng = np.random.default_rng(config.sampler.seed if seed is None else abs(seed))
    if isinstance(job.model, GrowthSpec):
        frame, truth = _growth(job.model, values, rng)
    else:
        frame, truth = _eggs(job.model, values, rng)
    about = f"{job.law} growth" if job.law else "egg areas"
    notes = [f"Simulated {len(frame):,} rows of {about}."]
    if out is not None:
        path = Path(out)
        if (
            path.exists()
            and not force
            and not path.read_bytes().lstrip(b"\xef\xbb\xbf").startswith(MARK.encode())
        ):
            raise InputError(
                f"{path} exists and is not simulated data.", "Choose another --out, or pass --force."
            )
        units = {"time": getattr(job.data, "time_unit", ""), "size": job.data.size_unit}
        headed = frame.rename(columns={name: f"{name} ({unit})" for name, unit in units.items() if unit})
        with replacing(path) as partial:
            partial.write_text(f"{MARK}: {about}\n{as_csv(headed)}", encoding="utf-8")
        notes.append(f"Written to {path}.")
    frame.attrs = {"simulated": True, "notes": notes, "tables": {"True values": truth}}
    return frame


def physical[T](draw: Callable[[], tuple[T, np.ndarray]]) -> tuple[T, np.ndarray]:
    """Draws again until every size is positive. Choosing by the data alone leaves calibration exact."""
    for _ in range(_MOST_TRIES):
        truth, sizes = draw()
        if np.isfinite(sizes).all() and (sizes > 0).all():
            return truth, sizes
    problem = f"{_MOST_TRIES} simulated data sets in a row held sizes that were not positive."
    raise InputError(problem, "Look at the priors with `cellgrow prior`, and narrow them or the values set.")


def simulate_condition(
    condition: Condition, rng: np.random.Generator, fixed: Mapping[str, float] | None = None
) -> tuple[tuple[Upper, Events], np.ndarray]:
    def draw() -> tuple[tuple[Upper, Events], np.ndarray]:
        upper, events = draw_parameters(condition.series, condition.model, 1, rng, fixed)
        return (upper, events), draw_sizes(
            condition.series, condition.model, upper.hyper[:, 0], events.take(0), rng
        )

    return physical(draw)


def simulate_eggs(
    model: EggModel, rng: np.random.Generator, fixed: Mapping[str, float] | None = None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    def draw() -> tuple[dict[str, np.ndarray], np.ndarray]:
        truth = {name: x[0] for name, x in model.draw_parameters(1, rng).items()}
        truth |= {name: np.full(len(model.groups), value) for name, value in (fixed or {}).items()}
        return truth, model.draw_sizes(truth["mu"], truth["sigma"], rng)

    return physical(draw)


def _check(values: Mapping[str, float], priors: Mapping[str, Prior]) -> None:
    for name, value in values.items():
        if name not in priors:
            raise InputError(
                f"{name} is not a parameter of this model that can be set.", nearest_names(name, priors)
            )
        if not (np.isfinite(value) and priors[name].lower <= value <= priors[name].upper):
            allowed = f"from {priors[name].lower:g} to {priors[name].upper:.3g}"
            raise InputError(f"{name} cannot be {value:g}.", f"Give a number {allowed}.")


def _eggs(
    model: EggModel, values: dict[str, float], rng: np.random.Generator
) -> tuple[pd.DataFrame, list[dict]]:
    _check(values, model.priors)
    truth, sizes = simulate_eggs(model, rng, values)
    frame = pd.DataFrame({"group": np.array(model.groups)[model.group], "size": sizes})
    return frame, pd.DataFrame({"group": model.groups} | truth).to_dict("records")


def _growth(
    study: GrowthSpec, values: dict[str, float], rng: np.random.Generator
) -> tuple[pd.DataFrame, list[dict]]:
    sizes, truth = [], []
    for condition in study.conditions:
        names = {study.public_name(name): name for name in condition.model.priors if name != "cut_a0"}
        _check(values, {public: condition.model.priors[name] for public, name in names.items()})
        # Every event starts at a birth, so that the values set describe all that is simulated.
        condition = replace(
            condition, series=replace(condition.series, born=np.ones_like(condition.series.born))
        )
        (upper, _), size = simulate_condition(condition, rng, {names[name]: x for name, x in values.items()})
        drawn = dict(zip(HYPER, upper.hyper[:, None, 0], strict=True)) | {
            "top_a0": upper.top_a0[:, 0],
            "top_k": upper.top_k[:, 0],
        }
        truth += [
            {"condition": condition.name, "parameter": public, "value": float(x)}
            for public, name in names.items()
            for x in drawn[name]
        ]
        sizes.append(size)
    rows = study.tracks.rows[study.tracks.rows["excluded"] == ""]
    events = study.tracks.events
    own_names = [
        label.removeprefix(f"{cell}/") for label, cell in zip(events["label"], events["cell"], strict=True)
    ]
    owner = events.assign(event=own_names).iloc[rows["event"]]
    labels = {name: owner[name].to_numpy() for name in ("cell", "event", "condition")}
    return pd.DataFrame({"time": rows["time"].to_numpy(), "size": np.concatenate(sizes)} | labels), truth
