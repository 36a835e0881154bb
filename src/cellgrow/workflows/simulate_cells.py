"""Simulated experiments of any size, with cells like E. coli or with cells or eggs like those of a fit."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import TypeAdapter, ValidationError

from cellgrow.analysis.quantities import MEAN_SIZE, Quantity, Row, quantities
from cellgrow.analysis.rates import rate_draws
from cellgrow.analysis.size_control import SIZE_CONTROL
from cellgrow.config import nearest_names
from cellgrow.errors import InputError
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells
from cellgrow.models.growth.series import Series
from cellgrow.results.reader import FittedCondition, design, fitted_conditions, result_name

MOST_CYCLES, MOST_ROWS = 200_000, 5_000_000

type Values = Mapping[str, float | str]

_POSITIVE = {
    "rate",
    "birth_size",
    "memory",
    "shift",
    "lineages",
    "generations",
    "duration",
    "interval",
    "replicates",
    "eggs",
}
_SIGNED = {"shift_time", "offset", "fluorescence_effect"}
_ABOVE_MINUS_ONE = {"bilinear", "old_pole_effect"}
# The rules of division for size control slopes of 0, 1 and 2, each with the quantity that holds its CV.
_DIVISION_RULES = (("sizer", "division size cv"), ("adder", "added size cv"), ("timer", "cycle time cv"))


@dataclass(frozen=True)
class Repeats:
    replicates: int = 1  # of each condition
    day_cv: float = 0.0  # of a factor on the rate, or on the size of eggs, drawn for each


@dataclass(frozen=True)
class Clutch:
    eggs: int  # in each replicate
    mu: float
    sigma: float


def simulate_cells(
    fit: xr.DataTree | None, values: Values, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[Row]]:
    """The table, and the settings behind it. `values` replace the fit's, or the defaults."""
    starts = {"all": (Biology(), Film(), Repeats())} if fit is None else _cells_like(fit)
    settings = {name: _with_values(start, values) for name, start in starts.items()}
    _refuse_too_large(list(settings.values()))
    tables, truth, last_id = [], [], pd.Series({"cell": 0, "event": 0})
    for name, (biology, film, repeats) in settings.items():
        truth += _as_rows({"condition": name}, biology, film, repeats)
        for replicate, factor in _day_factors(repeats, rng).items():
            table = film_cells(replace(biology, rate=biology.rate * factor), film, rng).table
            table["parent"] = (table["parent"] + last_id["event"]).where(table["parent"] > 0, 0)
            table[["cell", "event"]] += last_id
            last_id = table[["cell", "event"]].max() if len(table) else last_id
            tables.append(table.assign(condition=name, replicate=replicate))
    return _without_lone_labels(pd.concat(tables, ignore_index=True)), truth


def simulate_clutches(
    fit: xr.DataTree, values: Values, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[Row]]:
    """Eggs like those of a fit."""
    found, layout = quantities(fit), design(fit)
    count = fit["constant_data"].sizes["obs"] // len(layout.units)
    tables, truth = [], []
    for name in layout.conditions:
        mu, sigma = (quantity.limits(name)["estimate"] for quantity in found.values())
        start = Clutch(count, mu, sigma), _repeats_like(found[MEAN_SIZE], name)
        clutch, repeats = _with_values(start, values)
        if clutch.eggs * repeats.replicates * len(layout.conditions) > MOST_ROWS:
            raise InputError(f"That is over {MOST_ROWS:,} eggs.", "Ask for fewer eggs or replicates.")
        truth += _as_rows({"group": name}, clutch, repeats)
        for replicate, factor in _day_factors(repeats, rng).items():
            sizes = rng.normal(clutch.mu * factor, clutch.sigma, clutch.eggs)
            tables.append(pd.DataFrame({"group": name, "size": sizes, "replicate": replicate}))
    return _without_lone_labels(pd.concat(tables, ignore_index=True)), truth


def _cells_like(fit: xr.DataTree) -> dict[str, tuple[Biology, Film, Repeats]]:
    found, layout = quantities(fit), design(fit)
    units = {unit.name: unit for unit in fitted_conditions(fit)}
    starts = {}
    for name in layout.conditions:
        seen = {key: x.limits(name)["estimate"] for key, x in found.items() if name in x.pooled.draws}
        if "birth size" not in seen or seen["mean rate"] <= 0:
            problem = (
                f"{result_name(fit)} has too few complete, growing cycles in {name!r} to simulate their like."
            )
            raise InputError(problem, "Simulate from its config, or give no file and use --set.")
        rule, chance = _DIVISION_RULES[int(np.clip(round(seen.get(SIZE_CONTROL, 1)), 0, 2))]
        exponent = seen.get("exponent", 0 if fit.attrs["law"] == "linear" else 1)
        biology = {
            "law": "exponential" if exponent > 0.5 else "linear",
            "division": rule,
            "rate": seen["mean rate"],
            "birth_size": seen["birth size"],
            "division_cv": seen.get(chance, Biology.division_cv),
            "rate_cv": 0,
            "cycle_cv": seen.get("rate cv", 0),
            "lineage_cv": seen.get("lineage cv", 0),
        }
        film = _film_like(units[layout.of(name)[0].label])
        starts[name] = Biology(**biology), film, _repeats_like(found["mean rate"], name)
    return starts


