"""One condition's data and terms, as stan/rates.stan defines them.

d log(size) / dt = mean + profile(age) + covariates + trend(time) + lineage + cycle + fluctuation(t)
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from cellgrow.lineages.lineages import depths
from cellgrow.models.rates.curves import Knots
from cellgrow.models.rates.parameters import NAMES, Hyperparameters, Hyperpriors

_NEARLY_TIME = 0.95  # a correlation


@dataclass(frozen=True)
class Covariate:
    """One column of the design."""

    name: str  # as in "effect of <name>"
    values: np.ndarray  # per frame, centred
    sd: float = 1.0  # of the whole covariate, of which this may be a part
    mean: float = np.nan  # of a positive number, whose effect then has a log-log slope too


@dataclass(frozen=True)
class RateModel:
    """Frames are sorted by cycle and time. A mother is in her daughters' lineage."""

    time: np.ndarray  # per frame
    log_size: np.ndarray
    n_frames: np.ndarray  # per cycle, at least 2
    mother: np.ndarray  # or -1
    lineage: np.ndarray  # from 0; all 0 where there is no lineage level
    first_age: np.ndarray  # at the cycle's first frame
    cycle_time: np.ndarray  # in which its age goes from 0 to 1; 0 where its age is unknown
    whole: np.ndarray  # whether it is seen from birth to division
    interval: float
    profile: Knots
    trend: Knots
    covariates: list[Covariate]
    rough_rate: float  # the centre of the mean's prior
    rate_scale: float
    priors: Hyperpriors

    @property
    def n_cycles(self) -> int:
        return len(self.n_frames)

    @cached_property
    def n_lineages(self) -> int:
        """How many lineage effects there are."""
        return int(self.lineage.max()) + 1 if self.lineage.any() else 0

    @cached_property
    def first(self) -> np.ndarray:
        return np.cumsum(self.n_frames) - self.n_frames

    @cached_property
    def last(self) -> np.ndarray:
        return np.cumsum(self.n_frames) - 1

    @cached_property
    def cycle(self) -> np.ndarray:
        """Per frame, its cycle."""
        return np.repeat(np.arange(self.n_cycles), self.n_frames)

    @cached_property
    def elapsed(self) -> np.ndarray:
        """Per frame, the time since its cycle's first."""
        return self.time - self.time[self.first][self.cycle]

    @cached_property
    def duration(self) -> np.ndarray:
        return self.elapsed[self.last]

    @cached_property
    def typical_duration(self) -> float:
        return typical_duration(self.duration, self.whole)

    @cached_property
    def age(self) -> np.ndarray:
        speed = np.divide(1, self.cycle_time, out=np.zeros(self.n_cycles), where=self.cycle_time > 0)
        return self.first_age[self.cycle] + self.elapsed * speed[self.cycle]

    @cached_property
    def gap(self) -> np.ndarray:
        """Per cycle, the time since its mother's last frame: one interval where each has its own clock."""
        gap = self.time[self.first] - self.time[self.last[self.mother]]
        return np.where(self.mother < 0, np.inf, np.where(gap > 0, gap, self.interval))

    @cached_property
    def generation(self) -> np.ndarray:
        """How many ancestors each cycle has."""
        return depths(self.mother)

    @cached_property
    def frame_weights(self) -> np.ndarray:
        """For averages in which each cycle counts alike."""
        return 1 / (self.n_cycles * self.n_frames[self.cycle])

    @cached_property
    def active(self) -> np.ndarray:
        """Which hyperparameters the design has a use for."""
        needs = {
            "inheritance_odds": (self.mother >= 0).any(),
            "lineage_sd": self.n_lineages,
            "profile_sd": self.profile.count,
            "trend_sd": self.trend.count,
        }
        return np.array([bool(needs.get(name, True)) for name in NAMES])

    # The rate's shared part is a weighted sum of terms: 1, hats in age, the covariates, and hats in time.

    @cached_property
    def terms(self) -> dict[str, slice]:
        counts = [1, self.profile.count, len(self.covariates), self.trend.count]
        edges = np.cumsum([0, *counts]).tolist()
        names = ("mean", "profile", "covariates", "trend")
        return {name: slice(*edges[i : i + 2]) for i, name in enumerate(names)}

    @cached_property
    def basis(self) -> np.ndarray:
        """The terms' weights (rows) for each coefficient (columns). Coefficients are independent a priori.

        The profile is a straight slope plus a random walk, and the trend a random walk. Both average zero.
        """
        slope = [self.profile.positions] if self.profile.count else []
        profile = np.column_stack([*slope, self.profile.random_walk()])
        ages = (np.arange(1000) + 0.5) / 1000
        profile = profile - self.profile.average_hats(ages, np.ones_like(ages)) @ profile
        trend = self.trend.random_walk()
        if self.trend.count and any(_follows(covariate.values, self.time) for covariate in self.covariates):
            # A covariate that is nearly time itself, as generation is in chains, gets the steady drift.
            since = self.time - self.time.mean()
            moments = self.trend.local_means(self.time, since) * self.trend.average_hats(
                self.time, np.ones_like(since)
            )
            trend = trend - np.outer(self.trend.positions, moments @ trend) / (moments @ self.trend.positions)
        trend = trend - self.trend.average_hats(self.time, self.frame_weights) @ trend
        covariates = np.diag([1 / covariate.values.std() for covariate in self.covariates])
        return block_diag([[1]], profile, covariates, trend)

    @cached_property
    def coefficient_group(self) -> np.ndarray:
        """Whose sd each coefficient has: 0 for `rate_scale`, 1 for `profile_sd`, 2 for `trend_sd`."""
        slopes, steps = min(self.profile.count, 1), max(self.profile.count - 1, 0)
        return np.repeat(
            [0, 1, 0, 2], [1 + slopes, steps, len(self.covariates), max(self.trend.count - 1, 0)]
        )

    def coefficient_sd(self, hyper: Hyperparameters) -> np.ndarray:
        """The coefficients' prior sds, along a last axis."""
        choices = np.broadcast_arrays(self.rate_scale, hyper.profile_sd, hyper.trend_sd)
        return np.stack(choices, axis=-1)[..., self.coefficient_group]

    @cached_property
    def excess_growth(self) -> np.ndarray:
        """Per frame, the log size gained in its cycle beyond what `rough_rate` would add."""
        return self.log_size - self.log_size[self.first][self.cycle] - self.rough_rate * self.elapsed

    @cached_property
    def covariate_integrals(self) -> np.ndarray:
        """As (frame, covariate), from each cycle's first frame, by the trapezium rule."""
        values = np.reshape([covariate.values for covariate in self.covariates], (-1, len(self.time))).T
        steps = np.diff(self.elapsed, prepend=0)[:, None] * (values + np.roll(values, 1, axis=0)) / 2
        total = np.cumsum(steps, axis=0)
        return total - total[self.first][self.cycle]

    def profile_integrals(self, frames: np.ndarray) -> np.ndarray:
        """The profile's hats, along a last axis, integrated over time from each cycle's first frame."""
        knots, cycle = np.arange(self.profile.count), self.cycle[frames][..., None]
        now, start = self.age[frames][..., None], self.first_age[cycle]
        gained = self.profile.hat_integrals(now, knots) - self.profile.hat_integrals(start, knots)
        return self.cycle_time[cycle] * gained

    def trend_integrals(self, frames: np.ndarray, knots: np.ndarray) -> np.ndarray:
        """The same for some of the trend's hats."""
        now, start = self.time[frames][..., None], self.time[self.first[self.cycle[frames]]][..., None]
        return self.trend.hat_integrals(now, knots) - self.trend.hat_integrals(start, knots)

    def design(self) -> np.ndarray:
        """The log size that each coefficient adds by each frame, as (frame, coefficient)."""
        frames = np.arange(len(self.time))
        trend = self.trend_integrals(frames, np.arange(self.trend.count))
        terms = [self.elapsed, self.profile_integrals(frames), self.covariate_integrals, trend]
        return np.column_stack(terms) @ self.basis

    def head(self, frames: int) -> "RateModel":
        """The first cycles alone, with about that many frames."""
        count = int(np.searchsorted(self.last, frames)) + 1
        end = self.last[count - 1] + 1
        per_cycle = ("n_frames", "lineage", "first_age", "cycle_time", "whole")
        return replace(
            self,
            time=self.time[:end],
            log_size=self.log_size[:end],
            mother=np.where(self.mother < count, self.mother, -1)[:count],
            covariates=[],
            **{name: getattr(self, name)[:count] for name in per_cycle},
        )

    def stan_data(self) -> dict[str, Any]:
        priors = self.priors
        return {
            "n_frames": len(self.time),
            "n_cycles": self.n_cycles,
            "n_lineages": self.n_lineages,
            "n_coefficients": self.basis.shape[1],
            "time": self.elapsed,
            "log_size": self.log_size,
            "first": self.first + 1,
            "last": self.last + 1,
            "mother": self.mother + 1,
            "gap": np.where(self.mother < 0, 0, self.gap),
            "lineage": self.lineage + 1,
            "birth_order": np.argsort(self.generation, kind="stable") + 1,
            "design": self.design(),
            "coefficient_group": self.coefficient_group + 1,
            "rough_rate": self.rough_rate,
            "rate_scale": self.rate_scale,
            "prior_centre": priors.centre,
            "prior_width": priors.width,
            "least": np.exp(priors.lower),
            "most": np.exp(priors.upper),
        }


def _follows(values: np.ndarray, time: np.ndarray) -> bool:
    return bool(abs(np.corrcoef(values, time)[0, 1]) > _NEARLY_TIME)


def typical_duration(duration: np.ndarray, whole: np.ndarray) -> float:
    return float(np.median(duration[whole] if whole.any() else duration))
