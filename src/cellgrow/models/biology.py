"""Simulated cell biology, for testing the fits on cells that follow none of their assumptions.

Cells divide by a rule on size or time, their rates fluctuate lognormally, and their cycles may have phases
(after Kar et al. 2021, eLife 10:e72565). Nothing here is shared with a fitted model.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.signal import lfilter

LAG_ENDS, DIP_BEGINS = 0.2, 0.9  # as shares of the cycle
_STEPS_PER_CYCLE = 200
_LONGEST_CYCLE = 64  # typical cycles; a cell that has not divided by then is lost from view
_NON_GROWERS_FOLLOWED = 1.5  # typical cycles
_FLUORESCENCE_CV = 0.25  # between cells
_LEAST_SIZER_FOLD = 1.1  # a sizer that is born too large still grows by this factor


@dataclass(frozen=True)
class Biology:
    """How the cells grow and divide. The defaults resemble E. coli, in minutes and µm."""

    law: Literal["exponential", "linear"] = "exponential"
    division: Literal["adder", "sizer", "timer"] = "adder"
    rate: float = 0.02  # relative; linear cells get the speed that doubles them in the same time
    birth_size: float = 2.0
    division_cv: float = 0.12  # of the added size, the division size or the cycle time
    split_cv: float = 0.03  # of a daughter's share of her mother
    rate_cv: float = 0.15  # of a fluctuation that runs on through divisions
    memory: float = 20.0  # its correlation time
    cycle_cv: float = 0.0  # of a factor that is drawn anew at each birth
    lineage_cv: float = 0.03  # of a factor that all descendants of a founder share
    lag: float = 0.0  # the share of the rate that is lost in the first fifth of the cycle
    dip: float = 0.0  # the same for the last tenth
    bilinear: float = 0.0  # the relative change of the rate at `bilinear_age`
    bilinear_age: float = 0.5
    shift: float = 1.0  # the factor on the rate from `shift_time` on
    shift_time: float = 0.0
    non_growers: float = 0.0  # the share of newborns that neither grow nor divide
    old_pole_effect: float = 0.0  # the old-pole sister's rate relative to the new-pole one's, less 1
    fluorescence_effect: float = 0.0  # the slope of log rate on log fluorescence

    @property
    def cycle_time(self) -> float:
        """The cycle time of a typical cell, before any shift."""
        return float(np.log(2) / abs(self.rate))

    def phases(self, progress: np.ndarray) -> np.ndarray:
        """The factor on the rate at each share of the cycle. It averages 1."""

        def factor(share: np.ndarray) -> np.ndarray:
            lag = np.where(share < LAG_ENDS, 1 - self.lag, 1)
            dip = np.where(share > DIP_BEGINS, 1 - self.dip, 1)
            return lag * dip * np.where(share > self.bilinear_age, 1 + self.bilinear, 1)

        return factor(progress) / factor((np.arange(100) + 0.5) / 100).mean()


@dataclass(frozen=True)
class Newborn:
    time: float
    size: float
    fluctuation: float  # standard normal
    lineage_factor: float
    old_pole: bool


@dataclass(frozen=True)
class Cycle:
    """The true course of one cell, on a fine grid from birth until it divides or is lost."""

    newborn: Newborn
    time: np.ndarray
    size: np.ndarray
    rate: np.ndarray  # d log(size) / dt
    last_fluctuation: float
    fluorescence: float
    grows: bool
    divides: bool


def founder(biology: Biology, rng: np.random.Generator) -> Newborn:
    """A cell born at time 0, with a size and a rate as in a steady population."""
    size = biology.birth_size * _lognormal(biology.division_cv / np.sqrt(3), rng.normal())
    lineage_factor = _lognormal(biology.lineage_cv, rng.normal())
    return Newborn(0.0, float(size), rng.normal(), float(lineage_factor), bool(rng.integers(2)))


def daughters(cycle: Cycle, biology: Biology, rng: np.random.Generator) -> tuple[Newborn, Newborn]:
    """The old-pole daughter, and the new-pole one."""
    share = float(np.clip(rng.normal(0.5, 0.5 * biology.split_cv), 0.1, 0.9))
    both = replace(cycle.newborn, time=float(cycle.time[-1]), fluctuation=cycle.last_fluctuation)
    old = replace(both, size=share * cycle.size[-1], old_pole=True)
    return old, replace(both, size=(1 - share) * cycle.size[-1], old_pole=False)


def live(newborn: Newborn, biology: Biology, rng: np.random.Generator) -> Cycle:
    """One cell's life."""
    fluorescence = float(_lognormal(_FLUORESCENCE_CV, rng.normal()))
    grows = bool(rng.random() >= biology.non_growers)
    own_factor = newborn.lineage_factor * _lognormal(biology.cycle_cv, rng.normal())
    own_factor *= (1 + biology.old_pole_effect) ** (0.5 if newborn.old_pole else -0.5)
    own_factor *= fluorescence**biology.fluorescence_effect if grows else 0
    timed = biology.division == "timer" or not grows
    goal = _goal(newborn, biology, rng) if grows else _NON_GROWERS_FOLLOWED * biology.cycle_time
    step = biology.cycle_time / _STEPS_PER_CYCLE

    fluctuation = np.array([newborn.fluctuation])
    while True:
        fluctuation = _lengthened(fluctuation, np.exp(-step / biology.memory), rng)
        time = newborn.time + step * np.arange(len(fluctuation))
        shift = np.where(time >= biology.shift_time, biology.shift, 1)
        drive = biology.rate * own_factor * shift * _lognormal(biology.rate_cv, fluctuation)
        progress = _integral(np.ones_like(drive) if timed else drive, step) / goal
        if progress[-1] >= 1 or len(time) > _LONGEST_CYCLE * _STEPS_PER_CYCLE:
            break

    lived = slice(np.argmax(progress >= 1) + 1 if progress[-1] >= 1 else None)
    drive = drive[lived] * biology.phases(progress[lived])
    if biology.law == "exponential":
        size, rate = newborn.size * np.exp(_integral(drive, step)), drive
    else:
        speed = drive * biology.birth_size / np.log(2)
        size = newborn.size + _integral(speed, step)
        rate = speed / size
    divides = grows and bool(progress[-1] >= 1)
    return Cycle(newborn, time[lived], size, rate, fluctuation[lived][-1], fluorescence, grows, divides)