def _film_like(unit: FittedCondition) -> Film:
    series, seen = unit.series, {name: float(np.median(x)) for name, x in rate_draws(unit).items()}
    generations = round(series.n_events / series.n_cells)
    return Film(
        design="chains" if generations > 1 else "single",
        lineages=series.n_cells,
        generations=generations,
        interval=series.interval,
        error=seen.get("white error") or _roughness(series),
        slow_error=seen.get("slow error", 0),
    )


def _roughness(series: Series) -> float:
    """The relative white error that would give the sizes' second differences."""
    inside = (series.event[2:] == series.event[:-2]) & (series.size[1:-1] > 0)
    bends = np.diff(series.size, 2)[inside] / series.size[1:-1][inside]
    return float(bends.std() / np.sqrt(6)) if inside.any() else Film.error


def _repeats_like(quantity: Quantity, condition: str) -> Repeats:
    spread = quantity.pooled.spread
    day_cv = float(np.median(spread)) if spread is not None and quantity.pooled.relative else 0.0
    return Repeats(len(quantity.design.of(condition)), day_cv)


def _with_values(settings: tuple[Any, ...], values: Values) -> tuple[Any, ...]:
    """Each dataclass with those of the values that are its own, checked."""
    known = [field.name for part in settings for field in fields(part)]
    for name in values:
        if name not in known:
            raise InputError(f"{name} is not a setting of this simulation.", nearest_names(name, known))
    changed = []
    for part in settings:
        own = {name: value for name, value in values.items() if hasattr(part, name)}
        try:
            changed.append(TypeAdapter(type(part)).validate_python(asdict(part) | own))
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"{first['loc'][0]} cannot be {first['input']!r}.", f"{first['msg']}.") from None
        for name in own:
            _check_range(name, getattr(changed[-1], name))
    return tuple(changed)


def _check_range(name: str, value: float | str) -> None:
    if isinstance(value, str):
        return
    if name in _POSITIVE | {"mu", "sigma"}:
        allowed, remedy = 0 < value < np.inf, "above 0"
    elif name in _SIGNED:
        allowed, remedy = bool(np.isfinite(value)), "that is finite"
    elif name in _ABOVE_MINUS_ONE:
        allowed, remedy = -1 < value < np.inf, "above -1"
    else:
        most = {"jitter": 0.5, "additive_error": np.inf}.get(name, 1)
        allowed, remedy = 0 <= value < most, f"from 0 to below {most:g}"
    if not allowed:
        raise InputError(f"{name} cannot be {value:g}.", f"Give a number {remedy}.")


def _refuse_too_large(settings: list[tuple[Any, ...]]) -> None:
    cycles = rows = 0.0
    for biology, film, repeats in settings:
        generations = film.generations
        if film.duration is not None:
            generations = 1 + film.duration / biology.cycle_time * max(biology.shift, 1)
        each = {"single": 1, "chains": generations, "colonies": 2.0 ** min(generations, 60)}[film.design]
        count = each * film.lineages * repeats.replicates
        cycles += count
        rows += count * biology.cycle_time / min(biology.shift, 1) / film.interval
    if cycles > MOST_CYCLES or rows > MOST_ROWS:
        raise InputError(
            f"That is about {cycles:.3g} cycles in {rows:.3g} rows; "
            f"the limits are {MOST_CYCLES:,} and {MOST_ROWS:,}.",
            "Ask for fewer lineages, generations or replicates, or a longer interval. "
            "A colony doubles each generation.",
        )


def _day_factors(repeats: Repeats, rng: np.random.Generator) -> dict[str, float]:
    factors = np.exp(repeats.day_cv * rng.standard_normal(repeats.replicates))
    return {f"day{number}": float(factor) for number, factor in enumerate(factors, start=1)}


def _as_rows(label: Row, *settings: Any) -> list[Row]:
    """The settings that are in use: those at zero are not."""
    return [
        label | {"parameter": name, "value": value}
        for part in settings
        for name, value in asdict(part).items()
        if value
    ]


def _without_lone_labels(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(
        columns=[name for name in ("condition", "replicate") if name in table and table[name].nunique() < 2]
    )
