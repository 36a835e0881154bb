"""From a fit's parameters to the quantities that are reported."""

from dataclasses import dataclass

import numpy as np

from cellgrow.inference.rates.fit import RateFit
from cellgrow.inference.runs import Run
from cellgrow.models.rates.curves import Knots
from cellgrow.models.rates.model import RateModel
from cellgrow.models.rates.parameters import NAMES, Hyperparameters
from cellgrow.models.rates.specify import RateCondition

BODY = (0.2, 0.8)  # the ages between which the exponent is taken
CURVE_DRAWS = 500
_FEWEST_CLUSTERS = 8  # lineages, for their sizes to give a standard error


@dataclass(frozen=True)
class Curve:
    """The average cell's rate, linear between the positions. There may be none."""

    positions: np.ndarray
    draws: np.ndarray  # (draw, position)

    def at(self, x: np.ndarray) -> np.ndarray:
        """As (draw, x)."""
        hats = [np.interp(x, self.positions, knot) for knot in np.eye(len(self.positions))]
        return self.draws @ np.array(hats)


@dataclass(frozen=True)
class Rates:
    """What a result keeps of one condition's rate model."""

    draws: dict[str, np.ndarray]  # (chain, draw), under the names that are stored
    effects: dict[str, np.ndarray]  # the same, under the names that are shown
    profile: Curve
    trend: Curve
    frame_rate: np.ndarray  # mean and sd in two rows; NaN where a size has no logarithm
    cycle_rate: np.ndarray
    stats: dict[str, np.ndarray]
    runs: list[Run]
    covariate_sds: dict[str, float]  # by effect; for a log-log slope, as a share of the mean


def rates_of(condition: RateCondition, fit: RateFit, rng: np.random.Generator) -> Rates:
    model, shape = condition.model, fit.logs.shape[:2]
    hyper = Hyperparameters.from_logs(fit.logs.reshape(-1, len(NAMES)))
    terms = fit.coefficients.reshape(-1, model.basis.shape[1]) @ model.basis.T
    mean = model.rough_rate + terms[:, 0]
    slopes = terms[:, model.terms["covariates"]]

    def curve(name: str, knots: Knots, x: np.ndarray, frames: np.ndarray | slice) -> Curve:
        """With the covariates' averages at each age or time, so that naming one changes no curve."""
        draws = mean[:, None] + terms[:, model.terms[name]]
        for covariate, slope in zip(model.covariates, slopes.T, strict=True):
            draws += np.outer(slope, knots.local_means(x[frames], covariate.values[frames]))
        return Curve(knots.positions, draws)

    profile = curve("profile", model.profile, model.age, model.cycle_time[model.cycle] > 0)
    trend = curve("trend", model.trend, model.time, slice(None))

    draws = {name: values for name, values, used in zip(NAMES, hyper, model.active, strict=True) if used}
    draws |= {"mean_rate": mean, "speed": _speed(model, mean, fit.cycle_rate[0], rng)}
    draws |= _between_cycles(model, hyper, slopes)
    if model.profile.count and differs_from_zero(mean):
        draws["exponent"] = exponent(profile, float(model.duration[_typical(model)].mean()))
    effects, sds = {}, {}
    for covariate, slope in zip(model.covariates, slopes.T, strict=True):
        for kind, step in (("effect of", 1.0), ("log-log slope on", covariate.mean)):
            if np.isfinite(step):
                name = f"{kind} {covariate.name}"
                effects[name], sds[name] = step * slope / abs(mean.mean()), covariate.sd / step

    kept = np.linspace(0, len(mean) - 1, CURVE_DRAWS).astype(int)
    return Rates(
        {name: values.reshape(shape) for name, values in draws.items()},
        {name: values.reshape(shape) for name, values in effects.items()},
        Curve(profile.positions, profile.draws[kept]),
        Curve(trend.positions, trend.draws[kept]),
        _placed(fit.frame_rate, condition.rows),
        _placed(fit.cycle_rate, condition.events),
        fit.stats,
        fit.runs,
        sds,
    )


def differs_from_zero(draws: np.ndarray) -> bool:
    return bool(np.prod(np.quantile(draws, [0.001, 0.999])) > 0)


def exponent(profile: Curve, cycle_time: float) -> np.ndarray:
    """The slope of log speed on log size in the body of the cycle, which is 1 + that of log rate.

    The weights taper, so that the edge of a lag or a dip hardly counts. The log of the rate is taken to first
    order, which holds for draws near zero too.
    """
    ages = np.linspace(*BODY, 25)
    rate, weights = profile.at(ages), (ages - BODY[0]) * (BODY[1] - ages)
    level = np.average(rate, axis=1, weights=weights)
    per_age = rate @ (weights * (ages - ages.mean())) / (weights @ (ages - ages.mean()) ** 2)
    return 1 + per_age / (level * cycle_time * level)


def _typical(model: RateModel) -> np.ndarray:
    return model.whole if model.whole.any() else np.ones(model.n_cycles, bool)


def _between_cycles(model: RateModel, hyper: Hyperparameters, slopes: np.ndarray) -> dict[str, np.ndarray]:
    """The sd of cycles' mean rates within a lineage at one time, and the mother-daughter correlation."""
    durations = np.quantile(model.duration[_typical(model)], np.arange(0.05, 1, 0.1))
    memories = durations / hyper.memory[:, None]
    at_an_end = -np.expm1(-memories) / memories  # a cycle's mean fluctuation's correlation with its last
    variance = hyper.cycle_sd**2 + hyper.fluctuation_sd**2 * (2 * (1 - at_an_end) / memories).mean(axis=1)
    if model.covariates:
        of_cycles = np.array(
            [np.bincount(model.cycle, each.values) / model.n_frames for each in model.covariates]
        )
        if model.n_lineages:
            of_lineages = np.array([np.bincount(model.lineage, each) for each in of_cycles])
            of_cycles -= (of_lineages / np.bincount(model.lineage))[:, model.lineage]
        variance += ((slopes @ (of_cycles @ of_cycles.T)) * slopes).sum(axis=1) / model.n_cycles
    found = {"rate_sd": np.sqrt(variance)}
    if (model.mother >= 0).any():
        across = np.exp(-np.median(model.gap[model.mother >= 0]) / hyper.memory) * at_an_end.mean(axis=1) ** 2
        covariance = hyper.cycle_correlation * hyper.cycle_sd**2 + across * hyper.fluctuation_sd**2
        found["inheritance"] = covariance / variance
    return found


def _speed(
    model: RateModel, mean: np.ndarray, cycle_rate: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Size per time: the mean rate times the mean size, plus their covariance over cycles."""
    # A cycle's speed is its rate times the logarithmic mean of its first and last sizes.
    gained = cycle_rate * model.duration
    middle = (model.log_size[model.first] + model.log_size[model.last]) / 2
    size = np.exp(middle) * np.sinc(1j * gained / (2 * np.pi)).real
    cluster = model.lineage if model.n_lineages >= _FEWEST_CLUSTERS else np.arange(model.n_cycles)
    error = np.linalg.norm(np.bincount(cluster, size - size.mean())) / model.n_cycles
    covariance = np.mean(cycle_rate * (size - size.mean()))
    return mean * rng.normal(size.mean(), error, len(mean)) + covariance


def _placed(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    placed = np.full((2, len(where)), np.nan, np.float32)
    placed[:, where] = values
    return placed
