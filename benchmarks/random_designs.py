"""Experiments drawn at random over the range that users bring, with SIMULATED cells that follow no law."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells

FEWEST_CYCLES, MOST_CYCLES = 5, 20_000
FRAMES = (3, 300)  # a cycle
MOST_LINEAGES = 1000
MOST_UNITS = 20  # conditions times replicates
MOST_ROWS = 1_000_000  # nearly three times the largest public mother-machine experiment that we fit
LAYOUTS = ("chains", "trees", "single cycles", "trees and single cycles")


@dataclass(frozen=True)
class Design:
    layout: str
    conditions: int
    replicates: int
    cycles: int  # aimed at, in each replicate of each condition
    lineages: int  # likewise
    frames: float
    cut_off: bool  # the film starts and ends in the middle of cycles
    biology: Biology
    film: Film  # its errors, gaps and jitter

    def describe(self):
        noise = f"white {self.film.error:.3f}"
        if self.film.slow_error:
            noise += f", slow {self.film.slow_error:.3f} (decay {self.film.slow_error_decay:.2f})"
        return {
            "layout": self.layout,
            "conditions": self.conditions,
            "replicates": self.replicates,
            "frames": round(self.frames, 1),
            "noise": noise,
            "gaps": round(self.film.gaps, 2),
            "jitter": round(self.film.jitter, 2),
            "biology": f"{self.biology.law} {self.biology.division}",
        }


def experiment(seed, number, most_cycles=MOST_CYCLES):
    """The design with this number, its table, and a config that says only how to read the table."""
    rng = np.random.default_rng([seed, number])
    while True:  # a colony that is filmed for a set time can far outgrow the number aimed at
        design = _draw(rng, most_cycles)
        table, config = _filmed(design, rng)
        if table["event"].nunique() <= MOST_CYCLES:
            return design, table, config


def _filmed(design, rng):
    parts, last_event = [], 0
    for condition in range(design.conditions):
        effect = rng.lognormal(0, 0.2) if condition else 1
        for replicate in range(design.replicates):
            biology = replace(design.biology, rate=design.biology.rate * effect * rng.lognormal(0, 0.07))
            for film in _films(design, biology):
                filmed = film_cells(biology, film, rng)
                part = filmed.table.assign(medium=f"medium {condition + 1}", day=f"day {replicate + 1}")
                part["event"] += last_event
                part["parent"] = np.where(part["parent"] > 0, part["parent"] + last_event, 0)
                last_event += len(filmed.cycles)
                parts.append(part)
                if film.design == "colonies" or design.layout != "trees and single cycles":
                    config = filmed.config()
    if design.conditions > 1:
        config["data"]["condition"] = "medium"
    if design.replicates > 1:
        config["data"]["replicate"] = "day"
    return pd.concat(parts, ignore_index=True), config


def _draw(rng, most_cycles):
    def log_uniform(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def whole(low, high):
        return min(int(log_uniform(low, high + 1)), high)

    def sometimes(chance, low, high):
        return rng.uniform(low, high) if rng.random() < chance else 0.0

    cycles = whole(FEWEST_CYCLES, most_cycles)
    most_units = min(MOST_UNITS, cycles // FEWEST_CYCLES)
    conditions = whole(1, most_units)
    replicates = whole(1, most_units // conditions)
    units = conditions * replicates
    rate = log_uniform(1e-3, 0.04)
    biology = Biology(
        law=str(rng.choice(["exponential", "linear"], p=[0.75, 0.25])),
        division=str(rng.choice(["adder", "sizer"])),  # a timer cannot hold the size of a long lineage
        rate=rate,
        birth_size=log_uniform(0.5, 2000),
        rate_cv=log_uniform(0.03, 0.4),
        memory=log_uniform(0.05, 2) * np.log(2) / rate,
        cycle_cv=sometimes(0.5, 0, 0.15),
        lineage_cv=sometimes(0.7, 0, 0.1),
        lag=sometimes(0.3, 0, 0.6),
        dip=sometimes(0.3, 0, 0.6),
        bilinear=sometimes(0.2, -0.3, 0.5),
    )
    # From white to almost wholly correlated, at a given total.
    error, slow_share = log_uniform(0.003, 0.05), sometimes(0.7, 0, 0.98)
    film = Film(
        error=error * np.sqrt(1 - slow_share),
        slow_error=error * np.sqrt(slow_share),
        slow_error_decay=rng.uniform(0.3, 0.97),
        error_cv=sometimes(0.5, 0, 0.5),
        gaps=sometimes(0.4, 0, 0.2),
        jitter=sometimes(0.4, 0, 0.4),
    )
    return Design(
        layout=str(rng.choice(LAYOUTS, p=[0.4, 0.3, 0.2, 0.1])),
        conditions=conditions,
        replicates=replicates,
        cycles=cycles // units,
        lineages=max(whole(1, min(MOST_LINEAGES, cycles // 2)) // units, 1),
        frames=log_uniform(FRAMES[0], min(FRAMES[1], MOST_ROWS / cycles)),
        cut_off=bool(rng.random() < 0.5),
        biology=biology,
        film=film,
    )


def _films(design, biology):
    """What is filmed in one replicate of one condition."""
    film = replace(design.film, interval=biology.cycle_time / design.frames)
    alone = {"single cycles": design.cycles, "trees and single cycles": design.cycles // 2}.get(
        design.layout, 0
    )
    films = [replace(film, design="single", lineages=alone)] if alone else []
    if related := design.cycles - alone:
        each = max(related / design.lineages, 2)
        if design.layout == "chains":
            kind, generations = "chains", round(each)
            lineages = round(related / generations)
        else:
            kind, generations = "colonies", max(int(np.log2(each + 1)), 2)
            lineages = round(related / (2**generations - 1))
        duration = (generations - 1) * biology.cycle_time if design.cut_off and generations > 3 else None
        films.append(
            replace(film, design=kind, lineages=max(lineages, 1), generations=generations, duration=duration)
        )
    return films
