"""Whether draws can be trusted: the limits, and the checks that hold draws to them."""

import math
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from cellgrow.inference.mixing import mixing
from cellgrow.resources import usable_cores

MAX_RHAT = 1.01
MIN_ESS = 400
MIN_BFMI = 0.3
MIN_CHAINS = 2

_VALUES_PER_READ = 8_000_000
_WORST_NAMED = 3

type Place = tuple[str, tuple[int, ...]]  # a variable, and an index into its own dimensions


@dataclass(frozen=True)
class Check:
    name: str
    shortfall: str  # what a failure is called in the record of a run
    value: float
    limit: float
    passed: bool
    worst: tuple[Place, ...] = ()  # the parameters that fail, worst first, or else the one nearest to it
    failing: int = 0  # how many parameters fail


def assess(variables: Mapping[str, Any], stats: Mapping[str, Any]) -> list[Check]:
    """Every check. Variables are (chain, draw, ...) arrays, which may lie on disk: they are read in slabs."""
    shapes = {name: values.shape[2:] for name, values in variables.items() if values.size}
    rhat, bulk, tail = np.hstack([_measure(variables[name]) for name in shapes])
    starts = np.cumsum([0, *map(math.prod, shapes.values())])

    def place(position: int | np.integer) -> Place:
        which = int(np.searchsorted(starts, position, side="right")) - 1
        name = list(shapes)[which]
        return name, tuple(map(int, np.unravel_index(position - starts[which], shapes[name])))

    def per_parameter(name: str, shortfall: str, values: np.ndarray, limit: float, sign: int) -> Check:
        excess = np.where(np.isnan(values), np.inf, sign * (values - limit))
        failing = int((excess > 0).sum())
        worst = np.argsort(-excess, kind="stable")[: min(max(failing, 1), _WORST_NAMED)]
        value = float(values[worst[0]])
        return Check(name, shortfall, value, limit, not failing, tuple(map(place, worst)), failing)

    def count(name: str, shortfall: str, flags: Any) -> Check:
        total = int(np.count_nonzero(np.asarray(flags)))
        return Check(name, shortfall, total, 0, total == 0)

    chains = np.shape(stats["diverging"])[0]
    broken = np.flatnonzero(np.isnan(bulk))
    # Conditions are sampled apart, and the sum of their energies would hide a poor one.
    lowest_bfmi = float(bfmi(np.asarray(stats.get("condition_energy", stats["energy"]))).min())
    return [
        Check("chains", "chains", chains, MIN_CHAINS, chains >= MIN_CHAINS),
        Check(
            "NaN or constant",
            "nan",
            len(broken),
            0,
            not len(broken),
            tuple(map(place, broken[:_WORST_NAMED])),
            len(broken),
        ),
        count("divergences", "divergences", stats["diverging"]),
        per_parameter("R-hat", "rhat", rhat, MAX_RHAT, +1),
        per_parameter("bulk ESS", "ess", bulk, MIN_ESS, -1),
        per_parameter("tail ESS", "ess", tail, MIN_ESS, -1),
        count("tree depth", "tree_depth", stats["reached_max_treedepth"]),
        Check("E-BFMI", "bfmi", lowest_bfmi, MIN_BFMI, lowest_bfmi >= MIN_BFMI),
    ]


def bfmi(energy: np.ndarray) -> np.ndarray:
    """Each chain's energy Bayesian fraction of missing information, from (chain, draw, ...) energies."""
    energy = energy.astype(float)
    with np.errstate(all="ignore"):  # both sums have draws - 1 degrees of freedom
        spread = np.square(energy - energy.mean(axis=1, keepdims=True)).sum(axis=1)
        return np.square(np.diff(energy, axis=1)).sum(axis=1) / spread


def _measure(values: Any) -> np.ndarray:
    """R-hat, bulk ESS and tail ESS (rows) of a variable's elements in C order (columns)."""
    if values.ndim == 2:
        return np.stack(mixing(np.asarray(values)[..., None]))
    length = values.shape[-1]
    step = max(1, min(_VALUES_PER_READ * length // values.size, math.ceil(length / usable_cores())))

    def slab(start: int) -> np.ndarray:
        return np.stack(mixing(np.asarray(values[..., start : start + step])))

    if step >= length:
        return slab(0).reshape(3, -1)
    with ThreadPoolExecutor(usable_cores()) as pool:
        return np.concatenate(list(pool.map(slab, range(0, length, step))), axis=-1).reshape(3, -1)
