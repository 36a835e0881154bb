"""A simulated film of the cells of `biology`: which are followed, when they are seen, and with what error."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from cellgrow.models.biology import Biology, Cycle, daughters, founder, live

_FLUORESCENCE_ERROR = 0.05  # white, as a share of the signal


@dataclass(frozen=True)
class Film:
    """The design of an experiment, in the units of its `Biology`.

    A chain follows the old-pole daughter, as in a mother machine, and a colony follows both. Single cycles
    are unrelated cells, each seen from birth to division.
    """

    design: Literal["chains", "colonies", "single"] = "chains"
    lineages: int = 20  # founders
    generations: int = 20  # followed from each founder, unless there is a duration
    duration: float | None = None  # the film then starts and ends in the middle of cycles
    interval: float = 1.0
    error: float = 0.02  # white, as a share of the size
    slow_error: float = 0.0  # likewise, but correlated from frame to frame
    slow_error_decay: float = 0.8  # per frame
    error_cv: float = 0.0  # how much both errors differ from cycle to cycle
    additive_error: float = 0.0  # white, in units of size
    offset: float = 0.0  # added to every size, as by a segmentation that is too generous
    gaps: float = 0.0  # the share of frames that is lost
    jitter: float = 0.0  # frames are taken up to this share of an interval early or late; at most 0.5


@dataclass(frozen=True)
class Experiment:
    """SIMULATED measurements, and the truth behind them."""

    # time, size, cell (the lineage), event, parent (an event, or 0), pole ("old" or "new"), fluorescence
    table: pd.DataFrame
    # Row by row with the table: true_size, rate, and age (from 0 at birth to 1 at division).
    frames: pd.DataFrame
    # By event, filmed or not: cell, parent, generation, birth_time, cycle_time, birth_size, division_size,
    # rate (the mean over the cycle), grows, and whole (filmed from birth to division).
    cycles: pd.DataFrame
    film: Film

    def config(self, **sections: Any) -> dict[str, Any]:
        """A config that reads `table`. Keys under `data` are added to its own."""
        cutting = {
            "chains": {"cell": "cell", "event": "event"},
            "colonies": {"track": "event", "parent": "parent"},
            "single": {"cell": "event"},
        }[self.film.design]
        data = {"time": "time", "size": "size", "simulated": True} | cutting | sections.pop("data", {})
        return {"model": "growth", "data": data} | sections


def film_cells(biology: Biology, film: Film, seed: int | np.random.Generator = 0) -> Experiment:
    """Grow the cells and measure them. A chain that ends in a non-grower goes on with a new founder."""
    rng = np.random.default_rng(seed)
    end = np.inf if film.duration is None else film.duration
    frames: list[dict[str, np.ndarray]] = []
    cycles = []
    for event, (lineage, parent, generation, cycle) in enumerate(_family_trees(biology, film, rng), start=1):
        birth, division = cycle.time[[0, -1]]
        seen = _measured(cycle, film, end, rng)
        frames.append(seen)
        cycles.append(
            {
                "event": event,
                "cell": lineage,
                "parent": parent,
                "generation": generation,
                "birth_time": birth,
                "cycle_time": division - birth,
                "birth_size": cycle.size[0],
                "division_size": cycle.size[-1],
                "rate": np.log(cycle.size[-1] / cycle.size[0]) / (division - birth),
                "grows": cycle.grows,
                "whole": bool(cycle.divides and birth >= 0 and division <= end),
                "pole": "old" if cycle.newborn.old_pole else "new",
            }
        )
    truth = pd.DataFrame(cycles)
    owner = truth.loc[truth.index.repeat([len(seen["time"]) for seen in frames])].reset_index(drop=True)
    rows = pd.DataFrame({name: np.concatenate([seen[name] for seen in frames]) for name in frames[0]})
    table = pd.concat(
        [rows[["time", "size"]], owner[["cell", "event", "parent", "pole"]], rows["fluorescence"]], axis=1
    )
    table.attrs["simulated"] = True
    return Experiment(table, rows[["true_size", "rate", "age"]], truth.set_index("event"), film)


def _family_trees(
    biology: Biology, film: Film, rng: np.random.Generator
) -> Iterator[tuple[int, int, int, Cycle]]:
    """Each cycle's lineage, parent, generation and course. Cycles and lineages count from 1."""
    generations = 1 if film.design == "single" else film.generations
    event = lineage = 0
    for _ in range(film.lineages):
        lineage += 1
        start = 0.0 if film.duration is None else -rng.random() * biology.cycle_time
        waiting = deque([(0, 0, replace(founder(biology, rng), time=start))])
        while waiting:
            parent, generation, newborn = waiting.popleft()
            cycle = live(newborn, biology, rng)
            event += 1
            yield lineage, parent, generation, cycle
            goes_on = generation + 1 < generations
            if film.duration is not None and film.design != "single":
                goes_on = cycle.time[-1] < film.duration
            if goes_on and cycle.divides:
                followed = daughters(cycle, biology, rng)[: 2 if film.design == "colonies" else 1]
                waiting.extend((event, generation + 1, daughter) for daughter in followed)
            elif goes_on and film.design == "chains":
                lineage += 1
                waiting.append((0, generation + 1, replace(founder(biology, rng), time=cycle.time[-1])))


def _measured(cycle: Cycle, film: Film, end: float, rng: np.random.Generator) -> dict[str, np.ndarray]:
    birth, division = cycle.time[[0, -1]]
    frame = np.arange(np.ceil(max(birth, 0) / film.interval), np.ceil(min(division, end) / film.interval))
    time = film.interval * (frame + rng.uniform(-film.jitter, film.jitter, len(frame)))
    time = np.clip(time, birth, np.nextafter(division, -np.inf))
    true_size = np.interp(time, cycle.time, cycle.size)

    white, innovations, additive, fluorescence_noise = rng.normal(size=(4, len(time)))
    innovations[1:] *= np.sqrt(1 - film.slow_error_decay**2)
    slow = lfilter([1], [1, -film.slow_error_decay], innovations) if len(time) else innovations
    error_factor = np.exp(film.error_cv * rng.normal() - film.error_cv**2 / 2)
    size = true_size * (1 + error_factor * (film.error * white + film.slow_error * slow))
    columns = {
        "time": time,
        "size": size + film.additive_error * additive + film.offset,
        "fluorescence": 100 * cycle.fluorescence * (1 + _FLUORESCENCE_ERROR * fluorescence_noise),
        "true_size": true_size,
        "rate": np.interp(time, cycle.time, cycle.rate),
        "age": (time - birth) / (division - birth),
    }
    kept = rng.random(len(time)) >= film.gaps
    return {name: values[kept] for name, values in columns.items()}