def _goal(newborn: Newborn, biology: Biology, rng: np.random.Generator) -> float:
    """The time at which a timer divides, or else the integral of the drive that reaches the division size."""
    chance = float(_lognormal(biology.division_cv, rng.normal()))
    if biology.division == "timer":
        return biology.cycle_time * chance
    if biology.division == "adder":
        final = newborn.size + biology.birth_size * chance
    else:
        final = max(2 * biology.birth_size * chance, _LEAST_SIZER_FOLD * newborn.size)
    if biology.law == "exponential":
        return float(np.log(final / newborn.size))
    return float(np.log(2) * (final - newborn.size) / biology.birth_size)


def _lengthened(path: np.ndarray, decay: float, rng: np.random.Generator) -> np.ndarray:
    """A standard normal autoregression, continued to at least twice its length."""
    innovations = np.sqrt(1 - decay**2) * rng.normal(size=max(len(path), 2 * _STEPS_PER_CYCLE))
    return np.append(path, lfilter([1], [1, -decay], innovations, zi=[decay * path[-1]])[0])


def _integral(values: np.ndarray, step: float) -> np.ndarray:
    return step * (np.cumsum(values) - (values + values[0]) / 2)


def _lognormal(cv: float, z: np.ndarray | float) -> np.ndarray:
    """A factor with mean 1 and this CV, from standard normal z."""
    variance = np.log1p(cv**2)
    return np.exp(np.sqrt(variance) * z - variance / 2)
